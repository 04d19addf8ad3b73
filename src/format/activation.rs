//! An activation in a file. The names here are part of the file format.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::container::Writer;
use super::stored::Resolver;
use crate::activation::{
    Activation, AnyActivation, Function, Kind, built_in::with_built_ins, fingerprint,
};
use crate::error::{FileError, Result};

/// An activation, with the options of the layer that has it, if one does.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredActivation {
    activation: ActivationDescription,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub norm_epsilon: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropout: Option<f64>,
    /// Those of a user's own activation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parameters: Vec<f64>,
    /// The fingerprint of a user's own activation, with null for a value that is not finite.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    values: Vec<Option<f64>>,
}

impl StoredActivation {
    pub fn of(activation: &AnyActivation, writer: &mut Writer) -> Self {
        let custom = activation.custom();
        if custom.is_some() || !VERSION_1.split(' ').any(|name| name == activation.name()) {
            writer.require_version(2);
        }
        Self {
            parameters: custom.map(Activation::parameters).unwrap_or_default(),
            values: values_of(activation).collect(),
            activation: ActivationDescription::of(activation),
            norm_epsilon: None,
            dropout: None,
        }
    }

    pub fn resolve(&self, resolver: Resolver<'_>) -> Result<AnyActivation> {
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
