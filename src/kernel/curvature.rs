//! Second derivatives of the built-in element-wise activations.

use fearless_simd::prelude::*;

use super::element::Element;
use super::function::{Function, GELU_CUBIC, SQRT_2_OVER_PI, elu, selu, sigmoid, softplus, tanh};
use super::level::{Baseline, baseline};
use super::math;
use super::panel::{Panel, PanelMut};
use super::vector::{Vector, at_least, at_most, keep_first, load, splat, starts, store};

/// Every gate has long been flat here, and the fifth power of this still fits an `f32`.
const FLAT: f64 = 1e4;

#[inline(always)]
fn second_derivative<S: Simd, T: Element>(function: Function, z: Vector<S, T>) -> Vector<S, T> {
    let simd = z.token();
    let (zero, one, two) = (splat(simd, T::ZERO), splat(simd, T::ONE), splat(simd, T::of(2.0)));
    // For z g(z) it is 2 g' + z g'', where an infinite z must not meet a vanished factor.
    let flat = splat(simd, T::of(FLAT));
    let near = at_most::<S, T>(at_least::<S, T>(z, -flat), flat);
    match function {
        Function::Identity
        | Function::Relu
        | Function::LeakyRelu { .. }
        | Function::HardClip { .. } => z.is_nan().select(z, zero),
        Function::Sigmoid => {
            let (y, slope) = sigmoid::<S, T>(z);
            slope * (one - two * y)
        }
        Function::Tanh => {
            let (y, slope) = tanh::<S, T>(z);
            -two * y * slope
        }
        Function::Softplus => sigmoid::<S, T>(z).1,
        Function::Elu { alpha } => z.simd_gt(zero).select(zero, elu::<S, T>(z, alpha).1),
        Function::Selu => z.simd_gt(zero).select(zero, selu::<S, T>(z).1),
        Function::Gelu => {
            math::normal_cdf::<S, T>(near).1 * T::of(0.5 * SQRT_2_OVER_PI) * (two - near * near)
        }
        Function::GeluTanh => {
            let (linear, cubic) = (2.0 * SQRT_2_OVER_PI, 2.0 * SQRT_2_OVER_PI * GELU_CUBIC);
            let cubic = near * near * T::of(cubic);
            let (gate, slope) = sigmoid::<S, T>(near * (cubic + T::of(linear)));
            let rate = cubic.mul_add(T::of(3.0), T::of(linear));
            slope * (two * rate + near * (one - two * gate) * rate * rate + cubic * T::of(6.0))
        }
        Function::Silu => {
            let (gate, slope) = sigmoid::<S, T>(near);
            slope * (two + near * (one - two * gate))
        }
        Function::Mish => {
            let (gate, slope) = tanh::<S, T>(softplus::<S, T>(near).0);
            let rate = sigmoid::<S, T>(near).0;
            slope * rate * (two + near * (one - rate - two * gate * rate))
        }
        Function::Sine { frequency } => {
            math::sin_cos::<S, T>(z * T::of(frequency)).0 * T::of(-frequency * frequency)
        }
    }
}

/// Writes the second derivative of `function` at each of `sums`.
#[inline(always)]
pub fn curvatures<S: Simd, T: Element>(
    simd: S,
    function: &Function,
    sums: Panel<'_, T>,
    mut to: PanelMut<'_, T>,
) {
    for column in 0..sums.columns() {
        let (from, to) = (sums.padded_column(column), to.padded_column(column));
        for at in starts::<S, T>(sums.rows()) {
            let curvature = second_derivative::<S, T>(*function, load(simd, from, at));
            store::<S, T>(keep_first::<S, T>(curvature, sums.rows() - at), to, at);
        }
    }
}

/// The second derivative of `function` at a single value.
pub fn curvature_at(function: Function, z: f64) -> f64 {
    second_derivative::<Baseline, f64>(function, splat(baseline(), z))[0]
}
