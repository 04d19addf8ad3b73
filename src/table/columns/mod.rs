//! From cells to typed columns: what each holds and how it is written, settled once in training.

mod asides;
mod categories;
mod infer;
mod names;
mod notation;
mod report;
mod texts;
mod values;

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

pub use asides::Aside;
pub(super) use asides::data_rows;
pub(super) use infer::Typed;
pub(super) use notation::Hints;
pub use report::{ColumnReport, Role};
pub(super) use values::{Doubts, Value, Values};

use super::cells::{Column, Table};
use super::text::{DateOrder, DecimalMark, Spelling};

/// What a column is read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A quantity.
    Number,
    /// One of a set of values, which have no order.
    Category,
    /// A date, with or without a time of day.
    Date,
    /// A time of day or a duration, with no date.
    Time,
    /// Free text, such as a message, which counts by the words in it.
    Text,
}

/// How a column is written. A model stores it, and each default is what format version 1 meant.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Notation {
    /// For categories, it makes numbers match by their value and not by their spelling.
    pub mark: Option<DecimalMark>,
    pub order: Option<DateOrder>,
    /// What may follow each number.
    pub unit: Option<String>,
    /// The one currency that the numbers may have. If none is known, they may have any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    /// Whether the numbers have a per cent sign, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percent: Option<bool>,
    /// Where the hundred years that two digits can mean start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_year: Option<i16>,
    /// Whether a date's weekday and time are those of its own clock, and not of UTC.
    #[serde(skip_serializing_if = "core::ops::Not::not")]
    pub own_clock: bool,
    /// Whether a time of two fields is minutes and seconds.
    #[serde(skip_serializing_if = "core::ops::Not::not")]
    pub minutes_first: bool,
    /// Whether all spellings of yes are one value, and likewise of no.
    #[serde(skip_serializing_if = "core::ops::Not::not")]
    pub yes_no: bool,
    /// The keys of the words that stand among numbers, dates or times.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub words: Vec<String>,
}

/// Some rows of one column.
#[derive(Clone, Copy)]
pub(super) struct ColumnRows<'a> {
    pub table: &'a Table,
    pub index: usize,
    pub rows: &'a [usize],
    pub spelling: &'a Spelling,
}

impl<'a> ColumnRows<'a> {
    fn column(&self) -> &'a Column {
        &self.table.columns[self.index]
    }

    /// The line, the column's name and the text of a cell, for an error.
    pub fn place(&self, row: usize) -> (u64, String, String) {
        (self.table.lines[row], self.table.name(self.index), self.column().text(row).into())
    }

    /// Each different text among the rows, as the first row that has it and its count.
    fn tally(&self) -> Vec<(usize, usize)> {
        let mut cells: Vec<_> =
            self.rows.iter().map(|&row| (self.column().identity(row), row)).collect();
        cells.sort_unstable();
        cells.chunk_by(|one, other| one.0 == other.0).map(|same| (same[0].1, same.len())).collect()
    }
}
