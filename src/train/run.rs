//! All that a run remembers between steps.

use alloc::vec::Vec;

use super::Settings;
use super::frozen::Frozen;
use super::report::{Epoch, Report, Stop};
use crate::error::Result;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::dropout::derive_key;
use crate::kernel::parameters::Layout;
use crate::network::Network;
use crate::optim::Plateau;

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
pub(super) struct Run<T: Float> {
    pub layouts: Vec<Layout>,
    pub frozen: Frozen,
    /// The optimiser's state for each layer.
    pub state: Vec<Buffer<T>>,
    /// Finished steps and epochs.
    pub step: u64,
    pub epoch: usize,
    /// The rate of the last step.
    pub rate: f64,
    pub open_epoch: OpenEpoch,
    pub plateau: Plateau,
    pub history: Vec<Epoch>,
    pub best: Option<Best<T>>,
}

/// The part of an epoch that has been run.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct OpenEpoch {
    pub batches: usize,
    pub weighted_loss: f64,
}

/// The epoch with the lowest validation loss so far.
#[derive(Clone, Debug)]
pub(super) struct Best<T: Float> {
    pub number: usize,
    pub loss: f64,
    pub network: Network<T>,
}

impl<T: Float> Run<T> {
    pub fn new(network: &Network<T>, settings: &Settings<'_, T>, slots: usize) -> Result<Self> {
        Ok(Self {
            layouts: network.layouts().copied().collect(),
            frozen: Frozen::new(&settings.frozen, network)?,
            state: network.layouts().map(|layout| Buffer::zeros(layout.len() * slots)).collect(),
            step: 0,
            epoch: 0,
            rate: 0.0,
            open_epoch: OpenEpoch::default(),
            plateau: Plateau::default(),
            history: Vec::new(),
            best: None,
        })
    }

    /// Keeps the weights of the epoch just finished, if `loss` is the lowest so far.
    pub fn keep_if_best(&mut self, network: &Network<T>, loss: f64) {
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
            history: self.history.clone(),
            stop,
            best_epoch: self.best.as_ref().map(|best| best.number),
            steps: self.step,
        }
    }
}
