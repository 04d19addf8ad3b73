//! The inputs of some samples, dense or sparse, and their copies for a pass.

use alloc::sync::Arc;
use core::ops::Range;

use super::{Columns, SparseSamples};
use crate::float::Float;
use crate::kernel::dispatch::Kernel;
use crate::kernel::matrix::Matrix;
use crate::kernel::sparse::{reserve_entries, write_entries};
use crate::kernel::transfer::Pick;
use crate::kernel::view::View;

#[derive(Clone, Debug)]
pub(super) enum StoredInputs<'a, T: Float> {
    Dense(Columns<'a, T>),
    Sparse(&'a SparseSamples<T>),
    SharedSparse(Arc<SparseSamples<T>>),
}

impl<T: Float> StoredInputs<'_, T> {
    #[inline]
    pub fn view(&self) -> Inputs<'_, T> {
        match self {
            Self::Dense(columns) => Inputs::Dense(columns.view()),
            Self::Sparse(samples) => Inputs::Sparse(samples),
            Self::SharedSparse(samples) => Inputs::Sparse(samples),
        }
    }
}

/// A matrix with a sample in each column.
#[derive(Clone, Copy)]
pub(crate) enum Inputs<'a, T: Float> {
    Dense(View<'a, T>),
    Sparse(&'a SparseSamples<T>),
}

impl<T: Float> Inputs<'_, T> {
    #[inline]
    pub fn rows(self) -> usize {
        match self {
            Self::Dense(view) => view.rows(),
            Self::Sparse(samples) => samples.width(),
        }
    }

    #[inline]
    pub fn columns(self) -> usize {
        match self {
            Self::Dense(view) => view.columns(),
            Self::Sparse(samples) => samples.len(),
        }
    }

    #[inline]
    pub fn get(self, row: usize, column: usize) -> T {
        match self {
            Self::Dense(view) => view.get(row, column),
            Self::Sparse(samples) => samples.get(row, column),
        }
    }

    #[inline]
    pub fn is_sparse(self) -> bool {
        matches!(self, Self::Sparse(_))
    }

    /// How many inputs of a sparse sample are not zero, on average.
    #[inline]
    pub fn mean_entries(self) -> usize {
        if let Self::Sparse(samples) = self { samples.mean_entries() } else { 0 }
    }
}

/// Some columns of the caller's matrix, in order.
#[derive(Clone, Copy)]
pub(crate) struct Picked<'a, T: Float> {
    pub from: Inputs<'a, T>,
    pub pick: Pick<'a>,
    pub len: usize,
}

impl<'a, T: Float> Picked<'a, T> {
    #[inline(always)]
    pub fn all(view: View<'a, T>) -> Self {
        Self { from: Inputs::Dense(view), pick: Pick::From(0), len: view.columns() }
    }

    pub fn all_sparse(samples: &'a SparseSamples<T>) -> Self {
        Self { from: Inputs::Sparse(samples), pick: Pick::From(0), len: samples.len() }
    }

    #[inline(always)]
    pub fn range(self, range: Range<usize>) -> Self {
        Self { pick: self.pick.skip(range.start), len: range.len(), ..self }
    }

    /// Writes all their values, zeros included.
    #[inline(always)]
    pub fn load(&self, kernel: Kernel<T>, to: &mut Matrix<T>) {
        match &self.from {
            Inputs::Dense(view) => {
                kernel.gather(view, &self.pick, &mut to.resize(view.rows(), self.len).panel_mut())
            }
            Inputs::Sparse(samples) => self.unpack(samples, to),
        }
    }

    /// Writes them as a program takes them: as values, or as [entries](crate::kernel::sparse).
    #[inline(always)]
    pub fn load_as(&self, as_entries: bool, kernel: Kernel<T>, to: &mut Matrix<T>) {
        match self.from {
            Inputs::Sparse(samples) if as_entries => self.load_entries(samples, to),
            _ => self.load(kernel, to),
        }
    }

    fn unpack(&self, samples: &SparseSamples<T>, to: &mut Matrix<T>) {
        to.resize(samples.width(), self.len).fill_with_zeros();
        for column in 0..self.len {
            samples
                .entries(self.pick.get(column))
                .for_each(|(row, value)| to.column_mut(column)[row] = value);
        }
    }

    fn load_entries(&self, samples: &SparseSamples<T>, to: &mut Matrix<T>) {
        let entries = |column| samples.entries(self.pick.get(column));
        reserve_entries(
            to,
            (0..self.len).map(|column| entries(column).len()).max().unwrap_or(0),
            self.len,
        );
        (0..self.len).for_each(|column| write_entries(to, column, entries(column)));
    }
}
