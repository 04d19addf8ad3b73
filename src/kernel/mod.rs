//! SIMD arithmetic over matrices: the three products, sweeps and elementary functions.
//!
//! Padding, strides, transposed storage and thresholds stay in here.
//!
//! Each routine is written once, generic over the number type and the SIMD level. Everything that
//! touches vectors is inlined into a function that has the level's instructions enabled; a closure
//! that was not would lose them, so the loops are plain index loops.
#![allow(unsafe_code, reason = "inner loops use pointers that were checked once, outside them")]
#![allow(clippy::needless_range_loop, reason = "index loops unroll into registers")]
#![cfg_attr(not(feature = "alloc"), allow(unused, reason = "most callers need an allocator"))]

pub mod cross_entropy;
pub mod dot;
pub mod dropout;
pub mod element;
pub mod fixed;
pub mod lanes;
pub mod level;
mod math;
pub mod norm;
pub mod pairs;
pub mod panel;
pub mod product;
pub mod quantised;
pub mod reduce;
pub mod scale;
pub mod score;
pub mod softmax;
pub mod sweep;
pub mod thresholds;
pub mod transfer;
mod transpose;
pub mod update;
pub mod vector;
pub mod view;

#[cfg(feature = "alloc")]
pub mod affine;
#[cfg(feature = "alloc")]
pub mod buffer;
#[cfg(feature = "alloc")]
pub mod chain;
#[cfg(feature = "alloc")]
pub mod dispatch;
#[cfg(feature = "alloc")]
pub mod gradient;
#[cfg(feature = "threads")]
pub mod helpers;
#[cfg(feature = "alloc")]
pub mod matrix;
#[cfg(feature = "alloc")]
pub mod sparse;
#[cfg(feature = "alloc")]
pub mod tensor;
#[cfg(all(test, feature = "std"))]
mod tests;
#[cfg(feature = "alloc")]
pub mod transposed;
