//! Scores of a classifier's probabilities.

use alloc::vec::Vec;

use nalgebra::ComplexField;

use super::outputs::{Outputs, check_probabilities, checked, checked_labels};
use crate::data::{Label, List, check_adds_up};
use crate::error::{Error, Result};
use crate::float::Float;
use crate::kernel::view::View;

/// The area under the ROC curve: the chance that a sample of a class scores higher for it than a
/// sample of another, where a tie counts half.
///
/// With one or two outputs, the last is the score of class 1. With more, each class that occurs
/// is ranked against the rest, and the areas are averaged. Only the order of the scores matters.
///
/// ```
/// assert_eq!(perceptra::metrics::roc_auc(&[0.1, 0.4, 0.4, 0.8], &[0, 0, 1, 1])?, 0.875);
/// # Ok::<(), perceptra::Error>(())
/// ```
///
/// # Errors
/// A score is not finite, the labels do not fit the scores, or only one class occurs.
pub fn roc_auc<T: Float>(
    scores: &(impl Outputs<T> + ?Sized),
    actual: &[impl Label],
) -> Result<f64> {
    let scores = checked(scores)?;
    let (scores, actual) = (scores.view(), labels_for(scores.view(), actual)?);
    if actual.iter().all(|&label| label == actual[0]) {
        return Err(Error::EmptyData { what: "samples of a second class" });
    }
    let area = |row: usize, class: usize| {
        let samples = actual.iter().enumerate();
        area(
            samples.map(|(at, &label)| (scores.get(row, at).as_double(), label == class)).collect(),
        )
    };
    if scores.rows() <= 2 {
        return Ok(area(scores.rows() - 1, 1));
    }
    let classes = (0..scores.rows()).filter(|class| actual.contains(class));
    Ok(classes.clone().map(|class| area(class, class)).sum::<f64>() / classes.count() as f64)
}

/// The share of the pairs of a positive and a negative sample that are in the right order.
fn area(mut samples: Vec<(f64, bool)>) -> f64 {
    samples.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
    let (mut positives, mut negatives, mut ordered) = (0.0, 0.0, 0.0);
    for tied in samples.chunk_by(|one, other| one.0 == other.0) {
        let positive = tied.iter().filter(|sample| sample.1).count() as f64;
        let negative = tied.len() as f64 - positive;
        ordered += positive * (negatives + negative / 2.0);
        (positives, negatives) = (positives + positive, negatives + negative);
    }
    ordered / (positives * negatives)
}

/// The mean of `-ln p`, where `p` is the probability given to the actual class. A single output
/// is the probability of class 1.
///
/// As in scikit-learn, `p` counts as at least `T::EPSILON`, so that one rounded zero does not make
/// the mean infinite. [`Network::loss`](crate::Network::loss) works from logits and has no such floor.
///
/// ```
/// let loss = perceptra::metrics::log_loss(&[0.5, 0.5], &[0, 1])?;
/// assert!((loss - 2.0_f64.ln()).abs() < 1e-15);
/// # Ok::<(), perceptra::Error>(())
/// ```
///
/// # Errors
/// The labels do not fit the outputs, or those are not probabilities.
pub fn log_loss<T: Float>(
    probabilities: &(impl Outputs<T> + ?Sized),
    actual: &[impl Label],
) -> Result<f64> {
    let probabilities = checked(probabilities)?;
    let (probabilities, actual) = (probabilities.view(), labels_for(probabilities.view(), actual)?);
    let mut total = 0.0;
    for (sample, &label) in actual.iter().enumerate() {
        check_distribution(probabilities, sample)?;
        let given = match (probabilities.rows(), label) {
            (1, 0) => 1.0 - probabilities.get(0, sample).as_double(),
            (1, _) => probabilities.get(0, sample).as_double(),
            _ => probabilities.get(label, sample).as_double(),
        };
        total -= ComplexField::ln(given.max(T::default_epsilon().as_double()));
    }
    Ok(total / actual.len() as f64)
}

fn check_distribution<T: Float>(outputs: View<'_, T>, sample: usize) -> Result<()> {
    check_probabilities(outputs, sample, "from 0 to 1")?;
    if outputs.rows() > 1 {
        check_adds_up("sum of the probabilities", outputs, sample)?;
    }
    Ok(())
}

fn labels_for<'a, T: Float>(
    outputs: View<'_, T>,
    labels: &'a [impl Label],
) -> Result<List<'a, usize>> {
    checked_labels(labels, outputs.columns(), outputs.rows().max(2))
}
