//! Which samples of each worker's shard make a joined batch.

use alloc::vec::Vec;
use core::ops::Range;

/// The lengths of the workers' shards, as one of the workers sees them.
pub(super) struct Shards {
    pub lens: Vec<usize>,
    pub worker: usize,
}

impl Shards {
    /// This worker's part of the batch that takes these `places` in an epoch: the samples of its
    /// shard, and how many samples the workers before it give.
    pub fn part_of(&self, places: Range<usize>) -> (Range<usize>, usize) {
        let [(start, before_start), (end, before_end)] =
            [places.start, places.end].map(|count| self.share_of_first(count));
        (start..end, before_end - before_start)
    }

    /// How many of an epoch's first `count` samples this worker gives, and how many those before it.
    ///
    /// Worker 0 gives its share, rounded down, and the others divide the rest in the same way.
    /// Unlike rounding all shares at once, that never gives a worker fewer of a larger count.
    fn share_of_first(&self, count: usize) -> (usize, usize) {
        let (mut own, mut before, mut remaining) = (0, 0, self.lens.iter().sum::<usize>());
        for &len in &self.lens[..=self.worker] {
            before += own;
            own = ((count - before) as u128 * len as u128 / remaining as u128) as usize;
            remaining -= len;
        }
        (own, before)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_fill_each_batch_and_use_each_sample_once() {
        for lens in [&[5][..], &[1, 1, 1], &[1, 40], &[17, 3, 29, 1, 8]] {
            let total = lens.iter().sum::<usize>();
            for size in 1..=total {
                let mut used = alloc::vec![0; lens.len()];
                for start in (0..total).step_by(size) {
                    let (places, mut filled) = (start..total.min(start + size), 0);
                    for (worker, used) in used.iter_mut().enumerate() {
                        let shards = Shards { lens: lens.into(), worker };
                        let (samples, offset) = shards.part_of(places.clone());
                        assert_eq!((samples.start, offset), (*used, filled));
                        (*used, filled) = (samples.end, filled + samples.len());
                    }
                    assert_eq!(filled, places.len());
                }
                assert_eq!(used, lens);
            }
        }
    }
}
