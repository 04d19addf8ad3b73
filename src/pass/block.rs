//! Backpropagation for one block of samples: forward through the layers, score, and back again.

use alloc::{vec, vec::Vec};

use super::carry::Carry;
use super::first_sums::FirstSums;
use super::objective::{Batch, Objective};
use super::request::{Depth, Request, Seed};
use crate::data::TargetView;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Kernel;
use crate::kernel::dropout::{Dropout, derive_key};
use crate::kernel::element::stride_for;
use crate::kernel::function::Function;
use crate::kernel::loss::Scoring;
use crate::kernel::norm::NormRecord;
use crate::kernel::panel::Panel;
use crate::kernel::parameters::Part;
use crate::kernel::product::Finish;
use crate::kernel::stage::{Record, Response, Until};
use crate::kernel::transfer::Scale;
use crate::network::{Layer, Network};

/// One layer's values for a block, each with a column for each sample.
#[derive(Debug)]
pub(super) struct Values<T> {
    pub rows: usize,
    pub activations: Buffer<T>,
    /// The loss's derivative by each weighted sum.
    pub deltas: Buffer<T>,
    /// The activation's derivative, unless the activations tell it.
    slopes: Option<Buffer<T>>,
    pub norm: Option<NormValues<T>>,
}

#[derive(Debug)]
pub(super) struct NormValues<T> {
    pub standardised: Buffer<T>,
    /// The loss's derivative by each normalised sum.
    pub deltas: Buffer<T>,
    inverse_deviations: Vec<T>,
}

/// Whether backpropagation through `layer` needs its slopes kept.
pub(super) fn keeps_slopes<T: Float>(layer: &Layer<T>) -> bool {
    let plain = matches!(
        layer.stage().response,
        Response::BuiltIn(Function::Identity | Function::Relu) | Response::Softmax { .. }
    );
    !plain || layer.dropout() > 0.0
}

/// Everything that a pass computes for up to `capacity` samples.
#[derive(Debug)]
pub(super) struct Block<T> {
    /// Where the block starts in its batch.
    pub position: usize,
    pub len: usize,
    /// The scaled inputs as if they were a layer's activations, then each layer's values.
    pub levels: Vec<Values<T>>,
    /// Each sample's weighted loss.
    pub losses: Vec<T>,
    targets: Buffer<T>,
    /// One sample's outputs, targets and gradient, for a user's own loss.
    doubles: Vec<f64>,
}

/// What all blocks of a pass share.
pub(super) struct Context<'a, T: Float> {
    pub kernel: Kernel<T>,
    pub network: &'a Network<T>,
    pub request: &'a Request<'a>,
    pub batch_len: usize,
    /// Stands in for the inputs and the first layer's product.
    pub first_sums: Option<&'a FirstSums<T>>,
}

impl<T: Float> Block<T> {
    pub fn new(network: &Network<T>, capacity: usize) -> Self {
        let panel = |rows| Buffer::zeros(stride_for::<T>(rows) * capacity);
        let rows = network.inputs();
        let inputs = Values {
            rows,
            activations: panel(rows),
            deltas: Buffer::default(),
            slopes: None,
            norm: None,
        };
        let layers = network.layers().iter().map(|layer| {
            let rows = layer.outputs();
            let norm = || NormValues {
                standardised: panel(rows),
                deltas: panel(rows),
                inverse_deviations: vec![T::ZERO; capacity],
            };
            let slopes = keeps_slopes(layer).then(|| panel(rows));
            Values {
                rows,
                activations: panel(rows),
                deltas: panel(rows),
                slopes,
                norm: layer.layout().has_norm.then(norm),
            }
        });
        let levels = core::iter::once(inputs).chain(layers).collect();
        Self {
            position: 0,
            len: 0,
            levels,
            losses: vec![T::ZERO; capacity],
            targets: Buffer::default(),
            doubles: Vec::new(),
        }
    }

    /// Runs `samples`, which start at `position` in their batch. `band` is the thread's scratch.
    pub fn run(
        &mut self,
        context: &Context<'_, T>,
        samples: Batch<'_, T>,
        position: usize,
        band: &mut Buffer<T>,
    ) {
        (self.position, self.len) = (position, samples.len);
        self.load(context, samples);
        self.forward(context);
        match context.request.seed {
            Seed::Loss { objective, divisor } => {
                self.score(context.kernel, objective, divisor, samples)
            }
            Seed::OutputGradient => self.take_output_gradient(context.network),
        }
        self.backward(context, band);
    }

    fn load(
        &mut self,
        Context { kernel, network, request, first_sums, .. }: &Context<'_, T>,
        samples: Batch<'_, T>,
    ) {
        let [input_scale, output_scale] = network.scales();
        if first_sums.is_none() {
            let inputs = &mut self.levels[0].activations.panel_mut(network.inputs(), self.len);
            kernel.gather(&samples.data.inputs(), &samples.pick, input_scale.as_ref(), inputs);
        }

        let (width, target_scale) = match request.seed {
            Seed::Loss { objective, .. } => {
                (objective.target_width, output_scale.map(|scale| Scale { limits: None, ..scale }))
            }
            Seed::OutputGradient => (network.outputs(), None),
        };
        self.targets.reserve(stride_for::<T>(width) * self.losses.len());
        match samples.data.targets() {
            TargetView::Values(view) => kernel.gather(
                &view,
                &samples.pick,
                target_scale.as_ref(),
                &mut self.targets.panel_mut(width, self.len),
            ),
            TargetView::Labels(labels) => {
                self.targets[..stride_for::<T>(width) * self.len].fill(T::ZERO);
                let mut targets = self.targets.panel_mut(width, self.len);
                for (column, sample) in samples.samples().enumerate() {
                    let (row, value) = if width == 1 {
                        (0, T::of(labels[sample] as f64))
                    } else {
                        (labels[sample], T::ONE)
                    };
                    targets.column(column)[row] = value;
                }
            }
        }
    }

    fn forward(&mut self, Context { kernel, network, request, first_sums, .. }: &Context<'_, T>) {
        let (position, len) = (self.position, self.len);
        for (index, layer) in network.layers().iter().enumerate() {
            let [below, own] = adjacent(&mut self.levels, index);
            let rows = own.rows;
            let record = &mut Record {
                slopes: own
                    .slopes
                    .as_mut()
                    .filter(|_| request.depth != Depth::Loss)
                    .map(|slopes| slopes.panel_mut(rows, len)),
                norm: own.norm.as_mut().map(|norm| NormRecord {
                    standardised: norm.standardised.panel_mut(rows, len),
                    inverse_deviations: &mut norm.inverse_deviations,
                }),
                until: if request.reads_logits() && index + 1 == network.layers().len() {
                    Until::Logits
                } else {
                    Until::Activations
                },
            };
            if let (0, Some(shares)) = (index, first_sums) {
                let stride = stride_for::<T>(rows);
                shares.add_up(*kernel, position * stride, &mut own.activations[..len * stride]);
                kernel.complete(layer.stage(), &mut own.activations.panel_mut(rows, len), record);
            } else {
                kernel.forward(
                    layer.stage(),
                    below.activations.panel(below.rows, len),
                    &mut own.activations.panel_mut(rows, len),
                    record,
                );
            }
            if let (Some(key), Some(slopes), true) =
                (request.dropout_key, &mut own.slopes, layer.dropout() > 0.0)
            {
                let dropout = Dropout {
                    rate: layer.dropout(),
                    key: derive_key(key, index as u64),
                    first_column: position,
                };
                kernel.drop_out(
                    dropout,
                    own.activations.panel_mut(rows, len),
                    slopes.panel_mut(rows, len),
                );
            }
        }
    }

    /// Fills the losses, and the last layer's deltas with the gradient by what the loss reads.
    fn score(
        &mut self,
        kernel: Kernel<T>,
        objective: &Objective<'_>,
        divisor: f64,
        samples: Batch<'_, T>,
    ) {
        let losses = &mut self.losses[..self.len];
        if objective.is_unweighted(samples.data) {
            losses.fill(T::of(1.0 / divisor));
        } else {
            losses.iter_mut().zip(samples.samples()).for_each(|(loss, sample)| {
                *loss = T::of(objective.weight(samples.data, sample) / divisor)
            });
        }
        let last = self.levels.len() - 1;
        let Values { rows, activations, deltas, .. } = &mut self.levels[last];
        let scoring = Scoring {
            outputs: activations.panel(*rows, self.len),
            targets: self.targets.panel(objective.target_width, self.len),
            losses,
            gradients: deltas.panel_mut(*rows, self.len),
        };
        match &objective.formula {
            Some(formula) => kernel.score(formula, scoring),
            None => super::custom_loss::score(objective.loss, scoring, &mut self.doubles),
        }
    }

    /// Carries a gradient by the network's outputs through the output scaling.
    fn take_output_gradient(&mut self, network: &Network<T>) {
        let last = &mut self.levels[network.layers().len()];
        let (given, outputs) =
            (self.targets.panel(last.rows, self.len), last.activations.panel(last.rows, self.len));
        let mut deltas = last.deltas.panel_mut(last.rows, self.len);
        for column in 0..self.len {
            let deltas = deltas.column(column);
            deltas.copy_from_slice(given.column(column));
            let Some(scaling) = network.output_scaling() else { continue };
            for (row, (delta, &inner)) in deltas.iter_mut().zip(outputs.column(column)).enumerate()
            {
                let deviation = scaling.deviation()[row];
                *delta = if scaling.clips(row, inner * deviation + scaling.mean()[row]) {
                    T::ZERO
                } else {
                    *delta * deviation
                };
            }
        }
    }

    /// The chain rule, from the last layer down: `δ below = (Wᵀ δ) * slope below`.
    fn backward(
        &mut self,
        Context { kernel, network, request, batch_len, .. }: &Context<'_, T>,
        band: &mut Buffer<T>,
    ) {
        let (layers, len) = (network.layers(), self.len);
        let lowest = match request.depth {
            Depth::Loss => return,
            Depth::Layer(lowest) => lowest,
            Depth::Inputs => {
                self.levels[0]
                    .deltas
                    .reserve(stride_for::<T>(network.inputs()) * self.losses.len());
                0
            }
        };
        if !request.reads_logits() {
            let Values { rows, activations, deltas, slopes, .. } = &mut self.levels[layers.len()];
            let (outputs, deltas) = (activations.panel(*rows, len), deltas.panel_mut(*rows, len));
            match network.last_layer().stage().response {
                Response::Softmax { log } => kernel.softmax_backward(log, outputs, deltas),
                _ => kernel.finish(
                    deltas,
                    through_activation(Some(network.last_layer()), outputs, slopes),
                ),
            }
        }
        for (index, layer) in layers.iter().enumerate().skip(lowest).rev() {
            let [below, own] = adjacent(&mut self.levels, index);
            if let Some(norm) = &mut own.norm {
                let (gain, standardised) =
                    (layer.parameters().padded(Part::Gain), norm.standardised.panel(own.rows, len));
                let (deltas, outer) =
                    (own.deltas.panel_mut(own.rows, len), norm.deltas.panel_mut(own.rows, len));
                kernel.normalise_backward(
                    gain,
                    standardised,
                    &norm.inverse_deviations,
                    deltas,
                    outer,
                );
            }
            if !request.depth.passes_below(index) {
                break;
            }
            let finish = through_activation(
                index.checked_sub(1).map(|below| &layers[below]),
                below.activations.panel(below.rows, len),
                &below.slopes,
            );
            let carry =
                Carry { kernel: *kernel, layer, deltas: own.deltas.panel(own.rows, len), finish };
            carry.run(*batch_len, band, &mut below.deltas.panel_mut(below.rows, len));
        }
    }
}

/// What multiplies a gradient on its way back through the activation of `layer`.
#[inline(always)]
fn through_activation<'a, T: Float>(
    layer: Option<&Layer<T>>,
    activations: Panel<'a, T>,
    slopes: &'a Option<Buffer<T>>,
) -> Finish<'a, T> {
    match (slopes, layer.and_then(|layer| layer.activation().function())) {
        (Some(slopes), _) => Finish::Times(slopes.panel(activations.rows(), activations.columns())),
        (None, Some(Function::Relu)) => Finish::WherePositive(activations),
        (None, _) => Finish::Store,
    }
}

/// The inputs of layer `index`, and its own values.
fn adjacent<T>(levels: &mut [Values<T>], index: usize) -> [&mut Values<T>; 2] {
    let (below, own) = levels.split_at_mut(index + 1);
    [&mut below[index], &mut own[0]]
}
