//! Copies of matrices with any strides, several times faster than by nalgebra's iterators.

use alloc::{vec, vec::Vec};

use nalgebra::DMatrix;

use crate::float::{Float, compiled};
use crate::kernel::view::View;

/// The rows that a strided copy takes at a time. Their cache lines then last for the next columns.
const BAND: usize = 64;

/// Writes the columns of `from` to `to`, `stride` values apart and rounded to its precision.
#[inline]
pub(crate) fn copy_columns<S: Float, T: Float>(from: View<'_, S>, to: &mut [T], stride: usize) {
    for column in 0..from.columns() {
        let Some(values) = from.contiguous_column(column) else {
            return copy_strided(from, to, stride);
        };
        for (to, value) in to[column * stride..][..values.len()].iter_mut().zip(values) {
            *to = T::of(value.as_double());
        }
    }
}

fn copy_strided<S: Float, T: Float>(from: View<'_, S>, to: &mut [T], stride: usize) {
    for first in (0..from.rows()).step_by(BAND) {
        let band = from.row_range(first..from.rows().min(first + BAND));
        for column in 0..band.columns() {
            for (row, to) in to[column * stride + first..][..band.rows()].iter_mut().enumerate() {
                *to = T::of(band.get(row, column).as_double());
            }
        }
    }
}

pub(crate) fn to_matrix<T: Float>(view: View<'_, T>) -> DMatrix<T> {
    compiled!(|view: View<'_, T>| -> DMatrix<T> {
        let mut values = vec![0.0; view.rows() * view.columns()];
        copy_columns(view, &mut values, view.rows());
        DMatrix::from_vec(view.rows(), view.columns(), values)
    })(view)
}

/// Gives `matrix` another shape in the storage that it has. Its values are then unspecified.
#[inline]
pub(crate) fn reshape<T: Float>(matrix: &mut DMatrix<T>, rows: usize, columns: usize) {
    if matrix.shape() != (rows, columns) {
        let mut values = Vec::from(core::mem::replace(matrix, DMatrix::zeros(0, 0)).data);
        values.resize(rows * columns, T::ZERO);
        *matrix = DMatrix::from_vec(rows, columns, values);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn views_of_any_strides_are_copied_whole() {
        for (rows, columns) in [(0, 2), (1, 1), (3, 2 * BAND + 1), (BAND, 5)] {
            let matrix =
                DMatrix::from_fn(rows, columns, |row, column| (1000 * row + column) as f32);
            assert_eq!(to_matrix(View::of_matrix(&matrix)), matrix);
            assert_eq!(to_matrix(View::of_matrix(&matrix).transposed()), matrix.transpose());
        }
    }
}
