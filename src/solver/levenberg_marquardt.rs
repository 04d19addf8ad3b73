//! The Levenberg-Marquardt method.

use nalgebra::DVector;

use super::cholesky::Cholesky;
use super::normal::{NormalEquations, RightSide};
use super::{Halt, Memory, Minimiser, Point, Problem};
use crate::error::{Allowed, Result};

/// The Levenberg-Marquardt method, which fits small networks to errors far below those of Adam.
///
/// It takes [`MeanSquaredError`](crate::loss::MeanSquaredError) or
/// [`SumSquaredResiduals`](crate::loss::SumSquaredResiduals). For the residuals `r` of all samples
/// and their Jacobian `J` by the free parameters, an epoch solves `(JᵀJ + μI) h = -Jᵀr`, and raises
/// the damping `μ` until the step `h` lowers the loss. Then `μ` is multiplied by
/// `max(1/3, 1 - (2ρ - 1)³)`, where `ρ` is the loss's fall over the predicted one (Nielsen's rule).
///
/// Each step is also corrected for the curvature of the residuals along it (geodesic acceleration).
/// That reuses the factorisation, and lets the steps follow a narrow, bent valley.
///
/// For `p` parameters, an epoch takes about `p² / 2` multiply-adds for each residual. The equations
/// take `12 p²` bytes, however many samples there are. Use `f64` for a precise fit.
///
/// ```
/// use perceptra::prelude::*;
///
/// let x: Vec<f64> = (0..20).map(|i| f64::from(i) / 10.0 - 1.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x * x).collect();
/// let mut network = Network::builder(1).layer(4, Tanh).layer(1, Identity).build(&mut StdRng::seed_from_u64(0))?;
/// let report = Trainer::new(MeanSquaredError, LevenbergMarquardt::new())
///     .epochs(200)
///     .fit(&mut network, &Dataset::from_slice(&x, 1, &y)?)?;
/// assert!(report.loss().unwrap() < 1e-8);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct LevenbergMarquardt {
    damping: f64,
    tolerance: f64,
}

impl LevenbergMarquardt {
    /// The most free parameters that it takes. Their equations fill 300 MB.
    pub const MAX_PARAMETERS: usize = 5000;

    /// The method with its default settings.
    pub const fn new() -> Self {
        Self { damping: 1e-3, tolerance: 0.0 }
    }

    /// The first damping, as a multiple of the largest diagonal element of `JᵀJ`. It must be above
    /// 0, and is 0.001 by default. A smaller one suits weights that are already close.
    pub const fn damping(self, damping: f64) -> Self {
        Self { damping, ..self }
    }

    /// Ends the run once no element of the gradient is larger than this. By default it is 0, and
    /// the run goes on while any step lowers the loss.
    pub const fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        Allowed::Positive.check("the first damping", self.damping)?;
        Allowed::NonNegative.check("the tolerance", self.tolerance)
    }

    pub(crate) fn prepare(self, unknowns: usize) -> impl Minimiser {
        let (equations, cholesky) = (NormalEquations::new(unknowns), Cholesky::new(unknowns));
        LeastSquares {
            settings: self,
            equations,
            cholesky,
            right_side: RightSide::new(unknowns),
            step: DVector::zeros(unknowns),
            correction: DVector::zeros(unknowns),
            corrected: Point::new(DVector::zeros(unknowns)),
        }
    }
}

impl Default for LevenbergMarquardt {
    fn default() -> Self {
        Self::new()
    }
}

/// The method with the scratch for its iterations.
#[derive(Debug)]
struct LeastSquares {
    settings: LevenbergMarquardt,
    equations: NormalEquations,
    cholesky: Cholesky,
    step: DVector<f64>,
    right_side: RightSide,
    correction: DVector<f64>,
    corrected: Point,
}

impl LeastSquares {
    /// Moves `trial`, the end of the step `h` from `point`, to where the residuals are nearer to
    /// what the linear model promised, if the value is lower there.
    ///
    /// They miss it by `r(trial) - r - J h`. By the equations for `h`, `Jᵀ` times that is
    /// `Jᵀ r(trial) + μ h`, and the correction solves the same equations for it.
    fn correct(
        &mut self,
        problem: &mut dyn Problem,
        point: &Point,
        trial: &mut Point,
        damping: f64,
    ) {
        let Self { cholesky, step, right_side, correction, corrected, .. } = self;
        right_side.sums.fill(0.0);
        problem.linearise(point, Some(trial), right_side);
        correction.copy_from_slice(&right_side.sums[..step.len()]);
        correction.axpy(damping, step, 1.0);
        cholesky.solve(correction.as_mut_slice());
        // A second-order term that rivals the first is past the range in which either holds.
        if correction.norm() <= 0.5 * step.norm() {
            corrected.place(trial, -1.0, correction);
            problem.evaluate(corrected, false);
            if corrected.value < trial.value {
                core::mem::swap(trial, corrected);
            }
        }
    }
}

impl Minimiser for LeastSquares {
    fn needs_gradient(&self) -> bool {
        false
    }

    /// The rate is the damping that found the step.
    fn iterate(
        &mut self,
        problem: &mut dyn Problem,
        point: &Point,
        trial: &mut Point,
        memory: &mut Memory,
    ) -> Result<f64, Halt> {
        let Self { settings, equations, step, .. } = self;
        if point.value == 0.0 || step.is_empty() {
            return Err(Halt::Converged);
        }
        equations.clear();
        problem.linearise(point, None, equations);
        let diagonal = (0..step.len()).map(|unknown| equations.column(unknown)[0]);
        let largest = diagonal.fold(0.0, f64::max);
        if largest == 0.0 {
            return Err(Halt::Singular);
        }
        if equations.right_side().all(|half| 2.0 * half.abs() <= settings.tolerance) {
            return Err(Halt::Converged);
        }
        // Outside these bounds the damping is lost in the rounding of the equations, or they in its.
        let damping =
            if memory.damping > 0.0 { memory.damping } else { settings.damping * largest };
        let least = (largest * 1e-18).max(f64::MIN_POSITIVE);
        let mut damping = damping.min(largest * 1e8).max(least);
        let (mut growth, mut has_tried_least) = (2.0, damping == least);
        while damping.is_finite() {
            let Self { equations, cholesky, step, .. } = self;
            if cholesky.factorise(equations, damping) {
                step.iter_mut().zip(equations.right_side()).for_each(|(step, half)| *step = -half);
                cholesky.solve(step.as_mut_slice());
                let terms = step.iter().zip(equations.right_side());
                let predicted: f64 = terms.map(|(step, half)| step * (damping * step - half)).sum();
                trial.place(point, 1.0, step);
                problem.evaluate(trial, false);
                if trial.value.is_finite() {
                    self.correct(problem, point, trial, damping);
                }
                if trial.value < point.value {
                    let centred = (2.0 * (point.value - trial.value) / predicted - 1.0).max(-1.0);
                    memory.damping = damping * (1.0 - centred * centred * centred).max(1.0 / 3.0);
                    return Ok(damping);
                }
                if predicted <= f64::EPSILON * point.value || trial.variables == point.variables {
                    if has_tried_least {
                        return Err(Halt::Converged);
                    }
                    // Along a narrow valley, only a step with far less damping is long enough to gain.
                    (damping, growth, has_tried_least) = (least, 2.0, true);
                    continue;
                }
            }
            (damping, growth) = (damping * growth, growth * 2.0);
        }
        Err(Halt::Singular)
    }
}
