//! Finding the non-zeros of `B`, as the set bits of one word for each column.

use fearless_simd::prelude::*;

use super::Job;
use crate::kernel::element::Element;
use crate::kernel::vector::{Vector, lanes, read, splat};

/// The most terms that a mask can mark.
pub const MAX_DEPTH: usize = u64::BITS as usize;

/// Marks the non-zero terms of a column whose terms are adjacent.
///
/// # Safety
/// The column must lie within the job, whose terms start on a line.
#[inline(always)]
pub unsafe fn mask_down_column<S: Simd, T: Element>(
    simd: S,
    job: &Job<'_, T>,
    column: usize,
) -> u64 {
    let terms = job.b.wrapping_add(column * job.b_column_step);
    let mut bits = 0;
    for vector in 0..MAX_DEPTH / lanes::<S, T>() {
        let at = vector * lanes::<S, T>();
        if at < job.depth {
            // SAFETY: the vector starts within the column, which is padded.
            bits |= unsafe { read(simd, terms.add(at)) }.simd_ne(T::ZERO).to_bitmask() << at;
        }
    }
    bits & (u64::MAX >> (MAX_DEPTH - job.depth))
}

/// The same where `B` is transposed: each lane gathers the bits of one column.
///
/// # Safety
/// The columns from `first` on must lie within the job, and start on a line.
#[inline(always)]
pub unsafe fn masks_across_columns<S: Simd, T: Element>(
    simd: S,
    job: &Job<'_, T>,
    first: usize,
    masks: &mut [u64],
) {
    let zero = splat(simd, T::ZERO).to_bits();
    let one = !zero >> (T::BITS as u32 - 1);
    for (group, masks) in masks.chunks_mut(lanes::<S, T>()).enumerate() {
        let columns = job.b.wrapping_add(first + group * lanes::<S, T>());
        masks.fill(0);
        for word in (0..job.depth).step_by(T::BITS) {
            let (mut bits, mut bit) = (zero, one);
            for term in word..job.depth.min(word + T::BITS) {
                // SAFETY: the vector starts within the row, which is padded.
                let values =
                    unsafe { read(simd, columns.add(term.wrapping_mul(job.b_depth_step))) };
                let marked = Vector::<S, T>::from_bits(bits | bit);
                bits = values
                    .simd_ne(T::ZERO)
                    .select(marked, Vector::<S, T>::from_bits(bits))
                    .to_bits();
                bit += bit;
            }
            for (mask, &bits) in masks.iter_mut().zip(Vector::<S, T>::from_bits(bits).as_slice()) {
                *mask |= bits.raw_bits() << word;
            }
        }
    }
}
