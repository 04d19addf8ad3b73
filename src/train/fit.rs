//! The loop over epochs.

use alloc::borrow::Cow;

use super::class_weights::{class_weights, strata};
use super::epochs::Outcome;
use super::method::Engine;
use super::pausing::check_same;
use super::refusals::Call;
use super::report::{Epoch, Report, Stop};
use super::run_state::{Batching, OpenEpoch, Run, Stream};
use super::settings::Validation;
use super::task::check_examples;
use super::trainer::{Trainer, required};
use crate::derivative::{Examples, TrainingData};
use crate::error::{Conflict, Error, Result};
use crate::float::{Float, compiled};
use crate::network::Network;
use crate::pass::backpropagation::EVALUATION_PART;
use crate::pass::objective::Objective;

/// The share that early stopping holds out when no validation is set.
const DEFAULT_VALIDATION_SHARE: f64 = 0.1;

/// How far one call goes.
#[derive(Clone, Copy)]
enum Extent {
    /// To the end of the run, on the same data throughout.
    Run,
    /// One epoch, on data of its own.
    Shard,
}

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
    /// - [`Error::Workers`], in a [data-parallel](Self::data_parallel) run.
    pub fn fit(&mut self, network: &mut Network<T>, data: &impl TrainingData<T>) -> Result<Report> {
        self.together(|trainer| {
            trainer.engine.check()?;
            let mut run = Run::new(network, trainer.engine.slots(), trainer.settings.seed);
            let outcome = trainer.advance(&mut run, network, data.examples(), Extent::Run);
            let outcome = outcome.map(|stop| run.report(stop));
            if run.batching.is_some() {
                trainer.keep(run, &outcome);
            }
            outcome
        })
    }

    /// Goes on with the last run, or with a [restored](Self::restore) one, until it has had
    /// [`epochs`](Self::epochs) epochs in all. The report covers the whole run.
    ///
    /// If early stopping gave `network` the best weights, training goes on from the latest. If you
    /// have changed it since, training goes on from your weights, with fresh patience.
    ///
    /// # Errors
    /// There is no run, it had another network shape, number of samples or batch size, or as for
    /// [`fit`](Self::fit).
    pub fn resume(
        &mut self,
        network: &mut Network<T>,
        data: &impl TrainingData<T>,
    ) -> Result<Report> {
        self.together(|trainer| {
            let mut run = trainer.run.take().ok_or(Error::NoRun)?;
            let outcome = trainer.advance(&mut run, network, data.examples(), Extent::Run);
            let outcome = outcome.map(|stop| run.report(stop));
            trainer.keep(run, &outcome);
            outcome
        })
    }

    /// Runs one epoch over `shard`, in shuffled batches, as part of the run under way or of a new one.
    ///
    /// Use it for data larger than memory. Shards may differ in size, and the optimiser's state
    /// carries over from one to the next. Scalings come from [`fit_scalings`](Self::fit_scalings).
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let mut network = Network::new([Layer::without_bias(dmatrix![0.0_f64], Identity)?])?;
    /// let mut trainer = Trainer::new(MeanSquaredError, Sgd::new(0.25)).batch_size(1);
    /// for len in [2, 1] {
    ///     let (x, y) = (vec![1.0; len], vec![8.0; len]);
    ///     trainer.partial_fit(&mut network, &Dataset::from_slice(&x, 1, &y)?)?;
    /// }
    /// assert_eq!(network.parameters(), dvector![7.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`fit`](Self::fit). Also, the network has another shape than in the last call, or a
    /// [setting](crate::Conflict::Setting) needs all the data or the whole loop.
    pub fn partial_fit(
        &mut self,
        network: &mut Network<T>,
        shard: &impl TrainingData<T>,
    ) -> Result<Epoch> {
        let is_new = self.open_run(Call::PartialFit, network)?;
        let mut run = self.run.take().ok_or(Error::NoRun)?;
        let outcome = self.advance(&mut run, network, shard.examples(), Extent::Shard);
        let outcome = outcome.and_then(|_| run.history.last().copied().ok_or(Error::NoRun));
        if !is_new || run.step > 0 {
            self.keep(run, &outcome);
        }
        outcome
    }

    /// A run that diverged is not kept, since its optimiser's state may have overflowed.
    fn keep<V>(&mut self, run: Run<T>, outcome: &Result<V>) {
        self.run = (!matches!(outcome, Err(Error::Diverged { .. }))).then_some(run);
    }

    fn advance(
        &mut self,
        run: &mut Run<T>,
        network: &mut Network<T>,
        examples: Examples<'_, T>,
        extent: Extent,
    ) -> Result<Stop> {
        self.check_keeper()?;
        run.follow(&self.settings, network)?;
        let (steps_before, lacked) =
            (run.step, [network.input_scaling().is_none(), network.output_scaling().is_none()]);
        let outcome = compiled!(|trainer: &mut Trainer<'_, T>,
                                 run: &mut Run<T>,
                                 network: &mut Network<T>,
                                 examples: Examples<'_, T>,
                                 extent: Extent|
         -> Result<Stop> {
            trainer.run_epochs(run, network, examples, extent)
        })(self, run, network, examples, extent);
        if let (Some(result), None, Extent::Run) = (run.result(), &run.latest, extent) {
            let latest = network.clone();
            network.copy_parameters(result);
            run.latest = Some(latest);
        }
        // Scalings that no weight was trained for would only change the network's outputs.
        if outcome.is_err() && run.step == steps_before {
            lacked[0].then(|| network.set_input_scaling(None));
            lacked[1].then(|| network.set_output_scaling(None));
        }
        outcome
    }

    fn run_epochs(
        &mut self,
        run: &mut Run<T>,
        network: &mut Network<T>,
        examples: Examples<'_, T>,
        extent: Extent,
    ) -> Result<Stop> {
        self.check_team(run, network, examples)?;
        let recipe = self.recipe();
        let Self { loss, engine, settings, callbacks, keeper, team, .. } = self;
        let out_of_time = settings.start_clock();
        let objective = Objective::new(required(loss.as_deref())?, network)?;
        if let Engine::FullBatch(solver) = engine {
            team.check_alone(solver.name(), "use an optimiser such as Adam")?;
        }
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
                strata(&settings.class_weights, &objective, examples),
            )
        });
        let split = split.transpose()?;
        let (data, validation) = match (&split, settings.validation) {
            (Some((kept, held_out)), _) => (kept, Some(Examples { data: held_out, ..examples })),
            (None, Validation::Data(validation)) => (data, Some(validation)),
            (None, _) => (data, None),
        };
        let class_weights =
            class_weights(&settings.class_weights, &objective, data, |totals| team.sum(totals))?;
        let objective = Objective { class_weights: &class_weights, ..objective };
        let task = team.task(objective, Examples { data, ..examples })?;
        validation.map(|examples| check_examples(&objective, network, examples)).transpose()?;
        let validation = validation.map(|examples| team.task(objective, examples)).transpose()?;
        let batch_size = engine.batch_size(settings, task.len);
        if let (Some(before), Extent::Run) = (run.batching, extent) {
            check_same("number of training samples", before.samples, task.len)?;
            check_same("batch size", before.batch_size, batch_size)?;
        }
        if settings.scale_targets && validation.is_some_and(|task| task.examples.data.has_labels())
        {
            return Err(Conflict::ScaledLabels.into());
        }
        if settings.scale_targets && examples.conditions.is_some_and(|own| !own.has_targets()) {
            return Err(Error::EmptyData { what: "targets to scale" });
        }
        settings.fit_scalings(network, objective.loss, || {
            team.moments(task.examples).map(Cow::Owned)
        })?;
        run.take_latest(network).inspect(|latest| network.copy_parameters(latest));
        run.best.take_if(|_| settings.patience.is_none());
        let limit = match extent {
            Extent::Run => {
                run.batching = Some(Batching { samples: task.len, batch_size });
                settings.epochs()
            }
            Extent::Shard => {
                (run.batching, run.open_epoch) = (None, OpenEpoch::default());
                run.epoch + 1
            }
        };

        let mut epochs = team.start(engine, settings, task, (run, network))?;
        let part_len = batch_size.clamp(EVALUATION_PART / 4, EVALUATION_PART);
        while run.epoch < limit && !run.has_stalled(settings.patience) {
            let (loss, stop) = match epochs.next(run, network, &out_of_time)? {
                Outcome::Finished(loss, stop) => (loss, stop),
                Outcome::Unfinished(stop) => return Ok(stop),
            };
            let shown = run.average.as_ref().map_or(&*network, |average| &average.network);
            let validation_loss =
                validation.map(|task| epochs.score(shown, &task, part_len)).transpose()?;
            if validation_loss.is_some_and(|loss| !loss.is_finite()) {
                return Err(Error::Diverged { step: run.step });
            }
            run.epoch += 1;
            let epoch = Epoch {
                number: run.epoch,
                limit: settings.epochs().max(limit),
                loss,
                validation_loss,
                rate: run.rate,
            };
            run.history.push(epoch);
            settings.schedule.observe(&mut run.plateau, validation_loss.unwrap_or(loss));
            if let (Some(_), Some(loss)) = (settings.patience, validation_loss) {
                run.keep_if_best(network, loss);
            }
            Self::offer_checkpoint(keeper, run, network, || recipe.clone())?;
            // Every callback hears of the epoch, even if an earlier one stops the run.
            let shown = run.average.as_ref().map_or(&*network, |average| &average.network);
            let is_told = callbacks
                .iter_mut()
                .fold(false, |stop, callback| callback(&epoch, shown).is_break() | stop);
            let [is_told, is_late] = epochs.on_any_worker([is_told, out_of_time()])?;
            if is_told {
                return Ok(Stop::Callback);
            }
            if let Some(stop) = stop {
                return Ok(stop);
            }
            if run.epoch < limit && is_late {
                return Ok(Stop::TimeBudget);
            }
        }
        Ok(if run.has_stalled(settings.patience) { Stop::EarlyStopping } else { Stop::EpochLimit })
    }
}
