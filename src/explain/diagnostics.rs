//! The health of each layer over a dataset.

use alloc::{format, string::String, vec, vec::Vec};
use core::fmt;

use nalgebra::{DMatrixView, Dyn};

use super::number::rounded;
use super::parts::{describe, parameters_of};
use super::state::NeuronState;
use crate::data::Batch;
use crate::data::{Dataset, to_matrix};
use crate::error::Result;
use crate::float::{Float, compiled};
use crate::kernel::view::View;
use crate::loss::Loss;
use crate::metrics::root_mean_square;
use crate::network::{Gradients, Network, Part};
use crate::pass::objective::Objective;
use crate::pass::scheduler::workspace::Workspace;
use crate::pass::tape::Wanted;
use crate::pass::trace::{Inspection, LayerTrace};

/// Samples measured at a time, which bounds the memory.
const BLOCK: usize = 256;

/// The health of a network's layers, from [`diagnose`]. It prints as a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnostics {
    /// Each layer, first to last.
    pub layers: Vec<LayerDiagnostics>,
    /// Each activation, norm and embedding that is no part of a layer, first to last.
    pub parts: Vec<PartDiagnostics>,
    /// The loss over all the data.
    pub loss: f64,
}

/// The health of one layer. Shares are from 0 to 1.
///
/// On a given sample a neuron is *off* if its activation and its slope are both 0, and otherwise
/// *saturated* if its slope is below 0.01 in size. The outputs of a softmax are neither.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LayerDiagnostics {
    /// The share of the neurons that are off on every sample. They cannot learn from this data.
    pub dead: f64,
    /// The share of the neurons that are off, averaged over the samples.
    pub off: f64,
    /// The share of the neurons that are saturated, averaged over the samples.
    pub saturated: f64,
    /// The size of the weights.
    pub weights: Magnitude,
    /// The size of the gradient by the weights, of the loss over all the data.
    pub gradients: Magnitude,
}

/// The health of an activation, a norm or an embedding outside the layers. The shares are those of
/// [`LayerDiagnostics`], and 0 for all but an activation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PartDiagnostics {
    /// Its number in a printed [`Network`]: 3 for `v3`.
    pub value: usize,
    /// What it is called there.
    pub name: String,
    /// The share of its values that are off on every sample.
    pub dead: f64,
    /// The share of its values that are off, averaged over the samples.
    pub off: f64,
    /// The share of its values that are saturated, averaged over the samples.
    pub saturated: f64,
    /// The size of a norm's gain or an embedding's table.
    pub weights: Option<Magnitude>,
    /// The size of the gradient by those.
    pub gradients: Option<Magnitude>,
}

/// How large the values of a matrix are. If one is NaN, so are both fields.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Magnitude {
    /// The root of the mean square.
    pub rms: f64,
    /// The largest absolute value.
    pub largest: f64,
}

impl Magnitude {
    pub(super) fn of<T: Float>(values: DMatrixView<'_, T, Dyn, Dyn>) -> Self {
        let values = to_matrix(View::of_matrix(&values));
        let sizes = || values.as_slice().iter().map(|value| value.as_double().abs());
        // The bits of sizes are in their order, with NaN last.
        let largest = f64::from_bits(sizes().map(f64::to_bits).fold(0, u64::max));
        Self { rms: root_mean_square(sizes()), largest }
    }
}

/// Measures each layer of `network` over `data`, without dropout.
///
/// The samples pass through in blocks, so memory does not grow with their number. Sample weights
/// apply to the loss and the gradients. The shares count each sample with a weight above 0 once.
///
/// ```
/// use perceptra::{explain::diagnose, prelude::*};
///
/// // No positive input wakes the second neuron.
/// let network = Network::new([
///     Layer::without_bias(dmatrix![1.0; -1.0], Relu)?,
///     Layer::without_bias(dmatrix![1.0, 1.0], Identity)?,
/// ])?;
/// let data = Dataset::from_slice(&[1.0, 2.0, 3.0], 1, &[2.0, 4.0, 6.0])?;
/// assert_eq!(diagnose(&network, &data, &MeanSquaredError)?.layers[0].dead, 0.5);
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// The data does not fit the network and the loss.
pub fn diagnose<T: Float>(
    network: &Network<T>,
    data: &Dataset<'_, T>,
    loss: &dyn Loss,
) -> Result<Diagnostics> {
    compiled!(|network: &Network<T>,
               data: &Dataset<'_, T>,
               loss: &dyn Loss|
     -> Result<Diagnostics> { measure(network, data, loss) })(network, data, loss)
}

fn measure<T: Float>(
    network: &Network<T>,
    data: &Dataset<'_, T>,
    loss: &dyn Loss,
) -> Result<Diagnostics> {
    let objective = &Objective::new(loss, network)?;
    objective.check(network, data)?;
    let (divisor, mut total) = (objective.divisor_of(data)?, Gradients::zeros(network));
    let mut tallies: Vec<_> =
        network.layers().iter().map(|layer| Tally::new(layer.outputs())).collect();
    let parts = network.wiring().parts.iter().enumerate().filter(|(_, wired)| match &wired.part {
        Part::Activation(activation) => !activation.is_identity(),
        part => matches!(part, Part::Norm { .. } | Part::Embedding { .. }),
    });
    let mut parts = Vec::from_iter(parts.map(|(part, wired)| (part, Tally::new(wired.width))));
    let (mut workspace, mut loss) = (Workspace::new(), 0.0);
    for block in Batch::all(data).parts(BLOCK) {
        workspace.backpropagate(network, objective, (block, divisor), Wanted::PARAMETERS, None);
        workspace.add_gradients(&mut total, Wanted::PARAMETERS);
        loss = workspace.add_losses(loss);
        let inspection = Inspection::new(network, block.inputs(), &[]);
        let count = |tally: &mut Tally, values: LayerTrace<T>| {
            let counted =
                block.samples().enumerate().filter(|&(_, sample)| data.weight(sample) > 0.0);
            counted.for_each(|(column, _)| tally.add(&values, column));
        };
        for (layer, tally) in tallies.iter_mut().enumerate() {
            count(tally, inspection.layer(layer));
        }
        for (part, tally) in &mut parts {
            inspection.part(*part).into_iter().for_each(|values| count(tally, values));
        }
    }

    let layers = tallies.iter().zip(network.layers()).zip(total.layers());
    let layers = layers.map(|((tally, layer), gradients)| LayerDiagnostics {
        dead: tally.dead(),
        off: tally.share(tally.off.iter().sum()),
        saturated: tally.share(tally.saturated),
        weights: Magnitude::of(layer.weights()),
        gradients: Magnitude::of(gradients.weights()),
    });
    let parts = parts.iter().map(|&(value, ref tally)| {
        let first = parameters_of(network, value).numbers.clone().next();
        PartDiagnostics {
            value,
            name: describe(network, value),
            dead: tally.dead(),
            off: tally.share(tally.off.iter().sum()),
            saturated: tally.share(tally.saturated),
            weights: first.map(|number| Magnitude::of(network.tensor(number).matrix())),
            gradients: first.map(|number| Magnitude::of(total.tensor(number).matrix())),
        }
    });
    Ok(Diagnostics { layers: layers.collect(), parts: parts.collect(), loss })
}

/// The states of one layer's neurons, counted over samples.
struct Tally {
    samples: u64,
    /// For each neuron.
    off: Vec<u64>,
    saturated: u64,
}

impl Tally {
    fn new(neurons: usize) -> Self {
        Self { samples: 0, off: vec![0; neurons], saturated: 0 }
    }

    fn add<T: Float>(&mut self, values: &LayerTrace<T>, column: usize) {
        self.samples += 1;
        let Some(slopes) = &values.slopes else { return };
        let [slopes, activations] =
            [slopes, &values.activations].map(|all| &all.as_slice()[column * all.nrows()..]);
        let mut saturated = 0;
        for ((off, &slope), &activation) in self.off.iter_mut().zip(slopes).zip(activations) {
            let state = NeuronState::new(slope, activation);
            *off += u64::from(state == NeuronState::Off);
            saturated += u64::from(state == NeuronState::Saturated);
        }
        self.saturated += saturated;
    }

    fn dead(&self) -> f64 {
        self.off.iter().filter(|&&off| off > 0 && off == self.samples).count() as f64
            / self.off.len() as f64
    }

    fn share(&self, count: u64) -> f64 {
        count as f64 / (self.samples.max(1) as f64 * self.off.len() as f64)
    }
}

/// A row for each layer and each other part, then the loss.
impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row =
            |first: &str, [dead, off, saturated]: [String; 3], sizes: &[String], name: &str| {
                write!(f, "{first:>5} {dead:>6} {off:>6} {saturated:>10}")?;
                sizes.iter().try_for_each(|size| write!(f, " {size:>10}"))?;
                if name.is_empty() { writeln!(f) } else { writeln!(f, "  {name}") }
            };
        let titles = ["rms W", "max W", "rms dL/dW", "max dL/dW"].map(String::from);
        row("layer", ["dead", "off", "saturated"].map(String::from), &titles, "")?;
        let percent = |share: f64| format!("{:.1}%", 100.0 * share);
        let sizes = |both: [Option<Magnitude>; 2]| {
            let sizes =
                both.map(|size| [size.map(|it| it.rms), size.map(|it| it.largest)]).concat();
            Vec::from_iter(sizes.iter().map(|size| size.map_or("-".into(), |it| rounded(it, 3))))
        };
        for (index, layer) in self.layers.iter().enumerate() {
            let shares = [layer.dead, layer.off, layer.saturated].map(percent);
            row(
                &format!("{index}"),
                shares,
                &sizes([layer.weights, layer.gradients].map(Some)),
                "",
            )?;
        }
        for part in &self.parts {
            let shares = [part.dead, part.off, part.saturated].map(percent);
            row(
                &format!("v{}", part.value),
                shares,
                &sizes([part.weights, part.gradients]),
                &part.name,
            )?;
        }
        write!(f, "loss {}", rounded(self.loss, 5))
    }
}
