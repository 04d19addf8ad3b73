//! Trainers that are given their gradients.

use super::Trainer;
use crate::error::{Error, Result};
use crate::float::Float;
use crate::loss::Loss;
use crate::optim::Optimizer;

/// Holds the place of the loss. [`Trainer::check_loss`] keeps it from being called.
struct NoLoss;

impl Loss for NoLoss {
    fn value(&self, _: &[f64], _: &[f64]) -> f64 {
        f64::NAN
    }
    fn gradient(&self, _: &[f64], _: &[f64], gradient: &mut [f64]) {
        gradient.fill(f64::NAN);
    }
    fn name(&self) -> &str {
        "none"
    }
}

impl<'a, T: Float> Trainer<'a, T> {
    /// A trainer for [`apply`](Self::apply) alone. The calls that take data refuse it.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let mut network = Network::new([Layer::without_bias(dmatrix![1.0], Identity)?])?;
    /// let gradients = network.backward_from(&[2.0], &[3.0])?;
    /// Trainer::without_loss(Sgd::new(0.5)).apply(&mut network, &gradients)?;
    /// assert_eq!(network.parameters(), dvector![-2.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn without_loss(optimizer: impl Optimizer + 'a) -> Self {
        Self { has_loss: false, ..Self::new(NoLoss, optimizer) }
    }

    pub(super) fn check_loss(&self) -> Result<()> {
        if self.has_loss {
            return Ok(());
        }
        let with = "data: give it a loss, or give `apply` the gradients";
        Err(Error::Incompatible { what: "a trainer without a loss".into(), with })
    }
}
