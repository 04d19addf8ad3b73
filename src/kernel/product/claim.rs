//! Taking ownership of memory ahead of a write, while a product keeps the arithmetic busy.
//!
//! Writing a line that a core on another die has read takes about as long as a thousand
//! multiply-adds, however the writes are issued. Only other work can hide that.

use core::cell::Cell;

use fearless_simd::prelude::*;

use crate::kernel::element::LINE_BYTES;
use crate::kernel::vector::prefetch_to_write;

/// Memory that will be written soon. It is never accessed through this, so it is not borrowed.
#[derive(Debug)]
pub struct Claim {
    next: Cell<*const u8>,
    end: *const u8,
    /// Bytes for every [`PACE_UNIT`] multiply-adds of vectors.
    pace: Cell<usize>,
}

const PACE_UNIT: usize = 256;

impl Claim {
    pub fn of<T>(values: &[T]) -> Self {
        let range = values.as_ptr_range();
        Self { next: Cell::new(range.start.cast()), end: range.end.cast(), pace: Cell::new(0) }
    }

    /// One of `count` equal parts, for work that takes as many products.
    pub fn part(&self, index: usize, count: usize) -> Self {
        let bytes = self.bytes_left().div_ceil(count);
        let next = self.next.get().wrapping_add(index * bytes);
        Self { next: Cell::new(next), end: next.wrapping_add(bytes), pace: Cell::new(0) }
    }

    #[inline(always)]
    fn bytes_left(&self) -> usize {
        self.end.addr().saturating_sub(self.next.get().addr())
    }

    /// Spreads the lines evenly over `work` multiply-adds of vectors.
    #[inline(always)]
    pub(super) fn spread_over(&self, work: usize) {
        self.pace.set(self.bytes_left().div_ceil((work / PACE_UNIT).max(1)));
    }

    /// Asks for the lines that are due during `work`, unless all have been asked for.
    #[inline(always)]
    pub(super) fn advance<S: Simd>(&self, simd: S, work: usize) {
        let (mut next, bytes) = (self.next.get(), work.wrapping_mul(self.pace.get()) / PACE_UNIT);
        let end = next.wrapping_add(bytes).min(self.end);
        while next < end {
            prefetch_to_write(simd, next);
            next = next.wrapping_add(LINE_BYTES);
        }
        self.next.set(next);
    }
}
