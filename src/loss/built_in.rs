//! The built-in losses, each beside its formula. A term gives its value and its derivative by the output.

use fearless_simd::Simd;

use super::{Reads, Reduction};
use crate::activation::built_in::softplus;
use crate::error::{Allowed, Result};
use crate::kernel::cross_entropy::cross_entropy;
use crate::kernel::element::Element;
use crate::kernel::lanes::Lanes;
use crate::kernel::score::{Scoring, by_halves, element_wise};

/// What defines a built-in loss. The defaults are those of [`Loss`](super::Loss).
pub trait Definition: Copy {
    fn score<S: Simd, T: Element>(self, simd: S, scoring: Scoring<'_, T>);

    fn traits(self) -> Traits {
        Traits::PLAIN
    }

    fn check_settings(self) -> Result<()> {
        Ok(())
    }
}

/// What a built-in loss asks of a network and its targets.
#[derive(Clone, Copy)]
pub struct Traits {
    pub reads: Reads,
    pub reduction: Reduction,
    pub outputs_per_target: usize,
    /// The highest target, and the range in words, if targets may not be negative.
    pub targets: Option<(f64, &'static str)>,
}

impl Traits {
    const PLAIN: Self = Self {
        reads: Reads::Outputs,
        reduction: Reduction::Mean,
        outputs_per_target: 1,
        targets: None,
    };
    const PROBABILITIES: Self = Self { targets: Some((1.0, "from 0 to 1")), ..Self::PLAIN };
}

/// Defines a loss by the mean of one term for each output.
macro_rules! mean_of {
    (|$this:ident, $y:ident, $target:ident| $term:expr) => {
        #[inline(always)]
        fn score<S: Simd, T: Element>($this, simd: S, scoring: Scoring<'_, T>) {
            let share = T::of(1.0 / scoring.outputs.rows() as f64);
            element_wise(simd, scoring, share, #[inline(always)] |$y, $target| $term);
        }
    };
}

/// `Σ (y - t)²` over all outputs and samples, with no factor of a half.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SumSquaredResiduals;

impl Definition for SumSquaredResiduals {
    #[inline(always)]
    fn score<S: Simd, T: Element>(self, simd: S, scoring: Scoring<'_, T>) {
        element_wise(
            simd,
            scoring,
            T::ONE,
            #[inline(always)]
            |y, target| square(y - target),
        );
    }

    fn traits(self) -> Traits {
        Traits { reduction: Reduction::Sum, ..Traits::PLAIN }
    }
}

/// The mean of `(y - t)²`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MeanSquaredError;

impl Definition for MeanSquaredError {
    mean_of!(|self, y, target| square(y - target));
}

#[inline(always)]
fn square<S: Simd, T: Element>(residual: Lanes<S, T>) -> [Lanes<S, T>; 2] {
    [residual * residual, residual + residual]
}

/// The mean of `|y - t|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MeanAbsoluteError;

impl Definition for MeanAbsoluteError {
    mean_of!(|self, y, target| pinball(y - target, [-1.0, 1.0]));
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

impl Definition for Quantile {
    mean_of!(|self, y, target| pinball(y - target, [-self.level, 1.0 - self.level]));

    fn check_settings(self) -> Result<()> {
        Allowed::Share.check("the quantile's level", self.level)
    }
}

/// Two straight lines, with these slopes for an output below and above its target.
#[inline(always)]
fn pinball<S: Simd, T: Element>(
    residual: Lanes<S, T>,
    [below, above]: [f64; 2],
) -> [Lanes<S, T>; 2] {
    let slope = residual.if_above(0.0, above, below);
    [residual * slope, residual.if_zero(residual, slope)]
}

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

impl Definition for Huber {
    mean_of!(|self, y, target| {
        let slope = (y - target).within(self.delta);
        [slope * slope.mul_add(-0.5, y - target), slope]
    });

    fn check_settings(self) -> Result<()> {
        Allowed::Positive.check("Huber's delta", self.delta)
    }
}

/// The mean of `eʸ - t y`, for counts. Each output is the logarithm of the expected count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Poisson;

impl Definition for Poisson {
    mean_of!(|self, y, target| [y.exp() - target * y, y.exp() - target]);

    fn traits(self) -> Traits {
        Traits {
            reads: Reads::Logarithms,
            targets: Some((f64::INFINITY, "at least 0")),
            ..Traits::PLAIN
        }
    }
}

/// The Gaussian negative log-likelihood, the mean of `(ln σ² + (μ - t)² / σ²) / 2`.
///
/// For `n` targets the network has `2n` outputs: the means, then the logarithms of the variances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GaussianNll;

impl Definition for GaussianNll {
    #[inline(always)]
    fn score<S: Simd, T: Element>(self, simd: S, scoring: Scoring<'_, T>) {
        by_halves(
            simd,
            scoring,
            #[inline(always)]
            |mean, log_variance, target| {
                let residual = mean - target;
                let pull = residual * (-log_variance).exp();
                [
                    0.5 * pull.mul_add(residual, log_variance),
                    pull,
                    0.5 * (-pull).mul_add(residual, 1.0),
                ]
            },
        );
    }

    fn traits(self) -> Traits {
        Traits { reads: Reads::Logarithms, outputs_per_target: 2, ..Traits::PLAIN }
    }
}

/// `-Σ t ln softmax(y)`, for one class out of several. Targets are labels or probabilities.
///
/// The result is the same whether the last layer is `Softmax`, `LogSoftmax` or `Identity`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CrossEntropy;

impl CrossEntropy {
    /// Spreads the share `smoothing` (0 to 1) of each target evenly over all classes.
    pub const fn smoothed(self, smoothing: f64) -> Smoothed {
        Smoothed { reads: Reads::SoftmaxLogits, smoothing }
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
        Smoothed { reads: Reads::SigmoidLogits, smoothing }
    }
}

/// A cross-entropy with label smoothing, from [`CrossEntropy::smoothed`] or [`BinaryCrossEntropy::smoothed`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Smoothed {
    reads: Reads,
    pub(crate) smoothing: f64,
}

impl Definition for Smoothed {
    #[inline(always)]
    fn score<S: Simd, T: Element>(self, simd: S, scoring: Scoring<'_, T>) {
        let (smoothing, share) = (self.smoothing, T::of(1.0 / scoring.outputs.rows() as f64));
        if self.reads == Reads::SoftmaxLogits {
            return cross_entropy(simd, smoothing, scoring);
        }
        element_wise(
            simd,
            scoring,
            share,
            #[inline(always)]
            |y, target| {
                // Mirrored to a negative logit, so that a confident, right answer keeps its digits.
                let (logit, target) = (-y.abs(), target.mul_add(1.0 - smoothing, smoothing / 2.0));
                let (target, [softplus, sigmoid, ..]) =
                    (y.if_above(0.0, 1.0 - target, target), softplus(logit));
                [softplus - logit * target, y.if_above(0.0, target - sigmoid, sigmoid - target)]
            },
        );
    }

    fn traits(self) -> Traits {
        Traits { reads: self.reads, ..Traits::PROBABILITIES }
    }

    fn check_settings(self) -> Result<()> {
        Allowed::Unit.check("label smoothing", self.smoothing)
    }
}
