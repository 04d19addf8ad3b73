//! The gradient by a piece of one layer's parameters, from the blocks of a pass.

use core::ops::Range;

use super::block::Block;
use super::first_sums::FirstSums;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Kernel;
use crate::kernel::panel::Panel;
use crate::kernel::parameters::{Layout, Part};
use crate::kernel::stage::{Evidence, spare_len};

/// One thread's scratch for gradients.
#[derive(Debug, Default)]
pub(crate) struct GradientScratch<T> {
    spare: Buffer<T>,
}

impl<T> AsMut<Self> for GradientScratch<T> {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

/// One layer's inputs and deltas, in blocks.
pub(super) struct Source<'a, T> {
    pub blocks: &'a [Block<T>],
    /// Holds the inputs in place of the blocks.
    pub first_sums: Option<&'a FirstSums<T>>,
    pub layer: usize,
    pub layout: &'a Layout,
}

impl<T: Float> Source<'_, T> {
    /// Writes the gradient by `range` of the layer's buffer, summed in sample order.
    pub fn gradient(
        &self,
        kernel: &dyn Kernel<T>,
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
        scratch.spare.reserve(spare_len::<T>(layout));
        kernel.weight_gradient(
            layout,
            &Columns { source: self, columns },
            by_weights,
            &mut scratch.spare,
        );
        if by_vectors.is_empty() {
            return;
        }
        by_vectors.fill(T::ZERO);
        for part in layout.parts() {
            let totals = &mut by_vectors[layout.range(part).start - weights_end..];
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
}

/// Some columns of the stored weights.
struct Columns<'a, T> {
    source: &'a Source<'a, T>,
    columns: Range<usize>,
}

impl<T: Float> Evidence<T> for Columns<'_, T> {
    fn blocks(&self) -> usize {
        self.source.blocks.len()
    }

    fn block(&self, index: usize) -> [Panel<'_, T>; 2] {
        let Source { blocks, first_sums, layer, layout } = *self.source;
        let block = &blocks[index];
        let (below, own) = (&block.levels[layer], &block.levels[layer + 1]);
        let (inputs, deltas) =
            (below.activations.panel(below.rows, block.len), own.deltas.panel(own.rows, block.len));
        match first_sums {
            Some(shares) => {
                [deltas, shares.inputs(&self.columns, block.position..block.position + block.len)]
            }
            None if layout.transposed => [inputs, deltas.row_range(self.columns.clone())],
            None => [deltas, inputs.row_range(self.columns.clone())],
        }
    }
}
