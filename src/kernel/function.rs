//! The built-in element-wise activations, each beside its derivative.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use fearless_simd::prelude::*;

use super::element::Element;
use super::math::{self, SATURATED};
use super::panel::PanelMut;
use super::vector::{Vector, at_least, at_most, first_lanes, lanes, outlined, read, splat, write};

/// SELU's constants, from Klambauer et al., "Self-Normalizing Neural Networks" (2017).
pub const SELU_ALPHA: f64 = 1.6732632423543772;
pub const SELU_SCALE: f64 = 1.0507009873554805;
/// The cubic term of GELU's tanh form, from Hendrycks and Gimpel, "Gaussian Error Linear Units" (2016).
pub const GELU_CUBIC: f64 = 0.044715;
pub const SQRT_2_OVER_PI: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

/// A built-in element-wise activation with its parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Identity,
    Relu,
    LeakyRelu { slope: f64 },
    Sigmoid,
    Tanh,
    Softplus,
    Elu { alpha: f64 },
    Selu,
    Gelu,
    GeluTanh,
    Silu,
    Mish,
    Sine { frequency: f64 },
    HardClip { low: f64, high: f64 },
}

impl Function {
    /// The value and the derivative at `z`. Whichever the caller drops is never computed.
    #[inline(always)]
    pub fn evaluate<S: Simd, T: Element>(self, z: Vector<S, T>) -> (Vector<S, T>, Vector<S, T>) {
        let simd = z.token();
        let (zero, one) = (splat(simd, T::ZERO), splat(simd, T::ONE));
        match self {
            Self::Identity => (z, one),
            Self::Relu => (at_least::<S, T>(z, zero), z.simd_le(zero).select(zero, one)),
            Self::LeakyRelu { slope } => {
                let slope = z.simd_gt(zero).select(one, splat(simd, T::of(slope)));
                (z * slope, slope)
            }
            Self::Sigmoid => sigmoid::<S, T>(z),
            Self::Tanh => {
                let y = math::tanh::<S, T>(z);
                (y, (-y).mul_add(y, one))
            }
            Self::Softplus => (softplus::<S, T>(z), sigmoid::<S, T>(z).0),
            Self::Elu { alpha } => elu::<S, T>(z, alpha, 1.0),
            Self::Selu => elu::<S, T>(z, SELU_ALPHA, SELU_SCALE),
            Self::Gelu => {
                let (gate, bell) = math::normal_cdf::<S, T>(z);
                gated::<S, T>(z, gate, bell * T::of(0.5 * SQRT_2_OVER_PI))
            }
            Self::GeluTanh => {
                // (1 + tanh u) / 2 is sigmoid(2u), which keeps its digits for negative z.
                let (linear, cubic) = (2.0 * SQRT_2_OVER_PI, 2.0 * SQRT_2_OVER_PI * GELU_CUBIC);
                let square = at_most::<S, T>(z * z, splat(simd, T::of(SATURATED * SATURATED)));
                let (gate, slope) =
                    sigmoid::<S, T>(z * square.mul_add(T::of(cubic), T::of(linear)));
                gated::<S, T>(z, gate, slope * square.mul_add(T::of(3.0 * cubic), T::of(linear)))
            }
            Self::Silu => {
                let (gate, slope) = sigmoid::<S, T>(z);
                gated::<S, T>(z, gate, slope)
            }
            Self::Mish => {
                // tanh(softplus z) = n / (n + 2), with n = eᶻ (eᶻ + 2).
                let e = math::exp::<S, T>(at_most::<S, T>(z, splat(simd, T::of(SATURATED / 2.0))));
                let n = e * (e + T::of(2.0));
                let inverse = one / (n + T::of(2.0));
                let slope = (e * inverse) * (e + one) * (inverse * T::of(4.0));
                gated::<S, T>(z, n * inverse, z.simd_gt(T::of(SATURATED / 2.0)).select(zero, slope))
            }
            Self::Sine { frequency } => {
                let (sine, cosine) = math::sin_cos::<S, T>(z * T::of(frequency));
                (sine, cosine * T::of(frequency))
            }
            Self::HardClip { low, high } => {
                let (low, high) = (splat(simd, T::of(low)), splat(simd, T::of(high)));
                let y = at_most::<S, T>(at_least::<S, T>(z, low), high);
                (y, (z.simd_le(low) | z.simd_ge(high)).select(zero, one))
            }
        }
    }
}

/// The logistic function and its derivative, from an exponential that cannot overflow.
#[inline(always)]
pub fn sigmoid<S: Simd, T: Element>(z: Vector<S, T>) -> (Vector<S, T>, Vector<S, T>) {
    let e = math::exp::<S, T>(-z.abs());
    let upper = (e + T::ONE).recip();
    let lower = e * upper;
    (z.simd_lt(T::ZERO).select(lower, upper), lower * upper)
}

#[inline(always)]
pub fn softplus<S: Simd, T: Element>(z: Vector<S, T>) -> Vector<S, T> {
    at_least::<S, T>(z, splat(z.token(), T::ZERO))
        + math::ln_1p::<S, T>(math::exp::<S, T>(-z.abs()))
}

#[inline(always)]
fn elu<S: Simd, T: Element>(
    z: Vector<S, T>,
    alpha: f64,
    scale: f64,
) -> (Vector<S, T>, Vector<S, T>) {
    let (simd, positive) = (z.token(), z.simd_gt(T::ZERO));
    let below =
        math::exp_m1::<S, T>(at_most::<S, T>(z, splat(simd, T::ZERO))) * T::of(alpha * scale);
    let slope = positive.select(splat(simd, T::of(scale)), below + T::of(alpha * scale));
    (positive.select(z * T::of(scale), below), slope)
}

/// `z gate(z)` and its derivative. An infinite `z` times a vanished factor counts as zero.
#[inline(always)]
fn gated<S: Simd, T: Element>(
    z: Vector<S, T>,
    gate: Vector<S, T>,
    slope: Vector<S, T>,
) -> (Vector<S, T>, Vector<S, T>) {
    (
        gate.simd_eq(T::ZERO).select(gate, z * gate),
        slope.simd_eq(T::ZERO).select(gate, z.mul_add(slope, gate)),
    )
}

/// Replaces each sum by its activation, and writes the derivatives to `slopes` if given.
#[inline(always)]
pub fn activate<S: Simd, T: Element>(
    simd: S,
    function: &Function,
    values: PanelMut<'_, T>,
    slopes: Option<PanelMut<'_, T>>,
) {
    // Each arm rebuilds its variant, so that the match in `evaluate` folds out of the loop.
    macro_rules! specialise {
        ($($variant:ident $({ $($field:ident),* })?),*) => {
            match *function {
                $(Function::$variant $({ $($field),* })? => outlined(
                    simd,
                    #[inline(always)]
                    move || sweep(simd, Function::$variant $({ $($field),* })?, values, slopes),
                ),)*
            }
        };
    }
    specialise!(
        Identity,
        Relu,
        LeakyRelu { slope },
        Sigmoid,
        Tanh,
        Softplus,
        Elu { alpha },
        Selu,
        Gelu,
        GeluTanh,
        Silu,
        Mish,
        Sine { frequency },
        HardClip { low, high }
    );
}

#[inline(always)]
fn sweep<S: Simd, T: Element>(
    simd: S,
    function: Function,
    mut values: PanelMut<'_, T>,
    slopes: Option<PanelMut<'_, T>>,
) {
    let (rows, columns, stride) = (values.rows(), values.columns(), values.stride());
    let (zero, values) = (splat(simd, T::ZERO), values.as_mut_ptr());
    let slopes = slopes.map(|mut slopes| {
        assert!((slopes.rows(), slopes.columns(), slopes.stride()) == (rows, columns, stride));
        slopes.as_mut_ptr()
    });
    // The padding is zeroed, since most activations are not zero at zero.
    macro_rules! each_vector {
        (|$at:ident, $real:ident| $body:expr) => {
            for column in 0..columns {
                for vector in 0..rows.div_ceil(lanes::<S, T>()) {
                    let row = vector * lanes::<S, T>();
                    let ($at, $real) =
                        (column * stride + row, first_lanes::<S, T>(simd, rows - row));
                    // SAFETY: the vector starts within a padded column of either panel.
                    unsafe { $body }
                }
            }
        };
    }
    match slopes {
        None => each_vector!(|at, real| {
            let (y, _) = function.evaluate::<S, T>(read(simd, values.add(at)));
            write::<S, T>(real.select(y, zero), values.add(at));
        }),
        Some(slopes) => each_vector!(|at, real| {
            let (y, slope) = function.evaluate::<S, T>(read(simd, values.add(at)));
            write::<S, T>(real.select(y, zero), values.add(at));
            write::<S, T>(real.select(slope, zero), slopes.add(at));
        }),
    }
}
