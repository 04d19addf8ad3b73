//! The limited-memory BFGS method.

use alloc::{collections::VecDeque, vec::Vec};

use nalgebra::{ComplexField, DVector};

use super::{Halt, Memory, Minimiser, Point, Problem, line_search};
use crate::error::{Allowed, Result};

/// The limited-memory BFGS method, for any smooth loss and for networks of any size.
///
/// An epoch estimates Newton's direction from the last few steps and the gradient over all samples,
/// and searches along it for a length that meets the strong Wolfe conditions (with the constants
/// 0.0001 and 0.9). That usually takes one pass over the data. It has no learning rate.
///
/// ```
/// use perceptra::prelude::*;
///
/// let inputs = dmatrix![0.0, 0.0; 0.0, 1.0; 1.0, 0.0; 1.0, 1.0];
/// let xor = Dataset::from_rows(&inputs, &[0, 1, 1, 0])?;
/// let mut network = Network::<f64>::builder(2).layer(8, Tanh).layer(1, Sigmoid).build(&mut StdRng::seed_from_u64(1))?;
/// let report = Trainer::new(BinaryCrossEntropy, Lbfgs::new().tolerance(1e-6)).fit(&mut network, &xor)?;
/// assert_eq!(report.stop, Stop::Converged);
/// assert!(report.loss().unwrap() < 1e-4);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Lbfgs {
    memory: usize,
    tolerance: f64,
}

impl Lbfgs {
    /// The method with its default settings.
    pub const fn new() -> Self {
        Self { memory: 30, tolerance: 0.0 }
    }

    /// How many steps it remembers: at least 1, and 30 by default. Each takes 16 bytes for each
    /// free parameter.
    pub const fn memory(self, steps: usize) -> Self {
        Self { memory: steps, ..self }
    }

    /// As [`LevenbergMarquardt::tolerance`](super::LevenbergMarquardt::tolerance).
    pub const fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        Allowed::Positive.check("the memory of L-BFGS", self.memory as f64)?;
        Allowed::NonNegative.check("the tolerance", self.tolerance)
    }
}

impl Minimiser for Lbfgs {
    fn needs_gradient(&self) -> bool {
        true
    }

    /// The rate is the length that the line search chose.
    fn iterate(
        &mut self,
        problem: &mut dyn Problem,
        point: &Point,
        trial: &mut Point,
        Memory { pairs, .. }: &mut Memory,
    ) -> Result<f64, Halt> {
        if point.gradient.iter().all(|slope| slope.abs() <= self.tolerance) {
            return Err(Halt::Converged);
        }
        let precision = problem.precision();
        let mut search = |direction: &DVector<f64>, length: f64| {
            let slope = Some(point.gradient.dot(direction)).filter(|&slope| slope < 0.0)?;
            line_search::search((point.value, slope), length, |length| {
                trial.place(point, length, direction);
                problem.evaluate(trial, true);
                (trial.value, trial.gradient.dot(direction))
            })
        };
        let direction = newton_direction(pairs, &point.gradient);
        let remembered = if pairs.is_empty() { None } else { search(&direction, 1.0) };
        // With no curvature to go by, or after it misled, try a step of unit length straight down.
        let found = remembered.or_else(|| search(&-&point.gradient, 1.0 / point.gradient.norm()));
        let Some(length) = found else {
            // Near a minimum, a step of √ε changes the value by about ε, which cannot be seen.
            let settled = direction.amax()
                <= ComplexField::sqrt(precision) * point.variables.amax()
                || point.gradient.dot(&direction).abs() <= 100.0 * precision * point.value.abs();
            return Err(if settled { Halt::Converged } else { Halt::LineSearchFailed });
        };
        if remembered.is_none() {
            pairs.clear();
        }
        let (step, change) =
            (&trial.variables - &point.variables, &trial.gradient - &point.gradient);
        // Only a pair that curves upward keeps the estimate positive definite.
        if step.dot(&change) > f64::EPSILON * step.norm() * change.norm() {
            pairs.push_back([step, change]);
        }
        pairs.drain(..pairs.len().saturating_sub(self.memory));
        Ok(length)
    }
}

impl Default for Lbfgs {
    fn default() -> Self {
        Self::new()
    }
}

/// The two-loop recursion: minus the gradient, times the inverse Hessian that the pairs imply.
fn newton_direction(pairs: &VecDeque<[DVector<f64>; 2]>, gradient: &DVector<f64>) -> DVector<f64> {
    let (mut direction, mut terms) = (-gradient, Vec::with_capacity(pairs.len()));
    for [step, change] in pairs.iter().rev() {
        let curvature = step.dot(change);
        let share = step.dot(&direction) / curvature;
        direction.axpy(-share, change, 1.0);
        terms.push((share, curvature));
    }
    if let Some([step, change]) = pairs.back() {
        direction *= step.dot(change) / change.norm_squared();
    }
    for ([step, change], (share, curvature)) in pairs.iter().zip(terms.into_iter().rev()) {
        direction.axpy(share - change.dot(&direction) / curvature, step, 1.0);
    }
    direction
}
