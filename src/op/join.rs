//! Two values, one above the other.

use super::operation::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Join;

impl Operation for Join {
    /// `y = [x₀; x₁]`
    fn forward<T: Float>(&self, Forward { x, y, .. }: Forward<'_, T>) {
        y.panel_mut().clear_padding();
        y.paste_rows(0, x[0]);
        y.paste_rows(x[0].rows(), x[1]);
    }

    /// `[δx₀; δx₁] += δy`
    fn backward<T: Float>(&self, at: Backward<'_, T>, to: Destination<'_, T>) {
        to.add(|dx| dx.copy_rows(at.delta, at.side * at.x[0].rows()));
    }

    /// `ẏ = [ẋ₀; ẋ₁]`
    fn tangent(&self, at: Tangent, graph: &mut impl Builder<Self>) -> MaybeZero {
        let sides = [0, 1].map(|side| at.dx[side].or_else(|| graph.zeros_like(at.x[side])));
        graph.linear(sides)
    }
}
