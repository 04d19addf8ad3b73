//! One step's update of a run of parameters, by a built-in or a user's own optimiser.

use core::ops::Range;

use super::{MAX_SLOTS, Optimizer, Step};
use crate::float::Float;
use crate::kernel::dispatch::Kernel;
use crate::kernel::parameters::Layout;
use crate::kernel::update::{Columns, Rule, Run, Terms, state_index};

/// An optimiser with its constants for one step.
pub(crate) struct Sweep<'a, T: Float> {
    kernel: Kernel<T>,
    optimizer: &'a dyn Optimizer,
    step: Step,
    rule: Option<Rule>,
    /// For weights. Other parameters are never penalised or decayed.
    terms: Terms,
}

impl<'a, T: Float> Sweep<'a, T> {
    /// Gradients are multiplied by `scale` before the `[l1, l2]` penalties are added.
    pub fn new(
        kernel: Kernel<T>,
        optimizer: &'a dyn Optimizer,
        step: Step,
        scale: f64,
        [l1, l2]: [f64; 2],
    ) -> Self {
        let terms =
            Terms { rate: step.rate, scale, l1, l2, shrink: 1.0 - step.rate * optimizer.decay() };
        Self { kernel, optimizer, step, rule: optimizer.rule(step.number), terms }
    }

    /// Updates `range` of a layer's buffer. Returns false if a
    /// new value was not finite; that parameter keeps its old one.
    #[inline]
    pub fn apply(
        &self,
        layout: &Layout,
        range: Range<usize>,
        parameters: &mut [T],
        gradients: &[T],
        state: &mut [T],
    ) -> bool {
        let weights = layout.weights_len() - range.start;
        let plain = Terms { l1: 0.0, l2: 0.0, shrink: 1.0, ..self.terms };
        if weights >= range.len() || plain == self.terms {
            return self.apply_with(&self.terms, layout, range, parameters, gradients, state);
        }
        let (parameters, gradients) =
            (parameters.split_at_mut(weights), gradients.split_at(weights));
        let (state, at) =
            (state.split_at_mut(weights * self.optimizer.slots()), layout.weights_len());
        self.apply_with(&self.terms, layout, range.start..at, parameters.0, gradients.0, state.0)
            & self.apply_with(&plain, layout, at..range.end, parameters.1, gradients.1, state.1)
    }

    #[inline]
    fn apply_with(
        &self,
        terms: &Terms,
        layout: &Layout,
        range: Range<usize>,
        parameters: &mut [T],
        gradients: &[T],
        state: &mut [T],
    ) -> bool {
        if let Some(rule) = &self.rule {
            let len = layout.weights_len().saturating_sub(range.start);
            let columns = Columns { len, rows: layout.stored().0, stride: layout.stride() };
            return self.kernel.update(
                rule,
                terms,
                &mut Run { parameters, gradients, state, columns },
            );
        }
        let runs =
            layout.runs(range.clone()).map(|run| run.start - range.start..run.end - range.start);
        self.apply_custom(terms, runs, parameters, gradients, state)
    }

    fn apply_custom(
        &self,
        terms: &Terms,
        runs: impl Iterator<Item = Range<usize>>,
        parameters: &mut [T],
        gradients: &[T],
        state: &mut [T],
    ) -> bool {
        const RUN: usize = 16;
        let slots = self.optimizer.slots();
        let (mut values, mut slopes, mut memories) =
            ([0.0; RUN], [0.0; RUN], [[0.0; MAX_SLOTS]; RUN]);
        let mut sound = true;
        for run in runs.flat_map(|run| {
            run.clone().step_by(RUN).map(move |start| start..run.end.min(start + RUN))
        }) {
            for (lane, index) in run.clone().enumerate() {
                let old = parameters[index].as_double();
                let lasso = if old == 0.0 { 0.0 } else { terms.l1.copysign(old) };
                (values[lane], slopes[lane]) = (
                    old * terms.shrink,
                    gradients[index].as_double() * terms.scale + terms.l2 * old + lasso,
                );
                (0..slots).for_each(|slot| {
                    memories[lane][slot] = state[state_index::<T>(index, slot, slots)].as_double()
                });
            }
            self.optimizer.update_run(self.step, &mut values[..run.len()], &slopes, &mut memories);
            for (lane, index) in run.enumerate() {
                let new = T::of(values[lane]);
                // Overflowed state would halt its parameter silently, so it counts as divergence.
                let finite = new.is_finite()
                    && memories[lane][..slots].iter().all(|&value| T::of(value).is_finite());
                sound &= finite;
                if finite {
                    parameters[index] = new;
                }
                for (slot, &value) in memories[lane][..slots].iter().enumerate() {
                    state[state_index::<T>(index, slot, slots)] =
                        if value.abs() < T::TINY.as_double() { T::ZERO } else { T::of(value) };
                }
            }
        }
        sound
    }
}
