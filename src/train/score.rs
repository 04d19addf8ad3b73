//! The loss on values and on Jacobians together, and its gradient, in scratch of a bounded size.

use alloc::vec::Vec;

use super::frozen::Frozen;
use crate::derivative::{Destination, Examples, Mismatch};
use crate::error::{Conflict, Result};
use crate::float::Float;
use crate::network::{Gradients, Network};
use crate::pass::{
    Batch, Depth, EVALUATION_PART, GradientScratch, Objective, Request, Seed, Workspace,
};

/// A loss over some samples.
#[derive(Clone, Copy)]
pub(super) struct Task<'a, T: Float> {
    pub objective: Objective<'a>,
    pub examples: Examples<'a, T>,
    pub batch: Batch<'a, T>,
    /// The total weight of the known values, and that of the known entries of the Jacobians.
    pub totals: [f64; 2],
    /// What the sums over those two are divided by, or 0 if none is known.
    pub divisors: [f64; 2],
}

impl<'a, T: Float> Task<'a, T> {
    /// Over all `examples`, of which some must have a known target and a weight.
    pub fn new(objective: Objective<'a>, examples: Examples<'a, T>) -> Result<Self> {
        let task = Self::of_batch(objective, examples, Batch::all(examples.data));
        if task.divisors == [0.0; 2] {
            objective.divisor_of(examples.data)?;
        }
        Ok(task)
    }

    pub fn of_batch(
        objective: Objective<'a>,
        examples: Examples<'a, T>,
        batch: Batch<'a, T>,
    ) -> Self {
        let jacobians =
            examples.jacobians.map_or(0.0, |targets| targets.total_weight(&objective, batch));
        let totals = [objective.total_weight(batch), jacobians];
        let task = Self { objective, examples, batch, totals, divisors: [0.0; 2] };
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
        Some(_) if has_dropout(network) => {
            Err(Conflict::Dropout { with: "Jacobian targets" }.into())
        }
        Some(targets) => targets.check(network),
        None => Ok(()),
    }
}

pub(super) fn has_dropout<T: Float>(network: &Network<T>) -> bool {
    network.layers().iter().any(|layer| layer.dropout() > 0.0)
}

/// The scratch for scoring tasks, without dropout.
pub(super) struct Scorer<T: Float> {
    pub workspace: Workspace<T>,
    mismatch: Option<Mismatch<T>>,
    /// The gradient over one part of a long batch.
    part: Option<Gradients<T>>,
    threads: Vec<GradientScratch<T>>,
}

impl<T: Float> Scorer<T> {
    pub fn new() -> Self {
        Self {
            workspace: Workspace::new(T::kernel()),
            mismatch: None,
            part: None,
            threads: Vec::new(),
        }
    }

    /// The task's loss, scored `part_len` samples at a time.
    pub fn loss(
        &mut self,
        network: &Network<T>,
        task: &Task<'_, T>,
        part_len: usize,
    ) -> Result<f64> {
        let known = task.divisors[0] > 0.0;
        let values =
            known.then(|| self.workspace.evaluate(network, &task.objective, task.batch, part_len));
        Ok(values.unwrap_or(0.0) + self.jacobian_loss(network, task, None)?)
    }

    /// Writes the gradient by the free layers, and returns the loss on the values and that on the
    /// Jacobians.
    pub fn gradient(
        &mut self,
        network: &Network<T>,
        task: &Task<'_, T>,
        frozen: &Frozen,
        gradients: &mut Gradients<T>,
    ) -> Result<[f64; 2]> {
        let (wanted, mut values) = (|layer| frozen.is_free(layer), 0.0);
        let request = Request {
            seed: Seed::Loss { objective: &task.objective, divisor: task.divisors[0] },
            depth: frozen.lowest_free().map_or(Depth::Loss, Depth::Layer),
            frozen: frozen.layers(),
            dropout_key: None,
        };
        let parts =
            if task.divisors[0] > 0.0 { task.batch.len.div_ceil(EVALUATION_PART) } else { 0 };
        gradients.by_layer_mut().for_each(|layer| layer.values_mut().fill(T::ZERO));
        for index in 0..parts {
            self.workspace.run(network, task.batch.part(index, EVALUATION_PART), &request);
            values = self.workspace.add_losses(values);
            let (part, threads) =
                (gradients_for(&mut self.part, network), self.workspace.threads());
            self.threads.resize_with(threads.max(self.threads.len()), GradientScratch::default);
            self.workspace.gradients(part, wanted, &mut self.threads[..threads]);
            gradients.accumulate(part, 1.0)?;
        }
        let destination = Destination { gradients, factor: task.factors()[1], wanted: &wanted };
        Ok([values, self.jacobian_loss(network, task, Some(destination))?])
    }

    fn jacobian_loss(
        &mut self,
        network: &Network<T>,
        task: &Task<'_, T>,
        destination: Option<Destination<'_, T>>,
    ) -> Result<f64> {
        let Some(targets) = task.examples.jacobians.filter(|_| task.divisors[1] > 0.0) else {
            return Ok(0.0);
        };
        self.mismatch.take_if(|mismatch| !mismatch.fits(network));
        let mismatch = self.mismatch.get_or_insert_with(|| Mismatch::new(network));
        Ok(mismatch.run(network, &task.objective, (task.batch, targets), destination)?
            / task.divisors[1])
    }
}

/// The gradients in `slot`, made anew unless they fit `network`.
pub(super) fn gradients_for<'g, T: Float>(
    slot: &'g mut Option<Gradients<T>>,
    network: &Network<T>,
) -> &'g mut Gradients<T> {
    slot.take_if(|gradients| !gradients.layouts().eq(network.layouts()));
    slot.get_or_insert_with(|| Gradients::zeros(network))
}
