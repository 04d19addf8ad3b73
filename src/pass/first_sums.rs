//! The first layer's sums as shares, one for each run of inputs. See [`Exchange::FirstSums`].
//!
//! [`Exchange::FirstSums`]: super::plan::Exchange::FirstSums

use alloc::{vec, vec::Vec};
use core::ops::Range;

use super::objective::Batch;
use super::threads;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Kernel;
use crate::kernel::element::stride_for;
use crate::kernel::panel::Panel;
use crate::kernel::parameters::Part;
use crate::kernel::product::{Finish, Product, Start};
use crate::kernel::stage::GRADIENT_COLUMNS;
use crate::network::Network;

/// The inputs of one piece of the weights, for the whole batch, and their product.
#[derive(Debug, Default)]
struct Share<T> {
    inputs: Buffer<T>,
    sums: Buffer<T>,
}

#[derive(Debug, Default)]
pub(super) struct FirstSums<T> {
    shares: Vec<Share<T>>,
    /// How many shares still have to be added up.
    unadded: usize,
    latest: Buffer<T>,
}

impl<T: Float> FirstSums<T> {
    pub fn compute(
        &mut self,
        kernel: &dyn Kernel<T>,
        network: &Network<T>,
        batch: Batch<'_, T>,
        threads: usize,
    ) {
        let (layer, [scale, _]) = (&network.layers()[0], network.scales());
        self.shares.resize_with(layer.inputs().div_ceil(GRADIENT_COLUMNS), Share::default);
        let (stride, outputs) = (stride_for::<T>(layer.outputs()), layer.outputs());
        let compute = |index: usize, inputs: &mut Buffer<T>, sums: &mut Buffer<T>| {
            let rows = index * GRADIENT_COLUMNS..layer.inputs().min((index + 1) * GRADIENT_COLUMNS);
            inputs.reserve(stride_for::<T>(rows.len()) * batch.len);
            sums.reserve(stride * batch.len);
            let (view, scale) = (
                batch.data.inputs().row_range(rows.clone()),
                scale.map(|scale| scale.skip(rows.start)),
            );
            kernel.gather(
                view,
                batch.pick,
                scale.as_ref(),
                inputs.panel_mut(rows.len(), batch.len),
            );
            let product = Product {
                b: inputs.panel(rows.len(), batch.len),
                a: layer.parameters().panel().column_range(rows),
                transpose_b: false,
                start: if index == 0 {
                    Start::Bias(layer.parameters().padded(Part::Bias))
                } else {
                    Start::Zero
                },
                finish: Finish::Store,
            };
            kernel.multiply(&product, sums.panel_mut(outputs, batch.len));
        };
        if threads > 1 {
            self.unadded = self.shares.len();
            let shares = self.shares.iter_mut().enumerate();
            return threads::for_each(shares, &mut vec![(); threads], |(index, share), ()| {
                compute(index, &mut share.inputs, &mut share.sums)
            });
        }
        // Alone, a thread adds each share at once, in the same order, which keeps less in its cache.
        let [first, rest @ ..] = &mut self.shares[..] else { return };
        compute(0, &mut first.inputs, &mut first.sums);
        for (index, share) in (1..).zip(rest) {
            compute(index, &mut share.inputs, &mut self.latest);
            kernel.blend(&mut first.sums[..stride * batch.len], T::ONE, &self.latest, T::ONE);
        }
        self.unadded = 1;
    }

    /// Fills `sums`, which has whole columns, with the total of the shares from value `start` on.
    pub fn add_up(&self, kernel: &dyn Kernel<T>, start: usize, sums: &mut [T]) {
        kernel.add_up(
            &mut self.shares[..self.unadded].iter().map(|share| &share.sums[start..]),
            sums,
        );
    }

    /// The inputs `rows`, which are those of one share, of these samples.
    pub fn inputs(&self, rows: &Range<usize>, samples: Range<usize>) -> Panel<'_, T> {
        self.shares[rows.start / GRADIENT_COLUMNS]
            .inputs
            .panel(rows.len(), samples.end)
            .column_range(samples)
    }
}
