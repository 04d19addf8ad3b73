//! The matrix product `C = finish(start + A B)`, with vectors running down the columns of `A`.
//!
//! Every element of `C` is one chain of multiply-adds in the order of the inner index. So the
//! dense and the zero-skipping path, and every way to split the work, give the same bits.

mod dense;
mod job;
mod sparse;

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::{Panel, PanelMut};
use super::vector::{Vector, flush, lanes, load, splat, starts};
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

#[inline(always)]
pub fn where_positive<S: Simd, T: Element>(sum: Vector<S, T>, gate: Vector<S, T>) -> Vector<S, T> {
    gate.simd_le(T::ZERO).select(splat(sum.token(), T::ZERO), sum)
}

#[inline(always)]
pub fn times<S: Simd, T: Element>(sum: Vector<S, T>, slope: Vector<S, T>) -> Vector<S, T> {
    flush(sum * slope, T::TINY)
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
}

#[inline(always)]
pub fn multiply<S: Simd, T: Element>(simd: S, product: &Product<'_, T>, mut c: PanelMut<'_, T>) {
    let job = Job::new::<S>(product, &mut c);
    if job.columns == 0 || job.vectors == 0 {
        return;
    }
    if skipping_pays(simd, &job, product.b) {
        sparse::run(simd, &job);
    } else {
        dense::run(simd, &job);
    }
}

#[inline(always)]
fn skipping_pays<S: Simd, T: Element>(simd: S, job: &Job<'_, T>, b: Panel<'_, T>) -> bool {
    if job.depth < sparse::MIN_DEPTH {
        return false;
    }
    if job.columns == 1 {
        // One column fills too little of a dense tile to hide the latency of a long one.
        return job.vectors > dense::MAX_VECTORS || (job.depth >= 64 && density(simd, b) < 0.65);
    }
    let limit = sparse::break_even(job.vectors, job.depth);
    limit > 0.0 && density(simd, b) < limit
}

/// The share of non-zeros, estimated from a few columns. It only ever chooses between paths that
/// give the same result.
#[inline(always)]
pub fn density<S: Simd, T: Element>(simd: S, panel: Panel<'_, T>) -> f32 {
    let sampled = (panel.columns() / 16).clamp(1, 4);
    let mut count = 0;
    for sample in 0..sampled {
        let column = panel.padded_column(sample * (panel.columns() / 4));
        for at in starts::<S, T>(panel.rows()) {
            count += load(simd, column, at).simd_ne(T::ZERO).to_bitmask().count_ones();
        }
    }
    count as f32 / (sampled * panel.rows()) as f32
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
