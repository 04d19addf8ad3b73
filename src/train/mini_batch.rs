//! Epochs of gradient descent: shuffle, then one step for each batch.

use alloc::vec::Vec;

use super::Settings;
use super::descent::{Context, Descent};
use super::method::{Epochs, Outcome};
use super::report::Stop;
use super::run::{Run, Stream};
use super::score::{Scorer, Task};
use crate::error::Result;
use crate::float::Float;
use crate::kernel::transfer::Pick;
use crate::network::Network;

pub(super) struct MiniBatch<'r, 'a, T: Float> {
    descent: &'r mut Descent<'a, T>,
    settings: &'r Settings<'r, T>,
    task: Task<'r, T>,
    batch_size: usize,
    order: Vec<u32>,
}

impl<'r, 'a, T: Float> MiniBatch<'r, 'a, T> {
    pub fn new(
        descent: &'r mut Descent<'a, T>,
        settings: &'r Settings<'r, T>,
        task: Task<'r, T>,
        batch_size: usize,
    ) -> Self {
        Self { descent, settings, task, batch_size, order: Vec::new() }
    }
}

impl<T: Float> Epochs<T> for MiniBatch<'_, '_, T> {
    fn next(
        &mut self,
        run: &mut Run<T>,
        network: &mut Network<T>,
        out_of_time: &dyn Fn() -> bool,
    ) -> Result<Outcome> {
        let (settings, Task { objective, examples, batch: mut all, divisors }) =
            (self.settings, self.task);
        let batches = all.len.div_ceil(self.batch_size);
        let steps = (settings.epochs() as u64).saturating_mul(batches as u64);
        if settings.shuffle && batches > 1 {
            all.data.shuffle_into(&mut self.order, Stream::Shuffle.key(run.seed, run.epoch as u64));
            all.pick = Pick::Listed(&self.order);
        }
        while run.open_epoch.batches < batches {
            let batch = all.part(run.open_epoch.batches, self.batch_size);
            let context = &mut Context { settings, run, steps };
            run.open_epoch.weighted_loss += if examples.jacobians.is_none() {
                let (loss, weight) = self.descent.step(context, network, &objective, batch)?;
                loss * weight
            } else {
                // The two terms have their own divisors, so they are applied here.
                let part = Task::of_batch(objective, examples, batch);
                let losses = self.descent.step_with_jacobians(context, network, &part)?;
                (0..2)
                    .map(|term| losses[term] * part.divisors[term] * self.task.factors()[term])
                    .sum()
            };
            run.open_epoch.batches += 1;
            if run.open_epoch.batches < batches && out_of_time() {
                return Ok(Outcome::Unfinished(Stop::TimeBudget));
            }
        }
        let divisor = if examples.jacobians.is_none() { divisors[0] } else { 1.0 };
        Ok(Outcome::Finished(core::mem::take(&mut run.open_epoch).weighted_loss / divisor, None))
    }

    fn scorer(&mut self) -> &mut Scorer<T> {
        &mut self.descent.scorer
    }
}
