//! Epochs of gradient descent on joined batches: each worker backpropagates its part of a batch,
//! and all make the same update from the sum.

use alloc::vec::Vec;

use super::agreement::check_no_drift;
use super::gradient::JoinedGradient;
use super::link::Link;
use super::shards::Shards;
use crate::error::Result;
use crate::float::Float;
use crate::kernel::transfer::Pick;
use crate::network::Network;
use crate::train::descent::{Descent, RunContext};
use crate::train::epochs::{Epochs, Outcome};
use crate::train::mini_batch::take_steps;
use crate::train::run_state::{Run, Stream};
use crate::train::scorer::Scorer;
use crate::train::settings::Settings;
use crate::train::task::Task;

pub(super) struct JoinedEpochs<'r, 'l, 'a, T: Float> {
    link: &'r mut Link<'l>,
    descent: &'r mut Descent<'a, T>,
    settings: &'r Settings<'r, T>,
    task: Task<'r, T>,
    shards: Shards,
    sum: JoinedGradient<T>,
    order: Vec<u32>,
    /// The total weights of each batch of the epoch.
    totals: Vec<[f64; 2]>,
}

impl<'r, 'l, 'a, T: Float> JoinedEpochs<'r, 'l, 'a, T> {
    pub fn new(
        link: &'r mut Link<'l>,
        descent: &'r mut Descent<'a, T>,
        settings: &'r Settings<'r, T>,
        task: Task<'r, T>,
        run: &Run<T>,
        network: &Network<T>,
    ) -> Result<Self> {
        let mut lens = Vec::new();
        link.gather(&[task.batch.len as f64], &mut lens)?;
        let lens = lens.into_iter().map(|len| len as usize).collect();
        let shards = Shards { lens, worker: link.worker };
        let sum = JoinedGradient::new(network, &task, run.frozen.wanted());
        Ok(Self {
            link,
            descent,
            settings,
            task,
            shards,
            sum,
            order: Vec::new(),
            totals: Vec::new(),
        })
    }

    /// Takes the epoch's remaining steps, unless the time runs out on some worker.
    fn finish_epoch(
        &mut self,
        run: &mut Run<T>,
        network: &mut Network<T>,
        out_of_time: &dyn Fn() -> bool,
    ) -> Result<Outcome> {
        let Self { link, descent, settings, task, shards, sum, order, totals } = self;
        let (mut shard, batch_size) = (task.batch, settings.batch_size().min(task.len));
        let batches = task.len.div_ceil(batch_size);
        if settings.shuffles(batches) {
            // With one key, shards of one length would keep their samples in the same company.
            let key = Stream::Shuffle.key(run.seed, run.epoch as u64);
            shard.data.shuffle_into(order, key.wrapping_add(link.worker as u64));
            shard.pick = Pick::Listed(order);
        }
        let own_part = |index: usize| {
            let places = index * batch_size..task.len.min((index + 1) * batch_size);
            let (samples, offset) = shards.part_of(places.clone());
            let own = Task::of_batch(task.objective, task.examples, shard.range(samples));
            Task { offset, len: places.len(), ..own }
        };
        totals.clear();
        totals.extend((0..batches).map(|index| own_part(index).totals));
        link.sum(totals.as_flattened_mut())?;
        let part = |index| {
            let own = own_part(index);
            own.with_totals(totals[index], own.len)
        };

        take_steps(run, task, (batches, part), |run, part| {
            if part.totals == [0.0; 2] {
                // Nothing to learn from, but the schedule moves on.
                run.step += 1;
                return Ok(([0.0; 2], false));
            }
            let (context, mut own) = (&mut RunContext { settings, run, batches }, [0.0; 2]);
            match part.batch.len {
                0 => sum.clear(),
                _ => {
                    own = descent.backpropagate(context, network, part, Some(&mut sum.gradients))?
                }
            }
            // The clock's verdict goes with the gradient, which spares an exchange.
            let [values, conditions, late] =
                sum.add_up(link, [own[0], own[1], f64::from(out_of_time())])?;
            context.check_finite([values, conditions])?;
            descent.apply(context, network, &sum.gradients)?;
            Ok(([values, conditions], late > 0.0))
        })
    }
}

impl<T: Float> Epochs<T> for JoinedEpochs<'_, '_, '_, T> {
    fn next(
        &mut self,
        run: &mut Run<T>,
        network: &mut Network<T>,
        out_of_time: &dyn Fn() -> bool,
    ) -> Result<Outcome> {
        let outcome = self.finish_epoch(run, network, out_of_time)?;
        check_no_drift(self.link, network).map(|()| outcome)
    }

    fn scorer(&mut self) -> &mut Scorer<T> {
        &mut self.descent.scorer
    }

    fn score(&mut self, network: &Network<T>, task: &Task<'_, T>, part_len: usize) -> Result<f64> {
        let (own, mut loss) = (Task::of_batch(task.objective, task.examples, task.batch), [0.0]);
        // The values and the conditions have their own divisors, so each is scored alone.
        for term in (0..2).filter(|&term| own.divisors[term] > 0.0) {
            let mut alone = Task { divisors: [0.0; 2], ..own };
            alone.divisors[term] = own.divisors[term];
            let share = own.divisors[term] / task.divisors[term];
            loss[0] += share * self.scorer().loss(network, &alone, part_len);
        }
        self.link.sum(&mut loss).map(|()| loss[0])
    }

    fn on_any_worker(&mut self, facts: [bool; 2]) -> Result<[bool; 2]> {
        let mut counts = facts.map(f64::from);
        self.link.sum(&mut counts).map(|()| counts.map(|count| count > 0.0))
    }
}
