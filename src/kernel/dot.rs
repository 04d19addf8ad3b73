//! `C = bias + Aᵀ B` by dot products, for layers with too few outputs to fill a vector.
//!
//! Each sum is one chain per lane, then a fixed tree over the lanes. Its bits therefore do not
//! depend on its place in a tile.

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::{Panel, PanelMut};
use super::vector::{
    MAX_LANES, Mask, Vector, first_lanes, lanes, outlined, read, reduce_each, registers, splat,
    write,
};

/// The operands, checked once.
#[derive(Clone, Copy)]
struct Operands<'a, T> {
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
    let job = &Operands { a, b, bias, c: c.as_mut_ptr(), c_step: c.stride() };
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
/// powers of two; tiles that would overhang repeat outputs or columns.
///
/// # Safety
/// `row` must lie within the job, and be a multiple of `R`.
#[inline(always)]
unsafe fn group<S: Simd, T: Element, const R: usize, const C: usize>(
    simd: S,
    job: &Operands<'_, T>,
    row: usize,
) -> usize {
    outlined(
        simd,
        #[inline(always)]
        move || {
            let (job, width) = (&{ *job }, lanes::<S, T>());
            let (outputs, columns) = (R.min(job.a.columns() - row), C.min(job.b.columns()));
            let (mut a, mut b, mut c) = ([0; R], [0; C], [0; C]);
            for r in 0..R {
                a[r] = (row + r.min(outputs - 1)) * job.a.stride();
            }
            for j in 0..C {
                (b[j], c[j]) =
                    (j.min(columns - 1) * job.b.stride(), j.min(columns - 1) * job.c_step);
            }
            // The bias and the real outputs, in the order of a tile's totals.
            let mut bias = [T::ZERO; R];
            if let Some(given) = job.bias {
                bias.copy_from_slice(&given[row..row + R]);
            }
            let real = ((1 << outputs) - 1) * (((1 << (R * C)) - 1) / ((1 << R) - 1));
            for tile in 0..job.b.columns().div_ceil(C) {
                let first = (tile * C).min(job.b.columns() - columns);
                // SAFETY: the outputs and columns are within the job.
                let mut totals = unsafe { products(simd, job, a, first, b) };
                for vector in 0..(R * C).div_ceil(width) {
                    let bias =
                        Vector::<S, T>::from_fn(simd, |lane| bias[(vector * width + lane) % R]);
                    totals[vector] = Mask::<S, T>::from_bitmask(simd, real >> (vector * width))
                        .select(bias + totals[vector], splat(simd, T::ZERO));
                }
                if C == 1 && R < width && row.is_multiple_of(width) {
                    // A whole vector, which the CPU can hand straight to the next load.
                    // SAFETY: it starts within the padded column.
                    unsafe { write::<S, T>(totals[0], job.c.add(first * job.c_step + row)) };
                    continue;
                }
                for j in 0..C {
                    let mut sums = bias;
                    for r in 0..R {
                        sums[r] = totals[(j * R + r) / width][(j * R + r) % width];
                    }
                    // SAFETY: `R` divides a line, so the group lies within the padded column.
                    unsafe {
                        job.c.add(first * job.c_step + row).add(c[j]).cast::<[T; R]>().write(sums)
                    };
                }
            }
        },
    );
    R
}

/// The dot product of each of `a` with each of `b`, column by column.
///
/// # Safety
/// `a` and `b` must be where columns of the job's start, counted from column `first` for `b`.
#[inline(always)]
unsafe fn products<S: Simd, T: Element, const R: usize, const C: usize>(
    simd: S,
    job: &Operands<'_, T>,
    a: [usize; R],
    first: usize,
    b: [usize; C],
) -> [Vector<S, T>; MAX_LANES] {
    let (zero, width) = (splat(simd, T::ZERO), lanes::<S, T>());
    let whole = (job.a.rows() - 1) / width;
    let tail = first_lanes::<S, T>(simd, job.a.rows() - whole * width);
    let tile = job.b.as_ptr().wrapping_add(first * job.b.stride());
    let mut sums = [zero; MAX_LANES];
    macro_rules! add_terms {
        ($vector:expr, |$inputs:ident| $masked:expr) => {
            let at = $vector.wrapping_mul(width);
            for j in 0..C {
                // SAFETY: the vector starts within a padded column.
                let $inputs = unsafe { read(simd, tile.add(at).add(b[j])) };
                let inputs = $masked;
                for r in 0..R {
                    // SAFETY: as above.
                    let weights = unsafe { read(simd, job.a.as_ptr().add(at).add(a[r])) };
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
