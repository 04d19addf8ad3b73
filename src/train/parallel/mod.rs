//! Data-parallel training: several workers, each with a shard, take the steps of one run together.
//!
//! | file | its job |
//! |---|---|
//! | `link.rs` | sums and gathers across the workers, and tells all when one has failed |
//! | `agreement.rs` | checks that the workers start alike and stay so |
//! | `team.rs` | joins what a run learns from its data before the first step |
//! | `shards.rs` | says which samples of each shard make a batch |
//! | `epochs.rs` | takes the steps |
//! | `gradient.rs` | sums a step's gradient |

mod agreement;
mod epochs;
mod gradient;
mod link;
mod shards;
mod team;

use alloc::boxed::Box;

use link::{Link, Status};
pub(super) use team::Team;

use super::trainer::Trainer;
use crate::error::{Error, Result};
use crate::float::Float;

impl<'a, T: Float> Trainer<'a, T> {
    /// Makes this trainer number `worker` of `workers`, counted from 0, which [`fit`](Self::fit)
    /// and [`resume`](Self::resume) one network together, each on its own shard of the data.
    ///
    /// `sum` must replace each value by its sum over all workers, with the same bits on each, as
    /// an all-reduce does. The workers call it in step, with slices of one length. If it fails on
    /// one worker it must fail on all, since nothing else can tell them.
    ///
    /// Give all workers the same network and settings. They then end with the same bits and the
    /// same report: but for rounding, those of one process on the joined batches. A batch has
    /// [`batch_size`](Self::batch_size) samples in all, to which each shard gives in proportion to
    /// its size. Validation data is a shard too. Whatever stops one worker stops all, and an error
    /// or a panic on one is an [`Error::Workers`] or an [`Error::Diverged`] on the others.
    ///
    /// The calls that run a part of a loop, cross-validation and the full-batch
    /// [methods](crate::Method) refuse this setting.
    ///
    /// ```
    /// use std::{sync::mpsc::channel, thread};
    /// use perceptra::prelude::*;
    ///
    /// // Two threads stand for two machines. Each adds the other's values to its own.
    /// let ((to_0, at_0), (to_1, at_1)) = (channel::<Vec<f64>>(), channel());
    /// let workers = [(0, vec![1.0, 2.0], to_1, at_0), (1, vec![9.0], to_0, at_1)];
    /// let threads = workers.map(|(worker, targets, outbox, inbox)| thread::spawn(move || {
    ///     let mut trainer = Trainer::new(MeanSquaredError, Sgd::new(0.5)).data_parallel(worker, 2, move |values| {
    ///         outbox.send(values.to_vec())?;
    ///         values.iter_mut().zip(inbox.recv()?).for_each(|(own, other)| *own += other);
    ///         Ok(())
    ///     });
    ///     let mut network = Network::new([Layer::without_bias(dmatrix![0.0_f64], Identity)?])?;
    ///     trainer.fit(&mut network, &Dataset::from_slice(&vec![1.0; targets.len()], 1, &targets)?)?;
    ///     Ok::<_, Error>(network.parameters()[0])
    /// }));
    /// for thread in threads {
    ///     assert!((thread.join().unwrap()? - 4.0).abs() < 1e-12); // the mean of all three targets
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub fn data_parallel(
        mut self,
        worker: usize,
        workers: usize,
        sum: impl FnMut(&mut [f64]) -> Result<(), Box<dyn core::error::Error + Send + Sync>> + Send + 'a,
    ) -> Self {
        self.team.link = Some(Link::new(worker, workers, Box::new(sum)));
        self
    }

    /// Ends the other [workers'](Self::data_parallel) `fit` or `resume` with an error. Call it in
    /// place of that call on a worker that cannot make it, as when its shard does not load, or the
    /// others will wait for it. A trainer that works alone has nobody to tell.
    ///
    /// # Errors
    /// The sum fails, or the workers are numbered wrongly.
    pub fn withdraw(&mut self) -> Result<()> {
        let Some(link) = &mut self.team.link else { return Ok(()) };
        link.open()?;
        link.close(Status::Failed)
    }

    /// Makes a `call` that all workers make, and lets the others know how it ended.
    pub(super) fn together<V>(&mut self, call: impl FnOnce(&mut Self) -> Result<V>) -> Result<V> {
        self.team.link.as_mut().map_or(Ok(()), Link::open)?;
        let mut guard = OpenCall(self);
        let outcome = call(guard.0);
        let closed = guard.close(match outcome {
            Ok(_) => Status::Finished,
            Err(Error::Diverged { step }) => Status::Diverged { step },
            Err(_) => Status::Failed,
        });
        outcome.and_then(|value| closed.map(|()| value))
    }
}

/// Tells the other workers of a panic, as that unwinds.
struct OpenCall<'t, 'a, T: Float>(&'t mut Trainer<'a, T>);

impl<T: Float> OpenCall<'_, '_, T> {
    fn close(&mut self, status: Status) -> Result<()> {
        self.0.team.link.as_mut().map_or(Ok(()), |link| link.close(status))
    }
}

impl<T: Float> Drop for OpenCall<'_, '_, T> {
    fn drop(&mut self) {
        // The panic says more than a failure to tell of it would.
        let _ = self.close(Status::Failed);
    }
}
