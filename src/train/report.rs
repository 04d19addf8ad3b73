//! What a run reports.

use alloc::vec::Vec;
use core::fmt;

/// One finished pass over the training data.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Epoch {
    /// 1 for the first epoch.
    pub number: usize,
    /// The most epochs that the run may take.
    pub limit: usize,
    /// The loss over all training samples, each scored just before the step that used it. For a
    /// full-batch [method](crate::Method), they are scored after the epoch's one step.
    pub loss: f64,
    /// The loss over the validation samples at the end of the epoch, if there are any.
    pub validation_loss: Option<f64>,
    /// The learning rate of the epoch's last step. For Levenberg-Marquardt it is the damping, and
    /// for L-BFGS the length that the line search chose.
    pub rate: f64,
}

/// One line, such as `epoch 3/100: loss 0.1234, validation 0.2345`.
impl fmt::Display for Epoch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "epoch {}/{}: loss {}", self.number, self.limit, Brief(self.loss))?;
        self.validation_loss.map_or(Ok(()), |loss| write!(f, ", validation {}", Brief(loss)))
    }
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stop {
    /// All epochs were run.
    EpochLimit,
    /// The validation loss stopped improving.
    EarlyStopping,
    /// The time budget ran out.
    TimeBudget,
    /// A callback asked for it.
    Callback,
    /// A full-batch method reached a perfect fit, its tolerance, or a point where rounding hides
    /// any further gain.
    Converged,
    /// The equations of Levenberg-Marquardt have no solution at any damping: no free parameter
    /// moves the outputs, or the derivatives overflow.
    Singular,
    /// L-BFGS found no lower loss along the gradient, as at a kink or with a wrong derivative.
    LineSearchFailed,
    /// A full-batch method can take no further step, but the data is so far from the scale of 1
    /// that this need not be an optimum. Start again with `scale_inputs` and `scale_targets`.
    BadlyScaled,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::EpochLimit => "all epochs were run",
            Self::EarlyStopping => "the validation loss stopped improving",
            Self::TimeBudget => "the time budget ran out",
            Self::Callback => "a callback stopped it",
            Self::Converged => "it converged",
            Self::Singular => "the normal equations are singular",
            Self::LineSearchFailed => "the line search found no lower loss",
            Self::BadlyScaled => {
                "badly scaled data halted it: start again with `scale_inputs` and `scale_targets`"
            }
        })
    }
}

/// How a run went, from [`Trainer::fit`](crate::Trainer::fit).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Each finished epoch, in order.
    pub history: Vec<Epoch>,
    /// Why the run ended.
    pub stop: Stop,
    /// With early stopping, the [number](Epoch::number) of the epoch whose weights the network has.
    pub best_epoch: Option<usize>,
    /// The steps that were taken.
    pub steps: u64,
}

impl Report {
    /// The epoch whose weights the network has: the best with early stopping, otherwise the
    /// last. There is none if the time budget ran out during the first.
    pub fn kept(&self) -> Option<&Epoch> {
        self.history
            .iter()
            .rev()
            .find(|epoch| self.best_epoch.is_none_or(|best| epoch.number == best))
    }

    /// The training loss of the [kept](Self::kept) epoch.
    pub fn loss(&self) -> Option<f64> {
        self.kept().map(|epoch| epoch.loss)
    }

    /// The validation loss of the [kept](Self::kept) epoch.
    pub fn validation_loss(&self) -> Option<f64> {
        self.kept()?.validation_loss
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ended after {} epochs because {}", self.history.len(), self.stop)?;
        self.kept().map_or(Ok(()), |epoch| write!(f, "; kept {epoch}"))
    }
}

/// A loss in a few digits, however large or small it is.
struct Brief(f64);

impl fmt::Display for Brief {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if (0.01..1e4).contains(&self.0.abs()) {
            write!(f, "{:.4}", self.0)
        } else {
            write!(f, "{:.3e}", self.0)
        }
    }
}
