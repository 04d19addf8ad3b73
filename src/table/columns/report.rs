//! How one column was read.

use alloc::{string::String, vec::Vec};
use core::fmt;

use indexmap::IndexMap;

use super::categories::Level;
use super::{Kind, Notation};
use crate::table::text::{DateOrder, DecimalMark};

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
    /// Left out, and used to keep rows together in validation.
    Group,
    /// It says how much each row counts.
    Weight,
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
    /// The unit of its numbers, such as `mm`, `$` or `%`.
    pub unit: Option<String>,
    /// The order of day and month in its dates, if they need one.
    pub date_order: Option<DateOrder>,
    /// The words among its numbers, dates or times, with their counts. Each has an input of its own.
    pub words: Vec<(String, usize)>,
    /// The lines whose value lies far beyond all others. A target leaves them out, and an input
    /// does not let them set its scale.
    pub wild_lines: Vec<u64>,
    /// Whether it alone predicts a target almost perfectly, as a copy of the answer would.
    pub gives_target_away: bool,
    /// The different categories or classes.
    pub categories: usize,
    /// The categories too rare for an input of their own, which are treated like unseen ones.
    pub rare_categories: usize,
    /// The cells that are numbers, in a column that other cells made a category.
    pub numbers_among_categories: usize,
    /// Each spelling that was taken for another, with that other.
    pub merged: Vec<(String, String)>,
    /// [On request](crate::table::Learner::importance), how much the validation loss rises when the
    /// column is shuffled. The loss is the log loss, or the squared error as a share of the variance.
    pub importance: Option<f64>,
}

impl ColumnReport {
    pub(in crate::table) fn new(name: String, role: Role) -> Self {
        Self {
            name,
            role,
            kind: None,
            missing: 0,
            decimal_mark: None,
            unit: None,
            date_order: None,
            words: Vec::new(),
            wild_lines: Vec::new(),
            gives_target_away: false,
            categories: 0,
            rare_categories: 0,
            numbers_among_categories: 0,
            merged: Vec::new(),
            importance: None,
        }
    }

    pub(super) fn note_notation(&mut self, kind: Kind, notation: &Notation) {
        let percent = (notation.percent == Some(true)).then(|| "%".into());
        (self.kind, self.decimal_mark, self.date_order) =
            (Some(kind), notation.mark, notation.order);
        let units = [&notation.currency, &notation.unit, &percent].into_iter().flatten();
        self.unit = units.cloned().reduce(|all, unit| all + " " + &unit);
    }

    pub(super) fn note_levels(&mut self, levels: &IndexMap<String, Level>, rows: usize) {
        self.kind = Some(Kind::Category);
        self.missing = rows - levels.values().map(|level| level.count).sum::<usize>();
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
            Role::Group => return f.write_str("left out: groups the rows"),
            Role::Weight => return f.write_str("left out: weighs the rows"),
            Role::Target => f.write_str("target: ")?,
            Role::Input => {}
        }
        match self.kind {
            Some(Kind::Category) => write!(f, "category of {}", self.categories)?,
            Some(Kind::Date) => f.write_str("date")?,
            Some(Kind::Text) => f.write_str("free text")?,
            Some(Kind::Time) => f.write_str("time")?,
            _ => f.write_str("number")?,
        }
        if let Some(unit) = &self.unit {
            write!(f, " in {unit:?}")?;
        }
        if self.decimal_mark == Some(DecimalMark::Comma) {
            f.write_str(", decimal comma")?;
        }
        if let Some(order) = self.date_order {
            f.write_str(match order {
                DateOrder::DayFirst => ", day first",
                DateOrder::MonthFirst => ", month first",
                DateOrder::YearFirst => ", year first",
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
        self.words.iter().try_for_each(|(word, count)| write!(f, ", {count} of {word:?}"))?;
        if let [first, more @ ..] = &self.wild_lines[..] {
            write!(f, ", wild at line {first}")?;
            if !more.is_empty() {
                write!(f, " and {} more", more.len())?;
            }
        }
        if self.gives_target_away {
            f.write_str(", ALONE GIVES THE TARGET AWAY: ignore it unless it is known beforehand")?;
        }
        if let [(other, usual), more @ ..] = &self.merged[..] {
            write!(f, ", {other:?} read as {usual:?}")?;
            if !more.is_empty() {
                write!(f, " and {} more like it", more.len())?;
            }
        }
        self.importance.map_or(Ok(()), |importance| write!(f, ", importance {importance:.3}"))
    }
}
