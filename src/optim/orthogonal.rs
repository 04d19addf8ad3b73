//! Newton-Schulz steps, which keep a matrix's singular vectors and bring its singular values near 1.

use alloc::vec::Vec;
use core::mem;

use nalgebra::DVectorView;

use crate::float::Float;
use crate::kernel::matrix::Matrix;
use crate::kernel::product::{Finish, Product, Start};
use crate::kernel::sweep::map;
use crate::kernel::update::kept;

/// Each step maps a singular value `s` to `a s + b s³ + c s⁵`. These are Keller Jordan's, which
/// raise small values quickly, and leave all between about 0.7 and 1.2.
const COEFFICIENTS: [f64; 3] = [3.4445, -4.775, 2.0315];
const STEPS: usize = 5;
const LEAST_NORM: f64 = 1e-7;

#[derive(Debug, Default)]
pub(super) struct OrthogonalScratch {
    pub directions: Vec<f64>,
    pub single: [Matrix<f32>; 4],
    pub double: [Matrix<f64>; 4],
}

/// Orthogonalises the matrix whose columns of `rows` values lie one after another in `values`.
pub(super) fn orthogonalise<T: Float>(
    [x, next, gram, factor]: &mut [Matrix<T>; 4],
    values: &mut [f64],
    rows: usize,
) {
    let (kernel, [a, b, c], columns) = (T::kernel(), COEFFICIENTS, values.len() / rows);
    // The work is on the transpose of a tall matrix, so that `X Xᵀ` is the smaller square.
    let (short, long, is_tall) = (rows.min(columns), rows.max(columns), rows > columns);
    let inverse = 1.0 / DVectorView::from_slice(values, values.len()).norm().max(LEAST_NORM);
    x.resize(short, long).fill_with_zeros();
    for (column, values) in values.chunks(rows).enumerate() {
        let scaled = values.iter().map(|value| kept(value * inverse));
        match is_tall {
            true => scaled.enumerate().for_each(|(row, value)| x.column_mut(row)[column] = value),
            false => {
                x.column_mut(column).iter_mut().zip(scaled).for_each(|(own, value)| *own = value)
            }
        }
    }

    let multiply = |a: &Matrix<T>, b: &Matrix<T>, transpose_b, columns, result: &mut Matrix<T>| {
        let product = Product {
            a: a.panel(),
            b: b.panel(),
            transpose_b,
            start: Start::Zero,
            finish: Finish::Store,
        };
        kernel.multiply(&product, &mut result.resize(short, columns).panel_mut());
    };
    for _ in 0..STEPS {
        // X = (a I + b G + c G²) X, with G = X Xᵀ.
        multiply(x, x, true, short, gram);
        multiply(gram, gram, false, short, factor);
        map!(kernel, [gram] => factor, |[gram], square| gram.mul_add(b, square * c));
        (0..short).for_each(|at| factor.column_mut(at)[at] += T::of(a));
        multiply(factor, x, false, long, next);
        mem::swap(x, next);
    }
    for (column, values) in values.chunks_mut(rows).enumerate() {
        let values = values.iter_mut();
        match is_tall {
            true => values
                .enumerate()
                .for_each(|(row, value)| *value = x.column(row)[column].as_double()),
            false => values.zip(x.column(column)).for_each(|(value, own)| *value = own.as_double()),
        }
    }
}
