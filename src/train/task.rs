//! A loss over some samples, on their values and on the conditions on their derivatives.

use crate::data::Batch;
use crate::derivative::Examples;
use crate::error::{Conflict, Result};
use crate::float::Float;
use crate::network::Network;
use crate::pass::objective::{Objective, check_inputs};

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
    /// The total weight of the known values, and that of the conditions.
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
        let conditions = examples.conditions.map_or(0.0, |own| own.total_weight(&objective, batch));
        let totals = [objective.total_weight(batch), conditions];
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
        let conditions = self.examples.conditions.filter(|_| self.totals[1] > 0.0);
        [
            if self.totals[0] > 0.0 { self.objective.divisor(totals[0]) } else { 0.0 },
            conditions.map_or(0.0, |own| own.divisor(&self.objective, totals[1])),
        ]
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
    let Some(conditions) = examples.conditions else {
        return objective.check(network, examples.data);
    };
    match conditions.has_targets() {
        true => objective.check(network, examples.data)?,
        false => check_inputs(network, examples.data)?,
    }
    if network.has_dropout() {
        return Err(Conflict::Dropout { with: "Jacobian targets or equations" }.into());
    }
    conditions.check(network)
}
