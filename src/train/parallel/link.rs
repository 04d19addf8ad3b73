//! Sums and gathers across the workers, none of which is left waiting for one that has failed.
//!
//! A sum needs a slice of one length from every worker, and a worker that fails cannot know which
//! length comes next. So each exchange starts with a roll call, whose length is fixed, and a worker
//! leaves by answering the next roll call with its reason.

use alloc::{boxed::Box, vec, vec::Vec};

use crate::error::{Error, Result, WorkerError};

type Sum<'a> =
    Box<dyn FnMut(&mut [f64]) -> Result<(), Box<dyn core::error::Error + Send + Sync>> + Send + 'a>;

/// A worker's answer to a roll call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Sums { len: usize },
    Gathers { len: usize },
    Finished,
    Failed,
    Diverged { step: u64 },
}

impl Status {
    fn encode(self) -> [f64; 2] {
        match self {
            Self::Sums { len } => [1.0, len as f64],
            Self::Gathers { len } => [2.0, len as f64],
            Self::Finished => [3.0, 0.0],
            Self::Diverged { step } => [4.0, step as f64],
            Self::Failed => [5.0, 0.0],
        }
    }

    fn decode(numbers: &[f64]) -> Self {
        match *numbers {
            [1.0, len] => Self::Sums { len: len as usize },
            [2.0, len] => Self::Gathers { len: len as usize },
            [3.0, _] => Self::Finished,
            [4.0, step] => Self::Diverged { step: step as u64 },
            _ => Self::Failed,
        }
    }

    /// Whether two workers with these answers are about to make the same exchange.
    fn goes_with(self, other: Self) -> bool {
        self == other || matches!((self, other), (Self::Gathers { .. }, Self::Gathers { .. }))
    }
}

/// One worker's end of the user's sum.
pub(in crate::train) struct Link<'a> {
    pub worker: usize,
    workers: usize,
    sum: Sum<'a>,
    /// Whether the other workers will come to another roll call.
    is_open: bool,
    /// Each worker's status at the last roll call.
    answers: Vec<f64>,
}

impl<'a> Link<'a> {
    pub(super) fn new(worker: usize, workers: usize, sum: Sum<'a>) -> Self {
        Self { worker, workers, sum, is_open: false, answers: Vec::new() }
    }

    /// Meets the other workers. It counts them itself, since they may have been told different counts.
    pub(super) fn open(&mut self) -> Result<()> {
        let mut count = [1.0];
        self.call_sum(&mut count)?;
        let found = count[0] as usize;
        let mut present = vec![0.0; found];
        if self.workers == found && self.worker < found {
            present[self.worker] = 1.0;
        }
        self.call_sum(&mut present)?;
        if found == 0 || present.iter().any(|&count| count != 1.0) {
            return Err(WorkerError::Numbering { found }.into());
        }
        self.is_open = true;
        Ok(())
    }

    /// Leaves with `status`, unless the others already know that the call is over. Only a worker
    /// that has finished still cares how they fared.
    pub(super) fn close(&mut self, status: Status) -> Result<()> {
        if !core::mem::take(&mut self.is_open) {
            return Ok(());
        }
        self.call_roll(status)?;
        if status == Status::Finished { self.check_answers() } else { Ok(()) }
    }

    /// Replaces each of the `values` by its sum over the workers.
    pub(super) fn sum(&mut self, values: &mut [f64]) -> Result<()> {
        self.exchange(Status::Sums { len: values.len() }, |link| link.call_sum(values))
    }

    /// Writes the `own` values of all workers, one worker after another. Their lengths may differ.
    pub(super) fn gather(&mut self, own: &[f64], all: &mut Vec<f64>) -> Result<()> {
        self.exchange(Status::Gathers { len: own.len() }, |link| {
            // Adding zeros changes no bit.
            all.clear();
            for (worker, status) in link.statuses().enumerate() {
                match status {
                    _ if worker == link.worker => all.extend_from_slice(own),
                    Status::Gathers { len } => all.resize(all.len() + len, 0.0),
                    _ => unreachable!("the answers were checked"),
                }
            }
            link.call_sum(all)
        })
    }

    /// The first worker whose `own` values differ from those of worker 0, and the first such value.
    pub(super) fn first_difference(&mut self, own: &[f64]) -> Result<Option<(usize, usize)>> {
        let mut all = Vec::new();
        self.gather(own, &mut all)?;
        let at = (0..all.len()).find(|&at| all[at] != all[at % own.len()]);
        Ok(at.map(|at| (at / own.len(), at % own.len())))
    }

    /// Does `work` if all workers are ready for it. After an error or a panic in here, none of them
    /// comes to another roll call.
    fn exchange(
        &mut self,
        status: Status,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.is_open = false;
        self.call_roll(status)?;
        self.check_answers()?;
        work(self)?;
        self.is_open = true;
        Ok(())
    }

    fn call_roll(&mut self, status: Status) -> Result<()> {
        let mut answers = core::mem::take(&mut self.answers);
        answers.clear();
        answers.resize(2 * self.workers, 0.0);
        answers[2 * self.worker..][..2].copy_from_slice(&status.encode());
        self.call_sum(&mut answers)?;
        self.answers = answers;
        Ok(())
    }

    fn statuses(&self) -> impl Iterator<Item = Status> {
        self.answers.chunks(2).map(Status::decode)
    }

    fn check_answers(&self) -> Result<()> {
        self.statuses().enumerate().try_for_each(|(worker, status)| match status {
            Status::Failed => Err(WorkerError::Failed { worker }.into()),
            Status::Diverged { step } => Err(Error::Diverged { step }),
            _ => Ok(()),
        })?;
        let first = Status::decode(&self.answers[..2]);
        let stray = self.statuses().position(|status| !status.goes_with(first));
        stray.map_or(Ok(()), |worker| Err(WorkerError::Drifted { worker }.into()))
    }

    fn call_sum(&mut self, values: &mut [f64]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        (self.sum)(values).map_err(|cause| WorkerError::Sum { cause }.into())
    }
}
