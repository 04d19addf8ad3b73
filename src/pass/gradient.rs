//! The gradient by a piece of one layer's parameters, from the blocks of a pass.

use core::ops::Range;

use super::block::Block;
use super::first_sums::FirstSums;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Kernel;
use crate::kernel::element::stride_for;
use crate::kernel::panel::{Panel, PanelMut};
use crate::kernel::parameters::{Layout, Part};
use crate::kernel::product::{Claim, Finish, Product, Start};

/// One thread's scratch for gradients.
#[derive(Debug, Default)]
pub(crate) struct GradientScratch<T> {
    /// A gradient that is still to be transposed.
    spare: Buffer<T>,
    /// A copy of one factor's rows for the piece.
    compact: Buffer<T>,
}

impl<T> AsMut<Self> for GradientScratch<T> {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

/// One layer's inputs and deltas, in blocks.
pub(super) struct Source<'a, T> {
    pub blocks: &'a [Block<T>],
    /// Holds the weights' factors in place of the blocks.
    pub first_sums: Option<&'a FirstSums<T>>,
    pub layer: usize,
    pub layout: &'a Layout,
    /// For the products to fetch.
    pub claim: Option<&'a Claim>,
}

impl<'a, T: Float> Source<'a, T> {
    /// Writes the gradient by `range` of the layer's buffer, summed in sample order.
    pub fn gradient(
        &self,
        kernel: Kernel<T>,
        range: Range<usize>,
        gradient: &mut [T],
        scratch: &mut GradientScratch<T>,
    ) {
        let (layout, weights_end) = (self.layout, range.end.min(self.layout.weights_len()));
        let (by_weights, by_vectors) = gradient.split_at_mut(weights_end - range.start);
        let columns = match range.len() == layout.len() {
            true => 0..layout.stored().1,
            false => range.start / layout.stride()..weights_end / layout.stride(),
        };
        self.by_weights(kernel, columns, by_weights, scratch);
        if by_vectors.is_empty() {
            return;
        }
        by_vectors.fill(T::ZERO);
        for part in layout.parts() {
            let totals = &mut by_vectors[layout.range(part).start - weights_end..];
            if let (Part::Bias, Some(shares)) = (part, self.first_sums) {
                // Reading the blocks' own deltas would make them slow to write again.
                kernel.add_columns(
                    shares.deltas.panel(layout.outputs, self.samples()),
                    None,
                    totals,
                );
                continue;
            }
            for block in self.blocks {
                let values = &block.levels[self.layer + 1];
                let (terms, factors) = match (part, &values.norm) {
                    (Part::Gain, Some(norm)) => (&norm.deltas, Some(&norm.standardised)),
                    (Part::Shift, Some(norm)) => (&norm.deltas, None),
                    _ => (&values.deltas, None),
                };
                let factors = factors.map(|factors| factors.panel(values.rows, block.len));
                kernel.add_columns(terms.panel(values.rows, block.len), factors, totals);
            }
        }
    }

    fn samples(&self) -> usize {
        self.blocks.iter().map(|block| block.len).sum()
    }

    /// Leaves the vectors past each column's last row as they were.
    fn by_weights(
        &self,
        kernel: Kernel<T>,
        columns: Range<usize>,
        gradient: &mut [T],
        GradientScratch { spare, compact }: &mut GradientScratch<T>,
    ) {
        let (rows, samples) = (self.layout.stored().0, self.samples());
        let whole = self.first_sums.map(|shares| shares.factors(&columns, rows, samples));
        let swap = samples >= 32 && columns.len() > T::LINE && {
            // The choice depends on the data, and a later step must not allocate.
            spare.reserve(stride_for::<T>(columns.len()) * rows);
            let [long, short] = whole.unwrap_or_else(|| self.factors(0, &columns));
            kernel.is_quicker_transposed(long, short, samples)
        };
        let mut result = PanelMut::new(gradient, rows, columns.len(), self.layout.stride());
        let mut sums = if swap { spare.panel_mut(columns.len(), rows) } else { result.reborrow() };
        let blocks = if whole.is_some() { 1 } else { self.blocks.len() };
        for block in 0..blocks {
            let claim = self.claim.map(|claim| claim.part(block, blocks));
            let [long, short] = match whole {
                Some(whole) => whole,
                None => self.factors(block, &columns),
            };
            let (a, b, transpose_b) = match (swap, spans_too_many_pages(long, short)) {
                (false, false) => (long, short, true),
                (true, false) => (short, long, true),
                (false, true) => (long, compacted(kernel, short, true, compact), false),
                (true, true) => (compacted(kernel, short, false, compact), long, true),
            };
            let (start, finish) =
                (if block == 0 { Start::Zero } else { Start::Result }, Finish::Store);
            let product = Product { a, b, transpose_b, start, finish, claim: claim.as_ref() };
            kernel.multiply(&product, &mut sums);
        }
        if swap {
            kernel.transpose(spare.panel(columns.len(), rows), result);
        }
    }

    /// The factor for the stored rows, and that for `columns`, each with a column for each sample.
    #[inline(always)]
    fn factors(&self, block: usize, columns: &Range<usize>) -> [Panel<'a, T>; 2] {
        let Block { levels, len, .. } = &self.blocks[block];
        let (below, own) = (&levels[self.layer], &levels[self.layer + 1]);
        let (inputs, deltas) =
            (below.activations.panel(below.rows, *len), own.deltas.panel(own.rows, *len));
        match self.layout.transposed {
            true => [inputs, deltas.row_range(columns.clone())],
            false => [deltas, inputs.row_range(columns.clone())],
        }
    }
}

/// The product keeps 64 columns of each factor in use. On more than about 96 pages they overflow
/// the first-level TLB, which costs it a sixth of its speed.
#[inline(always)]
fn spans_too_many_pages<T: Float>(long: Panel<'_, T>, short: Panel<'_, T>) -> bool {
    const PAGE: usize = 4096;
    let pages = |stride: usize| 64 * (stride * size_of::<T>()).min(PAGE) / PAGE;
    pages(long.stride()) + pages(short.stride()) > 96 && 2 * short.rows() <= short.stride()
}

/// A copy of `panel`, or of its transpose, without the gaps between its columns.
#[inline(always)]
fn compacted<'a, T: Float>(
    kernel: Kernel<T>,
    panel: Panel<'_, T>,
    transpose: bool,
    room: &'a mut Buffer<T>,
) -> Panel<'a, T> {
    let (rows, columns) = (panel.rows(), panel.columns());
    room.reserve(stride_for::<T>(rows) * stride_for::<T>(columns));
    if transpose {
        kernel.transpose(panel, room.panel_mut(columns, rows));
        return room.panel(columns, rows);
    }
    let mut copy = room.panel_mut(rows, columns);
    for column in 0..columns {
        copy.padded_column(column).copy_from_slice(panel.padded_column(column));
    }
    room.panel(rows, columns)
}
