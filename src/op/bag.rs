//! A dense operation on a run of the inputs of sparse samples, which it reads as their
//! [entries](crate::kernel::sparse): an index `i` and a value `v` for each input that is not zero.

use core::ops::Range;

use super::operation::prelude::*;
use crate::kernel::sparse::Lookup;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bag(pub Range<usize>);

impl Operation for Bag {
    /// `y = Σ v W[i] + b`
    fn forward<T: Float>(&self, Forward { kernel, parameters, x: [x, _], y, .. }: Forward<'_, T>) {
        kernel.sum_columns(&parameters[0], x, self.0.start, parameters.get(1), y);
    }

    fn backward<T: Float>(&self, _: Backward<'_, T>, _: Destination<'_, T>) {
        unreachable!("no gradient is taken by sparse inputs")
    }

    /// `dW[i] = Σ v δy` and `db = Σ δy`, over the samples
    fn gradient<'a, T: Float>(
        &self,
        role: Role,
        x: &'a Matrix<T>,
        delta: &'a Matrix<T>,
    ) -> Term<'a, T> {
        match role {
            Role::Bias => Term::Delta(delta),
            _ => Term::Columns(delta, Lookup::Entries(x, self.0.start, self.0.len())),
        }
    }

    fn tangent(&self, _: Tangent, _: &mut impl Builder<Self>) -> MaybeZero {
        unreachable!("tangents are taken on dense inputs")
    }
}
