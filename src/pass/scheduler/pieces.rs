//! A tensor cut into pieces that threads can work on apart.

use core::{mem, ops::Range};

use crate::float::Float;
use crate::kernel::tensor::{Layout, Tensor};

/// Some stored columns of a tensor.
pub(crate) struct Piece<'a, T> {
    /// The tensor's number in its network.
    pub number: usize,
    pub layout: &'a Layout,
    pub columns: Range<usize>,
    pub values: &'a mut [T],
    /// The optimiser's state for `values`.
    pub state: &'a mut [T],
}

/// The pieces of one tensor.
pub(crate) struct Pieces<'a, T> {
    /// All that is left.
    rest: Piece<'a, T>,
    /// The columns of a full piece.
    step: usize,
    slots: usize,
}

impl<'a, T: Float> Pieces<'a, T> {
    /// `state` has `slots` values for each of the tensor's.
    #[inline(always)]
    pub fn new(
        number: usize,
        tensor: &'a mut Tensor<T>,
        (state, slots): (&'a mut [T], usize),
        step: usize,
    ) -> Self {
        let (layout, values) = tensor.split_mut();
        Self {
            rest: Piece { number, layout, columns: 0..layout.stored().1, values, state },
            step,
            slots,
        }
    }

    /// Cuts what is left before `column`.
    #[inline(always)]
    fn cut(&mut self, column: usize) -> [Piece<'a, T>; 2] {
        let Piece { number, layout, columns: Range { start, end }, .. } = self.rest;
        let len = layout.span(&(start..column)).len();
        let (values, state) = (
            mem::take(&mut self.rest.values).split_at_mut(len),
            mem::take(&mut self.rest.state).split_at_mut(len * self.slots),
        );
        [
            Piece { number, layout, columns: start..column, values: values.0, state: state.0 },
            Piece { number, layout, columns: column..end, values: values.1, state: state.1 },
        ]
    }
}

impl<'a, T: Float> Iterator for Pieces<'a, T> {
    type Item = Piece<'a, T>;

    #[inline(always)]
    fn next(&mut self) -> Option<Piece<'a, T>> {
        let Range { start, end } =
            Some(self.rest.columns.clone()).filter(|columns| !columns.is_empty())?;
        let [first, rest] = self.cut(end.min(start + self.step));
        self.rest = rest;
        Some(first)
    }
}

impl<'a, T: Float> DoubleEndedIterator for Pieces<'a, T> {
    #[inline]
    fn next_back(&mut self) -> Option<Piece<'a, T>> {
        let [rest, last] = self.cut(self.rest.columns.clone().next_back()? / self.step * self.step);
        self.rest = rest;
        Some(last)
    }
}
