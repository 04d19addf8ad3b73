//! Minimisers that see the whole objective in each iteration. They know nothing of networks, and
//! work in `f64` whatever the precision of the problem.

mod cholesky;
mod lbfgs;
mod levenberg_marquardt;
mod line_search;
mod normal;

use alloc::collections::VecDeque;

use nalgebra::DVector;

pub use lbfgs::Lbfgs;
pub use levenberg_marquardt::LevenbergMarquardt;
pub(crate) use normal::RowSums;

/// A function to minimise.
pub(crate) trait Problem {
    /// The relative rounding error of the variables.
    fn precision(&self) -> f64;

    /// Rounds the variables of `point` to that precision, and fills in the rest of it. Where the
    /// function overflows, the value is not finite.
    fn evaluate(&mut self, point: &mut Point, with_gradient: bool);

    /// For a sum of squares: adds the Jacobian at `point`, with the residuals there or at `trial`.
    fn linearise(&mut self, point: &Point, trial: Option<&Point>, sums: &mut dyn RowSums);
}

/// A method with its scratch.
pub(crate) trait Minimiser {
    /// Whether the first point must come with its gradient.
    fn needs_gradient(&self) -> bool;

    /// Leaves a point with a lower value than `point` in `trial`, and returns what to report as
    /// the step's rate.
    fn iterate(
        &mut self,
        problem: &mut dyn Problem,
        point: &Point,
        trial: &mut Point,
        memory: &mut Memory,
    ) -> Result<f64, Halt>;
}

/// The variables, and what is known there.
#[derive(Clone, Debug)]
pub(crate) struct Point {
    pub variables: DVector<f64>,
    pub gradient: DVector<f64>,
    pub value: f64,
    /// The part of the value that is not a penalty.
    pub loss: f64,
}

impl Point {
    /// A point that has not been evaluated.
    pub fn new(variables: DVector<f64>) -> Self {
        let gradient = DVector::zeros(variables.len());
        Self { variables, gradient, value: f64::NAN, loss: f64::NAN }
    }

    fn place(&mut self, from: &Self, length: f64, direction: &DVector<f64>) {
        self.variables.copy_from(&from.variables);
        self.variables.axpy(length, direction, 1.0);
    }
}

/// All that a minimiser carries from one iteration to the next. One that halts leaves it as it was.
#[derive(Clone, Debug, Default)]
pub(crate) struct Memory {
    /// Levenberg-Marquardt's damping, or 0 before the first step.
    pub damping: f64,
    /// L-BFGS's latest steps, each with the change of the gradient over it, oldest first.
    pub pairs: VecDeque<[DVector<f64>; 2]>,
}

/// Why an iteration took no step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Halt {
    Converged,
    Singular,
    LineSearchFailed,
}
