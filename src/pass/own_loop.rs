//! The tape in the caller's hands, for loops that they write themselves.

use nalgebra::DMatrix;

use super::scheduler::workspace::{Request, Workspace};
use super::tape::Wanted;
use crate::data::{Picked, Samples, check_values};
use crate::error::{Error, Result, check_shape};
use crate::float::{Float, compiled};
use crate::kernel::dropout::derive_key;
use crate::kernel::view::View;
use crate::network::{End, Gradients, Network};
use crate::op::Purpose;

/// One forward pass that is kept, so that any gradient can be sent back through it.
///
/// Use it where no [`Loss`](crate::Loss) fits, as in reinforcement learning or with networks that
/// feed each other. Every matrix has a sample in each column, and is in your units. On one thread, a
/// batch that is no longer than an earlier one allocates nothing.
///
/// ```
/// use perceptra::prelude::*;
///
/// let mut network = Network::new([Layer::without_bias(dmatrix![3.0], Identity)?])?;
/// let (mut pass, mut gradients) = (network.pass(), Gradients::zeros(&network));
/// let mut trainer = Trainer::without_loss(Sgd::new(0.125));
/// for _ in 0..2 {
///     // Half the square of the output has the output as its gradient.
///     let output_gradient = [pass.forward(&network, &[2.0])?[0]];
///     pass.backward(&network, &output_gradient, &mut gradients)?;
///     trainer.apply(&mut network, &gradients)?;
/// }
/// assert_eq!(network.parameters(), dvector![0.75]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pass<T: Float = f32> {
    workspace: Workspace<T>,
    /// The network's version at the last forward pass, and the purpose of that.
    last: Option<((usize, u64), Purpose)>,
    outputs: DMatrix<T>,
    input_gradient: DMatrix<T>,
}

impl<T: Float> Network<T> {
    /// A [`Pass`] for this network. It holds no weights, so it stays valid while they are trained.
    pub fn pass(&self) -> Pass<T> {
        let empty = |rows| DMatrix::zeros(rows, 0);
        Pass {
            workspace: Workspace::new(),
            last: None,
            outputs: empty(self.outputs()),
            input_gradient: empty(self.inputs()),
        }
    }
}

impl<T: Float> Pass<T> {
    /// The outputs of `network`, with the same bits as from [`Network::forward`]. Dropout is off.
    ///
    /// # Errors
    /// The samples are not as wide as the first layer, or have more than 2³² values in all layers.
    pub fn forward(
        &mut self,
        network: &Network<T>,
        inputs: &(impl Samples<T> + ?Sized),
    ) -> Result<&DMatrix<T>> {
        self.go_forward(network, inputs.as_view(), None)
    }

    /// Like [`forward`](Self::forward), with each layer's dropout. The same `seed` drops the same
    /// values, so give each call its own, such as the number of the step. Each sample has its own draw.
    ///
    /// Use it for training, or to sample the network's uncertainty:
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let network = Network::new([
    ///     Layer::without_bias(dmatrix![1.0], Identity)?.with_dropout(0.5)?,
    ///     Layer::without_bias(dmatrix![1.0], Identity)?,
    /// ])?;
    /// let mut pass = network.pass();
    /// let draws = pass.forward_with_dropout(&network, &DMatrix::repeat(1, 1000, 3.0_f32), 7)?;
    /// assert!(draws.iter().all(|&draw| draw == 0.0 || draw == 6.0));
    /// assert!((draws.mean() - 3.0).abs() < 0.3);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`forward`](Self::forward).
    pub fn forward_with_dropout(
        &mut self,
        network: &Network<T>,
        inputs: &(impl Samples<T> + ?Sized),
        seed: u64,
    ) -> Result<&DMatrix<T>> {
        self.go_forward(network, inputs.as_view(), Some(seed))
    }

    /// The outputs of the last forward pass.
    pub fn outputs(&self) -> &DMatrix<T> {
        &self.outputs
    }

    /// Overwrites `gradients` with the gradient by the parameters, summed over the samples, of a
    /// loss whose gradient by the last forward pass's outputs is `output_gradient`.
    ///
    /// A forward pass can be gone back through any number of times.
    ///
    /// # Errors
    /// - [`Error::NoForwardPass`]: the last forward pass was not through `network` as it is now.
    /// - `output_gradient` has another shape than the outputs or is not finite, or `gradients` are
    ///   for a network of another shape. They are then unchanged.
    pub fn backward(
        &mut self,
        network: &Network<T>,
        output_gradient: &(impl Samples<T> + ?Sized),
        gradients: &mut Gradients<T>,
    ) -> Result<()> {
        self.go_back(network, output_gradient.as_view(), Wanted::PARAMETERS, Some(gradients))
    }

    /// Like [`backward`](Self::backward), and also fills [`Gradients::inputs`], for a network that
    /// feeds this one.
    ///
    /// # Errors
    /// As for [`backward`](Self::backward).
    pub fn backward_with_inputs(
        &mut self,
        network: &Network<T>,
        output_gradient: &(impl Samples<T> + ?Sized),
        gradients: &mut Gradients<T>,
    ) -> Result<()> {
        self.go_back(network, output_gradient.as_view(), Wanted::BOTH, Some(gradients))
    }

    /// The gradient by the inputs alone, which takes about as long as the forward pass.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let critic = Network::new([Layer::without_bias(dmatrix![2.0, -3.0], Identity)?])?;
    /// let mut pass = critic.pass();
    /// pass.forward(&critic, &[1.0, 1.0])?;
    /// assert_eq!(pass.input_gradient(&critic, &[1.0])?, &dmatrix![2.0; -3.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`backward`](Self::backward).
    pub fn input_gradient(
        &mut self,
        network: &Network<T>,
        output_gradient: &(impl Samples<T> + ?Sized),
    ) -> Result<&DMatrix<T>> {
        self.go_back(network, output_gradient.as_view(), Wanted::INPUTS, None)
            .map(|()| &self.input_gradient)
    }

    fn go_forward(
        &mut self,
        network: &Network<T>,
        inputs: View<'_, T>,
        seed: Option<u64>,
    ) -> Result<&DMatrix<T>> {
        compiled!(|pass: &mut Pass<T>,
                   network: &Network<T>,
                   inputs: View<'_, T>,
                   seed: Option<u64>|
         -> Result<()> {
            network.check_kept_samples(inputs)?;
            let purpose = Purpose::Gradients { with_dropout: seed.is_some() };
            let request =
                Request::new(network, network.program(End::Output, purpose), Picked::all(inputs));
            // A user's activation may panic, and leave the tapes half written.
            pass.last = None;
            pass.workspace.forward(
                &Request { dropout_key: derive_key(seed.unwrap_or(0), 0), ..request },
                &|_, _, _| {},
            );
            pass.workspace.write_outputs(&mut pass.outputs);
            pass.last = Some((network.version(), purpose));
            Ok(())
        })(self, network, inputs, seed)?;
        Ok(&self.outputs)
    }

    fn go_back(
        &mut self,
        network: &Network<T>,
        given: View<'_, T>,
        wanted: Wanted<'_>,
        gradients: Option<&mut Gradients<T>>,
    ) -> Result<()> {
        compiled!(|pass: &mut Pass<T>,
                   network: &Network<T>,
                   given: View<'_, T>,
                   wanted: Wanted<'_>,
                   gradients: Option<&mut Gradients<T>>|
         -> Result<()> {
            let program = pass
                .last
                .filter(|last| last.0 == network.version())
                .map(|last| network.program(End::Output, last.1));
            let program = program
                .filter(|program| pass.workspace.has_run(program))
                .ok_or(Error::NoForwardPass)?;
            check_shape(
                "the output gradient",
                pass.outputs.shape(),
                (given.rows(), given.columns()),
            )?;
            check_values("output gradient", given, false)?;
            gradients
                .as_ref()
                .map(|gradients| network.layouts().check_same(gradients.layouts()))
                .transpose()?;
            pass.workspace.backward(network, wanted, &|tape, _, samples| {
                let (kernel, given) = (tape.kernel, Picked::all(given).range(samples));
                tape.seed(program, program.outputs[0], given.len, |_, delta| {
                    given.load(kernel, delta)
                });
            });
            match gradients {
                Some(gradients) => {
                    pass.workspace.write_gradients(gradients, wanted);
                    pass.workspace.write_input_deltas(gradients.inputs_mut());
                }
                None => pass.workspace.write_input_deltas(&mut pass.input_gradient),
            }
            Ok(())
        })(self, network, given, wanted, gradients)
    }
}
