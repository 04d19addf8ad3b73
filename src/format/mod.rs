//! Model files.

#[cfg(feature = "onnx")]
pub mod onnx;
