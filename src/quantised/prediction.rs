//! Quantised prediction for one sample or a batch.

use alloc::{vec, vec::Vec};

use super::QuantisedNetwork;
use crate::data::{Samples, check_sample_shape, checked_len, flat_samples};
use crate::error::Result;
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::{Compiled, Kernel};
use crate::kernel::element::stride_for;
use crate::kernel::quantised::plain::map;
use crate::kernel::quantised::rounded::{BLOCK, Rounded};
use crate::kernel::quantised::skipping::Columns;
use crate::kernel::scale::{inward, outward};
use crate::kernel::tensor::Tensor;
use crate::kernel::transfer::Pick;
use crate::kernel::view::View;
use crate::pass::scheduler::threads;

/// Multiply-adds on bytes that take as long as one in `f32`.
const SPEED_UP: usize = 3;
/// A block's values fill at most half of a 512 kB cache.
const BLOCK_VALUES: usize = 1 << 16;

/// What one thread needs for a block of samples.
#[derive(Clone, Debug)]
pub(super) struct Scratch {
    pub kernel: Kernel<f32>,
    pub block_len: usize,
    /// Each layer's outputs take the place of its inputs, once those are rounded.
    pub values: Buffer<f32>,
    rounded: Rounded,
    /// In a predictor, an entry for each layer.
    pub columns: Vec<Option<Columns>>,
}

impl Scratch {
    /// For blocks of `samples`, or of fewer if those would be too many.
    pub fn new(model: &QuantisedNetwork, samples: usize) -> Self {
        let strides = model.weights().map(|weights| stride_for::<f32>(weights.outputs()));
        let widest = strides.fold(stride_for::<f32>(model.inputs()), usize::max);
        let block_len = samples.min(BLOCK_VALUES / widest).clamp(1, BLOCK);
        let (values, rounded) =
            (Buffer::zeros(widest * block_len), Rounded::new(widest, block_len));
        Self { kernel: f32::kernel(), block_len, values, rounded, columns: Vec::new() }
    }
}

impl QuantisedNetwork {
    /// The outputs for one sample, or for a matrix with a sample in each column.
    ///
    /// Large batches use threads. In a hot loop, a [`predictor`](Self::predictor) avoids allocating.
    ///
    /// # Errors
    /// The samples are not as wide as the first layer, or there would be more than 2³² outputs.
    pub fn forward<X: Samples<f32> + ?Sized>(&self, inputs: &X) -> Result<X::Output> {
        Ok(inputs.output_from(self.outputs_for(inputs.as_view())?, self.outputs()))
    }

    /// Like [`forward`](Self::forward), for samples that lie one after another in a slice. Their
    /// results are written to `outputs` in the same way.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let network = Network::new([Layer::without_bias(dmatrix![1.0, -1.0], Relu)?])?;
    /// let (model, _) = network.quantise(&[5.0, 2.0])?;
    /// let mut outputs = [0.0; 2];
    /// model.forward_into(&[5.0, 2.0, 2.0, 5.0], &mut outputs)?;
    /// assert_eq!(outputs.map(f32::round), [3.0, 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// `inputs` does not divide into whole samples, or `outputs` does not fit their results exactly.
    pub fn forward_into(&self, inputs: &[f32], outputs: &mut [f32]) -> Result<()> {
        self.predict(flat_samples(inputs, self.inputs(), outputs, self.outputs())?, outputs);
        Ok(())
    }

    pub(super) fn outputs_for(&self, inputs: View<'_, f32>) -> Result<Vec<f32>> {
        check_sample_shape(inputs, self.inputs())?;
        let mut outputs = vec![0.0; checked_len("outputs", self.outputs(), inputs.columns())?];
        self.predict(inputs, &mut outputs);
        Ok(outputs)
    }

    fn predict(&self, inputs: View<'_, f32>, outputs: &mut [f32]) {
        let weights: usize =
            self.weights().map(|weights| weights.inputs() * weights.outputs()).sum();
        let samples = inputs.columns();
        let threads =
            threads::count_for((weights / SPEED_UP).saturating_mul(samples)).min(samples.max(1));
        let mut scratch =
            Vec::from_iter((0..threads).map(|_| Scratch::new(self, samples.div_ceil(threads))));
        let blocks = self.blocks(inputs, outputs, scratch[0].block_len);
        threads::for_each(blocks, &mut scratch, |block, scratch| {
            self.predict_block(block, scratch)
        });
    }

    /// Cuts samples, and the room for their results, into blocks of `len`.
    pub(super) fn blocks<'a>(
        &self,
        inputs: View<'a, f32>,
        outputs: &'a mut [f32],
        len: usize,
    ) -> impl DoubleEndedIterator<Item = (View<'a, f32>, &'a mut [f32])> + use<'a> {
        outputs.chunks_mut(len * self.outputs()).enumerate().map(move |(block, outputs)| {
            (inputs.column_range(block * len..inputs.columns().min((block + 1) * len)), outputs)
        })
    }

    pub(super) fn predict_block(
        &self,
        (inputs, outputs): (View<'_, f32>, &mut [f32]),
        scratch: &mut Scratch,
    ) {
        self.run(inputs, scratch);
        scratch.kernel.scatter(scratch.values.panel(self.outputs(), inputs.columns()), outputs);
    }

    /// Leaves a block's outputs in the scratch, as a packed panel.
    pub(super) fn run(&self, inputs: View<'_, f32>, scratch: &mut Scratch) {
        let Scratch { kernel, values, rounded, columns, .. } = scratch;
        let (level, samples) = (kernel.level(), inputs.columns());
        let panel = &mut values.panel_mut(self.inputs(), samples);
        kernel.gather(&inputs, &Pick::From(0), panel);
        if let Some(scaling) = &self.input_scaling {
            map(level, panel, scaling.vectors().each_ref().map(Tensor::values), inward);
        }
        for (index, layer) in self.layers.iter().enumerate() {
            let columns = columns.get_mut(index).and_then(Option::as_mut);
            layer.forward(level, columns, values, samples, rounded);
        }
        if let Some(scaling) = &self.output_scaling {
            let panel = &mut values.panel_mut(self.outputs(), samples);
            map(level, panel, scaling.vectors().each_ref().map(Tensor::values), outward);
        }
    }
}
