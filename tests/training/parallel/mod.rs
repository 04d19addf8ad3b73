//! Data-parallel training, with threads for workers.

mod endings;
mod same_results;

use std::sync::{Condvar, Mutex};
use std::{thread, time::Duration};

use perceptra::{Float, prelude::*};

/// A barrier that sums what the threads bring. It gives up in time, so that a hang fails the test.
#[derive(Default)]
struct Barrier {
    state: Mutex<Round>,
    has_opened: Condvar,
}

#[derive(Default)]
struct Round {
    number: usize,
    brought: Vec<(usize, Vec<f64>)>,
    last_sums: Vec<f64>,
}

#[derive(Clone, Copy)]
struct Worker<'a> {
    number: usize,
    count: usize,
    barrier: &'a Barrier,
}

impl<'a> Worker<'a> {
    fn sum(self, values: &mut [f64]) {
        let Barrier { state, has_opened } = self.barrier;
        let mut round = state.lock().unwrap();
        let number = round.number;
        round.brought.push((self.number, values.to_vec()));
        if round.brought.len() == self.count {
            round.brought.sort_by_key(|(worker, _)| *worker);
            assert!(round.brought.iter().all(|(_, own)| own.len() == values.len()));
            let sum = |at: usize| round.brought.iter().map(|(_, own)| own[at]).sum();
            let last_sums = (0..values.len()).map(sum).collect();
            *round = Round { number: number + 1, brought: Vec::new(), last_sums };
            has_opened.notify_all();
        }
        let patience = Duration::from_secs(60);
        let (round, wait) =
            has_opened.wait_timeout_while(round, patience, |round| round.number == number).unwrap();
        assert!(!wait.timed_out(), "worker {} was left waiting", self.number);
        values.copy_from_slice(&round.last_sums);
    }

    fn join<T: Float>(self, trainer: Trainer<'a, T>) -> Trainer<'a, T> {
        trainer.data_parallel(self.number, self.count, move |values| {
            self.sum(values);
            Ok(())
        })
    }
}

/// What each of `count` workers makes of `work`.
fn on_workers<V: Send>(count: usize, work: impl Fn(Worker<'_>) -> V + Sync) -> Vec<V> {
    let (barrier, work) = (&Barrier::default(), &work);
    thread::scope(|scope| {
        let spawn = |number| scope.spawn(move || work(Worker { number, count, barrier }));
        let threads: Vec<_> = (0..count).map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
