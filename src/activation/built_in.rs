//! The built-in element-wise activations. Each entry is all that the crate knows of one, ONNX aside.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use fearless_simd::Simd;

use super::Activation;
use super::define::{Curvature, Derivatives, Suits, activations, apply, public_type};
use crate::kernel::element::Element;
use crate::kernel::lanes::{Lanes, SATURATED, Single};
use crate::kernel::panel::PanelMut;

/// SELU's constants, from Klambauer et al., "Self-Normalizing Neural Networks" (2017).
pub(crate) const SELU_ALPHA: f64 = 1.6732632423543772;
pub(crate) const SELU_SCALE: f64 = 1.0507009873554805;
/// The cubic term of GELU's tanh form, from Hendrycks and Gimpel, "Gaussian Error Linear Units" (2016).
pub(crate) const GELU_CUBIC: f64 = 0.044715;
pub(crate) const SQRT_2_OVER_PI: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

activations! {
    /// `z`, unchanged: a linear layer.
    Identity: identity(z) [Glorot, PiecewiseLinear] {
        straight(z, z.like(1.0))
    }

    /// `max(0, z)`. Its derivative at 0 is 0. Its zeros are skipped, which makes it the fastest choice.
    Relu: relu(z) [He, PiecewiseLinear] {
        straight(z.at_least(0.0), z.if_above(0.0, 1.0, 0.0))
    }

    /// `z` above zero, otherwise `slope * z`, for any finite slope.
    LeakyRelu: leaky_relu(z, slope = 0.01) [He, PiecewiseLinear] {
        let slope = z.if_above(0.0, 1.0, slope);
        straight(z * slope, slope)
    }

    /// `z` held between two limits, which are in order and may be infinite. Its derivative at a limit is 0.
    HardClip: hard_clip(z, low = -1.0, high = 1.0) [Glorot, PiecewiseLinear] {
        straight(z.at_least(low).at_most(high), z.if_above(low, z.if_below(high, 1.0, 0.0), 0.0))
    }

    /// `1 / (1 + e⁻ᶻ)`, within 4 ULP.
    Sigmoid: sigmoid(z) [Glorot, Curved] {
        let y = z.sigmoid();
        let slope = (-y).mul_add(y, y);
        [y, slope, slope * (1.0 - 2.0 * y), slope * (1.0 - 6.0 * slope)]
    }

    /// The hyperbolic tangent, within 6 ULP.
    Tanh: tanh(z) [Glorot, Curved] {
        let y = z.tanh();
        let slope = (-y).mul_add(y, 1.0);
        [y, slope, -2.0 * y * slope, slope * (4.0 - 6.0 * slope)]
    }

    /// `z / (1 + |z|)`, within 2 ULP.
    Softsign: softsign(z) [Glorot, Curved] {
        // An infinite `z` would give NaN.
        let z = z.within(1e30);
        let r = (1.0 + z.abs()).recip();
        [z / (1.0 + z.abs()), r * r, z.if_above(0.0, -2.0, 2.0) * r * r * r, 6.0 * r * r * r * r]
    }

    /// `ln(1 + eᶻ)`, within 5 ULP.
    Softplus: softplus(z) [He, Curved] {
        let e = (-z.abs()).exp();
        let slope = z.if_below(0.0, e, 1.0) / (e + 1.0);
        let bend = e / ((e + 1.0) * (e + 1.0));
        [z.at_least(0.0) + e.ln_1p(), slope, bend, bend * (1.0 - 2.0 * slope)]
    }

    /// `eᶻ`, within 2 ULP. It is infinite from 88.8 on in `f32`, and from 709.8 on in `f64`.
    Exp: exp(z) [Glorot, Curved] {
        [z.exp(); 4]
    }

    /// `z` above zero, otherwise `alpha * (eᶻ - 1)`, for any finite alpha. Within 4 ULP.
    Elu: elu(z, alpha = 1.0) [He, Curved] {
        let below = z.at_most(0.0).exp_m1() * alpha;
        let higher = z.if_above(0.0, 0.0, below + alpha);
        [z.if_above(0.0, z, below), z.if_above(0.0, 1.0, below + alpha), higher, higher]
    }

    /// `1.0507 * elu(z)` with alpha 1.6733, which keeps a layer's mean and variance. Within 4 ULP.
    Selu: selu(z) [LeCun, Curved] {
        let [y, first, second, third] = elu(z, SELU_ALPHA);
        [y * SELU_SCALE, first * SELU_SCALE, second * SELU_SCALE, third * SELU_SCALE]
    }

    /// `z Φ(z)`, where `Φ` is the standard normal distribution function. Within `8 + 2z²` ULP.
    Gelu: gelu(z) [He, Curved] {
        let ((gate, bell), near) = (z.normal_cdf(), z.within(SATURATED));
        let density = bell * (0.5 * SQRT_2_OVER_PI);
        gated(z, [gate, density, -near * density, (near * near - 1.0) * density])
    }

    /// GELU's tanh form, `z (1 + tanh(√(2/π) (z + 0.044715 z³))) / 2`. Within `8 + |z|³` ULP.
    GeluTanh: gelu_tanh(z) [He, Curved] {
        // (1 + tanh u) / 2 is sigmoid(2u), which keeps its digits for negative z.
        let (linear, cubic) = (2.0 * SQRT_2_OVER_PI, 2.0 * SQRT_2_OVER_PI * GELU_CUBIC);
        let square = (z * z).at_most(SATURATED * SATURATED);
        let [s, s1, s2, s3] = sigmoid(z * square.mul_add(cubic, linear));
        let (u1, u2, u3) = (square.mul_add(3.0 * cubic, linear), 6.0 * cubic * z.within(SATURATED), 6.0 * cubic);
        gated(z, [s, s1 * u1, s2 * u1 * u1 + s1 * u2, s3 * u1 * u1 * u1 + 3.0 * s2 * u1 * u2 + s1 * u3])
    }

    /// `z * sigmoid(z)`, also called swish. Within 5 ULP.
    Silu: silu(z) [He, Curved] {
        gated(z, sigmoid(z))
    }

    /// `z * clip(z + 3, 0, 6) / 6`, within 4 ULP.
    HardSwish: hard_swish(z) [He, Curved] {
        let [gate, slope, ..] = hard_clip(z + 3.0, 0.0, 6.0);
        gated(z, straight(gate / 6.0, slope / 6.0))
    }

    /// `z * tanh(softplus(z))`, within 8 ULP.
    Mish: mish(z) [He, Curved] {
        // tanh(softplus z) = n / (n + 2), with n = eᶻ (eᶻ + 2).
        let e = z.at_most(SATURATED / 2.0).exp();
        let n = e * (e + 2.0);
        let inverse = (n + 2.0).recip();
        let gate = n * inverse;
        let slope = z.if_above(SATURATED / 2.0, 0.0, (e * inverse) * (e + 1.0) * (inverse * 4.0));
        // The slope of the gate grows at this rate, which has this slope of its own.
        let s = e / (e + 1.0);
        let (rate, change) = (1.0 - s - 2.0 * gate * s, -2.0 * slope * s - s * (1.0 - s) * (1.0 + 2.0 * gate));
        gated(z, [gate, slope, slope * rate, slope * (rate * rate + change)])
    }

    /// `sin(frequency * z)`, for any finite frequency. Within 2 ULP of 1.
    Sine: sine(z, frequency = 1.0) [Siren, Curved] {
        let ((sine, cosine), square) = ((z * frequency).sin_cos(), frequency * frequency);
        [sine, cosine * frequency, sine * -square, cosine * (-square * frequency)]
    }
}

/// A function that has no derivatives past its slope.
#[inline(always)]
fn straight<S: Simd, T: Element>(value: Lanes<S, T>, slope: Lanes<S, T>) -> Derivatives<S, T> {
    [value, slope, slope.like(0.0), slope.like(0.0)]
}

/// `z gate(z)`, by the product rule. An infinite `z` times a vanished factor counts as zero.
#[inline(always)]
fn gated<S: Simd, T: Element>(
    z: Lanes<S, T>,
    [g, g1, g2, g3]: Derivatives<S, T>,
) -> Derivatives<S, T> {
    let (twice, thrice) = (2.0 * g1, 3.0 * g2);
    [
        g.if_zero(g, z * g),
        g1.if_zero(g, z.mul_add(g1, g)),
        g2.if_zero(twice, z.mul_add(g2, twice)),
        g3.if_zero(thrice, z.mul_add(g3, thrice)),
    ]
}

impl Function {
    /// The value and the derivatives at one sum. They are NaN if the parameters are out of range,
    /// so that a wrapper around a built-in fails as loudly as the built-in would.
    pub(crate) fn at(self, z: f64) -> [f64; 4] {
        let is_valid = match self {
            Self::HardClip { low, high } => {
                low <= high && low < f64::INFINITY && high > f64::NEG_INFINITY
            }
            _ => self.parameters().all(|(_, value)| value.is_finite()),
        };
        if is_valid && !z.is_nan() {
            self.evaluate(Single::new(z)).map(Single::get)
        } else {
            [f64::NAN; 4]
        }
    }
}
