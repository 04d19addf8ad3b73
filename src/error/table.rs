//! What can be wrong with a table.

use alloc::{format, string::String, vec::Vec};
use core::fmt;

/// What is wrong with a table. As in an editor, lines and columns are counted from 1.
///
/// In a table made in memory, `line` is the number of the row.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum TableError {
    /// A file has nothing but blanks and separators.
    #[error("the file is empty")]
    Empty,

    /// A file is binary, or changes its encoding on the way.
    #[error(
        "line {line}, column {column}: this is not text in the file's encoding; state the encoding, or save the file as CSV in UTF-8"
    )]
    NotText { line: u64, column: usize },

    /// A stated encoding is not in the WHATWG Encoding Standard.
    #[error("there is no encoding {name:?}: give a name such as utf-8, windows-1252 or shift_jis")]
    UnknownEncoding { name: String },

    /// A quoted cell runs to the end of the file, or on past its closing quote.
    #[error(
        "line {line}, column {column}: the quote that opens this cell is not closed at the cell's end"
    )]
    UnclosedQuote { line: u64, column: usize },

    /// A cell or a row is past a documented limit.
    #[error("line {line}, column {column}: there are more than {limit} {what}")]
    Limit { line: u64, column: usize, what: &'static str, limit: usize },

    /// A row is longer or shorter than the others.
    #[error("line {line} is ragged: the table has {expected} columns, but this row has {found}")]
    Ragged { line: u64, expected: usize, found: usize },

    /// In a table to predict for, a row of empty cells could be a row to answer or a gap.
    #[error(
        "line {line} has only empty cells, so the answers below it could shift: remove it, or write NA in one of its cells"
    )]
    EmptyRow { line: u64 },

    /// A model goes by position, and the first row could be names or data.
    #[error(
        "the first row could be a header or data: say which, or read the file through the model"
    )]
    AmbiguousHeader,

    /// A column given in memory is longer or shorter than the first.
    #[error("column {column:?} has {found} cells, but the columns before it have {expected}")]
    ColumnLength { column: String, expected: usize, found: usize },

    /// A number given in memory is infinite.
    #[error("line {line}, column {column:?}: the number is infinite; use NaN for a missing cell")]
    Infinite { line: u64, column: String },

    /// A target or a setting names no column.
    #[error("there is no column {name:?}: {}", Choices(names, *count))]
    UnknownColumn { name: String, names: Vec<String>, count: usize },

    /// A name fits two columns.
    #[error("columns {first} and {second} are both called {name:?}: rename one")]
    DuplicateName { name: String, first: usize, second: usize },

    /// A column was given two roles.
    #[error("column {column:?} is a target, so it cannot also be {role}")]
    TargetReused { column: String, role: &'static str },

    /// A table lacks columns that the model needs.
    #[error("the model needs columns that the table lacks: {}", list(names))]
    MissingColumns { names: Vec<String> },

    /// Columns go by position, and their number does not fit.
    #[error(
        "without a header in both tables, columns match by position: the model takes {with_targets} columns, or {without_targets} without its targets, but the table has {found}"
    )]
    ColumnCount { with_targets: usize, without_targets: usize, found: usize },

    /// A cell does not fit its column's type.
    #[error(
        "line {line}, column {column:?}: expected a {expected}, but found {text:?}; correct it, or fit with it as a mark for missing cells or with the column as a category"
    )]
    Stray { line: u64, column: String, expected: String, text: String },

    /// Nothing tells whether a comma or a point marks decimals or thousands.
    #[error(
        "line {line}, column {column:?}: the mark in {text:?} could be for decimals or for thousands; state the decimal mark"
    )]
    AmbiguousNumber { line: u64, column: String, text: String },

    /// Nothing tells whether the day or the month comes first.
    #[error(
        "line {line}, column {column:?}: day and month cannot be told apart in {text:?}; state the date order, or write dates as 2024-01-31"
    )]
    AmbiguousDate { line: u64, column: String, text: String },

    /// A cell needs the other decimal mark or date order, so that others may be meant that way too.
    #[error(
        "line {line}, column {column:?}: {text:?} has another {what} than the training data, which leaves {ambiguous:?} in doubt; correct it, or state the {what}"
    )]
    MixedNotation { line: u64, column: String, text: String, what: &'static str, ambiguous: String },

    /// More than one column has a fault. Each has its first one listed.
    #[error("{} columns have faults:{}", faults.len(), lines(faults.iter()))]
    Several { faults: Vec<TableError> },

    /// All rows are in the same group, so none can be held out.
    #[error("column {column:?} has one value in all rows, so no group can be held out")]
    OneGroup { column: String },

    /// A target has too few or too many different values.
    #[error(
        "a classifier needs from 2 to {limit} classes, but column {column:?} has {found}; for a quantity, fit a regressor"
    )]
    ClassCount { column: String, found: usize, limit: usize },

    /// A row has no weight, or a negative one.
    #[error("line {line}, column {column:?}: a weight must be a number from 0 up, not {text:?}")]
    Weight { line: u64, column: String, text: String },

    /// A regressor is given class weights.
    #[error("column {column:?} is learned as a quantity, and so has no classes to weigh")]
    NoClasses { column: String },

    /// A class is given a weight, but does not occur.
    #[error("column {column:?} has no class {label:?} to weigh")]
    UnknownClass { column: String, label: String },

    /// The exported network has no input that could mark the cell as missing.
    #[error(
        "line {line}, column {column:?}: the cell is missing, but training had no gaps there, so the model's network needs a value"
    )]
    NewGap { line: u64, column: String },

    /// A regressor has not measured its errors.
    #[error("the model was saved before format version 3, and so has no intervals; fit it again")]
    NoIntervals,

    /// There is nothing to learn from.
    #[error("fitting needs at least 2 rows with a value for {column:?}, but there are {found}")]
    TooFewRows { column: String, found: usize },

    /// Every column is a target or is left out. Each is given with the reason.
    #[error(
        "no column is left to predict from:{}",
        lines(columns.iter().map(|(name, reason)| format!("{name:?}, {reason}")))
    )]
    NoInputs { columns: Vec<(String, String)> },
}

/// The most items in a message.
const SHOWN: usize = 30;

fn join(items: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    let more = items.len().checked_sub(SHOWN).filter(|&more| more > 0);
    let shown = items.take(SHOWN).chain(more.map(|more| format!("and {more} more")));
    shown.collect::<Vec<_>>().join(separator)
}

fn list(names: &[String]) -> String {
    join(names.iter().map(|name| format!("{name:?}")), ", ")
}

fn lines(items: impl ExactSizeIterator<Item: fmt::Display>) -> String {
    format!("\n  {}", join(items.map(|item| format!("{item}")), "\n  "))
}

/// The names and the number of a table's columns.
struct Choices<'a>(&'a [String], usize);

impl fmt::Display for Choices<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self([], count) => write!(f, "no header was found, so give a number from 1 to {count}"),
            Self(names, count) => {
                write!(f, "give a number from 1 to {count}, or one of {}", list(names))
            }
        }
    }
}
