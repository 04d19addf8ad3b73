//! Moves a weight matrix from a file to its layer, a few rows at a time.
//!
//! Most of the time of a load goes to touching new memory, so the matrix is never held twice.

use std::vec::Vec;

use crate::error::Result;
use crate::float::Float;
use crate::format::onnx::file::Source;
use crate::format::tensor::Precision;
use crate::kernel::buffer::Buffer;
use crate::kernel::element::stride_for;
use crate::kernel::panel::PanelMut;
use crate::kernel::parameters::Parameters;

/// Reads the row-major matrix at `start`, whose rows are the outputs or else the inputs.
pub fn fill<T: Float>(
    parameters: &mut Parameters<T>,
    (source, start, precision): (&Source<'_>, u64, Precision),
    row_per_output: bool,
) -> Result<()> {
    let (layout, values) = (*parameters.layout(), parameters.values_mut());
    let (stride, in_order) = (layout.stride(), row_per_output == layout.transposed);
    let (rows, row_len) = if row_per_output {
        (layout.outputs, layout.inputs)
    } else {
        (layout.inputs, layout.outputs)
    };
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
        if in_order {
            continue;
        }
        let (decoded, target) = (band.panel(row_len, count), &mut values[first..]);
        if target.len() >= row_len * stride {
            T::kernel().transpose(decoded, PanelMut::new(target, count, row_len, stride));
        } else {
            // A panel that starts this far into a narrow layer would end past it.
            for row in 0..count {
                let places = target[row..].iter_mut().step_by(stride);
                places.zip(decoded.column(row)).for_each(|(place, value)| *place = *value);
            }
        }
    }
    Ok(())
}
