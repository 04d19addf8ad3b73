//! Softmax and log-softmax of each column, and their derivatives.

use fearless_simd::prelude::*;

use super::element::Element;
use super::math;
use super::panel::{Panel, PanelMut};
use super::vector::{Vector, first_lanes, keep_first, load, splat, starts, store};

/// Replaces each column by its softmax, or by the logarithm of that.
#[inline(always)]
pub fn softmax<S: Simd, T: Element>(simd: S, log: bool, mut values: PanelMut<'_, T>) {
    let rows = values.rows();
    for column in 0..values.columns() {
        let column = values.padded_column(column);
        let top = largest_in_lanes::<S, T>(
            simd,
            rows,
            #[inline(always)]
            |at| load(simd, column, at),
        )
        .reduce_max();
        let mut total = splat(simd, T::ZERO);
        for at in starts::<S, T>(rows) {
            let shifted = load(simd, column, at) - top;
            let e = keep_first::<S, T>(math::exp::<S, T>(shifted), rows - at);
            total += e;
            store::<S, T>(if log { shifted } else { e }, column, at);
        }
        let total = splat(simd, total.reduce_sum());
        let ln_total = if log { math::ln::<S, T>(total) } else { total };
        for at in starts::<S, T>(rows) {
            let value = load(simd, column, at);
            let value = if log { value - ln_total } else { value / total };
            store::<S, T>(keep_first::<S, T>(value, rows - at), column, at);
        }
    }
}

/// Each lane's largest value in a column of `rows`, whose vectors `read` gets by their first row.
#[inline(always)]
pub fn largest_in_lanes<S: Simd, T: Element>(
    simd: S,
    rows: usize,
    read: impl Fn(usize) -> Vector<S, T>,
) -> Vector<S, T> {
    let mut top = splat(simd, -T::INFINITY);
    for at in starts::<S, T>(rows) {
        top = first_lanes::<S, T>(simd, rows - at).select(top.max(read(at)), top);
    }
    top
}

/// Turns the gradient of `outputs`, which [`softmax`] made, into that of its inputs.
#[inline(always)]
pub fn softmax_backward<S: Simd, T: Element>(
    simd: S,
    log: bool,
    outputs: Panel<'_, T>,
    mut deltas: PanelMut<'_, T>,
) {
    let (rows, outputs) = (outputs.rows(), outputs.repeated(deltas.columns()));
    for column in 0..outputs.columns() {
        let (outputs, deltas) = (outputs.padded_column(column), deltas.padded_column(column));
        let mut total = splat(simd, T::ZERO);
        for at in starts::<S, T>(rows) {
            let delta = load(simd, deltas, at);
            total += if log { delta } else { delta * load(simd, outputs, at) };
        }
        let total = total.reduce_sum();
        for at in starts::<S, T>(rows) {
            let (y, delta) = (load(simd, outputs, at), load(simd, deltas, at));
            let delta =
                if log { delta - math::exp::<S, T>(y) * total } else { y * (delta - total) };
            store::<S, T>(keep_first::<S, T>(delta, rows - at), deltas, at);
        }
    }
}
