//! Zeroed storage that starts on a cache line.

use alloc::{vec, vec::Vec};
use core::{
    fmt,
    ops::{Deref, DerefMut},
};

use super::element::{Element, LINE_BYTES};
use super::panel::{Panel, PanelMut};

/// A slice aligned to a cache line. It skips to the line inside an ordinary allocation, since
/// allocators serve over-aligned requests on a slow path.
pub struct Buffer<T> {
    storage: Vec<T>,
    /// Never more than `storage.len()`.
    start: usize,
}

impl<T: Element> Buffer<T> {
    pub fn zeros(len: usize) -> Self {
        if len == 0 {
            return Self::default();
        }
        let mut storage = vec![T::ZERO; len.saturating_add(T::LINE - 1)];
        let start = storage.as_ptr().addr().wrapping_neg() % LINE_BYTES / size_of::<T>();
        storage.truncate(start + len);
        Self { storage, start }
    }

    /// Like [`zeros`](Self::zeros), for values that are about to be written. Linux is asked for
    /// the pages in one call, since a fault for each would be most of the time of loading a model.
    pub fn lasting(len: usize) -> Self {
        let buffer = Self::zeros(len);
        #[cfg(all(feature = "std", target_os = "linux"))]
        {
            // A multiple of every usual page size.
            const GRAIN: usize = 64 << 10;
            let skip = buffer.as_ptr().addr().wrapping_neg() % GRAIN;
            let bytes = size_of_val(&*buffer).saturating_sub(skip) / GRAIN * GRAIN;
            for (advice, least) in
                [(libc::MADV_HUGEPAGE, 2 << 20), (libc::MADV_POPULATE_WRITE, GRAIN)]
            {
                if bytes >= least {
                    // SAFETY: the pages lie within the buffer, and the advice changes no contents.
                    // It is only a hint, so its failure does not matter.
                    unsafe {
                        libc::madvise(
                            buffer.as_ptr().byte_add(skip).cast_mut().cast(),
                            bytes,
                            advice,
                        )
                    };
                }
            }
        }
        buffer
    }

    /// Makes room for `len` values. The contents are lost if it has to grow.
    #[inline]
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
        Self { storage: Vec::new(), start: 0 }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: `start` is within the storage, which is never resized.
        unsafe { self.storage.get_unchecked(self.start..) }
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { self.storage.get_unchecked_mut(self.start..) }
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
