//! What is learned from the training samples before the first step: scalings and class weights.

use alloc::{borrow::Cow, vec, vec::Vec};

use nalgebra::ComplexField;

use super::{ClassWeights, Settings, Trainer};
use crate::data::{Dataset, Moments, Spread, Strata};
use crate::derivative::Examples;
use crate::error::{Allowed, Conflict, Error, Result, check_length};
use crate::float::Float;
use crate::kernel::loss::Formula;
use crate::loss::{Loss, MeanSquaredError, Reads};
use crate::network::{Network, Scaling};
use crate::pass::Objective;

/// Whether each sample of `data` belongs to a class.
fn is_classification<T: Float>(objective: &Objective<'_>, data: &Dataset<'_, T>) -> bool {
    match objective.loss.reads() {
        _ if data.has_labels() => true,
        Reads::SoftmaxLogits => true,
        Reads::SigmoidLogits => objective.target_width == 1,
        Reads::Outputs => false,
    }
}

/// A weight for each class, or none if all count the same.
pub(super) fn class_weights<'s, T: Float>(
    setting: &'s ClassWeights,
    objective: &Objective<'_>,
    data: &Dataset<'_, T>,
) -> Result<Cow<'s, [f64]>> {
    match setting {
        ClassWeights::Equal => Ok(Cow::Borrowed(&[])),
        _ if !is_classification(objective, data) => Err(Conflict::NoClasses.into()),
        ClassWeights::Given(weights) => {
            check_length("the class weights", objective.classes(), weights.len())?;
            weights
                .iter()
                .try_for_each(|&weight| Allowed::NonNegative.check("a class weight", weight))?;
            Ok(Cow::Borrowed(weights))
        }
        ClassWeights::Balanced => {
            let mut totals = vec![0.0; objective.classes()];
            data.indices().for_each(|sample| {
                totals[data.class(sample)] += data.weight(sample) * data.known_share(sample)
            });
            let fair_share = totals.iter().sum::<f64>()
                / totals.iter().filter(|&&total| total > 0.0).count() as f64;
            Ok(totals
                .into_iter()
                .map(|total| if total > 0.0 { fair_share / total } else { 1.0 })
                .collect())
        }
    }
}

/// How a split of `examples` must share out the samples.
pub(super) fn strata<'a, T: Float>(
    setting: &'a ClassWeights,
    objective: &Objective<'_>,
    Examples { data, jacobians }: Examples<'a, T>,
) -> Strata<impl Fn(usize) -> bool + use<'a, T>> {
    let by_class = is_classification(objective, data);
    let counts = move |sample| {
        let is_ignored = matches!(setting, ClassWeights::Given(weights) if by_class && weights.get(data.class(sample)) == Some(&0.0));
        let known =
            data.known_share(sample) + jacobians.map_or(0.0, |targets| targets.known(sample));
        !is_ignored && data.weight(sample) > 0.0 && known > 0.0
    };
    Strata { by_class, counts }
}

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
    let (gaussian, expected) =
        (loss.formula() == Some(Formula::Gaussian), loss.target_width(network.outputs()));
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
