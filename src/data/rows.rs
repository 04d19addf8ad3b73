//! The types that calls accept as a table, with a sample in each row.

use alloc::vec::Vec;

use nalgebra::{DMatrix, Dim, Matrix, RawStorage};

use super::columns::Columns;
use super::copy::to_matrix;
use crate::error::{Error, Result};
use crate::float::Float;
use crate::kernel::view::View;

/// A table with a sample in each row. The trait is sealed.
///
/// | table | what [`Network::forward_rows`](crate::Network::forward_rows) returns for it |
/// |---|---|
/// | any nalgebra matrix or view | a `DMatrix` |
/// | a slice, array or `Vec` of `Vec`s or of arrays | a `Vec` of `Vec`s |
/// | ndarray's `Array2` or `ArrayView2`, with the feature `ndarray` | an `Array2` |
pub trait Rows<T: Float> {
    /// A table of results, with a sample in each row.
    type Output;

    #[doc(hidden)]
    fn to_columns(&self) -> Result<Columns<'_, T>>;

    /// `values` holds results of `width` values, one after another.
    #[doc(hidden)]
    fn output_from(values: Vec<T>, width: usize) -> Self::Output;
}

impl<T: Float, R: Dim, C: Dim, S: RawStorage<T, R, C>> Rows<T> for Matrix<T, R, C, S> {
    type Output = DMatrix<T>;

    fn to_columns(&self) -> Result<Columns<'_, T>> {
        Columns::contiguous(View::of_matrix(self).transposed())
    }

    fn output_from(values: Vec<T>, width: usize) -> DMatrix<T> {
        to_matrix(View::of_slice(&values, width, values.len() / width).transposed())
    }
}

/// One row of a nested table.
trait NestedRow<T>: Sized {
    fn to_columns(rows: &[Self]) -> Result<Columns<'_, T>>;
}

impl<T: Float, const WIDTH: usize> NestedRow<T> for [T; WIDTH] {
    fn to_columns(rows: &[Self]) -> Result<Columns<'_, T>> {
        Ok(Columns::Borrowed(View::of_slice(rows.as_flattened(), WIDTH, rows.len())))
    }
}

impl<T: Float> NestedRow<T> for Vec<T> {
    fn to_columns(rows: &[Self]) -> Result<Columns<'_, T>> {
        let expected = rows.first().map_or(0, Vec::len);
        match rows.iter().position(|row| row.len() != expected) {
            Some(sample) => Err(Error::Ragged { sample, expected, found: rows[sample].len() }),
            None => Ok(Columns::of_vec(rows.concat(), expected, rows.len())),
        }
    }
}

/// Calls `$implement` with each nested table type, after the names of its constant sizes.
macro_rules! for_nested_tables {
    ($implement:ident) => {
        $implement!([] [Vec<T>]);
        $implement!([] Vec<Vec<T>>);
        $implement!([N] [Vec<T>; N]);
        $implement!([WIDTH] [[T; WIDTH]]);
        $implement!([WIDTH] Vec<[T; WIDTH]>);
        $implement!([WIDTH, N] [[T; WIDTH]; N]);
    };
}
pub(crate) use for_nested_tables;

macro_rules! nested_rows {
    ([$($size:ident),*] $table:ty) => {
        impl<T: Float $(, const $size: usize)*> Rows<T> for $table {
            type Output = Vec<Vec<T>>;

            fn to_columns(&self) -> Result<Columns<'_, T>> {
                NestedRow::to_columns(&self[..])
            }

            fn output_from(values: Vec<T>, width: usize) -> Vec<Vec<T>> {
                values.chunks(width).map(Vec::from).collect()
            }
        }
    };
}

for_nested_tables!(nested_rows);

impl<T: Float, X: Rows<T> + ?Sized> Rows<T> for &X {
    type Output = X::Output;

    fn to_columns(&self) -> Result<Columns<'_, T>> {
        (**self).to_columns()
    }

    fn output_from(values: Vec<T>, width: usize) -> X::Output {
        X::output_from(values, width)
    }
}
