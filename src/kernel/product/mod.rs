//! The matrix product `C = finish(start + A B)`, with vectors running down the columns of `A`.
//!
//! Every element of `C` is one chain of multiply-adds in the order of the inner index. So the
//! dense and the zero-skipping path, and every way to split the work, give the same bits.

mod dense;
mod job;
mod masks;
mod operands;
mod sparse;

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::{Panel, PanelMut};
use super::thresholds::{SCARCE_PERCENT, TRANSPOSITION_COST, break_even};
use super::vector::{lanes, load, outlined, starts};
use job::Job;
pub use operands::{Finish, Product, Start};

#[inline(always)]
pub fn multiply<S: Simd, T: Element>(simd: S, product: &Product<'_, T>, c: &mut PanelMut<'_, T>) {
    outlined(
        simd,
        #[inline(always)]
        move || {
            let job = Job::new::<S>(product, c);
            if job.columns == 0 || job.vectors == 0 {
                return;
            }
            let limit =
                break_even(job.vectors, job.depth, job.columns == 1 && !product.transpose_b);
            let percent =
                if (1..100).contains(&limit) { percent_non_zero(simd, product.b) } else { 0 };
            if percent >= limit {
                dense::run(simd, &job);
            } else if !product.transpose_b && (job.columns <= 2 || percent < SCARCE_PERCENT) {
                sparse::run_by_column(simd, &job);
            } else {
                sparse::run(simd, &job);
            }
        },
    );
}

/// Whether `A Bᵀ`, with `depth` terms like those given, is quicker as the transpose of `B Aᵀ`. Only
/// the second operand has its zeros skipped, and only the first wastes the rest of a vector.
#[inline(always)]
pub fn is_quicker_transposed<S: Simd, T: Element>(
    simd: S,
    a: Panel<'_, T>,
    b: Panel<'_, T>,
    depth: usize,
) -> bool {
    let (operands, mut costs) = ([a, b], [0; 2]);
    for first in 0..2 {
        let (vectors, second) = (vectors_in::<S, T>(operands[first].rows()), operands[1 - first]);
        let limit = break_even(vectors, second.columns(), false);
        let terms = match limit {
            0 => depth,
            _ => depth * percent_non_zero(simd, second).min(limit) / limit,
        };
        costs[first] = (vectors * second.rows()).saturating_mul(terms + first * TRANSPOSITION_COST);
    }
    costs[1] < costs[0]
}

/// An estimate from a few columns. It only ever chooses between paths that give the same result.
#[inline(always)]
fn percent_non_zero<S: Simd, T: Element>(simd: S, panel: Panel<'_, T>) -> usize {
    let sampled = (panel.columns() / 16).clamp(1, 4);
    let mut count = 0;
    for sample in 0..sampled {
        let column = panel.padded_column(sample * (panel.columns() / 4));
        for at in starts::<S, T>(panel.rows()) {
            count += load(simd, column, at).simd_ne(T::ZERO).to_bitmask().count_ones() as usize;
        }
    }
    count.saturating_mul(100) / (sampled * panel.rows())
}

/// Splits `total` into `parts` runs whose lengths differ by at most one, as `(start, len)`.
#[inline(always)]
fn even_runs(total: usize, parts: usize) -> impl Iterator<Item = (usize, usize)> {
    let (len, longer) = if parts == 1 { (total, 0) } else { (total / parts, total % parts) };
    (0..parts).map(move |part| (part * len + part.min(longer), len + usize::from(part < longer)))
}

#[inline(always)]
fn vectors_in<S: Simd, T: Element>(rows: usize) -> usize {
    rows.div_ceil(lanes::<S, T>())
}
