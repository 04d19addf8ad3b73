//! The register tile: `V` vectors of rows by `C` columns of sums.
//!
//! A term costs `V` loads and `C` broadcasts for `V C` multiply-adds, and needs `V C + V + 1`
//! registers. So the full tile is 4 x 6 with 32 registers (AVX-512, NEON) and 2 x 6 with 16.
//! Other heights take as many columns as fit.

use fearless_simd::prelude::*;

use super::{Job, even_runs};
use crate::kernel::element::Element;
use crate::kernel::thresholds::DENSE_DEPTH;
use crate::kernel::vector::{lanes, outlined, read, registers, splat};

const MAX_VECTORS: usize = 4;
const MAX_COLUMNS: usize = 6;

const fn fits<S: Simd>(vectors: usize, columns: usize) -> bool {
    // The compiler needs one register to spare, beside that for the broadcast.
    vectors * (columns + 1) + 2 <= registers::<S>()
}

#[inline(always)]
pub fn run<S: Simd, T: Element>(simd: S, job: &Job<'_, T>) {
    let strips = if job.vectors <= 2 || job.vectors == 5 && fits::<S>(5, 5) {
        1
    } else if fits::<S>(MAX_VECTORS, MAX_COLUMNS) || job.columns <= 2 {
        job.vectors.div_ceil(MAX_VECTORS)
    } else if job.columns <= 4 {
        job.vectors.div_ceil(3)
    } else {
        // An odd vector joins a strip, since a tile of one waits for its loads.
        job.vectors / 2
    };
    let rounds = if job.columns <= MAX_COLUMNS { 1 } else { job.depth.div_ceil(DENSE_DEPTH) };
    if strips == 1 && rounds == 1 {
        // SAFETY: these are the job's rows.
        return unsafe { any_strip(simd, job, 0, job.vectors) };
    }
    for (first, depth) in even_runs(job.depth, rounds) {
        let job = &job.terms(first, depth);
        for (first, vectors) in even_runs(job.vectors, strips) {
            // SAFETY: the strip's rows are within the job.
            unsafe { any_strip(simd, job, first * lanes::<S, T>(), vectors) };
        }
    }
}

/// # Safety
/// `vectors` vectors from `row` on must lie within the job.
#[inline(always)]
unsafe fn any_strip<S: Simd, T: Element>(simd: S, job: &Job<'_, T>, row: usize, vectors: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match vectors {
            1 => strip::<S, T, 1>(simd, job, row),
            2 => strip::<S, T, 2>(simd, job, row),
            3 => strip::<S, T, 3>(simd, job, row),
            5 if const { fits::<S>(5, 5) } => strip::<S, T, 5>(simd, job, row),
            _ => strip::<S, T, 4>(simd, job, row),
        }
    }
}

/// # Safety
/// `V` vectors from `row` on must lie within the job.
#[inline(always)]
unsafe fn strip<S: Simd, T: Element, const V: usize>(simd: S, job: &Job<'_, T>, row: usize) {
    outlined(
        simd,
        #[inline(always)]
        move || {
            let job = &{ *job };
            let mut column = 0;
            while column < job.columns {
                let left = job.columns - column;
                // SAFETY: the caller's promise, and `column` is within the job.
                column += unsafe {
                    macro_rules! widest_of {
                        ($($columns:literal if $wanted:expr),*) => {
                            $(if const { fits::<S>(V, $columns) && ($columns <= MAX_COLUMNS || V <= 2) } && $wanted {
                                tile::<S, T, V, $columns>(simd, job, row, column)
                            } else)* {
                                tile::<S, T, V, 1>(simd, job, row, column)
                            }
                        };
                    }
                    // A wide tile is passed over if it would leave a thin one behind.
                    widest_of!(8 if left == 8 || left > 10, 6 if left == 6 || left > 8, 5 if left == 5 || left > 6 && V == 5, 4 if left > 3, 3 if left > 2, 2 if left > 1)
                };
            }
        },
    );
}

/// Computes `C` columns from `column` on, and returns `C`.
///
/// # Safety
/// These columns, and `V` vectors from `row` on, must lie within the job.
#[inline(always)]
unsafe fn tile<S: Simd, T: Element, const V: usize, const C: usize>(
    simd: S,
    job: &Job<'_, T>,
    row: usize,
    column: usize,
) -> usize {
    // SAFETY: rows, columns and terms are all within the job.
    unsafe {
        let mut sums = job.begin::<S, V, C>(simd, row, column);
        // A result of one vector is rarely large, and its tiles are too short to spare the test.
        if const { V > 1 } {
            job.fetch_result::<S, V>(row, column + C, C);
        }
        let mut a = job.a.add(row);
        let mut b = job.b.wrapping_add(column.wrapping_mul(job.b_column_step));
        // The bound never applies. It hides that the offsets are evenly spaced, or else the compiler
        // would walk them with a chain of additions that takes longer than the multiply-adds.
        let mut offsets = [0; C];
        for c in 1..C {
            offsets[c] =
                c.wrapping_mul(job.b_column_step).min(isize::MAX as usize / size_of::<T>());
        }
        for _ in 0..job.depth {
            let mut weights = [splat(simd, T::ZERO); V];
            for v in 0..V {
                weights[v] = read(simd, a.add(v * lanes::<S, T>()));
            }
            for c in 0..C {
                let factor = splat(simd, *b.add(offsets[c]));
                for v in 0..V {
                    sums[c][v] = weights[v].mul_add(factor, sums[c][v]);
                }
            }
            a = a.wrapping_add(job.a_step);
            b = b.wrapping_add(job.b_depth_step);
        }
        job.end(simd, row, column, sums);
    }
    C
}
