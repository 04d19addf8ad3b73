//! Borrowed column-major matrices whose columns are padded to whole cache lines.
//!
//! Each constructor checks that `padded(rows)` values can be accessed in every column. The unsafe
//! loops of the kernel rely on that, so the fields stay private.

use core::ops::Range;

use super::element::{Element, padded, stride_for};

/// A borrowed padded matrix.
#[derive(Clone, Copy, Debug)]
pub struct Panel<'a, T> {
    values: &'a [T],
    rows: usize,
    columns: usize,
    stride: usize,
}

/// A mutably borrowed padded matrix.
#[derive(Debug)]
pub struct PanelMut<'a, T> {
    values: &'a mut [T],
    rows: usize,
    columns: usize,
    stride: usize,
}

#[inline(always)]
fn check<T: Element>(len: usize, rows: usize, columns: usize, stride: usize) {
    assert!(rows <= stride && stride.is_multiple_of(T::LINE));
    // The last column needs no room after its padding.
    let end = columns
        .checked_sub(1)
        .map(|last| last.saturating_mul(stride).saturating_add(padded::<T>(rows)));
    assert!(end.unwrap_or(0) <= len);
}

impl<'a, T: Element> Panel<'a, T> {
    /// With the usual stride for `rows`.
    #[inline(always)]
    pub fn packed(values: &'a [T], rows: usize, columns: usize) -> Self {
        Self::new(values, rows, columns, stride_for::<T>(rows))
    }

    #[inline(always)]
    pub fn new(values: &'a [T], rows: usize, columns: usize, stride: usize) -> Self {
        check::<T>(values.len(), rows, columns, stride);
        Self { values, rows, columns, stride }
    }

    /// # Safety
    /// [`new`](Self::new) must accept the arguments.
    #[inline(always)]
    pub unsafe fn new_unchecked(
        values: &'a [T],
        rows: usize,
        columns: usize,
        stride: usize,
    ) -> Self {
        Self { values, rows, columns, stride }
    }

    /// Itself, so that a panel can stand wherever a matrix does.
    #[inline(always)]
    pub fn panel(self) -> Self {
        self
    }

    /// The panel if it has this many columns, or else its one column that many times.
    #[inline(always)]
    pub fn repeated(self, columns: usize) -> Self {
        assert!(self.columns == columns || self.columns == 1);
        Self { columns, stride: if self.columns == columns { self.stride } else { 0 }, ..self }
    }

    #[inline(always)]
    pub fn rows(self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn columns(self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn stride(self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub fn as_ptr(self) -> *const T {
        self.values.as_ptr()
    }

    /// One column with its padding.
    #[inline(always)]
    pub fn padded_column(self, column: usize) -> &'a [T] {
        &self.values[column * self.stride..][..padded::<T>(self.rows)]
    }

    #[inline(always)]
    pub fn column(self, column: usize) -> &'a [T] {
        &self.values[column * self.stride..][..self.rows]
    }

    #[inline(always)]
    pub fn column_range(self, columns: Range<usize>) -> Self {
        assert!(columns.start < columns.end && columns.end <= self.columns);
        Self { values: &self.values[columns.start * self.stride..], columns: columns.len(), ..self }
    }

    /// Some of the rows, starting on a line.
    #[inline(always)]
    pub fn row_range(self, rows: Range<usize>) -> Self {
        assert!(
            rows.start.is_multiple_of(T::LINE) && rows.start <= rows.end && rows.end <= self.rows
        );
        Self { values: &self.values[rows.start..], rows: rows.len(), ..self }
    }
}

impl<'a, T: Element> PanelMut<'a, T> {
    /// With the usual stride for `rows`.
    #[inline(always)]
    pub fn packed(values: &'a mut [T], rows: usize, columns: usize) -> Self {
        Self::new(values, rows, columns, stride_for::<T>(rows))
    }

    #[inline(always)]
    pub fn new(values: &'a mut [T], rows: usize, columns: usize, stride: usize) -> Self {
        check::<T>(values.len(), rows, columns, stride);
        Self { values, rows, columns, stride }
    }

    /// # Safety
    /// [`new`](Self::new) must accept the arguments.
    #[inline(always)]
    pub unsafe fn new_unchecked(
        values: &'a mut [T],
        rows: usize,
        columns: usize,
        stride: usize,
    ) -> Self {
        Self { values, rows, columns, stride }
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
    pub fn stride(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.values.as_mut_ptr()
    }

    #[inline(always)]
    pub fn shared(&self) -> Panel<'_, T> {
        Panel { values: self.values, rows: self.rows, columns: self.columns, stride: self.stride }
    }

    /// Itself, so that a panel can stand wherever a matrix does.
    #[inline(always)]
    pub fn panel_mut(&mut self) -> PanelMut<'_, T> {
        self.reborrow()
    }

    #[inline(always)]
    pub fn reborrow(&mut self) -> PanelMut<'_, T> {
        PanelMut { values: self.values, ..*self }
    }

    #[inline(always)]
    pub fn column_range(&mut self, columns: Range<usize>) -> PanelMut<'_, T> {
        let count = self.shared().column_range(columns.clone()).columns;
        PanelMut {
            values: &mut self.values[columns.start * self.stride..],
            columns: count,
            ..*self
        }
    }

    /// Some of the rows, starting on a line.
    #[inline(always)]
    pub fn row_range(&mut self, rows: Range<usize>) -> PanelMut<'_, T> {
        let count = self.shared().row_range(rows.clone()).rows;
        PanelMut { values: &mut self.values[rows.start..], rows: count, ..*self }
    }

    /// Zeroes each column's last line, for a routine that will write the rows alone.
    #[inline(always)]
    pub fn clear_padding(&mut self) {
        let last = self.rows.saturating_sub(1) / T::LINE * T::LINE;
        (0..self.columns)
            .for_each(|column| self.padded_column(column)[last..][..T::LINE].fill(T::ZERO));
    }

    /// One column with its padding.
    #[inline(always)]
    pub fn padded_column(&mut self, column: usize) -> &mut [T] {
        &mut self.values[column * self.stride..][..padded::<T>(self.rows)]
    }

    #[inline(always)]
    pub fn column(&mut self, column: usize) -> &mut [T] {
        &mut self.values[column * self.stride..][..self.rows]
    }
}
