//! A squared-error loss as residuals with their derivatives by the parameters, block by block.

use nalgebra::ComplexField;

use super::rows::{BLOCK, Rows};
use super::tape::{Order, Tape};
use super::targets::Examples;
use crate::data::{Dataset, TargetView};
use crate::error::Result;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::element::stride_for;
use crate::network::Network;
use crate::pass::{Batch, Objective};

/// The scratch for one architecture and one choice of its parameters.
#[derive(Debug)]
pub(crate) struct Residuals<T: Float> {
    tape: Tape<T>,
    /// For residuals that are taken at other weights than their derivatives.
    moved: Tape<T>,
    rows: Rows<T>,
    block: Buffer<T>,
}

impl<T: Float> Residuals<T> {
    /// For the parameters that are `chosen` by layer and index in its buffer, in the public order.
    pub fn new(network: &Network<T>, chosen: impl Fn(usize, usize) -> bool) -> Self {
        let rows = Rows::new(network).only(network, chosen);
        let block = Buffer::zeros(stride_for::<T>(BLOCK) * (rows.count() + 1));
        let tape = Tape::new(network, BLOCK, 1);
        Self { moved: tape.clone(), tape, rows, block }
    }

    /// Hands all rows of `[J r]` to `take`, as packed panels with their number of rows.
    ///
    /// The square of each residual `r` includes its sample's weight, and
    /// the first of `factors` for a value or the second for an entry of a Jacobian.
    /// `J` is that of `network`. So is `r`, unless a `moved` network is given.
    pub fn for_each_block(
        &mut self,
        (network, moved): (&Network<T>, Option<&Network<T>>),
        objective: &Objective<'_>,
        Examples { data, jacobians }: Examples<'_, T>,
        factors: [f64; 2],
        mut take: impl FnMut(&Buffer<T>, usize),
    ) -> Result<()> {
        self.tape.take_weights(network);
        let order = if jacobians.is_some() { Order::Second } else { Order::First };
        for block in
            (0..data.len().div_ceil(BLOCK)).map(|index| Batch::all(data).part(index, BLOCK))
        {
            self.tape.record(network, (data.inputs(), block.pick, block.len), order)?;
            if let Some(moved) = moved {
                self.moved.record(moved, (data.inputs(), block.pick, block.len), Order::First)?;
            }
            let weight = |sample, factor: f64| factor * objective.weight(data, sample);
            for output in 0..network.outputs() {
                let target = |sample| {
                    Some((value_target(network, data, sample, output)?, weight(sample, factors[0])))
                };
                self.linearise(network, moved.is_some(), block, output, Order::First, target)
                    .inspect(|rows| take(rows, block.len));
            }
            let Some(jacobians) = jacobians else { continue };
            for input in 0..network.inputs() {
                self.tape.push_input(network, input);
                if let Some(moved) = moved {
                    self.moved.push_input(moved, input);
                }
                for output in 0..network.outputs() {
                    let target = |sample| {
                        let target = jacobians.inner(network, data, sample, (output, input))?;
                        Some((target, weight(sample, factors[1])))
                    };
                    self.linearise(network, moved.is_some(), block, output, Order::Second, target)
                        .inspect(|rows| take(rows, block.len));
                }
            }
        }
        Ok(())
    }

    /// The rows for one output or, to second order, for its tangent, unless no sample has a
    /// `target` with a weight.
    fn linearise(
        &mut self,
        network: &Network<T>,
        has_moved: bool,
        samples: Batch<'_, T>,
        output: usize,
        order: Order,
        target: impl Fn(usize) -> Option<(T, f64)>,
    ) -> Option<&Buffer<T>> {
        let Self { tape, moved, rows, block } = self;
        let (len, count, top) =
            (samples.len, rows.count(), if has_moved { moved.top() } else { tape.top() });
        let found = if order == Order::First { &top.values } else { &top.tangents.activations };
        let (found, mut panel) = (found.first(len), block.panel_mut(len, count + 1));
        let (residuals, roots) = (panel.column(count), &mut [T::ZERO; BLOCK][..len]);
        residuals.fill(T::ZERO);
        for (at, sample) in samples.samples().enumerate() {
            if let Some((target, weight)) = target(sample).filter(|&(_, weight)| weight > 0.0) {
                roots[at] = T::of(ComplexField::sqrt(weight));
                residuals[at] = roots[at] * (found.column(at)[output] - target);
            }
        }
        if roots.iter().all(|&root| root == T::ZERO) {
            return None;
        }
        tape.pull_output(network, output, roots, rows.floor());
        if order == Order::Second {
            tape.pull_tangent(network, 1, rows.floor());
        }
        rows.write(network, tape, order, block);
        Some(block)
    }
}

/// One target in the network's units, unless it is missing.
#[inline]
fn value_target<T: Float>(
    network: &Network<T>,
    data: &Dataset<'_, T>,
    sample: usize,
    output: usize,
) -> Option<T> {
    let target = match data.targets() {
        TargetView::Values(view) => {
            Some(view.get(output, sample)).filter(|target| target.is_finite())?
        }
        TargetView::Labels(labels) if network.outputs() == 1 => T::of(labels[sample] as f64),
        TargetView::Labels(labels) => T::of(f64::from(labels[sample] == output)),
    };
    let scaling = network.output_scaling();
    Some(
        scaling.map_or(target, |scaling| {
            (target - scaling.mean()[output]) / scaling.deviation()[output]
        }),
    )
}
