//! The built-in losses. Their formulas are in the kernel.

use super::{Loss, Reads, Reduction};
use crate::error::{Allowed, Result};
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Compiled;
use crate::kernel::element::stride_for;
use crate::kernel::loss::{Formula, Scoring};

/// `Σ (y - t)²` over all outputs and samples, with no factor of a half.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SumSquaredResiduals;

/// The mean of `(y - t)²`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MeanSquaredError;

/// The mean of `|y - t|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MeanAbsoluteError;

/// The mean of `r² / 2` for a residual `r` up to `delta`, and of `delta (|r| - delta / 2)` past it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Huber {
    delta: f64,
}

impl Huber {
    /// `delta` must be positive. With scaled targets, it is in standard deviations.
    pub const fn new(delta: f64) -> Self {
        Self { delta }
    }
}

/// The pinball loss, which makes each output the `level` quantile of its target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantile {
    level: f64,
}

impl Quantile {
    /// `level` must lie strictly between 0 and 1. A level of 0.5 gives the median.
    pub const fn new(level: f64) -> Self {
        Self { level }
    }
}

/// The mean of `eʸ - t y`, for counts. Each output is the logarithm of the expected count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Poisson;

/// The Gaussian negative log-likelihood, the mean of `(ln σ² + (μ - t)² / σ²) / 2`.
///
/// For `n` targets the network has `2n` outputs: the means, then the logarithms of the variances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GaussianNll;

/// `-Σ t ln softmax(y)`, for one class out of several. Targets are labels or probabilities.
///
/// The result is the same whether the last layer is `Softmax`, `LogSoftmax` or `Identity`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CrossEntropy;

impl CrossEntropy {
    /// Spreads the share `smoothing` (0 to 1) of each target evenly over all classes.
    pub const fn smoothed(self, smoothing: f64) -> Smoothed {
        Smoothed(Formula::CrossEntropy { smoothing })
    }
}

/// The mean of `-t ln p - (1 - t) ln(1 - p)` with `p = sigmoid(y)`, for yes-or-no outputs.
///
/// Targets lie from 0 to 1. A network with one output also takes the labels 0 and 1. The result
/// is the same whether the last layer is `Sigmoid` or `Identity`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BinaryCrossEntropy;

impl BinaryCrossEntropy {
    /// Moves each target the share `smoothing` (0 to 1) of the way to 0.5.
    pub const fn smoothed(self, smoothing: f64) -> Smoothed {
        Smoothed(Formula::BinaryCrossEntropy { smoothing })
    }
}

/// A cross-entropy with label smoothing, from [`CrossEntropy::smoothed`] or [`BinaryCrossEntropy::smoothed`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Smoothed(Formula);

macro_rules! losses {
    ($($kind:ident: $pattern:pat => $formula:expr,)*) => {$(
        #[doc(hidden)]
        impl From<$kind> for Formula {
            fn from($pattern: $kind) -> Self {
                $formula
            }
        }

        impl Loss for $kind {
            fn value(&self, outputs: &[f64], targets: &[f64]) -> f64 {
                score_one(Formula::from(*self), outputs, targets, None)
            }
            fn gradient(&self, outputs: &[f64], targets: &[f64], gradient: &mut [f64]) {
                score_one(Formula::from(*self), outputs, targets, Some(gradient));
            }
            fn reads(&self) -> Reads {
                reads(Formula::from(*self))
            }
            fn reduction(&self) -> Reduction {
                if Formula::from(*self) == Formula::SumOfSquares { Reduction::Sum } else { Reduction::Mean }
            }
            fn target_width(&self, outputs: usize) -> usize {
                outputs / outputs_per_target(Formula::from(*self))
            }
            fn allows_target_scaling(&self) -> bool {
                self.reads() == Reads::Outputs && Formula::from(*self) != Formula::Poisson
            }
            fn formula(&self) -> Option<Formula> {
                Some(Formula::from(*self))
            }
        }
    )*};
}

losses! {
    SumSquaredResiduals: _ => Formula::SumOfSquares,
    MeanSquaredError: _ => Formula::Squared,
    MeanAbsoluteError: _ => Formula::Absolute,
    Huber: Huber { delta } => Formula::Huber { delta },
    Quantile: Quantile { level } => Formula::Quantile { level },
    Poisson: _ => Formula::Poisson,
    GaussianNll: _ => Formula::Gaussian,
    CrossEntropy: _ => Formula::CrossEntropy { smoothing: 0.0 },
    BinaryCrossEntropy: _ => Formula::BinaryCrossEntropy { smoothing: 0.0 },
    Smoothed: Smoothed(formula) => formula,
}

fn reads(formula: Formula) -> Reads {
    match formula {
        Formula::CrossEntropy { .. } => Reads::SoftmaxLogits,
        Formula::BinaryCrossEntropy { .. } => Reads::SigmoidLogits,
        _ => Reads::Outputs,
    }
}

fn outputs_per_target(formula: Formula) -> usize {
    if formula == Formula::Gaussian { 2 } else { 1 }
}

pub(crate) fn check_parameters(formula: Formula) -> Result<()> {
    match formula {
        Formula::Huber { delta } => Allowed::Positive.check("Huber's delta", delta),
        Formula::Quantile { level } => Allowed::Share.check("the quantile's level", level),
        Formula::CrossEntropy { smoothing } | Formula::BinaryCrossEntropy { smoothing } => {
            Allowed::Unit.check("label smoothing", smoothing)
        }
        _ => Ok(()),
    }
}

fn score_one(
    formula: Formula,
    outputs: &[f64],
    targets: &[f64],
    gradient: Option<&mut [f64]>,
) -> f64 {
    let fits = !targets.is_empty()
        && outputs.len() == targets.len() * outputs_per_target(formula)
        && gradient.as_ref().is_none_or(|gradient| gradient.len() == outputs.len());
    if !fits {
        gradient.into_iter().for_each(|gradient| gradient.fill(f64::NAN));
        return f64::NAN;
    }
    let [padded_outputs, padded_targets, mut gradients] =
        [outputs, targets, outputs].map(|values| {
            let mut padded = Buffer::zeros(stride_for::<f64>(values.len()));
            padded[..values.len()].copy_from_slice(values);
            padded
        });
    let mut loss = [1.0];
    let scoring = Scoring {
        outputs: padded_outputs.panel(outputs.len(), 1),
        targets: padded_targets.panel(targets.len(), 1),
        losses: &mut loss,
        gradients: gradients.panel_mut(outputs.len(), 1),
    };
    f64::kernel().score(&formula, scoring);
    gradient.into_iter().for_each(|gradient| gradient.copy_from_slice(&gradients[..outputs.len()]));
    loss[0]
}
