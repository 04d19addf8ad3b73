//! Derivatives of a network's outputs: by its inputs, by its parameters, and by both.

mod differentiator;
mod mismatch;
mod network;
mod residuals;
mod rows;
mod tape;
mod targets;
mod units;

pub use differentiator::Differentiator;
pub(crate) use mismatch::{Destination, Mismatch};
pub(crate) use residuals::Residuals;
pub(crate) use targets::Examples;
pub use targets::{TrainingData, WithJacobians};
