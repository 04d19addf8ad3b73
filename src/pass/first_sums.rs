//! The first layer's sums as shares, one for each run of inputs. See [`Exchange::FirstSums`].
//!
//! [`Exchange::FirstSums`]: super::plan::Exchange::FirstSums

use alloc::{vec, vec::Vec};
use core::ops::Range;

use super::objective::Batch;
use super::pieces::PIECE_COLUMNS;
use super::threads;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Kernel;
use crate::kernel::element::stride_for;
use crate::kernel::panel::Panel;
use crate::kernel::parameters::Part;
use crate::kernel::product::{Claim, Finish, Product, Start};
use crate::network::Network;

/// A run of inputs for the whole batch, and their product with the weights.
#[derive(Debug, Default)]
struct Share<T> {
    rows: Range<usize>,
    inputs: Buffer<T>,
    sums: Buffer<T>,
}

#[derive(Debug, Default)]
pub(super) struct FirstSums<T> {
    shares: Vec<Share<T>>,
    /// Those of all blocks, which alone are too short to skip zeros well.
    pub deltas: Buffer<T>,
}

impl<T: Float> FirstSums<T> {
    pub fn compute(
        &mut self,
        kernel: Kernel<T>,
        network: &Network<T>,
        batch: Batch<'_, T>,
        threads: usize,
    ) {
        let (layer, [scale, _]) = (&network.layers()[0], network.scales());
        // Each share is more to exchange, so it takes about three whole pieces of the weights.
        let pieces = layer.inputs() / PIECE_COLUMNS;
        let count = (pieces / 3).next_multiple_of(2).clamp(2, 16);
        let start = |index: usize| {
            if index == count {
                layer.inputs()
            } else {
                (index * pieces).div_ceil(count) * PIECE_COLUMNS
            }
        };
        self.shares.resize_with(count, Share::default);
        let len = stride_for::<T>(layer.outputs()) * batch.len;
        self.deltas.reserve(len);
        let (shares, deltas) = (self.shares.iter_mut().enumerate(), &self.deltas[..len]);
        threads::for_each(
            shares,
            &mut vec![(); threads.min(count)],
            |(index, Share { rows, inputs, sums }), ()| {
                *rows = start(index)..start(index + 1);
                inputs.reserve(stride_for::<T>(rows.len()) * batch.len);
                sums.reserve(stride_for::<T>(layer.outputs()) * batch.len);
                let (view, scale) = (
                    batch.data.inputs().row_range(rows.clone()),
                    scale.map(|scale| scale.skip(rows.start)),
                );
                kernel.gather(
                    &view,
                    &batch.pick,
                    scale.as_ref(),
                    &mut inputs.panel_mut(rows.len(), batch.len),
                );
                // The same thread is likely to write this part of the deltas next.
                let claim = (threads > 1).then(|| Claim::of(deltas).part(index, count));
                let product = Product {
                    a: layer.parameters().panel().column_range(rows.clone()),
                    b: inputs.panel(rows.len(), batch.len),
                    transpose_b: false,
                    start: if index == 0 {
                        Start::Bias(layer.parameters().padded(Part::Bias))
                    } else {
                        Start::Zero
                    },
                    finish: Finish::Store,
                    claim: claim.as_ref(),
                };
                kernel.multiply(&product, &mut sums.panel_mut(layer.outputs(), batch.len));
            },
        );
    }

    /// Fills `sums`, which has whole columns, with the total of the shares from value `start` on.
    pub fn add_up(&self, kernel: Kernel<T>, start: usize, sums: &mut [T]) {
        kernel.add_up(&mut self.shares.iter().map(|share| &share.sums[start..]), sums);
    }

    /// The deltas, and the inputs of one piece of the weights, for all `samples` of the batch.
    pub fn factors(
        &self,
        piece: &Range<usize>,
        outputs: usize,
        samples: usize,
    ) -> [Panel<'_, T>; 2] {
        let Share { rows, inputs, .. } =
            &self.shares[self.shares.partition_point(|share| share.rows.end <= piece.start)];
        let inputs = inputs.panel(rows.len(), samples);
        [
            self.deltas.panel(outputs, samples),
            inputs.row_range(piece.start - rows.start..piece.end - rows.start),
        ]
    }
}
