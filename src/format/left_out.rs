//! Whether a `state_dict`'s listed layers make a network without the modules that are left out.
//!
//! The file does not record how its modules are joined, so names and shapes have to tell. A layer
//! may be left out unless it seems to lie between two that are listed. Any other module, such as a
//! normalisation, may be left out only if it seems to belong elsewhere.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::cmp::Ordering;

use crate::error::{FileError, Result};

/// A layer, by its name and its widths.
pub(super) struct Linear<'a> {
    pub name: &'a str,
    pub inputs: usize,
    pub outputs: usize,
}

/// A module with all that it holds, or a lone tensor. No listed layer is part of it.
#[derive(Default)]
struct Module<'a> {
    name: &'a str,
    tensors: Vec<(&'a str, &'a [usize])>,
    layers: Vec<Linear<'a>>,
}

/// Checks `tensors`, which are the names and shapes of those that were not loaded.
pub(super) fn check<'a>(
    listed: &[Linear<'_>],
    tensors: impl Iterator<Item = (&'a str, &'a [usize])>,
) -> Result<()> {
    let unused = |name: &str| FileError::UnusedTensor { name: name.into() };
    let mut modules = BTreeMap::<_, Module<'_>>::new();
    for (tensor, shape) in tensors {
        // A further tensor of a listed layer, such as a pruning mask, changes that layer's result.
        if listed.iter().any(|layer| is_within(tensor, layer.name)) {
            return Err(unused(tensor).into());
        }
        let mut parents = tensor.match_indices('.').map(|(end, _)| &tensor[..end]);
        let apart = |parent: &&str| !listed.iter().any(|layer| is_within(layer.name, parent));
        let name = parents.find(apart).unwrap_or(tensor);
        let module = modules.entry(name).or_insert_with(|| Module { name, ..Module::default() });
        module.tensors.push((tensor, shape));
        if let (Some(name), &[outputs, inputs, ..]) = (tensor.strip_suffix(".weight"), shape) {
            module.layers.push(Linear { name, inputs, outputs });
        }
    }
    let (with_layers, others): (Vec<_>, Vec<_>) =
        modules.into_values().partition(|module| !module.layers.is_empty());

    for (after, before) in listed.iter().zip(listed.iter().skip(1)) {
        if let Some(skipped) = find_between([after, before], listed, &with_layers) {
            let [name, after, before] = [skipped.name, after.name, before.name].map(Into::into);
            return Err(FileError::SkippedLayer { name, after, before }.into());
        }
    }
    let layer_places = with_layers.iter().filter_map(|module| numbered(module.name)).collect();
    match others.iter().find(|module| module.may_act_on(listed, &layer_places)) {
        Some(module) => Err(unused(module.tensors[0].0).into()),
        None => Ok(()),
    }
}

/// Whether `name` is `module` or part of it. The whole model has the empty name.
pub(super) fn is_within(name: &str, module: &str) -> bool {
    let rest = name.strip_prefix(module);
    module.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The stem and the number of a name such as `net.2` or `fc2`.
fn numbered(name: &str) -> Option<(&str, u64)> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((stem, name[stem.len()..].parse().ok()?))
}

/// The one of `modules` that seems to lead from a listed layer to the next.
fn find_between<'m, 'a>(
    [first, second]: [&Linear<'_>; 2],
    listed: &[Linear<'_>],
    modules: &'m [Module<'a>],
) -> Option<&'m Module<'a>> {
    let (width, last) = (second.inputs, &listed[listed.len() - 1]);
    // The hidden layer of another head could stand here too, but then that head has further layers.
    let other_head = modules.iter().filter(|module| !module.ends_at(width)).any(|module| {
        module.layers.iter().any(|layer| layer.inputs == width || layer.outputs == width)
    });
    let [parent, second_parent] =
        [first, second].map(|layer| layer.name.rsplit_once('.').map_or("", |(parent, _)| parent));
    modules.iter().find(|module| match [first, second].map(|layer| module.order(layer)) {
        [Some(Ordering::Greater), Some(Ordering::Less)] => {
            module.is_in_sequential() || module.layers.iter().any(|layer| layer.outputs == width)
        }
        [Some(Ordering::Greater), None] | [None, Some(Ordering::Less)] => module.ends_at(width),
        // Two layers of one module are not joined through another module.
        [None, None] if parent != second_parent || is_within(module.name, parent) => {
            let like_last =
                |layer: &Linear<'_>| (layer.inputs, layer.outputs) == (last.inputs, last.outputs);
            module.ends_at(width)
                && module.layers.iter().any(|layer| layer.inputs == width)
                && !(other_head || module.layers.iter().any(like_last))
                && listed.iter().all(|layer| module.order(layer).is_none())
        }
        _ => false,
    })
}

impl Module<'_> {
    /// This module's stem and number, and the number of the module of that stem that holds `layer`.
    fn numbers(&self, layer: &Linear<'_>) -> Option<(&str, u64, u64)> {
        let (stem, own) = numbered(self.name)?;
        Some((stem, own, layer.name.strip_prefix(stem)?.split('.').next()?.parse().ok()?))
    }

    /// Whether this module comes before or after `layer`, if their names tell.
    fn order(&self, layer: &Linear<'_>) -> Option<Ordering> {
        self.numbers(layer).map(|(_, own, other)| own.cmp(&other))
    }

    fn is_in_sequential(&self) -> bool {
        numbered(self.name).is_some_and(|(stem, _)| stem.is_empty() || stem.ends_with('.'))
    }

    /// Whether this module's layers lead to `width` values, and to nothing else.
    fn ends_at(&self, width: usize) -> bool {
        let taken: BTreeSet<_> = self.layers.iter().map(|layer| layer.inputs).collect();
        let outputs = || self.layers.iter().map(|layer| layer.outputs);
        outputs().any(|given| given == width)
            && outputs().all(|given| given == width || taken.contains(&given))
    }

    /// For a module without layers. `layer_places` are those of the layers that are left out.
    fn may_act_on(&self, listed: &[Linear<'_>], layer_places: &BTreeSet<(&str, u64)>) -> bool {
        let mut relatives = listed.iter().filter_map(|layer| self.numbers(layer)).peekable();
        if relatives.peek().is_some() {
            // Beyond a layer that is left out, the network has ended or has not begun.
            return relatives.any(|(stem, own, other)| {
                layer_places.range((stem, own.min(other))..(stem, own.max(other))).next().is_none()
            });
        }
        // A scalar beside larger tensors, such as a count of batches, says nothing about their width.
        let shapes = self.tensors.iter().map(|&(_, shape)| shape);
        let mut dims = shapes.flatten().filter(|&&dim| dim > 1).peekable();
        let is_width = |&dim: &usize| listed.iter().any(|it| it.inputs == dim || it.outputs == dim);
        (dims.peek().is_none() || dims.any(is_width)) && !self.is_policy_noise()
    }

    /// The spread of a stochastic policy's actions, which does not change their mean.
    fn is_policy_noise(&self) -> bool {
        self.tensors.iter().all(|(name, _)| {
            let endings = ["log_std", "logstd", "log_sigma", "log_var", "logvar"];
            *name == "std" || endings.iter().any(|ending| name.ends_with(ending))
        })
    }
}
