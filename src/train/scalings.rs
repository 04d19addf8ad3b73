//! The scalings that are learned from the training samples before the first step.

use alloc::{borrow::Cow, vec::Vec};

use nalgebra::ComplexField;

use super::settings::Settings;
use super::trainer::Trainer;
use crate::data::{Moments, Spread};
use crate::error::{Conflict, Error, Result};
use crate::float::Float;
use crate::loss::{Formula, Loss, MeanSquaredError};
use crate::network::{Network, Scaling};

impl<T: Float> Trainer<'_, T> {
    /// Gives `network` the scalings that [`scale_inputs`](Self::scale_inputs) and
    /// [`scale_targets`](Self::scale_targets) ask for and that it lacks, from the [`Moments`] of a
    /// stream. [`fit`](Self::fit) does so by itself, but a call that sees only some of the data cannot.
    ///
    /// # Errors
    /// The moments are of no samples or of other widths than the network's, or its targets cannot
    /// be scaled. The network is then unchanged.
    pub fn fit_scalings(&self, network: &mut Network<T>, moments: &Moments) -> Result<()> {
        if moments.inputs.is_empty() {
            return Err(Error::EmptyData { what: "samples" });
        }
        network.check_input_width(moments.inputs.len())?;
        let loss = self.loss.as_deref().unwrap_or(&MeanSquaredError);
        self.settings.fit_scalings(network, loss, || Cow::Borrowed(moments))
    }
}

impl<T: Float> Settings<'_, T> {
    /// Gives `network` the scalings that were asked for and that it lacks, or leaves it unchanged.
    pub(super) fn fit_scalings<'m>(
        &self,
        network: &mut Network<T>,
        loss: &dyn Loss,
        moments: impl FnOnce() -> Cow<'m, Moments>,
    ) -> Result<()> {
        let lacks_inputs = self.scale_inputs && network.input_scaling().is_none();
        let lacks_targets = self.scale_targets && network.output_scaling().is_none();
        if !(lacks_inputs || lacks_targets) {
            return Ok(());
        }
        let moments = moments();
        let (mean, deviation) = standardisation(&moments.inputs);
        let inputs = lacks_inputs.then(|| Scaling::new(&mean, &deviation)).transpose()?;
        if lacks_targets {
            network.set_output_scaling(Some(target_scaling(network, loss, &moments.targets)?))?;
        }
        inputs.map_or(Ok(()), |scaling| network.set_input_scaling(Some(scaling)))
    }
}

fn standardisation<T: Float>(spreads: &[Spread]) -> (Vec<T>, Vec<T>) {
    spreads.iter().map(Spread::scaling::<T>).unzip()
}

fn target_scaling<T: Float>(
    network: &Network<T>,
    loss: &dyn Loss,
    targets: &[Spread],
) -> Result<Scaling<T>> {
    let (gaussian, expected) = (
        matches!(loss.formula(), Some(Formula::GaussianNll(_))),
        loss.target_width(network.outputs()),
    );
    if !loss.allows_target_scaling() || !(gaussian || expected == network.outputs()) {
        return Err(Conflict::ScaledTargets { loss: loss.name().into() }.into());
    }
    if targets.is_empty() {
        return Err(Conflict::ScaledLabels.into());
    }
    if targets.len() != expected {
        return Err(Error::TargetWidth {
            layer: network.layers().len() - 1,
            expected,
            found: targets.len(),
        });
    }
    let (mut mean, mut deviation) = standardisation::<T>(targets);
    let activation = network.last_layer().activation();
    for (row, spread) in targets.iter().enumerate() {
        let ends = [spread.low, spread.high]
            .map(|end| (end - mean[row].as_double()) / deviation[row].as_double());
        if !activation.reaches(ends) {
            return Err(Conflict::BoundedOutputs { activation: activation.name().into() }.into());
        }
    }
    if gaussian {
        // Scaling a target by d adds ln d² to the logarithm of its variance.
        mean.extend(deviation.iter().map(|&deviation| T::of(2.0) * ComplexField::ln(deviation)));
        deviation.resize(mean.len(), T::ONE);
    }
    Scaling::new(&mean, &deviation)
}
