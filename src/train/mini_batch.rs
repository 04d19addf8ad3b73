//! Epochs of gradient descent: shuffle, then one step for each batch.

use alloc::vec::Vec;

use super::descent::{Descent, RunContext};
use super::epochs::{Epochs, Outcome};
use super::report::Stop;
use super::run_state::{Run, Stream};
use super::scorer::Scorer;
use super::settings::Settings;
use super::task::Task;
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
        let (settings, Task { objective, examples, batch: mut all, .. }) =
            (self.settings, self.task);
        let batches = all.len.div_ceil(self.batch_size);
        if settings.shuffles(batches) {
            all.data.shuffle_into(&mut self.order, Stream::Shuffle.key(run.seed, run.epoch as u64));
            all.pick = Pick::Listed(&self.order);
        }
        let part = |index| Task::of_batch(objective, examples, all.part(index, self.batch_size));
        take_steps(run, &self.task, (batches, part), |run, part| {
            let losses =
                self.descent.step(&mut RunContext { settings, run, batches }, network, part)?;
            Ok((losses, out_of_time()))
        })
    }

    fn scorer(&mut self) -> &mut Scorer<T> {
        &mut self.descent.scorer
    }
}

/// Takes the epoch's remaining steps, one on each `part` of its `task`. `step` returns its losses, and
/// whether the time has run out.
pub(super) fn take_steps<'t, T: Float>(
    run: &mut Run<T>,
    task: &Task<'_, T>,
    (batches, part): (usize, impl Fn(usize) -> Task<'t, T>),
    mut step: impl FnMut(&mut Run<T>, &Task<'t, T>) -> Result<([f64; 2], bool)>,
) -> Result<Outcome> {
    run.count_epoch((0..batches).map(&part));
    while run.open_epoch.batches < batches {
        let part = part(run.open_epoch.batches);
        let (losses, is_late) = step(run, &part)?;
        run.open_epoch.add(task, &part, losses);
        if run.open_epoch.batches < batches && is_late {
            return Ok(Outcome::Unfinished(Stop::TimeBudget));
        }
    }
    Ok(Outcome::Finished(run.open_epoch.close(task), None))
}
