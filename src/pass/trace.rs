//! The values inside a pass, for reading.

use alloc::{vec, vec::Vec};

use nalgebra::DMatrix;

use super::backward::collect;
use super::workspace::Workspace;
use crate::data::{Samples, Targets};
use crate::error::Result;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::element::stride_for;
use crate::kernel::panel::Panel;
use crate::kernel::stage::{Record, Until};
use crate::kernel::transfer::Pick;
use crate::loss::Loss;
use crate::network::{Gradients, Network};

/// What happened inside a network, from [`Network::trace`] or [`Network::trace_backward`].
/// Every matrix has a column for each sample.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trace<T: Float = f32> {
    /// What the first layer was given: the inputs after any scaling.
    pub inputs: DMatrix<T>,
    /// Each layer's values, first to last.
    pub layers: Vec<LayerTrace<T>>,
    /// What the network returned: the last activations after any scaling.
    pub outputs: DMatrix<T>,
    /// The loss, after a backward pass.
    pub loss: Option<T>,
    /// The gradients, after a backward pass.
    pub gradients: Option<Gradients<T>>,
}

/// One layer's values in a [`Trace`], with a row for each neuron.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LayerTrace<T: Float = f32> {
    /// `z = W x + b`.
    pub sums: DMatrix<T>,
    /// The sums after layer normalisation, if the layer has it.
    pub normalised: Option<DMatrix<T>>,
    /// `f(z)`.
    pub activations: DMatrix<T>,
    /// The loss's derivative by each sum, after a backward pass.
    pub deltas: Option<DMatrix<T>>,
}

impl<T: Float> Network<T> {
    /// A forward pass that keeps each layer's sums and activations.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let network = Network::new([Layer::new(dmatrix![1.0; -1.0], dvector![0.5, 0.5], Relu)?])?;
    /// let trace = network.trace(&[2.0])?;
    /// assert_eq!(trace.layers[0].sums, dmatrix![2.5; -1.5]);
    /// assert_eq!(trace.layers[0].activations, dmatrix![2.5; 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`forward`](Self::forward).
    pub fn trace(&self, inputs: &(impl Samples<T> + ?Sized)) -> Result<Trace<T>> {
        let (kernel, view, [input_scale, output_scale]) =
            (T::kernel(), inputs.as_view(), self.scales());
        self.check_input_width(view.rows())?;
        let samples = view.columns();
        let panel = |rows| Buffer::zeros(stride_for::<T>(rows) * samples);
        let matrix = |panel: Panel<'_, T>, scale| {
            let mut values = vec![T::ZERO; panel.rows() * samples];
            kernel.scatter(panel, scale, &mut values);
            DMatrix::from_vec(panel.rows(), samples, values)
        };
        let mut below = panel(self.inputs());
        kernel.gather(
            view,
            Pick::From(0),
            input_scale.as_ref(),
            below.panel_mut(self.inputs(), samples),
        );
        let inputs = matrix(below.panel(self.inputs(), samples), None);
        let mut layers = Vec::new();
        for layer in self.layers() {
            let (rows, mut own) = (layer.outputs(), panel(layer.outputs()));
            let mut run_until = |until| {
                let record = Record { until, ..Record::default() };
                kernel.forward(
                    layer.stage(),
                    below.panel(layer.inputs(), samples),
                    own.panel_mut(rows, samples),
                    record,
                );
                matrix(own.panel(rows, samples), None)
            };
            let (sums, normalised) =
                (run_until(Until::Sums), layer.layout().has_norm.then(|| run_until(Until::Logits)));
            layers.push(LayerTrace {
                sums,
                normalised,
                activations: run_until(Until::Activations),
                deltas: None,
            });
            below = own;
        }
        let outputs = matrix(below.panel(self.outputs(), samples), output_scale.as_ref());
        Ok(Trace { inputs, layers, outputs, loss: None, gradients: None })
    }

    /// A [`backward`](Self::backward) pass that also keeps each layer's sums, activations and deltas.
    ///
    /// # Errors
    /// As for [`backward`](Self::backward).
    pub fn trace_backward(
        &self,
        inputs: &(impl Samples<T> + ?Sized),
        targets: &(impl Targets<T> + ?Sized),
        loss: &dyn Loss,
    ) -> Result<Trace<T>> {
        let mut workspace = Workspace::new(T::kernel());
        let (loss, gradients) =
            self.backward_in(&mut workspace, &self.dataset(inputs, targets)?, loss)?;
        let mut trace = self.trace(inputs)?;
        for (index, layer) in trace.layers.iter_mut().enumerate() {
            layer.deltas = Some(collect(&workspace, index + 1, |values| &values.deltas));
        }
        Ok(Trace { loss: Some(loss), gradients: Some(gradients), ..trace })
    }
}
