//! The sum over a sample times a constant, in each row of the result.

use super::operation::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sum(pub f64);

impl Operation for Sum {
    /// `yᵢ = a Σ x`
    fn forward<T: Float>(&self, at: Forward<'_, T>) {
        at.kernel.sum_rows(at.x[0].panel(), T::of(self.0), at.y.panel_mut());
    }

    /// `δxᵢ += a Σ δy`
    fn backward<T: Float>(&self, at: Backward<'_, T>, to: Destination<'_, T>) {
        to.add(|dx| at.kernel.sum_rows(at.delta.panel(), T::of(self.0), dx.panel_mut()));
    }

    /// `ẏᵢ = a Σ ẋ`
    fn tangent(&self, at: Tangent, graph: &mut impl Builder<Self>) -> MaybeZero {
        graph.linear(at.dx)
    }
}
