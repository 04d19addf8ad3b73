//! The loss of each sample in a block, and its derivative by the outputs.

use alloc::vec::Vec;

use super::objective::Objective;
use crate::data::Batch;
use crate::float::Float;
use crate::kernel::dispatch::Kernel;
use crate::kernel::matrix::Matrix;
use crate::kernel::score::Scoring;
use crate::loss::Loss;
use crate::network::Network;

#[derive(Clone, Debug, Default)]
pub(crate) struct Scores<T: Float> {
    /// In the network's units.
    pub targets: Matrix<T>,
    /// Each sample's weighted loss.
    pub losses: Vec<T>,
    /// One sample's outputs, targets and gradient, for a user's own loss.
    doubles: Vec<f64>,
    unused_gradient: Matrix<T>,
}

impl<T: Float> Scores<T> {
    /// Takes the targets of `batch`, and its weights over `divisor`.
    #[inline]
    pub fn load(
        &mut self,
        kernel: Kernel<T>,
        network: &Network<T>,
        objective: &Objective<'_>,
        batch: Batch<'_, T>,
        divisor: f64,
    ) {
        batch.load_targets(kernel, objective.target_width, &mut self.targets);
        network.output_scaling().inspect(|scaling| scaling.standardise(kernel, &mut self.targets));
        self.losses.clear();
        if objective.is_unweighted(batch.data) {
            self.losses.resize(batch.len, T::of(1.0 / divisor));
        } else {
            self.losses.extend(
                batch.samples().map(|sample| T::of(objective.weight(batch.data, sample) / divisor)),
            );
        }
    }

    /// Turns the weights into weighted losses, and writes the `gradient` of each by the `outputs`.
    #[inline]
    pub fn score(
        &mut self,
        kernel: Kernel<T>,
        objective: &Objective<'_>,
        outputs: &Matrix<T>,
        gradient: &mut Matrix<T>,
    ) {
        let (outputs, gradients) =
            (outputs.panel(), gradient.resize(outputs.rows(), outputs.columns()).panel_mut());
        let scoring =
            Scoring { outputs, targets: self.targets.panel(), losses: &mut self.losses, gradients };
        match &objective.formula {
            Some(formula) => formula.score(kernel, scoring),
            None => score_custom(objective.loss, scoring, &mut self.doubles),
        }
    }

    pub fn score_only(
        &mut self,
        kernel: Kernel<T>,
        objective: &Objective<'_>,
        outputs: &Matrix<T>,
    ) {
        let mut gradient = core::mem::take(&mut self.unused_gradient);
        self.score(kernel, objective, outputs, &mut gradient);
        self.unused_gradient = gradient;
    }
}

/// Does what the kernel does for a built-in loss, one sample at a time, through `doubles`.
fn score_custom<T: Float>(loss: &dyn Loss, mut scoring: Scoring<'_, T>, doubles: &mut Vec<f64>) {
    let rows = scoring.outputs.rows();
    doubles.resize(2 * rows + scoring.targets.rows(), 0.0);
    let (outputs, rest) = doubles.split_at_mut(rows);
    let (gradient, targets) = rest.split_at_mut(rows);
    for (column, weighted) in scoring.losses.iter_mut().enumerate() {
        scoring.gradients.padded_column(column).fill(T::ZERO);
        let (given, deltas) = (scoring.targets.column(column), scoring.gradients.column(column));
        let weight = weighted.as_double();
        if weight == 0.0 {
            continue;
        }
        let is_missing =
            |row: usize| given.get(row).is_some_and(|target| target.as_double().is_nan());
        outputs
            .iter_mut()
            .zip(scoring.outputs.column(column))
            .for_each(|(double, output)| *double = output.as_double());
        for (row, target) in targets.iter_mut().enumerate() {
            *target = if is_missing(row) { outputs[row] } else { given[row].as_double() };
        }
        gradient.fill(0.0);
        loss.gradient(outputs, targets, gradient);
        *weighted = T::of(weight * loss.value(outputs, targets));
        for (row, delta) in deltas.iter_mut().enumerate() {
            let value = weight * gradient[row];
            *delta = if is_missing(row) || value.abs() < T::TINY.as_double() {
                T::ZERO
            } else {
                T::of(value)
            };
        }
    }
}
