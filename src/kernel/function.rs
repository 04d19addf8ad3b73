//! The built-in element-wise activations, each beside its derivative.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use core::{marker::PhantomData, ptr::NonNull};

use fearless_simd::prelude::*;

use super::element::Element;
use super::math::{self, SATURATED};
use super::panel::PanelMut;
use super::vector::{
    Vector, at_least, at_most, keep_first, lanes, outlined, read, splat, starts, write,
};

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

/// A value and its derivative. Whichever a caller drops is never computed.
pub type Pair<S, T> = (Vector<S, T>, Vector<S, T>);

/// Ties each variant to its formula. A sweep names one formula, rather than matching inside its
/// loop: inlining all of them into every sweep would triple the time to compile the crate.
macro_rules! formulas {
    ($($variant:ident $({ $($field:ident),* })? => $formula:ident,)*) => {
        impl Function {
            /// The value and the derivative at `z`.
            #[inline(always)]
            pub fn evaluate<S: Simd, T: Element>(self, z: Vector<S, T>) -> Pair<S, T> {
                match self {
                    $(Self::$variant $({ $($field),* })? => $formula::<S, T>(z $($(, $field)*)?),)*
                }
            }
        }

        /// Replaces each sum by its activation, and writes the derivatives to `slopes` if given.
        #[inline(always)]
        pub fn activate<S: Simd, T: Element>(simd: S, function: &Function, values: &mut PanelMut<'_, T>, mut slopes: Option<&mut PanelMut<'_, T>>) {
            let runs = &Runs::new::<S>(values, slopes.as_deref_mut());
            match *function {
                $(Function::$variant $({ $($field),* })? => outlined(
                    simd,
                    #[inline(always)]
                    move || runs.sweep(simd, #[inline(always)] |z| $formula::<S, T>(z $($(, $field)*)?)),
                ),)*
            }
            // Most activations are not zero at zero.
            clear_padding(simd, values);
            if let Some(slopes) = slopes {
                clear_padding(simd, slopes);
            }
        }
    };
}

formulas! {
    Identity => identity,
    Relu => relu,
    LeakyRelu { slope } => leaky_relu,
    Sigmoid => sigmoid,
    Tanh => tanh,
    Softplus => softplus,
    Elu { alpha } => elu,
    Selu => selu,
    Gelu => gelu,
    GeluTanh => gelu_tanh,
    Silu => silu,
    Mish => mish,
    Sine { frequency } => sine,
    HardClip { low, high } => hard_clip,
}

#[inline(always)]
pub fn identity<S: Simd, T: Element>(z: Vector<S, T>) -> Pair<S, T> {
    (z, splat(z.token(), T::ONE))
}

#[inline(always)]
pub fn relu<S: Simd, T: Element>(z: Vector<S, T>) -> Pair<S, T> {
    let zero = splat(z.token(), T::ZERO);
    (at_least::<S, T>(z, zero), z.simd_gt(zero).select(splat(z.token(), T::ONE), zero))
}

#[inline(always)]
pub fn leaky_relu<S: Simd, T: Element>(z: Vector<S, T>, slope: f64) -> Pair<S, T> {
    let slope = z.simd_gt(T::ZERO).select(splat(z.token(), T::ONE), splat(z.token(), T::of(slope)));
    (z * slope, slope)
}

#[inline(always)]
pub fn sigmoid<S: Simd, T: Element>(z: Vector<S, T>) -> Pair<S, T> {
    let y = math::one_plus_exp::<S, T>(-z).recip();
    (y, (-y).mul_add(y, y))
}

#[inline(always)]
pub fn tanh<S: Simd, T: Element>(z: Vector<S, T>) -> Pair<S, T> {
    let y = math::tanh::<S, T>(z);
    (y, (-y).mul_add(y, T::ONE))
}

#[inline(always)]
pub fn softplus<S: Simd, T: Element>(z: Vector<S, T>) -> Pair<S, T> {
    let e = math::exp::<S, T>(-z.abs());
    let slope = z.simd_lt(T::ZERO).select(e, splat(z.token(), T::ONE)) / (e + T::ONE);
    (relu::<S, T>(z).0 + math::ln_1p::<S, T>(e), slope)
}

#[inline(always)]
pub fn elu<S: Simd, T: Element>(z: Vector<S, T>, alpha: f64) -> Pair<S, T> {
    let (simd, positive) = (z.token(), z.simd_gt(T::ZERO));
    let below = math::exp_m1::<S, T>(at_most::<S, T>(z, splat(simd, T::ZERO))) * T::of(alpha);
    (positive.select(z, below), positive.select(splat(simd, T::ONE), below + T::of(alpha)))
}

#[inline(always)]
pub fn selu<S: Simd, T: Element>(z: Vector<S, T>) -> Pair<S, T> {
    let (y, slope) = elu::<S, T>(z, SELU_ALPHA);
    (y * T::of(SELU_SCALE), slope * T::of(SELU_SCALE))
}

#[inline(always)]
pub fn gelu<S: Simd, T: Element>(z: Vector<S, T>) -> Pair<S, T> {
    let (gate, bell) = math::normal_cdf::<S, T>(z);
    gated::<S, T>(z, gate, bell * T::of(0.5 * SQRT_2_OVER_PI))
}

/// (1 + tanh u) / 2 is sigmoid(2u), which keeps its digits for negative z.
#[inline(always)]
pub fn gelu_tanh<S: Simd, T: Element>(z: Vector<S, T>) -> Pair<S, T> {
    let (linear, cubic) = (2.0 * SQRT_2_OVER_PI, 2.0 * SQRT_2_OVER_PI * GELU_CUBIC);
    let square = at_most::<S, T>(z * z, splat(z.token(), T::of(SATURATED * SATURATED)));
    let (gate, slope) = sigmoid::<S, T>(z * square.mul_add(T::of(cubic), T::of(linear)));
    gated::<S, T>(z, gate, slope * square.mul_add(T::of(3.0 * cubic), T::of(linear)))
}

#[inline(always)]
pub fn silu<S: Simd, T: Element>(z: Vector<S, T>) -> Pair<S, T> {
    let (gate, slope) = sigmoid::<S, T>(z);
    gated::<S, T>(z, gate, slope)
}

/// tanh(softplus z) = n / (n + 2), with n = eᶻ (eᶻ + 2).
#[inline(always)]
pub fn mish<S: Simd, T: Element>(z: Vector<S, T>) -> Pair<S, T> {
    let (zero, flat) = (splat(z.token(), T::ZERO), splat(z.token(), T::of(SATURATED / 2.0)));
    let e = math::exp::<S, T>(at_most::<S, T>(z, flat));
    let n = e * (e + T::of(2.0));
    let inverse = (n + T::of(2.0)).recip();
    let slope = (e * inverse) * (e + T::ONE) * (inverse * T::of(4.0));
    gated::<S, T>(z, n * inverse, z.simd_gt(flat).select(zero, slope))
}

#[inline(always)]
pub fn sine<S: Simd, T: Element>(z: Vector<S, T>, frequency: f64) -> Pair<S, T> {
    let (sine, cosine) = math::sin_cos::<S, T>(z * T::of(frequency));
    (sine, cosine * T::of(frequency))
}

#[inline(always)]
pub fn hard_clip<S: Simd, T: Element>(z: Vector<S, T>, low: f64, high: f64) -> Pair<S, T> {
    let simd = z.token();
    let (low, high) = (splat(simd, T::of(low)), splat(simd, T::of(high)));
    let slope =
        (z.simd_gt(low) & z.simd_lt(high)).select(splat(simd, T::ONE), splat(simd, T::ZERO));
    (at_most::<S, T>(at_least::<S, T>(z, low), high), slope)
}

/// `z gate(z)` and its derivative. An infinite `z` times a vanished factor counts as zero.
#[inline(always)]
fn gated<S: Simd, T: Element>(
    z: Vector<S, T>,
    gate: Vector<S, T>,
    slope: Vector<S, T>,
) -> Pair<S, T> {
    (
        gate.simd_eq(T::ZERO).select(gate, z * gate),
        slope.simd_eq(T::ZERO).select(gate, z.mul_add(slope, gate)),
    )
}

/// The vectors of a panel and of its slopes, in as few unbroken runs as they allow.
struct Runs<'a, T> {
    values: *mut T,
    slopes: Option<NonNull<T>>,
    count: usize,
    len: usize,
    stride: usize,
    borrow: PhantomData<&'a mut T>,
}

impl<'a, T: Element> Runs<'a, T> {
    #[inline(always)]
    fn new<S: Simd>(
        values: &'a mut PanelMut<'_, T>,
        slopes: Option<&'a mut PanelMut<'_, T>>,
    ) -> Self {
        let (rows, columns, stride) = (values.rows(), values.columns(), values.stride());
        let slopes = slopes.and_then(|slopes| {
            assert!((slopes.rows(), slopes.columns(), slopes.stride()) == (rows, columns, stride));
            NonNull::new(slopes.as_mut_ptr())
        });
        let unbroken = rows.next_multiple_of(lanes::<S, T>()) == stride;
        let (count, len) = if unbroken { (1, columns * stride) } else { (columns, rows) };
        Self { values: values.as_mut_ptr(), slopes, count, len, stride, borrow: PhantomData }
    }

    #[inline(always)]
    fn sweep<S: Simd>(&self, simd: S, formula: impl Fn(Vector<S, T>) -> Pair<S, T>) {
        let Self { values, slopes, count, len, stride, .. } = *self;
        macro_rules! each_vector {
            (|$at:ident| $body:expr) => {
                for run in 0..count {
                    for at in starts::<S, T>(len) {
                        let $at = run * stride + at;
                        // SAFETY: the vector starts within a padded column of either panel.
                        unsafe { $body }
                    }
                }
            };
        }
        match slopes {
            None => each_vector!(|at| {
                write::<S, T>(formula(read(simd, values.add(at))).0, values.add(at));
            }),
            Some(slopes) => each_vector!(|at| {
                let (y, slope) = formula(read(simd, values.add(at)));
                write::<S, T>(y, values.add(at));
                write::<S, T>(slope, slopes.as_ptr().add(at));
            }),
        }
    }
}

/// Zeroes the lanes past the last row.
#[inline(always)]
fn clear_padding<S: Simd, T: Element>(simd: S, panel: &mut PanelMut<'_, T>) {
    let (real, stride) = (panel.rows() % lanes::<S, T>(), panel.stride());
    if real > 0 {
        let last = panel.as_mut_ptr().wrapping_add(panel.rows() - real);
        for column in 0..panel.columns() {
            // SAFETY: the vector starts within a padded column.
            unsafe {
                let last = last.add(column * stride);
                write::<S, T>(keep_first::<S, T>(read(simd, last), real), last);
            }
        }
    }
}
