//! A network as a description and tensors. The names here are part of the file format.

use alloc::{format, string::String, vec::Vec};

use nalgebra::DVector;
use serde::{Deserialize, Serialize};

use super::container::{self, Tensors, Writer};
use super::source::Source;
use super::stored::{Resolver, Stored};
use crate::activation::{
    Activation, AnyActivation, Function, Kind, built_in::with_built_ins, fingerprint,
};
use crate::error::{FileError, Result};
use crate::float::{Float, compiled};
use crate::kernel::view::View;
use crate::network::{Layer, Network, Scaling};

/// What a network's tensors do not tell.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NetworkDescription {
    layers: Vec<LayerDescription>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LayerDescription {
    activation: ActivationDescription,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    norm_epsilon: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    dropout: Option<f64>,
    /// Those of a user's own activation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parameters: Vec<f64>,
    /// The fingerprint of a user's own activation, with null for a value that is not finite.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    values: Vec<Option<f64>>,
}

impl LayerDescription {
    fn activation(&self, resolver: Resolver<'_>) -> Result<AnyActivation> {
        let activation = self.activation.resolve(|name| resolver(name, &self.parameters))?;
        // Another machine's mathematical library may round differently.
        let agrees = |(stored, found): (&Option<f64>, Option<f64>)| match stored.zip(found) {
            Some((stored, found)) => (stored - found).abs() <= 1e-6 * stored.abs().max(1e-3),
            None => *stored == found,
        };
        if self.values.iter().zip(values_of(&activation)).all(agrees) {
            return Ok(activation);
        }
        let (name, parameters) = (activation.name().into(), self.parameters.clone());
        Err(FileError::DifferentActivation { name, parameters }.into())
    }
}

fn values_of(activation: &AnyActivation) -> impl Iterator<Item = Option<f64>> + use<> {
    let values = activation.custom().map(fingerprint).into_iter().flatten();
    values.map(|value| value.is_finite().then_some(value))
}

/// Declares the stored form of each activation, with the conversions both ways.
macro_rules! activations {
    ($($variant:ident $name:ident($($($field:ident),+)?),)*) => {
        /// JSON has no infinity, so a limit that is absent is null.
        #[derive(Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case", deny_unknown_fields)]
        enum ActivationDescription {
            $($variant $({ $($field: Option<f64>),+ })?,)*
            Softmax,
            LogSoftmax,
            Custom(String),
        }

        impl ActivationDescription {
            fn of(activation: &AnyActivation) -> Self {
                match activation.0 {
                    $(Kind::BuiltIn(Function::$variant $({ $($field),+ })?) => Self::$variant $({ $($field: $field.is_finite().then_some($field)),+ })?,)*
                    Kind::Softmax { log: false } => Self::Softmax,
                    Kind::Softmax { log: true } => Self::LogSoftmax,
                    Kind::Custom(_) => Self::Custom(activation.name().into()),
                }
            }

            fn resolve(&self, resolver: impl Fn(&str) -> Option<AnyActivation>) -> Result<AnyActivation> {
                let absent = |name| if name == "low" { f64::NEG_INFINITY } else { f64::INFINITY };
                Ok(AnyActivation(match *self {
                    $(Self::$variant $({ $($field),+ })? => Kind::BuiltIn(Function::$variant $({ $($field: $field.unwrap_or(absent(stringify!($field)))),+ })?),)*
                    Self::Softmax => Kind::Softmax { log: false },
                    Self::LogSoftmax => Kind::Softmax { log: true },
                    Self::Custom(ref name) => {
                        return resolver(name).ok_or_else(|| FileError::UnresolvedActivation { name: name.clone() }.into());
                    }
                }))
            }
        }
    };
}
with_built_ins!(activations);

/// The activations that a reader of format version 1 knows.
const VERSION_1: &str = "identity relu leaky_relu hard_clip sigmoid tanh softplus elu selu gelu gelu_tanh silu mish sine softmax log_softmax";

/// Adds the tensors of `network`, with names that start with `prefix`.
pub(crate) fn write<T: Float>(
    network: &Network<T>,
    prefix: &str,
    writer: &mut Writer,
) -> NetworkDescription {
    for (side, scaling) in
        [("input", network.input_scaling()), ("output", network.output_scaling())]
    {
        let Some(scaling) = scaling else { continue };
        let limits =
            scaling.limits().into_iter().flat_map(|(low, high)| [("low", low), ("high", high)]);
        for (name, values) in
            [("mean", scaling.mean()), ("deviation", scaling.deviation())].into_iter().chain(limits)
        {
            writer.tensor(
                format!("{prefix}{side}.{name}"),
                &[values.len()],
                View::of_slice(values, values.len(), 1),
            );
        }
    }
    let layers = network.layers().iter().enumerate().map(|(index, layer)| {
        let (by_rows, norm) = (layer.tensors()[0].view().transposed(), layer.layer_norm());
        writer.tensor(
            format!("{prefix}layers.{index}.weight"),
            &[layer.outputs(), layer.inputs()],
            by_rows,
        );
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
        let custom = layer.activation().custom();
        if custom.is_some() || !VERSION_1.split(' ').any(|name| name == layer.activation().name()) {
            writer.require_version(2);
        }
        LayerDescription {
            parameters: custom.map(Activation::parameters).unwrap_or_default(),
            values: values_of(layer.activation()).collect(),
            activation: ActivationDescription::of(layer.activation()),
            norm_epsilon: norm.map(|norm| norm.epsilon),
            dropout: Some(layer.dropout()).filter(|&rate| rate > 0.0),
        }
    });
    NetworkDescription { layers: layers.collect() }
}

/// Reads what [`write`] wrote, through the checks of the ordinary constructors.
pub(crate) fn read<T: Float>(
    description: &NetworkDescription,
    prefix: &str,
    tensors: &mut Tensors<'_>,
    resolver: Resolver<'_>,
) -> Result<Network<T>> {
    let layers = description.layers.iter().enumerate().map(|(index, stored)| {
        let prefix = format!("{prefix}layers.{index}.");
        let mut layer: Layer<T> = tensors.linear(&prefix, stored.activation(resolver)?)?;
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
    let mut network = Network::new(layers.collect::<Result<Vec<_>>>()?)?;
    network.set_input_scaling(read_scaling(
        &format!("{prefix}input."),
        network.inputs(),
        tensors,
    )?)?;
    network.set_output_scaling(read_scaling(
        &format!("{prefix}output."),
        network.outputs(),
        tensors,
    )?)?;
    Ok(network)
}

fn read_scaling<T: Float>(
    prefix: &str,
    width: usize,
    tensors: &mut Tensors<'_>,
) -> Result<Option<Scaling<T>>> {
    let [has_mean, has_limits] =
        ["mean", "low"].map(|name| tensors.has(&format!("{prefix}{name}")));
    if !has_mean {
        return Ok(None);
    }
    let mut vector = |name| tensors.values::<T>(&format!("{prefix}{name}"), &[width]);
    let scaling = Scaling::new(&vector("mean")?, &vector("deviation")?)?;
    Ok(Some(if has_limits {
        scaling.with_limits(&vector("low")?, &vector("high")?)?
    } else {
        scaling
    }))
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
