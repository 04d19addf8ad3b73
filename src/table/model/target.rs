//! What the networks are trained to give: classes, or standardised quantities.

use alloc::{boxed::Box, string::String, vec, vec::Vec};

use serde::{Deserialize, Serialize};

use super::answers::Answers;
use super::calibration::log_loss;
use super::inputs::{Inputs, Samples};
use super::standard::Standard;
use super::unit::{self, Unit};
use crate::data::Targets;
use crate::loss::{CrossEntropy, Loss, MeanSquaredError};
use crate::{Dataset, Network, Result, Trainer, WithMissing};

/// What the outputs of a model's networks stand for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum OutputMeaning {
    Classes(Vec<String>),
    Values(Vec<Unit>),
}

impl OutputMeaning {
    pub fn len(&self) -> usize {
        self.classes().len() + self.units().len()
    }

    pub fn classes(&self) -> &[String] {
        if let Self::Classes(classes) = self { classes } else { &[] }
    }

    pub fn units(&self) -> &[Unit] {
        if let Self::Values(units) = self { units } else { &[] }
    }
}

/// The outputs that the networks should give for some rows of a table.
pub(super) struct Target {
    /// Those of the rows that have an answer to learn.
    pub rows: Vec<usize>,
    /// The outputs of a network.
    pub width: usize,
    truth: Truth,
    /// For each of the table's rows, with a mean of 1. It is empty if all count alike.
    weights: Vec<f32>,
}

/// The answers for each of the table's rows.
enum Truth {
    Labels(Vec<usize>),
    /// Gaps are NaN.
    Values(Vec<f32>, Deviances),
}

impl Target {
    /// Also returns, for each target, the rows whose value is wild and is left out.
    pub fn learn(
        answers: &Answers<'_>,
        inputs: &Inputs<'_>,
        rows: &[usize],
    ) -> (Self, OutputMeaning, Vec<Vec<usize>>) {
        let (len, width) = (answers.rows.last().map_or(0, |last| last + 1), answers.columns.len());
        if answers.are_classes() {
            let classes = answers.columns[0].labels.clone();
            let truth = Truth::Labels((0..len).map(|row| answers.class(row)).collect());
            let target = Self::new(answers, rows.into(), classes.len(), truth);
            return (target, OutputMeaning::Classes(classes), Vec::new());
        }
        let (units, wild): (Vec<_>, Vec<_>) =
            answers.columns.iter().map(|typed| Unit::learn(&typed.values, inputs, rows)).unzip();
        let mut values = vec![f32::NAN; len * width];
        for (index, (typed, unit)) in answers.columns.iter().zip(&units).enumerate() {
            for &row in rows {
                let value = typed.values.get(row).known();
                values[row * width + index] =
                    value.map_or(f32::NAN, |value| unit.output(value, inputs, row));
            }
            wild[index].iter().for_each(|row| values[row * width + index] = f32::NAN);
        }
        let target = Self::of_values(answers, values, units.iter().map(Unit::tail).collect());
        (target, OutputMeaning::Values(units), wild)
    }

    /// `values` has one for each of the `tails` and each of the table's rows.
    pub fn of_values(
        answers: &Answers<'_>,
        values: Vec<f32>,
        tails: Vec<Option<Standard>>,
    ) -> Self {
        let is_known = |values: &[f32]| values.iter().any(|value| !value.is_nan());
        let rows = values.chunks(tails.len()).enumerate().filter(|pair| is_known(pair.1));
        let rows = rows.map(|pair| pair.0).collect();
        Self::new(answers, rows, tails.len(), Truth::Values(values, Deviances(tails)))
    }

    fn new(answers: &Answers<'_>, rows: Vec<usize>, width: usize, truth: Truth) -> Self {
        let mean: f64 = rows.iter().map(|&row| answers.weight(row) / rows.len() as f64).sum();
        let weights = answers.weights.iter().map(|weight| (weight / mean) as f32).collect();
        Self { rows, width, truth, weights }
    }

    pub fn is_classes(&self) -> bool {
        matches!(self.truth, Truth::Labels(_))
    }

    /// The outputs that a row should have. A class has none.
    pub fn values(&self, row: usize) -> &[f32] {
        match &self.truth {
            Truth::Labels(_) => &[],
            Truth::Values(values, _) => &values[row * self.width..][..self.width],
        }
    }

    /// `smoothing` is that of a classifier's labels.
    pub fn training_loss(&self, smoothing: f64) -> Box<dyn Loss> {
        match &self.truth {
            Truth::Labels(_) => Box::new(CrossEntropy.smoothed(smoothing)),
            Truth::Values(_, tails) if tails.0.iter().all(Option::is_none) => {
                Box::new(MeanSquaredError)
            }
            Truth::Values(_, deviances) => Box::new(deviances.clone()),
        }
    }

    /// Takes one step of training on the `samples` of `rows`.
    pub fn teach(
        &self,
        (trainer, network): (&mut Trainer<'_>, &mut Network),
        rows: &[usize],
        samples: &Samples,
    ) -> Result<f64> {
        fn batch<'a>(
            samples: &'a Samples,
            width: usize,
            targets: &'a impl Targets<f32>,
        ) -> Result<Dataset<'a>> {
            match samples {
                Samples::Dense(samples) => Dataset::from_slice(samples, width, targets),
                Samples::Sparse(samples) => Dataset::from_sparse(samples, targets),
            }
        }
        let (labels, values): (Vec<usize>, WithMissing<Vec<f32>>);
        let batch = match &self.truth {
            Truth::Labels(all) => {
                labels = rows.iter().map(|&row| all[row]).collect();
                batch(samples, network.inputs(), &labels)?
            }
            Truth::Values(..) => {
                values =
                    WithMissing(rows.iter().flat_map(|&row| self.values(row)).copied().collect());
                batch(samples, network.inputs(), &values)?
            }
        };
        let weights: Vec<_> =
            rows.iter().map_while(|&row| self.weights.get(row).copied()).collect();
        trainer
            .step(network, &if weights.is_empty() { batch } else { batch.with_weights(&weights)? })
    }

    /// The summed log loss, or standardised squared error, of the networks' `outputs` for `rows`.
    pub fn loss(&self, rows: &[usize], outputs: &[f32]) -> f64 {
        self.tempered_loss(rows, outputs, 1.0)
    }

    /// The same, with any logits times `factor`.
    pub fn tempered_loss(&self, rows: &[usize], outputs: &[f32], factor: f64) -> f64 {
        // As in Platt scaling: n right answers do not show that errors are rarer than one in n.
        let doubt = 1.0 / (self.rows.len() + 1) as f64;
        let loss = |row: usize, outputs: &[f32]| match &self.truth {
            Truth::Labels(labels) => log_loss(outputs, labels[row], factor, doubt),
            Truth::Values(_, Deviances(tails)) => {
                let terms = self.values(row).iter().zip(outputs).zip(tails);
                let known = terms.filter(|((value, _), _)| !value.is_nan());
                known
                    .map(|((&value, &output), &tail)| {
                        unit::loss(tail, output.into(), value.into()).0
                    })
                    .sum()
            }
        };
        let weight = |row: usize| self.weights.get(row).map_or(1.0, |&weight| f64::from(weight));
        rows.iter()
            .zip(outputs.chunks(self.width))
            .map(|(&row, own)| weight(row) * loss(row, own))
            .sum()
    }
}

/// The mean loss of targets of which some have a heavy tail.
#[derive(Clone)]
struct Deviances(Vec<Option<Standard>>);

impl Loss for Deviances {
    fn value(&self, outputs: &[f64], targets: &[f64]) -> f64 {
        (0..outputs.len()).map(|at| unit::loss(self.0[at], outputs[at], targets[at]).0).sum::<f64>()
            / outputs.len() as f64
    }

    fn gradient(&self, outputs: &[f64], targets: &[f64], gradient: &mut [f64]) {
        for (at, slope) in gradient.iter_mut().enumerate() {
            *slope = unit::loss(self.0[at], outputs[at], targets[at]).1 / outputs.len() as f64;
        }
    }
}
