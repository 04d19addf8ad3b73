//! Layer normalisation of each column, and its derivative.

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::{Panel, PanelMut};
use super::vector::{keep_first, load, splat, starts, store};

/// The parameters of a normalisation, as padded vectors.
#[derive(Clone, Copy, Debug)]
pub struct Norm<'a, T> {
    pub gain: &'a [T],
    pub shift: &'a [T],
    pub epsilon: f64,
}

/// What the backward pass needs from the forward pass.
#[derive(Debug)]
pub struct NormRecord<'a, T> {
    /// The values before gain and shift.
    pub standardised: PanelMut<'a, T>,
    /// One for each column.
    pub inverse_deviations: &'a mut [T],
}

#[inline(always)]
pub fn normalise<S: Simd, T: Element>(
    simd: S,
    norm: Norm<'_, T>,
    mut values: PanelMut<'_, T>,
    mut record: Option<NormRecord<'_, T>>,
) {
    let rows = values.rows();
    for index in 0..values.columns() {
        let column = values.padded_column(index);
        let (mut unit, (mut mean, mut variance)) = (T::ONE, centre(simd, column, rows, T::ONE));
        if !splat(simd, variance).is_finite().all_true() {
            // A power of two that brings the largest squares into range.
            unit = T::of(f64::from_bits(T::pick(1023 - 80, 1023 - 600) << 52));
            (mean, variance) = centre(simd, column, rows, unit);
        }
        let inverse = splat(simd, variance + T::of(norm.epsilon) * unit * unit).sqrt().recip();
        let first = column[0] * unit;
        for at in starts::<S, T>(rows) {
            let centred = load(simd, column, at).mul_sub(unit, first) - mean;
            let standardised = keep_first::<S, T>(centred * inverse, rows - at);
            store::<S, T>(
                standardised.mul_add(load(simd, norm.gain, at), load(simd, norm.shift, at)),
                column,
                at,
            );
            if let Some(record) = &mut record {
                store::<S, T>(standardised, record.standardised.padded_column(index), at);
                record.inverse_deviations[index] = inverse[0] * unit;
            }
        }
    }
}

/// The mean and the variance of a column times `unit`. The mean is measured from the first value,
/// so that a shared offset costs no digits.
#[inline(always)]
fn centre<S: Simd, T: Element>(simd: S, column: &[T], rows: usize, unit: T) -> (T, T) {
    let (count, first) = (T::of(rows as f64), column[0] * unit);
    let [mut sum, mut squares] = [splat(simd, T::ZERO); 2];
    for at in starts::<S, T>(rows) {
        sum += keep_first::<S, T>(load(simd, column, at).mul_sub(unit, first), rows - at);
    }
    let mean = sum.reduce_sum() / count;
    for at in starts::<S, T>(rows) {
        let centred = load(simd, column, at).mul_sub(unit, first) - mean;
        let centred = keep_first::<S, T>(centred, rows - at);
        squares = centred.mul_add(centred, squares);
    }
    (mean, squares.reduce_sum() / count)
}

/// Carries `deltas` from the outputs of [`normalise`] to its inputs, and leaves a copy of the
/// former in `outer`, for the gradients of gain and shift.
#[inline(always)]
pub fn normalise_backward<S: Simd, T: Element>(
    simd: S,
    gain: &[T],
    standardised: Panel<'_, T>,
    inverse_deviations: &[T],
    mut deltas: PanelMut<'_, T>,
    mut outer: PanelMut<'_, T>,
) {
    let (rows, zero) = (deltas.rows(), splat(simd, T::ZERO));
    let count = T::of(rows as f64);
    for index in 0..deltas.columns() {
        let (standardised, deltas) =
            (standardised.padded_column(index), deltas.padded_column(index));
        let outer = outer.padded_column(index);
        let (mut sum, mut projection) = (zero, zero);
        for at in starts::<S, T>(rows) {
            let delta = load(simd, deltas, at);
            store::<S, T>(delta, outer, at);
            let scaled = delta * load(simd, gain, at);
            sum += scaled;
            projection = scaled.mul_add(load(simd, standardised, at), projection);
        }
        let (mean, projection) = (sum.reduce_sum() / count, projection.reduce_sum() / count);
        for at in starts::<S, T>(rows) {
            let scaled = load(simd, deltas, at) * load(simd, gain, at);
            let delta = (scaled - mean - load(simd, standardised, at) * projection)
                * inverse_deviations[index];
            store::<S, T>(keep_first::<S, T>(delta, rows - at), deltas, at);
        }
    }
}
