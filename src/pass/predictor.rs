//! Prediction without allocation.

use super::forward;
use super::prediction::{blocks, flat_batch, predict_block};
use super::scheduler::plan::Sizes;
use super::tape::{Placement, Tape};
use crate::data::{Picked, check_entries, given_entries};
use crate::error::{Error, Result, check_size};
use crate::float::{Float, compiled};
use crate::kernel::buffer::Buffer;
use crate::kernel::chain::{self, Chain};
use crate::kernel::element::padded;
use crate::kernel::sparse::{reserve_entries, write_entries};
use crate::kernel::view::View;
use crate::network::{End, Network};
use crate::op::Purpose;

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
    network: Network<T>,
    inputs: usize,
    /// The quick way for one sample, if the network has one, and its scratch.
    chain: Option<&'static dyn Chain<T, Network<T>>>,
    scratch: Buffer<T>,
    block_len: usize,
    tape: Tape<T>,
}

impl<T: Float> Network<T> {
    /// A [`Predictor`] with a copy of this network's weights.
    pub fn predictor(&self) -> Predictor<T> {
        compiled!(|network: &Network<T>| -> Predictor<T> { Predictor::new(network) })(self)
    }
}

impl<T: Float> Predictor<T> {
    fn new(network: &Network<T>) -> Self {
        let (architecture, program) =
            (network.architecture(), network.program(End::Output, Purpose::Prediction));
        let (mut tape, block_len) =
            (Tape::new(T::kernel()), Sizes::of::<T>(architecture).longest_block);
        tape.reserve(program, block_len);
        tape.reserve(architecture.program(End::Output, Purpose::Prediction, true), 1);
        reserve_entries(tape.value_mut(0), network.inputs(), 1);
        let mut copy = network.clone();
        copy.tensors_mut().for_each(|tensor| tensor.keep_packed(tape.kernel.level()));
        Self {
            network: copy,
            inputs: network.inputs(),
            chain: architecture.is_plain_chain.then(|| chain::at(tape.kernel.level())),
            scratch: Buffer::zeros(2 * padded::<T>(architecture.widest)),
            block_len,
            tape,
        }
    }

    /// The outputs for one sample. They are valid until the next call.
    ///
    /// # Errors
    /// The sample is not as wide as the first layer, or an input of an embedding is no index of it.
    #[inline]
    pub fn predict(&mut self, input: &[T]) -> Result<&[T]> {
        if input.len() != self.inputs {
            return Err(Error::InputWidth { layer: 0, expected: self.inputs, found: input.len() });
        }
        let Some(chain) = self.chain else { return self.predict_on_tape(input) };
        Ok(chain.run(&self.network, input, &mut self.scratch))
    }

    #[inline(never)]
    fn predict_on_tape(&mut self, input: &[T]) -> Result<&[T]> {
        let Self { network, scratch, tape, .. } = self;
        network.check_indices(0, |at| input[at])?;
        let outputs = &mut scratch[..network.outputs()];
        predict_blocks(network, View::of_slice(input, input.len(), 1), outputs, 1, tape);
        Ok(outputs)
    }

    /// The outputs for a sparse sample, whose inputs at `indices` are 1 and whose others are 0.
    /// An index that is repeated counts each time.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let network = Network::new([Layer::without_bias(dmatrix![1.0, 2.0, 4.0], Identity)?])?;
    /// let mut predictor = network.predictor();
    /// assert_eq!(predictor.predict_indices(&[0, 2])?, [5.0]);
    /// assert_eq!(predictor.predict_sparse(&[1], &[0.25])?, [0.5]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// An index is not below the number of inputs, or there are more indices than inputs.
    #[inline]
    pub fn predict_indices(&mut self, indices: &[usize]) -> Result<&[T]> {
        self.predict_entries(indices, None)
    }

    /// Like [`predict_indices`](Self::predict_indices), with a value for each index. If the indices
    /// rise, the results have the same bits as those of [`Network::forward_sparse`].
    ///
    /// # Errors
    /// As there, or the lengths differ.
    #[inline]
    pub fn predict_sparse(&mut self, indices: &[usize], values: &[T]) -> Result<&[T]> {
        self.predict_entries(indices, Some(values))
    }

    #[inline]
    fn predict_entries(&mut self, indices: &[usize], values: Option<&[T]>) -> Result<&[T]> {
        compiled!(for<'a> |predictor: &'a mut Predictor<T>,
                           indices: &[usize],
                           values: Option<&[T]>|
                 -> Result<&'a [T]> {
            let Predictor { network, tape, .. } = predictor;
            check_entries(0, network.inputs(), indices, values)?;
            check_size("indices in a sample", indices.len() as u64, network.inputs() as u64)?;
            let entries = || given_entries(indices, values);
            network.check_indices(0, |input| {
                entries().filter(|entry| entry.0 == input).map(|entry| entry.1).sum()
            })?;
            let program = network.architecture().program(End::Output, Purpose::Prediction, true);
            tape.start(program, Placement { batch_len: 1, ..Placement::default() });
            reserve_entries(tape.value_mut(0), indices.len(), 1);
            write_entries(tape.value_mut(0), 0, entries());
            forward(program.operations(), network, tape);
            Ok(tape.value(program.outputs[0]).column(0))
        })(self, indices, values)
    }

    /// Predicts any number of samples that lie one after another, and writes their results to
    /// `outputs` in the same way.
    ///
    /// # Errors
    /// `inputs` does not divide into whole samples, or `outputs` does not fit their results exactly.
    pub fn predict_into(&mut self, inputs: &[T], outputs: &mut [T]) -> Result<()> {
        let view = flat_batch(&self.network, inputs, outputs)?;
        if view.columns() == 1 {
            outputs.copy_from_slice(self.predict(inputs)?);
            return Ok(());
        }
        let block_len =
            view.columns().div_ceil(view.columns().div_ceil(self.block_len).max(1)).max(1);
        predict_blocks(&self.network, view, outputs, block_len, &mut self.tape);
        Ok(())
    }

    /// Takes the parameters and scaling of `network`, without allocating.
    ///
    /// # Errors
    /// `network` has other shapes, activations or normalisations than the one that the predictor was made from, or
    /// only one of them has a scaling. The predictor is then unchanged.
    pub fn update(&mut self, network: &Network<T>) -> Result<()> {
        self.network.copy_values(network)
    }
}

fn predict_blocks<T: Float>(
    network: &Network<T>,
    inputs: View<'_, T>,
    outputs: &mut [T],
    block_len: usize,
    tape: &mut Tape<T>,
) {
    compiled!(|network: &Network<T>,
               inputs: View<'_, T>,
               outputs: &mut [T],
               block_len: usize,
               tape: &mut Tape<T>|
     -> () {
        blocks(Picked::all(inputs), outputs, network.outputs(), block_len)
            .for_each(|(inputs, outputs)| predict_block(network, inputs, outputs, tape));
    })(network, inputs, outputs, block_len, tape);
}
