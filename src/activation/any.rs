//! Any activation as one value, the two softmaxes included.

use alloc::sync::Arc;
use core::{fmt, str::FromStr};

use fearless_simd::Simd;

use super::{Activation, Curvature, Function};
use crate::error::{Allowed, Error, Result};
use crate::kernel::element::Element;
use crate::kernel::panel::PanelMut;
use crate::kernel::softmax::softmax;
use crate::kernel::vector::outlined;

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
pub struct AnyActivation(pub(crate) Kind);

#[derive(Clone)]
pub(crate) enum Kind {
    BuiltIn(Function),
    Softmax { log: bool },
    Custom(Arc<dyn Activation>),
}

impl AnyActivation {
    /// The name without parameters, such as `"relu"` or `"log_softmax"`.
    pub fn name(&self) -> &str {
        match &self.0 {
            Kind::BuiltIn(function) => function.name(),
            Kind::Softmax { log: false } => "softmax",
            Kind::Softmax { log: true } => "log_softmax",
            Kind::Custom(custom) => custom.name(),
        }
    }

    /// The built-in element-wise function, if it is one.
    #[inline]
    pub(crate) fn function(&self) -> Option<Function> {
        if let Kind::BuiltIn(function) = self.0 { Some(function) } else { None }
    }

    /// The user's own activation, if it is one.
    pub(crate) fn custom(&self) -> Option<&dyn Activation> {
        if let Kind::Custom(custom) = &self.0 { Some(&**custom) } else { None }
    }

    #[inline]
    pub(crate) fn is_softmax(&self) -> bool {
        matches!(self.0, Kind::Softmax { .. })
    }

    #[inline(always)]
    pub(crate) fn is_relu(&self) -> bool {
        matches!(self.0, Kind::BuiltIn(Function::Relu))
    }

    #[inline(always)]
    pub(crate) fn is_identity(&self) -> bool {
        matches!(self.0, Kind::BuiltIn(Function::Identity))
    }

    pub(crate) fn is_piecewise_linear(&self) -> bool {
        self.function().is_some_and(|function| function.shape() == Curvature::PiecewiseLinear)
    }

    /// Whether it has a derivative of this `order`, as far as that can be known without samples.
    pub(crate) fn has_derivative(&self, order: usize) -> bool {
        self.custom().is_none_or(|custom| {
            let y = custom.value(0.0);
            (order < 2 || custom.second_derivative(0.0, y).is_some())
                && (order < 3 || custom.third_derivative(0.0, y).is_some())
        })
    }

    /// Replaces `values` by the derivative of this `order` there, and writes the next to `slopes`.
    /// A softmax has only its value.
    #[inline(always)]
    pub(crate) fn apply<S: Simd, T: Element>(
        &self,
        simd: S,
        order: usize,
        values: &mut PanelMut<'_, T>,
        slopes: Option<&mut PanelMut<'_, T>>,
    ) {
        match &self.0 {
            Kind::BuiltIn(function) => function.apply(simd, order, values, slopes),
            &Kind::Softmax { log } => outlined(
                simd,
                #[inline(always)]
                move || softmax(simd, log, values.reborrow()),
            ),
            Kind::Custom(custom) => outlined(
                simd,
                #[inline(always)]
                move || apply_custom(&**custom, order, values, slopes),
            ),
        }
    }

    /// Whether the outputs can be as low and as high as these two values.
    pub(crate) fn reaches(&self, [low, high]: [f64; 2]) -> bool {
        let value = |z| match (self.function(), self.custom()) {
            (Some(function), _) => function.at(z)[0],
            (_, Some(custom)) => custom.value(z),
            // The outputs of a softmax all have one sign.
            _ => f64::NAN,
        };
        probes().into_iter().any(|z| value(z) <= low)
            && probes().into_iter().any(|z| value(z) >= high)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let check = |value| Allowed::Finite.check("an activation's parameter", value);
        match &self.0 {
            &Kind::BuiltIn(Function::HardClip { low, high }) => check_limits(low, high),
            Kind::BuiltIn(function) => function
                .parameters()
                .try_for_each(|(name, value)| Allowed::Finite.check(name, value)),
            Kind::Custom(custom) => custom.parameters().into_iter().try_for_each(check),
            Kind::Softmax { .. } => Ok(()),
        }
    }
}

/// Takes the values through `f64` in runs, so that the conversions vectorise.
#[inline(always)]
fn apply_custom<T: Element>(
    custom: &dyn Activation,
    order: usize,
    values: &mut PanelMut<'_, T>,
    mut slopes: Option<&mut PanelMut<'_, T>>,
) {
    const RUN: usize = 64;
    let (mut doubles, mut double_slopes) = ([0.0; RUN], [0.0; RUN]);
    let narrow = |to: &mut [T], from: &[f64]| {
        to.iter_mut().zip(from).for_each(|(to, from)| *to = T::of(*from))
    };
    slopes.iter_mut().for_each(|slopes| slopes.clear_padding());
    for column in 0..values.columns() {
        for (run, values) in values.column(column).chunks_mut(RUN).enumerate() {
            let (doubles, double_slopes) =
                (&mut doubles[..values.len()], &mut double_slopes[..values.len()]);
            doubles
                .iter_mut()
                .zip(&*values)
                .for_each(|(double, value)| *double = value.as_double());
            custom.apply_run(order, doubles, slopes.is_some().then_some(double_slopes));
            narrow(values, doubles);
            if let Some(slopes) = &mut slopes {
                narrow(&mut slopes.column(column)[run * RUN..], double_slopes);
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

impl<A: Activation> From<A> for AnyActivation {
    fn from(activation: A) -> Self {
        Self(
            activation.function().map_or_else(|| Kind::Custom(Arc::new(activation)), Kind::BuiltIn),
        )
    }
}

impl From<Softmax> for AnyActivation {
    fn from(_: Softmax) -> Self {
        Self(Kind::Softmax { log: false })
    }
}

impl From<LogSoftmax> for AnyActivation {
    fn from(_: LogSoftmax) -> Self {
        Self(Kind::Softmax { log: true })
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
        let element_wise =
            Function::ALL.iter().map(|&function| (function.name(), function)).chain(other_names);
        let softmaxes = [("softmax", false), ("log_softmax", true)]
            .map(|(name, log)| (name, Kind::Softmax { log }));
        let mut all =
            element_wise.map(|(name, function)| (name, Kind::BuiltIn(function))).chain(softmaxes);
        let found = all.find(|(known, _)| letters(known).eq(letters(name)));
        found
            .map(|(_, kind)| Self(kind))
            .ok_or_else(|| Error::UnknownActivation { name: name.into() })
    }
}

impl PartialEq for AnyActivation {
    fn eq(&self, other: &Self) -> bool {
        let bits = |activation: &dyn Activation| fingerprint(activation).map(f64::to_bits);
        match (&self.0, &other.0) {
            (Kind::BuiltIn(own), Kind::BuiltIn(other)) => own == other,
            (Kind::Softmax { log: own }, Kind::Softmax { log: other }) => own == other,
            (Kind::Custom(own), Kind::Custom(other)) => {
                Arc::ptr_eq(own, other)
                    || own.name() == other.name() && bits(&**own) == bits(&**other)
            }
            _ => false,
        }
    }
}

impl fmt::Display for AnyActivation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        let mut values =
            self.function().into_iter().flat_map(Function::parameters).map(|(_, value)| value);
        let Some(first) = values.next() else { return Ok(()) };
        write!(f, "({first}")?;
        values.try_for_each(|value| write!(f, ", {value}"))?;
        f.write_str(")")
    }
}

impl fmt::Debug for AnyActivation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
