//! The gradient by a tensor: `δ xᵀ` and its relatives, summed over the samples in their order.

use core::ops::Range;

use super::dispatch::Kernel;
use super::element::Element;
use super::matrix::Matrix;
use super::panel::{Panel, PanelMut};
use super::product::{Finish, Product, Start};
use super::sparse::Lookup;
use super::tensor::Layout;
use super::thresholds::{may_swap_factors, spans_too_many_pages};

/// What each sample adds to a tensor's gradient. The factors have a column for each sample.
#[derive(Clone, Copy)]
pub enum Term<'a, T: Element> {
    /// `δ xᵀ`.
    Outer(&'a Matrix<T>, &'a Matrix<T>),
    /// `δ ⊙ x`.
    ElementWise(&'a Matrix<T>, &'a Matrix<T>),
    /// `δ`.
    Delta(&'a Matrix<T>),
    /// `δ`, for just the columns that were looked up. Few have a gradient, so they are summed one by one.
    Columns(&'a Matrix<T>, Lookup<'a, T>),
}

/// One thread's scratch for gradients.
#[derive(Clone, Debug, Default)]
pub struct GradientScratch<T: Element> {
    /// A gradient that is still to be transposed.
    swapped: Matrix<T>,
    /// A copy of one factor's rows.
    compact: Matrix<T>,
}

/// Some stored columns of a tensor's gradient, while they are being summed.
pub struct GradientSum<'a, T: Element> {
    kernel: Kernel<T>,
    is_transposed: bool,
    columns: Range<usize>,
    /// The samples of all terms together.
    samples: usize,
    result: PanelMut<'a, T>,
    scratch: &'a mut GradientScratch<T>,
    /// Once there is a term: whether the sum is kept transposed, in the scratch.
    is_swapped: Option<bool>,
}

impl<'a, T: Element> GradientSum<'a, T> {
    /// `result` has room for `columns`. Its vectors of mere padding are left as they are.
    #[inline(always)]
    pub fn new(
        kernel: Kernel<T>,
        layout: &Layout,
        columns: Range<usize>,
        samples: usize,
        result: &'a mut [T],
        scratch: &'a mut GradientScratch<T>,
    ) -> Self {
        let result = PanelMut::new(result, layout.stored().0, columns.len(), layout.stride());
        Self {
            kernel,
            is_transposed: layout.transposed,
            columns,
            samples,
            result,
            scratch,
            is_swapped: None,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, term: Term<'_, T>) {
        let (deltas, factors) = match term {
            Term::Outer(deltas, inputs) => return self.add_outer(deltas.panel(), inputs.panel()),
            Term::ElementWise(deltas, factors) => (deltas, Some(factors.panel())),
            Term::Delta(deltas) => (deltas, None),
            Term::Columns(..) => unreachable!("a tensor that is looked up has no dense sum"),
        };
        let is_first = self.is_swapped.replace(false).is_none();
        self.kernel.add_columns(
            &deltas.panel(),
            factors.as_ref(),
            is_first,
            self.result.padded_column(0),
        );
    }

    /// Adds `δ xᵀ`.
    #[inline(always)]
    pub fn add_outer(&mut self, deltas: Panel<'_, T>, inputs: Panel<'_, T>) {
        // `down` has the stored rows, and `across` the columns of this sum.
        let [down, across] = if self.is_transposed { [inputs, deltas] } else { [deltas, inputs] };
        let across = across.row_range(self.columns.clone());
        let Self {
            kernel,
            samples,
            result,
            is_swapped,
            scratch: GradientScratch { swapped, compact },
            ..
        } = self;
        let start = if is_swapped.is_some() { Start::Result } else { Start::Zero };
        let is_swapped = *is_swapped.get_or_insert_with(|| {
            may_swap_factors::<T>(*samples, across.rows()) && {
                // The choice depends on the data, and a later step must not allocate.
                swapped.resize(across.rows(), down.rows());
                kernel.is_quicker_transposed(down, across, *samples)
            }
        });
        let sums = &mut if is_swapped { swapped.panel_mut() } else { result.reborrow() };
        let mut multiply = |a, b, transpose_b| {
            kernel.multiply(&Product { a, b, transpose_b, start, finish: Finish::Store }, sums)
        };
        match (is_swapped, spans_too_many_pages(down, across)) {
            (false, false) => multiply(down, across, true),
            (true, false) => multiply(across, down, true),
            (false, true) => multiply(down, compacted(*kernel, across, true, compact), false),
            (true, true) => multiply(compacted(*kernel, across, false, compact), down, true),
        }
    }

    #[inline(always)]
    pub fn finish(mut self) {
        match self.is_swapped {
            Some(true) => self.kernel.transpose(self.scratch.swapped.panel(), self.result),
            Some(false) => {}
            None => (0..self.columns.len())
                .for_each(|column| self.result.padded_column(column).fill(T::ZERO)),
        }
    }
}

/// A copy of `panel`, or of its transpose, without the gaps between its columns.
fn compacted<'a, T: Element>(
    kernel: Kernel<T>,
    panel: Panel<'_, T>,
    transpose: bool,
    copy: &'a mut Matrix<T>,
) -> Panel<'a, T> {
    let (rows, columns) = (panel.rows(), panel.columns());
    // Room for either, since the choice depends on the data.
    copy.resize(columns, rows).resize(rows, columns);
    if transpose {
        kernel.transpose(panel, copy.resize(columns, rows).panel_mut());
    } else {
        (0..columns).for_each(|column| {
            copy.panel_mut().padded_column(column).copy_from_slice(panel.padded_column(column))
        });
    }
    copy.panel()
}
