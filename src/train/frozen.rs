//! The parameters that training leaves alone.

use alloc::{vec, vec::Vec};

use crate::error::{Error, Result, check_index};
use crate::float::Float;
use crate::kernel::tensor::Role;
use crate::network::{Architecture, Gradients, Network};
use crate::pass::tape::Wanted;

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
    /// The table of an embedding, counted as in [`Network::embeddings`].
    Embedding(usize),
    /// The gain and any shift of a normalisation that is no part of a layer, counted among those.
    Norm(usize),
}

/// One request to freeze, as the caller made it.
#[derive(Clone, Debug)]
pub(super) enum Freeze {
    These(Vec<Selection>),
    AllBut(Vec<Selection>),
    /// All that none of these heads depends on. Penalties and decay would otherwise wear it away.
    BesideHeads(Vec<usize>),
}

/// The requests, checked against a network.
#[derive(Clone, Debug)]
pub(super) struct Frozen {
    /// Whether each tensor is frozen whole.
    whole: Vec<bool>,
    /// Frozen values of the others, sorted: each by its tensor's number and its index in that.
    single: Vec<(usize, usize)>,
    /// How many requests it was made from.
    pub requests: usize,
}

impl Frozen {
    pub fn none<T: Float>(network: &Network<T>) -> Self {
        Self {
            whole: vec![false; network.layouts().places().len()],
            single: Vec::new(),
            requests: 0,
        }
    }

    pub fn new<T: Float>(requests: &[Freeze], network: &Network<T>) -> Result<Self> {
        let mut frozen = Self { requests: requests.len(), ..Self::none(network) };
        for request in requests {
            match request {
                Freeze::These(selections) => frozen.add(selections, network)?,
                Freeze::BesideHeads(heads) => {
                    let Architecture { graph, heads: endings, .. } = &**network.architecture();
                    let ends = heads.iter().filter_map(|&head| Some(endings.get(head)?.value));
                    let is_source = graph.sources_of(&Vec::from_iter(ends));
                    let idle = graph.nodes.iter().filter(|node| !is_source[node.output]);
                    idle.for_each(|node| frozen.whole[node.parameters.numbers.clone()].fill(true));
                    frozen.tidy();
                }
                Freeze::AllBut(selections) => {
                    let mut spared = Self::none(network);
                    spared.add(selections, network)?;
                    frozen.add_all_but(&spared, network);
                }
            }
        }
        Ok(frozen)
    }

    fn add<T: Float>(&mut self, selections: &[Selection], network: &Network<T>) -> Result<()> {
        use Selection::{Bias, Embedding, Layer, Norm, Weight};
        let places = network.layouts().places();
        for &selection in selections {
            let layer = match selection {
                Layer(layer) | Weight { layer, .. } | Bias { layer, .. } => layer,
                Embedding(index) => {
                    self.whole[network.extra("embedding", Role::Table, index)?] = true;
                    continue;
                }
                Norm(index) => {
                    let gain = network.extra("normalisation", Role::Gain, index)?;
                    let has_shift =
                        places.get(gain + 1).is_some_and(|next| next.layout.role == Role::Shift);
                    self.whole[gain..=gain + usize::from(has_shift)].fill(true);
                    continue;
                }
            };
            check_index("layer", layer, network.layers().len())?;
            let mut numbers = places.partition_point(|place| place.owner < layer)
                ..places.partition_point(|place| place.owner <= layer);
            let (role, output, input) = match selection {
                Layer(_) | Embedding(_) | Norm(_) => {
                    self.whole[numbers].fill(true);
                    continue;
                }
                Weight { output, input, .. } => (Role::Weights, output, input),
                Bias { output, .. } => (Role::Bias, output, 0),
            };
            let number = numbers
                .find(|&number| places[number].layout.role == role)
                .ok_or(Error::NoSuchPart { part: "bias" })?;
            let layout = places[number].layout;
            check_index("output", output, layout.rows)?;
            check_index("input", input, layout.columns)?;
            self.single.push((number, layout.index(output, input)));
        }
        self.tidy();
        Ok(())
    }

    fn add_all_but<T: Float>(&mut self, spared: &Self, network: &Network<T>) {
        for (number, layout) in
            network.layouts().iter().enumerate().filter(|(number, _)| !spared.whole[*number])
        {
            self.whole[number] |=
                spared.single.binary_search_by_key(&number, |single| single.0).is_err();
            let others = layout
                .flat_order()
                .take_while(|_| !self.whole[number])
                .filter(|&index| !spared.holds(number, index));
            self.single.extend(others.map(|index| (number, index)));
        }
        self.tidy();
    }

    fn tidy(&mut self) {
        self.single.retain(|&(number, _)| !self.whole[number]);
        self.single.sort_unstable();
        self.single.dedup();
    }

    pub fn is_empty(&self) -> bool {
        self.single.is_empty() && !self.whole.contains(&true)
    }

    /// The tensors that have a free value.
    #[inline]
    pub fn wanted(&self) -> Wanted<'_> {
        Wanted { frozen: &self.whole, ..Wanted::PARAMETERS }
    }

    /// Whether the value at `index` of tensor `number` is frozen.
    pub fn holds(&self, number: usize, index: usize) -> bool {
        self.whole[number] || self.single.binary_search(&(number, index)).is_ok()
    }

    /// The number of parameters that training changes.
    pub fn free_count<T: Float>(&self, network: &Network<T>) -> usize {
        let free = network.layouts().iter().zip(&self.whole).filter(|(_, is_frozen)| !**is_frozen);
        free.map(|(layout, _)| layout.count()).sum::<usize>() - self.single.len()
    }

    /// Runs `update`, which may change whole tensors, and puts their frozen values back. `saved` is scratch.
    #[inline]
    pub fn protect<T: Float>(
        &self,
        network: &mut Network<T>,
        saved: &mut Vec<T>,
        update: impl FnOnce(&mut Network<T>),
    ) {
        saved.clear();
        saved.extend(
            self.single.iter().map(|&(number, index)| network.tensor(number).values()[index]),
        );
        update(network);
        self.single.iter().zip(&*saved).for_each(|(&(number, index), &value)| {
            network.tensor_mut(number).values_mut()[index] = value
        });
    }

    /// Zeroes the gradient by everything frozen.
    pub fn clear<T: Float>(&self, gradients: &mut Gradients<T>) {
        let (mut single, none) = (self.single.iter().peekable(), Vec::new());
        for (number, tensor) in
            gradients.overwrite(|number| self.whole[number].then_some(Some(&none))).enumerate()
        {
            core::iter::from_fn(|| single.next_if(|single| single.0 == number))
                .for_each(|&(_, index)| tensor.values_mut()[index] = T::ZERO);
        }
    }
}
