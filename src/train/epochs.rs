//! What the loop over epochs asks of a method.

use super::report::Stop;
use super::run_state::Run;
use super::scorer::Scorer;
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
}

/// How an epoch ended.
pub(super) enum Outcome {
    /// With its training loss, and with a reason if it must be the last.
    Finished(f64, Option<Stop>),
    Unfinished(Stop),
}
