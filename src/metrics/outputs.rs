//! The predictions that scores accept, and the checks that they share.

use alloc::vec::Vec;

use nalgebra::{Dim, Matrix, RawStorage};

use crate::data::check_values;
use crate::error::{Error, Result};
use crate::float::Float;
use crate::kernel::view::View;

/// Predictions for many samples. The trait is sealed.
///
/// - A matrix with a sample in each column, as [`Network::forward`](crate::Network::forward) returns.
/// - A slice, array or `Vec` with one value for each sample.
pub trait Outputs<T: Float> {
    #[doc(hidden)]
    fn by_sample(&self) -> View<'_, T>;
}

impl<T: Float, R: Dim, C: Dim, S: RawStorage<T, R, C>> Outputs<T> for Matrix<T, R, C, S> {
    fn by_sample(&self) -> View<'_, T> {
        View::of_matrix(self)
    }
}

macro_rules! one_value_each {
    ($([$($size:ident)?] $values:ty),*) => {$(
        impl<T: Float $(, const $size: usize)?> Outputs<T> for $values {
            fn by_sample(&self) -> View<'_, T> {
                View::of_slice(self, 1, self.len())
            }
        }
    )*};
}

one_value_each!([] [T], [] Vec<T>, [N] [T; N]);

/// Refuses outputs that are empty or not finite.
pub(super) fn checked<T: Float>(outputs: View<'_, T>) -> Result<View<'_, T>> {
    if outputs.rows() == 0 || outputs.columns() == 0 {
        return Err(Error::EmptyData { what: "outputs" });
    }
    check_values("output", outputs, false)?;
    Ok(outputs)
}

/// Checks that there is a label below `classes` for each of `samples`, of which there are some.
pub(super) fn check_labels(labels: &[usize], samples: usize, classes: usize) -> Result<()> {
    if labels.len() != samples {
        return Err(Error::SampleCount { what: "labels", expected: samples, found: labels.len() });
    }
    if samples == 0 {
        return Err(Error::EmptyData { what: "samples" });
    }
    match labels.iter().position(|&label| label >= classes) {
        Some(sample) => Err(Error::LabelOutOfRange { sample, label: labels[sample], classes }),
        None => Ok(()),
    }
}
