//! What the loop over epochs asks of a method.

use super::report::Stop;
use super::run_state::Run;
use super::scorer::Scorer;
use super::task::Task;
use crate::error::Result;
use crate::float::Float;
use crate::network::Network;

/// A method at work on one task.
pub(super) trait Epochs<T: Float> {
    /// Runs the next epoch, or the rest of one that was cut short.
    fn next(
        &mut self,
        run: &mut Run<T>,
        network: &mut Network<T>,
        out_of_time: &dyn Fn() -> bool,
    ) -> Result<Outcome>;

    /// Scratch that is free between epochs.
    fn scorer(&mut self) -> &mut Scorer<T>;

    /// The loss of another task, scored `part_len` samples at a time.
    fn score(&mut self, network: &Network<T>, task: &Task<'_, T>, part_len: usize) -> Result<f64> {
        Ok(self.scorer().loss(network, task, part_len))
    }

    /// Whether each of the `facts` holds here or on another worker.
    fn on_any_worker(&mut self, facts: [bool; 2]) -> Result<[bool; 2]> {
        Ok(facts)
    }
}

/// How an epoch ended.
pub(super) enum Outcome {
    /// With its training loss, and with a reason if it must be the last.
    Finished(f64, Option<Stop>),
    Unfinished(Stop),
}
