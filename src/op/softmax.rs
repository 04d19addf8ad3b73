//! The softmax `p` of each sample, or its logarithm.

use super::operation::prelude::*;
use crate::activation::Exp;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SoftmaxOp {
    pub log: bool,
}

impl Operation for SoftmaxOp {
    /// `y = p = eˣ / Σ eˣ`, or `y = ln p`
    fn forward<T: Float>(&self, at: Forward<'_, T>) {
        at.kernel.softmax(self.log, at.y.copy_from(at.x[0]).panel_mut());
    }

    /// `δx += p ⊙ (δy - Σ p ⊙ δy)`, or `δx += δy - p Σ δy`
    fn backward<T: Float>(&self, at: Backward<'_, T>, to: Destination<'_, T>) {
        to.add(|dx| {
            at.kernel.softmax_backward(self.log, at.y.panel(), dx.copy_from(at.delta).panel_mut())
        });
    }

    /// `ẏ = p ⊙ (ẋ - Σ p ⊙ ẋ)`, or `ẏ = ẋ - Σ p ⊙ ẋ`
    fn tangent(
        &self,
        Tangent { y, dx: [dx, _], rows, .. }: Tangent,
        graph: &mut impl Builder<Self>,
    ) -> MaybeZero {
        let p = if self.log { graph.activate(Exp.into(), y) } else { y };
        let weighted = graph.multiply(p, dx);
        let mean = graph.sum(weighted, 1.0, rows);
        let of_log = graph.add([(1.0, dx), (-1.0, mean)]);
        if self.log { of_log } else { graph.multiply(p, of_log) }
    }
}
