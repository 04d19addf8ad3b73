//! ONNX import and export.

pub use crate::error::OnnxError;
