//! Learning rates that change during a run.

use alloc::sync::Arc;
use core::{f64::consts::PI, fmt};

use nalgebra::ComplexField;

use crate::error::{Allowed, Result};

/// How far a run has come, for [`Schedule::custom`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Steps finished so far.
    pub step: u64,
    /// Steps in the whole run, if it goes to its last epoch.
    pub steps: u64,
    /// Epochs finished so far.
    pub epoch: usize,
}

/// A factor for the optimiser's learning rate at each step. The default is constant.
///
/// ```
/// use perceptra::prelude::*;
///
/// let mut network = Network::new([Layer::without_bias(dmatrix![0.0], Identity)?])?;
/// let report = Trainer::new(MeanSquaredError, Sgd::new(0.4))
///     .schedule(Schedule::step(2, 0.5))
///     .epochs(5)
///     .fit(&mut network, &Dataset::from_slice(&[1.0], 1, &[2.0])?)?;
/// assert!(report.history.iter().map(|epoch| epoch.rate).eq([0.4, 0.4, 0.2, 0.2, 0.1]));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Schedule(Curve);

#[derive(Clone, Default)]
enum Curve {
    #[default]
    Constant,
    Step {
        epochs: usize,
        factor: f64,
    },
    Cosine {
        warm_up: f64,
    },
    Plateau {
        patience: usize,
        factor: f64,
    },
    Custom(Arc<dyn Fn(Progress) -> f64 + Send + Sync>),
}

impl Schedule {
    /// Multiplies the rate by `factor` (above 0, at most 1) after every `epochs` epochs.
    pub fn step(epochs: usize, factor: f64) -> Self {
        Self(Curve::Step { epochs, factor })
    }

    /// Multiplies the rate by `factor` (above 0, at most 1) after every epoch.
    pub fn exponential(factor: f64) -> Self {
        Self::step(1, factor)
    }

    /// Rises in a line over the share `warm_up` (0 to below 1) of the run's steps, then falls to
    /// zero along half a cosine.
    pub fn cosine(warm_up: f64) -> Self {
        Self(Curve::Cosine { warm_up })
    }

    /// Multiplies the rate by `factor` (above 0, at most 1) whenever more than `patience` epochs in
    /// a row fail to beat the best loss by 0.01%. It watches the validation loss if there is one.
    pub fn plateau(patience: usize, factor: f64) -> Self {
        Self(Curve::Plateau { patience, factor })
    }

    /// Multiplies the rate by whatever `factor` returns, which must be finite and at least 0.
    pub fn custom(factor: impl Fn(Progress) -> f64 + Send + Sync + 'static) -> Self {
        Self(Curve::Custom(Arc::new(factor)))
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.0 {
            Curve::Step { epochs: 0, .. } => {
                Allowed::Positive.check("the epochs between a schedule's steps", 0.0)
            }
            Curve::Step { factor, .. } | Curve::Plateau { factor, .. } => {
                Allowed::Positive.check("a schedule's factor", factor)?;
                Allowed::Unit.check("a schedule's factor", factor)
            }
            Curve::Cosine { warm_up } => Allowed::BelowOne.check("the warm-up share", warm_up),
            Curve::Constant | Curve::Custom(_) => Ok(()),
        }
    }

    /// Whether the schedule means nothing unless the length of the run is known.
    pub(crate) fn needs_length(&self) -> bool {
        matches!(self.0, Curve::Cosine { .. })
    }

    pub(crate) fn needs_losses(&self) -> bool {
        matches!(self.0, Curve::Plateau { .. })
    }

    pub(crate) fn is_constant(&self) -> bool {
        matches!(self.0, Curve::Constant)
    }

    /// A cosine has gone `done` of `all` steps.
    pub(crate) fn factor(
        &self,
        progress: Progress,
        (done, all): (u64, u64),
        plateau: &Plateau,
    ) -> Result<f64> {
        Ok(match self.0 {
            Curve::Constant => 1.0,
            Curve::Step { epochs, factor } => ComplexField::powi(
                factor,
                i32::try_from(progress.epoch / epochs).unwrap_or(i32::MAX),
            ),
            Curve::Cosine { warm_up } => {
                let rising = (warm_up * all as f64) as u64;
                if done < rising {
                    (done + 1) as f64 / rising as f64
                } else {
                    let fallen = (done - rising) as f64 / (all - rising) as f64;
                    0.5 + 0.5 * ComplexField::cos(PI * fallen.min(1.0))
                }
            }
            Curve::Plateau { .. } => plateau.factor,
            Curve::Custom(ref factor) => {
                let factor = factor(progress);
                Allowed::NonNegative.check("a schedule's factor", factor)?;
                factor
            }
        })
    }

    /// Takes note of an epoch's loss.
    pub(crate) fn observe(&self, plateau: &mut Plateau, loss: f64) {
        let Curve::Plateau { patience, factor } = self.0 else { return };
        if plateau.best.is_none_or(|best| loss < best - 1e-4 * best.abs()) {
            (plateau.best, plateau.stalled) = (Some(loss), 0);
        } else if plateau.stalled < patience {
            plateau.stalled += 1;
        } else {
            (plateau.factor, plateau.stalled) = (plateau.factor * factor, 0);
        }
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Curve::Constant => f.write_str("constant"),
            Curve::Step { epochs, factor } => write!(f, "step({epochs}, {factor})"),
            Curve::Cosine { warm_up } => write!(f, "cosine({warm_up})"),
            Curve::Plateau { patience, factor } => write!(f, "plateau({patience}, {factor})"),
            Curve::Custom(_) => f.write_str("custom"),
        }
    }
}

/// What [`Schedule::plateau`] remembers during a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Plateau {
    pub best: Option<f64>,
    pub stalled: usize,
    pub factor: f64,
}

impl Default for Plateau {
    fn default() -> Self {
        Self { best: None, stalled: 0, factor: 1.0 }
    }
}
