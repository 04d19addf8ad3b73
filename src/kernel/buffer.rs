//! Zeroed storage that starts on a cache line.

use alloc::{vec, vec::Vec};
use core::{
    fmt,
    ops::{Deref, DerefMut},
    ptr::NonNull,
};

use super::element::{Element, LINE_BYTES};
use super::panel::{Panel, PanelMut};

/// A slice aligned to a cache line.
pub struct Buffer<T> {
    values: NonNull<[T]>,
    /// Keeps the values alive. They are never accessed through it.
    _storage: Vec<T>,
}

// SAFETY: a buffer is the only way to its values, as a `Vec` is.
unsafe impl<T: Send> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Buffer<T> {}

impl<T: Element> Buffer<T> {
    /// It skips to a line inside an ordinary allocation, since allocators serve over-aligned
    /// requests on a slow path.
    pub fn zeros(len: usize) -> Self {
        if len == 0 {
            return Self::default();
        }
        let mut storage = vec![T::ZERO; len.saturating_add(T::LINE - 1)];
        let start = storage.as_ptr().addr().wrapping_neg() % LINE_BYTES / size_of::<T>();
        Self { values: NonNull::from(&mut storage[start..start + len]), _storage: storage }
    }

    /// Makes room for `len` values. The contents are lost if it has to grow.
    #[inline(always)]
    pub fn reserve(&mut self, len: usize) {
        if self.len() < len {
            self.grow(len);
        }
    }

    pub fn zeroed(&mut self, len: usize) -> &mut [T] {
        self.reserve(len);
        self[..len].fill(T::ZERO);
        &mut self[..len]
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        *self = Self::zeros(len);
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
        Self { values: NonNull::slice_from_raw_parts(NonNull::dangling(), 0), _storage: Vec::new() }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the storage keeps the values alive, and they were all written.
        unsafe { self.values.as_ref() }
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { self.values.as_mut() }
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
