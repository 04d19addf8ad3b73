//! Losses and gradients for the caller.

use alloc::{vec, vec::Vec};

use nalgebra::DMatrix;

use super::block::Values;
use super::gradient::GradientScratch;
use super::objective::{Batch, Objective};
use super::request::{Depth, Request, Seed};
use super::workspace::Workspace;
use crate::data::{Dataset, Samples, Targets};
use crate::error::{Result, check_shape};
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::loss::Loss;
use crate::network::{Gradients, Network};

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
        self.backward_in(&mut Workspace::new(T::kernel()), &self.dataset(inputs, targets)?, loss)
    }

    /// Backpropagation from the gradient of any loss by the network's outputs, which has a column
    /// for each sample. The gradients of the samples are summed.
    ///
    /// To chain two networks, pass the second one's [`Gradients::inputs`] to the first.
    ///
    /// # Errors
    /// The shapes do not fit the network or each other, or a value is not finite.
    pub fn backward_from(
        &self,
        inputs: &(impl Samples<T> + ?Sized),
        output_gradient: &(impl Samples<T> + ?Sized),
    ) -> Result<Gradients<T>> {
        let (inputs, gradient) = (inputs.as_view(), output_gradient.as_view());
        self.check_kept_samples(inputs)?;
        let found = (gradient.rows(), gradient.columns());
        check_shape("the output gradient", (self.outputs(), inputs.columns()), found)?;
        let data = Dataset::of_gradients(inputs, gradient)?;
        Ok(self.gradients_in(&mut Workspace::new(T::kernel()), &data, Seed::OutputGradient))
    }

    /// The loss over all of `data`, with its sample weights and without dropout.
    ///
    /// # Errors
    /// The data does not fit the network and the loss.
    pub fn loss(&self, data: &Dataset<'_, T>, loss: &dyn Loss) -> Result<f64> {
        let objective = Objective::new(loss, self)?;
        objective.check(self, data)?;
        objective.divisor_of(data)?;
        Ok(Workspace::new(T::kernel()).evaluate(
            self,
            &objective,
            Batch::all(data),
            EVALUATION_PART,
        ))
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

    pub(super) fn backward_in(
        &self,
        workspace: &mut Workspace<T>,
        data: &Dataset<'_, T>,
        loss: &dyn Loss,
    ) -> Result<(f64, Gradients<T>)> {
        let objective = &Objective::new(loss, self)?;
        objective.check(self, data)?;
        let gradients = self.gradients_in(
            workspace,
            data,
            Seed::Loss { objective, divisor: objective.divisor_of(data)? },
        );
        Ok((workspace.add_losses(0.0), gradients))
    }

    fn gradients_in(
        &self,
        workspace: &mut Workspace<T>,
        data: &Dataset<'_, T>,
        seed: Seed<'_>,
    ) -> Gradients<T> {
        workspace.run(
            self,
            Batch::all(data),
            &Request { seed, depth: Depth::Inputs, frozen: &[], dropout_key: None },
        );
        let mut gradients = Gradients::zeros(self);
        let mut scratch: Vec<_> =
            (0..workspace.threads()).map(|_| GradientScratch::default()).collect();
        workspace.gradients(&mut gradients, |_| true, &mut scratch);

        let mut by_inputs = collect(workspace, 0, |values| &values.deltas);
        if let Some(scaling) = self.input_scaling() {
            for (mut column, sample) in by_inputs.column_iter_mut().zip(data.indices()) {
                for (row, value) in column.iter_mut().enumerate() {
                    *value = scaling.by_outer_input(row, data.inputs().get(row, sample), *value);
                }
            }
        }
        gradients.set_inputs(by_inputs);
        gradients
    }
}

/// One of a level's panels from all blocks, as a matrix.
pub(super) fn collect<T: Float>(
    workspace: &Workspace<T>,
    level: usize,
    panel: impl Fn(&Values<T>) -> &Buffer<T>,
) -> DMatrix<T> {
    let blocks = workspace.blocks();
    let (rows, columns) =
        (blocks[0].levels[level].rows, blocks.iter().map(|block| block.len).sum());
    let mut values = vec![T::ZERO; rows * columns];
    for (block, to) in blocks.iter().zip(values.chunks_mut(rows * blocks[0].len)) {
        workspace.kernel().scatter(panel(&block.levels[level]).panel(rows, block.len), None, to);
    }
    DMatrix::from_vec(rows, columns, values)
}
