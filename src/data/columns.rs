//! A dataset's storage: the caller's own values, or a copy that its subsets share.

use alloc::{sync::Arc, vec::Vec};
use core::ops::Deref;

use nalgebra::DMatrix;

use super::checks::check_view;
use super::copy::to_matrix;
use crate::error::Result;
use crate::float::Float;
use crate::kernel::view::View;

/// Values with a sample in each column.
#[derive(Clone, Debug)]
pub enum Columns<'a, T> {
    Borrowed(View<'a, T>),
    Shared(Arc<DMatrix<T>>),
}

impl<'a, T: Float> Columns<'a, T> {
    /// Training reads whole samples in random order, which is slow unless each is contiguous.
    pub(crate) fn contiguous(view: View<'a, T>) -> Result<Self> {
        check_view(view)?;
        if view.rows() == 0 || view.columns() == 0 || view.contiguous_column(0).is_some() {
            return Ok(Self::Borrowed(view));
        }
        Ok(Self::Shared(Arc::new(to_matrix(view))))
    }

    /// From samples of `width` values that lie one after another.
    pub(crate) fn of_vec(values: Vec<T>, width: usize, samples: usize) -> Self {
        Self::Shared(Arc::new(DMatrix::from_vec(width, samples, values)))
    }

    #[inline]
    pub(crate) fn view(&self) -> View<'_, T> {
        match self {
            Self::Borrowed(view) => *view,
            Self::Shared(matrix) => View::of_matrix(matrix),
        }
    }
}

/// One value for each sample.
#[derive(Clone, Debug)]
pub enum List<'a, V> {
    Borrowed(&'a [V]),
    Shared(Arc<[V]>),
}

impl<V> Deref for List<'_, V> {
    type Target = [V];

    #[inline]
    fn deref(&self) -> &[V] {
        match self {
            Self::Borrowed(values) => values,
            Self::Shared(values) => values,
        }
    }
}
