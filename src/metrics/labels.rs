//! From outputs to class labels, and the share of those that are right.

use alloc::vec::Vec;

use nalgebra::DVectorView;

use super::outputs::{Outputs, check_probabilities, checked, checked_labels};
use crate::data::{Label, class_of};
use crate::error::Result;
use crate::float::{Float, compiled};
use crate::kernel::view::View;

/// The class that one sample's outputs predict: that of the largest, or the first of several equals.
///
/// A single output is the probability of class 1, which it predicts from 0.5 up.
///
/// ```
/// use perceptra::metrics::label;
///
/// assert_eq!(label(&[0.2, 0.7, 0.1])?, 1);
/// assert_eq!(label(&[0.4])?, 0);
/// # Ok::<(), perceptra::Error>(())
/// ```
///
/// # Errors
/// There are no outputs, one is not finite, or a single one is not from 0 to 1.
pub fn label<T: Float>(outputs: &[T]) -> Result<usize> {
    Ok(labels(&DVectorView::from(outputs))?[0])
}

/// The [`label`] of each sample.
///
/// # Errors
/// As for [`label`].
pub fn labels<T: Float>(outputs: &(impl Outputs<T> + ?Sized)) -> Result<Vec<usize>> {
    compiled!(|outputs: View<'_, T>| -> Result<Vec<usize>> { labels_of(outputs) })(
        checked(outputs)?.view(),
    )
}

fn labels_of<T: Float>(outputs: View<'_, T>) -> Result<Vec<usize>> {
    let label = |sample| {
        if outputs.rows() == 1 {
            check_probabilities(
                outputs,
                sample,
                "from 0 to 1 (for logits, use `labels_from_logits`)",
            )?;
        }
        Ok(class_of(outputs, sample))
    };
    (0..outputs.columns()).map(label).collect()
}

/// Like [`labels`], for a network that a cross-entropy trained with `Identity` as its last
/// activation. A single logit predicts class 1 from 0 up.
///
/// ```
/// use perceptra::metrics::labels_from_logits;
///
/// assert_eq!(labels_from_logits(&[-3.0, -0.2, 0.3, 4.0])?, [0, 0, 1, 1]);
/// # Ok::<(), perceptra::Error>(())
/// ```
///
/// # Errors
/// There are no logits, or one is not finite.
pub fn labels_from_logits<T: Float>(logits: &(impl Outputs<T> + ?Sized)) -> Result<Vec<usize>> {
    let logits = checked(logits)?;
    let logits = logits.view();
    let label = |sample| match logits.rows() {
        1 => usize::from(logits.get(0, sample) >= T::ZERO),
        _ => class_of(logits, sample),
    };
    Ok((0..logits.columns()).map(label).collect())
}

/// The share of the samples whose predicted label is the actual one.
///
/// ```
/// assert_eq!(perceptra::metrics::accuracy(&[0, 1, 2, 2], &[0, 1, 2, 0])?, 0.75);
/// # Ok::<(), perceptra::Error>(())
/// ```
///
/// # Errors
/// There are no samples, or the lengths differ.
pub fn accuracy(predicted: &[usize], actual: &[impl Label]) -> Result<f64> {
    let actual = checked_labels(actual, predicted.len(), usize::MAX)?;
    let right = predicted.iter().zip(&*actual).filter(|(predicted, actual)| predicted == actual);
    Ok(right.count() as f64 / actual.len() as f64)
}
