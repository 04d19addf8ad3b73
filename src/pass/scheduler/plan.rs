//! How a batch is cut up for the caches and the threads.
//!
//! Whatever decides the order of a sum depends on the shapes alone, so the number of threads never
//! changes a result.

use core::ops::Range;

use super::threads;
use crate::kernel::element::{Element, padded};
use crate::kernel::tensor::{Layout, Role};
use crate::kernel::thresholds::{LOOKUP_COST, PIECE_COLUMNS, WORK_PER_THREAD, longest_block};
use crate::network::Architecture;
use crate::op::{Op, Program};

/// What crosses between threads in a training step. Writing a line that another core has read can
/// cost as much as a thousand multiply-adds, so each shape exchanges whatever it has least of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Exchange {
    /// Each piece of the gradient is summed over the values and deltas of all blocks.
    #[default]
    Activations,
    /// Few weights, long batch: each block makes a gradient of its own, and those are added up.
    Gradients,
    /// A wide first layer, short batch: each run of inputs makes its share of the layer's sums, so
    /// that its weights stay with one thread. Later layers exchange activations.
    PartialSums,
}

/// The cut of one batch.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Plan {
    pub threads: usize,
    pub samples: usize,
    /// Samples in each block but the last.
    pub block_len: usize,
    pub(super) exchange: Exchange,
}

impl Plan {
    /// For a second phase that needs no blocks.
    pub fn on(threads: usize) -> Self {
        Self { threads, ..Self::default() }
    }

    #[inline]
    pub(super) fn blocks(&self) -> usize {
        if self.samples == self.block_len {
            1
        } else {
            self.samples.div_ceil(self.block_len.max(1))
        }
    }

    #[inline]
    pub(super) fn samples_of(&self, block: usize) -> Range<usize> {
        block * self.block_len..self.samples.min((block + 1) * self.block_len)
    }

    /// The stored columns in a piece. Small tensors are cut finer to give each thread some.
    #[inline]
    pub(super) fn piece_columns(&self, layout: &Layout) -> usize {
        if self.threads <= 1 {
            return PIECE_COLUMNS;
        }
        let columns =
            (layout.stored().1 / (2 * self.threads)).next_multiple_of(16).clamp(16, PIECE_COLUMNS);
        // No piece may straddle two runs of inputs, which are whole multiples of the longest.
        if self.exchange == Exchange::PartialSums { columns.next_power_of_two() } else { columns }
    }
}

/// What a program's plans depend on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sizes {
    weights: usize,
    /// One sample's multiply-adds on the way forward, counted in `f32` lanes.
    work: usize,
    /// One sample's inputs and deltas, over all products.
    values: usize,
    pub longest_block: usize,
    /// Whether most weights are those of a wide first layer.
    has_wide_input: bool,
    /// Whether any tensor is read by index, and the work for each entry of a sparse sample.
    has_lookups: bool,
    work_per_entry: usize,
}

impl Sizes {
    /// For predicting its outputs.
    #[inline]
    pub fn of<T: Element>(architecture: &Architecture) -> Self {
        let (weights, lanes) = (architecture.weight_len, size_of::<T>() / 4);
        Self {
            weights,
            work: weights * lanes,
            longest_block: longest_block(weights * size_of::<T>(), architecture.widest),
            ..Self::default()
        }
    }

    pub fn of_program<T: Element>(architecture: &Architecture, program: &Program) -> Self {
        let mut sizes = Self { has_lookups: !program.is_looked_up.is_empty(), ..Self::default() };
        for node in program.operations() {
            let work = LOOKUP_COST * node.rows * (size_of::<T>() / 4);
            match node.op {
                Op::Bag(_) => sizes.work_per_entry += work,
                Op::Embed(_) => sizes.work += work,
                _ => {}
            }
        }
        for (number, layout) in
            architecture.layouts.iter().enumerate().filter(|(number, layout)| {
                layout.role == Role::Weights && program.is_looked_up.get(*number) != Some(&true)
            })
        {
            let readers = program.readers_of(number).count();
            sizes.weights += layout.len();
            sizes.work += readers * layout.len() * (size_of::<T>() / 4);
            sizes.values += readers * (padded::<T>(layout.rows) + padded::<T>(layout.columns));
        }
        let first = program.first_dense().map(|first| {
            &architecture.layouts.places()[program.operations()[first].parameters.numbers.start]
                .layout
        });
        let is_wide = |first: &Layout| {
            !first.transposed
                && first.columns >= 3 * PIECE_COLUMNS
                && 2 * first.len() > sizes.weights
        };
        let widest = program.nodes().iter().map(|node| node.rows).max().unwrap_or(0);
        let longest_block = longest_block(sizes.weights * size_of::<T>(), widest);
        Self { has_wide_input: first.is_some_and(is_wide), longest_block, ..sizes }
    }

    /// For sparse samples of so many `entries`. It only ever changes the number of threads.
    #[inline]
    pub fn with_entries(self, entries: usize) -> Self {
        Self { work: self.work + entries * self.work_per_entry, ..self }
    }

    #[inline]
    pub fn forward_plan(&self, samples: usize) -> Plan {
        self.plan(samples, threads::count_for(self.work.saturating_mul(samples)))
    }

    /// `trains_first` tells whether the gradient is wanted by the first layer, but not by the inputs.
    #[inline]
    pub(super) fn backward_plan(
        &self,
        samples: usize,
        trains_first: bool,
        most_threads: usize,
    ) -> Plan {
        let work = self.work.saturating_mul(samples).saturating_mul(3);
        let plan = self.plan(samples, threads::count_for(work).min(most_threads));
        if work < 2 * WORK_PER_THREAD || self.has_lookups {
            return plan;
        }
        let outweighs = |&len: &usize| len * self.values >= 2 * self.weights && samples >= 2 * len;
        if let Some(len) = [64, 128, 256].into_iter().find(outweighs) {
            let blocks = (samples / len).next_multiple_of(2);
            return Plan {
                block_len: samples.div_ceil(blocks),
                exchange: Exchange::Gradients,
                ..plan
            };
        }
        if trains_first && self.has_wide_input && 2 * samples <= PIECE_COLUMNS {
            return Plan { exchange: Exchange::PartialSums, ..plan };
        }
        plan
    }

    #[inline]
    fn plan(&self, samples: usize, threads: usize) -> Plan {
        let block_len = if threads == 1 && samples <= self.longest_block {
            samples.max(1)
        } else {
            samples.div_ceil(samples.div_ceil(self.longest_block).next_multiple_of(threads))
        };
        Plan { threads, samples, block_len, exchange: Exchange::Activations }
    }
}

#[cfg(all(test, feature = "threads"))]
mod tests {
    use alloc::vec::Vec;

    use super::*;
    use crate::network::End;
    use crate::op::Purpose;
    use crate::prelude::*;

    #[test]
    fn each_phase_of_a_large_step_has_a_task_for_each_of_many_threads() {
        for threads in [16, 64] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            for (widths, samples, exchange) in [
                (&[784, 512, 512, 10][..], 256, Exchange::Activations),
                (&[4096, 256, 10], 64, Exchange::PartialSums),
                (&[16, 64, 64, 1], 16_384, Exchange::Gradients),
            ] {
                let builder = widths[1..]
                    .iter()
                    .fold(Network::<f32>::builder(widths[0]), |builder, &width| {
                        builder.layer(width, Relu)
                    });
                let network = builder.build(&mut StdRng::seed_from_u64(0)).unwrap();
                let program =
                    network.program(End::Output, Purpose::Gradients { with_dropout: false });
                let sizes = Sizes::of_program::<f32>(network.architecture(), program);
                let [plan, batch] = pool.install(|| {
                    [
                        sizes.backward_plan(samples, true, usize::MAX),
                        sizes.forward_plan(4 * samples),
                    ]
                });
                assert_eq!(
                    (plan.threads, plan.exchange, batch.threads),
                    (threads, exchange, threads)
                );
                assert!(plan.blocks() >= threads && batch.blocks() >= threads);

                // Where blocks make their own gradients, the second phase only adds those up.
                let piece = |layout: &Layout| {
                    plan.piece_columns(layout).min(layout.stored().1) * layout.stride()
                };
                let (pieces, total) = (
                    Vec::from_iter(network.layouts().iter().map(piece)),
                    network.layouts().iter().map(Layout::len).sum::<usize>(),
                );
                assert!(
                    exchange == Exchange::Gradients
                        || pieces.iter().all(|piece| piece * threads <= total),
                    "{widths:?}: {pieces:?}"
                );
            }
        }
    }
}
