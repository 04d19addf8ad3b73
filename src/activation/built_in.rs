//! The built-in element-wise activations. Their formulas are in the kernel.

use super::Activation;
use crate::kernel::{curvature::curvature_at, function::Function, scalar};

/// `z`, unchanged: a linear layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity;

/// `max(0, z)`. Its derivative at 0 is 0. Its zeros are skipped, which makes it the fastest choice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Relu;

/// `z` above zero, otherwise `slope * z`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LeakyRelu {
    slope: f64,
}

/// `1 / (1 + e⁻ᶻ)`, within 4 ULP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sigmoid;

/// The hyperbolic tangent, within 6 ULP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tanh;

/// `ln(1 + eᶻ)`, within 5 ULP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Softplus;

/// `z` above zero, otherwise `alpha * (eᶻ - 1)`, within 4 ULP.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Elu {
    alpha: f64,
}

/// `1.0507 * elu(z)` with alpha 1.6733, which keeps a layer's mean and variance. Within 4 ULP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Selu;

/// `z Φ(z)`, where `Φ` is the standard normal distribution function. Within `8 + 2z²` ULP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gelu;

/// GELU's tanh form, `z (1 + tanh(√(2/π) (z + 0.044715 z³))) / 2`. Within `8 + |z|³` ULP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GeluTanh;

/// `z * sigmoid(z)`, also called swish. Within 5 ULP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Silu;

/// `z * tanh(softplus(z))`, within 8 ULP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mish;

/// `sin(frequency * z)`, within 2 ULP of 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sine {
    frequency: f64,
}

/// `z` held between two limits. Its derivative at a limit is 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HardClip {
    low: f64,
    high: f64,
}

macro_rules! with_parameters {
    ($($kind:ident($($field:ident = $default:expr),+) $doc:literal;)*) => {$(
        impl $kind {
            #[doc = $doc]
            pub const fn new($($field: f64),+) -> Self {
                Self { $($field),+ }
            }
        }

        impl Default for $kind {
            fn default() -> Self {
                Self::new($($default),+)
            }
        }
    )*};
}

with_parameters! {
    LeakyRelu(slope = 0.01) "Takes any finite slope. The default is 0.01.";
    Elu(alpha = 1.0) "Takes any finite alpha. The default is 1.";
    Sine(frequency = 1.0) "Takes any finite frequency. The default is 1.";
    HardClip(low = -1.0, high = 1.0) "Takes limits in order; either may be infinite. The default is -1 and 1.";
}

macro_rules! activations {
    ($($kind:ident $({ $($field:ident),+ })? = $name:literal,)*) => {
        $(impl Activation for $kind {
            fn value(&self, z: f64) -> f64 {
                scalar::evaluate(Function::from(*self), z).0
            }

            fn derivative(&self, z: f64, _y: f64) -> f64 {
                scalar::evaluate(Function::from(*self), z).1
            }

            fn second_derivative(&self, z: f64, _y: f64) -> Option<f64> {
                Some(curvature_at(Function::from(*self), z))
            }

            fn name(&self) -> &str {
                $name
            }

            fn function(&self) -> Option<Function> {
                Some(Function::from(*self))
            }
        }

        #[doc(hidden)]
        impl From<$kind> for Function {
            #[inline(always)]
            fn from($kind { $($($field),+)? }: $kind) -> Self {
                Self::$kind $({ $($field),+ })?
            }
        })*

        /// Each built-in with its default parameters, by name.
        #[cfg(feature = "alloc")]
        pub(crate) fn by_name() -> impl Iterator<Item = (&'static str, Function)> {
            [$(($name, Function::from(<$kind>::default()))),*].into_iter()
        }

        #[cfg(feature = "alloc")]
        pub(crate) fn name_of(function: Function) -> &'static str {
            match function {
                $(Function::$kind { .. } => $name,)*
            }
        }
    };
}

activations! {
    Identity = "identity",
    Relu = "relu",
    LeakyRelu { slope } = "leaky_relu",
    Sigmoid = "sigmoid",
    Tanh = "tanh",
    Softplus = "softplus",
    Elu { alpha } = "elu",
    Selu = "selu",
    Gelu = "gelu",
    GeluTanh = "gelu_tanh",
    Silu = "silu",
    Mish = "mish",
    Sine { frequency } = "sine",
    HardClip { low, high } = "hard_clip",
}
