//! The product that skips the zeros of `B`.
//!
//! Terms go 64 at a time, so that a column's non-zeros are the set bits of one word and the strip
//! of `A` stays in L1. Each multiply-add needs its own load, and each term one more, so strips are
//! tall: eight vectors or more.

use core::ops::Range;

use fearless_simd::prelude::*;

use super::masks::{MAX_DEPTH, mask_down_column, masks_across_columns};
use super::{Job, even_runs};
use crate::kernel::element::Element;
use crate::kernel::vector::{Vector, lanes, outlined, read, registers, splat};

const USUAL_VECTORS: usize = 8;
/// Even strips of about the usual height are at most this tall.
const MAX_VECTORS: usize = 3 * USUAL_VECTORS / 2 - 1;

/// Taller strips have fewer ends for the CPU to mispredict. Of vectors under a line, even the
/// tallest leaves a third of L1 free.
#[inline(always)]
fn strips_for<S: Simd>(vectors: usize) -> usize {
    if lanes::<S, f32>() < <f32 as Element>::LINE {
        vectors.div_ceil(MAX_VECTORS)
    } else {
        (vectors + USUAL_VECTORS / 2) / USUAL_VECTORS
    }
}

/// Columns whose masks are held at once.
const MAX_COLUMNS: usize = 256;

/// Runs `$work` for each strip of the job, with `$row` its first row and `$height` its vectors. A
/// job of up to `$tallest` vectors is one strip.
macro_rules! for_each_strip {
    ($job:expr, $tallest:expr, |$row:ident, $height:ident| $work:expr) => {
        for_each_strip!($job, $tallest, |$row, $height| $work, 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32)
    };
    ($job:expr, $tallest:expr, |$row:ident, $height:ident| $work:expr, $($vectors:literal)*) => {
        let strips = if $job.vectors <= $tallest { 1 } else { strips_for::<S>($job.vectors) };
        for (first, vectors) in even_runs($job.vectors, strips) {
            let $row = first * lanes::<S, T>();
            match vectors {
                $($vectors if const { $vectors <= $tallest } => {
                    const $height: usize = $vectors;
                    $work
                })*
                _ => unreachable!("no strip is that tall"),
            }
        }
    };
}

/// Takes the columns one by one, with their sums in registers throughout. That suits a single
/// column, and columns with too few terms to repay loading their sums again. Terms must be adjacent.
#[inline(always)]
pub fn run_by_column<S: Simd, T: Element>(simd: S, job: &Job<'_, T>) {
    // One strip reads `A` in order, which is worth a few sums on the stack: from L2, several strips
    // take half as long again.
    for_each_strip!(job, tallest_column::<S>(), |row, V| {
        // SAFETY: the strip's rows are within the job.
        unsafe { column_strip::<S, T, V>(simd, job, row) }
    });
}

const fn tallest_column<S: Simd>() -> usize {
    if is_legacy::<S>() { MAX_VECTORS } else { registers::<S>() }
}

/// Whether the level is only for x86 CPUs without AVX2, which do not repay the time to compile more variants.
const fn is_legacy<S: Simd>() -> bool {
    cfg!(any(target_arch = "x86", target_arch = "x86_64")) && lanes::<S, f32>() < 8
}

/// # Safety
/// `V` vectors from `row` on must lie within the job.
#[inline(always)]
unsafe fn column_strip<S: Simd, T: Element, const V: usize>(simd: S, job: &Job<'_, T>, row: usize) {
    outlined(
        simd,
        #[inline(always)]
        move || {
            let job = &job.with_adjacent_terms();
            // SAFETY: the caller's promise, and the marked terms are within the job.
            unsafe {
                for column in 0..job.columns {
                    let [mut sums] = job.begin::<S, V, 1>(simd, row, column);
                    for block in 0..job.depth.div_ceil(MAX_DEPTH) {
                        let first = block * MAX_DEPTH;
                        let job = &job.terms(first, MAX_DEPTH.min(job.depth - first));
                        let mut left = mask_down_column(simd, job, column);
                        if const { V > 2 * USUAL_VECTORS } {
                            keep_loop_on_one_page();
                        }
                        while left != 0 {
                            add_term(simd, job, row, column, &mut left, &mut sums);
                        }
                    }
                    if const { V <= MAX_VECTORS } {
                        job.end(simd, row, column, [sums]);
                    } else {
                        end_tall(simd, job, row, column, &{ sums });
                    }
                }
            }
        },
    );
}

/// A loop of that many loads is half again as slow on Zen 5 if the linker happens to put it across
/// two pages of code. It is shorter than 512 bytes.
#[inline(always)]
fn keep_loop_on_one_page() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the directive only inserts instructions that do nothing.
    unsafe {
        core::arch::asm!(".p2align 9", options(nomem, nostack, preserves_flags));
    }
}

/// Ends a column one vector at a time, so that all tall strips share the code.
///
/// # Safety
/// The column, and as many vectors as `sums` has from `row` on, must lie within the job.
#[inline(always)]
unsafe fn end_tall<S: Simd, T: Element>(
    simd: S,
    job: &Job<'_, T>,
    row: usize,
    column: usize,
    sums: &[Vector<S, T>],
) {
    outlined(
        simd,
        #[inline(always)]
        move || {
            for (vector, &sum) in sums.iter().enumerate() {
                // SAFETY: the caller's promise.
                unsafe { job.end(simd, row + vector * lanes::<S, T>(), column, [[sum]]) };
            }
        },
    );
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
                        if job.b_depth_step != 1 {
                            masks_across_columns(simd, job, column, masks);
                        } else if !is_short(job.vectors) {
                            for (column, mask) in (column..).zip(&mut *masks) {
                                *mask = mask_down_column(simd, job, column);
                            }
                        }
                        for_each_strip!(job, MAX_VECTORS, |row, V| strip::<S, T, V>(
                            simd, job, row, column, masks
                        ));
                    }
                }
            }
        },
    );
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
                let left = first..first + masks.len();
                if const { is_short(V) } && job.b_depth_step == 1 {
                    let job = &job.with_adjacent_terms();
                    columns::<S, T, V>(
                        simd,
                        job,
                        row,
                        left,
                        #[inline(always)]
                        |column| mask_down_column(simd, job, column),
                    );
                } else {
                    columns::<S, T, V>(
                        simd,
                        &{ *job },
                        row,
                        left,
                        #[inline(always)]
                        |column| *masks.get_unchecked(column - first),
                    );
                }
            }
        },
    );
}

/// A short strip is its job's only one, and its scalar operations count. So where terms are adjacent
/// it gets code for that step, and finds its own masks on the way.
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
    mut left: Range<usize>,
    mask: impl Fn(usize) -> u64 + Copy,
) {
    // SAFETY: the caller's promise.
    unsafe {
        macro_rules! most_of {
            ($($columns:literal),*) => {
                $(if const { side_by_side::<S>(V) == $columns } {
                    groups::<S, T, V, $columns>(simd, job, row, &mut left, mask);
                })*
            };
        }
        most_of!(4, 3, 2);
        groups::<S, T, V, 1>(simd, job, row, &mut left, mask);
    }
}

/// Columns that a strip takes at once. Their sums hide each other's latency, and the work in flight
/// hides the mispredicted end of each column's terms.
const fn side_by_side<S: Simd>(vectors: usize) -> usize {
    let sums = if registers::<S>() == 32 { 16 } else { 14 };
    let fitting = sums / vectors;
    if is_legacy::<S>() {
        1
    } else if fitting > 4 {
        4
    } else {
        fitting
    }
}

/// Takes groups of `C` columns from the front of `left`, while there are any.
///
/// # Safety
/// As for [`strip`].
#[inline(always)]
unsafe fn groups<S: Simd, T: Element, const V: usize, const C: usize>(
    simd: S,
    job: &Job<'_, T>,
    row: usize,
    left: &mut Range<usize>,
    mask: impl Fn(usize) -> u64,
) {
    while left.start + C <= left.end {
        let (column, mut masks, mut shared) = (left.start, [0; C], u32::MAX);
        for c in 0..C {
            masks[c] = mask(column + c);
            shared = shared.min(masks[c].count_ones());
        }
        // SAFETY: the caller's promise.
        unsafe {
            let mut sums = job.begin::<S, V, C>(simd, row, column);
            for _ in 0..if C > 1 { shared } else { 0 } {
                for c in 0..C {
                    add_term(simd, job, row, column + c, &mut masks[c], &mut sums[c]);
                }
            }
            macro_rules! finish {
                ($($c:literal)*) => {$(
                    while const { $c < C } && masks[$c % C] != 0 {
                        add_term(simd, job, row, column + $c, &mut masks[$c % C], &mut sums[$c % C]);
                    }
                )*};
            }
            finish!(0 1 2 3);
            job.end(simd, row, column, sums);
        }
        left.start += C;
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
