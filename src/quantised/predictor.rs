//! Quantised prediction without allocation.

use alloc::vec;

use super::{QuantisedNetwork, prediction::Scratch};
use crate::data::flat_samples;
use crate::error::{Error, Result};
use crate::kernel::quantised::skipping::Columns;
use crate::kernel::view::View;
use crate::network::Scaling;

/// A copy of a [`QuantisedNetwork`] with its own scratch, for hot loops.
///
/// It keeps the [real-time promises](crate::Predictor#real-time) of a `Predictor`, and its results
/// have the same bits as those of [`QuantisedNetwork::forward`].
///
/// ```
/// use perceptra::prelude::*;
///
/// let network = Network::new([Layer::new(dmatrix![2.0, 1.0], dvector![0.5], Relu)?])?;
/// let mut predictor = network.quantise(&[1.0, 3.0])?.0.predictor();
/// assert!((predictor.predict(&[1.0, 3.0])?[0] - 5.5).abs() < 0.05);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct QuantisedPredictor {
    model: QuantisedNetwork,
    scratch: Scratch,
    /// Room for an input scaling while the model has none, since quantising new weights may add one.
    spare_scaling: Option<Scaling>,
}

impl QuantisedNetwork {
    /// A [`QuantisedPredictor`] with a copy of these weights.
    pub fn predictor(&self) -> QuantisedPredictor {
        let spare = || Scaling::new(&vec![0.0; self.inputs()], &vec![1.0; self.inputs()]).ok();
        let mut scratch = Scratch::new(self, usize::MAX);
        let (level, mut after_relu) = (scratch.kernel.level(), false);
        for layer in &self.layers {
            scratch
                .columns
                .push(after_relu.then(|| Columns::if_quicker(level, &layer.weights)).flatten());
            after_relu = layer.activation.is_relu();
        }
        QuantisedPredictor {
            model: self.clone(),
            scratch,
            spare_scaling: self.input_scaling.is_none().then(spare).flatten(),
        }
    }
}

impl QuantisedPredictor {
    /// The outputs for one sample. They are valid until the next call.
    ///
    /// # Errors
    /// The sample is not as wide as the first layer.
    pub fn predict(&mut self, input: &[f32]) -> Result<&[f32]> {
        let (expected, found) = (self.model.inputs(), input.len());
        if found != expected {
            return Err(Error::InputWidth { layer: 0, expected, found });
        }
        self.model.run(View::of_slice(input, found, 1), &mut self.scratch);
        Ok(&self.scratch.values[..self.model.outputs()])
    }

    /// Predicts any number of samples that lie one after another, and writes their results to
    /// `outputs` in the same way.
    ///
    /// # Errors
    /// `inputs` does not divide into whole samples, or `outputs` does not fit their results exactly.
    pub fn predict_into(&mut self, inputs: &[f32], outputs: &mut [f32]) -> Result<()> {
        let Self { model, scratch, .. } = self;
        let inputs = flat_samples(inputs, model.inputs(), outputs, model.outputs())?;
        model
            .blocks(inputs, outputs, scratch.block_len)
            .for_each(|block| model.predict_block(block, scratch));
        Ok(())
    }

    /// Takes the parameters and scaling of `model`, without allocating.
    ///
    /// # Errors
    /// `model` has other widths, activations or normalisations than the one that the predictor was
    /// made from, or only one of them scales its outputs. The predictor is then unchanged.
    pub fn update(&mut self, model: &QuantisedNetwork) -> Result<()> {
        let own = &mut self.model;
        let difference = (own.layers.len() != model.layers.len())
            .then_some("number of layers")
            .or_else(|| own.layers.iter().zip(&model.layers).find_map(|(a, b)| a.difference(b)))
            .or((own.output_scaling.is_some() != model.output_scaling.is_some())
                .then_some("scaling"));
        if let Some(what) = difference {
            return Err(Error::DifferentArchitecture { what });
        }
        own.layers.iter_mut().zip(&model.layers).for_each(|(own, new)| own.copy_from(new));
        for (columns, weights) in self.scratch.columns.iter_mut().zip(model.weights()) {
            columns.iter_mut().for_each(|columns| columns.copy_from(weights));
        }
        if own.input_scaling.is_some() != model.input_scaling.is_some() {
            core::mem::swap(&mut own.input_scaling, &mut self.spare_scaling);
        }
        let scalings = own.input_scaling.iter_mut().chain(&mut own.output_scaling);
        scalings
            .zip(model.input_scaling.iter().chain(&model.output_scaling))
            .for_each(|(own, new)| own.copy_from(new));
        Ok(())
    }
}
