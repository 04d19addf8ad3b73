//! Transposition in square blocks of vectors.

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::{Panel, PanelMut};
use super::vector::{MAX_LANES, lanes, read, splat, starts, write};

/// Writes the transpose of `from`, with zeros in the padding of its last vector.
#[inline(always)]
pub fn transpose<S: Simd, T: Element>(simd: S, from: Panel<'_, T>, mut to: PanelMut<'_, T>) {
    assert!((from.rows(), from.columns()) == (to.columns(), to.rows()));
    let width = lanes::<S, T>();
    let (target, target_step) = (to.as_mut_ptr(), to.stride());
    for row in starts::<S, T>(from.rows()) {
        for column in starts::<S, T>(from.columns()) {
            let mut block = [splat(simd, T::ZERO); MAX_LANES];
            for lane in 0..width {
                if column + lane < from.columns() {
                    // SAFETY: the vector starts within a padded column.
                    block[lane] = unsafe {
                        read(simd, from.as_ptr().add((column + lane) * from.stride() + row))
                    };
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
                if row + lane < from.rows() {
                    // SAFETY: as above.
                    unsafe {
                        write::<S, T>(block[lane], target.add((row + lane) * target_step + column))
                    };
                }
            }
        }
    }
}
