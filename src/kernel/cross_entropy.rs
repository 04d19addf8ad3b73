//! The softmax and the cross-entropy in one, which neither overflows nor loses the digits of a small loss.

use fearless_simd::prelude::*;

use super::element::Element;
use super::math;
use super::score::{Scoring, weigh};
use super::softmax::largest_in_lanes;
use super::vector::{
    MAX_LANES, Vector, first_lanes, lanes, load_partial, read, reduce_each, splat, store_partial,
    write,
};

#[inline(always)]
pub fn cross_entropy<S: Simd, T: Element>(simd: S, smoothing: f64, mut scoring: Scoring<'_, T>) {
    let Scoring { outputs, targets, losses, gradients } = &mut scoring;
    let shape = (outputs.rows(), outputs.columns());
    assert!(shape.0 > 0 && shape.1 == losses.len());
    assert!(
        shape == (targets.rows(), targets.columns())
            && shape == (gradients.rows(), gradients.columns())
    );
    // SAFETY: the shapes agree. The same loops twice, so that a few classes get them without inner ones.
    unsafe {
        if shape.0 <= lanes::<S, T>() {
            cross_entropy_in(simd, smoothing, &mut scoring, 1)
        } else {
            cross_entropy_in(simd, smoothing, &mut scoring, shape.0.div_ceil(lanes::<S, T>()))
        }
    }
}

/// Takes as many samples at a time as there are lanes, so that each sum over lanes, logarithm and
/// division serves them all.
///
/// # Safety
/// Each panel must have a column for each loss, with the same rows in `vectors` vectors.
#[inline(always)]
unsafe fn cross_entropy_in<S: Simd, T: Element>(
    simd: S,
    smoothing: f64,
    Scoring { outputs, targets, losses, gradients }: &mut Scoring<'_, T>,
    vectors: usize,
) {
    let (rows, zero, width) = (outputs.rows(), splat(simd, T::ZERO), lanes::<S, T>());
    let (kept, spread) = (T::of(1.0 - smoothing), T::of(smoothing / rows as f64));
    let (outputs, targets, stride, gradients) =
        (*outputs, *targets, gradients.stride(), gradients.as_mut_ptr());
    macro_rules! each_vector {
        ($column:expr, |$real:ident, $logit:pat_param, $target:pat_param, $gradient:pat_param| $body:expr) => {
            for vector in 0..vectors {
                let at = vector * width;
                let $real = first_lanes::<S, T>(simd, rows - at);
                // SAFETY: the caller's promise.
                unsafe {
                    let $logit = read(simd, outputs.as_ptr().add($column * outputs.stride() + at));
                    let $target = read(simd, targets.as_ptr().add($column * targets.stride() + at))
                        .mul_add(kept, spread);
                    let $gradient = gradients.add($column * stride + at);
                    $body
                }
            }
        };
    }
    // For each sample: the largest logit, and sums of its exponentials, targets and their products.
    let [mut tops, mut others, mut ties, mut masses, mut overlaps] = [[zero; MAX_LANES]; 5];
    for (group, losses) in losses.chunks_mut(width).enumerate() {
        let first = group * width;
        for lane in 0..losses.len() {
            let logits = outputs.as_ptr().wrapping_add((first + lane) * outputs.stride());
            // SAFETY: the caller's promise.
            tops[lane] = largest_in_lanes::<S, T>(
                simd,
                rows,
                #[inline(always)]
                |at| unsafe { read(simd, logits.add(at)) },
            );
        }
        let tops = reduce_each::<S, T>(
            tops,
            width,
            #[inline(always)]
            |a, b| a.max(b),
        )[0];
        // The largest exponential is exactly one. Summing the others apart keeps the digits of a small loss.
        for lane in 0..losses.len() {
            let [mut other, mut tie, mut mass, mut overlap] = [zero; 4];
            each_vector!((first + lane), |real, logit, target, gradient| {
                let (shifted, target) =
                    (real.select(logit - tops[lane], zero), real.select(target, zero));
                let e = real.select(math::exp::<S, T>(shifted), zero);
                let is_top = e.simd_eq(T::ONE);
                (other, tie) = (is_top.select(other, other + e), is_top.select(tie + e, tie));
                (mass, overlap) = (mass + target, target.mul_add(shifted, overlap));
                write::<S, T>(e, gradient);
            });
            (others[lane], ties[lane], masses[lane], overlaps[lane]) = (other, tie, mass, overlap);
        }
        let excess = add_each::<S, T>(others) + (add_each::<S, T>(ties) - T::ONE);
        let (total, mass, weights) =
            (excess + T::ONE, add_each::<S, T>(masses), load_partial(simd, losses));
        let inverse = total.recip();
        let ln_total = (excess - (total - T::ONE)).mul_add(inverse, math::ln::<S, T>(total));
        let loss = mass.mul_sub(ln_total, add_each::<S, T>(overlaps)) * weights;
        let to_probability = inverse * mass;
        for (lane, &weight) in losses.iter().enumerate() {
            each_vector!((first + lane), |real, _, target, gradient| {
                let slope = read(simd, gradient).mul_sub(to_probability[lane], target);
                write::<S, T>(weigh(real.select(slope, zero), weight), gradient);
            });
        }
        store_partial::<S, T>(weights.simd_ne(zero).select(loss, zero), losses);
    }
}

/// Each lane gets the sum of one vector.
#[inline(always)]
fn add_each<S: Simd, T: Element>(vectors: [Vector<S, T>; MAX_LANES]) -> Vector<S, T> {
    reduce_each::<S, T>(
        vectors,
        lanes::<S, T>(),
        #[inline(always)]
        |a, b| a + b,
    )[0]
}
