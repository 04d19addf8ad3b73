//! All that a run remembers between steps.

use alloc::vec::Vec;

use super::average::Average;
use super::frozen::Frozen;
use super::history::History;
use super::report::{Report, Stop};
use super::settings::Settings;
use super::task::Task;
use crate::error::Result;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::dropout::derive_key;
use crate::network::{Layouts, Network};
use crate::optim::Plateau;
use crate::solver::Memory;

/// What a seed is used for. Each use draws from a stream of its own.
#[derive(Clone, Copy)]
pub(super) enum Stream {
    Shuffle,
    Dropout,
    Split,
}

impl Stream {
    pub fn key(self, seed: u64, index: u64) -> u64 {
        derive_key(derive_key(seed, self as u64), index)
    }
}

/// The state of a run. Randomness is a function of the seed and these counters, so it needs none.
#[derive(Clone, Debug)]
pub(crate) struct Run<T: Float> {
    pub layouts: Layouts,
    pub(super) frozen: Frozen,
    pub seed: u64,
    /// Set once the run has started on an epoch.
    pub batching: Option<Batching>,
    /// The optimiser's state for each tensor.
    pub state: Vec<Buffer<T>>,
    /// The state of a full-batch method.
    pub memory: Memory,
    /// Finished steps and epochs.
    pub step: u64,
    pub epoch: usize,
    /// Gradients that the caller has been given since the last step. Each has its own dropout.
    pub unapplied: u64,
    /// The rate of the last step.
    pub rate: f64,
    pub open_epoch: OpenEpoch,
    pub plateau: Plateau,
    /// Of the values, and of the conditions.
    pub mean_weights: [MeanWeight; 2],
    pub history: History,
    pub best: Option<Best<T>>,
    pub average: Option<Average<T>>,
    /// Between calls, if the caller was given the best epoch or the average: the network after the last step.
    pub latest: Option<Network<T>>,
}

/// How an epoch is cut into steps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Batching {
    pub samples: usize,
    pub batch_size: usize,
}

/// The part of an epoch that has been run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OpenEpoch {
    pub batches: usize,
    pub weighted_loss: f64,
}

impl OpenEpoch {
    /// Counts the step on a `part` of the epoch's `task`, which had these `losses`.
    #[inline]
    pub(super) fn add<T: Float>(
        &mut self,
        task: &Task<'_, T>,
        part: &Task<'_, T>,
        losses: [f64; 2],
    ) {
        let sum = |term: usize| losses[term] * part.divisors[term];
        self.weighted_loss += match task.examples.conditions {
            None => sum(0),
            // The two terms have their own divisors, so they are applied here.
            Some(_) => (0..2).map(|term| sum(term) * task.factors()[term]).sum(),
        };
        self.batches += 1;
    }

    /// Returns the loss of the finished epoch, and makes way for the next.
    pub(super) fn close<T: Float>(&mut self, task: &Task<'_, T>) -> f64 {
        let divisor = if task.examples.conditions.is_none() { task.divisors[0] } else { 1.0 };
        core::mem::take(self).weighted_loss / divisor
    }
}

/// The mean weight of a sample over the run so far.
///
/// A batch's loss is divided by this times its length. Dividing by the batch's own total would
/// shrink the weights of just those batches that hold the heavy samples.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MeanWeight {
    pub mean: f64,
    pub samples: u64,
}

/// The epoch with the lowest validation loss so far.
#[derive(Clone, Debug)]
pub(crate) struct Best<T: Float> {
    pub number: usize,
    pub loss: f64,
    pub network: Network<T>,
}

impl<T: Float> Run<T> {
    pub fn new(network: &Network<T>, slots: usize, seed: u64) -> Self {
        Self {
            layouts: network.layouts().clone(),
            frozen: Frozen::none(network),
            seed,
            batching: None,
            state: network
                .layouts()
                .iter()
                .map(|layout| Buffer::zeros(layout.len() * slots))
                .collect(),
            memory: Memory::default(),
            step: 0,
            epoch: 0,
            unapplied: 0,
            rate: 0.0,
            open_epoch: OpenEpoch::default(),
            plateau: Plateau::default(),
            mean_weights: Default::default(),
            history: History::default(),
            best: None,
            average: None,
            latest: None,
        }
    }

    /// Checks the settings and the network, either of which may have changed since the last call.
    pub(super) fn follow(
        &mut self,
        settings: &Settings<'_, T>,
        network: &Network<T>,
    ) -> Result<()> {
        settings.check()?;
        self.layouts.check_same(network.layouts())?;
        self.average.take_if(|_| settings.averaging.is_none());
        // A trainer's requests only grow.
        if self.frozen.requests != settings.frozen.len() {
            self.frozen = Frozen::new(&settings.frozen, network)?;
        }
        Ok(())
    }

    /// Counts a batch in the mean weights, unless it has nothing to learn from and so takes no step.
    pub(super) fn count_weights(&mut self, task: &Task<'_, T>) {
        if task.totals == [0.0; 2] {
            return;
        }
        let (len, terms) =
            (task.len as f64, if task.examples.conditions.is_some() { 2 } else { 1 });
        for (weight, total) in self.mean_weights[..terms].iter_mut().zip(task.totals) {
            weight.samples += task.len as u64;
            if total != weight.mean * len {
                weight.mean += (total / len - weight.mean) * (len / weight.samples as f64);
            }
        }
    }

    /// Counts an epoch's `batches` in the mean weights, unless that was done before a pause.
    pub(super) fn count_epoch<'t>(&mut self, batches: impl Iterator<Item = Task<'t, T>>) {
        // A checkpoint of format version 1 has no mean weights, even within an epoch.
        if self.open_epoch.batches == 0 || self.mean_weights[0].samples == 0 {
            batches.for_each(|batch| self.count_weights(&batch));
        }
    }

    /// What the run gives the caller in place of the last step's weights, if anything.
    pub fn result(&self) -> Option<&Network<T>> {
        self.best
            .as_ref()
            .map(|best| &best.network)
            .or(self.average.as_ref().map(|average| &average.network))
    }

    /// Returns the network that training goes on from: the latest if `network` is as the run left
    /// it. Any other network starts afresh, so that no epoch of another can replace its weights.
    pub fn take_latest(&mut self, network: &Network<T>) -> Option<Network<T>> {
        let is_own = |latest: &Network<T>| {
            self.result().is_some_and(|result| network == result || network == latest)
        };
        let (was_left, latest) = (self.latest.is_some(), self.latest.as_ref().is_some_and(is_own));
        let latest = self.latest.take().filter(|_| latest);
        self.average.take_if(|_| was_left && latest.is_none());
        self.best.take_if(|_| latest.is_none());
        latest
    }

    /// What the next pass draws its dropout from.
    pub(super) fn dropout_key(&self) -> u64 {
        let key = Stream::Dropout.key(self.seed, self.step);
        if self.unapplied == 0 { key } else { derive_key(key, !self.unapplied) }
    }

    /// Whether early stopping has run out of patience.
    pub fn has_stalled(&self, patience: Option<usize>) -> bool {
        self.best
            .as_ref()
            .zip(patience)
            .is_some_and(|(best, patience)| self.epoch - best.number >= patience)
    }

    /// Keeps the weights of the epoch just finished, if `loss` is the lowest so far.
    pub fn keep_if_best(&mut self, network: &Network<T>, loss: f64) {
        let network = self.average.as_ref().map_or(network, |average| &average.network);
        match &mut self.best {
            Some(best) if loss < best.loss => {
                (best.number, best.loss) = (self.epoch, loss);
                best.network.copy_parameters(network);
            }
            Some(_) => {}
            None => self.best = Some(Best { number: self.epoch, loss, network: network.clone() }),
        }
    }

    pub fn report(&self, stop: Stop) -> Report {
        Report {
            history: self.history.to_vec(),
            stop,
            best_epoch: self.best.as_ref().map(|best| best.number),
            steps: self.step,
        }
    }
}
