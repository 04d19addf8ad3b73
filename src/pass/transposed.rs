//! Transposed copies of the weights, for carrying deltas back.

use alloc::{vec, vec::Vec};

use super::request::Depth;
use super::threads;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Kernel;
use crate::kernel::element::stride_for;
use crate::kernel::function::Function;
use crate::kernel::panel::{Panel, PanelMut};
use crate::network::{Layer, Network};

/// Each layer's weights, inputs by outputs, where a batch repays making them.
#[derive(Debug, Default)]
pub(super) struct Transposed<T> {
    layers: Vec<Buffer<T>>,
    batch_len: usize,
}

impl<T: Float> Transposed<T> {
    /// Copies the weights that a pass of `batch_len` samples down to `depth` needs.
    pub fn refresh(
        &mut self,
        kernel: Kernel<T>,
        network: &Network<T>,
        depth: Depth,
        batch_len: usize,
        threads: usize,
    ) {
        self.layers.resize_with(network.layers().len(), Buffer::default);
        self.batch_len = batch_len;
        for (index, (layer, copy)) in network.layers().iter().zip(&mut self.layers).enumerate() {
            if !(depth.passes_below(index) && repays(layer, batch_len)) {
                continue;
            }
            let (rows, columns, weights) =
                (layer.inputs(), layer.outputs(), layer.parameters().panel());
            copy.reserve(stride_for::<T>(rows) * columns);
            // Moving a value takes about as long as 64 multiply-adds.
            let threads = threads.min((64 * rows * columns / threads::WORK_PER_THREAD).max(1));
            let band = if threads == 1 {
                columns
            } else {
                columns.div_ceil(threads).next_multiple_of(T::LINE)
            };
            let bands = copy.chunks_mut(band * stride_for::<T>(rows)).enumerate();
            threads::for_each(bands, &mut vec![(); threads], |(index, to), ()| {
                let from = weights.row_range(index * band..columns.min((index + 1) * band));
                kernel.transpose(from, PanelMut::packed(to, rows, from.rows()));
            });
        }
    }

    /// The weights of `layer`, inputs by outputs, unless the batch is too short to have them.
    #[inline]
    pub fn get<'a>(&'a self, index: usize, layer: &'a Layer<T>) -> Option<Panel<'a, T>> {
        if layer.layout().transposed {
            return Some(layer.parameters().panel());
        }
        repays(layer, self.batch_len)
            .then(|| self.layers[index].panel(layer.inputs(), layer.outputs()))
    }
}

/// Shorter batches use dot products, which take three more operations for each input and sample,
/// and cannot skip the zeros among the deltas of ReLU.
#[inline]
fn repays<T: Float>(layer: &Layer<T>, batch_len: usize) -> bool {
    let longest = if layer.activation().function() == Some(Function::Relu) { 12 } else { 48 };
    !layer.layout().transposed && batch_len > (2 * layer.outputs().div_ceil(T::LINE)).min(longest)
}
