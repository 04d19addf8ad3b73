//! Losses and gradients for the caller.

use super::objective::Objective;
use super::scheduler::workspace::{Request, Workspace};
use super::tape::Wanted;
use crate::data::{Batch, Dataset, Samples, Targets, check_values};
use crate::error::{Error, Result};
use crate::float::{Float, compiled};
use crate::loss::Loss;
use crate::network::{Gradients, Network};
use crate::op::{Program, Purpose};

/// Samples scored at a time, which bounds the scratch.
pub(crate) const EVALUATION_PART: usize = 1024;

impl<T: Float> Network<T> {
    /// Backpropagation: the loss of one sample or a batch, and its gradient by every parameter
    /// and input.
    ///
    /// Dropout is off. With an output scaling, the targets are in the caller's units and the loss
    /// compares them in the network's.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let network = Network::new([Layer::new(dmatrix![1.0; -1.0], dvector![0.0, 0.0], Softmax)?])?;
    /// let (loss, gradients) = network.backward(&[0.0], &[1], &CrossEntropy)?;
    /// assert!((loss - 2.0_f64.ln()).abs() < 1e-12);
    /// assert_eq!(gradients.layers()[0].bias().unwrap(), dvector![0.5, -0.5]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// The inputs and targets do not make a [`Dataset`], or do not fit the network and the loss.
    pub fn backward(
        &self,
        inputs: &(impl Samples<T> + ?Sized),
        targets: &(impl Targets<T> + ?Sized),
        loss: &dyn Loss,
    ) -> Result<(f64, Gradients<T>)> {
        self.backward_on(&self.dataset(inputs, targets)?, loss)
    }

    /// Backpropagation from the gradient of any loss by the network's outputs, which has a column
    /// for each sample. The gradients of the samples are summed.
    ///
    /// To chain two networks, pass the second one's [`Gradients::inputs`] to the first. In a loop,
    /// a [`Pass`](crate::Pass) spares the second forward pass and the allocations, and can apply dropout.
    ///
    /// # Errors
    /// The shapes do not fit the network or each other, or a value is not finite.
    pub fn backward_from(
        &self,
        inputs: &(impl Samples<T> + ?Sized),
        output_gradient: &(impl Samples<T> + ?Sized),
    ) -> Result<Gradients<T>> {
        let (view, mut pass, mut gradients) =
            (inputs.as_view(), self.pass(), Gradients::zeros(self));
        pass.forward(self, inputs)?;
        if view.columns() == 0 {
            return Err(Error::EmptyData { what: "samples" });
        }
        check_values("input", view, false)?;
        pass.backward_with_inputs(self, output_gradient, &mut gradients).map(|()| gradients)
    }

    /// The loss over all of `data`, with its sample weights and without dropout.
    ///
    /// # Errors
    /// The data does not fit the network and the loss.
    pub fn loss(&self, data: &Dataset<'_, T>, loss: &dyn Loss) -> Result<f64> {
        compiled!(|network: &Network<T>, data: &Dataset<'_, T>, loss: &dyn Loss| -> Result<f64> {
            let objective = Objective::new(loss, network)?;
            objective.check(network, data)?;
            objective.divisor_of(data)?;
            Ok(Workspace::new().evaluate(network, &objective, Batch::all(data), EVALUATION_PART))
        })(self, data, loss)
    }

    /// Reports a wrong input width first, since a transposed batch is its likeliest cause.
    pub(super) fn dataset<'a>(
        &self,
        inputs: &'a (impl Samples<T> + ?Sized),
        targets: &'a (impl Targets<T> + ?Sized),
    ) -> Result<Dataset<'a, T>> {
        self.check_kept_samples(inputs.as_view())?;
        Dataset::of_columns(inputs, targets)
    }

    pub(super) fn backward_on(
        &self,
        data: &Dataset<'_, T>,
        loss: &dyn Loss,
    ) -> Result<(f64, Gradients<T>)> {
        compiled!(|network: &Network<T>,
                   data: &Dataset<'_, T>,
                   loss: &dyn Loss|
         -> Result<(f64, Gradients<T>)> {
            let (objective, mut workspace, mut gradients) =
                (Objective::new(loss, network)?, Workspace::new(), Gradients::zeros(network));
            objective.check(network, data)?;
            workspace.backpropagate(
                network,
                &objective,
                (Batch::all(data), objective.divisor_of(data)?),
                Wanted::BOTH,
                None,
            );
            workspace.write_gradients(&mut gradients, Wanted::BOTH);
            workspace.write_input_deltas(gradients.inputs_mut());
            Ok((workspace.add_losses(0.0), gradients))
        })(self, data, loss)
    }
}

impl<T: Float> Workspace<T> {
    /// Forward, through the loss and back, for a checked batch whose weights are divided by `divisor`.
    /// `dropout` turns that on, with its key and the place of the batch's first sample.
    pub(crate) fn backpropagate(
        &mut self,
        network: &Network<T>,
        objective: &Objective<'_>,
        (batch, divisor): (Batch<'_, T>, f64),
        wanted: Wanted<'_>,
        dropout: Option<(u64, usize)>,
    ) {
        let program = objective.program(
            network,
            Purpose::Gradients { with_dropout: dropout.is_some() },
            batch.data.inputs().is_sparse(),
        );
        let (dropout_key, offset) = dropout.unwrap_or_default();
        let request =
            Request { dropout_key, offset, ..Request::new(network, program, batch.inputs()) };
        self.forward_and_backward(&request, wanted, &|tape, scores, samples| {
            scores.run(
                (program, tape),
                network,
                objective,
                (batch.range(samples), divisor),
                read_by(program),
            );
        });
    }

    /// The loss over all of `batch`, scored `part_len` samples at a time. The result does not
    /// depend on `part_len`.
    pub(crate) fn evaluate(
        &mut self,
        network: &Network<T>,
        objective: &Objective<'_>,
        batch: Batch<'_, T>,
        part_len: usize,
    ) -> f64 {
        // Dividing by the mean weight keeps huge and tiny weights within the range of `T`.
        let total_weight = objective.total_weight(batch);
        let (unit, program) = (
            total_weight / batch.len as f64,
            objective.program(network, Purpose::Prediction, batch.data.inputs().is_sparse()),
        );
        let total = batch.parts(part_len).fold(0.0, |total, part| {
            self.forward(
                &Request::new(network, program, part.inputs()),
                &|tape, scores, samples| {
                    scores.run(
                        (program, tape),
                        network,
                        objective,
                        (part.range(samples), unit),
                        read_by(program),
                    );
                },
            );
            self.add_losses(total)
        });
        total * unit / objective.divisor(total_weight)
    }
}

/// Where a loss finds what it reads in the [program](Objective::program) of its objective.
#[inline(always)]
fn read_by(program: &Program) -> impl Fn(Option<usize>, bool) -> usize {
    |head, reads_logits| {
        program.outputs[head.map_or(0, |head| 2 * head + usize::from(reads_logits))]
    }
}
