//! Prediction without allocation.

use alloc::vec::Vec;

use super::forward::{blocks, flat_batch, predict_block, scratch_len};
use super::plan::longest_block;
use crate::activation::AnyActivation;
use crate::error::{Error, Result};
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::chain::Chain;
use crate::kernel::dispatch::Kernel;
use crate::network::{Network, Scaling, check_same_activations, check_same_layouts};

/// A copy of a network with its own scratch, for hot loops.
///
/// Its results have the same bits as those of [`Network::forward`].
///
/// ```
/// use perceptra::prelude::*;
///
/// let network = Network::new([Layer::new(dmatrix![2.0, 1.0], dvector![0.5], Relu)?])?;
/// let mut predictor = network.predictor();
/// assert_eq!(predictor.predict(&[1.0, 3.0])?, [5.5]);
/// # Ok::<(), Error>(())
/// ```
///
/// # Real time
/// Making, cloning and dropping a predictor use the heap. In between, from the first call on:
///
/// - No method allocates, frees, locks, calls the system or panics, even when it returns an error.
///   An [activation](crate::Activation) of your own has to keep these promises itself.
/// - Subnormal inputs count as zero, so a fading signal does not meet the CPU's slow path for them.
///   The thread's floating-point mode is left alone.
/// - It is `Send + 'static`: make it on one thread, and move it to the one with the deadline.
/// - [`update`](Self::update) takes new weights of the same shape.
#[derive(Clone, Debug)]
pub struct Predictor<T: Float = f32> {
    kernel: Kernel<T>,
    chain: Chain<T>,
    activations: Vec<AnyActivation>,
    /// Of the inputs, and of the outputs.
    scalings: [Option<Scaling<T>>; 2],
    inputs: usize,
    outputs: usize,
    block_len: usize,
    block_scratch: Buffer<T>,
}

impl<T: Float> Network<T> {
    /// A [`Predictor`] with a copy of this network's weights.
    pub fn predictor(&self) -> Predictor<T> {
        Predictor::new(T::kernel(), self)
    }
}

impl<T: Float> Predictor<T> {
    pub(super) fn new(kernel: Kernel<T>, network: &Network<T>) -> Self {
        let block_len = longest_block::<T>(network.layouts());
        Self {
            kernel,
            chain: Chain::new(network.layers().iter().map(|layer| layer.stage().clone()).collect()),
            activations: network.layers().iter().map(|layer| layer.activation().clone()).collect(),
            scalings: [network.input_scaling().cloned(), network.output_scaling().cloned()],
            inputs: network.inputs(),
            outputs: network.outputs(),
            block_len,
            block_scratch: Buffer::zeros(scratch_len::<T>(network.layouts(), block_len)),
        }
    }

    /// The outputs for one sample. They are valid until the next call.
    ///
    /// # Errors
    /// The sample is not as wide as the first layer.
    #[inline]
    pub fn predict(&mut self, input: &[T]) -> Result<&[T]> {
        if input.len() != self.inputs {
            return Err(Error::InputWidth { layer: 0, expected: self.inputs, found: input.len() });
        }
        Ok(match &self.scalings {
            [None, None] => self.kernel.run_chain(&mut self.chain, input, None),
            scalings => {
                let scales =
                    scalings.each_ref().map(|scaling| scaling.as_ref().map(Scaling::scale));
                self.kernel.run_chain(&mut self.chain, input, Some(&scales))
            }
        })
    }

    /// Predicts any number of samples that lie one after another, and writes their results to
    /// `outputs` in the same way.
    ///
    /// # Errors
    /// `inputs` does not divide into whole samples, or `outputs` does not fit their results exactly.
    pub fn predict_into(&mut self, inputs: &[T], outputs: &mut [T]) -> Result<()> {
        let view = flat_batch(inputs, self.inputs, outputs, self.outputs)?;
        if view.columns() == 1 {
            outputs.copy_from_slice(self.predict(inputs)?);
            return Ok(());
        }
        let scales = self.scalings.each_ref().map(|scaling| scaling.as_ref().map(Scaling::scale));
        let block_len =
            view.columns().div_ceil(view.columns().div_ceil(self.block_len).max(1)).max(1);
        for (inputs, outputs) in blocks(view, outputs, self.outputs, block_len) {
            predict_block(
                self.kernel,
                self.chain.stages().iter(),
                &scales,
                inputs,
                outputs,
                &mut self.block_scratch,
            );
        }
        Ok(())
    }

    /// Takes the parameters and scaling of `network`, without allocating.
    ///
    /// # Errors
    /// `network` has other shapes or activations than the one that the predictor was made from, or
    /// only one of them has a scaling. The predictor is then unchanged.
    pub fn update(&mut self, network: &Network<T>) -> Result<()> {
        check_same_layouts(
            self.chain.stages().iter().map(|stage| stage.parameters.layout()),
            network.layouts(),
        )?;
        check_same_activations(self.activations.iter(), network)?;
        Scaling::copy_pair(
            self.scalings.each_mut().map(Option::as_mut),
            [network.input_scaling(), network.output_scaling()],
        )?;
        for (index, layer) in network.layers().iter().enumerate() {
            self.chain.copy_stage(index, layer.stage());
        }
        Ok(())
    }
}
