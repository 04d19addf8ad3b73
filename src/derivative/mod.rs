//! Derivatives of a network's outputs: by its inputs, by its parameters, and by both.

mod differentiator;
mod network;
mod rows;
mod tape;
mod units;

pub use differentiator::Differentiator;
