//! Zeroed storage that starts on a cache line.

use alloc::{vec, vec::Vec};
use core::{
    fmt,
    ops::{Deref, DerefMut},
};

use super::element::{Element, LINE_BYTES};
use super::panel::{Panel, PanelMut};

#[cfg(all(feature = "std", target_os = "linux"))]
const HUGE_PAGE: usize = 2 << 20;
#[cfg(all(feature = "std", target_os = "linux"))]
const SMALL_PAGE: usize = 4 << 10;

/// A slice aligned to a cache line. It skips to the line inside an ordinary allocation, since
/// allocators serve over-aligned requests on a slow path.
pub struct Buffer<T> {
    /// Only its capacity counts. The `len` values from `start` on are within it, and initialised.
    storage: Vec<T>,
    start: usize,
    len: usize,
}

impl<T: Element> Buffer<T> {
    pub fn zeros(len: usize) -> Self {
        if len == 0 {
            return Self::default();
        }
        let storage = vec![T::ZERO; len.saturating_add(T::LINE - 1)];
        let start = storage.as_ptr().addr().wrapping_neg() % LINE_BYTES / size_of::<T>();
        Self { storage, start, len }
    }

    /// Like [`zeros`](Self::zeros), but Linux is asked for all the pages at once, and for huge ones
    /// where they are at least half used. Page faults would be most of the time of loading a model.
    pub fn lasting(len: usize) -> Self {
        #[cfg(all(feature = "std", target_os = "linux"))]
        if len >= 16 * SMALL_PAGE / size_of::<T>() {
            let is_huge = len >= HUGE_PAGE / 2 / size_of::<T>();
            let (bytes, advice) = if is_huge {
                (HUGE_PAGE, libc::MADV_HUGEPAGE)
            } else {
                (SMALL_PAGE, libc::MADV_POPULATE_WRITE)
            };
            let page = bytes / size_of::<T>();
            let mut storage: Vec<T> = Vec::with_capacity(len.next_multiple_of(page) + page);
            let start = storage.as_ptr().addr().wrapping_neg() % bytes / size_of::<T>();
            // SAFETY: the pages lie within the allocation, and the advice changes no contents. It
            // is only a hint, so its failure does not matter. The values are written here.
            unsafe {
                let first = storage.as_mut_ptr().add(start);
                libc::madvise(first.cast(), len.next_multiple_of(page) * size_of::<T>(), advice);
                first.write_bytes(0, len);
            }
            return Self { storage, start, len };
        }
        Self::zeros(len)
    }

    /// Makes room for `len` values. The contents are lost if it has to grow.
    pub fn reserve(&mut self, len: usize) {
        if self.len() < len {
            *self = Self::zeros(len);
        }
    }

    #[inline(always)]
    pub fn panel(&self, rows: usize, columns: usize) -> Panel<'_, T> {
        Panel::packed(self, rows, columns)
    }

    #[inline(always)]
    pub fn panel_mut(&mut self, rows: usize, columns: usize) -> PanelMut<'_, T> {
        PanelMut::packed(self, rows, columns)
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self { storage: Vec::new(), start: 0, len: 0 }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: these values are initialised, and the storage is never resized.
        unsafe { core::slice::from_raw_parts(self.storage.as_ptr().add(self.start), self.len) }
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe {
            core::slice::from_raw_parts_mut(self.storage.as_mut_ptr().add(self.start), self.len)
        }
    }
}

impl<T: Element> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::lasting(self.len());
        copy.copy_from_slice(self);
        copy
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} values)", self.len())
    }
}
