//! The register tile: `V` vectors of rows by `C` columns of sums.
//!
//! A term costs `V` loads and `C` broadcasts for `V C` multiply-adds, and needs `V C + V + 1`
//! registers. So the full tile is 4 x 6 with 32 registers (AVX-512, NEON) and 2 x 6 with 16.

use fearless_simd::prelude::*;

use super::{Job, even_runs};
use crate::kernel::element::Element;
use crate::kernel::vector::{lanes, outlined, read, registers, splat};

const MAX_VECTORS: usize = 4;
const MAX_COLUMNS: usize = 6;

/// Terms added in one go: a strip of `A` then stays in L1 while the columns pass over it.
const MAX_DEPTH: usize = 128;

const fn fits<S: Simd>(vectors: usize, columns: usize) -> bool {
    vectors * (columns + 1) <= registers::<S>()
}

#[inline(always)]
pub fn run<S: Simd, T: Element>(simd: S, job: &Job<'_, T>) {
    let strips = if fits::<S>(MAX_VECTORS, MAX_COLUMNS) || job.columns <= 2 {
        job.vectors.div_ceil(MAX_VECTORS)
    } else if job.columns <= 4 || job.vectors == 3 {
        job.vectors.div_ceil(3)
    } else {
        job.vectors.div_ceil(2)
    };
    let rounds = if job.columns <= MAX_COLUMNS { 1 } else { job.depth.div_ceil(MAX_DEPTH) };
    for (first, depth) in even_runs(job.depth, rounds) {
        let job = &job.terms(first, depth);
        for (first, vectors) in even_runs(job.vectors, strips) {
            let row = first * lanes::<S, T>();
            // SAFETY: the strip's rows are within the job.
            unsafe {
                match vectors {
                    1 => strip::<S, T, 1>(simd, job, row),
                    2 => strip::<S, T, 2>(simd, job, row),
                    3 => strip::<S, T, 3>(simd, job, row),
                    _ => strip::<S, T, 4>(simd, job, row),
                }
            }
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
                    if const { V <= 2 && fits::<S>(V, 8) } && left > 6 {
                        tile::<S, T, V, 8>(simd, job, row, column)
                    // Otherwise seven or eight columns go as two tiles of four, so that none is thin.
                    } else if const { fits::<S>(V, 6) } && (left > 8 || left == 5 || left == 6) {
                        tile::<S, T, V, 6>(simd, job, row, column)
                    } else if const { fits::<S>(V, 4) } && left > 2 {
                        tile::<S, T, V, 4>(simd, job, row, column)
                    } else if left > 1 {
                        tile::<S, T, V, 2>(simd, job, row, column)
                    } else {
                        tile::<S, T, V, 1>(simd, job, row, column)
                    }
                };
            }
        },
    );
}

/// Computes up to `C` columns from `first` on, and returns `C`.
///
/// # Safety
/// `V` vectors from `row` on, and column `first`, must lie within the job.
#[inline(always)]
unsafe fn tile<S: Simd, T: Element, const V: usize, const C: usize>(
    simd: S,
    job: &Job<'_, T>,
    row: usize,
    first: usize,
) -> usize {
    // A tile that overhangs computes the last column twice.
    let (mut columns, mut b) = ([0; C], [job.b; C]);
    for c in 0..C {
        columns[c] = first.wrapping_add(c).min(job.columns.wrapping_sub(1));
        b[c] = job.b.wrapping_add(columns[c].wrapping_mul(job.b_column_step));
    }
    // SAFETY: rows, columns and terms are all within the job.
    unsafe {
        let mut sums = job.begin::<S, V, C>(simd, row, columns);
        let (mut a, mut term) = (job.a.add(row), 0_usize);
        for _ in 0..job.depth {
            let mut weights = [splat(simd, T::ZERO); V];
            for v in 0..V {
                weights[v] = read(simd, a.add(v * lanes::<S, T>()));
            }
            for c in 0..C {
                let factor = splat(simd, *b[c].add(term));
                for v in 0..V {
                    sums[c][v] = weights[v].mul_add(factor, sums[c][v]);
                }
            }
            a = a.wrapping_add(job.a_step);
            term = term.wrapping_add(job.b_depth_step);
        }
        job.end(simd, row, columns, sums);
    }
    C
}
