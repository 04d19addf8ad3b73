//! Whether a run's steps should use threads, found by timing a few of them each way.
//!
//! A short batch does little work for each weight that passes between cores. That repays itself
//! only if the cores share a cache, and no shape tells whether they do. Results do not depend
//! on the number of threads, so the choice is free.

/// Steps timed each way. The quickest counts, since the first ones fill the caches.
const TRIAL: usize = 6;
/// Steps between trials, for each step's time that a trial loses.
const PATIENCE: f64 = 200.0;
/// Threads win if they are at most this much slower. They may only have been slow to wake.
const ALLOWANCE: f64 = 1.04;

#[derive(Debug, Default)]
pub(crate) struct ThreadTrial {
    is_alone: bool,
    /// Steps until the next trial. It is set by the first step that uses threads.
    wait: Option<usize>,
    timed: usize,
    /// The trial's least time for a sample: with threads, and alone.
    best: [Option<f64>; 2],
}

impl ThreadTrial {
    /// The most threads for the next step.
    #[inline]
    pub fn most_threads(&self) -> usize {
        if self.is_alone { 1 } else { usize::MAX }
    }

    /// Call it before a step. The result gives the seconds since, if they are wanted.
    #[inline]
    pub fn stopwatch(&self) -> impl FnOnce() -> f64 + use<> {
        #[cfg(feature = "threads")]
        {
            let start = (self.wait == Some(0)).then(std::time::Instant::now);
            if start.is_some() && !self.is_alone {
                // Steps alone look like a pause, and a trial is over before the pace would recover.
                super::pace::expect_long_work();
            }
            move || start.map_or(0.0, |start| start.elapsed().as_secs_f64())
        }
        #[cfg(not(feature = "threads"))]
        || 0.0
    }

    /// Counts a step of `samples` on `threads`.
    #[inline]
    pub fn record(&mut self, samples: usize, threads: usize, seconds: f64) {
        if threads <= 1 && !self.is_alone {
            return;
        }
        match self.wait {
            // A short run would not repay a trial.
            None => self.wait = Some(PATIENCE as usize * threads),
            Some(0) => self.time(seconds / samples as f64),
            Some(wait) => self.wait = Some(wait - 1),
        }
    }

    fn time(&mut self, seconds: f64) {
        let best = &mut self.best[usize::from(self.is_alone)];
        *best = Some(best.map_or(seconds, |best| best.min(seconds)));
        self.timed += 1;
        if self.timed == TRIAL {
            self.is_alone = !self.is_alone;
        }
        if let (true, [Some(together), Some(alone)]) = (self.timed == 2 * TRIAL, self.best) {
            let ratio = (together / alone).max(alone / together).min(64.0);
            // Each change of hands also costs about one step.
            let lost = TRIAL as f64 * (ratio - 1.0) + 2.0;
            *self = Self {
                is_alone: together > ALLOWANCE * alone,
                wait: Some((PATIENCE * lost) as usize),
                ..Self::default()
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mean time of 20,000 steps, which take one unit alone and `together` with two threads.
    fn mean_time(trial: &mut ThreadTrial, together: f64) -> f64 {
        let step = |_| {
            let (threads, time) = if trial.most_threads() == 1 { (1, 1.0) } else { (2, together) };
            trial.record(16, threads, time);
            time
        };
        (0..20_000).map(step).sum::<f64>() / 20_000.0
    }

    #[test]
    fn steps_follow_the_quicker_way_as_it_changes() {
        let trial = &mut ThreadTrial::default();
        for together in [0.5, 1.4, 0.6, 3.0, 0.9] {
            mean_time(trial, together);
            let excess = mean_time(trial, together) / f64::min(together, 1.0);
            assert!(excess < 1.01, "{excess} where threads take {together}");
        }
    }

    #[test]
    fn threads_that_are_slow_to_wake_are_kept() {
        let trial = &mut ThreadTrial::default();
        assert!(mean_time(trial, 1.02) > 1.019);
    }
}
