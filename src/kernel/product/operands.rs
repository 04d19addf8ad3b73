//! What a product is given.

use core::ops::Range;

use crate::kernel::element::Element;
use crate::kernel::panel::Panel;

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
