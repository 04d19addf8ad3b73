//! Zeroed storage that starts on a cache line.

use alloc::{sync::Arc, vec, vec::Vec};
use core::{
    cell::{Cell, OnceCell},
    fmt,
    mem::MaybeUninit,
    ops::{Deref, DerefMut},
    ptr::NonNull,
};

use super::element::{Element, LINE_BYTES};
use super::pages::{self, Hint, HugePage};
use super::panel::{Panel, PanelMut};

/// A slice aligned to a cache line.
pub struct Buffer<T> {
    /// No other buffer overlaps them.
    values: NonNull<[T]>,
    _owner: Owner<T>,
}

// SAFETY: a buffer is the only way to its values, as a `Vec` is.
unsafe impl<T: Send> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Buffer<T> {}

/// Keeps an allocation alive. Its contents are never accessed through the `Vec`.
#[allow(dead_code, reason = "the fields are only dropped")]
enum Owner<T> {
    Alone(Vec<T>),
    Shared(Arc<Vec<HugePage>>),
}

/// Huge pages for the layers of one model, which are too small to fill such a page each. They are
/// allocated for the first of their buffers and freed with the last. By default there are none.
#[derive(Default)]
pub struct Arena {
    pages: usize,
    storage: OnceCell<(NonNull<u8>, Arc<Vec<HugePage>>)>,
    used: Cell<usize>,
}

impl Arena {
    /// An arena for a model of about `bytes`. Large layers do not need it, so it stays small.
    #[cfg(feature = "files")]
    pub fn for_bytes(bytes: u64) -> Self {
        let nearest = (bytes / (pages::HUGE as u64 / 2)).div_ceil(2).min(4);
        Self { pages: if pages::HEEDED { nearest as usize } else { 0 }, ..Self::default() }
    }

    /// Zeros that are about to be written. If they are few or too many, they get their own allocation.
    pub fn zeros<T: Element>(&self, len: usize) -> Buffer<T> {
        let (bytes, used) = (len.div_ceil(T::LINE).saturating_mul(LINE_BYTES), self.used.get());
        if !(pages::GRAIN..=self.pages * pages::HUGE - used).contains(&bytes) {
            let buffer = Buffer::zeros(len);
            pages::advise(&buffer, Hint::Huge);
            pages::advise(&buffer, Hint::Populate);
            return buffer;
        }
        let (first, storage) = self.storage.get_or_init(|| {
            let mut storage = Vec::with_capacity(self.pages);
            pages::advise(storage.spare_capacity_mut(), Hint::Huge);
            (NonNull::from(storage.spare_capacity_mut()).cast(), Arc::new(storage))
        });
        self.used.set(used + bytes);
        // SAFETY: these lines lie within the pages, and are given out once.
        let values = unsafe {
            let first = first.add(used).cast::<MaybeUninit<T>>();
            NonNull::slice_from_raw_parts(first, len).as_mut()
        };
        pages::advise(values, Hint::Populate);
        values.fill(MaybeUninit::new(T::ZERO));
        let values = NonNull::slice_from_raw_parts(NonNull::from(values).cast(), len);
        Buffer { values, _owner: Owner::Shared(Arc::clone(storage)) }
    }
}

impl<T: Element> Buffer<T> {
    /// It skips to a line inside an ordinary allocation, since allocators serve over-aligned
    /// requests on a slow path.
    pub fn zeros(len: usize) -> Self {
        if len == 0 {
            return Self::default();
        }
        let mut storage = vec![T::ZERO; len.saturating_add(T::LINE - 1)];
        let start = storage.as_ptr().addr().wrapping_neg() % LINE_BYTES / size_of::<T>();
        Self {
            values: NonNull::from(&mut storage[start..start + len]),
            _owner: Owner::Alone(storage),
        }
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
        Self {
            values: NonNull::slice_from_raw_parts(NonNull::dangling(), 0),
            _owner: Owner::Alone(Vec::new()),
        }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the owner keeps the values alive, and they were all written.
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
        let mut copy = Arena::default().zeros(self.len());
        copy.copy_from_slice(self);
        copy
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} values)", self.len())
    }
}

#[cfg(all(test, feature = "files"))]
mod tests {
    use super::*;

    #[test]
    fn an_arenas_buffers_are_zeroed_aligned_and_apart_and_outlive_it() {
        let arena = Arena::for_bytes(1 << 20);
        // The first is too short for it, the fourth too long for what is left, and the last fills it.
        let mut buffers = [17, 10_001, 200_000, 100_000, 52_136].map(|len| arena.zeros::<f64>(len));
        drop(arena);
        for (mark, buffer) in (1..).zip(&mut buffers) {
            assert!(buffer.as_ptr().addr().is_multiple_of(LINE_BYTES));
            assert!(buffer.iter().all(|&value| value == 0.0));
            buffer.fill(f64::from(mark));
        }
        for (mark, buffer) in (1..).zip(buffers) {
            assert!(buffer.iter().all(|&value| value == f64::from(mark)));
        }
    }
}
