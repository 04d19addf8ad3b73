//! What is learned from the training samples before the first step: scalings and class weights.

use alloc::{borrow::Cow, vec, vec::Vec};

use nalgebra::ComplexField;

use super::{ClassWeights, Settings};
use crate::data::{Dataset, TargetView, copy_columns};
use crate::error::{Allowed, Error, Result, check_length};
use crate::float::Float;
use crate::kernel::loss::Formula;
use crate::kernel::view::View;
use crate::loss::Reads;
use crate::network::{Network, Scaling};
use crate::pass::Objective;

/// Whether each sample of `data` belongs to a class.
pub(super) fn is_classification<T: Float>(
    objective: &Objective<'_>,
    data: &Dataset<'_, T>,
) -> bool {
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
        _ if !is_classification(objective, data) => Err(Error::Incompatible {
            what: "class weights".into(),
            with: "targets that are not one class for each sample",
        }),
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

impl<T: Float> Settings<'_, T> {
    /// Gives `network` the scalings that were asked for and that it lacks, or leaves it unchanged.
    pub(super) fn fit_scalings(
        &self,
        network: &mut Network<T>,
        objective: &Objective<'_>,
        data: &Dataset<'_, T>,
        validation: Option<&Dataset<'_, T>>,
    ) -> Result<()> {
        let inputs = (self.scale_inputs && network.input_scaling().is_none())
            .then(|| input_scaling(data))
            .transpose()?;
        if self.scale_targets && network.output_scaling().is_none() {
            if validation.is_some_and(Dataset::has_labels) {
                return Err(Error::Incompatible {
                    what: "class labels".into(),
                    with: "scaled targets",
                });
            }
            network.set_output_scaling(Some(target_scaling(network, objective, data)?))?;
        }
        inputs.map_or(Ok(()), |scaling| network.set_input_scaling(Some(scaling)))
    }
}

fn input_scaling<T: Float>(data: &Dataset<'_, T>) -> Result<Scaling<T>> {
    let (mean, deviation) = moments(data.inputs(), data);
    Scaling::new(&mean, &deviation)
}

fn target_scaling<T: Float>(
    network: &Network<T>,
    objective: &Objective<'_>,
    data: &Dataset<'_, T>,
) -> Result<Scaling<T>> {
    let gaussian = objective.formula == Some(Formula::Gaussian);
    if !objective.loss.allows_target_scaling()
        || !(gaussian || objective.target_width == network.outputs())
    {
        return Err(objective.refuse("scaled targets"));
    }
    if network.last_layer().activation().is_softmax() {
        // Its outputs all have one sign, and standardised targets do not.
        return Err(Error::Incompatible { what: "a softmax".into(), with: "scaled targets" });
    }
    let TargetView::Values(targets) = data.targets() else {
        return Err(Error::Incompatible { what: "class labels".into(), with: "scaled targets" });
    };
    let (mut mean, mut deviation) = moments(targets, data);
    if gaussian {
        // Scaling a target by d adds ln d² to the logarithm of its variance.
        mean.extend(deviation.iter().map(|&deviation| T::of(2.0) * ComplexField::ln(deviation)));
        deviation.resize(mean.len(), T::ONE);
    }
    Scaling::new(&mean, &deviation)
}

/// The weighted mean and deviation of each row, over its known values. A row that is constant,
/// to within rounding, gets the deviation 1.
fn moments<T: Float>(values: View<'_, T>, data: &Dataset<'_, T>) -> (Vec<T>, Vec<T>) {
    fn sweep<T: Float>(
        values: View<'_, T>,
        data: &Dataset<'_, T>,
        mut add: impl FnMut(&[f64], f64),
    ) {
        let mut column = vec![0.0; values.rows()];
        for sample in data.indices().filter(|&sample| data.weight(sample) > 0.0) {
            copy_columns(values.column_range(sample..sample + 1), &mut column, 0);
            add(&column, data.weight(sample));
        }
    }
    // With a vector for each sum and no branch on the values, the loops below vectorise.
    let known = |value: f64, term: f64| if value.is_nan() { 0.0 } else { term };
    let [mut totals, mut means, mut squares] = [(); 3].map(|()| vec![0.0; values.rows()]);
    // The largest magnitudes. Sums are in these units, so that no square overflows or vanishes.
    let mut units = vec![f64::MIN_POSITIVE; values.rows()];
    sweep(values, data, |column, weight| {
        for ((unit, total), &value) in units.iter_mut().zip(&mut totals).zip(column) {
            *unit = if value.abs() > *unit { value.abs() } else { *unit };
            *total += known(value, weight);
        }
    });
    totals.iter_mut().for_each(|total| *total = total.max(f64::MIN_POSITIVE));
    sweep(values, data, |column, weight| {
        for ((mean, unit), &value) in means.iter_mut().zip(&units).zip(column) {
            *mean += known(value, weight * (value / unit));
        }
    });
    means.iter_mut().zip(&totals).for_each(|(mean, total)| *mean /= total);
    sweep(values, data, |column, weight| {
        for (((sum, mean), unit), &value) in squares.iter_mut().zip(&means).zip(&units).zip(column)
        {
            let offset = value / unit - mean;
            *sum += known(value, weight * offset * offset);
        }
    });
    let scale = |row: usize| {
        let relative = ComplexField::sqrt(squares[row] / totals[row]);
        let deviation = T::of(relative * units[row]);
        let varies = relative > 2.0 * T::PRECISION && deviation >= T::SMALLEST;
        (T::of(means[row] * units[row]), if varies { deviation } else { T::ONE })
    };
    (0..values.rows()).map(scale).unzip()
}
