//! The vector formulas on a single value, so that the plug-in traits need no second copy of them.

use fearless_simd::{Level, prelude::*};

use super::function::Function;
use super::vector::splat;

/// The value and the derivative of `function` at `z`.
pub fn evaluate(function: Function, z: f64) -> (f64, f64) {
    #[inline(always)]
    fn first_lane<S: Simd>(simd: S, function: Function, z: f64) -> (f64, f64) {
        let (value, slope) = function.evaluate::<S, f64>(splat(simd, z));
        (value[0], slope[0])
    }
    fearless_simd::dispatch!(Level::baseline(), simd => first_lane(simd, function, z))
}
