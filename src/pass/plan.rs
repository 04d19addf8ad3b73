//! How a batch is cut up for the caches and the threads.
//!
//! Whatever decides the order of a sum depends on the shapes alone, so the number of threads never
//! changes a result.

use super::pieces::PIECE_COLUMNS;
use super::threads;
use crate::kernel::element::{Element, padded};
use crate::kernel::parameters::Layout;

/// What crosses between threads in a training step. Writing a line that another core has read can
/// cost as much as a thousand multiply-adds, so each shape exchanges whatever it has least of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exchange {
    /// Each piece of the gradient is summed over the activations and deltas of all blocks.
    Activations,
    /// Few weights, long batch: each block makes a gradient of its own, and those are added up.
    Gradients,
    /// A wide first layer, short batch: each run of inputs makes its share of the layer's sums, so
    /// that its weights stay with one thread. Later layers exchange activations.
    FirstSums,
}

/// The cut of one batch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub threads: usize,
    /// Samples in each block but the last.
    pub block_len: usize,
    pub exchange: Exchange,
}

impl Plan {
    #[inline]
    pub fn forward<'a, T: Element>(
        layouts: impl Iterator<Item = &'a Layout>,
        samples: usize,
    ) -> Self {
        let sizes = Sizes::of::<T>(layouts);
        sizes.plan::<T>(samples, threads::count_for(sizes.work::<T>(samples)))
    }

    /// `trains_first` tells whether the gradient is wanted by the first layer, but not by the inputs.
    #[inline]
    pub fn backward<'a, T: Element>(
        mut layouts: impl Iterator<Item = &'a Layout> + Clone,
        samples: usize,
        trains_first: bool,
        most_threads: usize,
    ) -> Self {
        let sizes = Sizes::of::<T>(layouts.clone());
        let work = sizes.work::<T>(samples).saturating_mul(3);
        let plan = sizes.plan::<T>(samples, threads::count_for(work).min(most_threads));
        if work < 2 * threads::WORK_PER_THREAD {
            return plan;
        }
        let outweighs =
            |&len: &usize| len * sizes.values >= 2 * sizes.weights && samples >= 2 * len;
        if let Some(len) = [64, 128, 256].into_iter().find(outweighs) {
            let blocks = (samples / len).next_multiple_of(2);
            return Self {
                block_len: samples.div_ceil(blocks),
                exchange: Exchange::Gradients,
                ..plan
            };
        }
        let is_wide = |first: &Layout| {
            !first.transposed
                && first.inputs >= 3 * PIECE_COLUMNS
                && 2 * first.weights_len() > sizes.weights
        };
        if trains_first && 2 * samples <= PIECE_COLUMNS && layouts.next().is_some_and(is_wide) {
            return Self { exchange: Exchange::FirstSums, ..plan };
        }
        plan
    }
}

#[derive(Clone, Copy)]
struct Sizes {
    weights: usize,
    /// One sample's inputs and deltas, over all layers.
    values: usize,
    widest: usize,
}

impl Sizes {
    #[inline]
    fn of<'a, T: Element>(layouts: impl Iterator<Item = &'a Layout>) -> Self {
        layouts.fold(Self { weights: 0, values: 0, widest: 1 }, |sizes, layout| Self {
            weights: sizes.weights + layout.weights_len(),
            values: sizes.values + padded::<T>(layout.inputs) + padded::<T>(layout.outputs),
            widest: sizes.widest.max(layout.inputs).max(layout.outputs),
        })
    }

    /// Multiply-adds of a forward pass, counted in `f32` lanes.
    #[inline]
    fn work<T: Element>(self, samples: usize) -> usize {
        (self.weights * (size_of::<T>() / 4)).saturating_mul(samples)
    }

    #[inline]
    fn plan<T: Element>(self, samples: usize, threads: usize) -> Plan {
        let longest = self.longest_block::<T>();
        let block_len = if threads == 1 && samples <= longest {
            samples.max(1)
        } else {
            samples.div_ceil(samples.div_ceil(longest).next_multiple_of(threads))
        };
        Plan { threads, block_len, exchange: Exchange::Activations }
    }

    /// With few weights, short blocks keep the activations in L1. With many, long blocks repay
    /// fetching the weights from further away. A very wide layer bounds the scratch instead.
    #[inline]
    fn longest_block<T: Element>(self) -> usize {
        let usual = if self.weights * size_of::<T>() <= 256 * 1024 { 64 } else { 256 };
        if self.widest <= 4096 { usual } else { (usual * 4096 / self.widest).max(1) }
    }
}

/// The most samples in a block, for this network.
pub(super) fn longest_block<'a, T: Element>(layouts: impl Iterator<Item = &'a Layout>) -> usize {
    Sizes::of::<T>(layouts).longest_block::<T>()
}
