//! The 255 evenly spaced values that a sample is rounded to. They span its values and include zero.

use fearless_simd::prelude::*;

use crate::kernel::vector::{MAX_LANES, keep_first, lanes, read, reduce_each, starts};

/// One fewer than a byte allows, since moving the grid onto zero can cost a step.
const STEPS: f32 = 254.0;
/// A span that is at least this wide has no subnormal step.
const NARROWEST: f32 = 1e-35;

/// The highest and the lowest values of `N` padded samples that lie `stride` apart, lane by lane.
///
/// They are compared as integers, for which NaN lies beyond infinity, so it is never dropped.
#[inline(always)]
pub fn extremes<S: Simd, const N: usize>(
    simd: S,
    values: &[f32],
    rows: usize,
    stride: usize,
) -> [[S::f32s; N]; 2] {
    let last = (rows - 1) / lanes::<S, f32>() * lanes::<S, f32>();
    let values = values[..(N - 1) * stride + last + lanes::<S, f32>()].as_ptr();
    let mut highs = [S::f32s::splat(simd, 0.0); N];
    // SAFETY: the slice was just cut to end with the last sample's last vector.
    unsafe {
        for n in 0..N {
            highs[n] = keep_first::<S, f32>(read(simd, values.add(n * stride + last)), rows - last);
        }
        let mut lows = highs;
        for at in starts::<S, f32>(last) {
            for n in 0..N {
                let vector = read(simd, values.add(n * stride + at));
                (highs[n], lows[n]) = (higher::<S>(highs[n], vector), lower::<S>(lows[n], vector));
            }
        }
        [highs, lows]
    }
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
