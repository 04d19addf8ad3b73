//! The choice between gradient descent and the full-batch methods.

use alloc::boxed::Box;

use super::descent::Descent;
use super::epochs::Epochs;
use super::full_batch::{FullBatch, Solver};
use super::mini_batch::MiniBatch;
use super::run_state::Run;
use super::settings::Settings;
use super::task::Task;
use crate::error::{Conflict, Error, Result};
use crate::float::Float;
use crate::network::Network;
use crate::optim::{Optimizer, check_settings};
use crate::pass::objective::Objective;
use crate::solver::{Lbfgs, LevenbergMarquardt};

/// How a [`Trainer`](crate::Trainer) lowers its loss: by mini-batch descent with any [`Optimizer`],
/// by [`LevenbergMarquardt`] or by [`Lbfgs`]. The trait is sealed.
///
/// The last two use all samples for each step, and take one step in each epoch. They refuse what
/// only has a meaning for descent: a batch size, shuffling, a schedule, clipping, an L1 penalty,
/// dropout and single steps.
pub trait Method<'a> {
    #[doc(hidden)]
    fn choice(self) -> Choice<'a>;
}

pub enum Choice<'a> {
    Descent(Box<dyn Optimizer + 'a>),
    FullBatch(Solver),
}

impl<'a, O: Optimizer + 'a> Method<'a> for O {
    fn choice(self) -> Choice<'a> {
        Choice::Descent(Box::new(self))
    }
}

impl<'a> Method<'a> for LevenbergMarquardt {
    fn choice(self) -> Choice<'a> {
        Choice::FullBatch(Solver::LevenbergMarquardt(self))
    }
}

impl<'a> Method<'a> for Lbfgs {
    fn choice(self) -> Choice<'a> {
        Choice::FullBatch(Solver::Lbfgs(self))
    }
}

/// A trainer's method, with the scratch that outlives a call.
#[expect(clippy::large_enum_variant, reason = "a trainer has one, and descent is the hot path")]
pub(super) enum Engine<'a, T: Float> {
    Descent(Descent<'a, T>),
    FullBatch(Solver),
}

impl<'a, T: Float> Engine<'a, T> {
    pub fn new(method: impl Method<'a>) -> Self {
        match method.choice() {
            Choice::Descent(optimizer) => Self::Descent(Descent::new(optimizer)),
            Choice::FullBatch(solver) => Self::FullBatch(solver),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Descent(descent) => descent.optimizer().name(),
            Self::FullBatch(solver) => solver.name(),
        }
    }

    /// The numbers that the run keeps for each parameter.
    pub fn slots(&self) -> usize {
        match self {
            Self::Descent(descent) => descent.optimizer().slots(),
            Self::FullBatch(_) => 0,
        }
    }

    /// Checks the method's own settings, as far as they do not depend on the task.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Descent(descent) => check_settings(descent.optimizer()),
            Self::FullBatch(Solver::LevenbergMarquardt(method)) => method.check(),
            Self::FullBatch(Solver::Lbfgs(method)) => method.check(),
        }
    }

    /// Checks that the method can honour the settings, and minimise this loss for this network.
    pub fn check_use(
        &self,
        settings: &Settings<'_, T>,
        run: &Run<T>,
        network: &Network<T>,
        objective: &Objective<'_>,
    ) -> Result<()> {
        let Self::FullBatch(solver) = self else { return Ok(()) };
        settings.check_full_batch(solver.name())?;
        if network.has_dropout() {
            return Err(Conflict::Dropout { with: solver.name() }.into());
        }
        if let Solver::LevenbergMarquardt(_) = solver {
            if objective.square_factors(network).is_none() {
                return Err(Conflict::NotLeastSquares { loss: objective.loss.name().into() }.into());
            }
            let (count, limit) =
                (run.frozen.free_count(network), LevenbergMarquardt::MAX_PARAMETERS);
            if count > limit {
                return Err(Error::TooManyParameters { count, limit });
            }
        }
        Ok(())
    }

    /// The samples in each step, for a task of `samples`.
    pub fn batch_size(&self, settings: &Settings<'_, T>, samples: usize) -> usize {
        match self {
            Self::Descent(_) => settings.batch_size().min(samples),
            Self::FullBatch(_) => samples,
        }
    }

    pub fn start<'r>(
        &'r mut self,
        settings: &'r Settings<'r, T>,
        task: Task<'r, T>,
        run: &mut Run<T>,
        network: &Network<T>,
    ) -> Box<dyn Epochs<T> + 'r> {
        let batch_size = self.batch_size(settings, task.examples.data.len());
        match self {
            Self::Descent(descent) => Box::new(MiniBatch::new(descent, settings, task, batch_size)),
            Self::FullBatch(solver) => {
                Box::new(FullBatch::new(*solver, settings.penalties[1], task, run, network))
            }
        }
    }
}
