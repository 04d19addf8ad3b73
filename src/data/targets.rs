//! The types that calls accept as targets.

use alloc::vec::Vec;

use nalgebra::{Dim, Matrix, RawStorage};

use super::columns::{Columns, List};
use super::rows::{Rows, for_nested_tables};
use crate::error::{Error, Result};
use crate::float::Float;
use crate::kernel::view::View;

/// Targets: values or class labels. The trait is sealed.
///
/// - A nalgebra vector, matrix or view of values, oriented like the inputs.
/// - A slice, array or `Vec` of values, one sample after another.
/// - Any other [`Rows`] of values, or ndarray's `Array1` of one value or label for each sample.
/// - A slice, array or `Vec` of [`Label`]s, one for each sample. A label stands for a 1 at
///   that output and zeros at the others or, if there is one output, for the value 0 or 1.
/// - Values in [`WithMissing`].
pub trait Targets<T: Float> {
    #[doc(hidden)]
    fn as_targets(&self) -> Result<Given<'_, T>>;

    #[doc(hidden)]
    fn may_be_missing(&self) -> bool {
        false
    }
}

/// Targets as the caller gave them.
#[derive(Debug)]
pub enum Given<'a, T> {
    /// Oriented like the inputs.
    Matrix(View<'a, T>),
    Samples(Columns<'a, T>),
    Flat(&'a [T]),
    Labels(List<'a, usize>),
}

/// A class, counted from 0: `usize`, `u8`, `u16`, `u32`, `u64`, `i32`, `i64` or `bool`. The trait
/// is sealed.
pub trait Label: Copy {
    #[doc(hidden)]
    fn classes(labels: &[Self]) -> Result<List<'_, usize>>;
}

impl Label for usize {
    fn classes(labels: &[usize]) -> Result<List<'_, usize>> {
        Ok(List::Borrowed(labels))
    }
}

macro_rules! converted_labels {
    ($($label:ty),*) => {$(
        impl Label for $label {
            fn classes(labels: &[Self]) -> Result<List<'_, usize>> {
                let class = |(sample, label): (usize, i128)| {
                    let (what, expected) = ("label", "a class, counted from 0");
                    usize::try_from(label).map_err(|_| Error::InvalidData { what, sample, expected, value: label as f64 })
                };
                labels.iter().map(|&label| i128::from(label)).enumerate().map(class).collect::<Result<_>>().map(List::Shared)
            }
        }
    )*};
}

converted_labels!(u8, u16, u32, u64, i32, i64, bool);

/// Calls `$implement` with each [`Label`]. One generic implementation would overlap that for values.
macro_rules! for_label_types {
    ($implement:ident) => {
        for_label_types!($implement: usize, u8, u16, u32, u64, i32, i64, bool);
    };
    ($implement:ident: $($label:ty),*) => {
        $($implement!($label);)*
    };
}
#[cfg(feature = "ndarray")]
pub(super) use for_label_types;

macro_rules! targets {
    ([$($size:ident),*] $kind:ty, |$given:ident| $body:expr) => {
        impl<T: Float $(, const $size: usize)*> Targets<T> for $kind {
            fn as_targets(&self) -> Result<Given<'_, T>> {
                let $given = self;
                $body
            }
        }
    };
}

macro_rules! label_lists {
    ($label:ty) => {
        targets!([] [$label], |labels| Label::classes(labels).map(Given::Labels));
        targets!([] Vec<$label>, |labels| labels[..].as_targets());
        targets!([N] [$label; N], |labels| labels[..].as_targets());
    };
}

macro_rules! nested_values {
    ($sizes:tt $table:ty) => {
        targets!($sizes $table, |table| table.to_columns().map(Given::Samples));
    };
}

targets!([][T], |values| Ok(Given::Flat(values)));
targets!([] Vec<T>, |values| Ok(Given::Flat(values)));
targets!([N] [T; N], |values| Ok(Given::Flat(values)));
for_label_types!(label_lists);
for_nested_tables!(nested_values);

impl<T: Float, R: Dim, C: Dim, S: RawStorage<T, R, C>> Targets<T> for Matrix<T, R, C, S> {
    fn as_targets(&self) -> Result<Given<'_, T>> {
        Ok(Given::Matrix(View::of_matrix(self)))
    }
}

/// Targets in which NaN means "not known". Without it, NaN is refused.
///
/// A missing target adds nothing to the loss or the gradient, and a mean is taken over the known ones.
///
/// ```
/// use perceptra::prelude::*;
///
/// let network = Network::new([Layer::without_bias(dmatrix![1.0; 1.0], Identity)?])?;
/// let (loss, _) = network.backward(&[3.0], &WithMissing([1.0, f64::NAN]), &MeanSquaredError)?;
/// assert_eq!(loss, 4.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WithMissing<Y>(pub Y);

impl<T: Float, Y: Targets<T>> Targets<T> for WithMissing<Y> {
    fn as_targets(&self) -> Result<Given<'_, T>> {
        self.0.as_targets()
    }

    fn may_be_missing(&self) -> bool {
        true
    }
}

impl<T: Float, Y: Targets<T> + ?Sized> Targets<T> for &Y {
    fn as_targets(&self) -> Result<Given<'_, T>> {
        (**self).as_targets()
    }

    fn may_be_missing(&self) -> bool {
        (**self).may_be_missing()
    }
}
