//! Loads, stores and masks for the widest vector of a SIMD level.

use fearless_simd::{Level, SimdFloatElement, prelude::*};

use super::element::Element;

pub type Vector<S, T> = <T as SimdFloatElement>::Native<S>;
pub type Mask<S, T> = <Vector<S, T> as SimdBase<S>>::Mask;

/// The most lanes in any vector.
pub const MAX_LANES: usize = 16;

#[inline(always)]
pub const fn lanes<S: Simd, T: Element>() -> usize {
    Vector::<S, T>::LEN
}

/// Vector registers that the level has. WebAssembly is compiled for an unknown CPU, so it gets the smaller count.
#[inline(always)]
pub const fn registers<S: Simd>() -> usize {
    if lanes::<S, f32>() == 16 || cfg!(target_arch = "aarch64") { 32 } else { 16 }
}

#[inline(always)]
pub fn splat<S: Simd, T: Element>(simd: S, value: T) -> Vector<S, T> {
    Vector::<S, T>::splat(simd, value)
}

/// The vector that starts at `values[at]`.
#[inline(always)]
pub fn load<S: Simd, T: Element>(simd: S, values: &[T], at: usize) -> Vector<S, T> {
    Vector::<S, T>::from_slice(simd, &values[at..][..lanes::<S, T>()])
}

#[inline(always)]
pub fn store<S: Simd, T: Element>(vector: Vector<S, T>, values: &mut [T], at: usize) {
    vector.store_slice(&mut values[at..][..lanes::<S, T>()]);
}

/// # Safety
/// A whole vector must be readable at `from`.
#[inline(always)]
pub unsafe fn read<S: Simd, T: Element>(simd: S, from: *const T) -> Vector<S, T> {
    // SAFETY: the caller's promise.
    Vector::<S, T>::from_slice(simd, unsafe { core::slice::from_raw_parts(from, lanes::<S, T>()) })
}

/// # Safety
/// A whole vector must be writable at `to`.
#[inline(always)]
pub unsafe fn write<S: Simd, T: Element>(vector: Vector<S, T>, to: *mut T) {
    // SAFETY: the caller's promise.
    vector.store_slice(unsafe { core::slice::from_raw_parts_mut(to, lanes::<S, T>()) });
}

/// The mask of the first `count` lanes; all of them if there are fewer.
#[inline(always)]
pub fn first_lanes<S: Simd, T: Element>(simd: S, count: usize) -> Mask<S, T> {
    Mask::<S, T>::from_bitmask(simd, !(u64::MAX << count.min(MAX_LANES)))
}

/// `vector` with zeros from lane `count` on.
#[inline(always)]
pub fn keep_first<S: Simd, T: Element>(vector: Vector<S, T>, count: usize) -> Vector<S, T> {
    let simd = vector.token();
    first_lanes::<S, T>(simd, count).select(vector, splat(simd, T::ZERO))
}

/// `vector` with zeros for its subnormal values.
#[inline(always)]
pub fn flush<S: Simd, T: Element>(vector: Vector<S, T>) -> Vector<S, T> {
    let zero = splat(vector.token(), T::ZERO);
    let exponent = vector.to_bits() & splat(vector.token(), T::INFINITY).to_bits();
    exponent.simd_ne(zero.to_bits()).select(vector, zero)
}

/// A number that, added and then taken away, rounds to a multiple of [`Element::TINY`]. The result
/// is zero or far from subnormal, and `f32` values above 1e-16 do not change.
#[inline(always)]
pub fn coarsener<T: Element>() -> T {
    T::of(T::TINY.as_double() * 1.5 / T::PRECISION)
}

/// `a b`, rounded by the [`coarsener`].
#[inline(always)]
pub fn coarse_product<S: Simd, T: Element>(a: Vector<S, T>, b: Vector<S, T>) -> Vector<S, T> {
    a.mul_add(b, coarsener::<T>()) - coarsener::<T>()
}

/// On x86, `max` and `min` are single instructions that return their second operand if either
/// is NaN. Elsewhere, and at the scalar level, they promise nothing. The tests check NaN at every level.
#[inline(always)]
fn keeps_second<S: Simd>(simd: S) -> bool {
    cfg!(target_arch = "x86_64") && !matches!(simd.level(), Level::Fallback(_))
}

/// The larger of `vector` and `floor`. NaN stays.
#[inline(always)]
pub fn at_least<S: Simd, T: Element>(vector: Vector<S, T>, floor: Vector<S, T>) -> Vector<S, T> {
    if keeps_second(vector.token()) {
        floor.max(vector)
    } else {
        vector.simd_lt(floor).select(floor, vector)
    }
}

/// The smaller of `vector` and `ceiling`. NaN stays.
#[inline(always)]
pub fn at_most<S: Simd, T: Element>(vector: Vector<S, T>, ceiling: Vector<S, T>) -> Vector<S, T> {
    if keeps_second(vector.token()) {
        ceiling.min(vector)
    } else {
        vector.simd_gt(ceiling).select(ceiling, vector)
    }
}

/// Up to one vector from the start of `values`, filled up with zeros.
#[inline(always)]
pub fn load_partial<S: Simd, T: Element>(simd: S, values: &[T]) -> Vector<S, T> {
    let count = values.len().min(lanes::<S, T>());
    let mut vector = splat(simd, T::ZERO);
    match simd.level() {
        // SAFETY: the level proves the instruction set, the mask covers only `values`, and
        // masked-off lanes are not accessed. The vector is as wide as the register.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => unsafe {
            use core::arch::x86_64::*;
            let words = !(u32::MAX << (count * size_of::<T>() / 4)) as u16;
            let loaded = _mm512_maskz_loadu_ps(words, values.as_ptr().cast());
            _mm512_storeu_ps(vector.as_mut_slice().as_mut_ptr().cast(), loaded);
        },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => unsafe {
            use core::arch::x86_64::*;
            let words = _mm256_set1_epi32((count * size_of::<T>() / 4) as i32);
            let mask = _mm256_cmpgt_epi32(words, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
            let loaded = _mm256_maskload_ps(values.as_ptr().cast(), mask);
            _mm256_storeu_ps(vector.as_mut_slice().as_mut_ptr().cast(), loaded);
        },
        _ => copy_lanes::<S, T>(&values[..count], vector.as_mut_slice()),
    }
    vector
}

/// Writes as many lanes as `values` has room for.
#[inline(always)]
pub fn store_partial<S: Simd, T: Element>(vector: Vector<S, T>, values: &mut [T]) {
    match vector.token().level() {
        // SAFETY: as in `load_partial`. AVX2's masked store is left out: it is slow on AMD.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => unsafe {
            use core::arch::x86_64::*;
            let words = !(u32::MAX << (size_of_val(values) / 4).min(16)) as u16;
            let register = _mm512_loadu_ps(vector.as_slice().as_ptr().cast());
            _mm512_mask_storeu_ps(values.as_mut_ptr().cast(), words, register);
        },
        _ if values.len() >= lanes::<S, T>() => store::<S, T>(vector, values, 0),
        _ => copy_lanes::<S, T>(vector.as_slice(), values),
    }
}

/// The fixed trip count keeps the compiler from calling `memcpy` for a few values.
#[inline(always)]
fn copy_lanes<S: Simd, T: Element>(from: &[T], to: &mut [T]) {
    for lane in 0..lanes::<S, T>() {
        if let (Some(from), Some(to)) = (from.get(lane), to.get_mut(lane)) {
            *to = *from;
        }
    }
}

/// Combines the lanes of each of the first `count` vectors, a power of two, by the same tree. The
/// results fill the returned lanes in order.
#[inline(always)]
pub fn reduce_each<S: Simd, T: Element>(
    mut vectors: [Vector<S, T>; MAX_LANES],
    count: usize,
    combine: impl Fn(Vector<S, T>, Vector<S, T>) -> Vector<S, T>,
) -> [Vector<S, T>; MAX_LANES] {
    for round in 0..lanes::<S, T>().ilog2() {
        let left = (count >> round).max(1);
        for pair in 0..left.div_ceil(2) {
            let (even, odd) = vectors[2 * pair].deinterleave(vectors[(2 * pair + 1).min(left - 1)]);
            vectors[pair] = combine(even, odd);
        }
    }
    vectors
}

/// Where each vector of a column of `rows` values starts.
#[inline(always)]
pub fn starts<S: Simd, T: Element>(rows: usize) -> impl Iterator<Item = usize> {
    (0..rows.div_ceil(lanes::<S, T>())).map(|index| index * lanes::<S, T>())
}

/// Compiles `work` as a function of its own with the level's instructions. That keeps register
/// allocation simple in hot loops, and stack frames small in debug builds.
#[inline(never)]
pub fn outlined<S: Simd, R>(simd: S, work: impl FnOnce() -> R) -> R {
    simd.vectorize(work)
}

/// A hint that never faults, whatever the address.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch accesses nothing.
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

/// Like [`prefetch`], and takes the line from any other core that has it.
#[inline(always)]
pub fn prefetch_to_write<S: Simd, T>(_simd: S, _address: *const T) {
    #[cfg(target_arch = "x86_64")]
    if _simd.level().as_avx2().is_some() {
        // SAFETY: every CPU with AVX2 runs or ignores this instruction, which accesses nothing.
        unsafe {
            core::arch::asm!("prefetchw [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
        }
    }
}
