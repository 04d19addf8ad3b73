//! One step's update of a run of parameters, by a built-in or a user's own optimiser.

use core::ops::Range;

use super::{MAX_SLOTS, Optimizer, Step};
use crate::float::Float;
use crate::kernel::dispatch::Kernel;
use crate::kernel::element::Element;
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
    /// Whether other threads have read the parameters.
    is_shared: bool,
}

impl<'a, T: Float> Sweep<'a, T> {
    /// Gradients are multiplied by `scale` before the `[l1, l2]` penalties are added.
    pub fn new(
        kernel: Kernel<T>,
        optimizer: &'a dyn Optimizer,
        step: Step,
        scale: f64,
        [l1, l2]: [f64; 2],
        is_shared: bool,
    ) -> Self {
        let terms =
            Terms { rate: step.rate, scale, l1, l2, shrink: 1.0 - step.rate * optimizer.decay() };
        Self { kernel, optimizer, step, rule: optimizer.rule(step.number), terms, is_shared }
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
                &mut Run { parameters, gradients, state, columns, is_shared: self.is_shared },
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
        /// The longest line. A line's values are converted together, so that the loops vectorise.
        const LINE: usize = <f32 as Element>::LINE;
        let slots = self.optimizer.slots();
        let (mut values, mut slopes, mut memories) =
            ([0.0; LINE], [0.0; LINE], [[0.0; MAX_SLOTS]; LINE]);
        let mut sound = true;
        for run in runs {
            for start in run.clone().step_by(T::LINE) {
                let (len, gradients) =
                    (T::LINE.min(run.end - start), &gradients[start..][..T::LINE]);
                let parameters = &mut parameters[start..][..T::LINE];
                let state = &mut state[state_index::<T>(start, 0, slots)..][..slots * T::LINE];
                for lane in 0..T::LINE {
                    let old = parameters[lane].as_double();
                    let lasso = if old == 0.0 { 0.0 } else { terms.l1.copysign(old) };
                    values[lane] = old * terms.shrink;
                    slopes[lane] =
                        gradients[lane].as_double() * terms.scale + terms.l2 * old + lasso;
                }
                for (slot, line) in state.chunks_exact(T::LINE).enumerate() {
                    memories
                        .iter_mut()
                        .zip(line)
                        .for_each(|(memory, value)| memory[slot] = value.as_double());
                }
                self.optimizer.update_run(self.step, &mut values[..len], &slopes, &mut memories);
                // Overflowed state would halt its parameter silently, so it counts as divergence.
                let mut finite = values.map(|value| T::of(value).is_finite());
                for (slot, line) in state.chunks_exact_mut(T::LINE).enumerate() {
                    for (lane, stored) in line.iter_mut().enumerate() {
                        let value = memories[lane][slot];
                        *stored =
                            T::of(if value.abs() < T::TINY.as_double() { 0.0 } else { value });
                        finite[lane] &= stored.is_finite();
                    }
                }
                for (lane, parameter) in parameters[..len].iter_mut().enumerate() {
                    sound &= finite[lane];
                    *parameter = if finite[lane] { T::of(values[lane]) } else { *parameter };
                }
            }
        }
        sound
    }
}
