//! A layer's parameters cut into pieces that threads can work on apart.

use core::{mem, ops::Range};

use crate::float::Float;
use crate::kernel::parameters::{Layout, Parameters};

/// The most columns of stored weights in a piece.
pub(super) const PIECE_COLUMNS: usize = 128;

/// Some whole columns of a layer's weights. The last piece also has its vectors.
pub(crate) struct Piece<'a, T> {
    pub layer: usize,
    pub layout: &'a Layout,
    /// Where `values` lies in the layer's buffer.
    pub range: Range<usize>,
    pub values: &'a mut [T],
    /// The optimiser's state for `values`.
    pub state: &'a mut [T],
}

/// The pieces of one layer.
pub(crate) struct Pieces<'a, T> {
    /// All that is left.
    rest: Piece<'a, T>,
    /// The length of a full piece of weights.
    step: usize,
    slots: usize,
}

impl<'a, T: Float> Pieces<'a, T> {
    /// `state` has `slots` values for each of the buffer's.
    #[inline]
    pub fn new(
        layer: usize,
        parameters: &'a mut Parameters<T>,
        state: &'a mut [T],
        slots: usize,
        columns: usize,
    ) -> Self {
        let (layout, values) = parameters.split_mut();
        Self {
            rest: Piece { layer, layout, range: 0..values.len(), values, state },
            step: columns * layout.stride(),
            slots,
        }
    }

    /// Cuts what is left at index `at` of the buffer, and keeps the second part or the first.
    #[inline]
    fn cut(&mut self, at: usize, keep_second: bool) -> Piece<'a, T> {
        let Piece { layer, layout, ref range, .. } = self.rest;
        let (values, state) = (mem::take(&mut self.rest.values), mem::take(&mut self.rest.state));
        let (values, state) = (
            values.split_at_mut(at - range.start),
            state.split_at_mut((at - range.start) * self.slots),
        );
        let first =
            Piece { layer, layout, range: range.start..at, values: values.0, state: state.0 };
        let second =
            Piece { layer, layout, range: at..range.end, values: values.1, state: state.1 };
        let (kept, given) = if keep_second { (second, first) } else { (first, second) };
        self.rest = kept;
        given
    }
}

impl<'a, T: Float> Iterator for Pieces<'a, T> {
    type Item = Piece<'a, T>;

    #[inline]
    fn next(&mut self) -> Option<Piece<'a, T>> {
        let Range { start, end } = self.rest.range;
        let at = if start + self.step < self.rest.layout.weights_len() {
            start + self.step
        } else {
            end
        };
        (start < end).then(|| self.cut(at, true))
    }
}

impl<'a, T: Float> DoubleEndedIterator for Pieces<'a, T> {
    #[inline]
    fn next_back(&mut self) -> Option<Piece<'a, T>> {
        let (Range { start, end }, weights_len) =
            (self.rest.range.clone(), self.rest.layout.weights_len());
        (start < end).then(|| self.cut((end.min(weights_len) - 1) / self.step * self.step, false))
    }
}
