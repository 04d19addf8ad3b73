//! Optimisers, which turn gradients into updates, and schedules for their learning rate.
//!
//! The built-ins follow PyTorch's update rules, and each is one vectorised sweep. Their
//! `weight_decay` is always decoupled, as in PyTorch's `AdamW`. What its `SGD`, `Adam` and
//! `RMSprop` call `weight_decay` is [`Trainer::l2`](crate::Trainer::l2) here.

mod built_in;
mod schedule;
mod sweep;

pub use built_in::{Adam, AdamW, RmsProp, Sgd};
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
