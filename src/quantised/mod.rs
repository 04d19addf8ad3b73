//! Prediction with 8-bit weights. The arithmetic is in `kernel/quantised/`.

mod conversion;
mod layer;
mod prediction;
mod predictor;
mod report;

use alloc::vec::Vec;
use core::fmt;

use nalgebra::DVector;

pub use predictor::QuantisedPredictor;
pub use report::QuantisationReport;

use crate::error::{Conflict, Result};
use crate::kernel::quantised::weights::Weights;
use crate::network::{Layer, Network, Part, Scaling};
use layer::QuantisedLayer;

/// A network with 8-bit weights, from [`Network::quantise`]. It takes and returns `f32`, is about a
/// quarter of the size, and only predicts.
///
/// - Each output of a layer has a scale for its weights. Each sample is rounded to 8 bits before
///   each layer, by its own range, so no input is clipped and no sum saturates or overflows.
/// - Biases, scalings, normalisations and activations stay in `f32`.
/// - The outputs have the same bits on every CPU, in any batch, and from generated source.
/// - NaN or infinity in a layer's inputs makes all of that sample's outputs NaN.
///
/// ```
/// use perceptra::prelude::*;
///
/// let network = Network::new([Layer::new(dmatrix![2.0, 1.0], dvector![0.5], Relu)?])?;
/// let (model, _) = network.quantise(&dmatrix![1.0, -2.0; 3.0, 4.0])?;
/// assert!((model.forward(&[100.0, 300.0])?[0] - 500.5).abs() < 5.0);
/// assert!(model.forward(&[f32::INFINITY, 0.0])?[0].is_nan());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "QuantizedNetwork", alias = "int8")]
pub struct QuantisedNetwork {
    /// At least one.
    layers: Vec<QuantisedLayer>,
    input_scaling: Option<Scaling>,
    output_scaling: Option<Scaling>,
}

impl QuantisedNetwork {
    /// `network`, with `weights` in place of each layer's weights and bias.
    pub(crate) fn new(network: &Network, weights: Vec<Weights>) -> Result<Self> {
        check_chain(network)?;
        let layers = network.layers().iter().zip(weights);
        Ok(Self {
            layers: layers.map(|(layer, weights)| QuantisedLayer::new(layer, weights)).collect(),
            input_scaling: network.input_scaling().cloned(),
            output_scaling: network.output_scaling().cloned(),
        })
    }

    /// The number of values in a sample.
    pub fn inputs(&self) -> usize {
        self.layers[0].weights.inputs()
    }

    /// The number of outputs for a sample.
    pub fn outputs(&self) -> usize {
        self.layers[self.layers.len() - 1].weights.outputs()
    }

    pub(crate) fn weights(&self) -> impl Iterator<Item = &Weights> {
        self.layers.iter().map(|layer| &layer.weights)
    }

    /// The network that has everything but the weights, which are zero. Files and generated source
    /// treat all that as they do for any network.
    pub(crate) fn outline(&self) -> Result<Network> {
        let layers = self.layers.iter().map(|QuantisedLayer { weights, norm, activation }| {
            let mut layer =
                Layer::zeros(weights.inputs(), weights.outputs(), true, activation.clone())?;
            layer.set_bias(DVector::from_vec(weights.biases().collect()))?;
            let Some((epsilon, vectors)) = norm else { return Ok(layer) };
            let [gain, shift] =
                vectors.each_ref().map(|vector| DVector::from_column_slice(vector.as_slice()));
            layer.with_layer_norm(gain, shift, *epsilon)
        });
        let mut network = Network::new(layers.collect::<Result<Vec<_>>>()?)?;
        network.set_input_scaling(self.input_scaling.clone())?;
        network.set_output_scaling(self.output_scaling.clone())?;
        Ok(network)
    }
}

/// Refuses a network that is more than layers, one after another, by its first other part.
fn check_chain(network: &Network) -> Result<()> {
    if network.wiring().is_chain() {
        return Ok(());
    }
    let name = |part: &Part| match part {
        // A slice leads to another part, which says more.
        Part::Input | Part::Layer { .. } | Part::Slice(_) => None,
        Part::Norm { .. } => Some("a normalisation outside a layer"),
        Part::Embedding { .. } => Some("an embedding"),
        Part::Scaling { .. } => Some("an inner scaling"),
        Part::Activation(_) => Some("an activation outside a layer"),
        Part::Dropout(_) => Some("dropout outside a layer"),
        Part::Add(_) => Some("a residual block or another sum of branches"),
        Part::Multiply => Some("a product of branches"),
        Part::Join => Some("joined branches or heads"),
        Part::Sum { .. } => Some("a sum over a sample"),
    };
    let part = network.wiring().parts.iter().find_map(|wired| name(&wired.part));
    Err(Conflict::Quantisation { part: part.unwrap_or("a slice or a branch") }.into())
}

impl fmt::Debug for QuantisedNetwork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layers = self.layers.iter().map(|layer| (layer.weights.outputs(), &layer.activation));
        f.debug_struct("QuantisedNetwork")
            .field("inputs", &self.inputs())
            .field("layers", &Vec::from_iter(layers))
            .finish_non_exhaustive()
    }
}
