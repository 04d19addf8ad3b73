//! The number types that networks compute in.

use nalgebra::RealField;

use crate::kernel::dispatch::Compiled;

/// `f32` or `f64`. The trait is sealed.
///
/// `f32` is about twice as fast and suits most training. `f64` suits gradient checks and precise fits.
pub trait Float: RealField + Copy + Compiled {}

impl Float for f32 {}
impl Float for f64 {}
