//! The weighted sums of a layer. Its parameters are the weights `W` and, if it has one, the bias `b`.

use super::operation::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dense;

impl Operation for Dense {
    /// `y = W x + b`
    #[inline(always)]
    fn forward<T: Float>(&self, Forward { kernel, parameters, x: [x, _], y, .. }: Forward<'_, T>) {
        let (weights, bias) = (&parameters[0], parameters.get(1));
        kernel.affine(weights, x, bias, y);
    }

    /// `δx += Wᵀ δy`
    #[inline(always)]
    fn backward<T: Float>(&self, at: Backward<'_, T>, to: Destination<'_, T>) {
        to.add_transposed_product(&at.parameters[0], at.delta);
    }

    /// `dW = Σ δy xᵀ` and `db = Σ δy`, over the samples
    #[inline(always)]
    fn gradient<'a, T: Float>(
        &self,
        role: Role,
        x: &'a Matrix<T>,
        delta: &'a Matrix<T>,
    ) -> Term<'a, T> {
        if role == Role::Weights { Term::Outer(delta, x) } else { Term::Delta(delta) }
    }

    /// `ẏ = W ẋ`
    fn tangent(&self, at: Tangent, graph: &mut impl Builder<Self>) -> Value {
        graph.linear(at.dx)
    }
}
