//! The scalings that are learned from the training samples before the first step.

use alloc::{borrow::Cow, vec, vec::Vec};

use nalgebra::ComplexField;

use super::settings::Settings;
use super::trainer::Trainer;
use crate::activation::AnyActivation;
use crate::data::{Moments, Spread};
use crate::error::{Conflict, Error, Result};
use crate::float::Float;
use crate::loss::{Formula, Loss, MeanSquaredError, target_rows};
use crate::network::{Ending, Network, Scaling};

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
        self.settings.fit_scalings(network, loss, || Ok(Cow::Borrowed(moments)))
    }
}

impl<T: Float> Settings<'_, T> {
    /// Gives `network` the scalings that were asked for and that it lacks, or leaves it unchanged.
    pub(super) fn fit_scalings<'m>(
        &self,
        network: &mut Network<T>,
        loss: &dyn Loss,
        moments: impl FnOnce() -> Result<Cow<'m, Moments>>,
    ) -> Result<()> {
        let lacks_inputs = self.scale_inputs && network.input_scaling().is_none();
        let lacks_targets = self.scale_targets && network.output_scaling().is_none();
        if !(lacks_inputs || lacks_targets) {
            return Ok(());
        }
        let moments = moments()?;
        if lacks_inputs && moments.is_sparse {
            return Err(Conflict::ScaledSparse.into());
        }
        let (mean, deviation): (Vec<T>, Vec<T>) =
            moments.inputs.iter().map(Spread::scaling::<T>).unzip();
        let inputs = lacks_inputs.then(|| Scaling::new(&mean, &deviation)).transpose()?;
        if lacks_targets {
            network.set_output_scaling(Some(target_scaling(network, loss, &moments.targets)?))?;
        }
        inputs.map_or(Ok(()), |scaling| network.set_input_scaling(Some(scaling)))
    }
}

fn target_scaling<T: Float>(
    network: &Network<T>,
    loss: &dyn Loss,
    targets: &[Spread],
) -> Result<Scaling<T>> {
    let (architecture, outputs) = (network.architecture(), network.outputs());
    let unfit = |loss: &dyn Loss, outputs| {
        let fills = matches!(loss.formula(), Some(Formula::GaussianNll(_)))
            || loss.target_width(outputs) == outputs;
        !(loss.allows_target_scaling() && fills)
    };
    let is_unfit = match loss.heads() {
        [] => unfit(loss, outputs),
        heads => heads.iter().all(|head| unfit(&*head.loss, head.span.rows.len())),
    };
    if is_unfit {
        return Err(Conflict::ScaledTargets { loss: loss.name().into() }.into());
    }
    if targets.is_empty() {
        return Err(Conflict::ScaledLabels.into());
    }
    let expected = loss.target_width(outputs);
    let wrong_width = Error::TargetWidth {
        layer: network.layers().len().saturating_sub(1),
        expected,
        found: targets.len(),
    };
    let (mut mean, mut deviation) = (vec![T::ZERO; outputs], vec![T::ONE; outputs]);
    match loss.heads() {
        [] if targets.len() != expected => return Err(wrong_width),
        [] => standardise(targets, &architecture.ending, &mut mean, &mut deviation)?,
        // The heads of classes and counts keep their units.
        heads => {
            for (head, rows) in target_rows(heads, targets.len()).ok_or(wrong_width)? {
                let own = head.span.rows.clone();
                if !unfit(&*head.loss, own.len()) {
                    standardise(
                        &targets[rows],
                        &architecture.heads[head.index],
                        &mut mean[own.clone()],
                        &mut deviation[own],
                    )?;
                }
            }
        }
    }
    Scaling::new(&mean, &deviation)
}

/// Writes the scaling of some outputs. Any that follow those of the `targets` are logarithms of their variances.
fn standardise<T: Float>(
    targets: &[Spread],
    ending: &Ending,
    mean: &mut [T],
    deviation: &mut [T],
) -> Result<()> {
    for (row, spread) in targets.iter().enumerate() {
        (mean[row], deviation[row]) = spread.scaling();
        let ends = [spread.low, spread.high]
            .map(|end| (end - mean[row].as_double()) / deviation[row].as_double());
        if !ending.activation.as_ref().is_some_and(|activation| activation.reaches(ends)) {
            let activation = ending
                .activation
                .as_ref()
                .map_or("a joined or sliced activation", AnyActivation::name);
            return Err(Conflict::BoundedOutputs { activation: activation.into() }.into());
        }
        if let Some(log_variance) = mean.get_mut(targets.len() + row) {
            // Scaling a target by d adds ln d² to the logarithm of its variance.
            *log_variance = T::of(2.0) * ComplexField::ln(deviation[row]);
        }
    }
    Ok(())
}
