//! The predictions that scores accept, and the checks that they share.

use alloc::vec::Vec;

use nalgebra::{Dim, Matrix, RawStorage};

use crate::data::{Columns, Label, List, Rows, check_values, for_nested_tables};
use crate::error::{Error, Result};
use crate::float::Float;
use crate::kernel::view::View;

/// Predictions for many samples. The trait is sealed.
///
/// - A nalgebra matrix with a sample in each column, as [`Network::forward`](crate::Network::forward) returns.
/// - A slice, array or `Vec` with one value for each sample.
/// - Any other [`Rows`], as [`Network::forward_rows`](crate::Network::forward_rows) returns.
pub trait Outputs<T: Float> {
    #[doc(hidden)]
    fn by_sample(&self) -> Result<Columns<'_, T>>;
}

impl<T: Float, R: Dim, C: Dim, S: RawStorage<T, R, C>> Outputs<T> for Matrix<T, R, C, S> {
    fn by_sample(&self) -> Result<Columns<'_, T>> {
        Ok(Columns::Borrowed(View::of_matrix(self)))
    }
}

macro_rules! one_value_each {
    ($([$($size:ident)?] $values:ty),*) => {$(
        impl<T: Float $(, const $size: usize)?> Outputs<T> for $values {
            fn by_sample(&self) -> Result<Columns<'_, T>> {
                Ok(Columns::Borrowed(View::of_slice(self, 1, self.len())))
            }
        }
    )*};
}

one_value_each!([] [T], [] Vec<T>, [N] [T; N]);

macro_rules! one_row_each {
    ([$($size:ident),*] $table:ty) => {
        impl<T: Float $(, const $size: usize)*> Outputs<T> for $table {
            fn by_sample(&self) -> Result<Columns<'_, T>> {
                self.to_columns()
            }
        }
    };
}

for_nested_tables!(one_row_each);

#[cfg(feature = "ndarray")]
impl<T: Float, S: ndarray::Data<Elem = T>> Outputs<T> for ndarray::ArrayBase<S, ndarray::Ix2, T> {
    fn by_sample(&self) -> Result<Columns<'_, T>> {
        self.to_columns()
    }
}

/// Refuses outputs that are empty or not finite.
pub(super) fn checked<T: Float>(outputs: &(impl Outputs<T> + ?Sized)) -> Result<Columns<'_, T>> {
    let columns = outputs.by_sample()?;
    let outputs = columns.view();
    if outputs.rows() == 0 || outputs.columns() == 0 {
        return Err(Error::EmptyData { what: "outputs" });
    }
    check_values("output", outputs, false)?;
    Ok(columns)
}

/// The labels as classes, if there is one below `classes` for each of `samples`, of which there are some.
pub(super) fn checked_labels(
    labels: &[impl Label],
    samples: usize,
    classes: usize,
) -> Result<List<'_, usize>> {
    let labels = Label::classes(labels)?;
    if labels.len() != samples {
        return Err(Error::SampleCount { what: "labels", expected: samples, found: labels.len() });
    }
    if samples == 0 {
        return Err(Error::EmptyData { what: "samples" });
    }
    match labels.iter().position(|&label| label >= classes) {
        Some(sample) => Err(Error::LabelOutOfRange { sample, label: labels[sample], classes }),
        None => Ok(labels),
    }
}

/// Refuses a sample with an output that is not from 0 to 1.
pub(super) fn check_probabilities<T: Float>(
    outputs: View<'_, T>,
    sample: usize,
    expected: &'static str,
) -> Result<()> {
    match outputs.column(sample).map(T::as_double).find(|value| !(0.0..=1.0).contains(value)) {
        Some(value) => Err(Error::InvalidData { what: "probability", sample, expected, value }),
        None => Ok(()),
    }
}
