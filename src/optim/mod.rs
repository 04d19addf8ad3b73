//! Optimisers, which turn gradients into updates, and schedules for their learning rate.
//!
//! The built-ins follow PyTorch's update rules, and all but [`Muon`] are one vectorised sweep. Their
//! `weight_decay` is always decoupled, as in PyTorch's `AdamW`. What its `SGD`, `Adam` and
//! `RMSprop` call `weight_decay` is [`Trainer::l2`](crate::Trainer::l2) here.

mod built_in;
mod matrix;
mod muon;
mod orthogonal;
mod schedule;
mod sweep;

pub use built_in::{Adam, AdamW, RmsProp, Sgd};
pub(crate) use matrix::MatrixScratch;
pub use matrix::WeightMatrix;
pub use muon::Muon;
pub(crate) use schedule::Plateau;
pub use schedule::{Progress, Schedule};
pub(crate) use sweep::Sweep;

use built_in::Rule;

use crate::error::{Allowed, Result, check_size};

/// The most values of state for each parameter.
pub(crate) const MAX_SLOTS: usize = 16;

/// Which update is being made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// 1 for the first update of a run.
    pub number: u64,
    /// The learning rate, after the schedule.
    pub rate: f64,
}

/// A rule that moves one parameter against its gradient.
///
/// The trainer owns the state and applies penalties, clipping and freezing, so an optimiser is
/// only its formula. It is written in `f64` and serves networks of either precision.
///
/// ```
/// use perceptra::prelude::*;
/// use perceptra::optim::Step;
///
/// struct Adagrad;
///
/// impl Optimizer for Adagrad {
///     fn rate(&self) -> f64 {
///         0.5
///     }
///     fn slots(&self) -> usize {
///         1
///     }
///     fn update(&self, step: Step, parameter: f64, gradient: f64, state: &mut [f64]) -> f64 {
///         state[0] += gradient * gradient;
///         parameter - step.rate * gradient / (state[0].sqrt() + 1e-10)
///     }
/// }
///
/// let mut network = Network::new([Layer::without_bias(dmatrix![0.0_f64], Identity)?])?;
/// Trainer::new(MeanSquaredError, Adagrad).fit(&mut network, &Dataset::from_slice(&[1.0], 1, &[2.0])?)?;
/// assert!((network.parameters()[0] - 2.0).abs() < 1e-3);
/// # Ok::<(), Error>(())
/// ```
pub trait Optimizer: Send + Sync {
    /// The learning rate, before any schedule.
    fn rate(&self) -> f64;

    /// The new value of `parameter`. `state` holds its [`slots`](Self::slots), which start at zero.
    ///
    /// If the value or the state is not finite in the network's precision, training has
    /// [diverged](crate::Error::Diverged). A built-in whose settings are out of range gives NaN.
    fn update(&self, step: Step, parameter: f64, gradient: f64, state: &mut [f64]) -> f64;

    /// How many numbers the rule keeps for each parameter, at most 16. By default, none.
    fn slots(&self) -> usize {
        0
    }

    /// Decoupled weight decay: each weight is multiplied by `1 - rate * decay` before its update.
    /// Biases and normalisations are left alone. By default, 0.
    fn decay(&self) -> f64 {
        0.0
    }

    /// The name used in messages. By default, the name of the type.
    fn name(&self) -> &str {
        crate::name::of::<Self>()
    }

    /// Checks the optimiser's own settings, before it is used. By default, all are valid.
    ///
    /// # Errors
    /// A setting is out of range.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Whether the weights of this `layer` go to [`update_matrix`](Self::update_matrix). A layer
    /// `is_hidden` if another follows it. By default, none do.
    ///
    /// Weights that a batch reads by [sparse samples](crate::SparseSamples) never do.
    fn takes_matrix(&self, _layer: usize, _is_hidden: bool) -> bool {
        false
    }

    /// Updates a layer's weights and their state in place, seeing them all at once. By default, it
    /// gives each to [`update`](Self::update).
    ///
    /// ```
    /// use perceptra::optim::{Step, WeightMatrix};
    /// use perceptra::prelude::*;
    ///
    /// /// Moves each layer's weights the same distance.
    /// struct Normalised;
    ///
    /// impl Optimizer for Normalised {
    ///     fn rate(&self) -> f64 {
    ///         10.0
    ///     }
    ///     fn update(&self, step: Step, parameter: f64, gradient: f64, _: &mut [f64]) -> f64 {
    ///         parameter - step.rate * gradient.signum()
    ///     }
    ///     fn takes_matrix(&self, _: usize, _: bool) -> bool {
    ///         true
    ///     }
    ///     fn update_matrix(&self, step: Step, mut matrix: WeightMatrix<'_>) {
    ///         matrix.weights -= matrix.gradient * (step.rate / matrix.gradient.norm().max(1e-30));
    ///     }
    /// }
    ///
    /// let mut network = Network::new([Layer::without_bias(dmatrix![0.0, 0.0], Identity)?])?;
    /// Trainer::new(MeanSquaredError, Normalised).step(&mut network, &Dataset::from_slice(&[3.0, 4.0], 2, &[1.0])?)?;
    /// assert_eq!(network.parameters(), dvector![6.0, 8.0]);
    /// # Ok::<(), Error>(())
    /// ```
    fn update_matrix(&self, step: Step, mut matrix: WeightMatrix<'_>) {
        let (count, slots) =
            (matrix.weights.len(), (matrix.state.len() / matrix.weights.len()).min(MAX_SLOTS));
        for at in 0..count {
            let mut state = [0.0; MAX_SLOTS];
            (0..slots).for_each(|slot| state[slot] = matrix.state[slot * count + at]);
            matrix.weights[at] =
                self.update(step, matrix.weights[at], matrix.gradient[at], &mut state[..slots]);
            (0..slots).for_each(|slot| matrix.state[slot * count + at] = state[slot]);
        }
    }

    /// The vectorised form of a built-in.
    #[doc(hidden)]
    fn rule(&self, _step: u64) -> Option<Rule> {
        None
    }

    /// Updates a run of parameters with one dynamic call.
    #[doc(hidden)]
    fn update_run(
        &self,
        step: Step,
        parameters: &mut [f64],
        gradients: &[f64],
        state: &mut [[f64; MAX_SLOTS]],
    ) {
        for ((parameter, &gradient), state) in parameters.iter_mut().zip(gradients).zip(state) {
            *parameter = self.update(step, *parameter, gradient, &mut state[..self.slots()]);
        }
    }
}

pub(crate) fn check_settings(optimizer: &dyn Optimizer) -> Result<()> {
    Allowed::NonNegative.check("the learning rate", optimizer.rate())?;
    Allowed::NonNegative.check("the weight decay", optimizer.decay())?;
    check_size("optimiser slots", optimizer.slots() as u64, MAX_SLOTS as u64)?;
    optimizer.check()
}

/// An optimiser chosen at run time.
impl Optimizer for alloc::boxed::Box<dyn Optimizer + '_> {
    fn rate(&self) -> f64 {
        (**self).rate()
    }
    fn update(&self, step: Step, parameter: f64, gradient: f64, state: &mut [f64]) -> f64 {
        (**self).update(step, parameter, gradient, state)
    }
    fn slots(&self) -> usize {
        (**self).slots()
    }
    fn decay(&self) -> f64 {
        (**self).decay()
    }
    fn name(&self) -> &str {
        (**self).name()
    }
    fn check(&self) -> Result<()> {
        (**self).check()
    }
    fn takes_matrix(&self, layer: usize, is_hidden: bool) -> bool {
        (**self).takes_matrix(layer, is_hidden)
    }
    fn update_matrix(&self, step: Step, matrix: WeightMatrix<'_>) {
        (**self).update_matrix(step, matrix);
    }
    fn rule(&self, step: u64) -> Option<Rule> {
        (**self).rule(step)
    }
    fn update_run(
        &self,
        step: Step,
        parameters: &mut [f64],
        gradients: &[f64],
        state: &mut [[f64; MAX_SLOTS]],
    ) {
        (**self).update_run(step, parameters, gradients, state);
    }
}
