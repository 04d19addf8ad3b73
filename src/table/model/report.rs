//! What a fit found.

use alloc::{format, string::String, vec::Vec};
use core::fmt;

use super::scores::Score;
use crate::table::columns::{Aside, ColumnReport};

/// How a table was read, and how well the model predicts it. Print it to see everything.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The rows that were learned from.
    pub rows: usize,
    /// The rows that were not, because they have no target, or a weight of 0.
    pub rows_without_target: usize,
    /// Whether the columns have names.
    pub header: bool,
    /// The lines above the header that were skipped as a title.
    pub title_lines: Vec<u64>,
    /// The other lines that are no data, in order.
    pub left_out_lines: Vec<(u64, Aside)>,
    /// The file's encoding, if it is not Unicode.
    pub encoding: Option<&'static str>,
    /// The rows that repeat an earlier one, and so are held out together with it.
    pub repeated_rows: usize,
    /// Every column of the table, in order.
    pub columns: Vec<ColumnReport>,
    /// A validation score for each target: on the validation table if there is one. Otherwise each
    /// row is scored by the networks that held it out, and all networks together usually do a
    /// little better.
    pub scores: Vec<Score>,
    /// If an input is a date: its column, and the scores on the latest fifth of the rows of a model
    /// that has learned from the earlier ones alone. They show how the future will be predicted.
    pub latest_scores: Option<(String, Vec<Score>)>,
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
        if let Some(encoding) = self.encoding {
            write!(f, ", read as {encoding}")?;
        }
        if self.repeated_rows > 0 {
            write!(f, ", {} repeated rows held out with their twins", self.repeated_rows)?;
        }
        for (aside, what) in
            [(Aside::Header, "a second header"), (Aside::Totals, "totals"), (Aside::Note, "a note")]
        {
            let lines: Vec<_> = self
                .left_out_lines
                .iter()
                .filter(|line| line.1 == aside)
                .map(|(line, _)| format!("line {line}"))
                .collect();
            if !lines.is_empty() {
                let more = if lines.len() > 10 { " and more" } else { "" };
                write!(
                    f,
                    "\nleft out as {what}: {}{more}",
                    lines[..lines.len().min(10)].join(", ")
                )?;
            }
        }
        // A name may hold line breaks or terminal codes.
        let names: Vec<_> =
            self.columns.iter().map(|column| column.name.replace(char::is_control, " ")).collect();
        let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(40);
        names
            .iter()
            .zip(&self.columns)
            .try_for_each(|(name, column)| write!(f, "\n  {name:width$}  {column}"))?;
        self.scores.iter().try_for_each(|score| write!(f, "\nvalidation {score}"))?;
        let Some((column, scores)) = &self.latest_scores else { return Ok(()) };
        scores.iter().try_for_each(|score| write!(f, "\non the latest rows by {column:?}, {score}"))
    }
}

/// The cells of one column that a model has little to go by for. Their rows still get answers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unfamiliar {
    /// The column's name.
    pub column: String,
    /// The categories that training did not see, or saw too rarely to learn.
    pub unseen: usize,
    /// The values that lie beyond the training range by more than a quarter of that range.
    pub outside: usize,
    /// The missing cells, if training had none.
    pub missing: usize,
}

impl fmt::Display for Unfamiliar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            (self.unseen, "of unseen categories"),
            (self.outside, "far outside the training range"),
            (self.missing, "missing, where training had none"),
        ];
        let counts: Vec<_> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        write!(f, "unfamiliar cells in column {:?}: {}", self.column, counts.join(", "))
    }
}
