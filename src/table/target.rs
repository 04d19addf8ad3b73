//! What is predicted: classes, or quantities in the user's units.

use alloc::{string::String, vec, vec::Vec};

use serde::{Deserialize, Serialize};

use super::encoding::Standard;
use super::typing::Source;
use super::{ColumnReport, DecimalMark, Kind, MAX_CLASSES, Role, Score, TableError};
use crate::{Result, metrics};

/// A target of whole numbers with at most this many values is taken for classes.
const MAX_GUESSED_CLASSES: usize = 10;

/// The scale and the range of one regression target.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Unit {
    standard: Standard,
    low: f64,
    high: f64,
}

impl Unit {
    /// A network's output in the user's units. Outside the range seen, it has nothing to go by.
    pub fn value(&self, output: f32) -> f64 {
        self.standard.undo(output.into()).max(self.low).min(self.high)
    }
}

/// What the outputs of a model's networks stand for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Outputs {
    Classes(Vec<String>),
    Values(Vec<Unit>),
}

impl Outputs {
    pub fn len(&self) -> usize {
        match self {
            Self::Classes(classes) => classes.len(),
            Self::Values(units) => units.len(),
        }
    }
}

/// The right answers for a training table.
pub(super) struct Target {
    pub outputs: Outputs,
    /// The rows that have an answer.
    pub rows: Vec<usize>,
    /// For a classifier, the class of each of the table's rows.
    pub labels: Vec<usize>,
    /// For a regressor, the standardised values of each of the table's rows, with NaN for gaps.
    pub values: Vec<f32>,
    pub reports: Vec<ColumnReport>,
}

impl Target {
    /// Whether a column looks like classes rather than a quantity.
    pub fn suggests_classes(source: Source<'_>) -> Result<bool> {
        if source.kind().0 != Kind::Number {
            return Ok(true);
        }
        let mut values: Vec<_> =
            source.numbers(&source.notation(Kind::Number, None))?.known(source.rows).collect();
        let count = values.len();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        Ok((2..=MAX_GUESSED_CLASSES.min(count / 2)).contains(&values.len())
            && values.iter().all(|value| value.fract() == 0.0))
    }

    pub fn classes(source: Source<'_>) -> Result<Self> {
        let (mark, name) = (source.category_mark(), source.table.name(source.index));
        let mut levels = source.levels(mark);
        let number = |key: &str| mark.and(DecimalMark::Point.parse(key)).unwrap_or(0.0);
        levels.sort_unstable_by(|one, _, other, _| {
            number(one).total_cmp(&number(other)).then(one.cmp(other))
        });
        let mut report =
            Self::report(source, Kind::Category, levels.values().map(|level| level.count).sum())?;
        if !(2..=MAX_CLASSES).contains(&levels.len()) {
            return Err(TableError::ClassCount {
                column: name,
                found: levels.len(),
                limit: MAX_CLASSES,
            }
            .into());
        }
        report.note_levels(&levels);
        let indices = source.categories(&levels.keys().cloned().collect::<Vec<_>>(), mark);
        Ok(Self {
            outputs: Outputs::Classes(
                levels.values().map(|level| level.spellings[0].clone()).collect(),
            ),
            rows: source.rows.iter().copied().filter(|&row| !indices.get(row).is_nan()).collect(),
            labels: source.rows.iter().map(|&row| indices.get(row) as usize).collect(),
            values: Vec::new(),
            reports: [report].into(),
        })
    }

    /// A row counts if it has any of the targets.
    pub fn values(sources: &[Source<'_>]) -> Result<Self> {
        let (mut columns, mut units, mut reports) = (Vec::new(), Vec::new(), Vec::new());
        for source in sources {
            let notation = source.notation(Kind::Number, None);
            let column = source.numbers(&notation)?;
            let known: Vec<_> = column.known(source.rows).collect();
            let mut report = Self::report(*source, Kind::Number, known.len())?;
            report.note_notation(&notation);
            reports.push(report);
            let (low, high) = known.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| {
                (low.min(value), high.max(value))
            });
            units.push(Unit { standard: Standard::of(&known), low, high });
            columns.push(column);
        }
        let all = sources.first().ok_or(crate::Error::EmptyData { what: "target columns" })?.rows;
        let standardised = |&row: &usize| {
            columns
                .iter()
                .zip(&units)
                .map(move |(column, unit)| unit.standard.apply(column.get(row)) as f32)
        };
        let rows = all
            .iter()
            .filter(|row| standardised(row).any(|value| !value.is_nan()))
            .copied()
            .collect();
        let values = all.iter().flat_map(standardised).collect();
        Ok(Self { outputs: Outputs::Values(units), rows, labels: Vec::new(), values, reports })
    }

    fn report(source: Source<'_>, kind: Kind, known: usize) -> Result<ColumnReport> {
        let column = source.table.name(source.index);
        if known < 2 {
            return Err(TableError::TooFewRows { column, found: known }.into());
        }
        Ok(ColumnReport {
            kind: Some(kind),
            missing: source.rows.len() - known,
            ..ColumnReport::new(column, Role::Target)
        })
    }

    pub fn is_classes(&self) -> bool {
        matches!(self.outputs, Outputs::Classes(_))
    }

    pub fn labels_of(&self, rows: &[usize]) -> Vec<usize> {
        rows.iter().map(|&row| self.labels[row]).collect()
    }

    pub fn values_of(&self, rows: &[usize]) -> Vec<f32> {
        let width = self.outputs.len();
        rows.iter().flat_map(|row| &self.values[row * width..][..width]).copied().collect()
    }

    /// The summed log loss, or standardised squared error, of the networks' `outputs` for `rows`.
    pub fn loss(&self, rows: &[usize], outputs: &[f32]) -> f64 {
        if self.is_classes() {
            return super::calibration::log_loss(outputs, &self.labels_of(rows), 1.0, 0.0);
        }
        let errors = self
            .values_of(rows)
            .into_iter()
            .zip(outputs)
            .map(|(value, output)| f64::from(value - output));
        errors.filter(|error| !error.is_nan()).map(|error| error * error).sum()
    }

    /// The score of `outputs` for `rows` on each target, beside that of a constant answer.
    pub fn scores(&self, rows: &[usize], outputs: &[f32]) -> Result<Vec<Score>> {
        let width = self.outputs.len();
        let Outputs::Values(units) = &self.outputs else {
            let actual = self.labels_of(rows);
            let predicted =
                outputs.chunks(width).map(metrics::label).collect::<Result<Vec<_>>>()?;
            let mut counts = vec![0_usize; width];
            actual.iter().for_each(|&label| counts[label] += 1);
            let baseline = counts.into_iter().max().unwrap_or(0) as f64 / rows.len() as f64;
            return Ok([Score {
                target: self.reports[0].name.clone(),
                metric: "accuracy",
                value: metrics::accuracy(&predicted, &actual)?,
                baseline,
            }]
            .into());
        };
        let values = self.values_of(rows);
        let score = |(index, Unit { standard, .. }): (usize, &Unit)| {
            let pairs = values
                .iter()
                .zip(outputs)
                .skip(index)
                .step_by(width)
                .filter(|(value, _)| !value.is_nan());
            let (actual, predicted): (Vec<f32>, Vec<f32>) = pairs.unzip();
            // A rare target may have no value among these rows.
            let rmse = |predicted: &[f32]| {
                metrics::rmse(predicted, &actual).map_or(f64::NAN, |error| standard.length(error))
            };
            Score {
                target: self.reports[index].name.clone(),
                metric: "RMSE",
                value: rmse(&predicted),
                baseline: rmse(&vec![0.0; actual.len()]),
            }
        };
        Ok(units.iter().enumerate().map(score).collect())
    }
}
