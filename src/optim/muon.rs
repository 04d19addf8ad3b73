//! An optimiser that sees whole matrices.

use nalgebra::ComplexField;

use super::built_in::Rule;
use super::orthogonal::{OrthogonalScratch, orthogonalise};
use super::{AdamW, Optimizer, Step, WeightMatrix};
use crate::error::{Allowed, Result};

/// Muon (Jordan and others, 2024) for the weights of hidden layers, and [`AdamW`] for all else.
///
/// With `m = μ m + (1 - μ) g`, it takes `(1 - μ) g + μ m` to a nearly orthogonal matrix `O`, so that
/// the step is as long in the directions where the gradient is weak as in the others. Then
/// `W -= rate * 0.2 * sqrt(max(inputs, outputs)) * O`. That factor gives the step the size of
/// Adam's, so one rate serves both. It is PyTorch's `Muon` with `adjust_lr_fn="match_rms_adamw"`,
/// in the network's precision where that has `bfloat16`.
///
/// Finding `O` for a square layer takes as much arithmetic as backpropagating five samples for
/// each of its neurons, so large batches suit it.
///
/// ```
/// use perceptra::prelude::*;
///
/// let x: Vec<f32> = (0..100).map(|i| i as f32 / 50.0 - 1.0).collect();
/// let y: Vec<f32> = x.iter().map(|x| (3.0 * x).sin()).collect();
/// let mut network = Network::builder(1).layer(16, Tanh).layer(16, Tanh).layer(1, Identity).build(&mut StdRng::seed_from_u64(0))?;
/// let mut trainer = Trainer::new(MeanSquaredError, Muon::new(0.03)).schedule(Schedule::cosine(0.0));
/// assert!(trainer.fit(&mut network, &Dataset::from_slice(&x, 1, &y)?)?.loss().unwrap() < 1e-3);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Muon {
    adam: AdamW,
    momentum: f64,
}

impl Muon {
    /// With a momentum of 0.95, and the defaults of [`AdamW`], whose decay of 0.01 is for all weights.
    pub const fn new(rate: f64) -> Self {
        Self { adam: AdamW::new(rate), momentum: 0.95 }
    }

    /// Sets `μ`, which is at least 0 and below 1.
    pub const fn momentum(self, momentum: f64) -> Self {
        Self { momentum, ..self }
    }

    /// Sets the [decoupled weight decay](Optimizer::decay).
    pub const fn weight_decay(self, decay: f64) -> Self {
        Self { adam: self.adam.weight_decay(decay), ..self }
    }
}

impl Optimizer for Muon {
    fn rate(&self) -> f64 {
        self.adam.rate()
    }

    fn update(&self, step: Step, parameter: f64, gradient: f64, state: &mut [f64]) -> f64 {
        self.adam.update(step, parameter, gradient, state)
    }

    fn slots(&self) -> usize {
        self.adam.slots()
    }

    fn decay(&self) -> f64 {
        self.adam.decay()
    }

    fn check(&self) -> Result<()> {
        Allowed::BelowOne.check("the momentum", self.momentum)
    }

    fn takes_matrix(&self, _layer: usize, is_hidden: bool) -> bool {
        is_hidden
    }

    fn update_matrix(&self, step: Step, matrix: WeightMatrix<'_>) {
        let WeightMatrix { mut weights, gradient, mut state, is_single, scratch } = matrix;
        let (shape, keep) = (weights.shape(), self.momentum);
        if self.check().is_err() || state.ncols() < shape.1 {
            return weights.fill(f64::NAN);
        }
        let OrthogonalScratch { directions, single, double } = scratch;
        directions.clear();
        for (mut means, slopes) in state.column_iter_mut().zip(gradient.column_iter()) {
            let pairs = means.as_mut_slice().iter_mut().zip(slopes.as_slice());
            directions.extend(pairs.map(|(mean, slope)| {
                *mean = keep * *mean + (1.0 - keep) * slope;
                keep * *mean + (1.0 - keep) * slope
            }));
        }
        if is_single {
            orthogonalise(single, directions, shape.0)
        } else {
            orthogonalise(double, directions, shape.0)
        }
        let rate = step.rate * 0.2 * ComplexField::sqrt(shape.0.max(shape.1) as f64);
        for (mut weights, directions) in weights.column_iter_mut().zip(directions.chunks(shape.0)) {
            let pairs = weights.as_mut_slice().iter_mut().zip(directions);
            pairs.for_each(|(weight, direction)| *weight -= rate * direction);
        }
    }

    fn rule(&self, step: u64) -> Option<Rule> {
        self.adam.rule(step)
    }
}
