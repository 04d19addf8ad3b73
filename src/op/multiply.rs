//! The element-wise product of two values.

use super::operation::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Multiply;

impl Operation for Multiply {
    /// `y = x₀ ⊙ x₁`
    fn forward<T: Float>(&self, Forward { kernel, x, y, .. }: Forward<'_, T>) {
        map!(kernel, [x[0], x[1]] => y, |[first, second]| first * second);
    }

    /// `δx₀ += x₁ ⊙ δy` and `δx₁ += x₀ ⊙ δy`
    fn backward<T: Float>(&self, at: Backward<'_, T>, to: Destination<'_, T>) {
        to.add_product(at.x[1 - at.side], at.delta);
    }

    /// `ẏ = ẋ₀ ⊙ x₁ + x₀ ⊙ ẋ₁`
    fn tangent(&self, Tangent { x, dx, .. }: Tangent, graph: &mut impl Builder<Self>) -> MaybeZero {
        let terms = [graph.multiply(dx[0], x[1]), graph.multiply(x[0], dx[1])];
        graph.add(terms.map(|term| (1.0, term)))
    }
}
