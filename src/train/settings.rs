//! What a trainer was told, with its defaults and ranges.

use alloc::vec::Vec;

use super::frozen::Freeze;
use crate::derivative::Examples;
use crate::error::{Allowed, Result};
use crate::float::Float;
use crate::optim::Schedule;

const DEFAULT_EPOCHS: usize = 100;
const DEFAULT_BATCH_SIZE: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct Settings<'a, T: Float> {
    pub epochs: Option<usize>,
    pub batch_size: Option<usize>,
    pub seed: u64,
    pub shuffle: Option<bool>,
    pub schedule: Schedule,
    pub penalties: [f64; 2],
    pub clip_norm: Option<f64>,
    /// The decay of an average of the weights.
    pub averaging: Option<f64>,
    pub class_weights: ClassWeights,
    pub scale_inputs: bool,
    pub scale_targets: bool,
    pub validation: Validation<'a, T>,
    pub patience: Option<usize>,
    pub time_budget: Option<core::time::Duration>,
    pub frozen: Vec<Freeze>,
}

#[derive(Clone, Debug)]
pub(super) enum ClassWeights {
    Equal,
    Balanced,
    Given(Vec<f64>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Validation<'a, T: Float> {
    None,
    Data(Examples<'a, T>),
    Split(f64),
}

impl<T: Float> Default for Settings<'_, T> {
    fn default() -> Self {
        Self {
            epochs: None,
            batch_size: None,
            seed: 0,
            shuffle: None,
            schedule: Schedule::default(),
            penalties: [0.0; 2],
            clip_norm: None,
            averaging: None,
            class_weights: ClassWeights::Equal,
            scale_inputs: false,
            scale_targets: false,
            validation: Validation::None,
            patience: None,
            time_budget: None,
            frozen: Vec::new(),
        }
    }
}

impl<T: Float> Settings<'_, T> {
    pub fn epochs(&self) -> usize {
        self.epochs.unwrap_or(DEFAULT_EPOCHS)
    }

    pub fn batch_size(&self) -> usize {
        self.batch_size.unwrap_or(DEFAULT_BATCH_SIZE)
    }

    /// Whether an epoch of so many `batches` takes its samples in a new order.
    pub fn shuffles(&self, batches: usize) -> bool {
        self.shuffle.unwrap_or(true) && batches > 1
    }

    pub fn check(&self) -> Result<()> {
        Allowed::Positive.check("the number of epochs", self.epochs() as f64)?;
        Allowed::Positive.check("the batch size", self.batch_size() as f64)?;
        Allowed::NonNegative.check("the L1 penalty", self.penalties[0])?;
        Allowed::NonNegative.check("the L2 penalty", self.penalties[1])?;
        Allowed::Positive.check("the clipping norm", self.clip_norm.unwrap_or(1.0))?;
        Allowed::Positive.check("the patience", self.patience.unwrap_or(1) as f64)?;
        Allowed::BelowOne.check("the decay of the average", self.averaging.unwrap_or(0.0))?;
        self.schedule.check()
    }

    /// Returns a test for whether the time budget, counted from now, has run out.
    #[cfg(feature = "std")]
    pub fn start_clock(&self) -> impl Fn() -> bool + use<T> {
        let budget = self.time_budget.map(|budget| (std::time::Instant::now(), budget));
        move || budget.is_some_and(|(start, budget)| start.elapsed() >= budget)
    }

    #[cfg(not(feature = "std"))]
    pub fn start_clock(&self) -> impl Fn() -> bool + use<T> {
        || false
    }
}
