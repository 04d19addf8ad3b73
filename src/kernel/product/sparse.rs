//! The product that skips the zeros of `B`.
//!
//! Terms go 64 at a time, so that a column's non-zeros are the set bits of one word and the strip
//! of `A` stays in L1. Each multiply-add needs its own load, so strips are tall: about eight
//! vectors, enough to hide the latency of the multiply-add.

use fearless_simd::prelude::*;

use super::{Job, even_runs};
use crate::kernel::element::Element;
use crate::kernel::vector::{Vector, lanes, outlined, read, splat};

const MAX_DEPTH: usize = u64::BITS as usize;
const USUAL_VECTORS: usize = 8;

/// Below this percentage of non-zeros, [`run_lone`] is quicker for any number of columns.
pub const SCARCE_PERCENT: usize = 8;

/// Columns whose masks are held at once.
const MAX_COLUMNS: usize = 256;

/// The percentage of non-zeros in `B` below which this path beats the dense tile, as measured.
#[inline(always)]
pub fn break_even(vectors: usize, depth: usize, lone: bool) -> usize {
    match (vectors, depth) {
        // One column fills too little of a dense tile to hide the latency of a tall result.
        (5.., 16..) if lone => 100,
        (_, 64..) if lone => 65,
        // With few terms, finding the zeros costs more than skipping them saves.
        (_, ..24) | (1, ..64) => 0,
        (1, _) => 6,
        (2, _) => 20,
        (3, _) | (4 | 5, ..48) => 35,
        (_, ..48) => 58,
        _ => 65,
    }
}

/// Runs `$work` for each strip of the job, with `$row` its first row and `$height` its vectors.
macro_rules! for_each_strip {
    ($job:expr, |$row:ident, $height:ident| $work:expr) => {
        for_each_strip!($job, |$row, $height| $work, 1 2 3 4 5 6 7 8 9 10 11)
    };
    ($job:expr, |$row:ident, $height:ident| $work:expr, $($vectors:literal)*) => {
        let strips = (($job.vectors + USUAL_VECTORS / 2) / USUAL_VECTORS).max(1);
        for (first, vectors) in even_runs($job.vectors, strips) {
            let $row = first * lanes::<S, T>();
            match vectors {
                $($vectors => {
                    const $height: usize = $vectors;
                    $work
                })*
                _ => unreachable!("strips are under 1.5 times the usual height"),
            }
        }
    };
}

/// Takes the columns one by one, with their sums in registers throughout. That suits a lone
/// column, and columns with too few terms to repay loading their sums again. Terms must be adjacent.
#[inline(always)]
pub fn run_lone<S: Simd, T: Element>(simd: S, job: &Job<'_, T>) {
    for_each_strip!(job, |row, V| outlined(
        simd,
        #[inline(always)]
        move || {
            let job = &job.with_adjacent_terms();
            // SAFETY: the strip's rows and the marked terms are within the job.
            unsafe {
                for column in 0..job.columns {
                    let [mut sums] = job.begin::<S, V, 1>(simd, row, column);
                    for block in 0..job.depth.div_ceil(MAX_DEPTH) {
                        let first = block * MAX_DEPTH;
                        let job = &job.terms(first, MAX_DEPTH.min(job.depth - first));
                        let mut left = mask_down_column(simd, job, column);
                        while left != 0 {
                            add_term(simd, job, row, column, &mut left, &mut sums);
                        }
                    }
                    job.end(simd, row, column, [sums]);
                }
            }
        }
    ));
}

#[inline(always)]
pub fn run<S: Simd, T: Element>(simd: S, job: &Job<'_, T>) {
    outlined(
        simd,
        #[inline(always)]
        move || {
            let mut masks = [0; MAX_COLUMNS];
            for column in (0..job.columns).step_by(MAX_COLUMNS) {
                let masks = &mut masks[..MAX_COLUMNS.min(job.columns - column)];
                for first in (0..job.depth).step_by(MAX_DEPTH) {
                    let job = &job.terms(first, MAX_DEPTH.min(job.depth - first));
                    // SAFETY: the columns, and each strip's rows, are within the job. The masks have
                    // no bit at or past its depth.
                    unsafe {
                        if job.b_depth_step == 1 {
                            for (column, mask) in (column..).zip(&mut *masks) {
                                *mask = mask_down_column(simd, job, column);
                            }
                        } else {
                            masks_across_columns(simd, job, column, masks);
                        }
                        for_each_strip!(job, |row, V| strip::<S, T, V>(
                            simd, job, row, column, masks
                        ));
                    }
                }
            }
        },
    );
}

/// Marks the non-zero terms of a column whose terms are adjacent.
///
/// # Safety
/// The column must lie within the job, whose terms start on a line.
#[inline(always)]
unsafe fn mask_down_column<S: Simd, T: Element>(simd: S, job: &Job<'_, T>, column: usize) -> u64 {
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
            // SAFETY: the caller's promise.
            unsafe {
                // A short strip is bound by its scalar operations, and a constant step saves two a term.
                if const { is_short(V) } && job.b_depth_step == 1 {
                    columns::<S, T, V>(simd, &job.with_adjacent_terms(), row, first, masks);
                } else {
                    columns::<S, T, V>(simd, &{ *job }, row, first, masks);
                }
            }
        },
    );
}

/// Whether one column has too few sums in flight to hide the latency of the multiply-add.
const fn is_short(vectors: usize) -> bool {
    4 * vectors < 3 * USUAL_VECTORS
}

/// # Safety
/// As for [`strip`].
#[inline(always)]
unsafe fn columns<S: Simd, T: Element, const V: usize>(
    simd: S,
    job: &Job<'_, T>,
    row: usize,
    first: usize,
    masks: &[u64],
) {
    let mut done = 0;
    // SAFETY: the caller's promise.
    unsafe {
        // A short strip takes two columns side by side.
        while const { is_short(V) } && done + 1 < masks.len() {
            let (columns, [mut one, mut other]) =
                ([first + done, first + done + 1], [masks[done], masks[done + 1]]);
            let mut sums = job.begin::<S, V, 2>(simd, row, columns[0]);
            for _ in 0..one.count_ones().min(other.count_ones()) {
                add_term(simd, job, row, columns[0], &mut one, &mut sums[0]);
                add_term(simd, job, row, columns[1], &mut other, &mut sums[1]);
            }
            while one != 0 {
                add_term(simd, job, row, columns[0], &mut one, &mut sums[0]);
            }
            while other != 0 {
                add_term(simd, job, row, columns[1], &mut other, &mut sums[1]);
            }
            job.end(simd, row, columns[0], sums);
            done += 2;
        }
        for (column, mut left) in (first + done..).zip(masks[done..].iter().copied()) {
            let [mut sums] = job.begin::<S, V, 1>(simd, row, column);
            while left != 0 {
                add_term(simd, job, row, column, &mut left, &mut sums);
            }
            job.end(simd, row, column, [sums]);
        }
    }
}

/// Adds the first term marked in `left` to `sums`, and unmarks it.
///
/// # Safety
/// There must be such a term. It, the column and `V` vectors from `row` on must lie within the job.
#[inline(always)]
unsafe fn add_term<S: Simd, T: Element, const V: usize>(
    simd: S,
    job: &Job<'_, T>,
    row: usize,
    column: usize,
    left: &mut u64,
    sums: &mut [Vector<S, T>; V],
) {
    let term = left.trailing_zeros() as usize;
    *left &= left.wrapping_sub(1);
    // SAFETY: the caller's promise.
    unsafe {
        let factor = splat(
            simd,
            *job.b
                .add(column.wrapping_mul(job.b_column_step))
                .add(term.wrapping_mul(job.b_depth_step)),
        );
        let weights = job.a.add(row).add(term.wrapping_mul(job.a_step));
        for v in 0..V {
            sums[v] = read(simd, weights.add(v * lanes::<S, T>())).mul_add(factor, sums[v]);
        }
    }
}
