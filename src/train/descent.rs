//! One step of gradient descent: backpropagate a batch, then update the parameters.

use alloc::{boxed::Box, vec::Vec};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Settings;
use super::run::{Run, Stream};
use super::score::{Scorer, Task, gradients_for};
use super::teamwork::Teamwork;
use crate::error::{Error, Result};
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::product::Claim;
use crate::network::{Gradients, Network};
use crate::optim::{Optimizer, Progress, Step, Sweep};
use crate::pass::{Depth, GradientScratch, Piece, Pieces, Request, Seed, threads};

/// An optimiser with the scratch for its steps.
pub(super) struct Descent<'a, T: Float> {
    optimizer: Box<dyn Optimizer + 'a>,
    pub scorer: Scorer<T>,
    scratch: Vec<Scratch<T>>,
    /// The whole gradient, which only clipping and Jacobians need. Otherwise each piece is used while in cache.
    whole: Option<Gradients<T>>,
    teamwork: Teamwork,
}

/// One thread's scratch.
#[derive(Default)]
struct Scratch<T> {
    pass: GradientScratch<T>,
    gradient: Buffer<T>,
    frozen_values: Vec<T>,
}

impl<T> AsMut<GradientScratch<T>> for Scratch<T> {
    fn as_mut(&mut self) -> &mut GradientScratch<T> {
        &mut self.pass
    }
}

/// The run that a step belongs to.
pub(super) struct Context<'r, T: Float> {
    pub settings: &'r Settings<'r, T>,
    pub run: &'r mut Run<T>,
    /// The steps in this epoch.
    pub batches: usize,
}

impl<T: Float> Context<'_, T> {
    fn diverged(&self) -> Error {
        Error::Diverged { step: self.run.step + 1 }
    }

    /// What the schedule multiplies the next step's rate by.
    fn rate_factor(&self) -> Result<f64> {
        let Run { step, epoch, open_epoch, ref plateau, .. } = *self.run;
        // Epochs may differ in length, so each counts as if it were as long as this one.
        let [done, all] = [epoch, self.settings.epochs()]
            .map(|epochs| (epochs as u64).saturating_mul(self.batches as u64));
        let done = done.saturating_add(open_epoch.batches as u64);
        let progress =
            Progress { step, steps: step.saturating_add(all.saturating_sub(done)), epoch };
        self.settings.schedule.factor(progress, (done, all), plateau)
    }
}

impl<'a, T: Float> Descent<'a, T> {
    pub fn new(optimizer: Box<dyn Optimizer + 'a>) -> Self {
        Self {
            optimizer,
            scorer: Scorer::new(),
            scratch: Vec::new(),
            whole: None,
            teamwork: Teamwork::default(),
        }
    }

    pub fn optimizer(&self) -> &dyn Optimizer {
        &*self.optimizer
    }

    /// Learns from a batch whose weights the run has counted. Returns its loss before the update,
    /// on the values and on the Jacobians.
    pub fn step(
        &mut self,
        context: &mut Context<'_, T>,
        network: &mut Network<T>,
        own: &Task<'_, T>,
    ) -> Result<[f64; 2]> {
        if own.totals == [0.0; 2] {
            // Nothing to learn from, but the schedule moves on.
            context.run.step += 1;
            return Ok([0.0; 2]);
        }
        let usual = context.run.mean_weights.map(|weight| weight.mean * own.batch.len as f64);
        let task = &Task { divisors: own.divisors_for(usual), ..*own };
        let losses = match own.examples.jacobians {
            None => [self.step_on_values(context, network, task)?, 0.0],
            Some(_) => self.step_with_jacobians(context, network, task)?,
        };
        Ok([0, 1].map(|term| match own.divisors[term] {
            0.0 => 0.0,
            divisor => losses[term] * (task.divisors[term] / divisor),
        }))
    }

    fn step_on_values(
        &mut self,
        context: &mut Context<'_, T>,
        network: &mut Network<T>,
        &Task { ref objective, batch, divisors: [divisor, _], .. }: &Task<'_, T>,
    ) -> Result<f64> {
        let request = Request {
            seed: Seed::Loss { objective, divisor },
            depth: context.run.frozen.lowest_free().map_or(Depth::Loss, Depth::Layer),
            frozen: context.run.frozen.layers(),
            dropout_key: Some(Stream::Dropout.key(context.run.seed, context.run.step)),
        };
        let stopwatch = self.teamwork.stopwatch();
        self.scorer.workspace.run_on(self.teamwork.most_threads(), network, batch, &request);
        let loss = self.scorer.workspace.add_losses(0.0);
        if !loss.is_finite() {
            return Err(context.diverged());
        }
        let threads = self.scorer.workspace.threads();
        self.scratch.resize_with(threads.max(self.scratch.len()), Scratch::default);
        if context.settings.clip_norm.is_some() {
            let whole = gradients_for(&mut self.whole, network);
            self.scorer.workspace.gradients(
                whole,
                |layer| context.run.frozen.is_free(layer),
                &mut self.scratch[..threads],
            );
        }
        self.update(context, network, context.settings.clip_norm.is_some(), threads)?;
        self.teamwork.record(batch.len, threads, stopwatch());
        Ok(loss)
    }

    fn step_with_jacobians(
        &mut self,
        context: &mut Context<'_, T>,
        network: &mut Network<T>,
        task: &Task<'_, T>,
    ) -> Result<[f64; 2]> {
        let whole = gradients_for(&mut self.whole, network);
        let losses = self.scorer.gradient(network, task, &context.run.frozen, whole)?;
        if !losses.iter().all(|loss| loss.is_finite()) {
            return Err(context.diverged());
        }
        self.update_by_whole(context, network)?;
        Ok(losses)
    }

    /// Updates the parameters by gradients from elsewhere, which must fit the network.
    pub fn apply(
        &mut self,
        context: &mut Context<'_, T>,
        network: &mut Network<T>,
        gradients: &Gradients<T>,
    ) -> Result<()> {
        for (own, given) in
            gradients_for(&mut self.whole, network).by_layer_mut().zip(gradients.by_layer())
        {
            own.values_mut().copy_from_slice(given.values());
        }
        self.update_by_whole(context, network)
    }

    fn update_by_whole(
        &mut self,
        context: &mut Context<'_, T>,
        network: &mut Network<T>,
    ) -> Result<()> {
        let kernel = self.scorer.workspace.kernel();
        if !self
            .whole
            .iter()
            .flat_map(Gradients::by_layer)
            .all(|layer| kernel.all_finite(layer.values()))
        {
            return Err(context.diverged());
        }
        self.scratch.resize_with(self.scratch.len().max(1), Scratch::default);
        self.update(context, network, true, 1)
    }

    /// Updates each free piece, by the whole gradient or else by that of the last pass.
    fn update(
        &mut self,
        context: &mut Context<'_, T>,
        network: &mut Network<T>,
        from_whole: bool,
        threads: usize,
    ) -> Result<()> {
        let (settings, workspace) = (context.settings, &self.scorer.workspace);
        let mut whole = self.whole.as_mut().filter(|_| from_whole);
        let mut scale = 1.0;
        if let (Some(limit), Some(whole)) = (settings.clip_norm, &mut whole) {
            context.run.frozen.clear(whole);
            let norm = whole.norm();
            if !norm.is_finite() {
                return Err(context.diverged());
            }
            scale = (limit / norm).min(1.0);
        }
        context.run.rate = self.optimizer.rate() * context.rate_factor()?;
        let Run { step, frozen, state, rate, .. } = &mut *context.run;
        // Other threads have read the parameters that are about to change.
        let is_shared = threads > 1;
        let sweep = Sweep::new(
            workspace.kernel(),
            &*self.optimizer,
            Step { number: *step + 1, rate: *rate },
            scale,
            settings.penalties,
            is_shared,
        );

        let (whole, frozen, slots, sound) =
            (whole.as_deref(), &*frozen, self.optimizer.slots(), AtomicBool::new(true));
        let layers = network
            .parameters_mut()
            .zip(state)
            .enumerate()
            .filter(|(layer, _)| frozen.is_free(*layer));
        let layers = layers.map(|(layer, (parameters, state))| {
            let columns = workspace.piece_columns(parameters.layout());
            Pieces::new(layer, parameters, state, slots, columns)
        });
        let update = |piece: &mut Piece<'_, T>, scratch: &mut Scratch<T>| {
            let Piece { layer, layout, ref range, ref mut values, ref mut state } = *piece;
            let gradient = match whole {
                Some(whole) => &whole.layer(layer).values()[range.clone()],
                None => {
                    let claim = is_shared.then(|| Claim::of(values));
                    scratch.gradient.reserve(range.len());
                    workspace.gradient(
                        layer,
                        range.clone(),
                        &mut scratch.gradient[..range.len()],
                        &mut scratch.pass,
                        claim.as_ref(),
                    );
                    &scratch.gradient[..range.len()]
                }
            };
            let held = frozen.within(layer, range);
            scratch.frozen_values.clear();
            scratch.frozen_values.extend(held.clone().map(|index| values[index]));
            if !sweep.apply(layout, range.clone(), values, gradient, state) {
                sound.store(false, Relaxed);
            }
            held.zip(&scratch.frozen_values).for_each(|(index, &value)| values[index] = value);
        };
        match &mut self.scratch[..threads] {
            // Going back and forth starts with the state that is still in the cache.
            [own] if *step % 2 == 1 => layers
                .rev()
                .for_each(|pieces| pieces.rev().for_each(|mut piece| update(&mut piece, own))),
            [own] => layers.for_each(|pieces| pieces.for_each(|mut piece| update(&mut piece, own))),
            // The later layers go to the thread that does not have the first one's odd end.
            team => threads::for_each(layers.rev().flatten(), team, |mut piece, own| {
                update(&mut piece, own)
            }),
        }
        if !sound.into_inner() {
            return Err(context.diverged());
        }
        context.run.step += 1;
        Ok(())
    }
}
