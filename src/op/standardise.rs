//! The fixed part of a normalisation, over the values of each sample.

use nalgebra::ComplexField;

use super::operation::prelude::*;
use crate::activation::Activation;
use crate::kernel::norm::Norm;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Standardise(pub Norm);

impl Operation for Standardise {
    /// `y = r (x - mean x)`, where `r = 1 / √(variance x + ε)` is kept
    fn forward<T: Float>(&self, Forward { kernel, x: [x, _], y, kept, .. }: Forward<'_, T>) {
        let inverses = kept.map(|kept| kept.resize(1, x.columns()).panel_mut());
        kernel.standardise(self.0, y.copy_from(x).panel_mut(), inverses);
    }

    /// `δx += r (δy - mean δy - y mean(y ⊙ δy))`
    fn backward<T: Float>(
        &self,
        Backward { kernel, y, kept, delta, .. }: Backward<'_, T>,
        to: Destination<'_, T>,
    ) {
        to.add(|dx| {
            kernel.standardise_backward(
                self.0,
                y.panel(),
                kept.panel(),
                dx.copy_from(delta).panel_mut(),
            )
        });
    }

    /// `ẏ = r (ẋ - mean ẋ - y mean(y ⊙ ẋ))`
    fn tangent(
        &self,
        Tangent { x, y, dx, rows }: Tangent,
        graph: &mut impl Builder<Self>,
    ) -> MaybeZero {
        let share = 1.0 / rows as f64;
        let [centred, change] = [x[0], dx[0]].map(|value| {
            let mean = graph.sum(value.filter(|_| self.0.is_centred), share, rows);
            graph.add([(1.0, value), (-1.0, mean)])
        });
        let squares = graph.multiply(centred, centred);
        let variance = graph.sum(squares, share, 1);
        let inverse = graph.activate(InverseRoot(self.0.epsilon).into(), variance);
        let inverse = graph.sum(inverse, 1.0, rows);

        let overlap = graph.multiply(y, change);
        let overlap = graph.sum(overlap, share, rows);
        let along = graph.multiply(y, overlap);
        let across = graph.add([(1.0, change), (-1.0, along)]);
        graph.multiply(inverse, across)
    }
}

/// `1 / √(z + ε)`.
struct InverseRoot(f64);

impl Activation for InverseRoot {
    fn value(&self, z: f64) -> f64 {
        1.0 / ComplexField::sqrt(z + self.0)
    }

    fn derivative(&self, z: f64, y: f64) -> f64 {
        -0.5 * y / (z + self.0)
    }

    fn second_derivative(&self, z: f64, y: f64) -> Option<f64> {
        Some(-1.5 * self.derivative(z, y) / (z + self.0))
    }

    fn third_derivative(&self, z: f64, y: f64) -> Option<f64> {
        Some(-2.5 * self.second_derivative(z, y)? / (z + self.0))
    }
}
