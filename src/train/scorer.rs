//! A task's loss and its gradient without dropout, in scratch of a bounded size.

use super::task::Task;
use crate::derivative::ConditionLoss;
use crate::float::Float;
use crate::network::{Gradients, Network};
use crate::pass::backpropagation::EVALUATION_PART;
use crate::pass::scheduler::workspace::Workspace;
use crate::pass::tape::Wanted;

pub(super) struct Scorer<T: Float> {
    pub workspace: Workspace<T>,
    conditions: Option<ConditionLoss<T>>,
}

impl<T: Float> Scorer<T> {
    pub fn new() -> Self {
        Self { workspace: Workspace::new(), conditions: None }
    }

    /// The task's loss, scored `part_len` samples at a time.
    pub fn loss(&mut self, network: &Network<T>, task: &Task<'_, T>, part_len: usize) -> f64 {
        let values = (task.divisors[0] > 0.0)
            .then(|| self.workspace.evaluate(network, &task.objective, task.batch, part_len));
        values.unwrap_or(0.0) + self.condition_loss(network, task, None)
    }

    /// Writes the gradient that is `wanted`, and returns the loss on the values and that on the conditions.
    pub fn gradient(
        &mut self,
        network: &Network<T>,
        task: &Task<'_, T>,
        wanted: Wanted<'_>,
        gradients: &mut Gradients<T>,
    ) -> [f64; 2] {
        gradients.tensors_mut().for_each(|tensor| tensor.values_mut().fill(T::ZERO));
        let mut values = 0.0;
        for part in task.batch.parts(EVALUATION_PART).filter(|_| task.divisors[0] > 0.0) {
            self.workspace.backpropagate(
                network,
                &task.objective,
                (part, task.divisors[0]),
                wanted,
                None,
            );
            self.workspace.add_gradients(gradients, wanted);
            values = self.workspace.add_losses(values);
        }
        [values, self.condition_loss(network, task, Some((task.factors()[1], gradients, wanted)))]
    }

    fn condition_loss(
        &mut self,
        network: &Network<T>,
        task: &Task<'_, T>,
        gradient: Option<(f64, &mut Gradients<T>, Wanted<'_>)>,
    ) -> f64 {
        let Some(conditions) = task.examples.conditions.filter(|_| task.divisors[1] > 0.0) else {
            return 0.0;
        };
        ConditionLoss::in_slot(&mut self.conditions, network).run(
            network,
            &task.objective,
            (task.batch, conditions),
            gradient,
        ) / task.divisors[1]
    }
}
