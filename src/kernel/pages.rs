//! Hints to Linux about memory that is about to be written. A fault for each small page would be
//! most of the time of loading a model.

/// The size of a huge page, on the usual CPUs.
pub const HUGE: usize = 2 << 20;

/// Whether the hints do anything on this target.
pub const HEEDED: bool = cfg!(all(feature = "std", target_os = "linux"));

#[derive(Clone, Copy)]
pub enum Hint {
    /// Use huge pages where they fit whole.
    Huge,
    /// Provide all pages in one call.
    Populate,
}

#[cfg(all(feature = "std", target_os = "linux"))]
pub fn advise<T>(memory: &[T], hint: Hint) {
    // Each is a multiple of every usual page size.
    let (advice, grain) = match hint {
        Hint::Huge => (libc::MADV_HUGEPAGE, HUGE),
        Hint::Populate => (libc::MADV_POPULATE_WRITE, 64 << 10),
    };
    let skip = memory.as_ptr().addr().wrapping_neg() % grain;
    let bytes = size_of_val(memory).saturating_sub(skip) / grain * grain;
    if bytes > 0 {
        // SAFETY: the pages lie within the slice, and the advice changes no contents. It is only a
        // hint, so its failure does not matter.
        unsafe { libc::madvise(memory.as_ptr().byte_add(skip).cast_mut().cast(), bytes, advice) };
    }
}

#[cfg(not(all(feature = "std", target_os = "linux")))]
pub fn advise<T>(_memory: &[T], _hint: Hint) {}
