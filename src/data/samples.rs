//! The types that calls accept as inputs and as targets.

use alloc::vec::Vec;

use nalgebra::{Dim, Dyn, Matrix, RawStorage, VecStorage};

use crate::float::Float;
use crate::kernel::view::View;

/// Inputs: any nalgebra vector, matrix or view with a sample in each column, or one sample as a
/// slice, array or `Vec`. The trait is sealed.
pub trait Samples<T: Float> {
    /// What [`Network::forward`](crate::Network::forward) returns for these inputs: a `DVector`
    /// for a vector, a matrix with as many columns for a matrix, and a `Vec` otherwise.
    type Output;

    #[doc(hidden)]
    fn as_view(&self) -> View<'_, T>;

    #[doc(hidden)]
    fn output_from(&self, values: Vec<T>, rows: usize) -> Self::Output;
}

impl<T: Float, R: Dim, C: Dim, S: RawStorage<T, R, C>> Samples<T> for Matrix<T, R, C, S> {
    type Output = Matrix<T, Dyn, C, VecStorage<T, Dyn, C>>;

    fn as_view(&self) -> View<'_, T> {
        View::of_matrix(self)
    }

    fn output_from(&self, values: Vec<T>, rows: usize) -> Self::Output {
        Matrix::from_data(VecStorage::new(Dyn(rows), self.shape_generic().1, values))
    }
}

/// Targets: values or class labels. The trait is sealed.
///
/// - A nalgebra vector, matrix or view of values, oriented like the inputs.
/// - A slice, array or `Vec` of values, one sample after another.
/// - A slice, array or `Vec` of `usize` labels, one for each sample. A label stands for a 1 at
///   that output and zeros at the others or, if there is one output, for the value 0 or 1.
/// - Values in [`WithMissing`].
pub trait Targets<T: Float> {
    #[doc(hidden)]
    fn as_targets(&self) -> Given<'_, T>;

    #[doc(hidden)]
    fn may_be_missing(&self) -> bool {
        false
    }
}

/// Targets as the caller gave them.
#[derive(Debug)]
pub enum Given<'a, T> {
    Matrix(View<'a, T>),
    Flat(&'a [T]),
    Labels(&'a [usize]),
}

impl<T: Float, R: Dim, C: Dim, S: RawStorage<T, R, C>> Targets<T> for Matrix<T, R, C, S> {
    fn as_targets(&self) -> Given<'_, T> {
        Given::Matrix(View::of_matrix(self))
    }
}

macro_rules! slice_like {
    ($([$($size:ident)?] $values:ty, $labels:ty;)*) => {$(
        impl<T: Float $(, const $size: usize)?> Samples<T> for $values {
            type Output = Vec<T>;

            fn as_view(&self) -> View<'_, T> {
                View::of_slice(self, self.len(), 1)
            }

            fn output_from(&self, values: Vec<T>, _rows: usize) -> Vec<T> {
                values
            }
        }

        impl<T: Float $(, const $size: usize)?> Targets<T> for $values {
            fn as_targets(&self) -> Given<'_, T> {
                Given::Flat(self)
            }
        }

        impl<T: Float $(, const $size: usize)?> Targets<T> for $labels {
            fn as_targets(&self) -> Given<'_, T> {
                Given::Labels(self)
            }
        }
    )*};
}

slice_like! {
    [] [T], [usize];
    [] Vec<T>, Vec<usize>;
    [N] [T; N], [usize; N];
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
    fn as_targets(&self) -> Given<'_, T> {
        self.0.as_targets()
    }

    fn may_be_missing(&self) -> bool {
        true
    }
}

impl<T: Float, Y: Targets<T> + ?Sized> Targets<T> for &Y {
    fn as_targets(&self) -> Given<'_, T> {
        (**self).as_targets()
    }

    fn may_be_missing(&self) -> bool {
        (**self).may_be_missing()
    }
}

impl<T: Float, X: Samples<T> + ?Sized> Samples<T> for &X {
    type Output = X::Output;

    fn as_view(&self) -> View<'_, T> {
        (**self).as_view()
    }

    fn output_from(&self, values: Vec<T>, rows: usize) -> X::Output {
        (**self).output_from(values, rows)
    }
}
