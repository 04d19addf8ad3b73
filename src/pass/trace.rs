//! The values inside a pass, for reading.

use alloc::{string::String, vec, vec::Vec};

use nalgebra::DMatrix;

use super::backward::collect;
use super::objective::{Batch, Objective};
use super::request::{Depth, Request, Seed};
use super::workspace::Workspace;
use crate::data::{Samples, TargetView, Targets};
use crate::error::Result;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::element::stride_for;
use crate::kernel::loss::Formula;
use crate::kernel::norm::NormRecord;
use crate::kernel::stage::{Record, Until};
use crate::kernel::transfer::{Pick, Scale};
use crate::kernel::view::View;
use crate::loss::Loss;
use crate::network::{Gradients, Layer, Network};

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
        let (view, [input_scale, output_scale]) = (inputs.as_view(), self.scales());
        self.check_kept_samples(view)?;
        let load = |scale| Kept::gather(view, Pick::From(0), view.columns(), scale);
        let scaled = load(input_scale);
        let (inputs, mut layers) = (scaled.matrix(None), Vec::new());
        let last = self.trace_layers(scaled, |_, layer| layers.push(layer));
        Ok(Trace {
            inputs,
            layers,
            outputs: last.matrix(output_scale),
            loss: None,
            gradients: None,
            network: self.clone(),
            given: load(None).matrix(None),
            score: None,
        })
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
        let (mut workspace, data) = (Workspace::new(T::kernel()), self.dataset(inputs, targets)?);
        let (value, gradients) = self.backward_in(&mut workspace, &data, loss)?;
        let mut trace = self.trace(inputs)?;
        for (level, layer) in (1..).zip(&mut trace.layers) {
            layer.deltas = Some(collect(&workspace, level, |values| &values.deltas));
            if let Some(norm) = &mut layer.norm {
                norm.deltas = Some(collect(&workspace, level, |values| {
                    values.norm.as_ref().map_or(&values.deltas, |norm| &norm.deltas)
                }));
            }
        }

        // The way back overwrites the loss's own gradient, so a second pass stops there.
        let objective = &Objective::new(loss, self)?;
        let divisor = objective.divisor_of(&data)?;
        let seed = Seed::Loss { objective, divisor };
        let request = Request { seed, depth: Depth::Loss, frozen: &[], dropout_key: None };
        workspace.run(self, Batch::all(&data), &request);
        let score = LossTrace {
            name: loss.name().into(),
            formula: objective.formula,
            reads_logits: objective.reads_logits,
            divisor,
            targets: self.inner_targets(data.targets(), objective.target_width),
            gradient: collect(&workspace, self.layers().len(), |values| &values.deltas),
        };
        Ok(Trace { loss: Some(value), gradients: Some(gradients), score: Some(score), ..trace })
    }

    /// Shows `visit` each layer's index and values for a checked batch, and keeps none of them.
    pub(crate) fn visit_layers(
        &self,
        batch: Batch<'_, T>,
        visit: impl FnMut(usize, LayerTrace<T>),
    ) {
        let [scale, _] = self.scales();
        self.trace_layers(Kept::gather(batch.data.inputs(), batch.pick, batch.len, scale), visit);
    }

    /// Returns the last activations.
    fn trace_layers(
        &self,
        inputs: Kept<T>,
        mut visit: impl FnMut(usize, LayerTrace<T>),
    ) -> Kept<T> {
        self.layers().iter().enumerate().fold(inputs, |below, (index, layer)| {
            let (values, activations) = trace_layer(layer, &below);
            visit(index, values);
            activations
        })
    }

    fn inner_targets(&self, targets: TargetView<'_, T>, width: usize) -> DMatrix<T> {
        match targets {
            TargetView::Values(view) => {
                let [_, scale] = self.scales();
                let scale = scale.map(|scale| Scale { limits: None, ..scale });
                Kept::gather(view, Pick::From(0), view.columns(), scale).matrix(None)
            }
            TargetView::Labels(labels) => DMatrix::from_fn(width, labels.len(), |row, sample| {
                let class = if width == 1 { 1 } else { row };
                if labels[sample] == class { T::ONE } else { T::ZERO }
            }),
        }
    }
}

/// The kernel works in place, so it runs once for each value that the trace keeps.
fn trace_layer<T: Float>(layer: &Layer<T>, below: &Kept<T>) -> (LayerTrace<T>, Kept<T>) {
    let (rows, samples) = (layer.outputs(), below.samples);
    let run = |mut record: Record<'_, T>| {
        let mut own = Kept::zeros(rows, samples);
        let inputs = below.values.panel(below.rows, samples);
        T::kernel().forward(
            layer.stage(),
            inputs,
            &mut own.values.panel_mut(rows, samples),
            &mut record,
        );
        own
    };
    let until = |until| run(Record { until, ..Record::default() }).matrix(None);
    let has_norm = layer.layout().has_norm;
    let (sums, normalised) = (until(Until::Sums), has_norm.then(|| until(Until::Logits)));

    let mut slopes = (!layer.activation().is_softmax()).then(|| Kept::zeros(rows, samples));
    let mut norm = has_norm.then(|| (Kept::zeros(rows, samples), vec![T::ZERO; samples]));
    let activations = run(Record {
        slopes: slopes.as_mut().map(|slopes| slopes.values.panel_mut(rows, samples)),
        norm: norm.as_mut().map(|(standardised, inverse_deviations)| NormRecord {
            standardised: standardised.values.panel_mut(rows, samples),
            inverse_deviations,
        }),
        until: Until::Activations,
    });
    let values = LayerTrace {
        sums,
        normalised,
        activations: activations.matrix(None),
        slopes: slopes.map(|slopes| slopes.matrix(None)),
        deltas: None,
        norm: norm.map(|(standardised, inverse_deviations)| NormTrace {
            standardised: standardised.matrix(None),
            inverse_deviations,
            deltas: None,
        }),
    };
    (values, activations)
}

/// Columns in the kernel's padded layout.
struct Kept<T> {
    values: Buffer<T>,
    rows: usize,
    samples: usize,
}

impl<T: Float> Kept<T> {
    fn zeros(rows: usize, samples: usize) -> Self {
        Self { values: Buffer::zeros(stride_for::<T>(rows) * samples), rows, samples }
    }

    fn gather(
        view: View<'_, T>,
        pick: Pick<'_>,
        samples: usize,
        scale: Option<Scale<'_, T>>,
    ) -> Self {
        let mut kept = Self::zeros(view.rows(), samples);
        T::kernel().gather(
            &view,
            &pick,
            scale.as_ref(),
            &mut kept.values.panel_mut(view.rows(), samples),
        );
        kept
    }

    fn matrix(&self, scale: Option<Scale<'_, T>>) -> DMatrix<T> {
        let mut values = vec![T::ZERO; self.rows * self.samples];
        T::kernel().scatter(
            self.values.panel(self.rows, self.samples),
            scale.as_ref(),
            &mut values,
        );
        DMatrix::from_vec(self.rows, self.samples, values)
    }
}
