//! A loss over some samples, on their values and on their Jacobians.

use crate::data::Batch;
use crate::derivative::Examples;
use crate::error::{Conflict, Result};
use crate::float::Float;
use crate::network::Network;
use crate::pass::objective::Objective;

/// A loss over some samples.
#[derive(Clone, Copy)]
pub(super) struct Task<'a, T: Float> {
    pub objective: Objective<'a>,
    pub examples: Examples<'a, T>,
    pub batch: Batch<'a, T>,
    /// The samples that the totals are of. Where several workers share those, `batch` is this
    /// worker's part, which starts at `offset`.
    pub len: usize,
    pub offset: usize,
    /// The total weight of the known values, and that of the known entries of the Jacobians.
    pub totals: [f64; 2],
    /// What the sums over those two are divided by, or 0 if none is known.
    pub divisors: [f64; 2],
}

impl<'a, T: Float> Task<'a, T> {
    /// Over all `examples`, of which some must have a known target and a weight.
    pub fn new(objective: Objective<'a>, examples: Examples<'a, T>) -> Result<Self> {
        Self::of_batch(objective, examples, Batch::all(examples.data)).checked()
    }

    /// Refuses a task over all examples that has nothing to learn from.
    pub fn checked(self) -> Result<Self> {
        if self.divisors == [0.0; 2] {
            self.objective.divisor_of(self.examples.data)?;
        }
        Ok(self)
    }

    pub fn of_batch(
        objective: Objective<'a>,
        examples: Examples<'a, T>,
        batch: Batch<'a, T>,
    ) -> Self {
        let jacobians =
            examples.jacobians.map_or(0.0, |targets| targets.total_weight(&objective, batch));
        let totals = [objective.total_weight(batch), jacobians];
        Self { objective, examples, batch, len: 0, offset: 0, totals, divisors: [0.0; 2] }
            .with_totals(totals, batch.len)
    }

    /// The task as one of `len` samples that have these total weights.
    #[inline(always)]
    pub fn with_totals(self, totals: [f64; 2], len: usize) -> Self {
        let task = Self { totals, len, ..self };
        Self { divisors: task.divisors_for(totals), ..task }
    }

    /// The divisors if the batch had these total weights.
    pub fn divisors_for(&self, totals: [f64; 2]) -> [f64; 2] {
        let weights = [1.0, self.examples.jacobians.map_or(1.0, |targets| targets.weight)];
        [0, 1].map(|term| match self.totals[term] > 0.0 {
            true => self.objective.divisor(totals[term]) / weights[term],
            false => 0.0,
        })
    }

    /// What the two sums are multiplied by.
    pub fn factors(&self) -> [f64; 2] {
        self.divisors.map(|divisor| if divisor > 0.0 { 1.0 / divisor } else { 0.0 })
    }
}

/// Checks that `examples` fit the network and the loss.
#[inline]
pub(super) fn check_examples<T: Float>(
    objective: &Objective<'_>,
    network: &Network<T>,
    examples: Examples<'_, T>,
) -> Result<()> {
    objective.check(network, examples.data)?;
    match examples.jacobians {
        Some(_) if network.has_dropout() => {
            Err(Conflict::Dropout { with: "Jacobian targets" }.into())
        }
        Some(targets) => targets.check(network),
        None => Ok(()),
    }
}
