//! The matrix product `C = finish(start + A B)`, with vectors running down the columns of `A`.
//!
//! Every element of `C` is one chain of multiply-adds in the order of the inner index. So the
//! dense and the zero-skipping path, and every way to split the work, give the same bits.

mod claim;
mod dense;
mod job;
mod masks;
mod sparse;

use core::ops::Range;

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::{Panel, PanelMut};
use super::vector::{Vector, lanes, load, outlined, splat, starts};
pub use claim::Claim;
use job::Job;

/// What each column of the result starts from.
#[derive(Clone, Copy, Debug)]
pub enum Start<'a, T> {
    Zero,
    /// A padded vector.
    Bias(&'a [T]),
    /// What the result already holds.
    Result,
}

/// What happens to the sums on their way to memory.
#[derive(Clone, Copy, Debug)]
pub enum Finish<'a, T> {
    Store,
    Relu,
    /// Keeps a sum where this panel is positive: the chain rule through ReLU.
    WherePositive(Panel<'a, T>),
    /// Multiplies by this panel: the chain rule through any other activation.
    Times(Panel<'a, T>),
}

impl<T: Element> Finish<'_, T> {
    /// The same for some of the result's rows, starting on a line.
    #[inline(always)]
    pub fn row_range(self, rows: Range<usize>) -> Self {
        match self {
            Self::Store | Self::Relu => self,
            Self::WherePositive(panel) => Self::WherePositive(panel.row_range(rows)),
            Self::Times(panel) => Self::Times(panel.row_range(rows)),
        }
    }
}

#[inline(always)]
pub fn where_positive<S: Simd, T: Element>(sum: Vector<S, T>, gate: Vector<S, T>) -> Vector<S, T> {
    gate.simd_gt(T::ZERO).select(sum, splat(sum.token(), T::ZERO))
}

/// The operands of a product.
#[derive(Clone, Copy, Debug)]
pub struct Product<'a, T> {
    pub a: Panel<'a, T>,
    pub b: Panel<'a, T>,
    /// Whether the product is `A Bᵀ`.
    pub transpose_b: bool,
    pub start: Start<'a, T>,
    pub finish: Finish<'a, T>,
    /// Fetched bit by bit, over the whole product.
    pub claim: Option<&'a Claim>,
}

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
            if let Some(claim) = product.claim {
                claim.spread_over((job.vectors * job.columns).saturating_mul(job.depth));
            }
            let lone = job.columns == 1 && !product.transpose_b;
            let limit = sparse::break_even(job.vectors, job.depth, lone);
            let percent =
                if (1..100).contains(&limit) { percent_non_zero(simd, product.b) } else { 0 };
            if percent >= limit {
                dense::run(simd, &job);
            } else if !product.transpose_b && (job.columns <= 2 || percent < sparse::SCARCE_PERCENT)
            {
                sparse::run_lone(simd, &job);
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
    /// Transposing a vector takes about as long as this many multiply-adds.
    const TRANSPOSITION: usize = 9;
    let (operands, mut costs) = ([a, b], [0; 2]);
    for first in 0..2 {
        let (vectors, second) = (vectors_in::<S, T>(operands[first].rows()), operands[1 - first]);
        let limit = sparse::break_even(vectors, second.columns(), false);
        let terms = match limit {
            0 => depth,
            _ => depth * percent_non_zero(simd, second).min(limit) / limit,
        };
        costs[first] = (vectors * second.rows()).saturating_mul(terms + first * TRANSPOSITION);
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
