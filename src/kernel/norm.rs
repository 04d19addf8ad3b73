//! The standardisation of each column, and its derivative.

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::{Panel, PanelMut};
use super::vector::{keep_first, load, splat, starts, store};

/// `(x - mean) / sqrt(variance + epsilon)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Norm {
    pub epsilon: f64,
    /// If not, the mean counts as zero, and the variance is the mean square.
    pub is_centred: bool,
}

/// Standardises each column, and writes the inverse of its deviation to the first row of `inverses`.
#[inline(always)]
pub fn standardise<S: Simd, T: Element>(
    simd: S,
    norm: Norm,
    mut values: PanelMut<'_, T>,
    mut inverses: Option<PanelMut<'_, T>>,
) {
    let rows = values.rows();
    for index in 0..values.columns() {
        let column = values.padded_column(index);
        let (mut unit, mut moments) = (T::ONE, moments_of(simd, norm, column, rows, T::ONE));
        if !splat(simd, moments[2]).is_finite().all_true() {
            // A power of two that brings the largest squares into range.
            unit = T::of(f64::from_bits(T::pick(1023 - 80, 1023 - 600) << 52));
            moments = moments_of(simd, norm, column, rows, unit);
        }
        let [origin, mean, variance] = moments;
        let inverse = splat(simd, variance + T::of(norm.epsilon) * unit * unit).sqrt().recip();
        for at in starts::<S, T>(rows) {
            let centred = load(simd, column, at).mul_sub(unit, origin) - mean;
            store::<S, T>(keep_first::<S, T>(centred * inverse, rows - at), column, at);
        }
        if let Some(inverses) = &mut inverses {
            inverses.column(index)[0] = inverse[0] * unit;
        }
    }
}

/// For a column times `unit`: an origin, the mean from there, and the variance. The origin is the
/// first value, so that a shared offset costs no digits.
#[inline(always)]
fn moments_of<S: Simd, T: Element>(
    simd: S,
    norm: Norm,
    column: &[T],
    rows: usize,
    unit: T,
) -> [T; 3] {
    let (count, [mut origin, mut mean]) = (T::of(rows as f64), [T::ZERO; 2]);
    let [mut sum, mut squares] = [splat(simd, T::ZERO); 2];
    if norm.is_centred {
        origin = column[0] * unit;
        for at in starts::<S, T>(rows) {
            sum += keep_first::<S, T>(load(simd, column, at).mul_sub(unit, origin), rows - at);
        }
        mean = sum.reduce_sum() / count;
    }
    for at in starts::<S, T>(rows) {
        let centred =
            keep_first::<S, T>(load(simd, column, at).mul_sub(unit, origin) - mean, rows - at);
        squares = centred.mul_add(centred, squares);
    }
    [origin, mean, squares.reduce_sum() / count]
}

/// Turns the gradient of `outputs`, which [`standardise`] made, into that of its inputs.
#[inline(always)]
pub fn standardise_backward<S: Simd, T: Element>(
    simd: S,
    norm: Norm,
    outputs: Panel<'_, T>,
    inverses: Panel<'_, T>,
    mut deltas: PanelMut<'_, T>,
) {
    let (rows, columns, zero) = (deltas.rows(), deltas.columns(), splat(simd, T::ZERO));
    let (outputs, inverses, count) =
        (outputs.repeated(columns), inverses.repeated(columns), T::of(rows as f64));
    for index in 0..columns {
        let (outputs, deltas) = (outputs.padded_column(index), deltas.padded_column(index));
        let (mut sum, mut projection) = (zero, zero);
        for at in starts::<S, T>(rows) {
            let delta = load(simd, deltas, at);
            (sum, projection) = (sum + delta, delta.mul_add(load(simd, outputs, at), projection));
        }
        let mean = if norm.is_centred { sum.reduce_sum() / count } else { T::ZERO };
        let (projection, inverse) = (projection.reduce_sum() / count, inverses.column(index)[0]);
        for at in starts::<S, T>(rows) {
            let delta =
                (load(simd, deltas, at) - mean - load(simd, outputs, at) * projection) * inverse;
            store::<S, T>(keep_first::<S, T>(delta, rows - at), deltas, at);
        }
    }
}
