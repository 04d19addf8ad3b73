//! What can be wrong with an ONNX model.

/// What is wrong with an ONNX model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OnnxError {}
