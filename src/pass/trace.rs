//! The values inside a pass, for reading.

use alloc::{string::String, vec, vec::Vec};

use nalgebra::DMatrix;

use super::objective::Objective;
use super::scores::Scores;
use super::tape::{Tape, Wanted};
use super::{backward, forward};
use crate::data::{Batch, Dataset, Picked, Samples, Targets};
use crate::error::Result;
use crate::float::{Float, compiled};
use crate::kernel::matrix::Matrix;
use crate::kernel::view::View;
use crate::loss::{Formula, Loss};
use crate::network::{Gradients, Network};
use crate::op::{Op, Owner, Program, Purpose};

/// What happened inside a network, from [`Network::trace`] or [`Network::trace_backward`].
/// Every matrix has a column for each sample.
///
/// Print it to see the pass written out. The module [`explain`](crate::explain) has the notation.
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
    pub loss: Option<f64>,
    /// The gradients, after a backward pass.
    pub gradients: Option<Gradients<T>>,
    /// The network as it was, so that the text stays true when training goes on.
    pub(crate) network: Network<T>,
    /// The inputs in the caller's units.
    pub(crate) given: DMatrix<T>,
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

/// The steps of a layer normalisation.
#[derive(Clone, Debug)]
pub(crate) struct NormTrace<T> {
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
    pub formula: Option<Formula>,
    pub reads_logits: bool,
    /// What the sum of the samples' losses is divided by.
    pub divisor: f64,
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
            Ok(Inspection::new(network, Picked::all(view)).trace())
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
            let mut inspection = Inspection::new(network, Batch::all(data).inputs());
            let score = Some(inspection.go_back(&Objective::new(loss, network)?, data)?);
            Ok(Trace { loss: Some(value), gradients: Some(gradients), score, ..inspection.trace() })
        })(self, &self.dataset(inputs, targets)?, loss)
    }
}

/// A pass with nothing fused, whose program has every value of the network's graph as an output.
pub(crate) struct Inspection<'a, T: Float> {
    network: &'a Network<T>,
    program: Program,
    tape: Tape<T>,
}

impl<'a, T: Float> Inspection<'a, T> {
    pub fn new(network: &'a Network<T>, inputs: Picked<'_, T>) -> Self {
        let graph = &network.architecture().graph;
        let program =
            Program::new(graph, &Vec::from_iter(0..graph.nodes.len()), Purpose::Inspection);
        let mut tape = Tape::new(T::kernel());
        tape.start_on(&program, inputs);
        forward(program.operations(), network, &mut tape);
        Self { network, program, tape }
    }

    fn go_back(
        &mut self,
        objective: &Objective<'_>,
        data: &Dataset<'_, T>,
    ) -> Result<LossTrace<T>> {
        let Self { network, program, tape } = self;
        let (architecture, divisor, mut scores) =
            (network.architecture(), objective.divisor_of(data)?, Scores::default());
        let read = |head: Option<usize>, reads_logits| {
            let ending = head.map_or(&architecture.ending, |head| &architecture.heads[head]);
            program.outputs[if reads_logits { ending.logits } else { ending.value }]
        };
        tape.clear_deltas(program, Wanted::PARAMETERS);
        scores.run((program, tape), network, objective, (Batch::all(data), divisor), read);
        let gradient = tape.delta(read(None, objective.reads_logits)).cloned().unwrap_or_default();
        backward(program, network, tape);
        let Objective { loss, formula, reads_logits, .. } = *objective;
        Ok(LossTrace {
            name: loss.name().into(),
            formula,
            reads_logits,
            divisor,
            targets: copy(&scores.targets),
            gradient: copy(&gradient),
        })
    }

    fn trace(&self) -> Trace<T> {
        let value = |value: usize| copy(self.tape.value(self.program.outputs[value]));
        Trace {
            given: value(0),
            inputs: value(1),
            layers: (0..self.network.layers().len()).map(|layer| self.layer(layer)).collect(),
            outputs: value(self.network.architecture().output),
            loss: None,
            gradients: None,
            network: self.network.clone(),
            score: None,
        }
    }

    pub fn layer(&self, layer: usize) -> LayerTrace<T> {
        let nodes = self
            .program
            .operations()
            .iter()
            .filter(|node| node.parameters.owner == Owner::Layer(layer));
        let find = |is_it: fn(&Op) -> bool| {
            nodes.clone().find(|node| is_it(&node.op)).map(|node| node.output)
        };
        let (sums, activations) =
            (find(|_| true).unwrap_or(0), nodes.clone().next_back().map_or(0, |node| node.output));
        let (standardised, normalised) =
            (find(|op| matches!(op, Op::Standardise(_))), find(|op| matches!(op, Op::Gain(_))));
        let (value, delta) =
            (|value| copy(self.tape.value(value)), |value| self.tape.delta(value).map(copy));
        LayerTrace {
            sums: value(sums),
            normalised: normalised.map(value),
            activations: value(activations),
            slopes: find(|op| matches!(op, Op::Activate(_)))
                .map(|activation| copy(self.tape.kept(activation))),
            deltas: delta(sums),
            norm: standardised.map(|standardised| NormTrace {
                standardised: value(standardised),
                inverse_deviations: copy(self.tape.kept(standardised)).data.into(),
                deltas: normalised.and_then(delta),
            }),
        }
    }
}

fn copy<T: Float>(matrix: &Matrix<T>) -> DMatrix<T> {
    let mut values = vec![T::ZERO; matrix.rows() * matrix.columns()];
    T::kernel().scatter(matrix.panel(), &mut values);
    DMatrix::from_vec(matrix.rows(), matrix.columns(), values)
}
