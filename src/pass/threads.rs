//! Sharing independent tasks between the calling thread and rayon's pool.

/// Multiply-adds that repay one more thread: about 15 microseconds of work.
#[cfg(feature = "threads")]
const WORK_PER_THREAD: usize = 2_000_000;

/// How many threads `work` multiply-adds should use. Small work never touches the pool.
#[cfg(feature = "threads")]
#[inline]
pub(crate) fn count_for(work: usize) -> usize {
    match work / WORK_PER_THREAD {
        0 | 1 => 1,
        useful => useful.min(rayon::current_num_threads()),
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

/// The caller works too, rather than sleeping until the pool is done: waking a thread takes as
/// long as a small batch does.
#[cfg(feature = "threads")]
fn share<Task, Scratch: Send>(
    tasks: impl DoubleEndedIterator<Item = Task> + Send,
    scratch: &mut [Scratch],
    work: impl Fn(Task, &mut Scratch) + Sync,
) {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    use std::sync::{Mutex, PoisonError};
    use std::time::{Duration, Instant};

    const PATIENCE: Duration = Duration::from_micros(500);

    let (tasks, unfinished) = (Mutex::new(tasks), AtomicUsize::new(scratch.len()));
    // Threads take from opposite ends, so each tends to get the same tasks, already in its cache.
    let drain = |thread: usize, scratch: &mut Scratch| {
        let next = || {
            let mut tasks = tasks.lock().unwrap_or_else(PoisonError::into_inner);
            if thread.is_multiple_of(2) { tasks.next() } else { tasks.next_back() }
        };
        while let Some(task) = next() {
            work(task, scratch);
        }
        unfinished.fetch_sub(1, Relaxed);
    };
    rayon::in_place_scope(|scope| {
        let (own, others) = scratch.split_at_mut(1);
        for (thread, scratch) in (1..).zip(others) {
            scope.spawn(move |_| drain(thread, scratch));
        }
        drain(0, &mut own[0]);
        // The scope would put a thread from outside the pool to sleep at once.
        if rayon::current_thread_index().is_none() {
            let start = Instant::now();
            while unfinished.load(Relaxed) > 0 && start.elapsed() < PATIENCE {
                std::thread::yield_now();
            }
        }
    });
}
