//! Forward and backward passes of a network, over scratch that is sized once.

mod backward;
mod block;
mod check;
mod custom_loss;
mod forward;
mod objective;
mod pieces;
mod plan;
mod predictor;
#[cfg(all(test, feature = "std"))]
mod tests;
pub(crate) mod threads;
mod trace;
mod workspace;

pub(crate) use backward::EVALUATION_PART;
pub use check::{GradientCheck, Location, check_gradients};
pub(crate) use objective::{Batch, Objective};
pub(crate) use pieces::{Piece, Pieces};
pub use predictor::Predictor;
pub(crate) use trace::LossTrace;
pub use trace::{LayerTrace, Trace};
pub(crate) use workspace::{Depth, GradientScratch, Request, Seed, Workspace};
