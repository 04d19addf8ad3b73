//! Derivatives of a network's outputs: by its inputs, by its parameters, and by both.
//!
//! They need no engine of their own. A derivative along a direction is a *tangent*, which further
//! operations compute in the forward pass. The backward pass then gives its derivatives in turn.

mod condition_loss;
mod conditions;
mod differentiator;
#[cfg(feature = "physics")]
mod equations;
mod matrices;
mod partial;
mod point;
mod residuals;
mod rows;
mod streams;
mod targets;

pub(crate) use condition_loss::ConditionLoss;
pub(crate) use conditions::Examples;
pub use conditions::TrainingData;
pub use differentiator::Differentiator;
#[cfg(feature = "physics")]
pub use equations::{Equation, Equations, ResidualValues};
pub use partial::Derivative;
pub(crate) use residuals::Residuals;
pub use targets::WithJacobians;
