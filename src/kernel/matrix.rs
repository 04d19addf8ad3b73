//! A matrix with a sample in each column, which keeps its storage when it changes its shape.

use core::ops::Range;

use super::buffer::Buffer;
use super::element::{Element, stride_for};
use super::panel::{Panel, PanelMut};
use super::view::View;

#[derive(Clone, Debug, Default)]
pub struct Matrix<T: Element> {
    /// Holds `columns` times `stride` values or more.
    values: Buffer<T>,
    rows: usize,
    columns: usize,
    stride: usize,
}

impl<T: Element> Matrix<T> {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let mut matrix = Self::default();
        matrix.resize(rows, columns);
        matrix
    }

    /// The values are then unspecified. It allocates only if the matrix has never been this large.
    #[inline(always)]
    pub fn resize(&mut self, rows: usize, columns: usize) -> &mut Self {
        let stride = stride_for::<T>(rows);
        assert!(rows <= stride);
        self.values.reserve(stride.saturating_mul(columns));
        (self.rows, self.columns, self.stride) = (rows, columns, stride);
        self
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn panel(&self) -> Panel<'_, T> {
        // SAFETY: `resize` made room for these columns, at a stride of whole lines.
        unsafe { Panel::new_unchecked(&self.values, self.rows, self.columns, self.stride) }
    }

    #[inline(always)]
    pub fn panel_mut(&mut self) -> PanelMut<'_, T> {
        // SAFETY: as in `panel`.
        unsafe { PanelMut::new_unchecked(&mut self.values, self.rows, self.columns, self.stride) }
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> &[T] {
        self.panel().column(column)
    }

    #[inline(always)]
    pub fn column_mut(&mut self, column: usize) -> &mut [T] {
        &mut self.values[column * self.stride..][..self.rows]
    }

    pub fn view(&self) -> View<'_, T> {
        View::of_slice(self.padded(), self.stride, self.columns).row_range(0..self.rows)
    }

    /// The columns with their padding.
    #[inline(always)]
    pub fn padded(&self) -> &[T] {
        &self.values[..self.columns * self.stride]
    }

    #[inline(always)]
    pub fn padded_mut(&mut self) -> &mut [T] {
        &mut self.values[..self.columns * self.stride]
    }

    #[inline]
    pub fn fill_with_zeros(&mut self) -> &mut Self {
        self.padded_mut().fill(T::ZERO);
        self
    }

    /// Takes the shape and the values of `other`.
    #[inline]
    pub fn copy_from(&mut self, other: &Self) -> &mut Self {
        self.copy_columns(other, 0..other.columns)
    }

    /// Takes as many rows as it has from `other`, from `first` on.
    pub fn copy_rows(&mut self, other: &Self, first: usize) {
        self.panel_mut().clear_padding();
        for column in 0..self.columns {
            let rows = first..first + self.rows;
            self.column_mut(column).copy_from_slice(&other.column(column)[rows]);
        }
    }

    /// Writes `other` into the rows from `first` on. If it has one column, that serves for all.
    pub fn paste_rows(&mut self, first: usize, other: &Self) {
        let other = other.panel().repeated(self.columns);
        for column in 0..self.columns {
            self.column_mut(column)[first..][..other.rows()].copy_from_slice(other.column(column));
        }
    }

    #[inline]
    pub fn copy_columns(&mut self, other: &Self, columns: Range<usize>) -> &mut Self {
        let values = &other.padded()[columns.start * other.stride..columns.end * other.stride];
        self.resize(other.rows, columns.len()).padded_mut().copy_from_slice(values);
        self
    }
}
