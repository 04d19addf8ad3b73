//! The squared error of a network's Jacobians, and its gradient by the parameters.
//!
//! The errors `e` of one column of a Jacobian `J` have the gradient of `2 eᵀ J v`, with `e` held
//! fixed and `v` the column's axis, and likewise for a row. That is one push, one pull and one
//! `pull_tangent` for each column or each row, whichever are fewer.

use alloc::vec::Vec;

use super::rows::BLOCK;
use super::tape::{Order, Sheet, Tape};
use super::targets::JacobianTargets;
use crate::error::Result;
use crate::float::Float;
use crate::kernel::panel::PanelMut;
use crate::kernel::parameters::{Layout, Part};
use crate::kernel::product::{Finish, Product, Start};
use crate::network::{Gradients, Network};
use crate::pass::{Batch, Objective};

/// What to add a gradient to.
pub(crate) struct Destination<'a, T: Float> {
    pub gradients: &'a mut Gradients<T>,
    /// What the squared error is multiplied by.
    pub factor: f64,
    /// Which layers need it.
    pub wanted: &'a dyn Fn(usize) -> bool,
}

/// The scratch for one architecture.
#[derive(Debug)]
pub(crate) struct Mismatch<T: Float> {
    layouts: Vec<Layout>,
    tape: Tape<T>,
    /// The gradient by one column or row of each sample's Jacobian.
    seeds: Sheet<T>,
}

impl<T: Float> Mismatch<T> {
    pub fn new(network: &Network<T>) -> Self {
        let seeds = Sheet::new(network.inputs().max(network.outputs()), BLOCK);
        Self {
            layouts: network.layouts().copied().collect(),
            tape: Tape::new(network, BLOCK, 1),
            seeds,
        }
    }

    pub fn fits(&self, network: &Network<T>) -> bool {
        network.layouts().eq(&self.layouts)
    }

    /// The sum of the weighted squared errors over `batch`. The targets must have been checked
    /// against the network.
    pub fn run(
        &mut self,
        network: &Network<T>,
        objective: &Objective<'_>,
        (batch, targets): (Batch<'_, T>, &JacobianTargets<T>),
        mut destination: Option<Destination<'_, T>>,
    ) -> Result<f64> {
        let Self { tape, seeds, .. } = self;
        tape.take_weights(network);
        let (by_columns, mut total) = (network.inputs() <= network.outputs(), 0.0);
        let factor = destination.as_ref().map_or(0.0, |destination| 2.0 * destination.factor);
        for block in (0..batch.len.div_ceil(BLOCK)).map(|index| batch.part(index, BLOCK)) {
            let order = if destination.is_some() { Order::Second } else { Order::First };
            tape.record(network, (block.data.inputs(), block.pick, block.len), order)?;
            for axis in 0..network.inputs().min(network.outputs()) {
                let found = if by_columns {
                    tape.push_input(network, axis);
                    tape.top().tangents.activations.first(block.len)
                } else {
                    tape.pull_output(network, axis, &[T::ONE; BLOCK][..block.len], 0);
                    tape.levels[0].adjoints.activations.first(block.len)
                };
                let mut slopes = seeds.cleared(block.len);
                for (at, sample) in block.samples().enumerate() {
                    let weight = objective.weight(block.data, sample);
                    for (other, &found) in found.column(at).iter().enumerate() {
                        let entry = if by_columns { (other, axis) } else { (axis, other) };
                        if let (Some(target), true) =
                            (targets.inner(network, block.data, sample, entry), weight > 0.0)
                        {
                            let error = (found - target).as_double();
                            total += weight * error * error;
                            slopes.column(at)[other] = T::of(factor * weight * error);
                        }
                    }
                }
                let Some(Destination { gradients, wanted, .. }) = &mut destination else {
                    continue;
                };
                let floor =
                    1 + (0..network.layers().len()).take_while(|&layer| !wanted(layer)).count();
                if by_columns {
                    tape.top_mut().adjoints.activations.take_from(seeds, block.len);
                    tape.pull(network, 1, floor);
                } else {
                    tape.levels[0].tangents.activations.take_from(seeds, block.len);
                    tape.push(network, 1);
                }
                tape.pull_tangent(network, 1, floor);
                add_gradients(tape, gradients, wanted);
            }
        }
        Ok(total)
    }
}

/// Adds `δ̇ xᵀ + δ ẋᵀ` to each layer's weights, and `δ̇` to its bias.
fn add_gradients<T: Float>(
    tape: &Tape<T>,
    gradients: &mut Gradients<T>,
    wanted: &dyn Fn(usize) -> bool,
) {
    let layers = gradients.by_layer_mut().zip(tape.levels.windows(2)).enumerate();
    for (_, (gradient, levels)) in layers.filter(|(layer, _)| wanted(*layer)) {
        let (below, own, layout) = (&levels[0], &levels[1], *gradient.layout());
        let terms =
            [(&own.adjoint_tangents, &below.values), (&own.adjoints, &below.tangents.activations)];
        for (deltas, inputs) in terms {
            let (deltas, inputs) = (deltas.sums.first(tape.len), inputs.first(tape.len));
            let (a, b) = if layout.transposed { (inputs, deltas) } else { (deltas, inputs) };
            let sums =
                &mut PanelMut::new(gradient.values_mut(), a.rows(), b.rows(), layout.stride());
            let (start, finish) = (Start::Result, Finish::Store);
            tape.kernel
                .multiply(&Product { a, b, transpose_b: true, start, finish, claim: None }, sums);
        }
        if layout.has_bias {
            let totals = &mut gradient.values_mut()[layout.range(Part::Bias)];
            tape.kernel.add_columns(own.adjoint_tangents.sums.first(tape.len), None, totals);
        }
    }
}
