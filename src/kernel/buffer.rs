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
        let mut copy = Self::zeros(self.len());
        copy.copy_from_slice(self);
        copy
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} values)", self.len())
    }
}
