//! The weighted sums of a layer. Its parameters are the weights `W` and, if it has one, the bias `b`.

use super::operation::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dense;

impl Operation for Dense {
    /// `y = W x + b`
    #[inline(always)]
    fn forward<T: Float>(&self, at: Forward<'_, T>) {
        let (weights, bias) = (&at.parameters[0], at.parameters.get(1));
        at.kernel.affine(weights, at.x[0], bias, at.y);
    }

    /// `δx += Wᵀ δy`
    #[inline(always)]
    fn backward<T: Float>(&self, at: Backward<'_, T>, dx: Destination<'_, T>) {
        dx.add_transposed_product(&at.parameters[0], at.delta);
    }

    /// `dW = Σ δy xᵀ` and `db = Σ δy`, over the samples. A [`Term`] names such a sum, and
    /// `kernel/gradient.rs` computes it.
    #[inline(always)]
    fn gradient<'a, T: Float>(
        &self,
        role: Role,
        x: &'a Matrix<T>,
        delta: &'a Matrix<T>,
    ) -> Term<'a, T> {
        match role {
            Role::Bias => Term::Delta(delta),
            _ => Term::Outer(delta, x),
        }
    }

    /// `ẏ = W ẋ`: the same operation on `ẋ`, without its bias. Only derivatives by the inputs need it.
    fn tangent(&self, at: Tangent, graph: &mut impl Builder<Self>) -> MaybeZero {
        graph.linear(at.dx)
    }
}
