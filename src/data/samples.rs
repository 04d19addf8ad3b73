//! The types that calls accept as inputs, with a sample in each column.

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

macro_rules! slice_like {
    ($([$($size:ident)?] $values:ty;)*) => {$(
        impl<T: Float $(, const $size: usize)?> Samples<T> for $values {
            type Output = Vec<T>;

            fn as_view(&self) -> View<'_, T> {
                View::of_slice(self, self.len(), 1)
            }

            fn output_from(&self, values: Vec<T>, _rows: usize) -> Vec<T> {
                values
            }
        }
    )*};
}

slice_like! {
    [] [T];
    [] Vec<T>;
    [N] [T; N];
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
