//! Zeroed storage that starts on a cache line.

use alloc::{sync::Arc, vec, vec::Vec};
use core::{
    cell::Cell,
    fmt,
    ops::{Deref, DerefMut},
    ptr::NonNull,
};

use super::element::{Element, LINE_BYTES};
use super::pages::{self, Hint};
use super::panel::{Panel, PanelMut};

/// A slice aligned to a cache line.
pub struct Buffer<T> {
    /// No other buffer overlaps them.
    values: NonNull<[T]>,
    _owner: Owner,
}

// SAFETY: a buffer is the only way to its values, as a `Vec` is.
unsafe impl<T: Send> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Buffer<T> {}

/// Keeps an allocation alive. Its bytes are never accessed through the `Vec`.
#[allow(dead_code, reason = "the fields are only dropped")]
enum Owner {
    Alone(Vec<u8>),
    Shared(Arc<Vec<u8>>),
}

/// `len` zero bytes on a multiple of `alignment`. They lie inside an ordinary allocation, since
/// allocators serve over-aligned requests on a slow path.
fn aligned_zeros(len: usize, alignment: usize) -> (NonNull<[u8]>, Vec<u8>) {
    let mut storage = vec![0; len.saturating_add(alignment - 1)];
    let skip = storage.as_ptr().addr().wrapping_neg() % alignment;
    (NonNull::from(&mut storage[skip..skip + len]), storage)
}

/// Huge pages for the layers of one model, which are too small to fill such a page each. The memory
/// is freed with the last of its buffers. By default there is none.
#[derive(Default)]
pub struct Arena {
    /// With the bytes that are still free.
    storage: Option<(Arc<Vec<u8>>, Cell<NonNull<[u8]>>)>,
}

impl Arena {
    /// An arena for a model of about `bytes`. Less than one huge page of it is touched in vain.
    #[cfg(feature = "files")]
    pub fn for_bytes(bytes: u64) -> Self {
        /// Larger layers fill huge pages of their own.
        const MOST: u64 = 4 * pages::HUGE as u64;
        if !pages::HEEDED || bytes < pages::HUGE as u64 / 2 {
            return Self::default();
        }
        let with_padding = bytes.saturating_add(bytes / 8).min(MOST) as usize;
        let (free, storage) =
            aligned_zeros(with_padding.next_multiple_of(pages::HUGE), pages::HUGE);
        // SAFETY: the bytes were just allocated, and no buffer has any of them yet.
        pages::advise(unsafe { free.as_ref() }, Hint::Huge);
        Self { storage: Some((Arc::new(storage), Cell::new(free))) }
    }

    /// Zeros that are about to be written. If there is no room, they get an allocation of their own.
    pub fn zeros<T: Element>(&self, len: usize) -> Buffer<T> {
        let bytes = len.div_ceil(T::LINE).saturating_mul(LINE_BYTES);
        let buffer = match &self.storage {
            Some((storage, free)) if bytes <= free.get().len() => {
                let (first, left) = (free.get().cast::<u8>(), free.get().len() - bytes);
                // SAFETY: that many bytes are free.
                free.set(NonNull::slice_from_raw_parts(unsafe { first.add(bytes) }, left));
                let values = NonNull::slice_from_raw_parts(first.cast(), len);
                Buffer { values, _owner: Owner::Shared(Arc::clone(storage)) }
            }
            _ => {
                let buffer = Buffer::zeros(len);
                pages::advise(&buffer, Hint::Huge);
                buffer
            }
        };
        pages::advise(&buffer, Hint::Populate);
        buffer
    }
}

impl<T: Element> Buffer<T> {
    pub fn zeros(len: usize) -> Self {
        if len == 0 {
            return Self::default();
        }
        let (bytes, storage) = aligned_zeros(len.saturating_mul(size_of::<T>()), LINE_BYTES);
        Self {
            values: NonNull::slice_from_raw_parts(bytes.cast(), len),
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
        // SAFETY: the owner keeps the values alive, and any bits are a valid float.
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
        // The fourth is too long for what is left, and the fifth fits again.
        let mut buffers = [1, 17, 200_000, 100_000, 5].map(|len| arena.zeros::<f64>(len));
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
