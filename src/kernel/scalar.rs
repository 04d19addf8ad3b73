//! The vector formulas on a single value, so that the plug-in traits need no second copy of them.

use super::function::Function;
use super::level::{Baseline, baseline};
use super::vector::splat;

/// The value and the derivative of `function` at `z`.
pub fn evaluate(function: Function, z: f64) -> (f64, f64) {
    let (value, slope) = function.evaluate::<Baseline, f64>(splat(baseline(), z));
    (value[0], slope[0])
}
