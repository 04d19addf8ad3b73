//! The product that skips the zeros of `B`.
//!
//! Terms go 64 at a time, so that a column's non-zeros are the set bits of one word and the strip
//! of `A` stays in L1. Each multiply-add needs its own load, so strips are tall: about eight
//! vectors, enough to hide the latency of the multiply-add.

use fearless_simd::prelude::*;

use super::{Job, even_runs};
use crate::kernel::element::Element;
use crate::kernel::vector::{Vector, lanes, outlined, read, splat};

/// With fewer terms, finding the zeros costs more than skipping them saves.
pub const MIN_DEPTH: usize = 16;

const MAX_DEPTH: usize = u64::BITS as usize;
const USUAL_VECTORS: usize = 8;

/// Columns whose masks are held at once.
const MAX_COLUMNS: usize = 256;

/// The density of `B` below which this path beats the dense tile, from their cycles per term.
#[inline(always)]
pub fn break_even(vectors: usize, depth: usize) -> f32 {
    let vectors = vectors.min(USUAL_VECTORS) as f32;
    let (dense, per_non_zero) = (0.5 * vectors, (0.6 * vectors).max(3.0));
    let per_column = 40.0 / depth.min(MAX_DEPTH) as f32;
    (dense - per_column) / per_non_zero
}

#[inline(always)]
pub fn run<S: Simd, T: Element>(simd: S, job: &Job<'_, T>) {
    // A short array for few columns, because it has to be zeroed.
    if job.columns <= 16 {
        run_with_masks::<S, T, 16>(simd, job);
    } else {
        run_with_masks::<S, T, MAX_COLUMNS>(simd, job);
    }
}

#[inline(always)]
fn run_with_masks<S: Simd, T: Element, const N: usize>(simd: S, job: &Job<'_, T>) {
    let strips = ((job.vectors + USUAL_VECTORS / 2) / USUAL_VECTORS).max(1);
    let mut masks = [0; N];
    for column in (0..job.columns).step_by(N) {
        let masks = &mut masks[..N.min(job.columns - column)];
        for first in (0..job.depth).step_by(MAX_DEPTH) {
            let job = &job.terms(first, MAX_DEPTH.min(job.depth - first));
            // SAFETY: the columns, and each strip's rows, are within the job. The masks have no
            // bit at or past its depth.
            unsafe {
                if job.b_depth_step == 1 {
                    masks_down_columns(simd, job, column, masks);
                } else {
                    masks_across_columns(simd, job, column, masks);
                }
                for (first, vectors) in even_runs(job.vectors, strips) {
                    let row = first * lanes::<S, T>();
                    macro_rules! strip_of {
                        ($($height:literal)*) => {
                            match vectors {
                                $($height => strip::<S, T, $height>(simd, job, row, column, masks),)*
                                _ => unreachable!("strips are under 1.5 times the usual height"),
                            }
                        };
                    }
                    strip_of!(1 2 3 4 5 6 7 8 9 10 11);
                }
            }
        }
    }
}

/// Marks the non-zero terms of each column, where a column's terms are adjacent.
///
/// # Safety
/// The columns from `first` on must lie within the job, and its terms start on a line.
#[inline(always)]
unsafe fn masks_down_columns<S: Simd, T: Element>(
    simd: S,
    job: &Job<'_, T>,
    first: usize,
    masks: &mut [u64],
) {
    let in_range = u64::MAX >> (MAX_DEPTH - job.depth);
    for (column, mask) in (first..).zip(masks) {
        let terms = job.b.wrapping_add(column * job.b_column_step);
        let mut bits = 0;
        for vector in 0..MAX_DEPTH / lanes::<S, T>() {
            let at = vector * lanes::<S, T>();
            if at < job.depth {
                // SAFETY: the vector starts within the column, which is padded.
                bits |= unsafe { read(simd, terms.add(at)) }.simd_ne(T::ZERO).to_bitmask() << at;
            }
        }
        *mask = bits & in_range;
    }
}

/// The same where `B` is transposed: each lane gathers the bits of one column.
///
/// # Safety
/// The columns from `first` on must lie within the job, and start on a line.
#[inline(always)]
unsafe fn masks_across_columns<S: Simd, T: Element>(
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

/// # Safety
/// `V` vectors from `row` on, the columns from `first` on and the marked terms must lie within
/// the job.
#[inline(always)]
unsafe fn strip<S: Simd, T: Element, const V: usize>(
    simd: S,
    job: &Job<'_, T>,
    row: usize,
    first: usize,
    masks: &[u64],
) {
    outlined(
        simd,
        #[inline(always)]
        move || {
            let job = &{ *job };
            for (column, &mask) in (first..).zip(masks) {
                // SAFETY: the caller's promise.
                unsafe {
                    let (a, b) =
                        (job.a.add(row), job.b.add(column.wrapping_mul(job.b_column_step)));
                    let [mut sums] = job.begin::<S, V, 1>(simd, row, [column]);
                    let mut left = mask;
                    while left != 0 {
                        let term = left.trailing_zeros() as usize;
                        left &= left.wrapping_sub(1);
                        let factor = splat(simd, *b.add(term.wrapping_mul(job.b_depth_step)));
                        let weights = a.add(term.wrapping_mul(job.a_step));
                        for v in 0..V {
                            sums[v] = read(simd, weights.add(v * lanes::<S, T>()))
                                .mul_add(factor, sums[v]);
                        }
                    }
                    job.end(simd, row, [column], [sums]);
                }
            }
        },
    );
}
