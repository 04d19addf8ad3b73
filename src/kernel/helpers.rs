//! Lends a closure to idle threads of rayon's pool, within a microsecond.
//!
//! A scope would do the same safely, but its workers fall asleep between the phases of a training
//! step, and waking one takes as long as the step: with scopes, two threads were no faster than one
//! on steps of 120 microseconds. So helpers stay for a moment after each closure, and the caller
//! never waits for one that has not arrived.

use std::any::Any;
use std::boxed::Box;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

/// How long a helper waits for the next closure before it goes back to the pool.
const LINGER: Duration = Duration::from_micros(300);
/// How long a helper stays before it lets its thread look at the pool's other work.
const SHIFT: Duration = Duration::from_millis(10);

type Work<'a> = &'a (dyn Fn() + Sync);

/// What one calling thread shares with its helpers.
#[derive(Default)]
struct Board {
    /// Helpers hold a read lock for as long as they use the closure.
    work: RwLock<Option<Work<'static>>>,
    /// Counts the closures posted.
    round: AtomicUsize,
    /// Helpers that are queued or running.
    helpers: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

std::thread_local! {
    /// A thread's pool never changes, so its helpers are always from the right one.
    static BOARD: Cell<Option<Arc<Board>>> = const { Cell::new(None) };
}

/// Runs `own` on this thread. Meanwhile about `helpers` others may each call `work`, or none may.
/// Returns when all have finished, and passes on any panic.
pub fn with_help(helpers: usize, work: Work<'_>, own: impl FnOnce()) {
    // Taking the board gives a nested call one of its own.
    let board = BOARD.try_with(Cell::take).ok().flatten().unwrap_or_default();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        // SAFETY: the reference is only used under a read lock, and is removed below under the
        // write lock, before this function returns or unwinds.
        board.post(Some(unsafe { core::mem::transmute::<Work<'_>, Work<'static>>(work) }));
        board.round.fetch_add(1, Relaxed);
        for _ in board.helpers.load(Relaxed)..helpers {
            board.helpers.fetch_add(1, Relaxed);
            let board = Arc::clone(&board);
            rayon::spawn(move || help(board));
        }
        own();
    }));
    board.post(None);
    let panic = board.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
    _ = BOARD.try_with(|slot| slot.set(Some(board)));
    if let Some(panic) = outcome.err().or(panic) {
        resume_unwind(panic);
    }
}

impl Board {
    /// Waits until no helper is using the old closure, without sleeping if that is soon.
    fn post(&self, work: Option<Work<'static>>) {
        let mut start = None;
        while !wait_briefly(|| self.work.try_write().map(|mut slot| *slot = work).is_ok()) {
            if start.get_or_insert_with(Instant::now).elapsed() > SHIFT {
                return *self.work.write().unwrap_or_else(PoisonError::into_inner) = work;
            }
        }
    }
}

/// Spins for a few microseconds until `done`. Failing that, it offers the core to other threads.
fn wait_briefly(done: impl Fn() -> bool) -> bool {
    for _ in 0..64 {
        if done() {
            return true;
        }
        (0..4).for_each(|_| core::hint::spin_loop());
    }
    std::thread::yield_now();
    false
}

fn help(board: Arc<Board>) {
    let arrival = Instant::now();
    let (mut seen, mut last_busy) = (None, arrival);
    while last_busy.elapsed() < LINGER {
        let round = board.round.load(Relaxed);
        if seen.replace(round) == Some(round) {
            wait_briefly(|| board.round.load(Relaxed) != round);
            continue;
        }
        if let Ok(slot) = board.work.try_read()
            && let Some(Err(panic)) = slot.map(|work| catch_unwind(AssertUnwindSafe(work)))
        {
            *board.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
        last_busy = Instant::now();
        if last_busy - arrival > SHIFT {
            return rayon::spawn(move || help(board));
        }
    }
    board.helpers.fetch_sub(1, Relaxed);
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    #[test]
    fn a_helpers_panic_reaches_the_caller_after_it_has_finished() {
        let started = AtomicBool::new(false);
        let work = || {
            started.store(true, Relaxed);
            std::thread::sleep(2 * SHIFT);
            panic!("from a helper");
        };
        let wait = || {
            while !started.load(Relaxed) {
                std::thread::yield_now();
            }
        };
        let panic = catch_unwind(AssertUnwindSafe(|| with_help(1, &work, wait))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"from a helper"));
    }
}
