//! From a builder's description to a wiring, and from that to random parameters.

use alloc::{string::String, vec::Vec};
use core::iter::repeat_n;

use nalgebra::{ComplexField, DVector};
use rand::Rng;

use super::draft::Draft;
use super::init::Position;
use super::wiring::{Part, Wiring, require};
use super::{Init, Layer, Network};
use crate::activation::{AnyActivation, Identity};
use crate::error::{Allowed, Error, Result, check_size};
use crate::float::Float;
use crate::kernel::norm::Norm;
use crate::kernel::tensor::{Layout, Role, Tensor};
use crate::kernel::view::View;

/// Far above any network that trains on a CPU, and below what a mistyped width asks for.
const MAX_WEIGHTS: u64 = 1 << 28;

/// PyTorch's default.
const NORM_EPSILON: f64 = 1e-5;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Options {
    pub init: Option<Init>,
    pub without_bias: bool,
    /// What each value of the bias starts as.
    pub first_bias: f64,
    pub layer_norm: bool,
    pub dropout: Option<f64>,
}

/// One call of a builder.
#[derive(Clone, Debug)]
pub(super) enum Item {
    Layer(usize, AnyActivation, Options),
    Norm {
        is_centred: bool,
    },
    Embedding {
        count: usize,
        width: usize,
        init: Option<Init>,
    },
    /// A part that reads one value, and has no parameters.
    Plain(Part),
    Block(Vec<Item>),
    Residual(Vec<Item>),
    Branch(BranchKind, Vec<Item>),
    Merge(Merge),
}

#[derive(Clone, Debug)]
pub(super) enum BranchKind {
    Plain,
    Input(String, usize),
    Head(String),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Merge {
    Join,
    Add,
    Multiply,
}

/// A wiring, and the item behind each of its parts that has parameters.
pub(super) struct Blueprint<'a> {
    wiring: Wiring,
    items: Vec<(usize, &'a Item)>,
    /// What hidden layers share.
    shared: Options,
}

impl<'a> Blueprint<'a> {
    pub fn new(inputs: Option<usize>, shared: Options, items: &'a [Item]) -> Result<Self> {
        let inputs = inputs
            .ok_or(Error::Wiring { rule: "a closure must return its builder, not build it" })?;
        Allowed::BelowOne.check("the dropout rate", shared.dropout.unwrap_or(0.0))?;
        let mut blueprint = Self { wiring: Wiring::new(inputs), items: Vec::new(), shared };
        let is_input = |item: &&Item| matches!(item, Item::Branch(BranchKind::Input(..), _));
        let is_head = |item: &&Item| matches!(item, Item::Branch(BranchKind::Head(_), _));
        let (trunk, heads) =
            items.split_at(items.len() - items.iter().rev().take_while(is_head).count());
        let (inputs, trunk) = trunk.split_at(trunk.iter().take_while(is_input).count());

        let mut branches = Vec::new();
        for item in inputs {
            let Item::Branch(BranchKind::Input(name, width), items) = item else { continue };
            let rows = blueprint.wiring.name_input(name, *width)?;
            blueprint.wiring.check_named_inputs(branches.len() + 1 == inputs.len())?;
            let value = if inputs.len() == 1 {
                0
            } else {
                blueprint.wiring.push(Part::Slice(rows), &[0])?
            };
            branches.push(blueprint.follow(items, value, Vec::new())?);
        }
        // Branches that follow the inputs start from their join.
        let starts_branch = matches!(trunk.first(), Some(Item::Branch(..)));
        let start = if starts_branch { blueprint.merge(Merge::Join, &mut branches)? } else { None };
        let (trunk, mut ends) =
            (blueprint.follow(trunk, start.unwrap_or(0), branches)?, Vec::new());
        for item in heads {
            let Item::Branch(BranchKind::Head(name), items) = item else { continue };
            ends.push((name.as_str(), blueprint.follow(items, trunk, Vec::new())?));
        }
        if !ends.is_empty() {
            blueprint.wiring.join_heads(&ends)?;
        }
        Ok(blueprint)
    }

    /// Wires `items` after `value`, with some `branches` from there already open. Returns their result.
    fn follow(
        &mut self,
        items: &'a [Item],
        mut value: usize,
        mut branches: Vec<usize>,
    ) -> Result<usize> {
        for item in items {
            match item {
                Item::Branch(BranchKind::Plain, _) | Item::Merge(_) => {}
                _ => value = self.merge(Merge::Join, &mut branches)?.unwrap_or(value),
            }
            let part = match *item {
                Item::Layer(outputs, ..) => Part::Layer { outputs },
                Item::Norm { is_centred } => Part::Norm {
                    norm: Norm { epsilon: NORM_EPSILON, is_centred },
                    has_shift: is_centred,
                },
                Item::Embedding { count, width, .. } => Part::Embedding { count, width },
                Item::Plain(ref part) => part.clone(),
                Item::Block(ref items) => {
                    value = self.follow(items, value, Vec::new())?;
                    continue;
                }
                Item::Residual(ref items) => {
                    let change = self.follow(items, value, Vec::new())?;
                    value = self.wiring.push(Part::Add([1.0; 2]), &[value, change])?;
                    continue;
                }
                Item::Branch(ref kind, ref items) => {
                    require(
                        matches!(kind, BranchKind::Plain),
                        "inputs must come first and heads last, outside any closure",
                    )?;
                    branches.push(self.follow(items, value, Vec::new())?);
                    continue;
                }
                Item::Merge(merge) => {
                    require(
                        branches.len() > usize::from(!matches!(merge, Merge::Join)),
                        "`join`, `add` and `multiply` must follow branches",
                    )?;
                    value = self.merge(merge, &mut branches)?.unwrap_or(value);
                    continue;
                }
            };
            value = self.wiring.push(part, &[value])?;
            self.items.push((value, item));
        }
        Ok(self.merge(Merge::Join, &mut branches)?.unwrap_or(value))
    }

    /// Closes the open `branches`, if there are any.
    fn merge(&mut self, merge: Merge, branches: &mut Vec<usize>) -> Result<Option<usize>> {
        let values = core::mem::take(branches);
        let Some((&first, rest)) = values.split_first() else { return Ok(None) };
        let part = match merge {
            Merge::Join if !rest.is_empty() => {
                return self.wiring.push(Part::Join, &values).map(Some);
            }
            Merge::Multiply => Part::Multiply,
            _ => Part::Add([1.0; 2]),
        };
        rest.iter()
            .try_fold(first, |total, &value| self.wiring.push(part.clone(), &[total, value]))
            .map(Some)
    }

    pub fn draw<T: Float>(self, rng: &mut impl Rng) -> Result<Network<T>> {
        let Self { wiring, items, shared } = &self;
        let shape = |value: usize| match wiring.parts[value].part {
            Part::Layer { outputs } => (outputs, wiring.width(wiring.parts[value].inputs[0])),
            Part::Embedding { count, width } => (width, count),
            Part::Norm { .. } => (wiring.width(value), 1),
            _ => (0, 0),
        };
        let sizes = items
            .iter()
            .map(|&(value, _)| (shape(value).0 as u64).saturating_mul(shape(value).1 as u64));
        check_size("weights", sizes.fold(0, u64::saturating_add), MAX_WEIGHTS)?;

        let (mut draft, before, is_hidden) =
            (Draft::new(wiring.clone()), self.activations_before(), wiring.hidden_layers());
        for &(value, item) in items {
            let (rows, columns) = shape(value);
            match *item {
                Item::Layer(_, ref activation, options) => {
                    let place = Position {
                        activation,
                        before: before[value],
                        is_last: !is_hidden[draft.layers.len()],
                    };
                    let shared = if place.is_last { Options::default() } else { *shared };
                    draft.layers.push(random_layer(
                        (rows, columns),
                        place,
                        [options, shared],
                        rng,
                    )?);
                }
                Item::Embedding { init, .. } => {
                    let init = init.unwrap_or(Init::Normal {
                        deviation: ComplexField::sqrt(1.0 / rows as f64),
                    });
                    let place =
                        Position { activation: &Identity.into(), before: None, is_last: false };
                    let mut table = Tensor::zeros(Layout::new::<T>(Role::Table, rows, columns));
                    table.set(View::of_matrix(&init.draw((rows, columns), place, rng)?));
                    draft.extras.push(table);
                }
                Item::Norm { is_centred } => {
                    draft.extras.push(Tensor::of_vector(Role::Gain, repeat_n(T::ONE, rows)));
                    draft.extras.extend(
                        is_centred.then(|| Tensor::of_vector(Role::Shift, repeat_n(T::ZERO, rows))),
                    );
                }
                _ => {}
            }
        }
        draft.finish()
    }

    /// For each part, the activation of the nearest layer before it.
    fn activations_before(&self) -> Vec<Option<&'a AnyActivation>> {
        let parts = &self.wiring.parts;
        let (mut own, mut before) = (alloc::vec![None; parts.len()], Vec::new());
        for &(value, item) in &self.items {
            if let Item::Layer(_, activation, _) = item {
                own[value] = Some(activation);
            }
        }
        for wired in parts {
            before.push(wired.inputs.iter().rev().find_map(|&input| own[input].or(before[input])));
        }
        before
    }
}

fn random_layer<T: Float>(
    (outputs, inputs): (usize, usize),
    place: Position<'_>,
    [own, shared]: [Options; 2],
    rng: &mut impl Rng,
) -> Result<Layer<T>> {
    let mut layer = Layer::zeros(inputs, outputs, !own.without_bias, place.activation.clone())?;
    let weights = own.init.unwrap_or(Init::suited_to(place)).draw((outputs, inputs), place, rng)?;
    layer.tensors_mut()[0].set(View::of_matrix(&weights));
    layer.tensors()[0].check_finite("the weights")?;
    if own.first_bias != 0.0 {
        layer.set_bias(DVector::repeat(outputs, T::of(own.first_bias)))?;
    }
    if own.layer_norm || shared.layer_norm {
        layer = layer.with_layer_norm(
            DVector::repeat(outputs, T::ONE),
            DVector::zeros(outputs),
            NORM_EPSILON,
        )?;
    }
    layer.with_dropout(own.dropout.or(shared.dropout).unwrap_or(0.0))
}
