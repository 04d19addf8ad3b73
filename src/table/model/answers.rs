//! The right answers in a table.

use alloc::vec::Vec;

use crate::error::{Error, Result, TableError};
use crate::table::columns::{Kind, Typed, Value};

/// The most classes in a classifier's target.
pub const MAX_CLASSES: usize = 1000;

/// The target columns of a training table: one of classes, or any number of quantities.
pub(super) struct Answers<'a> {
    pub columns: Vec<Typed<'a>>,
    /// The rows that have any of them.
    pub rows: Vec<usize>,
    /// How much each of the table's rows counts. It is empty if all count alike.
    pub weights: Vec<f64>,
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
        Ok(Self { columns, rows, weights: Vec::new() })
    }

    pub fn are_classes(&self) -> bool {
        self.columns[0].kind == Kind::Category
    }

    /// The class of a row, or 0 for quantities.
    pub fn class(&self, row: usize) -> usize {
        if let Value::Word(class) = self.columns[0].values.get(row) { class } else { 0 }
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }
}
