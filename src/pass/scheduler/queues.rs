//! Tasks dealt out to seats, with no lock or counter that all of them use.
//!
//! Each seat has a run of the tasks, so that in every step it tends to get those that are in its
//! cache. It takes its own from the front, and then those of the others from the back.

use alloc::vec::Vec;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

pub(super) struct Queues<Task> {
    /// Only the thread that has claimed a task takes its lock.
    tasks: Vec<Mutex<Option<Task>>>,
    runs: Vec<Run>,
}

/// The tasks that a seat has left: the first in the low half, and the end in the high one. It has
/// two cache lines to itself, since CPUs fetch them in pairs.
#[repr(align(128))]
struct Run(AtomicU64);

impl Run {
    fn claim(&self, from_front: bool) -> Option<usize> {
        let ends = |run: u64| (run as u32, (run >> 32) as u32);
        let shorten = |run| {
            (ends(run).0 < ends(run).1).then(|| if from_front { run + 1 } else { run - (1 << 32) })
        };
        let (first, end) = ends(self.0.fetch_update(Relaxed, Relaxed, shorten).ok()?);
        Some(if from_front { first } else { end - 1 } as usize)
    }
}

impl<Task> Queues<Task> {
    pub fn new(tasks: impl Iterator<Item = Task>, seats: usize) -> Self {
        let tasks: Vec<_> = tasks.map(|task| Mutex::new(Some(task))).collect();
        let start = |seat: usize| (seat as u64 * tasks.len() as u64).div_ceil(seats as u64);
        let runs = (0..seats)
            .map(|seat| Run(AtomicU64::new(start(seat + 1) << 32 | start(seat))))
            .collect();
        Self { tasks, runs }
    }

    /// Gives `work` all the tasks that `seat` can get.
    pub fn drain(&self, seat: usize, mut work: impl FnMut(Task)) {
        for other in (seat..self.runs.len()).chain(0..seat) {
            while let Some(index) = self.runs[other].claim(other == seat) {
                let task = self.tasks[index].lock().unwrap_or_else(PoisonError::into_inner).take();
                task.into_iter().for_each(&mut work);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seat_takes_its_own_tasks_first_and_then_the_last_of_the_others() {
        let (queues, mut order) = (Queues::new(0..7, 3), Vec::new());
        queues.drain(1, |task| order.push(task));
        assert_eq!(order, [3, 4, 6, 5, 2, 1, 0]);
    }

    #[test]
    fn many_seats_do_each_task_once() {
        for (tasks, seats) in [(0, 2), (5, 16), (10_000, 64)] {
            let (queues, done) = (&Queues::new(0..tasks, seats), &Mutex::new(Vec::new()));
            std::thread::scope(|scope| {
                (0..seats).for_each(|seat| {
                    _ = scope
                        .spawn(move || queues.drain(seat, |task| done.lock().unwrap().push(task)))
                })
            });
            let mut done = done.lock().unwrap();
            done.sort_unstable();
            assert_eq!(*done, Vec::from_iter(0..tasks));
        }
    }
}
