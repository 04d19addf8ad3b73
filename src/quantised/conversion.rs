//! From a network and some samples to a quantised model.

use alloc::{vec, vec::Vec};

use nalgebra::{DMatrix, DVector};

use super::{QuantisationReport, QuantisedNetwork, check_chain};
use crate::data::{Samples, check_values};
use crate::error::{Error, Result};
use crate::kernel::quantised::weights::Weights;
use crate::kernel::view::View;
use crate::network::{Layer, Network, Scaling};

/// The least share that an input keeps when it is balanced, even if all its weights are zero.
const LEAST_SHARE: f32 = 1e-12;

impl Network<f32> {
    /// A copy with 8-bit weights, and the error that this causes on `samples`.
    ///
    /// Give some tens to hundreds of typical inputs, one in each column. They set no limit on later
    /// inputs. If the inputs differ so much in their units or offsets that evening them out halves
    /// the error, that becomes part of the model's input scaling. For `f64`, [`cast`](Self::cast) first.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let builder = Network::builder(3).layer(32, Relu).layer(2, Softmax);
    /// let network = builder.build(&mut StdRng::seed_from_u64(0))?;
    /// let samples = DMatrix::from_fn(3, 100, |row, column| ((row + 3 * column) as f32).sin());
    ///
    /// let (model, report) = network.quantise(&samples)?;
    /// assert!(report.largest_error < 0.02, "{report}");
    /// assert_eq!(model.forward(&samples)?.shape(), (2, 100));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// The network is more than a chain of layers, or the samples are none, not finite, or not as
    /// wide as the first layer.
    #[doc(alias = "quantize")]
    pub fn quantise<X: Samples<f32> + ?Sized>(
        &self,
        samples: &X,
    ) -> Result<(QuantisedNetwork, QuantisationReport)> {
        quantise(self, samples.as_view())
    }
}

fn quantise(
    network: &Network,
    samples: View<'_, f32>,
) -> Result<(QuantisedNetwork, QuantisationReport)> {
    check_chain(network)?;
    network.check_samples(samples)?;
    check_values("input", samples, false)?;
    if samples.columns() == 0 {
        return Err(Error::EmptyData { what: "samples" });
    }
    let exact = network.outputs_for(samples)?;
    let judged = |model: QuantisedNetwork| {
        let report = QuantisationReport::new(&exact, &model.outputs_for(samples)?, model.outputs());
        Ok::<_, Error>((model, report))
    };
    let weights = network.layers().iter().map(round).collect();
    let direct = judged(QuantisedNetwork::new(network, weights)?)?;
    let Some((scaling, first)) = balanced(network, samples) else { return Ok(direct) };
    let mut model = direct.0.clone();
    (model.input_scaling, model.layers[0].weights) = (Some(scaling), round(&first));
    let balanced = judged(model)?;
    // A scaling costs time and room, so a small gain does not earn it.
    Ok(if 2.0 * balanced.1.rms_error < direct.1.rms_error { balanced } else { direct })
}

fn round(layer: &Layer) -> Weights {
    let zeros = || vec![0.0; layer.outputs()];
    let biases = layer.bias().map_or_else(zeros, |bias| bias.iter().copied().collect());
    Weights::rounded(layer.weights().transpose().as_slice(), &biases)
}

/// An input scaling and a first layer that give the same sums as the network's, if `f32` holds them.
///
/// All inputs of a sample share one grid, so a large one blurs the others. Here each is centred, and
/// is measured by its effect: its largest weight is the same as any other's. The samples' ranges
/// play no part, since an input that hardly varied in them would lose its weights.
fn balanced(network: &Network, samples: View<'_, f32>) -> Option<(Scaling, Layer)> {
    let (layer, old) = (&network.layers()[0], network.input_scaling());
    // Only half of the samples set the centre, so that it cannot flatter the report.
    let half = samples.column_range(0..samples.columns() / 2).transposed();
    let (mut weights, largest): (DMatrix<f32>, _) =
        (layer.weights().into(), layer.weights().amax());
    let mut biases =
        layer.bias().map_or_else(|| DVector::zeros(layer.outputs()), |bias| bias.map(f64::from));
    let (mut centres, mut deviations) = (Vec::new(), Vec::new());
    for (input, mut column) in weights.column_iter_mut().enumerate() {
        let (mean, deviation) =
            old.map_or((0.0, 1.0), |old| (old.mean()[input], old.deviation()[input]));
        let centre = (half.column(input).map(f64::from).sum::<f64>() / half.rows() as f64) as f32;
        let limits = old.and_then(Scaling::limits);
        let centre = limits.map_or(centre, |(low, high)| centre.clamp(low[input], high[input]));
        let share = (column.amax() / largest).max(LEAST_SHARE);
        let shift = (f64::from(centre) - f64::from(mean)) / f64::from(deviation);
        biases
            .iter_mut()
            .zip(&column)
            .for_each(|(bias, &weight)| *bias += f64::from(weight) * shift);
        column /= share;
        centres.push(centre);
        deviations.push(deviation / share);
    }
    let mut scaling = Scaling::new(&centres, &deviations).ok()?;
    if let Some((low, high)) = old.and_then(Scaling::limits) {
        scaling = scaling.with_limits(low, high).ok()?;
    }
    let biases = biases.map(|bias: f64| bias as f32);
    Some((scaling, Layer::new(weights, biases, layer.activation().clone()).ok()?))
}
