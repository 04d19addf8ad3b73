//! The SIMD level that every CPU of the target has, so that it needs no detection.

pub use target::{Baseline, baseline};

#[cfg(all(any(target_arch = "x86", target_arch = "x86_64"), target_feature = "sse2"))]
mod target {
    pub type Baseline = fearless_simd::x86::Sse2;

    #[inline(always)]
    pub fn baseline() -> Baseline {
        fearless_simd::Level::baseline().as_sse2().expect("the target has SSE2")
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod target {
    pub type Baseline = fearless_simd::aarch64::Neon;

    #[inline(always)]
    pub fn baseline() -> Baseline {
        fearless_simd::Level::baseline().as_neon().expect("the target has NEON")
    }
}

#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
mod target {
    pub type Baseline = fearless_simd::wasm32::WasmSimd128;

    #[inline(always)]
    pub fn baseline() -> Baseline {
        fearless_simd::Level::baseline().as_wasm_simd128().expect("the target has SIMD")
    }
}

#[cfg(not(any(
    all(any(target_arch = "x86", target_arch = "x86_64"), target_feature = "sse2"),
    all(target_arch = "aarch64", target_feature = "neon"),
    all(target_arch = "wasm32", target_feature = "simd128"),
)))]
mod target {
    pub type Baseline = fearless_simd::Fallback;

    #[inline(always)]
    pub fn baseline() -> Baseline {
        Baseline::new()
    }
}
