//! Sharing independent tasks between the calling thread and rayon's pool.

/// How many threads `work` multiply-adds should use. Small work never touches the pool.
#[cfg(feature = "threads")]
#[inline]
pub(crate) fn count_for(work: usize) -> usize {
    match work / crate::kernel::thresholds::WORK_PER_THREAD {
        0 | 1 => 1,
        useful => useful.min(available()),
    }
}

/// The threads of the caller's pool, or 1 if the system will not start the global one.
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
    // On WebAssembly rayon has a fallback of its own, which building the pool here would disable.
    if rayon::current_thread_index().is_some() || cfg!(target_family = "wasm") {
        return rayon::current_num_threads();
    }
    *GLOBAL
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
        _ => alloc::vec::Vec::from_iter(items).into_par_iter().map(work).collect(),
    }
}

#[cfg(not(feature = "threads"))]
pub(crate) fn count_for(_work: usize) -> usize {
    1
}

/// Runs `work` on each task, with one thread for each element of `scratch`.
#[inline]
pub(crate) fn for_each<Task, Scratch: Send>(
    tasks: impl DoubleEndedIterator<Item = Task> + Send,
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
fn share<Task, Scratch: Send>(
    tasks: impl DoubleEndedIterator<Item = Task> + Send,
    scratch: &mut [Scratch],
    work: impl Fn(Task, &mut Scratch) + Sync,
) {
    use std::sync::{Mutex, MutexGuard, PoisonError};

    fn lock<V>(shared: &Mutex<V>) -> MutexGuard<'_, V> {
        shared.lock().unwrap_or_else(PoisonError::into_inner)
    }
    let Some((own, others)) = scratch.split_first_mut() else { return };
    let (helpers, seats, tasks) = (others.len(), Mutex::new((1..).zip(others)), Mutex::new(tasks));
    // Threads take from opposite ends, so each tends to get the same tasks, already in its cache.
    let drain = |(seat, scratch): (usize, &mut Scratch)| {
        let next =
            || if seat.is_multiple_of(2) { lock(&tasks).next() } else { lock(&tasks).next_back() };
        core::iter::from_fn(next).for_each(|task| work(task, scratch));
    };
    let help = || {
        let seat = lock(&seats).next();
        seat.into_iter().for_each(drain);
    };
    crate::kernel::helpers::with_help(helpers, &help, || drain((0, own)));
}
