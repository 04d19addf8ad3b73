//! Single steps, for loops that the caller drives.

use alloc::borrow::Cow;

use super::class_weights::class_weights;
use super::descent::{Descent, RunContext};
use super::method::Engine;
use super::refusals::{Call, Circumstances};
use super::run_state::Run;
use super::task::{Task, check_examples};
use super::trainer::{Trainer, required};
use crate::data::{Batch, reshape};
use crate::derivative::{Examples, TrainingData};
use crate::error::{Conflict, Error, Result};
use crate::float::{Float, compiled};
use crate::loss::Loss;
use crate::network::{Gradients, Network};
use crate::pass::objective::Objective;

impl<T: Float> Trainer<'_, T> {
    /// Takes one step on all of `batch`, and returns its loss before the update.
    ///
    /// Use it for streams, and for data larger than memory. The optimiser's state carries over
    /// from step to step, so use one trainer for each network. On one thread, a batch as long
    /// as an earlier one allocates nothing.
    ///
    /// Each call counts as an epoch. Scalings come from [`fit_scalings`](Self::fit_scalings).
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let mut network = Network::new([Layer::without_bias(dmatrix![0.0], Identity)?])?;
    /// let mut trainer = Trainer::new(MeanSquaredError, Sgd::new(0.25));
    /// let batch = Dataset::from_slice(&[1.0], 1, &[4.0])?;
    /// assert_eq!(trainer.step(&mut network, &batch)?, 16.0);
    /// assert_eq!(trainer.step(&mut network, &batch)?, 4.0);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`fit`](Self::fit). Also, the network has another shape than in the last step, or a
    /// [setting](crate::Conflict::Setting) needs more than one batch. A full-batch
    /// [method](crate::Method) takes no single steps. After [`Error::Diverged`], the next step
    /// starts a new run, since the optimiser's state may have overflowed.
    pub fn step(&mut self, network: &mut Network<T>, batch: &impl TrainingData<T>) -> Result<f64> {
        compiled!(|trainer: &mut Trainer<'_, T>,
                   network: &mut Network<T>,
                   examples: Examples<'_, T>|
         -> Result<f64> {
            let is_new = trainer.open_run(Call::Step { samples: examples.data.len() }, network)?;
            let loss = trainer.in_run(is_new, |loss, descent, context| {
                let mut weights = Cow::Borrowed(&[][..]);
                let task = counted_task(loss, context, network, examples, &mut weights)?;
                descent.step(context, network, &task)
            })?;
            trainer.finish_step(network).map(|()| loss[0] + loss[1])
        })(self, network, batch.examples())
    }

    /// The first half of a [`step`](Self::step): overwrites `gradients` with those of the loss on
    /// `batch`, and returns that loss. [`apply`](Self::apply) is the second half.
    ///
    /// The gradients include dropout and the weights of samples and classes, and are zero for what
    /// is frozen. Penalties and clipping come with `apply`. In between you can inspect them, change
    /// them, or [accumulate](Gradients::accumulate) those of several batches.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let mut network = Network::new([Layer::without_bias(dmatrix![0.0], Identity)?])?;
    /// let (mut trainer, mut gradients) = (Trainer::new(MeanSquaredError, Sgd::new(0.25)), Gradients::zeros(&network));
    /// let loss = trainer.gradient(&network, &Dataset::from_slice(&[1.0], 1, &[4.0])?, &mut gradients)?;
    /// assert_eq!((loss, gradients.parameters()), (16.0, dvector![-8.0]));
    /// trainer.apply(&mut network, &gradients)?;
    /// assert_eq!(network.parameters(), dvector![2.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// `gradients` are for a network of another shape, or as for [`step`](Self::step).
    pub fn gradient(
        &mut self,
        network: &Network<T>,
        batch: &impl TrainingData<T>,
        gradients: &mut Gradients<T>,
    ) -> Result<f64> {
        compiled!(|trainer: &mut Trainer<'_, T>,
                   network: &Network<T>,
                   examples: Examples<'_, T>,
                   gradients: &mut Gradients<T>|
         -> Result<f64> {
            network.layouts().check_same(gradients.layouts())?;
            let is_new =
                trainer.open_run(Call::Gradient { samples: examples.data.len() }, network)?;
            trainer.in_run(is_new, |loss, descent, context| {
                let mut weights = Cow::Borrowed(&[][..]);
                let task = counted_task(loss, context, network, examples, &mut weights)?;
                let [values, conditions] =
                    descent.backpropagate(context, network, &task, Some(gradients))?;
                reshape(gradients.inputs_mut(), network.inputs(), 0);
                context.run.unapplied += 1;
                Ok(values + conditions)
            })
        })(self, network, batch.examples(), gradients)
    }

    /// Takes one step along `gradients`, with this trainer's optimiser, schedule, penalties,
    /// clipping and frozen parameters. It needs [no loss](Self::without_loss).
    ///
    /// The gradients may come from [`gradient`](Self::gradient), a [`Pass`](crate::Pass) or
    /// [`Network::backward`], and may
    /// be [accumulated](Gradients::accumulate) over several batches first.
    ///
    /// # Errors
    /// The gradients are for a network of another shape, they are not finite
    /// ([`Error::Diverged`]), or as for [`step`](Self::step).
    pub fn apply(&mut self, network: &mut Network<T>, gradients: &Gradients<T>) -> Result<()> {
        compiled!(|trainer: &mut Trainer<'_, T>,
                   network: &mut Network<T>,
                   gradients: &Gradients<T>|
         -> Result<()> {
            network.layouts().check_same(gradients.layouts())?;
            let follows_gradient = trainer.run.as_ref().is_some_and(|run| run.unapplied > 0);
            let is_new = trainer.open_run(Call::Apply { follows_gradient }, network)?;
            trainer
                .in_run(is_new, |_, descent, context| descent.apply(context, network, gradients))?;
            trainer.finish_step(network)
        })(self, network, gradients)
    }

    /// Works in the run that was just opened. As with `fit`, a run is kept only if it has started
    /// and not diverged.
    #[inline(always)]
    fn in_run<V>(
        &mut self,
        is_new: bool,
        work: impl FnOnce(Option<&dyn Loss>, &mut Descent<'_, T>, &mut RunContext<'_, T>) -> Result<V>,
    ) -> Result<V> {
        let Self { loss, engine: Engine::Descent(descent), settings, run: Some(run), .. } = self
        else {
            unreachable!("a run was just opened")
        };
        let before = (run.mean_weights, core::mem::take(&mut run.open_epoch));
        let outcome = work(loss.as_deref(), descent, &mut RunContext { settings, run, batches: 1 });
        match &outcome {
            Ok(_) => {}
            Err(error) if is_new || matches!(error, Error::Diverged { .. }) => self.run = None,
            Err(_) => (run.mean_weights, run.open_epoch) = before,
        }
        outcome
    }

    /// Counts the step as an epoch.
    fn finish_step(&mut self, network: &Network<T>) -> Result<()> {
        self.run
            .iter_mut()
            .for_each(|run| (run.epoch, run.best, run.latest) = (run.epoch + 1, None, None));
        let (Some(run), Some(_)) = (&self.run, &self.keeper) else { return Ok(()) };
        let mut keeper = self.keeper.take();
        let kept = Self::offer_checkpoint(&mut keeper, run, network, || self.recipe());
        self.keeper = keeper;
        kept
    }

    /// Starts a run for `call`, or checks that the one under way can go on. Returns whether it is new.
    pub(super) fn open_run(&mut self, call: Call, network: &Network<T>) -> Result<bool> {
        if let Engine::FullBatch(solver) = &self.engine {
            return Err(Conflict::FullBatchOnly { method: solver.name() }.into());
        }
        self.team.check_alone(
            call.name(),
            "use `fit` and `resume`, or sum the gradients in your own loop",
        )?;
        let (settings, run) = (&self.settings, self.run.as_ref());
        let circumstances = Circumstances {
            finished_epochs: run.map_or(0, |run| run.epoch),
            follows_fit: run.is_some_and(|run| run.batching.is_some()),
            has_callbacks: !self.callbacks.is_empty(),
        };
        self.check_keeper()?;
        if let Some(run) = &mut self.run {
            run.follow(settings, network)?;
            return settings.check_call(call, network, circumstances).map(|()| false);
        }
        self.engine.check()?;
        let mut run = Run::new(network, self.engine.slots(), settings.seed);
        run.follow(settings, network)?;
        settings.check_call(call, network, circumstances)?;
        self.run = Some(run);
        Ok(true)
    }
}

/// The loss on all `examples`, checked against them and the network, and counted in the run's
/// weights. `weights` is room for those of the classes.
#[inline(always)]
fn counted_task<'a, 'r: 'a, T: Float>(
    loss: Option<&'a dyn Loss>,
    context: &mut RunContext<'r, T>,
    network: &Network<T>,
    examples: Examples<'a, T>,
    weights: &'a mut Cow<'r, [f64]>,
) -> Result<Task<'a, T>> {
    let objective = Objective::new(required(loss)?, network)?;
    check_examples(&objective, network, examples)?;
    *weights =
        class_weights(&context.settings.class_weights, &objective, examples.data, |_| Ok(()))?;
    let task = Task::of_batch(
        Objective { class_weights: weights, ..objective },
        examples,
        Batch::all(examples.data),
    );
    context.run.count_weights(&task);
    Ok(task)
}

#[cfg(test)]
mod tests {
    use alloc::{boxed::Box, vec};

    use crate::prelude::*;

    #[test]
    fn no_state_becomes_subnormal_when_gradients_stop() {
        let optimizers: [Box<dyn Optimizer>; 5] = [
            Box::new(Adam::new(1e-3)),
            Box::new(Adam::new(1e-3).betas(0.9, 0.95)),
            Box::new(AdamW::new(0.5).weight_decay(0.1)),
            Box::new(Sgd::new(1e-3).nesterov(0.9)),
            Box::new(RmsProp::new(1e-3).alpha(0.9)),
        ];
        for optimizer in optimizers {
            let mut network =
                Network::new([Layer::without_bias(dmatrix![1.0_f32], Identity).unwrap()]).unwrap();
            let (mut trainer, mut gradients) =
                (Trainer::new(MeanSquaredError, optimizer), Gradients::zeros(&network));
            for step in 0..3000 {
                gradients.set_parameters(&[f32::from(step == 0)]).unwrap();
                trainer.apply(&mut network, &gradients).unwrap();
                let state = &trainer.run.as_ref().unwrap().state[0];
                assert!(
                    state.iter().chain(&network.parameters()).all(|value| !value.is_subnormal()),
                    "{trainer:?} at step {step}"
                );
                assert!(step > 0 || state[0] != 0.0);
            }
        }
    }
}
