//! A run of a value's rows.

use super::operation::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Slice {
    pub start: usize,
}

impl Operation for Slice {
    /// `yᵢ = xₛ₊ᵢ`
    fn forward<T: Float>(&self, at: Forward<'_, T>) {
        at.y.copy_rows(at.x[0], self.start);
    }

    /// `δxₛ₊ᵢ += δyᵢ`
    fn backward<T: Float>(&self, at: Backward<'_, T>, to: Destination<'_, T>) {
        to.add(|dx| dx.fill_with_zeros().paste_rows(self.start, at.delta));
    }

    /// `ẏᵢ = ẋₛ₊ᵢ`
    fn tangent(&self, at: Tangent, graph: &mut impl Builder<Self>) -> MaybeZero {
        graph.linear(at.dx)
    }
}
