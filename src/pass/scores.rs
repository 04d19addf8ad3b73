//! The loss of each sample in a block, and its derivative by the outputs.

use alloc::vec::Vec;
use core::ops::Range;

use super::objective::Objective;
use super::tape::Tape;
use crate::data::Batch;
use crate::float::Float;
use crate::kernel::dispatch::Kernel;
use crate::kernel::matrix::Matrix;
use crate::kernel::score::Scoring;
use crate::loss::{HeadLoss, Loss, target_rows};
use crate::network::Network;
use crate::op::{Program, Purpose};

#[derive(Clone, Debug, Default)]
pub(crate) struct Scores<T: Float> {
    /// In the network's units.
    pub targets: Matrix<T>,
    /// Each sample's weighted loss.
    pub losses: Vec<T>,
    /// One sample's outputs, targets and gradient, for a user's own loss.
    doubles: Vec<f64>,
    unused_gradient: Matrix<T>,
    /// Where heads have their own losses: all their targets, and each sample's weight and total loss.
    all_targets: Matrix<T>,
    totals: Vec<[T; 2]>,
}

impl<T: Float> Scores<T> {
    /// Scores the samples of `batch`, which `tape` has run through `program`, and seeds the deltas
    /// unless the program is for prediction. `read` gives the place of what a loss reads: that of
    /// the whole network or of one head, and whether it is logits.
    #[inline]
    pub fn run(
        &mut self,
        (program, tape): (&Program, &mut Tape<T>),
        network: &Network<T>,
        objective: &Objective<'_>,
        (batch, divisor): (Batch<'_, T>, f64),
        read: impl Fn(Option<usize>, bool) -> usize,
    ) {
        if objective.heads.is_empty() {
            self.load(tape.kernel, network, objective, batch, divisor);
            return self.score_value(
                (program, tape),
                objective,
                read(None, objective.reads_logits),
            );
        }
        let width = objective.given_width(batch.data);
        batch.load_targets(tape.kernel, width, &mut self.all_targets);
        self.totals.clear();
        self.totals.extend(
            batch
                .samples()
                .map(|sample| [T::of(objective.weight(batch.data, sample) / divisor), T::ZERO]),
        );
        for (head, rows) in target_rows(objective.heads, width).into_iter().flatten() {
            let own = Objective::of_head(head, network);
            self.load_head(network, head, &own, rows);
            self.score_value((program, tape), &own, read(Some(head.index), own.reads_logits));
            self.totals.iter_mut().zip(&self.losses).for_each(|([_, total], &loss)| *total += loss);
        }
        self.losses.iter_mut().zip(&self.totals).for_each(|(loss, [_, total])| *loss = *total);
    }

    #[inline]
    fn score_value(
        &mut self,
        (program, tape): (&Program, &mut Tape<T>),
        objective: &Objective<'_>,
        value: usize,
    ) {
        let kernel = tape.kernel;
        if program.purpose != Purpose::Prediction {
            return tape.seed(program, value, self.losses.len(), |outputs, delta| {
                self.score(kernel, objective, outputs, delta)
            });
        }
        let mut gradient = core::mem::take(&mut self.unused_gradient);
        self.score(kernel, objective, tape.value(value), &mut gradient);
        self.unused_gradient = gradient;
    }

    /// Takes one head's targets, which are in these `rows` of all, and its weights.
    fn load_head(
        &mut self,
        network: &Network<T>,
        head: &HeadLoss<'_>,
        objective: &Objective<'_>,
        rows: Range<usize>,
    ) {
        self.targets.resize(objective.target_width, self.totals.len()).fill_with_zeros();
        self.losses.clear();
        let accepts_missing = objective.accepts_missing(head.span.rows.len());
        for (sample, &[weight, _]) in self.totals.iter().enumerate() {
            let given = &self.all_targets.column(sample)[rows.clone()];
            let counts = head_targets(
                network,
                (head, accepts_missing),
                given,
                self.targets.column_mut(sample),
            );
            self.losses.push(if counts { weight * T::of(head.weight) } else { T::ZERO });
        }
    }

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
}

/// Turns what a sample is `given` for one head into `targets`, which start as zeros, in the network's
/// units. Returns false, and writes nothing, if the head must leave the sample out.
pub(super) fn head_targets<T: Float>(
    network: &Network<T>,
    (head, accepts_missing): (&HeadLoss<'_>, bool),
    given: &[T],
    targets: &mut [T],
) -> bool {
    if !accepts_missing && given.iter().any(|target| target.as_double().is_nan()) {
        return false;
    }
    if given.len() < targets.len() {
        targets[given[0].as_double() as usize] = T::ONE;
        return true;
    }
    targets.copy_from_slice(given);
    if let Some(scaling) = network.output_scaling() {
        for (target, row) in targets.iter_mut().zip(head.span.rows.clone()) {
            *target = (*target - scaling.mean()[row]) / scaling.deviation()[row];
        }
    }
    true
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
