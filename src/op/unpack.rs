//! A run of the inputs of sparse samples with its zeros written out, for operations that need those.

use super::operation::prelude::*;
use crate::kernel::sparse::entries;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Unpack {
    pub start: usize,
}

impl Operation for Unpack {
    /// `yᵢ = Σ v`, over the entries for input `s + i`
    fn forward<T: Float>(&self, Forward { x: [x, _], y, .. }: Forward<'_, T>) {
        y.fill_with_zeros();
        for sample in 0..x.columns() {
            let values = y.column_mut(sample);
            for (row, value) in entries(x, sample, self.start, values.len()) {
                values[row] += value;
            }
        }
    }

    fn backward<T: Float>(&self, _: Backward<'_, T>, _: Destination<'_, T>) {
        unreachable!("no gradient is taken by sparse inputs")
    }

    fn tangent(&self, _: Tangent, _: &mut impl Builder<Self>) -> MaybeZero {
        unreachable!("tangents are taken on dense inputs")
    }
}
