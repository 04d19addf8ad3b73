//! Between the caller's units and a network's. A scaling is its mean, deviation, lower limit and
//! upper limit, and the limits are in the caller's units.

use fearless_simd::prelude::*;

use super::element::Element;
use super::lanes::Lanes;

#[inline(always)]
pub fn inward<S: Simd, T: Element>(
    outer: Lanes<S, T>,
    [mean, deviation, low, high]: [Lanes<S, T>; 4],
) -> Lanes<S, T> {
    ((outer.at_least(low).at_most(high) - mean) / deviation).flushed()
}

#[inline(always)]
pub fn outward<S: Simd, T: Element>(
    inner: Lanes<S, T>,
    [mean, deviation, low, high]: [Lanes<S, T>; 4],
) -> Lanes<S, T> {
    inner.mul_add(deviation, mean).at_least(low).at_most(high)
}
