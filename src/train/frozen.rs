//! The parameters that training leaves alone.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use crate::error::{Error, Result, check_index};
use crate::float::Float;
use crate::kernel::parameters::Part;
use crate::network::{Gradients, Network};

/// One request to freeze, as the caller made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Freeze {
    Layer(usize),
    Weight { layer: usize, output: usize, input: usize },
    Bias { layer: usize, output: usize },
}

/// The requests, checked against a network.
#[derive(Clone, Debug)]
pub(super) struct Frozen {
    whole: Vec<bool>,
    /// For each layer, sorted indices into its buffer.
    single: Vec<Vec<usize>>,
    /// How many requests it was made from.
    pub requests: usize,
}

impl Frozen {
    pub fn none(layers: usize) -> Self {
        Self { whole: vec![false; layers], single: vec![Vec::new(); layers], requests: 0 }
    }

    pub fn new<T: Float>(requests: &[Freeze], network: &Network<T>) -> Result<Self> {
        let layers = network.layers();
        let Self { mut whole, mut single, .. } = Self::none(layers.len());
        for &request in requests {
            let (Freeze::Layer(layer) | Freeze::Weight { layer, .. } | Freeze::Bias { layer, .. }) =
                request;
            check_index("layer", layer, layers.len())?;
            let layout = layers[layer].layout();
            match request {
                Freeze::Layer(_) => whole[layer] = true,
                Freeze::Weight { output, input, .. } => {
                    check_index("output", output, layout.outputs)?;
                    check_index("input", input, layout.inputs)?;
                    single[layer].push(layout.weight_index(output, input));
                }
                Freeze::Bias { .. } if !layout.has_bias => {
                    return Err(Error::NoSuchPart { part: "bias" });
                }
                Freeze::Bias { output, .. } => {
                    check_index("output", output, layout.outputs)?;
                    single[layer].push(layout.range(Part::Bias).start + output);
                }
            }
        }
        for indices in &mut single {
            indices.sort_unstable();
            indices.dedup();
        }
        Ok(Self { whole, single, requests: requests.len() })
    }

    pub fn is_free(&self, layer: usize) -> bool {
        !self.whole[layer]
    }

    /// Whether the value at `index` of a layer's buffer is frozen.
    pub fn holds(&self, layer: usize, index: usize) -> bool {
        self.whole[layer] || self.single[layer].binary_search(&index).is_ok()
    }

    /// The number of parameters that training changes.
    pub fn free_count<T: Float>(&self, network: &Network<T>) -> usize {
        let free = network.layouts().enumerate().filter(|(layer, _)| self.is_free(*layer));
        free.map(|(layer, layout)| layout.count() - self.single[layer].len()).sum()
    }

    /// Whether each layer is frozen.
    pub fn layers(&self) -> &[bool] {
        &self.whole
    }

    /// The first layer that training changes.
    pub fn lowest_free(&self) -> Option<usize> {
        self.whole.iter().position(|frozen| !frozen)
    }

    /// The frozen values within `range` of a layer's buffer, counted from its start.
    pub fn within(
        &self,
        layer: usize,
        range: &Range<usize>,
    ) -> impl Iterator<Item = usize> + Clone {
        let (indices, start) = (&self.single[layer], range.start);
        let [first, last] =
            [range.start, range.end].map(|bound| indices.partition_point(|&index| index < bound));
        indices[first..last].iter().map(move |index| index - start)
    }

    /// Zeroes the gradient by everything frozen.
    pub fn clear<T: Float>(&self, gradients: &mut Gradients<T>) {
        for (layer, gradient) in gradients.by_layer_mut().enumerate() {
            if self.whole[layer] {
                gradient.values_mut().fill(T::ZERO);
            }
            self.single[layer].iter().for_each(|&index| gradient.values_mut()[index] = T::ZERO);
        }
    }
}
