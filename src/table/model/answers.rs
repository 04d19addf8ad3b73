//! The right answers in a table, and the scores of a model's against them.

use alloc::{vec, vec::Vec};

use super::report::Score;
use crate::error::{Error, Result, TableError};
use crate::metrics;
use crate::table::columns::{Kind, Typed, Value, Values};

/// The most classes in a classifier's target.
pub const MAX_CLASSES: usize = 1000;

/// The target columns of a training table: one of classes, or any number of quantities.
pub(super) struct Answers<'a> {
    pub columns: Vec<Typed<'a>>,
    /// The rows that have any of them.
    pub rows: Vec<usize>,
}

impl<'a> Answers<'a> {
    pub fn new(columns: Vec<Typed<'a>>, rows: &[usize]) -> Result<Self> {
        if columns.is_empty() {
            return Err(Error::EmptyData { what: "target columns" });
        }
        for typed in &columns {
            let (column, found) = (typed.report.name.clone(), rows.len() - typed.report.missing);
            if found < 2 {
                return Err(TableError::TooFewRows { column, found }.into());
            }
            if typed.kind == Kind::Category && !(2..=MAX_CLASSES).contains(&typed.keys.len()) {
                return Err(TableError::ClassCount {
                    column,
                    found: typed.keys.len(),
                    limit: MAX_CLASSES,
                }
                .into());
            }
        }
        let has_answer = |row: usize, typed: &Typed<'_>| {
            ![Value::Missing, Value::Word(typed.keys.len())].contains(&typed.values.get(row))
        };
        let rows = rows
            .iter()
            .copied()
            .filter(|&row| columns.iter().any(|typed| has_answer(row, typed)))
            .collect();
        Ok(Self { columns, rows })
    }

    pub fn are_classes(&self) -> bool {
        self.columns[0].kind == Kind::Category
    }

    /// The class of a row, or 0 for quantities.
    pub fn class(&self, row: usize) -> usize {
        if let Value::Word(class) = self.columns[0].values.get(row) { class } else { 0 }
    }

    /// The score of target `index` on `rows` of `truth`, beside that of the constant answer that
    /// suits the `learned` rows. `predicted` has a class or a value for each row.
    pub fn score(
        &self,
        index: usize,
        learned: &[usize],
        (truth, rows): (&Values<'_>, &[usize]),
        predicted: &[f64],
    ) -> Score {
        let (typed, pairs) =
            (&self.columns[index], || rows.iter().map(|&row| truth.get(row)).zip(predicted));
        let target = typed.report.name.clone();
        if self.are_classes() {
            let mut counts = vec![0_usize; typed.keys.len()];
            learned.iter().for_each(|&row| counts[self.class(row)] += 1);
            let commonest = (0..counts.len()).max_by_key(|&class| counts[class]).unwrap_or(0);
            let known = || pairs().filter(|(actual, _)| *actual != Value::Missing);
            let share = |answer: &dyn Fn(f64) -> usize| {
                known().filter(|&(actual, &class)| actual == Value::Word(answer(class))).count()
                    as f64
                    / known().count() as f64
            };
            return Score {
                target,
                metric: "accuracy",
                value: share(&|class| class as usize),
                baseline: share(&|_| commonest),
            };
        }
        let seen: Vec<_> =
            learned.iter().filter_map(|&row| typed.values.get(row).known()).collect();
        let mean: f64 = seen.iter().map(|value| value / seen.len() as f64).sum();
        let (actual, predicted): (Vec<f64>, Vec<f64>) =
            pairs().filter_map(|(actual, &predicted)| Some((actual.known()?, predicted))).unzip();
        // A rare target may have no value among these rows.
        let rmse = |predicted: &[f64]| metrics::rmse(predicted, &actual).unwrap_or(f64::NAN);
        Score {
            target,
            metric: "RMSE",
            value: rmse(&predicted),
            baseline: rmse(&vec![mean; actual.len()]),
        }
    }
}
