//! The loop over epochs.

use super::checkpoint::{Checkpoint, check_same};
use super::method::Outcome;
use super::prepare::{self, is_classification};
use super::report::{Epoch, Report, Stop};
use super::run::{Batching, Run, Stream};
use super::score::{Task, check_examples};
use super::{Trainer, Validation, required};
use crate::derivative::{Examples, TrainingData};
use crate::error::{Allowed, Error, Result};
use crate::float::Float;
use crate::network::Network;
use crate::pass::{EVALUATION_PART, Objective};

/// The share that early stopping holds out when no validation is set.
const DEFAULT_VALIDATION_SHARE: f64 = 0.1;

impl<T: Float> Trainer<'_, T> {
    /// Trains `network` on `data`, from the weights that it has.
    ///
    /// Each call is a new run, with fresh optimiser state, schedule and patience.
    ///
    /// # Errors
    /// - A setting is out of range or means nothing to the [method](crate::Method), or the data
    ///   does not fit the network and the loss. The network is then unchanged.
    /// - [`Error::Diverged`]. The network then has its last finite weights or, with early
    ///   stopping, its best.
    pub fn fit(&mut self, network: &mut Network<T>, data: &impl TrainingData<T>) -> Result<Report> {
        self.engine.check()?;
        let mut run = Run::new(network, self.engine.slots(), self.settings.seed);
        let outcome = self.advance(&mut run, network, data.examples());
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
    pub fn resume(
        &mut self,
        network: &mut Network<T>,
        data: &impl TrainingData<T>,
    ) -> Result<Report> {
        let mut run = self.run.take().ok_or(Error::NoRun)?;
        let outcome = self.advance(&mut run, network, data.examples());
        self.keep(run, &outcome);
        outcome
    }

    /// A run that diverged is not kept, since its optimiser's state may have overflowed.
    fn keep(&mut self, run: Run<T>, outcome: &Result<Report>) {
        self.run = (!matches!(outcome, Err(Error::Diverged { .. }))).then_some(run);
    }

    #[inline(never)]
    pub(crate) fn advance(
        &mut self,
        run: &mut Run<T>,
        network: &mut Network<T>,
        examples: Examples<'_, T>,
    ) -> Result<Report> {
        Allowed::Positive.check(
            "the epochs between checkpoints",
            self.keeper.as_ref().map_or(1, |keeper| keeper.0) as f64,
        )?;
        run.follow(&self.settings, network)?;
        let steps_before = run.step;
        let outcome = self.run_epochs(run, network, examples);
        if let Some(best) = &run.best
            && (matches!(outcome, Ok(_) | Err(Error::Diverged { .. })) || run.step > steps_before)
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
        examples: Examples<'_, T>,
    ) -> Result<Stop> {
        let recipe = self.recipe();
        let Self { loss, engine, settings, callbacks, keeper, .. } = self;
        let out_of_time = settings.start_clock();
        let objective = Objective::new(required(loss.as_deref())?, network)?;
        engine.check_use(settings, run, network, &objective)?;
        check_examples(&objective, network, examples)?;
        let data = examples.data;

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
            (Some((kept, held_out)), _) => (kept, Some(Examples { data: held_out, ..examples })),
            (None, Validation::Data(validation)) => (data, Some(validation)),
            (None, _) => (data, None),
        };
        let class_weights = prepare::class_weights(&settings.class_weights, &objective, data)?;
        let objective = Objective { class_weights: &class_weights, ..objective };
        let task = Task::new(objective, Examples { data, ..examples })?;
        validation.map(|examples| check_examples(&objective, network, examples)).transpose()?;
        let validation = validation.map(|examples| Task::new(objective, examples)).transpose()?;
        let batch_size = engine.batch_size(settings, data.len());
        if let Some(before) = run.batching {
            check_same("number of training samples", before.samples, data.len())?;
            check_same("batch size", before.batch_size, batch_size)?;
        }
        settings.fit_scalings(
            network,
            &objective,
            data,
            validation.map(|task| task.examples.data),
        )?;
        run.batching = Some(Batching { samples: data.len(), batch_size });
        run.best.take_if(|_| settings.patience.is_none());
        run.latest.take().inspect(|latest| network.copy_parameters(latest));

        let mut epochs = engine.start(settings, task, run, network);
        let part_len = batch_size.clamp(EVALUATION_PART / 4, EVALUATION_PART);
        while run.epoch < settings.epochs() && !run.has_stalled(settings.patience) {
            let (loss, stop) = match epochs.next(run, network, &out_of_time)? {
                Outcome::Finished(loss, stop) => (loss, stop),
                Outcome::Unfinished(stop) => return Ok(stop),
            };
            let validation_loss = validation
                .map(|task| epochs.scorer().loss(network, &task, part_len))
                .transpose()?;
            if validation_loss.is_some_and(|loss| !loss.is_finite()) {
                return Err(Error::Diverged { step: run.step });
            }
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
            if let Some(stop) = stop {
                return Ok(stop);
            }
            if run.epoch < settings.epochs() && out_of_time() {
                return Ok(Stop::TimeBudget);
            }
        }
        Ok(if run.has_stalled(settings.patience) { Stop::EarlyStopping } else { Stop::EpochLimit })
    }
}
