//! The built-in losses, each beside its gradient.

use fearless_simd::prelude::*;

use super::element::Element;
use super::function::{Pair, softplus};
use super::math;
use super::panel::{Panel, PanelMut};
use super::softmax::largest_in_lanes;
use super::vector::{
    MAX_LANES, Vector, coarse_product, first_lanes, lanes, load, load_partial, outlined, read,
    reduce_each, splat, starts, store, store_partial, write,
};

/// A built-in loss with its parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Formula {
    /// The sum over the outputs, where the other element-wise losses take the mean.
    SumOfSquares,
    Squared,
    Absolute,
    Huber {
        delta: f64,
    },
    Quantile {
        level: f64,
    },
    Poisson,
    BinaryCrossEntropy {
        smoothing: f64,
    },
    CrossEntropy {
        smoothing: f64,
    },
    Gaussian,
}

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

#[inline(always)]
pub fn score<S: Simd, T: Element>(simd: S, formula: &Formula, scoring: Scoring<'_, T>) {
    let mean = T::of(1.0 / scoring.outputs.rows() as f64);
    // Each sweep names one term, so that no other is compiled into its loop.
    macro_rules! sweep {
        ($share:expr, $term:ident $(, $parameter:expr)?) => {
            outlined(simd, #[inline(always)] move || {
                element_wise(simd, scoring, $share, #[inline(always)] |y, target| $term::<S, T>(y, target $(, $parameter)?));
            })
        };
    }
    match *formula {
        Formula::SumOfSquares | Formula::Squared => {
            let share = if *formula == Formula::Squared { mean } else { T::ONE };
            sweep!(share, squared);
        }
        Formula::Absolute => sweep!(mean, pinball, [-1.0, 1.0]),
        Formula::Huber { delta } => sweep!(mean, huber, delta),
        Formula::Quantile { level } => sweep!(mean, pinball, [-level, 1.0 - level]),
        Formula::Poisson => sweep!(mean, poisson),
        Formula::BinaryCrossEntropy { smoothing } => sweep!(mean, binary_cross_entropy, smoothing),
        Formula::CrossEntropy { smoothing } => cross_entropy(simd, smoothing, scoring),
        Formula::Gaussian => gaussian(simd, scoring),
    }
}

#[inline(always)]
fn squared<S: Simd, T: Element>(y: Vector<S, T>, target: Vector<S, T>) -> Pair<S, T> {
    let residual = y - target;
    (residual * residual, residual + residual)
}

/// Two straight lines, with these slopes for an output below and above its target.
#[inline(always)]
fn pinball<S: Simd, T: Element>(
    y: Vector<S, T>,
    target: Vector<S, T>,
    [below, above]: [f64; 2],
) -> Pair<S, T> {
    let (simd, residual) = (y.token(), y - target);
    let slope =
        residual.simd_gt(T::ZERO).select(splat(simd, T::of(above)), splat(simd, T::of(below)));
    (residual * slope, residual.simd_eq(T::ZERO).select(residual, slope))
}

#[inline(always)]
fn huber<S: Simd, T: Element>(y: Vector<S, T>, target: Vector<S, T>, delta: f64) -> Pair<S, T> {
    let slope = math::within::<S, T>(y - target, T::of(delta));
    (slope * slope.mul_add(T::of(-0.5), y - target), slope)
}

#[inline(always)]
fn poisson<S: Simd, T: Element>(y: Vector<S, T>, target: Vector<S, T>) -> Pair<S, T> {
    let rate = math::exp::<S, T>(y);
    (rate - target * y, rate - target)
}

/// Mirrored to a negative logit, so that a confident, right answer keeps its digits.
#[inline(always)]
fn binary_cross_entropy<S: Simd, T: Element>(
    y: Vector<S, T>,
    target: Vector<S, T>,
    smoothing: f64,
) -> Pair<S, T> {
    let target = target.mul_add(T::of(1.0 - smoothing), T::of(smoothing / 2.0));
    let (positive, logit) = (y.simd_gt(T::ZERO), -y.abs());
    let target = positive.select(-target + T::ONE, target);
    let (softplus, sigmoid) = softplus::<S, T>(logit);
    (softplus - logit * target, positive.select(target - sigmoid, sigmoid - target))
}

/// A sample of no weight has no loss and no gradient, even where its outputs overflow.
#[inline(always)]
fn weigh<S: Simd, T: Element>(values: Vector<S, T>, weight: T) -> Vector<S, T> {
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

#[inline(always)]
fn element_wise<S: Simd, T: Element>(
    simd: S,
    scoring: Scoring<'_, T>,
    share: T,
    term: impl Fn(Vector<S, T>, Vector<S, T>) -> Pair<S, T>,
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
                let (value, slope) =
                    term(read(simd, outputs.as_ptr().add(column * outputs.stride())), target);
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
            let (value, slope) = term(load(simd, outputs, at), target);
            total += known.select(value, zero);
            store::<S, T>(weigh(known.select(slope, zero), weight), gradients, at);
        }
        *loss = weigh_total(total, weight);
    }
}

#[inline(always)]
fn cross_entropy<S: Simd, T: Element>(simd: S, smoothing: f64, mut scoring: Scoring<'_, T>) {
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

/// The outputs are the means, then the logarithms of the variances.
#[inline(always)]
fn gaussian<S: Simd, T: Element>(simd: S, scoring: Scoring<'_, T>) {
    let Scoring { outputs, targets, losses, mut gradients } = scoring;
    let (rows, zero) = (targets.rows(), splat(simd, T::ZERO));
    for (column, loss) in losses.iter_mut().enumerate() {
        let (means, log_variances) = outputs.column(column).split_at(rows);
        let gradients = gradients.padded_column(column);
        store::<S, T>(zero, gradients, (2 * rows - 1) / lanes::<S, T>() * lanes::<S, T>());
        let (mean_gradients, variance_gradients) = gradients[..2 * rows].split_at_mut(rows);
        let (mut total, weight) = (zero, *loss * T::of(0.5 / rows as f64));
        for at in starts::<S, T>(rows) {
            let target = load(simd, targets.padded_column(column), at);
            let known = first_lanes::<S, T>(simd, rows - at) & !target.is_nan();
            let (residual, log_variance) = (
                load_partial(simd, &means[at..]) - target,
                load_partial(simd, &log_variances[at..]),
            );
            let pull = residual * math::exp::<S, T>(-log_variance);
            total += known.select(pull.mul_add(residual, log_variance), zero);
            store_partial::<S, T>(
                weigh(known.select(pull + pull, zero), weight),
                &mut mean_gradients[at..],
            );
            let slope = known.select((-pull).mul_add(residual, T::ONE), zero);
            store_partial::<S, T>(weigh(slope, weight), &mut variance_gradients[at..]);
        }
        *loss = weigh_total(total, weight);
    }
}
