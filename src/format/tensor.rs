//! Little-endian, row-major tensors of floating-point numbers, to and from layers.

use alloc::{vec, vec::Vec};

use half::{bf16, f16};

use crate::activation::AnyActivation;
use crate::error::{Result, check_finite};
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::element::stride_for;
use crate::kernel::panel::PanelMut;
use crate::network::Layer;

/// How a file stores its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    F64,
    F32,
    F16,
    BF16,
}

impl Precision {
    /// Bytes in a value.
    pub fn size(self) -> usize {
        match self {
            Self::F64 => 8,
            Self::F32 => 4,
            Self::F16 | Self::BF16 => 2,
        }
    }

    /// Fills `values` from the start of `bytes`.
    pub fn decode_into<T: Float>(self, bytes: &[u8], values: &mut [T]) {
        fn each<T: Float, const N: usize>(
            bytes: &[u8],
            values: &mut [T],
            read: impl Fn([u8; N]) -> f64,
        ) {
            values
                .iter_mut()
                .zip(bytes.as_chunks().0)
                .for_each(|(value, &bytes)| *value = T::of(read(bytes)));
        }
        match self {
            Self::F64 => each(bytes, values, f64::from_le_bytes),
            Self::F32 => each(bytes, values, |bytes| f32::from_le_bytes(bytes).into()),
            Self::F16 => {
                each(bytes, values, |bytes| f16::from_le_bytes(bytes).to_f32_const().into())
            }
            Self::BF16 => each(bytes, values, |bytes| bf16::from_le_bytes(bytes).to_f32().into()),
        }
    }

    pub fn decode<T: Float>(self, bytes: &[u8]) -> Vec<T> {
        let mut values = vec![T::ZERO; bytes.len() / self.size()];
        self.decode_into(bytes, &mut values);
        values
    }
}

/// Appends `values` in their own precision.
pub(crate) fn encode<T: Float>(values: impl IntoIterator<Item = T>, bytes: &mut Vec<u8>) {
    values.into_iter().for_each(|value| {
        bytes.extend_from_slice(&value.raw_bits().to_le_bytes()[..size_of::<T>()])
    });
}

/// A stored weight matrix. `bytes` must hold exactly `outputs * inputs` values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weights<'a> {
    pub precision: Precision,
    pub bytes: &'a [u8],
    pub outputs: usize,
    pub inputs: usize,
    /// Whether the stored rows are the outputs, as in PyTorch, or else the inputs.
    pub row_per_output: bool,
}

impl Weights<'_> {
    /// A layer with these weights, decoded straight into place, and a zero bias if `has_bias`.
    pub fn into_layer<T: Float>(
        self,
        has_bias: bool,
        activation: AnyActivation,
    ) -> Result<Layer<T>> {
        let mut layer = Layer::zeros(self.inputs, self.outputs, has_bias, activation)?;
        let (kernel, layout) = (T::kernel(), *layer.layout());
        let row_len = if self.row_per_output { self.inputs } else { self.outputs };
        let (row_bytes, values) =
            (row_len * self.precision.size(), layer.parameters_mut().values_mut());
        if self.row_per_output == layout.transposed {
            for (row, column) in
                self.bytes.chunks(row_bytes).zip(values.chunks_mut(layout.stride()))
            {
                self.precision.decode_into(row, &mut column[..row_len]);
            }
        } else {
            // A line's worth of rows at a time, so that they are transposed while in cache.
            let mut band = Buffer::zeros(stride_for::<T>(row_len) * T::LINE.min(layout.stored().0));
            for (index, rows) in self.bytes.chunks(row_bytes.saturating_mul(T::LINE)).enumerate() {
                let count = rows.len() / row_bytes;
                let mut decoded = band.panel_mut(row_len, count);
                rows.chunks(row_bytes).enumerate().for_each(|(column, row)| {
                    self.precision.decode_into(row, decoded.column(column))
                });
                kernel.transpose(
                    decoded.shared(),
                    PanelMut::new(&mut values[index * T::LINE..], count, row_len, layout.stride()),
                );
            }
        }
        if !kernel.all_finite(values) {
            check_finite(
                "the weights",
                self.outputs,
                layer.weights().iter().map(|weight| weight.as_double()),
            )?;
        }
        Ok(layer)
    }
}
