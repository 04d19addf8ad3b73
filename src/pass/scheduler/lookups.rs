//! The second phase for tensors that are read by index. Only the columns that a batch has read
//! have a gradient, and only those are visited.

use alloc::vec::Vec;

use super::pieces::{ColumnScratch, Piece};
use crate::float::Float;
use crate::kernel::dispatch::Kernel;
use crate::kernel::gradient::Term;
use crate::kernel::tensor::Layout;
use crate::op::Program;
use crate::pass::tape::Tape;

/// One reading of a column: its factor, and where its delta lies.
#[derive(Clone, Copy, Debug)]
struct Share<T> {
    factor: T,
    block: u32,
    value: u32,
    sample: u32,
    first_row: u32,
}

/// A batch's readings of one tensor.
#[derive(Clone, Debug, Default)]
pub(super) struct Lookups<T> {
    /// In the order of the operations, and then of the samples.
    shares: Vec<Share<T>>,
    /// For each share its column above its place in that list, sorted.
    order: Vec<u64>,
    /// The columns that were read, rising, and where each one's run of the order starts.
    pub columns: Vec<u32>,
    starts: Vec<usize>,
}

impl<T: Float> Lookups<T> {
    pub fn collect<'a>(
        &mut self,
        program: &Program,
        (number, layout): (usize, &Layout),
        tapes: impl Iterator<Item = &'a Tape<T>> + Clone,
    ) {
        let Self { shares, order, columns, starts } = self;
        shares.clear();
        order.clear();
        for node in program.readers_of(number) {
            for (block, tape) in (0..).zip(tapes.clone()) {
                let term = tape
                    .delta(node.output)
                    .map(|delta| node.op.gradient(layout.role, tape.value(node.inputs[0]), delta));
                let Some(Term::Columns(_, lookup)) = term else { continue };
                lookup.for_each((layout.rows, layout.columns), |reading| {
                    order.push((reading.column as u64) << 32 | shares.len() as u64);
                    let [value, sample, first_row] =
                        [node.output, reading.sample, reading.rows.start].map(|place| place as u32);
                    shares.push(Share { factor: reading.factor, block, value, sample, first_row });
                });
            }
        }
        order.sort_unstable();
        columns.clear();
        starts.clear();
        // With room for the most that there can be, a later batch of this size will not allocate.
        columns.reserve(order.len());
        starts.reserve(order.len() + 1);
        starts.push(0);
        for run in order.chunk_by(|one, other| one >> 32 == other >> 32) {
            columns.push((run[0] >> 32) as u32);
            starts.push(starts[starts.len() - 1] + run.len());
        }
    }

    /// Gives `work` each column of `piece` that was read, with its gradient.
    pub fn for_each_column<'a>(
        &self,
        kernel: Kernel<T>,
        tape_of: impl Fn(usize) -> &'a Tape<T>,
        piece: Piece<'_, T>,
        scratch: &mut ColumnScratch<T>,
        work: impl Fn(Piece<'_, T>, &[T]),
    ) {
        let rows = piece.layout.rows;
        let gradient = |place: usize, gradient: &mut [T]| {
            let mut terms =
                self.order[self.starts[place]..self.starts[place + 1]].iter().filter_map(|&key| {
                    let Share { factor, block, value, sample, first_row } =
                        self.shares[key as u32 as usize];
                    let delta = tape_of(block as usize).delta(value as usize)?;
                    Some((factor, &delta.column(sample as usize)[first_row as usize..][..rows]))
                });
            kernel.add_up_scaled(&mut terms, gradient);
        };
        piece.for_each_column(&self.columns, scratch, gradient, work);
    }
}
