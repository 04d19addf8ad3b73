//! The caller's data, borrowed with whatever strides it has.

use core::{marker::PhantomData, ops::Range};

use nalgebra::{Dim, Matrix, RawStorage};

use super::vector::prefetch;

/// A borrowed matrix with one sample in each column.
///
/// It holds a pointer rather than a slice because the gaps in a nalgebra view may be borrowed
/// mutably elsewhere.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T> {
    first: *const T,
    rows: usize,
    columns: usize,
    row_step: usize,
    column_step: usize,
    borrow: PhantomData<&'a T>,
}

// SAFETY: a view is a shared borrow of `T`s.
unsafe impl<T: Sync> Send for View<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for View<'_, T> {}

impl<'a, T: Copy> View<'a, T> {
    /// Columns of `rows` values that lie one after another.
    #[inline(always)]
    pub fn of_slice(values: &'a [T], rows: usize, columns: usize) -> Self {
        assert!(rows.saturating_mul(columns) <= values.len());
        Self {
            first: values.as_ptr(),
            rows,
            columns,
            row_step: 1,
            column_step: rows,
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    pub fn of_matrix<R: Dim, C: Dim, S: RawStorage<T, R, C>>(
        matrix: &'a Matrix<T, R, C, S>,
    ) -> Self {
        let ((rows, columns), (row_step, column_step)) = (matrix.shape(), matrix.strides());
        Self { first: matrix.as_ptr(), rows, columns, row_step, column_step, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn rows(self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn columns(self) -> usize {
        self.columns
    }

    /// The distance in memory from the first value to past the last. The view must not be empty.
    pub fn span(self) -> usize {
        (self.rows - 1) * self.row_step + (self.columns - 1) * self.column_step + 1
    }

    pub fn transposed(self) -> Self {
        let (row_step, column_step) = (self.column_step, self.row_step);
        Self { rows: self.columns, columns: self.rows, row_step, column_step, ..self }
    }

    #[inline(always)]
    pub fn column_range(self, columns: Range<usize>) -> Self {
        assert!(columns.start <= columns.end && columns.end <= self.columns);
        let first = self.first.wrapping_add(columns.start * self.column_step);
        Self { first, columns: columns.len(), ..self }
    }

    pub fn row_range(self, rows: Range<usize>) -> Self {
        self.transposed().column_range(rows).transposed()
    }

    #[inline(always)]
    pub fn get(self, row: usize, column: usize) -> T {
        assert!(row < self.rows && column < self.columns);
        // SAFETY: the element is inside the borrowed matrix.
        unsafe { *self.first.add(row * self.row_step + column * self.column_step) }
    }

    /// The column as a slice, if its values are adjacent.
    #[inline(always)]
    pub fn contiguous_column(self, column: usize) -> Option<&'a [T]> {
        assert!(column < self.columns);
        // SAFETY: these are the elements of one column of the borrowed matrix.
        (self.row_step == 1 && self.rows > 0 || self.rows == 1).then(|| unsafe {
            core::slice::from_raw_parts(self.first.add(column * self.column_step), self.rows)
        })
    }

    /// All values as one slice, if the columns lie one after another.
    pub fn as_slice(self) -> Option<&'a [T]> {
        let dense = (self.row_step == 1 || self.rows == 1)
            && (self.column_step == self.rows || self.columns == 1);
        let len = self.rows.checked_mul(self.columns)?;
        // SAFETY: these are exactly the elements of the borrowed matrix.
        (dense && len > 0).then(|| unsafe { core::slice::from_raw_parts(self.first, len) })
    }

    pub fn column(self, column: usize) -> impl Iterator<Item = T> {
        (0..self.rows).map(move |row| self.get(row, column))
    }

    /// Asks the CPU to fetch the start of a column that will be read soon.
    #[inline(always)]
    pub fn prefetch_column(self, column: usize) {
        let first = self.first.wrapping_add(column.wrapping_mul(self.column_step));
        prefetch(first);
        prefetch(first.wrapping_add(self.rows.saturating_sub(1)));
    }
}
