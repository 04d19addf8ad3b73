//! One sample through layers whose sizes the compiler knows, with no heap.
//!
//! The formulas are those of the rest of the kernel. Only the storage differs, since flash has no
//! room for padded columns, and so do the loops over it.

pub mod affine;
pub mod table;

use fearless_simd::{Level, prelude::*};

use super::level::baseline;
use super::vector::outlined;

/// The body of a generated function. It is a trait because a closure cannot be generic.
pub trait Steps<Input, Output> {
    /// The bytes in the longest sample or layer. It only guides the choice of instructions.
    const WIDEST: usize;
    /// Whether the work is so light that looking for wider instructions would not pay.
    const LIGHT: bool = false;

    /// Does the work with the instructions of `simd`. It must be `#[inline(always)]` to get them.
    fn with<S: Simd>(simd: S, input: &Input) -> Output;

    /// Does the work with the instructions that suit it.
    #[inline(always)]
    fn run(input: &Input) -> Output {
        if Self::LIGHT {
            return Self::with(baseline(), input);
        }
        macro_rules! at {
            ($simd:expr) => {{
                let simd = $simd;
                outlined(
                    simd,
                    #[inline(always)]
                    move || Self::with(simd, input),
                )
            }};
        }
        #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
        let level = Level::try_detect().unwrap_or(Level::baseline());
        // Vectors twice as wide as any layer would only load more and straddle more cache lines.
        #[cfg(all(target_arch = "x86_64", not(disable_dispatch_avx512)))]
        if const { Self::WIDEST > 32 }
            && let Some(avx512) = level.as_avx512()
        {
            return at!(avx512);
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = level.as_avx2() {
            return at!(avx2);
        }
        at!(baseline())
    }
}
