//! Derivatives of networks, and the methods that fit them precisely.

#[path = "../support/counting.rs"]
mod counting;
#[path = "../support/mod.rs"]
mod support;

mod derivatives;
mod equations;
mod fitting;
mod jacobian_targets;
mod memory;
mod pytorch;
mod resuming;
