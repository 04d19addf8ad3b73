//! Inference without a heap: what generated functions call. It needs only `core`.
//!
//! `Network::to_rust_source` writes a function like this one, so there is seldom a reason to use
//! these items by hand. The [manual](crate::manual::devices) follows a model from training to firmware.
//!
//! ```
//! pub fn model(input: &[f32; 2]) -> [f32; 1] {
//!     use perceptra::embedded::{Simd, Steps, Table, Values};
//!
//!     static WEIGHTS: Table<f32, 1, 2> = Table::new([[2.0], [1.0]]);
//!     static BIAS: Table<f32, 1> = Table::new([[0.5]]);
//!
//!     struct Generated;
//!     impl Steps<[f32; 2], [f32; 1]> for Generated {
//!         const WIDEST: usize = size_of::<[f32; 2]>();
//!
//!         #[inline(always)]
//!         fn with<S: Simd>(simd: S, input: &[f32; 2]) -> [f32; 1] {
//!             Values::new(simd, input).affine(&WEIGHTS, &BIAS).relu().to_array()
//!         }
//!     }
//!     Generated::run(input)
//! }
//!
//! assert_eq!(model(&[1.0, 3.0]), [5.5]);
//! ```

#[cfg(feature = "alloc")]
mod body;
#[cfg(feature = "alloc")]
mod names;
#[cfg(feature = "alloc")]
mod quantised;
#[cfg(feature = "alloc")]
mod source;
mod values;

#[doc(no_inline)]
pub use fearless_simd::Simd;
pub use values::{Values, are_indices};

pub use crate::kernel::fixed::{Steps, table::Table};
