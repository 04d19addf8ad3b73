//! Newton-Schulz steps, which keep a matrix's singular vectors and bring its singular values near 1.

use core::mem;

use nalgebra::ComplexField;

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
    pub single: [Matrix<f32>; 4],
    pub double: [Matrix<f64>; 4],
}

/// Gives `take` each element of the orthogonalised matrix whose elements `get` gives, by row and column.
pub(super) fn orthogonalise<T: Float>(
    [x, next, gram, factor]: &mut [Matrix<T>; 4],
    (rows, columns): (usize, usize),
    get: impl Fn(usize, usize) -> f64,
    mut take: impl FnMut(usize, usize, f64),
) {
    let (kernel, [a, b, c]) = (T::kernel(), COEFFICIENTS);
    // The work is on the transpose of a tall matrix, so that `X Xᵀ` is the smaller square.
    let (short, long) = (rows.min(columns), rows.max(columns));
    let place = |near, far| if rows > columns { (far, near) } else { (near, far) };
    let elements =
        || (0..long).flat_map(|far| (0..short).map(move |near| (near, far, place(near, far))));
    let squares: f64 =
        elements().map(|(.., (row, column))| get(row, column) * get(row, column)).sum();
    let inverse = 1.0 / ComplexField::sqrt(squares).max(LEAST_NORM);
    x.resize(short, long).fill_with_zeros();
    elements().for_each(|(near, far, (row, column))| {
        x.column_mut(far)[near] = kept(get(row, column) * inverse)
    });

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
    elements()
        .for_each(|(near, far, (row, column))| take(row, column, x.column(far)[near].as_double()));
}
