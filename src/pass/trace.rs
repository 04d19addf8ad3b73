//! The values inside a pass, for reading.

mod inspection;

use alloc::{string::String, vec::Vec};

use nalgebra::DMatrix;

use super::objective::Objective;
use crate::activation::AnyActivation;
use crate::data::{Batch, Dataset, Picked, Samples, Targets};
use crate::error::Result;
use crate::float::{Float, compiled};
use crate::kernel::norm::Norm;
use crate::kernel::view::View;
use crate::loss::{Formula, Loss};
use crate::network::{Gradients, Network};
use crate::op::Parameters;
pub(crate) use inspection::Inspection;
use inspection::reads_of;

/// What happened inside a network, from [`Network::trace`] or [`Network::trace_backward`].
/// Every matrix has a column for each sample.
///
/// Print it to see the pass written out. The module [`explain`](crate::explain) has the notation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trace<T: Float = f32> {
    /// The inputs after any scaling.
    pub inputs: DMatrix<T>,
    /// Each layer's values, first to last.
    pub layers: Vec<LayerTrace<T>>,
    /// The result of each part, by the number that a printed [`Network`] gives it: `v3` is
    /// `values[3]`. In a chain they are the inputs, then each layer's activations.
    pub values: Vec<DMatrix<T>>,
    /// What the network returned: the last values after any scaling.
    pub outputs: DMatrix<T>,
    /// The loss, after a backward pass.
    pub loss: Option<f64>,
    /// The gradients, after a backward pass.
    pub gradients: Option<Gradients<T>>,
    /// The network as it was, so that the text stays true when training goes on.
    pub(crate) network: Network<T>,
    /// The inputs in the caller's units.
    pub(crate) given: DMatrix<T>,
    /// One for each of the `values`.
    pub(crate) parts: Vec<PartTrace<T>>,
    pub(crate) score: Option<LossTrace<T>>,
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
    /// `f'(z)`. A softmax has none, because each of its outputs depends on all the sums.
    pub slopes: Option<DMatrix<T>>,
    /// The loss's derivative by each sum, after a backward pass.
    pub deltas: Option<DMatrix<T>>,
    pub(crate) norm: Option<NormTrace<T>>,
}

/// What a trace keeps of a part beside its value.
#[derive(Clone, Debug)]
pub(crate) struct PartTrace<T: Float> {
    /// Its own number, unless it only hands on the value of this earlier part, as dropout does.
    pub source: usize,
    /// The loss's derivative by its value, if any came back to that.
    pub deltas: Option<DMatrix<T>>,
    /// An activation or a norm of its own is kept like a layer whose sums are its inputs.
    pub neurons: Option<LayerTrace<T>>,
}

/// The steps of a normalisation.
#[derive(Clone, Debug)]
pub(crate) struct NormTrace<T> {
    pub norm: Norm,
    /// The gain and any shift.
    pub parameters: Parameters,
    /// The sums before gain and shift.
    pub standardised: DMatrix<T>,
    /// One for each sample.
    inverse_deviations: Vec<T>,
    /// The loss's derivative by each normalised sum, after a backward pass.
    pub deltas: Option<DMatrix<T>>,
}

impl<T: Float> NormTrace<T> {
    /// What a sample's centred sums were divided by.
    pub fn deviation(&self, sample: usize) -> f64 {
        self.inverse_deviations.get(sample).map_or(f64::NAN, |inverse| 1.0 / inverse.as_double())
    }
}

/// Where a backward pass started.
#[derive(Clone, Debug)]
pub(crate) struct LossTrace<T> {
    pub name: String,
    /// What the sum of the samples' losses is divided by.
    pub divisor: f64,
    pub terms: Vec<LossTerm<T>>,
}

/// The loss of one head, or of the whole output.
#[derive(Clone, Debug)]
pub(crate) struct LossTerm<T> {
    pub head: Option<String>,
    /// The part that it reads, and the activation which that ends with.
    pub part: usize,
    pub activation: Option<AnyActivation>,
    pub formula: Option<Formula>,
    pub reads_logits: bool,
    pub weight: f64,
    /// In the network's units, with each label spelt out as values.
    pub targets: DMatrix<T>,
    /// The loss's derivative by what it reads.
    pub gradient: DMatrix<T>,
}

impl<T: Float> Network<T> {
    /// A forward pass that keeps each layer's sums, activations and slopes.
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
        compiled!(|network: &Network<T>, view: View<'_, T>| -> Result<Trace<T>> {
            network.check_kept_samples(view)?;
            Ok(Inspection::new(network, Picked::all(view), &[]).trace())
        })(self, inputs.as_view())
    }

    /// A [`backward`](Self::backward) pass that also keeps each layer's values and deltas.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let network = Network::new([Layer::without_bias(dmatrix![3.0], Identity)?])?;
    /// let trace = network.trace_backward(&[2.0], &[5.0], &SumSquaredResiduals)?;
    /// assert_eq!(trace.layers[0].deltas, Some(dmatrix![2.0]));
    /// assert!(trace.to_string().contains("dL/da[0] = 2 * (6 - 5) = 2"));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`backward`](Self::backward).
    pub fn trace_backward(
        &self,
        inputs: &(impl Samples<T> + ?Sized),
        targets: &(impl Targets<T> + ?Sized),
        loss: &dyn Loss,
    ) -> Result<Trace<T>> {
        compiled!(|network: &Network<T>,
                   data: &Dataset<'_, T>,
                   loss: &dyn Loss|
         -> Result<Trace<T>> {
            let (value, gradients) = network.backward_on(data, loss)?;
            let objective = Objective::new(loss, network)?;
            let mut inspection =
                Inspection::new(network, Batch::all(data).inputs(), &reads_of(&objective, network));
            let score = Some(inspection.go_back(&objective, data)?);
            Ok(Trace { loss: Some(value), gradients: Some(gradients), score, ..inspection.trace() })
        })(self, &self.dataset(inputs, targets)?, loss)
    }
}
