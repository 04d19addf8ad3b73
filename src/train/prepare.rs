//! What is learned from the training samples before the first step: scalings and class weights.

use alloc::{borrow::Cow, vec, vec::Vec};

use nalgebra::ComplexField;

use super::{ClassWeights, Settings};
use crate::data::{Dataset, TargetView};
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
    #[derive(Clone, Copy, Default)]
    struct Row {
        /// The largest magnitude. Sums are in this unit, so that no square overflows or vanishes.
        unit: f64,
        weight: f64,
        mean: f64,
        squares: f64,
    }
    fn sweep<T: Float>(
        rows: &mut [Row],
        values: View<'_, T>,
        data: &Dataset<'_, T>,
        add: impl Fn(&mut Row, f64, f64),
    ) {
        for sample in data.indices().filter(|&sample| data.weight(sample) > 0.0) {
            let known = rows
                .iter_mut()
                .zip(values.column(sample).map(T::as_double))
                .filter(|(_, value)| !value.is_nan());
            known.for_each(|(row, value)| add(row, value, data.weight(sample)));
        }
    }
    let mut rows = vec![Row { unit: f64::MIN_POSITIVE, ..Row::default() }; values.rows()];
    sweep(&mut rows, values, data, |row, value, weight| {
        (row.unit, row.weight) = (row.unit.max(value.abs()), row.weight + weight)
    });
    sweep(&mut rows, values, data, |row, value, weight| row.mean += weight * (value / row.unit));
    rows.iter_mut().for_each(|row| {
        (row.weight, row.mean) =
            (row.weight.max(f64::MIN_POSITIVE), row.mean / row.weight.max(f64::MIN_POSITIVE))
    });
    sweep(&mut rows, values, data, |row, value, weight| {
        row.squares += weight * (value / row.unit - row.mean) * (value / row.unit - row.mean)
    });
    let scale = |row: Row| {
        let relative = ComplexField::sqrt(row.squares / row.weight);
        let varies = relative > 2.0 * T::PRECISION && T::of(relative * row.unit) >= T::SMALLEST;
        (T::of(row.mean * row.unit), if varies { T::of(relative * row.unit) } else { T::ONE })
    };
    rows.into_iter().map(scale).unzip()
}
