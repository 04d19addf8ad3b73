//! How a batch is cut into blocks of samples. Results never depend on the cut.

use super::threads;
use crate::kernel::element::Element;
use crate::kernel::parameters::Layout;

/// The cut of one batch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub threads: usize,
    /// Samples in each block but the last.
    pub block_len: usize,
}

impl Plan {
    /// `passes` is the number of products for each layer: 1 to predict, 3 to train.
    #[inline]
    pub fn new<'a, T: Element>(
        layouts: impl Iterator<Item = &'a Layout>,
        samples: usize,
        passes: usize,
    ) -> Self {
        let weights: usize = layouts.map(Layout::weights_len).sum();
        // Work is counted in `f32` lanes.
        let threads =
            threads::count_for((weights * passes * size_of::<T>() / 4).saturating_mul(samples));
        let longest = longest_block::<T>(weights);
        if threads == 1 && samples <= longest {
            return Self { threads, block_len: samples.max(1) };
        }
        let blocks = samples.div_ceil(longest).next_multiple_of(threads);
        Self { threads, block_len: samples.div_ceil(blocks) }
    }
}

/// With few weights, short blocks keep the activations in L1. With many, long blocks repay
/// fetching the weights from further away.
#[inline]
pub(super) fn longest_block<T: Element>(weights: usize) -> usize {
    if weights * size_of::<T>() <= 256 * 1024 { 64 } else { 256 }
}
