//! Sharing independent tasks between the calling thread and rayon's pool.

#[cfg(feature = "threads")]
use {
    super::{pace, queues::Queues},
    crate::error::{Allowed, Result},
    crate::kernel::thresholds::{LONG_WORK, WORK_PER_THREAD},
    core::sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

#[cfg(feature = "threads")]
static MAX_THREADS: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Limits the threads that each call of this crate works on, the caller's own included, in the
/// whole process. With 1, no pool is started. `usize::MAX` lifts the limit.
///
/// Without a limit, large work uses the caller's rayon pool, which by default has a thread for each
/// core. The number of threads never changes a result.
///
/// ```
/// perceptra::set_max_threads(2)?;
/// # Ok::<(), perceptra::Error>(())
/// ```
///
/// # Errors
/// `count` is 0.
#[cfg(feature = "threads")]
pub fn set_max_threads(count: usize) -> Result<()> {
    Allowed::Positive.check("the number of threads", count as f64)?;
    MAX_THREADS.store(count, Relaxed);
    Ok(())
}

/// How many threads `work` multiply-adds could use. Small work never touches the pool.
#[cfg(feature = "threads")]
#[inline]
pub(crate) fn count_for(work: usize) -> usize {
    if work < 2 * WORK_PER_THREAD {
        return 1;
    }
    let count = available().min(work / WORK_PER_THREAD);
    if count > 1 && work >= LONG_WORK {
        pace::expect_long_work();
        return count;
    }
    // Work that will be done alone is best not cut finely. A count of 2 still has it timed.
    if pace::is_warm() { count } else { count.min(2) }
}

/// The threads of the caller's pool up to the limit, or 1 if the system will not start the global one.
#[cfg(feature = "threads")]
pub(crate) fn available() -> usize {
    use std::{error::Error, panic::catch_unwind, sync::LazyLock};

    // Left to itself, rayon panics if it cannot start its threads.
    static GLOBAL: LazyLock<usize> = LazyLock::new(|| {
        match rayon::ThreadPoolBuilder::new().build_global() {
            Err(error) if error.source().is_some() => 1,
            // A pool that was asked for earlier may have failed as well.
            _ => catch_unwind(rayon::current_num_threads).unwrap_or(1),
        }
    });
    match MAX_THREADS.load(Relaxed) {
        1 => 1,
        // On WebAssembly rayon has a fallback of its own, which building the pool here would disable.
        limit if rayon::current_thread_index().is_some() || cfg!(target_family = "wasm") => {
            limit.min(rayon::current_num_threads())
        }
        limit => limit.min(*GLOBAL),
    }
}

/// `work` of each item, in order, on as many threads as there are.
#[cfg(feature = "table")]
pub(crate) fn map<Item: Send, Outcome: Send>(
    items: impl IntoIterator<Item = Item>,
    work: impl Fn(Item) -> Outcome + Send + Sync,
) -> alloc::vec::Vec<Outcome> {
    use rayon::prelude::*;

    match available() {
        1 => items.into_iter().map(work).collect(),
        threads => {
            let items = alloc::vec::Vec::from_iter(items);
            // Runs this long are too few for the pool's other threads.
            let run = if threads < rayon::current_num_threads() {
                items.len().div_ceil(threads)
            } else {
                1
            };
            items.into_par_iter().with_min_len(run).map(work).collect()
        }
    }
}

#[cfg(not(feature = "threads"))]
pub(crate) fn count_for(_work: usize) -> usize {
    1
}

/// Runs `work` on each task, with at most one thread for each element of `scratch`.
#[inline]
pub(crate) fn for_each<Task: Send, Scratch: Send>(
    tasks: impl Iterator<Item = Task>,
    scratch: &mut [Scratch],
    work: impl Fn(Task, &mut Scratch) + Sync,
) {
    #[cfg(feature = "threads")]
    if scratch.len() > 1 {
        return share(tasks, scratch, work);
    }
    tasks.for_each(|task| work(task, &mut scratch[0]));
}

#[cfg(feature = "threads")]
fn share<Task: Send, Scratch: Send>(
    tasks: impl Iterator<Item = Task>,
    scratch: &mut [Scratch],
    work: impl Fn(Task, &mut Scratch) + Sync,
) {
    use std::sync::{Mutex, PoisonError};

    pace::timed(|calls_helpers| {
        if !calls_helpers {
            tasks.for_each(|task| work(task, &mut scratch[0]));
            return 0.0;
        }
        let queues = Queues::new(tasks, scratch.len());
        // Each of these locks is taken by its own seat alone.
        let scratch: alloc::vec::Vec<_> = scratch.iter_mut().map(Mutex::new).collect();
        let drain = |seat: usize| {
            let mut scratch = scratch[seat].lock().unwrap_or_else(PoisonError::into_inner);
            queues.drain(seat, |task| work(task, &mut scratch));
        };
        crate::kernel::helpers::with_help(scratch.len(), &drain).as_secs_f64()
    });
}
