//! From outputs to class labels, and the share of those that are right.

use alloc::vec::Vec;

use nalgebra::{Dim, Matrix, RawStorage};

use super::outputs::{check_labels, checked};
use crate::data::{Samples, class_of};
use crate::error::Result;
use crate::float::Float;
use crate::kernel::view::View;

/// The class that one sample's outputs predict: that of the largest, or the first of several equals.
///
/// A single output is the probability of class 1, which it predicts from 0.5 up. So a network
/// with one output must end in `Sigmoid`.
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
/// There are no outputs, or one is not finite.
pub fn label<T: Float>(outputs: &[T]) -> Result<usize> {
    Ok(class_of(checked(outputs.as_view())?, 0))
}

/// The [`label`] for each column of `outputs`.
///
/// # Errors
/// There are no outputs, or one is not finite.
pub fn labels<T: Float, R: Dim, C: Dim>(
    outputs: &Matrix<T, R, C, impl RawStorage<T, R, C>>,
) -> Result<Vec<usize>> {
    let outputs = checked(View::of_matrix(outputs))?;
    Ok((0..outputs.columns()).map(|sample| class_of(outputs, sample)).collect())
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
pub fn accuracy(predicted: &[usize], actual: &[usize]) -> Result<f64> {
    check_labels(actual, predicted.len(), usize::MAX)?;
    let right = predicted.iter().zip(actual).filter(|(predicted, actual)| predicted == actual);
    Ok(right.count() as f64 / actual.len() as f64)
}
