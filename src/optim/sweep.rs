//! One step's update of some columns of a tensor, by a built-in or a user's own optimiser.

use super::built_in::Rule;
use super::{MAX_SLOTS, MatrixScratch, Optimizer, Step};
use crate::float::Float;
use crate::kernel::dispatch::Kernel;
use crate::kernel::element::Element;
use crate::kernel::tensor::{Layout, Tensor};
use crate::kernel::update::{Factors, Update, kept, state_index};

/// An optimiser with its constants for one step.
pub(crate) struct Sweep<'a, T: Float> {
    kernel: Kernel<T>,
    optimizer: &'a dyn Optimizer,
    step: Step,
    rule: Option<Rule>,
    /// For other tensors, and for weights, which alone are penalised and decayed.
    factors: [Factors; 2],
    /// Whether other threads have read the parameters.
    is_shared: bool,
}

impl<'a, T: Float> Sweep<'a, T> {
    /// Gradients are multiplied by `scale` before the `[l1, l2]` penalties are added.
    #[inline]
    pub fn new(
        kernel: Kernel<T>,
        optimizer: &'a dyn Optimizer,
        step: Step,
        scale: f64,
        [l1, l2]: [f64; 2],
        is_shared: bool,
    ) -> Self {
        let rule = optimizer.rule(step.number);
        let rate = rule.as_ref().map_or(step.rate, |rule| rule.rate(step.rate));
        let plain = Factors { rate, scale, l1: 0.0, l2: 0.0, shrink: 1.0 };
        let factors =
            [plain, Factors { l1, l2, shrink: 1.0 - step.rate * optimizer.decay(), ..plain }];
        Self { kernel, optimizer, step, rule, factors, is_shared }
    }

    /// Returns false if a new value was not finite. That parameter keeps its old one.
    #[inline]
    pub fn apply(
        &self,
        layout: &Layout,
        parameters: &mut [T],
        gradients: &[T],
        state: &mut [T],
    ) -> bool {
        let (factors, is_shared) =
            (&self.factors[usize::from(layout.role.is_penalised())], self.is_shared);
        let run = &mut Update {
            parameters,
            gradients,
            state,
            rows: layout.stored().0,
            stride: layout.stride(),
            factors,
            is_shared,
        };
        match &self.rule {
            Some(rule) => rule.sweep(self.kernel, run),
            None => self.apply_custom(run),
        }
    }

    /// The same for a layer's weights, through [`Optimizer::update_matrix`].
    pub fn apply_to_matrix(
        &self,
        scratch: &mut MatrixScratch,
        weights: &mut Tensor<T>,
        gradient: &Tensor<T>,
        state: &mut [T],
    ) -> bool {
        scratch.update((self.optimizer, self.step, &self.factors[1]), weights, gradient, state)
    }

    fn apply_custom(
        &self,
        Update { parameters, gradients, state, rows, stride, factors, .. }: &mut Update<'_, T>,
    ) -> bool {
        /// The longest line. A line's values are converted together, so that the loops vectorise.
        const LINE: usize = <f32 as Element>::LINE;
        let slots = self.optimizer.slots();
        let (mut values, mut slopes, mut memories) =
            ([0.0; LINE], [0.0; LINE], [[0.0; MAX_SLOTS]; LINE]);
        let mut sound = true;
        for run in (0..parameters.len()).step_by(*stride).map(|start| start..start + *rows) {
            for start in run.clone().step_by(T::LINE) {
                let (len, gradients) =
                    (T::LINE.min(run.end - start), &gradients[start..][..T::LINE]);
                let parameters = &mut parameters[start..][..T::LINE];
                let state = &mut state[state_index::<T>(start, 0, slots)..][..slots * T::LINE];
                for lane in 0..T::LINE {
                    [values[lane], slopes[lane]] =
                        factors.prepare(parameters[lane].as_double(), gradients[lane].as_double());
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
                        *stored = kept(memories[lane][slot]);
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
