//! Transposition in square blocks of vectors.

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::{Panel, PanelMut};
use super::thresholds::FAR_BYTES;
use super::vector::{MAX_LANES, lanes, prefetch, read, splat, starts, write};

/// Writes the transpose of `from`, with zeros in the padding of its last vector.
#[inline(always)]
pub fn transpose<S: Simd, T: Element>(simd: S, from: Panel<'_, T>, mut to: PanelMut<'_, T>) {
    assert!((from.rows(), from.columns()) == (to.columns(), to.rows()));
    let width = lanes::<S, T>();
    let (target, target_step) = (to.as_mut_ptr(), to.stride());
    let is_far = from.columns() * from.stride() * size_of::<T>() > FAR_BYTES;
    for row in starts::<S, T>(from.rows()) {
        for column in starts::<S, T>(from.columns()) {
            let (rows, columns) = (from.rows() - row, from.columns() - column);
            // SAFETY: the block starts within both panels, whose columns are padded.
            unsafe {
                let from = (from.as_ptr().add(column * from.stride() + row), from.stride());
                let to = (target.add(row * target_step + column), target_step);
                if is_far {
                    // The CPU does not follow this many columns by itself.
                    (0..width)
                        .for_each(|lane| prefetch(from.0.wrapping_add(lane * from.1 + T::LINE)));
                }
                // With constant sizes, a whole block needs no tests.
                if rows >= width && columns >= width {
                    transpose_block(simd, from, to, width, width);
                } else {
                    transpose_block(simd, from, to, rows, columns);
                }
            }
        }
    }
}

/// Takes each block's first value and the distance between its columns.
///
/// # Safety
/// A vector must be readable in each of the first `columns` columns of `from`, and writable in the
/// first `rows` of `to`, up to as many as it has lanes.
#[inline(always)]
unsafe fn transpose_block<S: Simd, T: Element>(
    simd: S,
    from: (*const T, usize),
    to: (*mut T, usize),
    rows: usize,
    columns: usize,
) {
    let width = lanes::<S, T>();
    let mut block = [splat(simd, T::ZERO); MAX_LANES];
    for lane in 0..width {
        if lane < columns {
            // SAFETY: the caller's promise.
            block[lane] = unsafe { read(simd, from.0.add(lane.wrapping_mul(from.1))) };
        }
    }
    // Each round moves one bit of the index from the vector to the lane.
    for _ in 0..width.ilog2() {
        let before = block;
        for pair in 0..width / 2 {
            (block[2 * pair], block[2 * pair + 1]) =
                before[pair].interleave(before[pair + width / 2]);
        }
    }
    for lane in 0..width {
        if lane < rows {
            // SAFETY: the caller's promise.
            unsafe { write::<S, T>(block[lane], to.0.add(lane.wrapping_mul(to.1))) };
        }
    }
}
