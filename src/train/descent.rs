//! One step of gradient descent: backpropagate a batch, then update the parameters.

use alloc::{boxed::Box, vec::Vec};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::average::Average;
use super::matrices::Matrices;
use super::run_state::Run;
use super::scorer::Scorer;
use super::settings::Settings;
use super::task::Task;
use crate::data::copy_columns;
use crate::error::{Error, Result};
use crate::float::Float;
use crate::kernel::thresholds::UPDATE_COST;
use crate::network::{Gradients, Network};
use crate::optim::{Optimizer, Progress, Step, Sweep};
use crate::pass::scheduler::pieces::{ColumnScratch, Piece, Pieces};
use crate::pass::scheduler::plan::Plan;
use crate::pass::scheduler::{thread_trial::ThreadTrial, threads, workspace::Workspace};

/// An optimiser with the scratch for its steps.
pub(super) struct Descent<'a, T: Float> {
    optimizer: Box<dyn Optimizer + 'a>,
    workspace: Workspace<T>,
    pub scorer: Scorer<T>,
    /// The whole gradient, which only clipping, conditions and whole matrices need. Otherwise each piece is used while in cache.
    whole: Option<Gradients<T>>,
    frozen_values: Vec<T>,
    /// One for each thread.
    columns: Vec<ColumnScratch<T>>,
    matrices: Matrices,
    trial: ThreadTrial,
}

/// The run that a step belongs to.
pub(super) struct RunContext<'r, T: Float> {
    pub settings: &'r Settings<'r, T>,
    pub run: &'r mut Run<T>,
    /// The steps in this epoch.
    pub batches: usize,
}

impl<T: Float> RunContext<'_, T> {
    fn diverged(&self) -> Error {
        Error::Diverged { step: self.run.step + 1 }
    }

    #[inline]
    pub fn check_finite(&self, losses: [f64; 2]) -> Result<()> {
        if losses.iter().all(|loss| loss.is_finite()) { Ok(()) } else { Err(self.diverged()) }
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
        let (frozen_values, columns, matrices, trial) = Default::default();
        Self {
            optimizer,
            workspace: Workspace::new(),
            scorer: Scorer::new(),
            whole: None,
            frozen_values,
            columns,
            matrices,
            trial,
        }
    }

    pub fn optimizer(&self) -> &dyn Optimizer {
        &*self.optimizer
    }

    /// Learns from a batch whose weights the run has counted. Returns its loss before the update,
    /// on the values and on the conditions.
    pub fn step(
        &mut self,
        context: &mut RunContext<'_, T>,
        network: &mut Network<T>,
        task: &Task<'_, T>,
    ) -> Result<[f64; 2]> {
        if task.totals == [0.0; 2] {
            // Nothing to learn from, but the schedule moves on.
            context.run.step += 1;
            return Ok([0.0; 2]);
        }
        let stopwatch = self.trial.stopwatch();
        let losses = if !self.needs_whole(context, network) && task.examples.conditions.is_none() {
            let losses = self.backpropagate(context, network, task, None)?;
            self.update(context, network, None, 1.0).map(|()| losses)
        } else {
            self.with_whole(network, |descent, network, whole| {
                let losses = descent.backpropagate(context, network, task, Some(whole))?;
                descent.clip_and_update(context, network, whole).map(|()| losses)
            })
        }?;
        self.trial.record(task.batch.len, self.workspace.plan().threads, stopwatch());
        Ok(losses)
    }

    /// Returns the two losses, and writes their gradient if given room for that. Without room, the
    /// task must have no conditions, and its deltas are left for [`update`](Self::update).
    #[inline(always)]
    pub fn backpropagate(
        &mut self,
        context: &RunContext<'_, T>,
        network: &Network<T>,
        own: &Task<'_, T>,
        gradients: Option<&mut Gradients<T>>,
    ) -> Result<[f64; 2]> {
        let (run, wanted) = (&*context.run, context.run.frozen.wanted());
        let task = &Task {
            divisors: own.divisors_for(run.mean_weights.map(|weight| weight.mean * own.len as f64)),
            ..*own
        };
        let mut gradients = gradients;
        let losses = match gradients.as_deref_mut() {
            Some(gradients) if task.examples.conditions.is_some() || task.divisors[0] == 0.0 => {
                self.scorer.gradient(network, task, wanted, gradients)
            }
            gradients => {
                self.workspace.most_threads = self.trial.most_threads();
                self.workspace.backpropagate(
                    network,
                    &task.objective,
                    (task.batch, task.divisors[0]),
                    wanted,
                    Some((run.dropout_key(), task.offset)),
                );
                gradients
                    .into_iter()
                    .for_each(|gradients| self.workspace.write_gradients(gradients, wanted));
                [self.workspace.add_losses(0.0), 0.0]
            }
        };
        gradients.into_iter().for_each(|gradients| run.frozen.clear(gradients));
        context.check_finite(losses)?;
        Ok([0, 1].map(|term| {
            if own.divisors[term] == 0.0 {
                0.0
            } else {
                losses[term] * (task.divisors[term] / own.divisors[term])
            }
        }))
    }

    /// Updates the parameters by gradients from elsewhere, which must fit the network.
    pub fn apply(
        &mut self,
        context: &mut RunContext<'_, T>,
        network: &mut Network<T>,
        gradients: &Gradients<T>,
    ) -> Result<()> {
        if !self.needs_whole(context, network) || context.run.frozen.is_empty() {
            return self.clip_and_update(context, network, gradients);
        }
        // The frozen part must not count in a norm or a matrix.
        self.with_whole(network, |descent, network, whole| {
            whole.copy_parameters(gradients);
            context.run.frozen.clear(whole);
            descent.clip_and_update(context, network, whole)
        })
    }

    /// Whether an update depends on more than each parameter's own gradient.
    #[inline]
    fn needs_whole(&mut self, context: &RunContext<'_, T>, network: &Network<T>) -> bool {
        self.matrices.are_wanted(&*self.optimizer, network) || context.settings.clip_norm.is_some()
    }

    fn with_whole<V>(
        &mut self,
        network: &mut Network<T>,
        work: impl FnOnce(&mut Self, &mut Network<T>, &mut Gradients<T>) -> V,
    ) -> V {
        let mut slot = self.whole.take();
        let whole = Gradients::in_slot(&mut slot, network);
        let outcome = work(self, network, whole);
        self.whole = slot;
        outcome
    }

    fn clip_and_update(
        &mut self,
        context: &mut RunContext<'_, T>,
        network: &mut Network<T>,
        gradients: &Gradients<T>,
    ) -> Result<()> {
        let (kernel, norm) = (
            self.workspace.kernel(),
            context.settings.clip_norm.map(|limit| (limit, gradients.norm())),
        );
        let is_finite = || gradients.runs().all(|values| kernel.all_finite(values));
        if !norm.map_or_else(is_finite, |(_, norm)| norm.is_finite()) {
            return Err(context.diverged());
        }
        self.update(
            context,
            network,
            Some(gradients),
            norm.map_or(1.0, |(limit, norm)| (limit / norm).min(1.0)),
        )
    }

    /// Updates each free piece, by `scale` times the `whole` gradient or else that of the last pass.
    fn update(
        &mut self,
        context: &mut RunContext<'_, T>,
        network: &mut Network<T>,
        whole: Option<&Gradients<T>>,
        scale: f64,
    ) -> Result<()> {
        let Self { optimizer, workspace, frozen_values, columns, matrices, .. } = self;
        context.run.rate = optimizer.rate() * context.rate_factor()?;
        let Run { step, frozen, state, rate, layouts, .. } = &mut *context.run;
        let plan = whole.map_or(workspace.plan(), |whole| {
            Plan::on(threads::count_for(UPDATE_COST * whole.runs().map(<[T]>::len).sum::<usize>()))
        });
        let step = Step { number: *step + 1, rate: *rate };
        let sweep = Sweep::new(
            workspace.kernel(),
            &**optimizer,
            step,
            scale,
            context.settings.penalties,
            plan.threads > 1,
        );
        let (wanted, slots, is_sound) = (frozen.wanted(), optimizer.slots(), AtomicBool::new(true));
        let update = |piece: Piece<'_, T>, gradient: &[T]| {
            if !sweep.apply(piece.layout, piece.values, gradient, piece.state) {
                is_sound.store(false, Relaxed);
            }
        };
        frozen.protect(network, frozen_values, |network| {
            let Some(whole) = whole else {
                let pieces = Pieces { tensors: network.tensors_mut(), wanted, state, slots };
                return workspace.for_each_gradient(layouts, pieces, update);
            };
            let (wanted, are_sound) = matrices.update(&sweep, (network, state), whole, wanted);
            is_sound.store(are_sound, Relaxed);
            let pieces = Pieces { tensors: network.tensors_mut(), wanted, state, slots };
            columns.resize_with(columns.len().max(plan.threads), ColumnScratch::default);
            let is_sparse = |number| whole.columns(number).is_some();
            pieces.for_each(&plan, is_sparse, &mut columns[..plan.threads], |piece, scratch| {
                let gradient = whole.tensor(piece.number);
                let Some(columns) = whole.columns(piece.number) else {
                    let span = piece.layout.span(&piece.columns);
                    return update(piece, &gradient.values()[span]);
                };
                let copy = |place: usize, to: &mut [T]| {
                    copy_columns(
                        gradient
                            .view()
                            .column_range(columns[place] as usize..columns[place] as usize + 1),
                        to,
                        0,
                    )
                };
                piece.for_each_column(columns, scratch, copy, update);
            });
        });
        if !is_sound.into_inner() {
            return Err(context.diverged());
        }
        if let Some(decay) = context.settings.averaging {
            Average::add(&mut context.run.average, network, decay);
        }
        (context.run.step, context.run.unapplied) = (context.run.step + 1, 0);
        Ok(())
    }
}
