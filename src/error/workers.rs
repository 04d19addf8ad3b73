//! Why the workers of a data-parallel run cannot go on together.

use alloc::boxed::Box;

/// The cause of an [`Error::Workers`](crate::Error::Workers). Workers are counted from 0.
///
/// ```
/// use perceptra::{WorkerError, prelude::*};
///
/// let mut network = Network::new([Layer::without_bias(dmatrix![0.0], Identity)?])?;
/// let mut trainer = Trainer::new(MeanSquaredError, Sgd::new(0.1)).data_parallel(0, 2, |_| Err("no link".into()));
/// let error = trainer.fit(&mut network, &Dataset::from_slice(&[1.0], 1, &[2.0])?).unwrap_err();
/// assert!(matches!(error, Error::Workers(WorkerError::Sum { .. })));
/// assert_eq!(error.to_string(), "the sum across the workers failed: no link");
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum WorkerError {
    /// Another worker had an error, panicked or [withdrew](crate::Trainer::withdraw).
    #[error("worker {worker} failed, which ends the run on all: its own error has the cause")]
    Failed { worker: usize },

    /// The workers did not start alike.
    #[error("workers 0 and {worker} differ in their {what}: set all workers up in the same way")]
    Different { what: &'static str, worker: usize },

    /// The workers started alike, but are so no longer.
    #[error(
        "workers 0 and {worker} have drifted apart: all need the same optimiser, schedule and SIMD level, and the same bits from each sum"
    )]
    Drifted { worker: usize },

    /// The workers' numbers have a gap or a repeat, or their count is wrong.
    #[error(
        "the sum reaches {found} workers: each must be given that count, and its own number from 0 up"
    )]
    Numbering { found: usize },

    /// The closure that sums across the workers returned an error.
    #[error("the sum across the workers failed: {cause}")]
    Sum { cause: Box<dyn core::error::Error + Send + Sync> },
}
