//! A lookup. Its parameter is a table `E`, and each of its inputs is the index of a column there.

use super::operation::prelude::*;
use crate::kernel::sparse::{Lookup, index_in};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Embed;

impl Operation for Embed {
    /// `y = [E[x₀]; E[x₁]; …]`
    fn forward<T: Float>(&self, Forward { parameters, x: [x, _], y, .. }: Forward<'_, T>) {
        let table = parameters[0].panel();
        y.panel_mut().clear_padding();
        for sample in 0..x.columns() {
            for (vector, &index) in
                y.column_mut(sample).chunks_mut(table.rows()).zip(x.column(sample))
            {
                vector.copy_from_slice(table.column(index_in(table.columns(), index)));
            }
        }
    }

    /// `δx += 0`, since an index cannot change by a little
    fn backward<T: Float>(&self, _: Backward<'_, T>, to: Destination<'_, T>) {
        to.add(|dx| _ = dx.fill_with_zeros());
    }

    /// `dE[xᵢ] = Σ δyᵢ`, over the samples
    fn gradient<'a, T: Float>(
        &self,
        _: Role,
        x: &'a Matrix<T>,
        delta: &'a Matrix<T>,
    ) -> Term<'a, T> {
        Term::Columns(delta, Lookup::Indices(x))
    }

    /// `ẏ = 0`
    fn tangent(&self, _: Tangent, _: &mut impl Builder<Self>) -> MaybeZero {
        None
    }
}
