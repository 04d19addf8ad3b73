//! Prediction for one sample or a batch.

use alloc::{vec, vec::Vec};

use nalgebra::DMatrix;

use super::forward;
use super::scheduler::{plan::Sizes, threads};
use super::tape::Tape;
use crate::data::{Picked, Rows, Samples, SparseSamples, checked_len, flat_samples};
use crate::error::{Error, Result};
use crate::float::{Float, compiled};
use crate::kernel::chain;
use crate::kernel::view::View;
use crate::network::{End, Network};
use crate::op::Purpose;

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
        self.check_indices_of(view)?;
        Ok(X::output_from(self.outputs_for(view)?, self.outputs()))
    }

    /// Like [`forward`](Self::forward), for [`SparseSamples`]. The result has a sample in each column.
    ///
    /// # Errors
    /// As for [`forward`](Self::forward).
    pub fn forward_sparse(&self, samples: &SparseSamples<T>) -> Result<DMatrix<T>> {
        compiled!(|network: &Network<T>, samples: &SparseSamples<T>| -> Result<DMatrix<T>> {
            let (architecture, inputs) = (network.architecture(), Picked::all_sparse(samples));
            network.check_input_width(samples.width())?;
            (0..samples.len()).try_for_each(|sample| {
                network.check_indices(sample, |input| samples.get(input, sample))
            })?;
            let mut outputs = vec![0.0; checked_len("outputs", network.outputs(), samples.len())?];
            let sizes = Sizes::of_program::<T>(
                architecture,
                architecture.program(End::Output, Purpose::Prediction, true),
            );
            predict_batch(
                network,
                inputs,
                sizes.with_entries(inputs.from.mean_entries()),
                &mut outputs,
            );
            Ok(DMatrix::from_vec(network.outputs(), samples.len(), outputs))
        })(self, samples)
    }

    pub(crate) fn outputs_for(&self, inputs: View<'_, T>) -> Result<Vec<T>> {
        let mut outputs = vec![T::ZERO; checked_len("outputs", self.outputs(), inputs.columns())?];
        self.predict(inputs, &mut outputs);
        Ok(outputs)
    }

    /// Like [`forward`](Self::forward), for samples that lie one after another in a slice. Their
    /// results are written to `outputs` in the same way.
    ///
    /// # Errors
    /// `inputs` does not divide into whole samples, or `outputs` does not fit their results exactly.
    pub fn forward_into(&self, inputs: &[T], outputs: &mut [T]) -> Result<()> {
        self.predict(flat_batch(self, inputs, outputs)?, outputs);
        Ok(())
    }

    #[inline]
    pub(crate) fn predict(&self, inputs: View<'_, T>, outputs: &mut [T]) {
        compiled!(|network: &Network<T>, inputs: View<'_, T>, outputs: &mut [T]| -> () {
            predict(network, inputs, outputs)
        })(self, inputs, outputs);
    }
}

fn predict<T: Float>(network: &Network<T>, inputs: View<'_, T>, outputs: &mut [T]) {
    let architecture = network.architecture();
    if let Some(input) =
        inputs.as_slice().filter(|_| inputs.columns() == 1 && architecture.is_plain_chain)
    {
        return chain::at(T::kernel().level()).run_once(
            network,
            input,
            architecture.widest,
            outputs,
        );
    }
    predict_batch(network, Picked::all(inputs), Sizes::of::<T>(architecture), outputs);
}

#[inline]
fn predict_batch<T: Float>(
    network: &Network<T>,
    inputs: Picked<'_, T>,
    sizes: Sizes,
    outputs: &mut [T],
) {
    let (kernel, plan) = (T::kernel(), sizes.forward_plan(inputs.len));
    threads::for_each(
        blocks(inputs, outputs, network.outputs(), plan.block_len),
        &mut vec![(); plan.threads],
        |(inputs, outputs), ()| {
            with_tape(|tape| {
                tape.kernel = kernel;
                predict_block(network, inputs, outputs, tape);
            });
        },
    );
}

/// Lends a tape that this thread keeps between calls, since zeroing a new one would take a
/// twentieth of a small batch's time.
#[cfg(feature = "std")]
fn with_tape<T: Float>(work: impl FnOnce(&mut Tape<T>)) {
    use std::{any::Any, boxed::Box, cell::Cell};

    std::thread_local! {
        static KEPT: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) };
    }
    let kept = KEPT.try_with(Cell::take).ok().flatten().and_then(|kept| kept.downcast().ok());
    let mut tape = kept.unwrap_or_else(|| Box::new(Tape::new(T::kernel())));
    work(&mut tape);
    _ = KEPT.try_with(|kept| kept.set(Some(tape)));
}

#[cfg(not(feature = "std"))]
fn with_tape<T: Float>(work: impl FnOnce(&mut Tape<T>)) {
    work(&mut Tape::new(T::kernel()));
}

pub(super) fn predict_block<T: Float>(
    network: &Network<T>,
    inputs: Picked<'_, T>,
    outputs: &mut [T],
    tape: &mut Tape<T>,
) {
    let program =
        network.architecture().program(End::Output, Purpose::Prediction, inputs.from.is_sparse());
    tape.start_on(program, inputs);
    forward(program.operations(), network, tape);
    tape.kernel.scatter(tape.value(program.outputs[0]).panel(), outputs);
}

/// Views `inputs` as samples, and checks that `outputs` fits their results.
#[inline]
pub(super) fn flat_batch<'a, T: Float>(
    network: &Network<T>,
    inputs: &'a [T],
    outputs: &[T],
) -> Result<View<'a, T>> {
    let view = flat_samples(inputs, network.inputs(), outputs, network.outputs())?;
    network.check_indices_of(view).map(|()| view)
}

/// Cuts samples, and the room for their results of `width` values, into blocks of `len`.
#[inline]
pub(super) fn blocks<'a, T: Float>(
    inputs: Picked<'a, T>,
    outputs: &'a mut [T],
    width: usize,
    len: usize,
) -> impl DoubleEndedIterator<Item = (Picked<'a, T>, &'a mut [T])> {
    outputs.chunks_mut(len * width).enumerate().map(move |(block, outputs)| {
        (inputs.range(block * len..inputs.len.min((block + 1) * len)), outputs)
    })
}
