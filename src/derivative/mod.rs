//! Derivatives of a network's outputs: by its inputs, by its parameters, and by both.
//!
//! They need no engine of their own. A derivative along a direction is a *tangent*, which further
//! operations compute in the forward pass. The backward pass then gives its derivatives in turn.

mod differentiator;
mod jacobian_loss;
mod matrices;
mod point;
mod residuals;
mod rows;
mod targets;

pub use differentiator::Differentiator;
pub(crate) use jacobian_loss::JacobianLoss;
pub(crate) use residuals::Residuals;
pub(crate) use targets::Examples;
pub use targets::{TrainingData, WithJacobians};
