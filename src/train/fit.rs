//! The loop over epochs.

use alloc::vec::Vec;

use super::checkpoint::{Checkpoint, check_same};
use super::descent::Context;
use super::prepare::{self, is_classification};
use super::report::{Epoch, Report, Stop};
use super::run::{Batching, OpenEpoch, Run, Stream};
use super::{Trainer, Validation};
use crate::data::Dataset;
use crate::error::{Allowed, Error, Result};
use crate::float::Float;
use crate::kernel::transfer::Pick;
use crate::network::Network;
use crate::optim::check_settings;
use crate::pass::{Batch, EVALUATION_PART, Objective};

/// The share that early stopping holds out when no validation is set.
const DEFAULT_VALIDATION_SHARE: f64 = 0.1;

impl<T: Float> Trainer<'_, T> {
    /// Trains `network` on `data`, from the weights that it has.
    ///
    /// Each call is a new run, with fresh optimiser state, schedule and patience.
    ///
    /// # Errors
    /// - A setting is out of range, or the data does not fit the network and the loss. The
    ///   network is then unchanged.
    /// - [`Error::Diverged`]. The network then has its last finite weights or, with early
    ///   stopping, its best.
    pub fn fit(&mut self, network: &mut Network<T>, data: &Dataset<'_, T>) -> Result<Report> {
        let mut run = Run::new(network, self.descent.optimizer().slots(), self.settings.seed);
        let outcome = self.advance(&mut run, network, data);
        if run.batching.is_some() {
            self.keep(run, &outcome);
        }
        outcome
    }

    /// Goes on with the last run, or with a [restored](Self::restore) one, until it has had
    /// [`epochs`](Self::epochs) epochs in all. The report covers the whole run.
    ///
    /// If early stopping gave `network` the best weights, training goes on from the latest.
    ///
    /// # Errors
    /// There is no run, it had another network shape, number of samples or batch size, or as for
    /// [`fit`](Self::fit).
    pub fn resume(&mut self, network: &mut Network<T>, data: &Dataset<'_, T>) -> Result<Report> {
        let mut run = self.run.take().ok_or(Error::NoRun)?;
        let outcome = self.advance(&mut run, network, data);
        self.keep(run, &outcome);
        outcome
    }

    /// A run that diverged is not kept, since its optimiser's state may have overflowed.
    fn keep(&mut self, run: Run<T>, outcome: &Result<Report>) {
        self.run = (!matches!(outcome, Err(Error::Diverged { .. }))).then_some(run);
    }

    fn advance(
        &mut self,
        run: &mut Run<T>,
        network: &mut Network<T>,
        data: &Dataset<'_, T>,
    ) -> Result<Report> {
        check_settings(self.descent.optimizer())?;
        Allowed::Positive.check(
            "the epochs between checkpoints",
            self.keeper.as_ref().map_or(1, |keeper| keeper.0) as f64,
        )?;
        run.follow(&self.settings, network)?;
        let steps_before = run.step;
        let outcome = self.run_epochs(run, network, data);
        if let Some(best) = &run.best
            && (outcome.is_ok() || run.step > steps_before)
        {
            run.latest = Some(network.clone());
            network.copy_parameters(&best.network);
        }
        Ok(run.report(outcome?))
    }

    fn run_epochs(
        &mut self,
        run: &mut Run<T>,
        network: &mut Network<T>,
        data: &Dataset<'_, T>,
    ) -> Result<Stop> {
        let recipe = self.recipe();
        let Self { loss, descent, settings, callbacks, keeper, .. } = self;
        let out_of_time = settings.start_clock();
        let objective = Objective::new(&**loss, network)?;
        objective.check(network, data)?;

        let share = match settings.validation {
            Validation::Split(share) => Some(share),
            Validation::None => settings.patience.map(|_| DEFAULT_VALIDATION_SHARE),
            Validation::Data(_) => None,
        };
        let split = share.map(|share| {
            data.split_by(
                share,
                Stream::Split.key(run.seed, 0),
                is_classification(&objective, data),
            )
        });
        let split = split.transpose()?;
        let (data, validation) = match (&split, settings.validation) {
            (Some((kept, held_out)), _) => (kept, Some(held_out)),
            (None, Validation::Data(validation)) => (data, Some(validation)),
            (None, _) => (data, None),
        };
        let class_weights = prepare::class_weights(&settings.class_weights, &objective, data)?;
        let objective = Objective { class_weights: &class_weights, ..objective };
        let divisor = objective.divisor_of(data)?;
        if let Some(validation) = validation {
            objective.check(network, validation)?;
            objective.divisor_of(validation)?;
        }
        let batch_size = settings.batch_size.min(data.len());
        if let Some(before) = run.batching {
            check_same("number of training samples", before.samples, data.len())?;
            check_same("batch size", before.batch_size, batch_size)?;
        }
        settings.fit_scalings(network, &objective, data, validation)?;
        run.batching = Some(Batching { samples: data.len(), batch_size });
        run.best.take_if(|_| settings.patience.is_none());
        run.latest.take().inspect(|latest| network.copy_parameters(latest));

        let batches = data.len().div_ceil(batch_size);
        let steps = (settings.epochs() as u64).saturating_mul(batches as u64);
        let mut order = Vec::new();
        while run.epoch < settings.epochs() && !run.has_stalled(settings.patience) {
            let mut all = Batch::all(data);
            if settings.shuffle && batches > 1 {
                data.shuffle_into(&mut order, Stream::Shuffle.key(run.seed, run.epoch as u64));
                all.pick = Pick::Listed(&order);
            }
            while run.open_epoch.batches < batches {
                let batch = all.part(run.open_epoch.batches, batch_size);
                let (loss, weight) = descent.step(
                    &mut Context { settings, run, steps },
                    network,
                    &objective,
                    batch,
                )?;
                run.open_epoch.weighted_loss += loss * weight;
                run.open_epoch.batches += 1;
                if run.open_epoch.batches < batches && out_of_time() {
                    return Ok(Stop::TimeBudget);
                }
            }
            let part_len = batch_size.clamp(EVALUATION_PART / 4, EVALUATION_PART);
            let validation_loss = validation.map(|data| {
                descent.workspace.evaluate(network, &objective, Batch::all(data), part_len)
            });
            if validation_loss.is_some_and(|loss| !loss.is_finite()) {
                return Err(Error::Diverged { step: run.step });
            }
            let loss = core::mem::take::<OpenEpoch>(&mut run.open_epoch).weighted_loss / divisor;
            run.epoch += 1;
            let epoch = Epoch {
                number: run.epoch,
                limit: settings.epochs(),
                loss,
                validation_loss,
                rate: run.rate,
            };
            run.history.push(epoch);
            settings.schedule.observe(&mut run.plateau, validation_loss.unwrap_or(loss));
            if let (Some(_), Some(loss)) = (settings.patience, validation_loss) {
                run.keep_if_best(network, loss);
            }
            if let Some((_, keep)) =
                keeper.as_mut().filter(|(every, _)| run.epoch.is_multiple_of(*every))
            {
                keep(Checkpoint {
                    network: network.clone(),
                    recipe: recipe.clone(),
                    run: run.clone(),
                })?;
            }
            // Every callback hears of the epoch, even if an earlier one stops the run.
            if callbacks
                .iter_mut()
                .fold(false, |stop, callback| callback(&epoch, network).is_break() | stop)
            {
                return Ok(Stop::Callback);
            }
            if run.epoch < settings.epochs() && out_of_time() {
                return Ok(Stop::TimeBudget);
            }
        }
        Ok(if run.has_stalled(settings.patience) { Stop::EarlyStopping } else { Stop::EpochLimit })
    }
}

impl<T: Float> super::Settings<'_, T> {
    /// Returns a test for whether the time budget, counted from now, has run out.
    #[cfg(feature = "std")]
    fn start_clock(&self) -> impl Fn() -> bool + use<T> {
        let budget = self.time_budget.map(|budget| (std::time::Instant::now(), budget));
        move || budget.is_some_and(|(start, budget)| start.elapsed() >= budget)
    }

    #[cfg(not(feature = "std"))]
    fn start_clock(&self) -> impl Fn() -> bool + use<T> {
        || false
    }

    /// Gives `network` the scalings that were asked for and that it lacks, or leaves it unchanged.
    pub(super) fn fit_scalings(
        &self,
        network: &mut Network<T>,
        objective: &Objective<'_>,
        data: &Dataset<'_, T>,
        validation: Option<&Dataset<'_, T>>,
    ) -> Result<()> {
        let inputs = (self.scale_inputs && network.input_scaling().is_none())
            .then(|| prepare::input_scaling(data))
            .transpose()?;
        if self.scale_targets && network.output_scaling().is_none() {
            if validation.is_some_and(Dataset::has_labels) {
                return Err(Error::Incompatible {
                    what: "class labels".into(),
                    with: "scaled targets",
                });
            }
            network.set_output_scaling(Some(prepare::target_scaling(network, objective, data)?))?;
        }
        inputs.map_or(Ok(()), |scaling| network.set_input_scaling(Some(scaling)))
    }
}
