//! A network as a description and tensors. The names here are part of the file format.

use alloc::{format, vec::Vec};

use nalgebra::DVector;
use serde::{Deserialize, Serialize};

use super::activation::StoredActivation;
use super::container::{self, Tensors, Writer};
use super::scaling::{read_scaling, write_scaling};
use super::source::Source;
use super::stored::{Resolver, Stored};
use super::wiring::StoredWiring;
use crate::activation::AnyActivation;
use crate::error::Result;
use crate::float::{Float, compiled};
use crate::kernel::view::View;
use crate::network::{Layer, Network};

/// What a network's tensors do not tell.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NetworkDescription {
    layers: Vec<StoredActivation>,
    /// Without it, the layers are a chain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    wiring: Option<StoredWiring>,
}

/// Adds the tensors of `network`, with names that start with `prefix`.
pub(crate) fn write<T: Float>(
    network: &Network<T>,
    prefix: &str,
    writer: &mut Writer,
) -> NetworkDescription {
    write_with(network, prefix, writer, true)
}

/// Like [`write`], but may leave the layers' weights to the caller.
pub(super) fn write_with<T: Float>(
    network: &Network<T>,
    prefix: &str,
    writer: &mut Writer,
    with_weights: bool,
) -> NetworkDescription {
    write_scaling(network.input_scaling(), &format!("{prefix}input."), writer);
    write_scaling(network.output_scaling(), &format!("{prefix}output."), writer);
    let layers = network.layers().iter().enumerate().map(|(index, layer)| {
        let (by_rows, norm) = (layer.tensors()[0].view().transposed(), layer.layer_norm());
        if with_weights {
            writer.tensor(
                format!("{prefix}layers.{index}.weight"),
                &[layer.outputs(), layer.inputs()],
                by_rows,
            );
        }
        let norm_parts =
            norm.iter().flat_map(|norm| [("norm.weight", norm.gain), ("norm.bias", norm.shift)]);
        for (name, values) in layer.bias().map(|bias| ("bias", bias)).into_iter().chain(norm_parts)
        {
            writer.tensor(
                format!("{prefix}layers.{index}.{name}"),
                &[values.len()],
                View::of_matrix(&values),
            );
        }
        let mut stored = StoredActivation::of(layer.activation(), writer);
        stored.norm_epsilon = norm.map(|norm| norm.epsilon);
        stored.dropout = Some(layer.dropout()).filter(|&rate| rate > 0.0);
        stored
    });
    NetworkDescription {
        layers: layers.collect(),
        wiring: StoredWiring::write(network, prefix, writer),
    }
}

/// Reads what [`write`] wrote, through the checks of the ordinary constructors.
pub(crate) fn read<T: Float>(
    description: &NetworkDescription,
    prefix: &str,
    tensors: &mut Tensors<'_>,
    resolver: Resolver<'_>,
) -> Result<Network<T>> {
    read_with(description, prefix, tensors, resolver, Tensors::linear)
}

/// Like [`read`], where `linear` reads the weights and the bias that have a prefix.
pub(super) fn read_with<'a, T: Float>(
    description: &NetworkDescription,
    prefix: &str,
    tensors: &mut Tensors<'a>,
    resolver: Resolver<'_>,
    mut linear: impl FnMut(&mut Tensors<'a>, &str, AnyActivation) -> Result<Layer<T>>,
) -> Result<Network<T>> {
    let layers = description.layers.iter().enumerate().map(|(index, stored)| {
        let prefix = format!("{prefix}layers.{index}.");
        let mut layer = linear(tensors, &prefix, stored.resolve(resolver)?)?;
        if let Some(epsilon) = stored.norm_epsilon {
            let [gain, shift] = ["weight", "bias"]
                .map(|name| tensors.values(&format!("{prefix}norm.{name}"), &[layer.outputs()]));
            layer = layer.with_layer_norm(
                DVector::from_vec(gain?),
                DVector::from_vec(shift?),
                epsilon,
            )?;
        }
        layer.with_dropout(stored.dropout.unwrap_or(0.0))
    });
    let layers = layers.collect::<Result<Vec<_>>>()?;
    let mut network = match &description.wiring {
        Some(wiring) => wiring.read(layers, prefix, tensors, resolver)?,
        None => Network::new(layers)?,
    };
    let mut scaling =
        |side, width| read_scaling(&format!("{prefix}{side}."), width, false, tensors);
    network.set_input_scaling(scaling("input", network.inputs())?)?;
    network.set_output_scaling(scaling("output", network.outputs())?)?;
    Ok(network)
}

const KIND: &str = "network";

impl<T: Float> Stored for Network<T> {
    fn write(&self, mut writer: Writer) -> Result<Vec<u8>> {
        let description =
            compiled!(|network: &Network<T>, writer: &mut Writer| -> NetworkDescription {
                write(network, "", writer)
            })(self, &mut writer);
        writer.finish(KIND, &description)
    }

    fn read(source: &Source<'_>, resolver: Resolver<'_>) -> Result<Self> {
        compiled!(|source: &Source<'_>, resolver: Resolver<'_>| -> Result<Network<T>> {
            container::open(source, KIND, |description, tensors| {
                read(&description, "", tensors, resolver)
            })
        })(source, resolver)
    }
}

impl<T: Float> Network<T> {
    super::stored::file_methods!();
}
