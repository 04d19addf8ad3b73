//! A global allocator that counts what each thread does.
#![allow(unsafe_code, reason = "an allocator is unsafe to implement")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Allocations and frees.
    pub calls: usize,
    live: isize,
    /// The most bytes held at once.
    pub peak: isize,
}

thread_local! {
    static USAGE: Cell<Usage> = const { Cell::new(Usage { calls: 0, live: 0, peak: 0 }) };
}

struct Counting;

fn count(bytes: isize) {
    let Usage { calls, live, peak } = USAGE.get();
    USAGE.set(Usage { calls: calls + 1, live: live + bytes, peak: peak.max(live + bytes) });
}

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

pub fn usage_of(work: impl FnOnce()) -> Usage {
    USAGE.take();
    work();
    USAGE.get()
}
