//! The SIMD levels that the kernel is compiled for.

/// The level that every CPU of the target has, so that it needs no detection.
pub use target::{Baseline, baseline};

/// A level that this CPU can run. SSE4.2 adds nothing that the kernel needs, so it counts as SSE2.
#[derive(Clone, Copy, Debug)]
pub enum Level {
    #[cfg(all(any(target_arch = "x86", target_arch = "x86_64"), not(disable_dispatch_avx512)))]
    Avx512(fearless_simd::x86::Avx512),
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    Avx2(fearless_simd::x86::Avx2),
    Baseline(Baseline),
}

impl Level {
    /// The levels of this CPU, the best first.
    #[inline]
    pub fn available() -> impl Iterator<Item = Self> {
        let _best = fearless_simd::Level::try_detect().unwrap_or(fearless_simd::Level::baseline());
        [
            #[cfg(all(
                any(target_arch = "x86", target_arch = "x86_64"),
                not(disable_dispatch_avx512)
            ))]
            _best.as_avx512().map(Self::Avx512),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            _best.as_avx2().map(Self::Avx2),
            Some(Self::Baseline(baseline())),
        ]
        .into_iter()
        .flatten()
    }

    #[inline]
    pub fn best() -> Self {
        #[cfg(all(test, feature = "std"))]
        if let Some(level) = FORCED.get() {
            return level;
        }
        Self::available().next().unwrap_or(Self::Baseline(baseline()))
    }
}

/// Evaluates an expression with the instructions of a [`Level`], whose token it is given.
macro_rules! at_level {
    ($level:expr, |$simd:ident| $body:expr) => {{
        use $crate::kernel::level::Level;
        match $level {
            #[cfg(all(
                any(target_arch = "x86", target_arch = "x86_64"),
                not(disable_dispatch_avx512)
            ))]
            Level::Avx512($simd) => fearless_simd::Simd::vectorize(
                $simd,
                #[inline(always)]
                move || $body,
            ),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx2($simd) => fearless_simd::Simd::vectorize(
                $simd,
                #[inline(always)]
                move || $body,
            ),
            Level::Baseline($simd) => $crate::kernel::vector::outlined(
                $simd,
                #[inline(always)]
                move || $body,
            ),
        }
    }};
}
pub(crate) use at_level;

#[cfg(all(test, feature = "std"))]
std::thread_local! {
    static FORCED: core::cell::Cell<Option<Level>> = const { core::cell::Cell::new(None) };
}

/// Runs `test` once at each level, as if the CPU had no better one.
#[cfg(all(test, feature = "std"))]
pub fn at_each_level(mut test: impl FnMut(Level)) {
    for level in Level::available() {
        FORCED.set(Some(level));
        test(level);
    }
    FORCED.set(None);
}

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
