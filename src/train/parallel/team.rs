//! What a run learns from its data before the first step, over the shards of all workers.

use alloc::{boxed::Box, vec::Vec};

use super::epochs::JoinedEpochs;
use super::link::Link;
use crate::data::{Batch, Moments, Spread};
use crate::derivative::Examples;
use crate::error::{Conflict, Result, Setting, WorkerError};
use crate::float::Float;
use crate::network::Network;
use crate::pass::objective::Objective;
use crate::train::epochs::Epochs;
use crate::train::method::Engine;
use crate::train::run_state::Run;
use crate::train::settings::Settings;
use crate::train::task::Task;

/// The workers of a run. Without a link there is just this one, whose shard is all the data.
#[derive(Default)]
pub(in crate::train) struct Team<'a> {
    pub(super) link: Option<Link<'a>>,
}

impl Team<'_> {
    /// Refuses a `call` that only one process can make.
    #[inline]
    pub fn check_alone(&self, call: &'static str, remedy: &'static str) -> Result<()> {
        match self.link {
            Some(_) => {
                Err(Conflict::Setting { call, setting: Setting::DataParallel, remedy }.into())
            }
            None => Ok(()),
        }
    }

    /// Replaces each of the `values` by its sum over the workers.
    pub fn sum(&mut self, values: &mut [f64]) -> Result<()> {
        self.link.as_mut().map_or(Ok(()), |link| link.sum(values))
    }

    /// This worker's part of the task over all shards. Only those together need have a weight.
    pub fn task<'t, T: Float>(
        &mut self,
        objective: Objective<'t>,
        examples: Examples<'t, T>,
    ) -> Result<Task<'t, T>> {
        let own = Task::of_batch(objective, examples, Batch::all(examples.data));
        let mut sums = [own.totals[0], own.totals[1], own.len as f64];
        self.sum(&mut sums)?;
        own.with_totals([sums[0], sums[1]], sums[2] as usize).checked()
    }

    /// The moments of all shards.
    pub fn moments<T: Float>(&mut self, shard: Examples<'_, T>) -> Result<Moments> {
        let mut moments = shard.moments();
        let Some(link) = &mut self.link else { return Ok(moments) };
        // A head takes its classes as one label, or as a probability for each.
        if let Some((worker, _)) = link.first_difference(&[moments.targets.len() as f64])? {
            return Err(WorkerError::Different { what: "number of targets", worker }.into());
        }
        let mut all = Vec::new();
        for spreads in [&mut moments.inputs, &mut moments.targets] {
            let own: Vec<_> = (spreads.iter())
                .flat_map(|own| [own.weight, own.low, own.high, own.mean, own.deviation])
                .collect();
            link.gather(&own, &mut all)?;
            spreads.fill(Spread::default());
            let rows = (0..spreads.len()).cycle();
            for (row, &[weight, low, high, mean, deviation]) in rows.zip(all.as_chunks().0) {
                spreads[row] = spreads[row].join(&Spread { weight, low, high, mean, deviation });
            }
        }
        Ok(moments)
    }

    /// Sets the `engine` to work on the `task`.
    pub fn start<'r, T: Float>(
        &'r mut self,
        engine: &'r mut Engine<'_, T>,
        settings: &'r Settings<'r, T>,
        task: Task<'r, T>,
        (run, network): (&mut Run<T>, &Network<T>),
    ) -> Result<Box<dyn Epochs<T> + 'r>> {
        Ok(match (&mut self.link, engine) {
            (Some(link), Engine::Descent(descent)) => {
                Box::new(JoinedEpochs::new(link, descent, settings, task, run, network)?)
            }
            (_, engine) => engine.start(settings, task, run, network),
        })
    }
}
