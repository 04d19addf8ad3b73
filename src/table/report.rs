//! What a fit found.

use alloc::{format, string::String, vec::Vec};
use core::fmt;

use indexmap::IndexMap;

use super::typing::{Level, Notation};
use super::{DateOrder, DecimalMark, Kind};

/// How a table was read, and how well the model predicts it. Print it to see everything.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The rows that were learned from.
    pub rows: usize,
    /// The rows that were not, because they have no target.
    pub rows_without_target: usize,
    /// Whether the columns have names.
    pub header: bool,
    /// The lines above the header that were skipped as a title.
    pub title_lines: Vec<u64>,
    /// Every column of the table, in order.
    pub columns: Vec<ColumnReport>,
    /// A validation score for each target.
    pub scores: Vec<Score>,
}

/// What became of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// The model predicts from it.
    Input,
    /// The model predicts it.
    Target,
    /// Left out on request.
    Ignored,
    /// Left out, because it is the same in every row.
    Constant,
    /// Left out, because it names rows and so says nothing about new ones.
    Identifier,
}

/// How one column was read.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ColumnReport {
    /// Its name, or `column 3` if it has none.
    pub name: String,
    /// What became of it.
    pub role: Role,
    /// What it was read as. An ignored column is not read.
    pub kind: Option<Kind>,
    /// The missing cells.
    pub missing: usize,
    /// The decimal mark of its numbers, if the file shows one.
    pub decimal_mark: Option<DecimalMark>,
    /// The unit that follows its numbers, as in `39.1 mm`.
    pub unit: Option<String>,
    /// The order of day and month in its dates, if they need one.
    pub date_order: Option<DateOrder>,
    /// The different categories or classes.
    pub categories: usize,
    /// The categories too rare for an input of their own, which are treated like unseen ones.
    pub rare_categories: usize,
    /// The cells that are numbers, in a column that other cells made a category.
    pub numbers_among_categories: usize,
    /// Each spelling that was taken for another, with that other.
    pub merged: Vec<(String, String)>,
    /// [On request](super::Learner::importance), how much the validation loss rises when the
    /// column is shuffled. The loss is the log loss, or the squared error as a share of the variance.
    pub importance: Option<f64>,
}

/// How well a target is predicted, with each row scored by the one network that held it out.
///
/// The networks together usually do a little better.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// The target's name.
    pub target: String,
    /// `accuracy`, or `RMSE` in the target's units.
    pub metric: &'static str,
    /// The model's score.
    pub value: f64,
    /// The score of always answering the commonest class, or the mean.
    pub baseline: f64,
}

impl ColumnReport {
    pub(super) fn new(name: String, role: Role) -> Self {
        Self {
            name,
            role,
            kind: None,
            missing: 0,
            decimal_mark: None,
            unit: None,
            date_order: None,
            categories: 0,
            rare_categories: 0,
            numbers_among_categories: 0,
            merged: Vec::new(),
            importance: None,
        }
    }

    pub(super) fn note_notation(&mut self, notation: &Notation) {
        Notation { mark: self.decimal_mark, order: self.date_order, unit: self.unit } =
            notation.clone();
    }

    pub(super) fn note_levels(&mut self, levels: &IndexMap<String, Level>) {
        self.categories = levels.len();
        for Level { spellings, .. } in levels.values() {
            self.merged
                .extend(spellings[1..].iter().map(|other| (other.clone(), spellings[0].clone())));
        }
    }
}

/// All but the name, such as `number, 2 missing`.
impl fmt::Display for ColumnReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.role {
            Role::Ignored => return f.write_str("left out: ignored"),
            Role::Constant => return f.write_str("left out: constant"),
            Role::Identifier => return f.write_str("left out: identifier"),
            Role::Target => f.write_str("target: ")?,
            Role::Input => {}
        }
        match self.kind {
            Some(Kind::Category) => write!(f, "category of {}", self.categories)?,
            Some(Kind::Date) => f.write_str("date")?,
            _ => f.write_str("number")?,
        }
        if let Some(unit) = &self.unit {
            write!(f, " in {unit:?}")?;
        }
        if self.decimal_mark == Some(DecimalMark::Comma) {
            f.write_str(", decimal comma")?;
        }
        if let Some(order) = self.date_order {
            f.write_str(if order == DateOrder::DayFirst {
                ", day first"
            } else {
                ", month first"
            })?;
        }
        let counts = [
            (self.rare_categories, "rare"),
            (self.missing, "missing"),
            (self.numbers_among_categories, "cells are numbers"),
        ];
        counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, what)| write!(f, ", {count} {what}"))?;
        if let [(other, usual), more @ ..] = &self.merged[..] {
            write!(f, ", {other:?} read as {usual:?}")?;
            if !more.is_empty() {
                write!(f, " and {} more like it", more.len())?;
            }
        }
        self.importance.map_or(Ok(()), |importance| write!(f, ", importance {importance:.3}"))
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [value, baseline] = [self.value, self.baseline].map(|score| {
            match score == 0.0 || (0.01..1e7).contains(&score) {
                true => format!("{score:.4}"),
                false => format!("{score:.3e}"),
            }
        });
        write!(
            f,
            "validation {} for {:?}: {value} (baseline, a constant answer: {baseline})",
            self.metric, self.target
        )
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows used, {} without a target", self.rows, self.rows_without_target)?;
        if !self.header {
            f.write_str(", no header")?;
        }
        if let Some(last) = self.title_lines.last() {
            write!(f, ", title skipped up to line {last}")?;
        }
        // A name may hold line breaks or terminal codes.
        let names: Vec<_> =
            self.columns.iter().map(|column| column.name.replace(char::is_control, " ")).collect();
        let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(40);
        names
            .iter()
            .zip(&self.columns)
            .try_for_each(|(name, column)| write!(f, "\n  {name:width$}  {column}"))?;
        self.scores.iter().try_for_each(|score| write!(f, "\n{score}"))
    }
}
