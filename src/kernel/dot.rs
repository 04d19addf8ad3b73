//! `C = bias + Aᵀ B` by dot products, for layers with too few outputs to fill a vector.
//!
//! Each sum is one chain per lane, then a fixed tree over the lanes. Its bits therefore do not
//! depend on its place in a tile.

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::{Panel, PanelMut};
use super::vector::{
    MAX_LANES, Vector, first_lanes, lanes, outlined, read, reduce_each, registers, splat,
};

/// The operands, checked once.
#[derive(Clone, Copy)]
struct Job<'a, T> {
    a: Panel<'a, T>,
    b: Panel<'a, T>,
    bias: Option<&'a [T]>,
    c: *mut T,
    c_step: usize,
}

/// `a` holds one output's weights in each column, and `bias` is padded. The padding of `c` is zeroed or left alone.
#[inline(always)]
pub fn dot<S: Simd, T: Element>(
    simd: S,
    a: Panel<'_, T>,
    b: Panel<'_, T>,
    bias: Option<&[T]>,
    mut c: PanelMut<'_, T>,
) {
    assert!(
        a.rows() == b.rows()
            && a.rows() > 0
            && (a.columns(), b.columns()) == (c.rows(), c.columns())
    );
    let job = &Job { a, b, bias, c: c.as_mut_ptr(), c_step: c.stride() };
    let mut row = 0;
    while row < a.columns() {
        // SAFETY: `row` is within the job, and groups only shrink, so it is a multiple of each size.
        row += unsafe {
            match (a.columns() - row, b.columns()) {
                (1, 1) => group::<S, T, 1, 1>(simd, job, row),
                (1, _) => group::<S, T, 1, 8>(simd, job, row),
                (2, 1) => group::<S, T, 2, 1>(simd, job, row),
                (2, _) => group::<S, T, 2, 4>(simd, job, row),
                (..=4, 1) => group::<S, T, 4, 1>(simd, job, row),
                (_, 1) => group::<S, T, 8, 1>(simd, job, row),
                (_, 3..) if const { registers::<S>() == 32 } => group::<S, T, 4, 4>(simd, job, row),
                _ => group::<S, T, 4, 2>(simd, job, row),
            }
        };
    }
}

/// Computes up to `R` outputs from `row` on, `C` columns at a time, and returns `R`. Both are
/// powers of two; tiles that overhang repeat the last output or column.
///
/// # Safety
/// `row` must lie within the job, and be a multiple of `R`.
#[inline(always)]
unsafe fn group<S: Simd, T: Element, const R: usize, const C: usize>(
    simd: S,
    job: &Job<'_, T>,
    row: usize,
) -> usize {
    outlined(
        simd,
        #[inline(always)]
        move || {
            let job = &{ *job };
            let (mut a, mut bias, mut real) = ([job.a.as_ptr(); R], [T::ZERO; R], [false; R]);
            for r in 0..R {
                a[r] = a[r].wrapping_add((row + r).min(job.a.columns() - 1) * job.a.stride());
                (bias[r], real[r]) =
                    (job.bias.map_or(T::ZERO, |bias| bias[row + r]), row + r < job.a.columns());
            }
            for tile in 0..job.b.columns().div_ceil(C) {
                let mut columns = [0; C];
                for j in 0..C {
                    columns[j] = (tile * C + j).min(job.b.columns() - 1);
                }
                // SAFETY: the outputs and columns are within the job.
                let totals = unsafe { products(simd, job, a, columns) };
                for j in 0..C {
                    let mut sums = bias;
                    for r in 0..R {
                        let total =
                            totals[(j * R + r) / lanes::<S, T>()][(j * R + r) % lanes::<S, T>()];
                        sums[r] += if real[r] { total } else { T::ZERO };
                    }
                    // SAFETY: `R` divides a line, so the group lies within the padded column.
                    unsafe {
                        job.c.add(columns[j] * job.c_step + row).cast::<[T; R]>().write(sums)
                    };
                }
            }
        },
    );
    R
}

/// The dot product of each of `a` with each of `columns`, column by column.
///
/// # Safety
/// `a` must point to columns of the job's `a`, and `columns` lie within its `b`.
#[inline(always)]
unsafe fn products<S: Simd, T: Element, const R: usize, const C: usize>(
    simd: S,
    job: &Job<'_, T>,
    a: [*const T; R],
    columns: [usize; C],
) -> [Vector<S, T>; MAX_LANES] {
    let (zero, width) = (splat(simd, T::ZERO), lanes::<S, T>());
    let whole = (job.a.rows() - 1) / width;
    let tail = first_lanes::<S, T>(simd, job.a.rows() - whole * width);
    let mut b = [job.b.as_ptr(); C];
    for j in 0..C {
        b[j] = b[j].wrapping_add(columns[j] * job.b.stride());
    }
    let mut sums = [zero; MAX_LANES];
    macro_rules! add_terms {
        ($vector:expr, |$inputs:ident| $masked:expr) => {
            let at = $vector.wrapping_mul(width);
            for j in 0..C {
                // SAFETY: the vector starts within a padded column.
                let $inputs = unsafe { read(simd, b[j].add(at)) };
                let inputs = $masked;
                for r in 0..R {
                    // SAFETY: as above.
                    let weights = unsafe { read(simd, a[r].add(at)) };
                    sums[j * R + r] = weights.mul_add(inputs, sums[j * R + r]);
                }
            }
        };
    }
    for vector in 0..whole {
        add_terms!(vector, |inputs| inputs);
    }
    // The padding of `b` may hold anything, NaN included, so it is masked.
    add_terms!(whole, |inputs| tail.select(inputs, zero));
    reduce_each::<S, T>(
        sums,
        R * C,
        #[inline(always)]
        |a, b| a + b,
    )
}
