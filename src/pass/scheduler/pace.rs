//! Whether a thread's work comes thick enough to repay helpers.
//!
//! Waking a thread costs tens of microseconds on both sides, and on a busy machine a helper may lose
//! its core in the middle of a task. So a short call that comes now and then is best done alone.

use std::cell::Cell;
use std::time::Instant;

/// The seconds by which work must lead the pauses between it, before helpers are called.
const LEAD: f64 = 1e-3;
/// After a helper has held it up, a thread works alone for this many times as long.
const PENALTY: f64 = 8.0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pace {
    /// Seconds of recent work less those of pauses. It is below zero during a penalty.
    lead: f64,
    /// When the last work ended, in seconds.
    end: f64,
    /// Whether the next work is long enough by itself.
    is_long: bool,
}

impl Pace {
    /// Whether work that starts `now` should have helpers.
    fn start(&mut self, now: f64) -> bool {
        let pause = (now - self.end).max(0.0);
        self.lead -= self.lead.clamp(-pause, pause);
        if core::mem::take(&mut self.is_long) && self.lead >= 0.0 {
            self.lead = 2.0 * LEAD;
        }
        self.lead >= LEAD
    }

    /// Counts work from `start` until `end`, whose last seconds were `waited` for helpers.
    fn finish(&mut self, (start, end): (f64, f64), waited: f64) {
        // No task is longer than the caller's own share, so a longer wait is for a helper without a core.
        let held_up = waited - (end - start - waited) - LEAD;
        self.lead = if held_up > 0.0 {
            -PENALTY * held_up
        } else {
            (self.lead + end - start).min(2.0 * LEAD)
        };
        self.end = end;
    }
}

std::thread_local! {
    static PACE: Cell<Pace> = Cell::default();
    static EPOCH: Instant = Instant::now();
}

fn update<R>(change: impl FnOnce(&mut Pace) -> R) -> R {
    let mut pace = PACE.get();
    let result = change(&mut pace);
    PACE.set(pace);
    result
}

/// Tells that this thread's next work will take a millisecond or more.
pub(super) fn expect_long_work() {
    update(|pace| pace.is_long = true);
}

/// Whether this thread's last work was thick enough for helpers.
pub(super) fn is_warm() -> bool {
    PACE.get().lead >= LEAD
}

/// Runs `work`, which is told whether to call helpers, and returns the seconds that it waited for them.
pub(super) fn timed(work: impl FnOnce(bool) -> f64) {
    let now = || EPOCH.with(Instant::elapsed).as_secs_f64();
    let start = now();
    let waited = work(update(|pace| pace.start(start)));
    update(|pace| pace.finish((start, now()), waited));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 calls have helpers. Each takes `length`, and then `stall` more if it has them.
    fn helped(pace: &mut Pace, [length, pause, stall]: [f64; 3]) -> usize {
        let call = |_: &usize| {
            let start = pace.end + pause;
            let has_helpers = pace.start(start);
            let waited = if has_helpers { stall } else { 0.0 };
            pace.finish((start, start + length + waited), waited);
            has_helpers
        };
        (0..1000).filter(call).count()
    }

    #[test]
    fn helpers_are_called_while_work_leads_the_pauses() {
        let pace = &mut Pace::default();
        assert_eq!(helped(pace, [100e-6, 900e-6, 0.0]), 0);
        assert!(helped(pace, [100e-6, 10e-6, 0.0]) > 980);
        assert!(helped(pace, [100e-6, 900e-6, 0.0]) < 3);
    }

    #[test]
    fn long_work_has_helpers_at_once() {
        let pace = &mut Pace { is_long: true, ..Pace::default() };
        assert!(pace.start(5.0));
        pace.finish((5.0, 5.001), 0.0);
        assert!(!pace.start(6.0));
    }

    #[test]
    fn helpers_that_lose_their_core_are_seldom_called() {
        assert!((1..10).contains(&helped(&mut Pace::default(), [100e-6, 0.0, 4e-3])));
    }
}
