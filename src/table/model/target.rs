//! What the networks are trained to give: classes, or standardised quantities.

use alloc::{boxed::Box, string::String, vec, vec::Vec};

use serde::{Deserialize, Serialize};

use super::answers::Answers;
use super::calibration::log_loss;
use super::inputs::Inputs;
use super::standard::Standard;
use super::unit::{self, Unit};
use crate::loss::{CrossEntropy, Loss, MeanSquaredError};

/// What the outputs of a model's networks stand for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum OutputMeaning {
    Classes(Vec<String>),
    Values(Vec<Unit>),
}

impl OutputMeaning {
    pub fn len(&self) -> usize {
        match self {
            Self::Classes(classes) => classes.len(),
            Self::Values(units) => units.len(),
        }
    }

    /// For each of `rows`, the class or the value of target `index` that its `outputs` stand for.
    pub fn answers(
        &self,
        index: usize,
        inputs: &Inputs<'_>,
        rows: &[usize],
        outputs: &[f32],
    ) -> Vec<f64> {
        let answer = |(&row, outputs): (&usize, &[f32])| match self {
            Self::Classes(_) => {
                crate::metrics::label(outputs).map_or(f64::NAN, |class| class as f64)
            }
            Self::Values(units) => units[index].value(outputs[index], inputs, row),
        };
        rows.iter().zip(outputs.chunks(self.len())).map(answer).collect()
    }
}

/// The outputs that the networks should give for some rows of a table.
pub(super) struct Target {
    pub outputs: OutputMeaning,
    /// Those of the rows that have an answer to learn.
    pub rows: Vec<usize>,
    /// For each target, the rows whose value is wild and is left out.
    pub wild: Vec<Vec<usize>>,
    /// For a classifier, the class of each of the table's rows.
    labels: Vec<usize>,
    /// For a regressor, the outputs for each of the table's rows, with NaN for gaps.
    values: Vec<f32>,
}

impl Target {
    pub fn learn(answers: &Answers<'_>, inputs: &Inputs<'_>, rows: &[usize]) -> Self {
        let (len, width) = (answers.rows.last().map_or(0, |last| last + 1), answers.columns.len());
        if answers.are_classes() {
            let (outputs, labels) = (
                OutputMeaning::Classes(answers.columns[0].labels.clone()),
                (0..len).map(|row| answers.class(row)).collect(),
            );
            return Self {
                outputs,
                rows: rows.into(),
                wild: vec![Vec::new()],
                labels,
                values: Vec::new(),
            };
        }
        let (units, wild): (Vec<_>, Vec<_>) =
            answers.columns.iter().map(|typed| Unit::learn(&typed.values, inputs, rows)).unzip();
        let mut values = vec![f32::NAN; len * width];
        for (index, (typed, unit)) in answers.columns.iter().zip(&units).enumerate() {
            for &row in rows {
                values[row * width + index] = typed
                    .values
                    .get(row)
                    .known()
                    .map_or(f32::NAN, |value| unit.output(value, inputs, row));
            }
            wild[index].iter().for_each(|row| values[row * width + index] = f32::NAN);
        }
        let rows = rows
            .iter()
            .copied()
            .filter(|row| values[row * width..][..width].iter().any(|value| !value.is_nan()))
            .collect();
        Self { outputs: OutputMeaning::Values(units), rows, wild, labels: Vec::new(), values }
    }

    pub fn is_classes(&self) -> bool {
        matches!(self.outputs, OutputMeaning::Classes(_))
    }

    pub fn labels_of(&self, rows: &[usize]) -> Vec<usize> {
        rows.iter().map(|&row| self.labels[row]).collect()
    }

    pub fn values_of(&self, rows: &[usize]) -> Vec<f32> {
        let width = self.outputs.len();
        rows.iter().flat_map(|row| &self.values[row * width..][..width]).copied().collect()
    }

    fn deviances(&self) -> Option<Deviances> {
        let OutputMeaning::Values(units) = &self.outputs else { return None };
        Some(Deviances(units.iter().map(Unit::tail).collect()))
    }

    pub fn training_loss(&self) -> Box<dyn Loss> {
        match self.deviances() {
            None => Box::new(CrossEntropy.smoothed(0.02)),
            Some(deviances) if deviances.0.iter().all(Option::is_none) => {
                Box::new(MeanSquaredError)
            }
            Some(deviances) => Box::new(deviances),
        }
    }

    /// The summed log loss, or standardised squared error, of the networks' `outputs` for `rows`.
    pub fn loss(&self, rows: &[usize], outputs: &[f32]) -> f64 {
        let Some(Deviances(tails)) = self.deviances() else {
            return log_loss(outputs, &self.labels_of(rows), 1.0, 0.0);
        };
        let terms = self
            .values_of(rows)
            .into_iter()
            .zip(outputs)
            .zip(tails.iter().cycle())
            .filter(|((value, _), _)| !value.is_nan());
        terms.map(|((value, &output), &tail)| unit::loss(tail, output.into(), value.into()).0).sum()
    }
}

/// The mean loss of targets of which some have a heavy tail.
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
