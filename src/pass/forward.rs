//! Prediction for one sample or a batch.

use alloc::{vec, vec::Vec};

use super::plan::Plan;
use super::threads;
use crate::data::{Rows, Samples, checked_len, divide};
use crate::error::{Error, Result, check_length};
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Kernel;
use crate::kernel::element::stride_for;
use crate::kernel::panel::{Panel, PanelMut};
use crate::kernel::parameters::Layout;
use crate::kernel::stage::{Record, Stage};
use crate::kernel::transfer::{Pick, Scale};
use crate::kernel::view::View;
use crate::network::{Layer, Network};

impl<T: Float> Network<T> {
    /// The outputs for one sample, or for a matrix with a sample in each column.
    ///
    /// A sample's outputs do not depend on the rest of its batch, and NaN passes through. Large
    /// batches use threads. In a hot loop, a [`predictor`](Self::predictor) avoids allocating.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let network = Network::new([Layer::without_bias(dmatrix![1.0, -1.0], Relu)?])?;
    /// assert_eq!(network.forward(&[5.0, 2.0])?, [3.0]);
    /// assert_eq!(network.forward(&dmatrix![5.0, 2.0; 2.0, 5.0])?, dmatrix![3.0, 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// The samples are not as wide as the first layer, or there would be more than 2³² outputs.
    pub fn forward<X: Samples<T> + ?Sized>(&self, inputs: &X) -> Result<X::Output> {
        let view = inputs.as_view();
        self.check_samples(view)?;
        Ok(inputs.output_from(self.outputs_for(view)?, self.outputs()))
    }

    /// Like [`forward`](Self::forward), for a table with a sample in each row. The results have a
    /// sample in each row too.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let network = Network::new([Layer::without_bias(dmatrix![1.0, -1.0], Relu)?])?;
    /// assert_eq!(network.forward_rows(&vec![vec![5.0, 2.0], vec![2.0, 5.0]])?, [[3.0], [0.0]]);
    /// assert_eq!(network.forward_rows(&dmatrix![5.0, 1.0; 7.0, 5.0])?, dmatrix![4.0; 2.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// The rows differ in length, or as for [`forward`](Self::forward).
    pub fn forward_rows<X: Rows<T> + ?Sized>(&self, inputs: &X) -> Result<X::Output> {
        let samples = inputs.to_columns()?;
        let view = samples.view();
        match (view.rows(), view.columns()) {
            (_, 0) => {}
            (width, len) if width != len && len > 1 && len == self.inputs() => {
                return Err(Error::samples_in_columns((len, width)));
            }
            (width, _) => self.check_input_width(width)?,
        }
        Ok(X::output_from(self.outputs_for(view)?, self.outputs()))
    }

    fn outputs_for(&self, inputs: View<'_, T>) -> Result<Vec<T>> {
        let mut outputs = vec![T::ZERO; checked_len("outputs", self.outputs(), inputs.columns())?];
        self.predict(T::kernel(), inputs, &mut outputs);
        Ok(outputs)
    }

    /// Like [`forward`](Self::forward), for samples that lie one after another in a slice. Their
    /// results are written to `outputs` in the same way.
    ///
    /// # Errors
    /// `inputs` does not divide into whole samples, or `outputs` does not fit their results exactly.
    pub fn forward_into(&self, inputs: &[T], outputs: &mut [T]) -> Result<()> {
        self.predict(
            T::kernel(),
            flat_batch(inputs, self.inputs(), outputs, self.outputs())?,
            outputs,
        );
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn predict(&self, kernel: Kernel<T>, inputs: View<'_, T>, outputs: &mut [T]) {
        if let Some(input) = inputs.as_slice().filter(|_| inputs.columns() == 1) {
            let scales = (self.input_scaling().is_some() || self.output_scaling().is_some())
                .then(|| self.scales());
            let widest =
                self.layouts().fold(input.len(), |widest, layout| widest.max(layout.outputs));
            return kernel.run_once(
                &mut self.layers().iter().map(Layer::stage),
                widest,
                input,
                scales.as_ref(),
                outputs,
            );
        }
        let Plan { threads, block_len, .. } = Plan::forward::<T>(self.layouts(), inputs.columns());
        let (scales, len) = (self.scales(), scratch_len::<T>(self.layouts(), block_len));
        let blocks = blocks(inputs, outputs, self.outputs(), block_len);
        threads::for_each(blocks, &mut vec![(); threads], |(inputs, outputs), ()| {
            let stages = self.layers().iter().map(Layer::stage);
            with_scratch(len, |scratch| {
                predict_block(kernel, stages, &scales, inputs, outputs, scratch)
            });
        });
    }
}

/// Lends `len` values that this thread keeps between calls, since zeroing new ones would take a
/// twentieth of a small batch's time. They hold whatever the last call left.
#[cfg(feature = "std")]
fn with_scratch<T: Float>(len: usize, work: impl FnOnce(&mut [T])) {
    use std::{any::Any, boxed::Box, cell::Cell};

    std::thread_local! {
        static KEPT: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) };
    }
    let kept = KEPT.try_with(Cell::take).ok().flatten().and_then(|kept| kept.downcast().ok());
    let mut scratch: Box<Buffer<T>> = kept.unwrap_or_default();
    scratch.reserve(len);
    work(&mut scratch[..len]);
    _ = KEPT.try_with(|kept| kept.set(Some(scratch)));
}

#[cfg(not(feature = "std"))]
fn with_scratch<T: Float>(len: usize, work: impl FnOnce(&mut [T])) {
    work(&mut Buffer::zeros(len));
}

/// Views `inputs` as samples, and checks that `outputs` fits their results.
#[inline]
pub(super) fn flat_batch<'a, T: Float>(
    inputs: &'a [T],
    width: usize,
    outputs: &[T],
    results: usize,
) -> Result<View<'a, T>> {
    let samples = if inputs.len() == width { 1 } else { divide("inputs", inputs.len(), width)? };
    check_length("the output slice", samples.saturating_mul(results), outputs.len())?;
    Ok(View::of_slice(inputs, width, samples))
}

/// Cuts samples, and the room for their results of `width` values, into blocks of `len`.
#[inline]
pub(super) fn blocks<'a, T: Float>(
    inputs: View<'a, T>,
    outputs: &'a mut [T],
    width: usize,
    len: usize,
) -> impl DoubleEndedIterator<Item = (View<'a, T>, &'a mut [T])> {
    outputs.chunks_mut(len * width).enumerate().map(move |(block, outputs)| {
        (inputs.column_range(block * len..inputs.columns().min((block + 1) * len)), outputs)
    })
}

/// The scratch that [`predict_block`] needs for `samples` samples.
pub(super) fn scratch_len<'a, T: Float>(
    layouts: impl Iterator<Item = &'a Layout>,
    samples: usize,
) -> usize {
    2 * samples
        * stride_for::<T>(
            layouts.map(|layout| layout.inputs.max(layout.outputs)).max().unwrap_or(0),
        )
}

/// Carries a block of samples through all stages, back and forth between two halves of `scratch`.
pub(super) fn predict_block<'a, T: Float>(
    kernel: Kernel<T>,
    stages: impl Iterator<Item = &'a Stage<T>>,
    [input_scale, output_scale]: &[Option<Scale<'_, T>>; 2],
    inputs: View<'_, T>,
    outputs: &mut [T],
    scratch: &mut [T],
) {
    let (mut from, mut to) = scratch.split_at_mut(scratch.len() / 2);
    let (mut rows, samples) = (inputs.rows(), inputs.columns());
    kernel.gather(
        &inputs,
        &Pick::From(0),
        input_scale.as_ref(),
        &mut PanelMut::packed(from, rows, samples),
    );
    for stage in stages {
        let width = stage.parameters.layout().outputs;
        kernel.forward(
            stage,
            Panel::packed(from, rows, samples),
            &mut PanelMut::packed(to, width, samples),
            &mut Record::default(),
        );
        (from, to, rows) = (to, from, width);
    }
    kernel.scatter(Panel::packed(from, rows, samples), output_scale.as_ref(), outputs);
}
