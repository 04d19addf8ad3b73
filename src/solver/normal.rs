//! The normal equations of a least-squares problem, summed block by block.

use alloc::{vec, vec::Vec};

use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Compiled;
use crate::kernel::element::stride_for;
use crate::kernel::panel::Panel;
use crate::kernel::product::{Finish, Product, Start};
use crate::pass::scheduler::threads;

/// Columns in a strip: whole register tiles, and whole cache lines.
const STRIP: usize = 24;

/// Something that is summed over residuals `r` and the rows of their Jacobian `J`.
pub(crate) trait RowSums {
    /// Adds some rows of `[J r]`, whose padding is zero.
    fn add_rows(&mut self, rows: Panel<'_, f64>);

    /// Adds the term `strength * x²` for one unknown, whose value is `x`.
    fn add_ridge(&mut self, unknown: usize, strength: f64, x: f64);
}

/// `Jᵀr` alone.
#[derive(Debug)]
pub(super) struct RightSide {
    /// Followed by `rᵀr`.
    pub sums: Buffer<f64>,
    block: Buffer<f64>,
}

impl RightSide {
    pub fn new(unknowns: usize) -> Self {
        let sums = Buffer::zeros(stride_for::<f64>(unknowns + 1));
        Self { block: sums.clone(), sums }
    }
}

impl RowSums for RightSide {
    fn add_rows(&mut self, rows: Panel<'_, f64>) {
        let residuals = rows.padded_column(rows.columns() - 1);
        let residuals = Panel::new(residuals, rows.rows(), 1, residuals.len());
        f64::kernel().dot(
            rows,
            residuals,
            Some(&self.sums),
            self.block.panel_mut(rows.columns(), 1),
        );
        core::mem::swap(&mut self.sums, &mut self.block);
    }

    fn add_ridge(&mut self, unknown: usize, strength: f64, x: f64) {
        self.sums[unknown] += strength * x;
    }
}

/// The lower triangle of `JᵀJ`, with `Jᵀr` as one more row.
#[derive(Debug)]
pub(super) struct NormalEquations {
    unknowns: usize,
    /// Each holds some columns, from the diagonal of the first down. Leaving out what lies above
    /// halves the work, and threads can take a strip each.
    strips: Vec<Buffer<f64>>,
    transposed: Buffer<f64>,
}

impl NormalEquations {
    pub fn new(unknowns: usize) -> Self {
        let strip = |first| Buffer::zeros(stride_for::<f64>(unknowns + 1 - first) * STRIP);
        let strips = (0..unknowns).step_by(STRIP).map(strip).collect();
        Self { unknowns, strips, transposed: Buffer::default() }
    }

    pub fn unknowns(&self) -> usize {
        self.unknowns
    }

    pub fn clear(&mut self) {
        self.strips.iter_mut().for_each(|strip| strip.fill(0.0));
    }

    /// A column from its diagonal down. It ends with its element of `Jᵀr`.
    pub fn column(&self, unknown: usize) -> &[f64] {
        let (within, rows) = self.locate(unknown);
        &self.strips[unknown / STRIP].panel(rows, STRIP).column(within)[within..]
    }

    /// `Jᵀr`, which is half the gradient.
    pub fn right_side(&self) -> impl Iterator<Item = f64> {
        (0..self.unknowns).map(|unknown| self.column(unknown)[self.unknowns - unknown])
    }

    /// A column's place in its strip, and the rows of that strip.
    fn locate(&self, unknown: usize) -> (usize, usize) {
        (unknown % STRIP, self.unknowns + 1 - unknown / STRIP * STRIP)
    }
}

impl RowSums for NormalEquations {
    fn add_rows(&mut self, rows: Panel<'_, f64>) {
        let (kernel, unknowns, len) = (f64::kernel(), self.unknowns, rows.rows());
        self.transposed.reserve(stride_for::<f64>(unknowns + 1) * len);
        kernel.transpose(rows, self.transposed.panel_mut(unknowns + 1, len));
        let all = self.transposed.panel(unknowns + 1, len);
        let threads = threads::count_for(unknowns * unknowns * len);
        let strips = self.strips.iter_mut().enumerate();
        threads::for_each(strips, &mut vec![(); threads], |(index, strip), ()| {
            let first = index * STRIP;
            let a = all.row_range(first..unknowns + 1);
            let b = all.row_range(first..unknowns.min(first + STRIP));
            let (start, finish) = (Start::Result, Finish::Store);
            let sums = &mut strip.panel_mut(a.rows(), b.rows());
            kernel.multiply(&Product { a, b, transpose_b: true, start, finish }, sums);
        });
    }

    fn add_ridge(&mut self, unknown: usize, strength: f64, x: f64) {
        let (within, rows) = self.locate(unknown);
        let mut strip = self.strips[unknown / STRIP].panel_mut(rows, STRIP);
        strip.column(within)[within] += strength;
        strip.column(within)[rows - 1] += strength * x;
    }
}
