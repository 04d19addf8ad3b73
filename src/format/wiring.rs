//! The parts of a network that is more than a chain. The names here are part of the file format.

use alloc::{format, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::activation::StoredActivation;
use super::container::{Tensors, Writer};
use super::scaling::{read_scaling, write_scaling};
use super::stored::Resolver;
use crate::error::{Error, Result};
use crate::float::Float;
use crate::kernel::norm::Norm;
use crate::kernel::view::View;
use crate::network::{Draft, Layer, Network, Part, Wiring};

/// Part `n` of the list makes value `n + 1`, and its tensors' names start with `parts.n.`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredWiring {
    inputs: usize,
    /// Each with its width.
    named_inputs: Vec<(String, usize)>,
    /// Each with the values that it reads.
    parts: Vec<(StoredPart, Vec<usize>)>,
    /// Each with its value. Without heads, the last value is the output.
    heads: Vec<(String, usize)>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum StoredPart {
    Layer,
    Norm { epsilon: f64, centred: bool },
    Embedding { count: usize, width: usize },
    Scaling { inward: bool },
    Activation(StoredActivation),
    Dropout(f64),
    Add([f64; 2]),
    Multiply,
    Slice(usize, usize),
    Join,
    Sum { factor: f64, width: usize },
}

impl StoredWiring {
    /// Adds the tensors of the parts that are no layers. A chain without names needs no wiring.
    pub fn write<T: Float>(
        network: &Network<T>,
        prefix: &str,
        writer: &mut Writer,
    ) -> Option<Self> {
        let wiring = network.wiring();
        if wiring.is_chain() && wiring.named_inputs.is_empty() && wiring.heads.is_empty() {
            return None;
        }
        writer.require_version(2);
        let (mut extras, mut scalings) = (network.extras().iter(), network.inner_scalings().iter());
        let parts = wiring.parts[1..wiring.parts.len() - usize::from(wiring.heads.len() > 1)]
            .iter()
            .enumerate()
            .map(|(index, wired)| {
                let prefix = format!("{prefix}parts.{index}.");
                let mut write = |names: &[&str], shape: &[usize]| {
                    names.iter().zip(&mut extras).for_each(|(name, tensor)| {
                        writer.tensor(format!("{prefix}{name}"), shape, tensor.view())
                    })
                };
                let part = match wired.part {
                    Part::Input | Part::Layer { .. } => StoredPart::Layer,
                    Part::Norm { norm, has_shift } => {
                        write(&["weight", "bias"][..1 + usize::from(has_shift)], &[wired.width]);
                        StoredPart::Norm { epsilon: norm.epsilon, centred: norm.is_centred }
                    }
                    Part::Embedding { count, width } => {
                        write(&["weight"], &[count, width]);
                        StoredPart::Embedding { count, width }
                    }
                    Part::Scaling { is_inward } => {
                        write_scaling(scalings.next(), &prefix, writer);
                        StoredPart::Scaling { inward: is_inward }
                    }
                    Part::Activation(ref activation) => {
                        StoredPart::Activation(StoredActivation::of(activation, writer))
                    }
                    Part::Dropout(rate) => StoredPart::Dropout(rate),
                    Part::Add(factors) => StoredPart::Add(factors),
                    Part::Multiply => StoredPart::Multiply,
                    Part::Slice(ref rows) => StoredPart::Slice(rows.start, rows.end),
                    Part::Join => StoredPart::Join,
                    Part::Sum { factor, width } => StoredPart::Sum { factor, width },
                };
                (part, wired.inputs.clone())
            });
        Some(Self {
            parts: parts.collect(),
            inputs: network.inputs(),
            named_inputs: network
                .named_inputs()
                .map(|(name, rows)| (name.into(), rows.len()))
                .collect(),
            heads: network
                .heads()
                .zip(wiring.ends())
                .map(|((name, _), value)| (name.into(), value))
                .collect(),
        })
    }

    /// Reads what [`write`](Self::write) wrote, through the checks of a draft.
    pub fn read<T: Float>(
        &self,
        layers: Vec<Layer<T>>,
        prefix: &str,
        tensors: &mut Tensors<'_>,
        resolver: Resolver<'_>,
    ) -> Result<Network<T>> {
        const UNFIT: Error =
            Error::Wiring { rule: "each part must have its parameters, and read an earlier one" };
        let (mut draft, mut layers) = (Draft::new(Wiring::new(self.inputs)), layers.into_iter());
        self.named_inputs
            .iter()
            .try_for_each(|(name, width)| draft.wiring.name_input(name, *width).map(drop))?;
        for (index, (part, inputs)) in self.parts.iter().enumerate() {
            let name = |name: &str| format!("{prefix}parts.{index}.{name}");
            let only = || {
                if let [input] = inputs[..]
                    && input <= index
                {
                    Ok(input)
                } else {
                    Err(UNFIT)
                }
            };
            let wiring = &mut draft.wiring;
            match *part {
                StoredPart::Layer => draft.layer(layers.next().ok_or(UNFIT)?, only()?),
                StoredPart::Norm { epsilon, centred } => {
                    let shape = [wiring.width(only()?)];
                    let gain = tensors.values(&name("weight"), &shape)?;
                    let shift = tensors
                        .has(&name("bias"))
                        .then(|| tensors.values(&name("bias"), &shape))
                        .transpose()?;
                    draft.norm(
                        Norm { epsilon, is_centred: centred },
                        &gain,
                        shift.as_deref(),
                        only()?,
                    )
                }
                StoredPart::Embedding { count, width } => {
                    let table = tensors.values(&name("weight"), &[count, width])?;
                    draft.embedding(View::of_slice(&table, width, count), only()?)
                }
                StoredPart::Scaling { inward } => {
                    let scaling = read_scaling(&name(""), wiring.width(only()?), !inward, tensors)?;
                    draft.scaling(scaling.ok_or(UNFIT)?, inward, only()?)
                }
                StoredPart::Activation(ref stored) => {
                    wiring.push(Part::Activation(stored.resolve(resolver)?), inputs)
                }
                StoredPart::Dropout(rate) => wiring.push(Part::Dropout(rate), inputs),
                StoredPart::Add(factors) => wiring.push(Part::Add(factors), inputs),
                StoredPart::Multiply => wiring.push(Part::Multiply, inputs),
                StoredPart::Slice(start, end) => wiring.push(Part::Slice(start..end), inputs),
                StoredPart::Join => wiring.push(Part::Join, inputs),
                StoredPart::Sum { factor, width } => {
                    wiring.push(Part::Sum { factor, width }, inputs)
                }
            }?;
        }
        if !self.heads.is_empty() {
            draft.wiring.join_heads(
                &self.heads.iter().map(|(name, value)| (name.as_str(), *value)).collect::<Vec<_>>(),
            )?;
        }
        draft.layers.extend(layers);
        draft.finish()
    }
}
