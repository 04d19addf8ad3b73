//! A run at one moment.

use alloc::{boxed::Box, string::String};

use super::report::Epoch;
use super::run_state::Run;
use crate::error::Result;
use crate::float::Float;
use crate::network::Network;

/// A run at one moment: the network, the optimiser's state, the seed, the schedule's progress and
/// the best epoch so far. Going on from it gives the same bits as never stopping.
///
/// ```
/// use perceptra::prelude::*;
///
/// let data = Dataset::from_slice(&[0.0, 1.0, 2.0], 1, &[1.0, 0.0, 1.0])?;
/// let start = Network::<f32>::builder(1).layer(4, Tanh).layer(1, Identity).build(&mut StdRng::seed_from_u64(0))?;
/// let trainer = |epochs| Trainer::new(MeanSquaredError, Adam::new(0.1)).batch_size(2).epochs(epochs);
///
/// let (mut paused, mut first) = (start.clone(), trainer(3));
/// first.fit(&mut paused, &data)?;
/// let checkpoint = first.checkpoint(&paused)?; // or save it, and load it in another process
///
/// let mut second = trainer(6);
/// let mut resumed = second.restore(checkpoint)?;
/// second.resume(&mut resumed, &data)?;
///
/// let mut unbroken = start.clone();
/// trainer(6).fit(&mut unbroken, &data)?;
/// assert_eq!(resumed, unbroken);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Checkpoint<T: Float = f32> {
    pub(crate) network: Network<T>,
    pub(crate) recipe: TrainerSetup,
    pub(crate) run: Run<T>,
}

impl<T: Float> Checkpoint<T> {
    /// The network after the last step.
    pub fn network(&self) -> &Network<T> {
        &self.network
    }

    /// The finished epochs.
    pub fn history(&self) -> &[Epoch] {
        self.run.history.as_slice()
    }
}

/// The parts of a trainer that give a run's state its meaning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TrainerSetup {
    pub loss: String,
    pub optimizer: String,
    pub slots: usize,
    pub schedule: String,
}

pub(super) type Keeper<'a, T> = (usize, Box<dyn FnMut(Checkpoint<T>) -> Result<()> + Send + 'a>);
