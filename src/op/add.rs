//! The sum of two values, each with a constant factor.

use super::operation::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Add(pub [f64; 2]);

impl Operation for Add {
    /// `y = a x₀ + b x₁`
    fn forward<T: Float>(&self, Forward { kernel, x, y, .. }: Forward<'_, T>) {
        let [a, b] = self.0;
        map!(kernel, [x[0], x[1]] => y, |[first, second]| first.mul_add(a, second * b));
    }

    /// `δx₀ += a δy` and `δx₁ += b δy`
    fn backward<T: Float>(&self, at: Backward<'_, T>, to: Destination<'_, T>) {
        let factor = self.0[at.side];
        to.add(|dx| map!(at.kernel, [at.delta] => dx, |[delta]| delta * factor));
    }

    /// `ẏ = a ẋ₀ + b ẋ₁`
    fn tangent(&self, at: Tangent, graph: &mut impl Builder<Self>) -> MaybeZero {
        graph.add([(self.0[0], at.dx[0]), (self.0[1], at.dx[1])])
    }
}
