//! Loss functions: the [`Loss`] trait and the built-in ones.
//!
//! | loss | reads | one sample | samples |
//! |---|---|---|---|
//! | [`SumSquaredResiduals`] | outputs | sum over outputs | summed |
//! | [`MeanSquaredError`], [`MeanAbsoluteError`], [`Huber`], [`Quantile`] | outputs | mean over outputs | averaged |
//! | [`Poisson`] | logarithms of rates | mean over outputs | averaged |
//! | [`GaussianNll`] | means, then logarithms of variances | mean over targets | averaged |
//! | [`BinaryCrossEntropy`] | sigmoid logits | mean over outputs | averaged |
//! | [`CrossEntropy`] | softmax logits | sum over classes | averaged |
//!
//! [`HeadLosses`] gives each head of a network a loss of its own.

mod built_in;
mod formula;
mod heads;

pub use built_in::{
    BinaryCrossEntropy, CrossEntropy, GaussianNll, Huber, MeanAbsoluteError, MeanSquaredError,
    Poisson, Quantile, Smoothed, SumSquaredResiduals,
};
pub(crate) use formula::Formula;
pub use heads::HeadLosses;
pub(crate) use heads::{HeadLoss, target_rows};

use crate::error::Result;

/// How wrong one sample's outputs are, with the gradient of that.
///
/// It is written in `f64` and serves networks of either precision. Networks and trainers check
/// the widths before they call it. Check a new one with [`check_gradients`](crate::check_gradients).
///
/// Where a target is [missing](crate::WithMissing), the loss is given the output in its place and
/// that output's gradient is ignored, so a loss of the residuals needs no special case.
///
/// ```
/// use perceptra::prelude::*;
///
/// struct LogCosh;
///
/// impl Loss for LogCosh {
///     fn value(&self, outputs: &[f64], targets: &[f64]) -> f64 {
///         outputs.iter().zip(targets).map(|(y, t)| (y - t).cosh().ln()).sum()
///     }
///     fn gradient(&self, outputs: &[f64], targets: &[f64], gradient: &mut [f64]) {
///         for i in 0..outputs.len() {
///             gradient[i] = (outputs[i] - targets[i]).tanh();
///         }
///     }
/// }
///
/// let network = Network::new([Layer::without_bias(dmatrix![2.0], Identity)?])?;
/// assert!(check_gradients(&network, &[1.0], &[0.5], &LogCosh)?.passed());
/// # Ok::<(), Error>(())
/// ```
pub trait Loss: Send + Sync {
    /// The loss of one sample. A built-in gives NaN for widths, targets or settings that a trainer
    /// would refuse, so that a wrapper around it cannot train on them either.
    fn value(&self, outputs: &[f64], targets: &[f64]) -> f64;

    /// Writes the derivative of the value by each output. `gradient` starts as zeros.
    fn gradient(&self, outputs: &[f64], targets: &[f64], gradient: &mut [f64]);

    /// The name used in messages. By default, the name of the type.
    fn name(&self) -> &str {
        crate::name::of::<Self>()
    }

    /// What the loss is given as `outputs`. By default, the network's outputs.
    fn reads(&self) -> Reads {
        Reads::Outputs
    }

    /// How the losses of a batch combine. By default, they are averaged.
    fn reduction(&self) -> Reduction {
        Reduction::Mean
    }

    /// The targets that one sample needs for a network with this many outputs. By default, as many.
    fn target_width(&self, outputs: usize) -> usize {
        outputs
    }

    /// Whether the loss keeps its meaning when targets and outputs are shifted and scaled alike.
    /// By default it does, unless it reads logits or logarithms.
    fn allows_target_scaling(&self) -> bool {
        self.reads() == Reads::Outputs
    }

    /// Checks the loss's own settings, before it is used. By default, all are valid.
    ///
    /// # Errors
    /// A setting is out of range.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The vectorised form of a built-in.
    #[doc(hidden)]
    fn formula(&self) -> Option<Formula> {
        None
    }

    /// The terms of [`HeadLosses`].
    #[doc(hidden)]
    fn heads(&self) -> &[HeadLoss<'_>] {
        &[]
    }
}

/// Which of the last layer's values a loss works on.
///
/// A loss of logits applies the squashing function itself, in a form that cannot overflow. If the
/// last layer has that activation too, the loss is given its sums, so nothing is squashed twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reads {
    /// The activations, before any output scaling.
    Outputs,
    /// The values whose softmax is the predicted distribution.
    SoftmaxLogits,
    /// The values whose sigmoids are the predicted probabilities.
    SigmoidLogits,
    /// The outputs of a linear last layer, some or all of which the loss takes for logarithms.
    Logarithms,
}

/// How the weighted losses of a batch combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// Their sum divided by the total weight.
    Mean,
}

/// A loss chosen at run time.
impl Loss for alloc::boxed::Box<dyn Loss + '_> {
    fn value(&self, outputs: &[f64], targets: &[f64]) -> f64 {
        (**self).value(outputs, targets)
    }
    fn gradient(&self, outputs: &[f64], targets: &[f64], gradient: &mut [f64]) {
        (**self).gradient(outputs, targets, gradient);
    }
    fn name(&self) -> &str {
        (**self).name()
    }
    fn reads(&self) -> Reads {
        (**self).reads()
    }
    fn reduction(&self) -> Reduction {
        (**self).reduction()
    }
    fn target_width(&self, outputs: usize) -> usize {
        (**self).target_width(outputs)
    }
    fn allows_target_scaling(&self) -> bool {
        (**self).allows_target_scaling()
    }
    fn check(&self) -> Result<()> {
        (**self).check()
    }
    fn formula(&self) -> Option<Formula> {
        (**self).formula()
    }
    fn heads(&self) -> &[HeadLoss<'_>] {
        (**self).heads()
    }
}
