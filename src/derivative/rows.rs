//! The derivatives of one number for each sample by each parameter: rows of a parameter Jacobian.
//!
//! The derivative by a weight is an adjoint times an input. Both are transposed first, so that
//! vectors run along the samples and are full whatever the widths of the layers.

use alloc::vec::Vec;

use super::tape::{Order, Tape};
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::element::stride_for;
use crate::kernel::pairs::Pairs;
use crate::kernel::panel::{Panel, PanelMut};
use crate::kernel::parameters::{Layout, Part};
use crate::network::Network;

/// The samples in a block. Their rows are then deep enough for a fast product, and stay in cache.
pub(super) const BLOCK: usize = 120;

#[derive(Debug)]
pub(super) struct Rows<T> {
    /// For each layer and chosen parameter, the two columns whose product is its derivative.
    pairs: Vec<Vec<[usize; 2]>>,
    /// The adjoints of a layer's sums, then those of its normalised sums.
    left: Buffer<T>,
    /// A layer's inputs, a constant for the bias, then its standardised sums.
    right: Buffer<T>,
}

impl<T: Float> Rows<T> {
    /// For all parameters, in the public order.
    pub fn new(network: &Network<T>) -> Self {
        let pairs = network.layouts().map(|layout| {
            let mut pairs = Vec::with_capacity(layout.count());
            factors(*layout).for_each(|pair| pairs.push(pair));
            pairs
        });
        let widest = network.layouts().map(|layout| layout.inputs + 2 * layout.outputs).max();
        let room = || Buffer::zeros(stride_for::<T>(BLOCK) * widest.unwrap_or(0));
        Self { pairs: pairs.collect(), left: room(), right: room() }
    }

    /// Keeps the parameters that are `chosen` by layer and index in its buffer.
    pub fn only(mut self, network: &Network<T>, chosen: impl Fn(usize, usize) -> bool) -> Self {
        for (layer, (layout, pairs)) in network.layouts().zip(&mut self.pairs).enumerate() {
            let mut indices = layout.flat_order();
            pairs.retain(|_| indices.next().is_some_and(|index| chosen(layer, index)));
            pairs.shrink_to_fit();
        }
        self
    }

    /// The number of chosen parameters.
    pub fn count(&self) -> usize {
        self.pairs.iter().map(Vec::len).sum()
    }

    /// The lowest level whose adjoints are needed.
    pub fn floor(&self) -> usize {
        1 + self.pairs.iter().take_while(|pairs| pairs.is_empty()).count()
    }

    /// Writes a packed panel with a row for each sample and a column for each chosen parameter.
    ///
    /// To first order, it differentiates what the tape pulled. To second order, it differentiates
    /// the change of that along what the tape pushed.
    pub fn write(&mut self, network: &Network<T>, tape: &Tape<T>, order: Order, mut to: &mut [T]) {
        let (kernel, len, stride) = (tape.kernel, tape.len, stride_for::<T>(tape.len));
        let place = |from: Panel<'_, T>, to: &mut [T], column: usize| {
            kernel.transpose(from, PanelMut::packed(&mut to[column * stride..], len, from.rows()));
        };
        let layers = network.layouts().zip(&self.pairs).zip(tape.levels.windows(2));
        for ((layout, pairs), levels) in layers.filter(|((_, pairs), _)| !pairs.is_empty()) {
            let (below, own, &Layout { inputs, outputs, .. }) = (&levels[0], &levels[1], layout);
            if let Some(norm) = &own.norm {
                place(norm.adjoints.first(len), &mut self.left, outputs);
                place(norm.standardised.first(len), &mut self.right, inputs + 1);
            }
            let terms: &[_] = match order {
                Order::First => &[(&own.adjoints, &below.values, T::ONE)],
                Order::Second => &[
                    (&own.adjoint_tangents, &below.values, T::ONE),
                    (&own.adjoints, &below.tangents.activations, T::ZERO),
                ],
            };
            for (term, &(adjoints, values, constant)) in terms.iter().enumerate() {
                place(adjoints.sums.first(len), &mut self.left, 0);
                place(values.first(len), &mut self.right, 0);
                self.right[inputs * stride..][..stride].fill(constant);
                let operands = Pairs {
                    left: self.left.panel(len, 2 * outputs),
                    right: self.right.panel(len, inputs + 1 + outputs),
                    listed: Some(pairs),
                    add: term > 0,
                };
                kernel.multiply_pairs(&operands, PanelMut::packed(to, len, pairs.len()));
            }
            to = &mut to[pairs.len() * stride..];
        }
    }
}

/// The left and the right column for each parameter of a layer, in the public order.
fn factors(layout: Layout) -> impl Iterator<Item = [usize; 2]> {
    let Layout { inputs, outputs, .. } = layout;
    let weights =
        (0..inputs).flat_map(move |input| (0..outputs).map(move |output| [output, input]));
    weights.chain(layout.parts().flat_map(move |part| {
        (0..outputs).map(move |output| match part {
            Part::Bias => [output, inputs],
            Part::Gain => [outputs + output, inputs + 1 + output],
            Part::Shift => [outputs + output, inputs],
        })
    }))
}
