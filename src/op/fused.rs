//! A dense operation and its activation as one, which spares a trip through memory each way.
//!
//! The tape holds the activations, but the delta of the sums: whoever writes that delta multiplies
//! it by the [`Slope`] on the way.

use super::activation::Activate;
use super::dense::Dense;
use super::destination::Slope;
use super::operation::prelude::*;
use crate::kernel::dispatch::Kernel;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fused(pub Activate);

impl Fused {
    /// Turns sums that were computed elsewhere into the value.
    pub fn activate<T: Float>(
        &self,
        kernel: Kernel<T>,
        sums: &mut Matrix<T>,
        kept: Option<&mut Matrix<T>>,
    ) {
        self.0.in_place(kernel, sums, kept.filter(|_| self.slope() == Slope::Kept));
    }

    pub fn slope(&self) -> Slope {
        if self.0.activation.is_relu() { Slope::WherePositive } else { Slope::Kept }
    }
}

impl Operation for Fused {
    /// `y = f(W x + b)`
    #[inline(always)]
    fn forward<T: Float>(
        &self,
        Forward { kernel, parameters, x: [x, _], y, kept, .. }: Forward<'_, T>,
    ) {
        let is_relu = self.0.activation.is_relu();
        kernel.affine_panels(
            &parameters[0],
            &x.panel(),
            parameters.get(1),
            is_relu,
            &mut y.panel_mut(),
        );
        if !is_relu {
            self.0.in_place(kernel, y, kept);
        }
    }

    #[inline(always)]
    fn backward<T: Float>(&self, at: Backward<'_, T>, to: Destination<'_, T>) {
        Dense.backward(at, to.expecting_zeros(self.0.activation.is_relu()));
    }

    #[inline(always)]
    fn gradient<'a, T: Float>(
        &self,
        role: Role,
        x: &'a Matrix<T>,
        delta: &'a Matrix<T>,
    ) -> Term<'a, T> {
        Dense.gradient(role, x, delta)
    }

    fn tangent(&self, _: Tangent, _: &mut impl Builder<Self>) -> MaybeZero {
        unreachable!("tangents are added before operations are fused")
    }
}
