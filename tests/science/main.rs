//! Derivatives of networks, and the methods that fit them precisely.

#[path = "../support/mod.rs"]
mod support;

mod derivatives;
mod pytorch;
