//! Epochs of Levenberg-Marquardt or L-BFGS: one iteration each.

use alloc::boxed::Box;

use super::bad_scaling::is_halted_by_scale;
use super::epochs::{Epochs, Outcome};
use super::free_parameters::FreeParameters;
use super::report::Stop;
use super::run_state::Run;
use super::scorer::Scorer;
use super::task::Task;
use crate::error::{Error, Result};
use crate::float::Float;
use crate::network::Network;
use crate::solver::{Halt, Lbfgs, LevenbergMarquardt, Minimiser, Point, Problem};

#[derive(Clone, Copy, Debug)]
pub enum Solver {
    LevenbergMarquardt(LevenbergMarquardt),
    Lbfgs(Lbfgs),
}

impl Solver {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::LevenbergMarquardt(_) => "Levenberg-Marquardt",
            Self::Lbfgs(_) => "L-BFGS",
        }
    }
}

pub(super) struct FullBatch<'r, T: Float> {
    minimiser: Box<dyn Minimiser>,
    task: Task<'r, T>,
    fit: FreeParameters<'r, T>,
    /// Where the caller's network is. Scoring it again gives the same bits, so a run need not keep it.
    point: Point,
    trial: Point,
}

impl<'r, T: Float> FullBatch<'r, T> {
    pub fn new(
        solver: Solver,
        l2: f64,
        task: Task<'r, T>,
        run: &mut Run<T>,
        network: &Network<T>,
    ) -> Self {
        let mut fit = FreeParameters::new(task, l2, run.frozen.clone(), network);
        let mut point = Point::new(fit.variables());
        let unknowns = point.variables.len();
        let minimiser: Box<dyn Minimiser> = match solver {
            Solver::LevenbergMarquardt(method) => Box::new(method.prepare(unknowns)),
            Solver::Lbfgs(method) => Box::new(method),
        };
        // More may have been frozen since these were made.
        run.memory.pairs.retain(|[step, _]| step.len() == unknowns);
        fit.evaluate(&mut point, minimiser.needs_gradient());
        Self { minimiser, task, fit, trial: point.clone(), point }
    }
}

impl<T: Float> Epochs<T> for FullBatch<'_, T> {
    fn next(
        &mut self,
        run: &mut Run<T>,
        network: &mut Network<T>,
        _: &dyn Fn() -> bool,
    ) -> Result<Outcome> {
        let Self { minimiser, task, fit, point, trial } = self;
        if !(point.value.is_finite() && point.gradient.iter().all(|slope| slope.is_finite())) {
            return Err(Error::Diverged { step: run.step + 1 });
        }
        let outcome = minimiser.iterate(fit, point, trial, &mut run.memory);
        let stop = match outcome {
            Ok(rate) => {
                core::mem::swap(point, trial);
                fit.store(&point.variables, network);
                (run.step, run.rate) = (run.step + 1, rate);
                return Ok(Outcome::Finished(point.loss, None));
            }
            Err(_) if is_halted_by_scale(fit, task, network, point) => Stop::BadlyScaled,
            Err(Halt::Converged) => Stop::Converged,
            Err(Halt::Singular) => Stop::Singular,
            Err(Halt::LineSearchFailed) => Stop::LineSearchFailed,
        };
        // A run that cannot take even one step still has a loss to report.
        Ok(if run.epoch == 0 {
            Outcome::Finished(point.loss, Some(stop))
        } else {
            Outcome::Unfinished(stop)
        })
    }

    fn scorer(&mut self) -> &mut Scorer<T> {
        &mut self.fit.scorer
    }
}
