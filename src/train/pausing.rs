//! Pausing a run and going on with it.

use alloc::{boxed::Box, format};

use super::checkpoint::{Checkpoint, Keeper, TrainerSetup};
use super::frozen::Frozen;
use super::run_state::Run;
use super::trainer::Trainer;
use crate::error::{Allowed, Error, Result};
use crate::float::Float;
use crate::loss::Loss;
use crate::network::Network;

impl<'a, T: Float> Trainer<'a, T> {
    /// Hands `keep` a checkpoint after every `epochs` epochs, such as to save it. In a loop that
    /// you drive, each call counts as an epoch. An error from `keep` ends the call. For a run that ends in between, call [`checkpoint`](Self::checkpoint) afterwards.
    pub fn on_checkpoint(
        mut self,
        epochs: usize,
        keep: impl FnMut(Checkpoint<T>) -> Result<()> + Send + 'a,
    ) -> Self {
        self.keeper = Some((epochs, Box::new(keep)));
        self
    }

    /// The state of the trainer's run, with `network` as it is now. If `fit` gave it the best or
    /// the averaged weights and they are unchanged, the checkpoint holds the latest ones beside them.
    ///
    /// # Errors
    /// The trainer has no run, or its run was for a network of another shape.
    pub fn checkpoint(&self, network: &Network<T>) -> Result<Checkpoint<T>> {
        let mut run = self.run.clone().ok_or(Error::NoRun)?;
        run.layouts.check_same(network.layouts())?;
        Ok(Checkpoint {
            network: run.take_latest(network).unwrap_or_else(|| network.clone()),
            recipe: self.recipe(),
            run,
        })
    }

    /// Takes up the run in `checkpoint`, with its seed, and returns its network. Go on with
    /// [`resume`](Self::resume), or with single steps.
    ///
    /// Set the trainer up as the first one was. The learning rate, the number of epochs and other
    /// settings that the state does not depend on may be changed.
    ///
    /// # Errors
    /// The loss, the kind of optimiser or the schedule is not the checkpoint's, or a setting of
    /// the optimiser is out of range.
    pub fn restore(&mut self, checkpoint: Checkpoint<T>) -> Result<Network<T>> {
        self.engine.check()?;
        self.check_recipe(&checkpoint.recipe)?;
        let frozen = Frozen::none(&checkpoint.network);
        let latest = checkpoint.run.result().map(|_| checkpoint.network.clone());
        self.run = Some(Run { frozen, latest, ..checkpoint.run });
        Ok(checkpoint.network)
    }

    /// Hands a checkpoint to the keeper, if the epoch just finished is due one.
    pub(super) fn offer_checkpoint(
        keeper: &mut Option<Keeper<'a, T>>,
        run: &Run<T>,
        network: &Network<T>,
        recipe: impl FnOnce() -> TrainerSetup,
    ) -> Result<()> {
        match keeper {
            Some((every, keep)) if run.epoch.is_multiple_of(*every) => {
                keep(Checkpoint { network: network.clone(), recipe: recipe(), run: run.clone() })
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_keeper(&self) -> Result<()> {
        let every = self.keeper.as_ref().map_or(1, |keeper| keeper.0);
        Allowed::Positive.check("the epochs between checkpoints", every as f64)
    }

    pub(super) fn recipe(&self) -> TrainerSetup {
        TrainerSetup {
            loss: self.loss.as_deref().map_or("none", Loss::name).into(),
            optimizer: self.engine.name().into(),
            slots: self.engine.slots(),
            schedule: format!("{:?}", self.settings.schedule),
        }
    }

    fn check_recipe(&self, run: &TrainerSetup) -> Result<()> {
        let own = self.recipe();
        check_same("loss", &run.loss, &own.loss)?;
        check_same("optimiser", &run.optimizer, &own.optimizer)?;
        check_same("number of optimiser slots", run.slots, own.slots)?;
        check_same("schedule", &run.schedule, &own.schedule)
    }
}

pub(super) fn check_same<V: PartialEq + core::fmt::Display>(
    what: &'static str,
    before: V,
    now: V,
) -> Result<()> {
    if before == now {
        Ok(())
    } else {
        Err(Error::DifferentRun { what, before: format!("{before}"), now: format!("{now}") })
    }
}
