//! Any activation as one value, the two softmaxes included.

use alloc::sync::Arc;
use core::{fmt, str::FromStr};

use super::{Activation, by_name, name_of};
use crate::error::{Allowed, Error, Result};
use crate::kernel::function::Function;
use crate::kernel::scalar;
use crate::kernel::stage::{Custom, Response};

/// Turns a sample's sums into probabilities that add up to 1. Valid on the last layer only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Softmax;

/// The logarithm of [`Softmax`]. Valid on the last layer only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogSoftmax;

/// A layer's activation, whatever its type. Use it to choose one at run time.
///
/// Built-ins are equal if their parameters are. Users' own activations are equal if they have the
/// same name, and the same values at 48 sums of all sizes.
///
/// ```
/// use perceptra::prelude::*;
///
/// let chosen: AnyActivation = "leaky_relu".parse()?;
/// assert_eq!(chosen, LeakyRelu::new(0.01).into());
/// assert_eq!(chosen.to_string(), "leaky_relu(0.01)");
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct AnyActivation {
    response: Response,
    custom: Option<Arc<dyn Activation>>,
}

impl AnyActivation {
    /// The name without parameters, such as `"relu"` or `"log_softmax"`.
    pub fn name(&self) -> &str {
        match self.response {
            Response::BuiltIn(function) => name_of(function),
            Response::Softmax { log: false } => "softmax",
            Response::Softmax { log: true } => "log_softmax",
            Response::Custom(_) => self.custom.as_deref().map_or("", Activation::name),
        }
    }

    pub(crate) fn response(&self) -> &Response {
        &self.response
    }

    /// The built-in element-wise function, if it is one.
    pub(crate) fn function(&self) -> Option<Function> {
        match self.response {
            Response::BuiltIn(function) => Some(function),
            _ => None,
        }
    }

    /// The user's own activation, if it is one.
    pub(crate) fn custom(&self) -> Option<&dyn Activation> {
        self.custom.as_deref()
    }

    pub(crate) fn is_softmax(&self) -> bool {
        matches!(self.response, Response::Softmax { .. })
    }

    /// Whether the outputs can be as low and as high as these two values.
    pub(crate) fn reaches(&self, [low, high]: [f64; 2]) -> bool {
        let value = |z| match (self.function(), self.custom()) {
            (Some(function), _) => scalar::evaluate(function, z).0,
            (_, Some(custom)) => custom.value(z),
            // The outputs of a softmax all have one sign.
            _ => f64::NAN,
        };
        probes().into_iter().any(|z| value(z) <= low)
            && probes().into_iter().any(|z| value(z) >= high)
    }

    pub(crate) fn built_in(response: Response) -> Self {
        Self { response, custom: None }
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.function() {
            Some(Function::LeakyRelu { slope }) => {
                Allowed::Finite.check("leaky ReLU's slope", slope)
            }
            Some(Function::Elu { alpha }) => Allowed::Finite.check("ELU's alpha", alpha),
            Some(Function::Sine { frequency }) => {
                Allowed::Finite.check("the sine's frequency", frequency)
            }
            Some(Function::HardClip { low, high }) => check_limits(low, high),
            _ => {
                let parameters = self.custom().map(Activation::parameters).unwrap_or_default();
                parameters
                    .into_iter()
                    .try_for_each(|value| Allowed::Finite.check("an activation's parameter", value))
            }
        }
    }
}

/// Sums of both signs, from 0.001 to 8,389 in size. Model files hold values at them, so they
/// must never change.
fn probes() -> [f64; 48] {
    core::array::from_fn(|at| f64::from(1 << (at / 2)) * if at % 2 == 0 { 1e-3 } else { -1e-3 })
}

/// What tells two of a user's activations apart, whether or not they declare their parameters.
pub(crate) fn fingerprint(activation: &dyn Activation) -> [f64; 48] {
    probes().map(|z| activation.value(z))
}

/// Limits must be in order and leave some finite value between them.
pub(crate) fn check_limits(low: f64, high: f64) -> Result<()> {
    if low.is_nan() || low == f64::INFINITY {
        Err(Error::InvalidSetting { name: "a lower limit", expected: "finite or -inf", value: low })
    } else if high.is_nan() || high < low || high == f64::NEG_INFINITY {
        Err(Error::InvalidSetting {
            name: "an upper limit",
            expected: "at least the lower limit",
            value: high,
        })
    } else {
        Ok(())
    }
}

impl<A: Activation> Custom for A {
    fn apply(&self, values: &mut [f64], slopes: Option<&mut [f64]>) {
        match slopes {
            None => values.iter_mut().for_each(|value| *value = self.value(*value)),
            Some(slopes) => {
                for (value, slope) in values.iter_mut().zip(slopes) {
                    let y = self.value(*value);
                    (*value, *slope) = (y, self.derivative(*value, y));
                }
            }
        }
    }
}

impl<A: Activation> From<A> for AnyActivation {
    fn from(activation: A) -> Self {
        match activation.function() {
            Some(function) => Self::built_in(Response::BuiltIn(function)),
            None => {
                let shared = Arc::new(activation);
                Self { response: Response::Custom(shared.clone()), custom: Some(shared) }
            }
        }
    }
}

impl From<Softmax> for AnyActivation {
    fn from(_: Softmax) -> Self {
        Self::built_in(Response::Softmax { log: false })
    }
}

impl From<LogSoftmax> for AnyActivation {
    fn from(_: LogSoftmax) -> Self {
        Self::built_in(Response::Softmax { log: true })
    }
}

/// Reads a built-in's name, and gives it its default parameters. Letter case and underscores do
/// not matter, so `LeakyReLU` is `leaky_relu`.
impl FromStr for AnyActivation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.trim().bytes().filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_lowercase())
        }
        let other_names = [
            ("linear", Function::Identity),
            ("swish", Function::Silu),
            ("logistic", Function::Sigmoid),
        ];
        let element_wise = by_name()
            .chain(other_names)
            .map(|(name, function)| (name, Response::BuiltIn(function)));
        let softmaxes = [("softmax", false), ("log_softmax", true)]
            .map(|(name, log)| (name, Response::Softmax { log }));
        let found =
            element_wise.chain(softmaxes).find(|(known, _)| letters(known).eq(letters(name)));
        found
            .map(|(_, response)| Self::built_in(response))
            .ok_or_else(|| Error::UnknownActivation { name: name.into() })
    }
}

impl PartialEq for AnyActivation {
    fn eq(&self, other: &Self) -> bool {
        self.function() == other.function()
            && self.is_softmax() == other.is_softmax()
            && self.name() == other.name()
            && self.custom.as_ref().zip(other.custom.as_ref()).is_none_or(|(own, other)| {
                let bits =
                    |activation: &Arc<dyn Activation>| fingerprint(&**activation).map(f64::to_bits);
                Arc::ptr_eq(own, other) || bits(own) == bits(other)
            })
    }
}

impl fmt::Display for AnyActivation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        match self.function() {
            Some(
                Function::LeakyRelu { slope: value }
                | Function::Elu { alpha: value }
                | Function::Sine { frequency: value },
            ) => write!(f, "({value})"),
            Some(Function::HardClip { low, high }) => write!(f, "({low}, {high})"),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for AnyActivation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
