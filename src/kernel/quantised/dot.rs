//! The integer instructions of each level.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use fearless_simd::Level;
use fearless_simd::{f32x16, i8x64, i16x32, i32x16, prelude::*};

use super::weights::{DEPTH, Step};

/// What [`add_dots`] takes from each byte. NEON multiplies only bytes of one kind, so it signs them.
#[inline(always)]
pub fn shift<S: Simd>(simd: S) -> i32 {
    match simd.level() {
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => 128,
        _ => 0,
    }
}

/// Whether the CPU has VNNI for AVX2's registers, as many without AVX-512 do. A build that is held
/// to AVX2 goes without it too.
#[inline]
pub fn has_avx_vnni() -> bool {
    #[cfg(all(target_arch = "x86_64", feature = "std", not(disable_dispatch_avx512)))]
    return std::is_x86_feature_detected!("avxvnni");
    #[allow(unreachable_code, reason = "it is reached on other targets")]
    false
}

/// Compiles `work` as a function of its own with AVX-VNNI, which the CPU must have.
#[inline(always)]
pub fn with_avx_vnni<S: Simd>(_simd: S, work: impl FnOnce()) {
    // With all the features of the AVX2 level, or its operations would not be inlined.
    #[cfg_attr(
        target_arch = "x86_64",
        target_feature(
            enable = "avxvnni,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave"
        )
    )]
    unsafe fn enabled(work: impl FnOnce()) {
        work();
    }
    #[cfg(target_arch = "x86_64")]
    assert!(_simd.level().as_avx2().is_some());
    assert!(has_avx_vnni());
    // SAFETY: just checked.
    unsafe { enabled(work) }
}

/// Adds `Σ integer (byte - shift)` over one step to each sum of a strip. Sums wrap.
///
/// `VEX` picks AVX-VNNI at the level of AVX2. It is only for work under [`with_avx_vnni`].
#[inline(always)]
#[allow(unreachable_code, unused_mut, reason = "some targets have only the last arm")]
pub fn add_dots<S: Simd, const VEX: bool>(
    sums: i32x16<S>,
    Step(weights): &Step,
    bytes: &[u8; DEPTH],
) -> i32x16<S> {
    let (simd, fours) = (sums.simd, bytes.as_chunks().0);
    let fours = [i32::from_ne_bytes(fours[0]), i32::from_ne_bytes(fours[1])];
    let mut sums = sums.to_array();
    match simd.level() {
        // SAFETY: the level proves the instruction set, and each access lies within its array.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => unsafe {
            use core::arch::x86_64::*;
            let mut sum = _mm512_loadu_si512(sums.as_ptr().cast());
            for half in 0..2 {
                let weights = _mm512_loadu_si512(weights[half].as_ptr().cast());
                sum = _mm512_dpbusd_epi32(sum, _mm512_set1_epi32(fours[half]), weights);
            }
            _mm512_storeu_si512(sums.as_mut_ptr().cast(), sum);
        },
        // SAFETY: as above, and `with_avx_vnni` has checked for that extension.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) if VEX => unsafe {
            use core::arch::x86_64::*;
            for part in 0..2 {
                let to = sums[8 * part..].as_mut_ptr().cast();
                let mut sum = _mm256_loadu_si256(to);
                for half in 0..2 {
                    let weights = _mm256_loadu_si256(weights[half][32 * part..].as_ptr().cast());
                    sum = _mm256_dpbusd_avx_epi32(sum, _mm256_set1_epi32(fours[half]), weights);
                }
                _mm256_storeu_si256(to, sum);
            }
        },
        // SAFETY: as for AVX-512.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => unsafe {
            use core::arch::x86_64::*;
            for part in 0..2 {
                // `maddubs` would saturate and the addition wrap, but for the limit on a group.
                let mut groups = _mm256_setzero_si256();
                for half in 0..2 {
                    let weights = _mm256_loadu_si256(weights[half][32 * part..].as_ptr().cast());
                    let pairs = _mm256_maddubs_epi16(_mm256_set1_epi32(fours[half]), weights);
                    groups = _mm256_add_epi16(groups, pairs);
                }
                let dots = _mm256_madd_epi16(groups, _mm256_set1_epi16(1));
                let sum = sums[8 * part..].as_mut_ptr().cast();
                _mm256_storeu_si256(sum, _mm256_add_epi32(_mm256_loadu_si256(sum), dots));
            }
        },
        // SAFETY: as above.
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => unsafe {
            use core::arch::aarch64::*;
            let signed = |four| veorq_s8(vreinterpretq_s8_s32(vdupq_n_s32(four)), vdupq_n_s8(-128));
            let (x, y) = (signed(fours[0]), signed(fours[1]));
            for part in 0..4 {
                let v = vld1q_s8(weights[0][16 * part..].as_ptr());
                let w = vld1q_s8(weights[1][16 * part..].as_ptr());
                let low = vmull_s8(vget_low_s8(v), vget_low_s8(x));
                let low = vmlal_s8(low, vget_low_s8(w), vget_low_s8(y));
                let groups = vpaddq_s16(low, vmlal_high_s8(vmull_high_s8(v, x), w, y));
                let sum = sums[4 * part..].as_mut_ptr();
                vst1q_s32(sum, vpadalq_s16(vld1q_s32(sum), groups));
            }
        },
        // WebAssembly and SSE2 have a dot product of 16-bit pairs: even bytes first, then odd ones.
        _ => {
            let mut sum = i32x16::load_array(simd, sums);
            for half in 0..2 {
                let weights: i16x32<S> = i8x64::load_array_ref(simd, &weights[half]).bitcast();
                let bytes: i16x32<S> = i32x16::splat(simd, fours[half]).bitcast();
                sum += ((weights << 8) >> 8).pairwise_dot_product(bytes & 0xff);
                sum += (weights >> 8).pairwise_dot_product((bytes >> 8) & 0xff);
            }
            return sum;
        }
    }
    i32x16::load_array(simd, sums)
}

/// Interleaves the bytes of four vectors within each 16: result `j` has their bytes `4 j` to
/// `4 j + 3`. Only AVX-512 has it.
#[inline(always)]
pub fn interleave<S: Simd>(vectors: [i8x64<S>; 4]) -> [i8x64<S>; 4] {
    match vectors[0].simd.level() {
        // SAFETY: the level proves the instruction set, and at it a vector is one register.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => unsafe {
            use core::{arch::x86_64::*, mem::transmute_copy};
            let [a, b, c, d]: [__m512i; 4] = transmute_copy(&vectors);
            let low = [_mm512_unpacklo_epi8(a, b), _mm512_unpacklo_epi8(c, d)];
            let high = [_mm512_unpackhi_epi8(a, b), _mm512_unpackhi_epi8(c, d)];
            transmute_copy(&[
                _mm512_unpacklo_epi16(low[0], low[1]),
                _mm512_unpackhi_epi16(low[0], low[1]),
                _mm512_unpacklo_epi16(high[0], high[1]),
                _mm512_unpackhi_epi16(high[0], high[1]),
            ])
        },
        _ => unreachable!("no other level uses columns"),
    }
}

/// Values from 0 to below 256, rounded down. Others give any byte.
#[inline(always)]
pub fn to_bytes<S: Simd>(values: f32x16<S>) -> [u8; 16] {
    let whole = values.to_int::<i32x16<S>>();
    match values.simd.level() {
        // SAFETY: the level proves the instruction set, and the sizes are equal.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => unsafe {
            use core::{arch::x86_64::*, mem::transmute};
            let bytes = _mm512_cvtepi32_epi8(transmute::<[i32; 16], __m512i>(whole.to_array()));
            transmute::<__m128i, [u8; 16]>(bytes)
        },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => unsafe {
            use core::{arch::x86_64::*, mem::transmute};
            let [low, high] = transmute::<[i32; 16], [__m256i; 2]>(whole.to_array());
            let words = _mm256_packs_epi32(low, high);
            let (low, high) = (_mm256_castsi256_si128(words), _mm256_extracti128_si256::<1>(words));
            // Packing works within halves of a register, which swaps the middle quarters.
            let bytes = _mm_shuffle_epi32::<0b11_01_10_00>(_mm_packus_epi16(low, high));
            transmute::<__m128i, [u8; 16]>(bytes)
        },
        _ => {
            let (low, high) = whole.split();
            let (low, high) = low.saturating_narrow(high).split();
            low.narrow(high).cast_unsigned().to_array()
        }
    }
}
