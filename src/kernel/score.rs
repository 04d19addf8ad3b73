//! The loops of the losses that are a sum of terms, one for each target.

use fearless_simd::prelude::*;

use super::element::Element;
use super::lanes::Lanes;
use super::panel::{Panel, PanelMut};
use super::vector::{
    Vector, coarse_product, first_lanes, lanes, load, load_partial, read, splat, starts, store,
    store_partial, write,
};

/// A block of samples to score.
#[derive(Debug)]
pub struct Scoring<'a, T> {
    pub outputs: Panel<'a, T>,
    /// NaN marks a missing target, which adds neither loss nor gradient.
    pub targets: Panel<'a, T>,
    /// Holds each sample's weight, and receives its weighted loss.
    pub losses: &'a mut [T],
    /// Receives the gradient of each weighted loss.
    pub gradients: PanelMut<'a, T>,
}

/// A sample of no weight has no loss and no gradient, even where its outputs overflow.
#[inline(always)]
pub(super) fn weigh<S: Simd, T: Element>(values: Vector<S, T>, weight: T) -> Vector<S, T> {
    let simd = values.token();
    if weight == T::ZERO {
        splat(simd, T::ZERO)
    } else {
        coarse_product::<S, T>(values, splat(simd, weight))
    }
}

#[inline(always)]
fn weigh_total<S: Simd, T: Element>(values: Vector<S, T>, weight: T) -> T {
    if weight == T::ZERO { T::ZERO } else { values.reduce_sum() * weight }
}

/// Scores by `share` times the sum of the terms. `term` takes an output and its target, and gives
/// its value and its derivative.
#[inline(always)]
pub fn element_wise<S: Simd, T: Element>(
    simd: S,
    scoring: Scoring<'_, T>,
    share: T,
    term: impl Fn(Lanes<S, T>, Lanes<S, T>) -> [Lanes<S, T>; 2],
) {
    let Scoring { outputs, targets, losses, mut gradients } = scoring;
    let (rows, zero) = (outputs.rows(), splat(simd, T::ZERO));
    if rows == 1 {
        // The commonest case needs no inner loop and no sum over lanes.
        assert!(
            losses.len() <= outputs.columns().min(targets.columns()).min(gradients.columns())
                && targets.rows() > 0
                && gradients.rows() > 0
        );
        let (first, to) = (first_lanes::<S, T>(simd, 1), gradients.as_mut_ptr());
        for (column, loss) in losses.iter_mut().enumerate() {
            // SAFETY: each panel has this column, which is padded.
            unsafe {
                let target = read(simd, targets.as_ptr().add(column * targets.stride()));
                let output = read(simd, outputs.as_ptr().add(column * outputs.stride()));
                let [Lanes(value), Lanes(slope)] = term(Lanes(output), Lanes(target));
                let weight = splat(simd, *loss);
                let known = first & target.simd_eq(target) & weight.simd_ne(zero);
                write::<S, T>(
                    known.select(coarse_product::<S, T>(slope, weight), zero),
                    to.add(column * gradients.stride()),
                );
                *loss = known.select(value * weight, zero)[0];
            }
        }
        return;
    }
    for (column, loss) in losses.iter_mut().enumerate() {
        let (outputs, targets) = (outputs.padded_column(column), targets.padded_column(column));
        let (gradients, weight) = (gradients.padded_column(column), *loss * share);
        let mut total = zero;
        for at in starts::<S, T>(rows) {
            let target = load(simd, targets, at);
            let known = first_lanes::<S, T>(simd, rows - at) & !target.is_nan();
            let [Lanes(value), Lanes(slope)] = term(Lanes(load(simd, outputs, at)), Lanes(target));
            total += known.select(value, zero);
            store::<S, T>(weigh(known.select(slope, zero), weight), gradients, at);
        }
        *loss = weigh_total(total, weight);
    }
}

/// Scores by the mean of the terms, where each target has an output in either half of a sample.
/// `term` takes the two and the target, and gives its value and its derivative by each.
#[inline(always)]
pub fn by_halves<S: Simd, T: Element>(
    simd: S,
    scoring: Scoring<'_, T>,
    term: impl Fn(Lanes<S, T>, Lanes<S, T>, Lanes<S, T>) -> [Lanes<S, T>; 3],
) {
    let Scoring { outputs, targets, losses, mut gradients } = scoring;
    let (rows, zero) = (targets.rows(), splat(simd, T::ZERO));
    for (column, loss) in losses.iter_mut().enumerate() {
        let (first, second) = outputs.column(column).split_at(rows);
        let gradients = gradients.padded_column(column);
        store::<S, T>(zero, gradients, (2 * rows - 1) / lanes::<S, T>() * lanes::<S, T>());
        let (by_first, by_second) = gradients[..2 * rows].split_at_mut(rows);
        let (mut total, weight) = (zero, *loss / T::of(rows as f64));
        for at in starts::<S, T>(rows) {
            let target = load(simd, targets.padded_column(column), at);
            let known = first_lanes::<S, T>(simd, rows - at) & !target.is_nan();
            let [value, one, other] = term(
                Lanes(load_partial(simd, &first[at..])),
                Lanes(load_partial(simd, &second[at..])),
                Lanes(target),
            );
            total += known.select(value.0, zero);
            store_partial::<S, T>(weigh(known.select(one.0, zero), weight), &mut by_first[at..]);
            store_partial::<S, T>(weigh(known.select(other.0, zero), weight), &mut by_second[at..]);
        }
        *loss = weigh_total(total, weight);
    }
}
