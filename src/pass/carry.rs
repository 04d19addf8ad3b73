//! Carrying a block's deltas back through one layer's weights: `finish(Wᵀ δ)`.

use core::ops::Range;

use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Kernel;
use crate::kernel::element::{LINE_BYTES, stride_for};
use crate::kernel::function::Function;
use crate::kernel::panel::{Panel, PanelMut};
use crate::kernel::product::{Finish, Product, Start};
use crate::network::Layer;

/// Weights are transposed in bands of about this size, which stay in L2 until they are used. A
/// copy shared by the threads would cost more to pass between their caches than to make again.
const BAND_BYTES: usize = 256 << 10;
/// The lines in a column of the thinnest band that fills the kernel's strips.
const BAND_LINES: usize = 8;

pub(super) struct Carry<'a, T: Float> {
    pub kernel: Kernel<T>,
    pub layer: &'a Layer<T>,
    pub deltas: Panel<'a, T>,
    pub finish: Finish<'a, T>,
}

impl<T: Float> Carry<'_, T> {
    /// The method, and so the order of the sums, depends on `batch_len`, never on the block.
    #[inline(always)]
    pub fn run(&self, batch_len: usize, band: &mut Buffer<T>, result: &mut PanelMut<'_, T>) {
        if self.layer.layout().transposed {
            self.multiply(self.layer.parameters().panel(), self.finish, result);
        } else if self.prefers_dots(batch_len) {
            self.by_dots(result);
        } else {
            self.by_bands(band, result);
        }
    }

    /// Dot products need no transposition, and waste no lanes on few inputs. But they take three more
    /// operations for each input and sample, and cannot skip the zeros among the deltas of ReLU.
    #[inline(always)]
    fn prefers_dots(&self, batch_len: usize) -> bool {
        let (inputs, outputs) = (self.layer.inputs(), self.layer.outputs());
        let [input_lines, output_lines] = [inputs, outputs].map(|width| width.div_ceil(T::LINE));
        let is_relu = self.layer.activation().function() == Some(Function::Relu);
        let is_short = batch_len <= (2 * output_lines).min(if is_relu { 12 } else { 48 });
        // Results of up to three lines gain little by skipping.
        let may_skip = is_relu && input_lines > 3;
        // Dot products read the deltas many times, so those must fit L2.
        let is_cheaper =
            output_lines <= 64 && 10 * inputs * (output_lines + 3) < 9 * outputs * input_lines;
        is_short || is_cheaper && !may_skip
    }

    #[inline(always)]
    fn by_dots(&self, result: &mut PanelMut<'_, T>) {
        // They leave the padding alone, where an overflowed pass may have left NaN.
        for column in 0..result.columns() {
            result.padded_column(column)[self.layer.inputs()..].fill(T::ZERO);
        }
        self.kernel.dot(self.layer.parameters().panel(), self.deltas, None, result.reborrow());
        self.kernel.finish(result.reborrow(), self.finish);
    }

    #[inline(always)]
    fn by_bands(&self, band: &mut Buffer<T>, result: &mut PanelMut<'_, T>) {
        let (inputs, outputs) = (self.layer.inputs(), self.layer.outputs());
        // The loop would do the same, but its cuts cost a tiny network's step about 1%.
        if inputs * outputs * size_of::<T>() <= BAND_BYTES {
            return self.by_band(0..inputs, band, self.finish, result);
        }
        let usual = T::LINE
            * (BAND_BYTES / LINE_BYTES / outputs).next_multiple_of(BAND_LINES).max(BAND_LINES);
        let mut first = 0;
        while first < inputs {
            // The last band takes up a thin rest.
            let rows = first..if 2 * (inputs - first) < 3 * usual { inputs } else { first + usual };
            first = rows.end;
            let (finish, result) =
                (self.finish.row_range(rows.clone()), &mut result.row_range(rows.clone()));
            self.by_band(rows, band, finish, result);
        }
    }

    /// `finish` and `result` are those of `rows` alone.
    #[inline(always)]
    fn by_band(
        &self,
        rows: Range<usize>,
        band: &mut Buffer<T>,
        finish: Finish<'_, T>,
        result: &mut PanelMut<'_, T>,
    ) {
        let (inputs, outputs) = (rows.len(), self.layer.outputs());
        band.reserve(stride_for::<T>(inputs) * outputs);
        let weights = self.layer.parameters().panel().column_range(rows);
        self.kernel.transpose(weights, band.panel_mut(inputs, outputs));
        self.multiply(band.panel(inputs, outputs), finish, result);
    }

    #[inline(always)]
    fn multiply(&self, a: Panel<'_, T>, finish: Finish<'_, T>, result: &mut PanelMut<'_, T>) {
        let (b, start) = (self.deltas, Start::Zero);
        let product = Product { a, b, transpose_b: false, start, finish, claim: None };
        self.kernel.multiply(&product, result);
    }
}
