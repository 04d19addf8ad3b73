//! The learned part of a normalisation. Its parameters are the gain `g` and, if it has one, the shift `s`.

use super::operation::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Gain;

impl Operation for Gain {
    /// `y = g ⊙ x + s`
    fn forward<T: Float>(&self, Forward { kernel, parameters, x: [x, _], y, .. }: Forward<'_, T>) {
        match parameters {
            [gain, shift] => map!(kernel, [x, gain, shift] => y, |[x, g, s]| x.mul_add(g, s)),
            gain => map!(kernel, [x, gain[0]] => y, |[x, g]| x * g),
        }
    }

    /// `δx += g ⊙ δy`
    fn backward<T: Float>(&self, at: Backward<'_, T>, to: Destination<'_, T>) {
        to.add(|dx| map!(at.kernel, [at.delta, at.parameters[0]] => dx, |[delta, g]| delta * g));
    }

    /// `dg = Σ δy ⊙ x` and `ds = Σ δy`, over the samples
    fn gradient<'a, T: Float>(
        &self,
        role: Role,
        x: &'a Matrix<T>,
        delta: &'a Matrix<T>,
    ) -> Term<'a, T> {
        if role == Role::Gain { Term::ElementWise(delta, x) } else { Term::Delta(delta) }
    }

    /// `ẏ = g ⊙ ẋ`
    fn tangent(&self, at: Tangent, graph: &mut impl Builder<Self>) -> MaybeZero {
        graph.linear(at.dx)
    }
}
