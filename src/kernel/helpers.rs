//! Lends a closure to idle threads of rayon's pool, within a microsecond.
//!
//! A scope would do the same safely, but its workers fall asleep between the phases of a training
//! step, and waking one takes as long as the step: with scopes, two threads were no faster than one
//! on steps of 120 microseconds. So helpers stay for a moment after each closure, and the caller
//! never waits for one that has not arrived.

use std::any::Any;
use std::boxed::Box;
use std::cell::{Cell, UnsafeCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long a helper may wait for the next closure: at first, and at most. It earns more by half
/// the time that it works, so spinning takes no more than a third of its time.
const PATIENCE: [Duration; 2] = [Duration::from_micros(100), Duration::from_micros(300)];
/// How often a helper lets its thread run the pool's other work.
const SHIFT: Duration = Duration::from_millis(1);
/// How long the caller spins for a helper to finish, before it takes naps.
const LONGEST_SPIN: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(100);

/// It is given the helper's seat, counted from 1.
type Work<'a> = &'a (dyn Fn(usize) + Sync);

/// The lowest bit of a board's `state`. The others count the helpers that are using the closure.
const OPEN: usize = 1;
const USER: usize = 2;

/// What one calling thread shares with its helpers.
#[derive(Default)]
struct Board {
    /// The closure, and the number of seats that it has work for.
    work: UnsafeCell<Option<(Work<'static>, usize)>>,
    state: AtomicUsize,
    /// Counts the closures posted.
    round: AtomicUsize,
    /// Whether each seat has a helper that is queued or running.
    seats: Box<[AtomicBool]>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: `work` is only written by the board's own thread while the state is 0, and only read by
// helpers that the state counts.
unsafe impl Sync for Board {}

std::thread_local! {
    /// A thread's pool never changes, so its helpers are always from the right one.
    static BOARD: Cell<Option<Arc<Board>>> = const { Cell::new(None) };
    static IS_HELPING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work(0)` on this thread. Meanwhile others may call it for the further `seats`, each seat on
/// one thread at a time, or none may. Returns when all have finished, and passes on any panic.
///
/// The result is the time spent waiting for the others.
pub fn with_help(seats: usize, work: Work<'_>) -> Duration {
    // Taking the board gives a nested call one of its own.
    let board =
        BOARD.try_with(Cell::take).ok().flatten().filter(|board| board.seats.len() >= seats);
    let board = board.unwrap_or_else(|| {
        let seats =
            (0..seats.max(rayon::current_num_threads())).map(|_| AtomicBool::new(false)).collect();
        Arc::new(Board { seats, ..Board::default() })
    });
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        // SAFETY: the board is closed and has no users. `close` waits for those that it will have,
        // before this function returns or unwinds, so the reference outlives all its uses.
        unsafe {
            *board.work.get() = Some((core::mem::transmute::<Work<'_>, Work<'static>>(work), seats))
        };
        board.state.store(OPEN, Release);
        board.round.fetch_add(1, Release);
        for seat in (1..seats).filter(|&seat| !board.seats[seat].load(Acquire)) {
            board.seats[seat].store(true, Relaxed);
            let board = Arc::clone(&board);
            rayon::spawn(move || help(&board, seat));
        }
        work(0);
    }));
    let waited = board.close();
    let panic = board.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
    _ = BOARD.try_with(|slot| slot.set(Some(board)));
    if let Some(panic) = outcome.err().or(panic) {
        resume_unwind(panic);
    }
    waited
}

impl Board {
    /// Waits until no helper is using the closure, and returns how long that took.
    fn close(&self) -> Duration {
        if self.state.fetch_and(!OPEN, Acquire) < USER {
            return Duration::ZERO;
        }
        let start = Instant::now();
        while !wait_briefly(|| self.state.load(Acquire) == 0) {
            if start.elapsed() > LONGEST_SPIN {
                std::thread::sleep(NAP);
            }
        }
        start.elapsed()
    }

    /// Calls the closure, if there is one and it has work for this `seat`.
    fn join_in(&self, seat: usize) {
        let enter = |state| (state & OPEN != 0).then_some(state + USER);
        if self.state.fetch_update(Acquire, Relaxed, enter).is_err() {
            return;
        }
        // SAFETY: the state counts this helper.
        let work = unsafe { *self.work.get() }.filter(|&(_, seats)| seat < seats);
        if let Some(Err(panic)) =
            work.map(|(work, _)| catch_unwind(AssertUnwindSafe(|| work(seat))))
        {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
        self.state.fetch_sub(USER, Release);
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

fn help(board: &Board, seat: usize) {
    // A thread that takes this up among the pool's other work is a helper already.
    if !IS_HELPING.replace(true) {
        let (mut seen, mut shift_start) = (None, Instant::now());
        let mut deadline = shift_start + PATIENCE[0];
        loop {
            let (round, now) = (board.round.load(Acquire), Instant::now());
            if seen.replace(round) != Some(round) {
                board.join_in(seat);
                let worked = now.elapsed();
                deadline = (deadline + worked + worked / 2).min(now + worked + PATIENCE[1]);
            } else if now > deadline {
                break;
            } else {
                wait_briefly(|| board.round.load(Relaxed) != round);
            }
            if now > shift_start + SHIFT {
                while rayon::yield_now() == Some(rayon::Yield::Executed) {}
                shift_start = Instant::now();
            }
        }
        IS_HELPING.set(false);
    }
    board.seats[seat].store(false, Release);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(threads: usize) -> rayon::ThreadPool {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
    }

    #[test]
    fn a_helpers_panic_reaches_the_caller_after_it_has_finished() {
        let started = AtomicBool::new(false);
        let work = |seat| {
            if seat == 0 {
                return while !started.load(Relaxed) {
                    std::thread::yield_now();
                };
            }
            started.store(true, Relaxed);
            std::thread::sleep(2 * LONGEST_SPIN);
            panic!("from a helper");
        };
        let panic =
            pool(2).install(|| catch_unwind(AssertUnwindSafe(|| with_help(2, &work)))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"from a helper"));
    }

    /// The caller never pauses, and each closure waits for its helper, who so always has work.
    #[test]
    fn other_work_in_the_pool_gets_its_turn() {
        let (pool, has_run) = (pool(2), Arc::new(AtomicBool::new(false)));
        let (rounds, is_helped) = (AtomicUsize::new(0), AtomicBool::new(false));
        let work = |seat| {
            is_helped.fetch_or(seat == 1, Relaxed);
            std::thread::sleep(NAP);
        };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_helped.load(Relaxed) {
                    std::thread::yield_now();
                }
                let has_run = Arc::clone(&has_run);
                pool.spawn(move || has_run.store(true, Relaxed));
            });
            pool.install(|| {
                while !has_run.load(Relaxed) {
                    with_help(2, &work);
                    assert!(rounds.fetch_add(1, Relaxed) < 100_000, "the job never ran");
                }
            });
        });
    }
}
