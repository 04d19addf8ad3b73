//! Single steps, for loops that the caller drives.

use super::descent::{Context, Descent};
use super::method::Engine;
use super::refusals::{Call, Circumstances};
use super::run::Run;
use super::score::{Task, check_examples};
use super::{Trainer, prepare, required};
use crate::derivative::{Examples, TrainingData};
use crate::error::{Conflict, Error, Result};
use crate::float::Float;
use crate::loss::Loss;
use crate::network::{Gradients, Network, check_same_layouts};
use crate::pass::{Batch, Objective};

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
        self.step_on(network, batch.examples())
    }

    #[inline(never)]
    pub(crate) fn step_on(
        &mut self,
        network: &mut Network<T>,
        examples: Examples<'_, T>,
    ) -> Result<f64> {
        let call = Call::Step { samples: examples.data.len() };
        self.in_run(call, network, |loss, descent, context, network| {
            let (batch, settings) = (Batch::all(examples.data), context.settings);
            let objective = Objective::new(required(loss)?, network)?;
            check_examples(&objective, network, examples)?;
            let class_weights =
                prepare::class_weights(&settings.class_weights, &objective, batch.data)?;
            let objective = Objective { class_weights: &class_weights, ..objective };
            let task = Task::of_batch(objective, examples, batch);
            context.run.count_weights(&task);
            descent.step(context, network, &task).map(|[values, jacobians]| values + jacobians)
        })
    }

    /// Takes one step along `gradients`, with this trainer's optimiser, schedule, penalties,
    /// clipping and frozen parameters. It needs [no loss](Self::without_loss).
    ///
    /// The gradients may come from [`Network::backward`] or [`Network::backward_from`], and may
    /// be [accumulated](Gradients::accumulate) over several batches first.
    ///
    /// # Errors
    /// The gradients are for a network of another shape, they are not finite
    /// ([`Error::Diverged`]), or as for [`step`](Self::step).
    #[inline(never)]
    pub fn apply(&mut self, network: &mut Network<T>, gradients: &Gradients<T>) -> Result<()> {
        check_same_layouts(network.layouts(), gradients.layouts())?;
        self.in_run(Call::Apply, network, |_, descent, context, network| {
            descent.apply(context, network, gradients)
        })
    }

    /// Takes a step in the run under way, or in a new one. As with `fit`, a run is kept only if it
    /// has started and not diverged.
    fn in_run<V>(
        &mut self,
        call: Call,
        network: &mut Network<T>,
        step: impl FnOnce(
            Option<&dyn Loss>,
            &mut Descent<'_, T>,
            &mut Context<'_, T>,
            &mut Network<T>,
        ) -> Result<V>,
    ) -> Result<V> {
        let is_new = self.open_run(call, network)?;
        let Self { loss, engine: Engine::Descent(descent), settings, run: Some(run), .. } = self
        else {
            unreachable!("a run was just opened")
        };
        let before = (run.mean_weights, core::mem::take(&mut run.open_epoch));
        let outcome =
            step(loss.as_deref(), descent, &mut Context { settings, run, batches: 1 }, network);
        match &outcome {
            Ok(_) => (run.epoch, run.best, run.latest) = (run.epoch + 1, None, None),
            Err(error) if is_new || matches!(error, Error::Diverged { .. }) => self.run = None,
            Err(_) => (run.mean_weights, run.open_epoch) = before,
        }
        if let (Ok(_), Some(run), Some(_)) = (&outcome, &self.run, &self.keeper) {
            let mut keeper = self.keeper.take();
            let kept = Self::offer_checkpoint(&mut keeper, run, network, || self.recipe());
            self.keeper = keeper;
            kept?;
        }
        outcome
    }

    /// Starts a run for `call`, or checks that the one under way can go on. Returns whether it is new.
    pub(super) fn open_run(&mut self, call: Call, network: &Network<T>) -> Result<bool> {
        if let Engine::FullBatch(solver) = &self.engine {
            return Err(Conflict::FullBatchOnly { method: solver.name() }.into());
        }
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
