//! Hints to Linux about memory that is about to be written. A fault for each small page would be
//! most of the time of loading a model.

/// The size of a huge page, on the usual CPUs.
pub const HUGE: usize = size_of::<HugePage>();
/// A multiple of every usual size of a small page.
pub const GRAIN: usize = 64 << 10;

#[repr(align(0x20_0000))]
pub struct HugePage(#[allow(dead_code, reason = "it only has a size")] u8);

/// Whether the hints do anything on this target.
#[cfg(feature = "files")]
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
    let (advice, grain) = match hint {
        Hint::Huge => (libc::MADV_HUGEPAGE, HUGE),
        Hint::Populate => (libc::MADV_POPULATE_WRITE, GRAIN),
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
