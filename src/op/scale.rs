//! A [`Scaling`](crate::Scaling), whose parameters are its mean, deviation, lower limit and upper limit.

use super::operation::prelude::*;
use crate::kernel::dispatch::Kernel;
use crate::kernel::scale::{inward, outward};
use crate::kernel::tensor::Tensor;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Scale {
    /// Whether it takes the caller's units to the network's.
    pub is_inward: bool,
    /// Whether it gives the slope in place of the value. Only tangents need that.
    pub is_slope: bool,
}

impl Scale {
    /// Writes `v / deviation` or `v deviation`, and zero where `x` is past a limit.
    fn times_slope<T: Float>(
        self,
        kernel: Kernel<T>,
        with: &[Tensor<T>],
        x: &Matrix<T>,
        v: Option<&Matrix<T>>,
        y: &mut Matrix<T>,
    ) {
        let (has_factor, v) = (v.is_some(), v.unwrap_or(x));
        map!(kernel, [x, v, with[0], with[1], with[2], with[3]] => y, |[x, v, mean, deviation, low, high]| {
            let v = if has_factor { v } else { v.like(1.0) };
            let (outer, scaled) = if self.is_inward { (x, v / deviation) } else { (x.mul_add(deviation, mean), v * deviation) };
            outer.if_below(low, 0.0, outer.if_above(high, 0.0, scaled))
        });
    }
}

impl Operation for Scale {
    /// `y = (clip x - mean) / deviation`, or `y = clip(x deviation + mean)`
    fn forward<T: Float>(
        &self,
        Forward { kernel, parameters: with, x: [x, _], y, .. }: Forward<'_, T>,
    ) {
        match *self {
            Self { is_slope: true, .. } => self.times_slope(kernel, with, x, None, y),
            Self { is_inward: true, .. } => {
                map!(kernel, [x, with[0], with[1], with[2], with[3]] => y, |[x, with @ ..]| inward(x, with))
            }
            _ => {
                map!(kernel, [x, with[0], with[1], with[2], with[3]] => y, |[x, with @ ..]| outward(x, with))
            }
        }
    }

    /// `δx += slope ⊙ δy`
    fn backward<T: Float>(&self, at: Backward<'_, T>, to: Destination<'_, T>) {
        if !self.is_slope {
            to.add(|dx| self.times_slope(at.kernel, at.parameters, at.x[0], Some(at.delta), dx));
        }
    }

    /// `ẏ = slope ⊙ ẋ`
    fn tangent(&self, at: Tangent, graph: &mut impl Builder<Self>) -> MaybeZero {
        let slope =
            graph.apply(Self { is_slope: true, ..*self }, at.x[0].filter(|_| !self.is_slope));
        graph.multiply(slope, at.dx[0])
    }
}
