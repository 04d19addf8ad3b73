//! An element-wise activation `f`, or one of its derivatives.

use super::operation::prelude::*;
use crate::activation::AnyActivation;
use crate::kernel::dispatch::Kernel;
use crate::kernel::level::at_level;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Activate {
    pub activation: AnyActivation,
    /// 0 for the activation itself, 1 for its slope, and so on. Only tangents need more than 0.
    pub order: usize,
}

impl Activate {
    pub fn new(activation: impl Into<AnyActivation>) -> Self {
        Self { activation: activation.into(), order: 0 }
    }

    /// Replaces `x` by `f(x)`, and keeps `f'(x)` if asked.
    pub fn in_place<T: Float>(
        &self,
        kernel: Kernel<T>,
        x: &mut Matrix<T>,
        slopes: Option<&mut Matrix<T>>,
    ) {
        let mut slopes = slopes.map(|slopes| slopes.resize(x.rows(), x.columns()).panel_mut());
        let (values, slopes) = (&mut x.panel_mut(), slopes.as_mut());
        at_level!(kernel.level(), |simd| self.activation.apply(simd, self.order, values, slopes));
    }

    fn is_flat(&self) -> bool {
        self.order > 0 && self.activation.is_piecewise_linear()
    }
}

impl Operation for Activate {
    /// `y = f(x)`
    fn forward<T: Float>(&self, at: Forward<'_, T>) {
        self.in_place(at.kernel, at.y.copy_from(at.x[0]), at.kept);
    }

    /// `δx += f'(x) ⊙ δy`
    fn backward<T: Float>(&self, at: Backward<'_, T>, to: Destination<'_, T>) {
        if !self.is_flat() {
            to.add_product(at.kept, at.delta);
        }
    }

    /// `ẏ = f'(x) ⊙ ẋ`
    fn tangent(&self, at: Tangent, graph: &mut impl Builder<Self>) -> MaybeZero {
        if self.order == 0 && self.activation.is_identity() {
            return at.dx[0];
        }
        let slope = Self { order: self.order + 1, ..self.clone() };
        let slope = graph.apply(slope, at.x[0].filter(|_| !self.is_flat()));
        graph.multiply(slope, at.dx[0])
    }
}
