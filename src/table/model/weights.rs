//! How much each row counts in training.

use alloc::{string::String, vec, vec::Vec};

use super::answers::Answers;
use crate::error::{Allowed, Error, Result, TableError};
use crate::table::cells::Table;
use crate::table::columns::{ColumnRows, Doubts, Hints, Value};
use crate::table::text::Spelling;

/// What the user said about weights. A row's weight is the product of all that apply to it.
#[derive(Clone, Debug, Default)]
pub(super) struct Weighting {
    pub by_class: Vec<(String, f64)>,
    pub is_balanced: bool,
}

impl Weighting {
    /// Gives the `answers` their weights, and takes out the rows that have none. Each of `columns`
    /// holds a factor for each row.
    pub fn apply(
        &self,
        answers: &mut Answers<'_>,
        (table, spelling, hints): (&Table, &Spelling, Hints),
        columns: &[usize],
    ) -> Result<()> {
        if columns.is_empty() && self.by_class.is_empty() && !self.is_balanced {
            return Ok(());
        }
        let (mut weights, rows) = (vec![1.0; table.rows()], &answers.rows);
        let mut weigh = |factor: &dyn Fn(usize) -> f64| {
            // Scaled to at most 1, factors cannot overflow.
            let most = rows.iter().map(|&row| factor(row)).fold(f64::MIN_POSITIVE, f64::max);
            rows.iter().for_each(|&row| weights[row] *= factor(row) / most);
        };
        for &index in columns {
            let source = ColumnRows { table, index, rows, spelling };
            let values = source.target(Some(false), hints, &mut Doubts::default())?.values;
            let weight = |row| values.get(row).known().filter(|&weight| weight >= 0.0);
            if let Some(&row) = rows.iter().find(|&&row| weight(row).is_none()) {
                let (line, column, text) = source.place(row);
                return Err(TableError::Weight { line, column, text }.into());
            }
            weigh(&|row| weight(row).unwrap_or(0.0));
        }
        let factors = self.of_classes(answers, spelling)?;
        weigh(&|row| factors[answers.class(row)]);
        if self.is_balanced {
            let mut totals = vec![0.0; factors.len()];
            rows.iter().for_each(|&row| totals[answers.class(row)] += weights[row]);
            for (&row, class) in rows.iter().map(|row| (row, answers.class(*row))) {
                weights[row] *= factors[class] / totals[class].max(f64::MIN_POSITIVE);
            }
        }
        answers.rows.retain(|&row| weights[row] > 0.0);
        answers.weights = weights;
        match answers.rows.len() {
            0 | 1 => Err(Error::EmptyData { what: "two rows with a weight above 0" }),
            _ => Ok(()),
        }
    }

    fn of_classes(&self, answers: &Answers<'_>, spelling: &Spelling) -> Result<Vec<f64>> {
        let target = &answers.columns[0];
        if self.is_balanced && !answers.are_classes() {
            return Err(TableError::NoClasses { column: target.report.name.clone() }.into());
        }
        // As cells, the labels match in any spelling that the table's own would.
        let table = Table::new().texts("class", self.by_class.iter().map(|pair| &pair.0))?;
        let rows = Vec::from_iter(0..table.rows());
        let classes =
            ColumnRows { table: &table, index: 0, rows: &rows, spelling }.classes(&target.labels);
        let mut factors = vec![1.0; target.labels.len().max(1)];
        for (row, (label, weight)) in self.by_class.iter().enumerate() {
            Allowed::NonNegative.check("a class weight", *weight)?;
            let column = target.report.name.clone();
            match classes.get(row) {
                Value::Word(class) if class < target.labels.len() => factors[class] = *weight,
                _ if answers.are_classes() => {
                    return Err(TableError::UnknownClass { column, label: label.clone() }.into());
                }
                _ => return Err(TableError::NoClasses { column }.into()),
            }
        }
        Ok(factors)
    }
}
