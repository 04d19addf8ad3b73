//! Taking ownership of memory ahead of a write, while a product keeps the arithmetic busy.
//!
//! Writing a line that a core on another die has read takes about as long as a thousand
//! multiply-adds, however the writes are issued. Only other work can hide that.

use core::cell::Cell;

use fearless_simd::prelude::*;

use crate::kernel::element::LINE_BYTES;

/// Memory that will be written soon. It is never accessed through this, so it is not borrowed.
#[derive(Debug)]
pub struct Claim {
    next: Cell<*const u8>,
    end: *const u8,
}

impl Claim {
    pub fn of<T>(values: &[T]) -> Self {
        let range = values.as_ptr_range();
        Self { next: Cell::new(range.start.cast()), end: range.end.cast() }
    }

    /// Asks for the next `lines` lines, unless all have been asked for.
    #[inline(always)]
    pub(super) fn advance<S: Simd>(&self, simd: S, lines: usize) {
        let first = self.next.get();
        if first < self.end {
            for line in 0..lines {
                prefetch_to_write(simd, first.wrapping_add(line * LINE_BYTES));
            }
            self.next.set(first.wrapping_add(lines * LINE_BYTES));
        }
    }
}

#[inline(always)]
fn prefetch_to_write<S: Simd>(_simd: S, _address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    if _simd.level().as_avx2().is_some() {
        // SAFETY: every CPU with AVX2 runs or ignores this instruction, which accesses nothing.
        unsafe {
            core::arch::asm!("prefetchw [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
        }
    }
}
