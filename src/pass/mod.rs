//! Forward and backward passes of a network, over scratch that is sized once.

mod backward;
mod block;
mod carry;
mod check;
mod custom_loss;
mod first_sums;
mod forward;
mod gradient;
mod objective;
mod pieces;
mod plan;
mod predictor;
mod request;
pub(crate) mod threads;
mod trace;
mod workspace;

pub(crate) use backward::EVALUATION_PART;
pub use check::{GradientCheck, Location, check_gradients};
pub(crate) use gradient::GradientScratch;
pub(crate) use objective::{Batch, Objective};
pub(crate) use pieces::{Piece, Pieces};
pub use predictor::Predictor;
pub(crate) use request::{Depth, Request, Seed};
pub(crate) use trace::LossTrace;
pub use trace::{LayerTrace, Trace};
pub(crate) use workspace::Workspace;
