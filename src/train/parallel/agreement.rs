//! Whether the workers are alike. They compare digests, since a sum carries only numbers.

use alloc::{format, vec::Vec};
use core::fmt::Debug;

use super::link::Link;
use crate::derivative::Examples;
use crate::error::{Result, WorkerError};
use crate::float::Float;
use crate::kernel::dropout::derive_key;
use crate::kernel::tensor::Tensor;
use crate::network::{Network, Scaling};
use crate::train::method::Engine;
use crate::train::run_state::Run;
use crate::train::settings::Validation;
use crate::train::trainer::Trainer;

impl<T: Float> Trainer<'_, T> {
    /// Checks that any other workers are about to go on with the same run in the same way.
    pub(in crate::train) fn check_team(
        &mut self,
        run: &Run<T>,
        network: &Network<T>,
        examples: Examples<'_, T>,
    ) -> Result<()> {
        let Self { loss, engine, settings, team, .. } = self;
        let Some(link) = &mut team.link else { return Ok(()) };
        // A full-batch method is refused later, with its remedy.
        let optimizer = match engine {
            Engine::Descent(descent) => Some(descent.optimizer()),
            Engine::FullBatch(_) => None,
        };
        let optimizer = optimizer.map(|own| (own.name(), own.rate(), own.decay(), own.rule(1)));
        let loss = loss.as_deref().map(|loss| {
            let heads = loss.heads().iter();
            let heads = heads.map(|head| (head.weight, head.loss.name(), head.loss.formula()));
            (loss.name(), loss.formula(), heads.collect::<Vec<_>>())
        });
        let validation = match settings.validation {
            Validation::None => (None, None),
            Validation::Data(examples) => (Some(kind_of(examples)), None),
            Validation::Split(share) => (None, Some(share)),
        };
        let best = run.best.as_ref().map(|best| (best.number, best.loss, weights(&best.network)));
        let state = of_values(run.state.iter().flat_map(|state| state.iter()));
        let progress = (run.step, run.epoch, run.batching, run.open_epoch, run.plateau);
        let average =
            run.average.as_ref().map(|average| (average.steps, weights(&average.network)));
        let memory = (run.mean_weights, state, best, average, run.latest.as_ref().map(weights));
        let digests = [
            ("architecture", of_text((format!("{network}"), network.wiring(), T::PRECISION))),
            ("weights", weights(network)),
            ("scalings", scalings(network)),
            ("loss", of_text(loss)),
            ("optimiser", of_text(optimizer)),
            ("number of epochs", of_text(settings.epochs())),
            ("batch size", of_text(settings.batch_size())),
            ("seed", of_text(run.seed)),
            ("choice of shuffling", of_text(settings.shuffle.unwrap_or(true))),
            ("schedule", of_text(&settings.schedule)),
            ("penalties", of_text(settings.penalties)),
            ("clipping", of_text(settings.clip_norm)),
            ("averaging", of_text(settings.averaging)),
            ("class weights", of_text(&settings.class_weights)),
            ("choice of scaling", of_text([settings.scale_inputs, settings.scale_targets])),
            ("validation", of_text(validation)),
            ("early stopping", of_text(settings.patience)),
            ("frozen parameters", of_text(&settings.frozen)),
            ("kind of data", of_text(kind_of(examples))),
            ("run so far", of_text((progress, memory))),
        ];
        match link.first_difference(&digests.map(|(_, digest)| digest))? {
            Some((worker, at)) => {
                Err(WorkerError::Different { what: digests[at].0, worker }.into())
            }
            None => Ok(()),
        }
    }
}

/// Finds what no check at the start can see, such as custom schedules that differ.
pub(super) fn check_no_drift<T: Float>(link: &mut Link<'_>, network: &Network<T>) -> Result<()> {
    let stray = link.first_difference(&[weights(network)])?;
    stray.map_or(Ok(()), |(worker, _)| Err(WorkerError::Drifted { worker }.into()))
}

/// What must be the same in all shards.
fn kind_of<T: Float>(Examples { data, conditions }: Examples<'_, T>) -> (bool, bool, Option<f64>) {
    (data.inputs().is_sparse(), data.has_labels(), conditions.map(|own| own.weight()))
}

fn weights<T: Float>(network: &Network<T>) -> f64 {
    of_values(network.tensors().flat_map(Tensor::values))
}

fn scalings<T: Float>(network: &Network<T>) -> f64 {
    let outer = [network.input_scaling(), network.output_scaling()].into_iter().flatten();
    let all = outer.chain(network.inner_scalings());
    of_values(all.flat_map(Scaling::vectors).flat_map(Tensor::values))
}

fn of_values<'v, T: Float>(values: impl Iterator<Item = &'v T>) -> f64 {
    // Adding 0 makes zeros of either sign equal.
    digest(values.map(|value| (value.as_double() + 0.0).to_bits()))
}

fn of_text(value: impl Debug) -> f64 {
    digest(format!("{value:?}").bytes().map(u64::from))
}

/// As many bits of a hash as an `f64` holds exactly.
fn digest(words: impl Iterator<Item = u64>) -> f64 {
    (words.fold(0, derive_key) >> (u64::BITS - f64::MANTISSA_DIGITS)) as f64
}
