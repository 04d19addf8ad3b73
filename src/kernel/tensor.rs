//! A matrix or a vector of parameters. Gradients and optimiser state mirror its layout.

use alloc::boxed::Box;
use core::ops::Range;

use nalgebra::{DMatrix, DMatrixView, DVectorView, Dyn, Scalar};
use once_cell::race::OnceBox;

use super::buffer::Buffer;
use super::element::{Element, padded, stride_for};
use super::level::{Level, at_level};
use super::matrix::Matrix;
use super::panel::Panel;
use super::thresholds::{repays_packing, stores_transposed};
use super::view::View;

/// What a tensor is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Weights,
    Bias,
    /// A normalisation's two vectors.
    Gain,
    Shift,
    /// An embedding's, with a column for each index.
    Table,
    /// A vector that training leaves alone, such as a scaling's.
    Constant,
}

impl Role {
    /// Whether penalties and weight decay apply.
    #[inline(always)]
    pub fn is_penalised(self) -> bool {
        matches!(self, Self::Weights | Self::Table)
    }
}

/// A tensor's role and shape, and where each value lies. It never depends on the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub role: Role,
    pub rows: usize,
    pub columns: usize,
    /// Whether each row is stored as a column, so that vectors run along a wide matrix.
    pub transposed: bool,
    stride: usize,
}

impl Layout {
    pub fn new<T: Element>(role: Role, rows: usize, columns: usize) -> Self {
        let transposed = role == Role::Weights && stores_transposed::<T>(rows, columns);
        Self {
            role,
            rows,
            columns,
            transposed,
            stride: stride_for::<T>(if transposed { columns } else { rows }),
        }
    }

    /// The rows and columns as they are stored.
    #[inline(always)]
    pub fn stored(&self) -> (usize, usize) {
        if self.transposed { (self.columns, self.rows) } else { (self.rows, self.columns) }
    }

    /// The distance between stored columns.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// The number of stored values, padding included.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.stored().1 * self.stride
    }

    /// The number of parameters.
    pub fn count(&self) -> usize {
        self.rows * self.columns
    }

    pub fn index(&self, row: usize, column: usize) -> usize {
        if self.transposed { row * self.stride + column } else { column * self.stride + row }
    }

    /// Each parameter's index in the public order, which is column by column.
    pub fn flat_order(&self) -> impl Iterator<Item = usize> + use<> {
        let layout = *self;
        (0..self.columns)
            .flat_map(move |column| (0..layout.rows).map(move |row| layout.index(row, column)))
    }

    /// Where some of the stored columns lie.
    #[inline(always)]
    pub fn span(&self, columns: &Range<usize>) -> Range<usize> {
        columns.start * self.stride..columns.end * self.stride
    }
}

/// Values whose padding stays zero.
#[derive(Debug)]
pub struct Tensor<T: Element> {
    layout: Layout,
    stored: Matrix<T>,
    /// A copy for [`matrix`](Self::matrix), until the values change.
    upright: OnceBox<DMatrix<T>>,
    /// The transpose of what is stored, if it has been [asked for](Self::keep_transpose).
    pub(super) transpose: Option<Box<Matrix<T>>>,
    /// The columns with no line between them, if that has been [asked for](Self::keep_packed).
    pub(super) packed: Option<Box<Buffer<T>>>,
}

impl<T: Element> Clone for Tensor<T> {
    fn clone(&self) -> Self {
        Self {
            layout: self.layout,
            stored: self.stored.clone(),
            upright: OnceBox::new(),
            transpose: self.transpose.clone(),
            packed: self.packed.clone(),
        }
    }
}

impl<T: Element> Tensor<T> {
    pub fn zeros(Layout { role, rows, columns, .. }: Layout) -> Self {
        let layout = Layout::new::<T>(role, rows, columns);
        Self {
            layout,
            stored: Matrix::zeros(layout.stored().0, layout.stored().1),
            upright: OnceBox::new(),
            transpose: None,
            packed: None,
        }
    }

    pub fn of_vector(role: Role, values: impl ExactSizeIterator<Item = T>) -> Self {
        let mut tensor = Self::zeros(Layout::new::<T>(role, values.len(), 1));
        tensor.values_mut().iter_mut().zip(values).for_each(|(own, value)| *own = value);
        tensor
    }

    /// The one of `tensors` that has this role.
    #[inline(always)]
    pub fn find(tensors: &[Self], role: Role) -> Option<&Self> {
        tensors.iter().find(|tensor| tensor.layout.role == role)
    }

    #[inline(always)]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The values as they are stored, padding included.
    #[inline(always)]
    pub fn values(&self) -> &[T] {
        self.stored.padded()
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [T] {
        self.split_mut().1
    }

    #[inline(always)]
    pub fn split_mut(&mut self) -> (&Layout, &mut [T]) {
        if self.layout.transposed {
            self.upright = OnceBox::new();
        }
        (self.transpose, self.packed) = (None, None);
        (&self.layout, self.stored.padded_mut())
    }

    /// `Wᵀ`, if it is at hand.
    #[inline(always)]
    pub fn transpose(&self) -> Option<Panel<'_, T>> {
        if self.layout.transposed {
            Some(self.panel())
        } else {
            self.transpose.as_deref().map(Matrix::panel)
        }
    }

    /// The values as they are stored.
    #[inline(always)]
    pub fn panel(&self) -> Panel<'_, T> {
        self.stored.panel()
    }

    /// The values as they are stored, in the form that is quickest to read in order.
    #[inline(always)]
    pub fn streamed(&self) -> Panel<'_, T> {
        let (rows, columns) = self.layout.stored();
        self.packed
            .as_ref()
            .map_or(self.panel(), |packed| Panel::new(packed, rows, columns, padded::<T>(rows)))
    }

    /// Readies weights that seldom change for products with one sample.
    pub fn keep_packed(&mut self, level: Level) {
        let Layout { role, rows, columns, transposed, stride } = self.layout;
        if role == Role::Weights
            && !transposed
            && at_level!(level, |simd| repays_packing::<_, T>(simd, rows, stride, columns))
        {
            self.pack_into(Box::new(Buffer::zeros(padded::<T>(rows) * columns)));
        }
    }

    pub(super) fn pack_into(&mut self, mut packed: Box<Buffer<T>>) {
        for (column, packed) in packed.chunks_mut(padded::<T>(self.layout.rows)).enumerate() {
            packed.copy_from_slice(self.panel().padded_column(column));
        }
        self.packed = Some(packed);
    }

    pub fn view(&self) -> View<'_, T> {
        if self.layout.transposed { self.stored.view().transposed() } else { self.stored.view() }
    }

    /// The values of a vector.
    pub fn as_slice(&self) -> &[T] {
        self.stored.column(0)
    }

    /// The values in the public order.
    pub fn flat(&self) -> impl Iterator<Item = T> {
        self.layout.flat_order().map(|index| self.values()[index])
    }
}

impl<T: Element + Scalar> Tensor<T> {
    /// A view whose columns are contiguous, since nalgebra's products run past the end of any other.
    pub fn matrix(&self) -> DMatrixView<'_, T, Dyn, Dyn> {
        let Layout { rows, columns, transposed, stride, .. } = self.layout;
        let upright = || Box::new(DMatrix::from_iterator(rows, columns, self.flat()));
        let (values, stride) = if transposed {
            (self.upright.get_or_init(upright).as_slice(), rows)
        } else {
            (self.values(), stride)
        };
        DMatrixView::from_slice_with_strides(values, rows, columns, 1, stride)
    }

    pub fn vector(&self) -> DVectorView<'_, T> {
        DVectorView::from_slice(self.as_slice(), self.layout.rows)
    }
}
