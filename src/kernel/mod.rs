//! SIMD arithmetic over padded columns. It knows nothing of networks or datasets.
//!
//! Each routine is written once, generic over the number type and the SIMD level. Everything that
//! touches vectors is inlined into a function that has the level's instructions enabled; a closure
//! that was not would lose them, so the loops are plain index loops.
#![allow(unsafe_code, reason = "inner loops use pointers that were checked once, outside them")]
#![allow(clippy::needless_range_loop, reason = "index loops unroll into registers")]
#![cfg_attr(not(feature = "alloc"), allow(dead_code, reason = "most callers need an allocator"))]

pub mod curvature;
pub mod dot;
pub mod dropout;
pub mod element;
pub mod fixed;
pub mod function;
mod level;
pub mod loss;
mod math;
pub mod norm;
pub mod pairs;
pub mod panel;
pub mod product;
pub mod scalar;
pub mod softmax;
mod sweep;
pub mod transfer;
mod transpose;
pub mod update;
pub mod vector;
pub mod view;

#[cfg(feature = "alloc")]
pub mod buffer;
#[cfg(feature = "alloc")]
pub mod chain;
#[cfg(feature = "threads")]
pub mod crew;
#[cfg(feature = "alloc")]
pub mod dispatch;
#[cfg(feature = "alloc")]
mod pages;
#[cfg(feature = "alloc")]
pub mod parameters;
#[cfg(feature = "alloc")]
pub mod stage;
#[cfg(all(test, feature = "std"))]
mod tests;
