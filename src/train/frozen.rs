//! The parameters that training leaves alone.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use crate::error::{Error, Result, check_index};
use crate::float::Float;
use crate::kernel::parameters::Part;
use crate::network::{Gradients, Network};

/// Some of a network's parameters, for [`Trainer::freeze`](crate::Trainer::freeze) and
/// [`Trainer::train_only`](crate::Trainer::train_only).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are plain indices")]
pub enum Selection {
    /// All parameters of a layer.
    Layer(usize),
    /// The weight at row `output`, column `input`.
    Weight { layer: usize, output: usize, input: usize },
    /// One neuron's bias.
    Bias { layer: usize, output: usize },
}

/// One request to freeze, as the caller made it.
#[derive(Clone, Debug)]
pub(super) enum Freeze {
    These(Vec<Selection>),
    AllBut(Vec<Selection>),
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
        let layers = network.layers().len();
        let mut frozen = Self { requests: requests.len(), ..Self::none(layers) };
        for request in requests {
            match request {
                Freeze::These(selections) => frozen.add(selections, network)?,
                Freeze::AllBut(selections) => {
                    let mut spared = Self::none(layers);
                    spared.add(selections, network)?;
                    frozen.add_all_but(&spared, network);
                }
            }
        }
        Ok(frozen)
    }

    fn add<T: Float>(&mut self, selections: &[Selection], network: &Network<T>) -> Result<()> {
        use Selection::{Bias, Layer, Weight};
        for &selection in selections {
            let (Layer(layer) | Weight { layer, .. } | Bias { layer, .. }) = selection;
            check_index("layer", layer, network.layers().len())?;
            let layout = network.layers()[layer].layout();
            match selection {
                Layer(_) => self.whole[layer] = true,
                Weight { output, input, .. } => {
                    check_index("output", output, layout.outputs)?;
                    check_index("input", input, layout.inputs)?;
                    self.single[layer].push(layout.weight_index(output, input));
                }
                Bias { .. } if !layout.has_bias => return Err(Error::NoSuchPart { part: "bias" }),
                Bias { output, .. } => {
                    check_index("output", output, layout.outputs)?;
                    self.single[layer].push(layout.range(Part::Bias).start + output);
                }
            }
        }
        self.sort();
        Ok(())
    }

    fn add_all_but<T: Float>(&mut self, spared: &Self, network: &Network<T>) {
        for (layer, layout) in network.layouts().enumerate() {
            if !spared.whole[layer] && spared.single[layer].is_empty() {
                self.whole[layer] = true;
            } else {
                let others = layout.flat_order().filter(|&index| !spared.holds(layer, index));
                self.single[layer].extend(others);
            }
        }
        self.sort();
    }

    fn sort(&mut self) {
        for indices in &mut self.single {
            indices.sort_unstable();
            indices.dedup();
        }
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
