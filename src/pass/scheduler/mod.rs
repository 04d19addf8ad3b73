//! Cutting a batch up for the caches and the threads. Nothing in here changes what is computed.
//!
//! A step has two phases. First, *blocks* of samples go forward and back, each on its own tape.
//! Then the gradient by each *piece* of the parameters is summed over the blocks.

mod lookups;
#[cfg(feature = "threads")]
mod pace;
pub(crate) mod pieces;
pub(crate) mod plan;
#[cfg(feature = "threads")]
mod queues;
pub(crate) mod thread_trial;
pub(crate) mod threads;
mod wide_input;
pub(crate) mod workspace;
