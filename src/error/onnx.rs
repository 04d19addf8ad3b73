//! What can be wrong with an ONNX model.

use alloc::{string::String, vec::Vec};

/// What is wrong with an ONNX model. A node without a name is called `#3`, by its place from 0.
///
/// ```
/// use perceptra::format::onnx::OnnxError;
/// use perceptra::prelude::*;
///
/// let error = Network::<f32>::from_onnx(b"not a model").unwrap_err();
/// assert!(matches!(error, Error::Onnx(OnnxError::Malformed { .. })));
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum OnnxError {
    /// The bytes are cut short, damaged, or of another format.
    #[error("not a valid ONNX model: {reason}")]
    Malformed { reason: String },

    /// The model's operators may mean something that this crate does not know of.
    #[error("the model uses opset {version}, but only 1 to {newest} are known")]
    UnknownOpset { version: i64, newest: i64 },

    /// The caller names a tensor that the graph does not have.
    #[error("the graph has no tensor called {name:?}; its outputs are {outputs:?}")]
    NoSuchTensor { name: String, outputs: Vec<String> },

    /// The wanted tensor is a constant. `inputs` are fixed, or give it only their shapes.
    #[error(
        "{output:?} is a constant: it reads no values of the inputs {inputs:?}; the graph's outputs are {outputs:?}"
    )]
    InputCount { output: String, inputs: Vec<String>, outputs: Vec<String> },

    /// An input, output or stored tensor has a type, shape or size that cannot be used.
    #[error("tensor {tensor:?} {problem}")]
    InvalidTensor { tensor: String, problem: &'static str },

    /// A tensor's values are in another file, which may not or cannot be read.
    #[error("the data of tensor {tensor:?} is in {location:?}, which {problem}")]
    ExternalData { tensor: String, location: String, problem: &'static str },

    /// An operator has no place in a dense network.
    #[error("node {node:?} ({operator}) has an operator that is not supported")]
    UnsupportedOperator { node: String, operator: String },

    /// An attribute is unknown, or has a type or value that cannot be honoured.
    #[error("node {node:?} ({operator}) has an attribute {attribute:?} that cannot be honoured")]
    UnsupportedAttribute { node: String, operator: String, attribute: String },

    /// Two paths meet in a way that no part of a network does, such as their maximum.
    #[error(
        "node {node:?} ({operator}) joins branches other than by adding, multiplying or concatenating them"
    )]
    Branch { node: String, operator: String },

    /// A known operator is used in a way that a network cannot reproduce.
    #[error("node {node:?} ({operator}) cannot be imported: it {problem}")]
    UnsupportedUse { node: String, operator: String, problem: &'static str },

    /// A node breaks its operator's specification.
    #[error("node {node:?} ({operator}) is invalid: it {problem}")]
    InvalidNode { node: String, operator: String, problem: &'static str },

    /// A user's own activation has no ONNX form.
    #[error("layer {layer} cannot be exported: its activation {name:?} is not built in")]
    CustomActivation { layer: usize, name: String },
}
