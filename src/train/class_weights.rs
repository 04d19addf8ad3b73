//! The weights of the classes, and what a split of the data must keep in proportion.

use alloc::{borrow::Cow, vec};

use super::settings::ClassWeights;
use crate::data::{Dataset, Strata};
use crate::derivative::Examples;
use crate::error::{Allowed, Conflict, Result, check_length};
use crate::float::Float;
use crate::loss::Reads;
use crate::pass::objective::Objective;

/// Whether each sample of `data` belongs to a class.
fn is_classification<T: Float>(objective: &Objective<'_>, data: &Dataset<'_, T>) -> bool {
    match objective.reads {
        _ if data.has_labels() => true,
        Reads::SoftmaxLogits => true,
        Reads::SigmoidLogits => objective.target_width == 1,
        Reads::Outputs | Reads::Logarithms => false,
    }
}

/// A weight for each class, or none if all count the same. `sum` adds the totals of other workers.
pub(super) fn class_weights<'s, T: Float>(
    setting: &'s ClassWeights,
    objective: &Objective<'_>,
    data: &Dataset<'_, T>,
    sum: impl FnOnce(&mut [f64]) -> Result<()>,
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
            sum(&mut totals)?;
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
    Examples { data, conditions }: Examples<'a, T>,
) -> Strata<impl Fn(usize) -> bool + use<'a, T>> {
    let by_class = is_classification(objective, data);
    let counts = move |sample| {
        let is_ignored = matches!(setting, ClassWeights::Given(weights) if by_class && weights.get(data.class(sample)) == Some(&0.0));
        let share = conditions.map_or(0.0, |own| own.share(sample));
        let is_point = share > 0.0 && conditions.is_some_and(|own| own.has_points());
        is_point
            || !is_ignored && data.weight(sample) > 0.0 && data.known_share(sample) + share > 0.0
    };
    Strata { by_class, counts }
}
