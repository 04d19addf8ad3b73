//! `W x + b` with 8-bit weights, in the same bits on every CPU.
//!
//! Each sample is rounded to bytes on a grid of its own, `x ≈ step (byte - zero)`, and each output
//! has a scale, `w ≈ scale integer`. So
//!
//! ```text
//! y = (Σ integer byte - zero Σ integer) scale step + b
//! ```
//!
//! The bracket is exact, so the order of its terms is free. `weights.rs` has the limits that keep
//! it so. No step in floating point is a fused multiply-add or a sum over a level's lanes.

#[cfg(feature = "alloc")]
mod dot;
pub mod fixed;
mod grid;
#[cfg(feature = "alloc")]
pub mod plain;
#[cfg(feature = "alloc")]
pub mod product;
#[cfg(feature = "alloc")]
pub mod rounded;
#[cfg(feature = "alloc")]
pub mod skipping;
#[cfg(all(test, feature = "std"))]
mod tests;
#[cfg(feature = "alloc")]
pub mod weights;

/// The scalar level. It has four lanes and no fused multiply-add on every target, so the kernel's
/// formulas give the same bits with it everywhere.
pub const PLAIN: fearless_simd::Fallback = fearless_simd::Fallback::new();
