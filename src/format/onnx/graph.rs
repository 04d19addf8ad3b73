//! Where each tensor comes from, and which others it needs.

use std::collections::BTreeMap;
use std::{format, string::String, vec::Vec};

use super::file::proto::NodeProto;
use super::file::{Initializer, ML_DOMAIN, ModelFile, malformed};
use super::inputs::invalid;
use super::limits;
use super::origin::Origin;
use crate::error::{OnnxError, Result, check_size};

/// The constants that the caller gives for inputs, by name.
pub type FixedInputs = BTreeMap<String, Vec<f64>>;

/// Where a tensor comes from.
#[derive(Clone, Copy)]
pub enum Producer<'a> {
    Input,
    /// An input that the caller has made a constant.
    Fixed,
    Initializer(&'a Initializer),
    /// The index of a node, and of its output.
    Node(usize, usize),
}

pub struct TensorGraph<'a> {
    model: &'a ModelFile<'a>,
    producers: BTreeMap<&'a str, Producer<'a>>,
}

impl<'a> TensorGraph<'a> {
    pub fn new(model: &'a ModelFile<'a>, fixed: &FixedInputs) -> Result<Self> {
        let stored =
            model.initializers.iter().map(|it| (&it.tensor.name, Producer::Initializer(it)));
        let computed = model.nodes.iter().enumerate().flat_map(|(index, node)| {
            node.output.iter().enumerate().map(move |(at, name)| (name, Producer::Node(index, at)))
        });
        let mut producers: BTreeMap<_, _> =
            model.inputs.iter().map(|input| (input.name.as_str(), Producer::Input)).collect();
        for (name, producer) in stored.chain(computed).filter(|(name, _)| !name.is_empty()) {
            match (producers.insert(name, producer), producer) {
                // Older models list their weights among the inputs too.
                (None, _) | (Some(Producer::Input), Producer::Initializer(_)) => {}
                _ => return Err(malformed(&format!("two tensors are called {name:?}"))),
            }
        }
        for name in fixed.keys() {
            match producers.get_mut(name.as_str()) {
                Some(producer @ Producer::Input) => *producer = Producer::Fixed,
                _ => {
                    return Err(invalid(
                        name,
                        "cannot be fixed, since it is no input of the graph",
                    ));
                }
            }
        }
        Ok(Self { model, producers })
    }

    pub fn output_names(&self) -> Vec<String> {
        self.model.outputs.iter().map(|output| output.name.clone()).collect()
    }

    pub fn producer(&self, name: &str) -> Result<Producer<'a>> {
        let missing =
            || OnnxError::NoSuchTensor { name: name.into(), outputs: self.output_names() };
        Ok(self.producers.get(name).copied().ok_or_else(missing)?)
    }

    /// The tensor to import for `name`. A `ZipMap` only puts names to its input's columns.
    pub fn unzipped(&self, name: &'a str) -> &'a str {
        let zipped =
            self.node(name).filter(|node| node.op_type == "ZipMap" && node.domain == ML_DOMAIN);
        zipped.and_then(|node| node.input.first()).map_or(name, String::as_str)
    }

    pub fn is_stored(&self, name: &str) -> bool {
        matches!(self.producers.get(name), Some(Producer::Initializer(_)))
    }

    pub fn node(&self, output: &str) -> Option<&'a NodeProto> {
        match self.producers.get(output)? {
            Producer::Node(index, _) => Some(&self.model.nodes[*index]),
            _ => None,
        }
    }

    /// `wanted` and all that it depends on, each after its own inputs.
    pub fn needed_for(&self, wanted: &[&'a str]) -> Result<Vec<(&'a str, Producer<'a>)>> {
        let (mut order, mut finished) = (Vec::new(), BTreeMap::new());
        // A stack of its own, since a chain can be longer than the call stack is deep.
        let roots = wanted.iter().map(|&name| Ok((name, self.producer(name)?, 0)));
        let mut stack = roots.collect::<Result<Vec<_>>>()?;
        let mut visits = 0;
        while let Some((name, producer, next)) = stack.pop() {
            if next == 0 && *finished.entry(name).or_insert(false) {
                continue;
            }
            // A node's inputs are visited again for each of its outputs.
            visits += 1;
            check_size("connections in the graph", visits, 2 * limits::FIELDS)?;
            let node = if let Producer::Node(index, _) = producer {
                Some((index, &self.model.nodes[index]))
            } else {
                None
            };
            let Some(input) = node.and_then(|(_, node)| node.input.get(next)) else {
                finished.insert(name, true);
                order.push((name, producer));
                continue;
            };
            stack.push((name, producer, next + 1));
            match finished.get(input.as_str()) {
                Some(false) => return Err(Origin(node).invalid("depends on its own output")),
                None if !input.is_empty() => {
                    let missing =
                        |_| Origin(node).invalid("reads a tensor that the graph does not have");
                    stack.push((input, self.producer(input).map_err(missing)?, 0));
                }
                _ => {}
            }
        }
        Ok(order)
    }
}
