//! Model files: the crate's own, PyTorch's `state_dict`, and ONNX.
//!
//! [`Network`](crate::Network) and [`Checkpoint`](crate::Checkpoint) have methods to save and
//! load themselves. This module holds what goes beyond them.

mod activation;
#[cfg(feature = "archives")]
mod archive;
mod checkpoint;
pub(crate) mod container;
#[cfg(feature = "std")]
pub(crate) mod disk;
mod left_out;
pub(crate) mod network;
#[cfg(feature = "onnx")]
pub mod onnx;
mod quantised;
mod safetensors;
mod scaling;
#[cfg(feature = "serde")]
mod serde;
mod signature;
pub(crate) mod source;
mod state_dict;
pub(crate) mod stored;
mod tensor;
mod wiring;

pub use state_dict::StateDict;
pub use stored::{Loader, Stored};

pub use crate::error::{FileError, FileFormat};
