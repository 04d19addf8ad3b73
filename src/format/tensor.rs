//! Little-endian, row-major tensors of floating-point numbers, to and from layers.

use alloc::{vec, vec::Vec};

use half::{bf16, f16};

use super::source::Source;
use crate::data::copy_columns;
use crate::error::Result;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::element::stride_for;
use crate::kernel::panel::PanelMut;
use crate::kernel::tensor::Tensor;
use crate::kernel::view::View;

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

/// Appends the columns of `matrix`, in their own precision.
pub(crate) fn encode<T: Float>(matrix: View<'_, T>, bytes: &mut Vec<u8>) {
    let mut band = Vec::new();
    bytes.reserve(matrix.rows() * matrix.columns() * size_of::<T>());
    for first in (0..matrix.columns()).step_by(T::LINE) {
        let part = matrix.column_range(first..matrix.columns().min(first + T::LINE));
        let values = part.as_slice().unwrap_or_else(|| {
            band.resize(part.rows() * part.columns(), T::ZERO);
            copy_columns(part, &mut band, part.rows());
            &band
        });
        let start = bytes.len();
        bytes.resize(start + size_of_val(values), 0);
        for (to, value) in bytes[start..].chunks_exact_mut(size_of::<T>()).zip(values) {
            to.copy_from_slice(&value.raw_bits().to_le_bytes()[..size_of::<T>()]);
        }
    }
}

/// Reads the row-major matrix at `start`, whose rows are the outputs or else the inputs.
///
/// Most of the time of a load goes to touching new memory, so the matrix is never held twice.
pub(crate) fn read_weights<T: Float>(
    weights: &mut Tensor<T>,
    (source, start, precision): (&Source<'_>, u64, Precision),
    row_per_output: bool,
) -> Result<()> {
    let (layout, values) = weights.split_mut();
    let (stride, in_order) = (layout.stride(), row_per_output == layout.transposed);
    let (rows, row_len) =
        if row_per_output { (layout.rows, layout.columns) } else { (layout.columns, layout.rows) };
    let offset = |row: usize| start + row as u64 * row_len as u64 * precision.size() as u64;
    // A band has a cache line's worth of rows, so that it turns into whole lines.
    let mut band =
        Buffer::zeros(if in_order { 0 } else { stride_for::<T>(row_len) * T::LINE.min(rows) });
    let mut scratch = Vec::new();
    for first in (0..rows).step_by(T::LINE) {
        let count = T::LINE.min(rows - first);
        let bytes = source.read(offset(first)..offset(first + count), &mut scratch)?;
        let mut decoded = if in_order {
            PanelMut::new(&mut values[first * stride..], row_len, count, stride)
        } else {
            band.panel_mut(row_len, count)
        };
        for (row, bytes) in bytes.chunks(row_len * precision.size()).enumerate() {
            precision.decode_into(bytes, decoded.column(row));
        }
        if !in_order {
            let target = PanelMut::new(&mut values[first..], count, row_len, stride);
            T::kernel().transpose(band.panel(row_len, count), target);
        }
    }
    Ok(())
}
