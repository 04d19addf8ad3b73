//! A tensor as a view of stored values, and its copy in row-major order.

use alloc::{string::String, vec::Vec};

use crate::format::tensor::Precision;

/// The offset and the strides count values, not bytes.
pub(super) struct Strided {
    /// Or the name of a type that is not read.
    pub precision: Result<Precision, String>,
    pub big_endian: bool,
    pub offset: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
}

impl Strided {
    /// The number of values, or `u64::MAX` if there are more.
    pub fn len(&self) -> u64 {
        self.shape.iter().fold(1, |len, &axis| len.saturating_mul(axis as u64))
    }

    /// Appends the values, of `size` bytes each. `None` if some lie outside `storage`.
    pub fn gather(&self, storage: &[u8], size: usize, to: &mut Vec<u8>) -> Option<()> {
        if self.len() == 0 {
            return Some(());
        }
        // An axis of one value can have any stride.
        let axes = self.shape.iter().copied().zip(self.strides.iter().copied());
        let axes: Vec<_> = axes.filter(|&(len, _)| len > 1).collect();
        let last = axes.iter().try_fold(self.offset, |last, &(len, stride)| {
            last.checked_add((len - 1).checked_mul(stride)?)
        })?;
        if last >= storage.len() / size {
            return None;
        }
        let start = to.len();
        to.reserve(self.len() as usize * size);
        copy(&storage[self.offset * size..], size, &axes, to);
        if self.big_endian {
            to[start..].chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        Some(())
    }
}

/// Each of `axes` is a length and a stride.
fn copy(from: &[u8], size: usize, axes: &[(usize, usize)], to: &mut Vec<u8>) {
    match *axes {
        [] => to.extend_from_slice(&from[..size]),
        [(len, 1)] => to.extend_from_slice(&from[..len * size]),
        [(len, stride), ref inner @ ..] => {
            (0..len).for_each(|index| copy(&from[index * stride * size..], size, inner, to));
        }
    }
}
