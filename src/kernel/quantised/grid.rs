//! The 255 evenly spaced values that a sample is rounded to. They span its values and include zero.

use fearless_simd::prelude::*;

use crate::kernel::vector::{MAX_LANES, keep_first, lanes, load, reduce_each};

/// One fewer than a byte allows, since moving the grid onto zero can cost a step.
const STEPS: f32 = 254.0;
/// A span that is at least this wide has no subnormal step.
const NARROWEST: f32 = 1e-35;

/// A sample's highest and lowest values, lane by lane.
///
/// They are compared as integers, for which NaN lies beyond infinity, so it is never dropped.
#[inline(always)]
pub fn extremes<S: Simd>(simd: S, column: &[f32], rows: usize) -> [S::f32s; 2] {
    let last = (rows - 1) / lanes::<S, f32>() * lanes::<S, f32>();
    let mut extremes = [keep_first::<S, f32>(load(simd, column, last), rows - last); 2];
    for values in column[..last].chunks_exact(lanes::<S, f32>()) {
        let values = load(simd, values, 0);
        extremes = [higher::<S>(extremes[0], values), lower::<S>(extremes[1], values)];
    }
    extremes
}

/// The higher of two values, if either is positive.
#[inline(always)]
fn higher<S: Simd>(a: S::f32s, b: S::f32s) -> S::f32s {
    a.bitcast::<S::i32s>().max(b.bitcast::<S::i32s>()).bitcast()
}

/// The lower of two values, if either is negative.
#[inline(always)]
fn lower<S: Simd>(a: S::f32s, b: S::f32s) -> S::f32s {
    a.bitcast::<S::u32s>().max(b.bitcast::<S::u32s>()).bitcast()
}

/// A grid in each lane. A value's byte is `x * inverse + offset`, rounded down.
pub struct Grids<S: Simd> {
    /// NaN for a sample that is not finite, which makes all its sums NaN.
    pub step: S::f32s,
    pub inverse: S::f32s,
    pub offset: S::f32s,
    /// The byte that stands for zero.
    pub zero: S::i32s,
}

impl<S: Simd> Grids<S> {
    /// For the first `count` samples, a power of two, from their [`extremes`].
    #[inline(always)]
    pub fn new(simd: S, [highs, lows]: [[S::f32s; MAX_LANES]; 2], count: usize) -> Self {
        let splat = |value| S::f32s::splat(simd, value);
        let high =
            higher::<S>(reduce_each::<S, f32>(highs, count, higher::<S>)[0], splat(NARROWEST));
        let low = lower::<S>(reduce_each::<S, f32>(lows, count, lower::<S>)[0], splat(-0.0));
        // The span itself could overflow.
        let step = high * (1.0 / STEPS) - low * (1.0 / STEPS);
        let inverse = splat(1.0) / step;
        let zero = (splat(0.5) - low * inverse).to_int::<S::i32s>();
        Self { step: step * 0.0 + step, inverse, offset: zero.to_float::<S::f32s>() + 0.5, zero }
    }
}
