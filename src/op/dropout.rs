//! Dropout: a random mask `m` of zeros, and of `1 / (1 - rate)` to keep the mean.

use super::operation::prelude::*;
use crate::kernel::dropout::{Draw, derive_key};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dropout {
    pub rate: f64,
    /// Sets its masks apart from those of the network's other dropouts.
    pub stream: u64,
}

impl Operation for Dropout {
    /// `y = m ⊙ x`
    fn forward<T: Float>(&self, at: Forward<'_, T>) {
        let Forward { kernel, x: [x, _], y, kept, dropout_key, first_sample, .. } = at;
        let mask =
            kept.expect("only a pass that can go back has dropout").resize(x.rows(), x.columns());
        let draw = Draw {
            rate: self.rate,
            key: derive_key(dropout_key, self.stream),
            first_column: first_sample,
        };
        kernel.draw_mask(draw, mask.panel_mut());
        map!(kernel, [x, mask] => y, |[x, m]| x * m);
    }

    /// `δx += m ⊙ δy`
    fn backward<T: Float>(&self, at: Backward<'_, T>, to: Destination<'_, T>) {
        to.add_product(at.kept, at.delta);
    }

    /// `ẏ = m ⊙ ẋ`
    fn tangent(&self, at: Tangent, graph: &mut impl Builder<Self>) -> MaybeZero {
        graph.linear(at.dx)
    }
}
