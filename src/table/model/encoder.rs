//! All that turns a table into the networks' inputs.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::encoding::Feature;
use super::inputs::Inputs;
use super::matching::Schema;
use super::report::Unfamiliar;
use crate::error::{Result, TableError};
use crate::table::cells::Table;
use crate::table::columns::{ColumnReport, ColumnRows, Doubts, Kind, Notation, Role, Typed, Value};
use crate::table::read::Reader;
use crate::table::text::Spelling;

/// A value is unfamiliar if it lies beyond the training range by more than this share of it.
const FAR: f64 = 0.25;

/// The schema, the spelling and the features of a model. The names here are part of the file format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Encoder {
    pub schema: Schema,
    pub spelling: Spelling,
    pub features: Vec<Feature>,
    /// How the targets of a regressor are written, which only scoring needs.
    #[serde(default)]
    pub target_notations: Vec<Notation>,
}

/// All `columns`, or one error with the faults of all that have one.
pub(super) fn all_or_faults<V>(
    columns: Vec<Result<V, TableError>>,
    doubts: Doubts,
) -> Result<Vec<V>> {
    let mut faults = Vec::new();
    let sound = columns
        .into_iter()
        .filter_map(|column| column.map_err(|fault| faults.push(fault)).ok())
        .collect();
    faults.extend(doubts.into_errors());
    match faults.len() {
        0 => Ok(sound),
        1 => Err(faults.remove(0).into()),
        _ => Err(TableError::Several { faults }.into()),
    }
}

impl Encoder {
    pub fn reader(&self) -> Reader {
        let needed = self.features.iter().filter(|_| self.schema.header);
        Reader::expecting(
            needed.map(|feature| self.schema.names[feature.column].clone()).collect(),
            self.schema.encoding.clone(),
        )
    }

    fn columns(&self) -> Vec<usize> {
        self.features.iter().map(|feature| feature.column).collect()
    }

    /// All rows but those that add to the header as they did in training.
    pub fn rows_to_answer(&self, table: &Table) -> Result<Vec<usize>> {
        if let Some(line) = table.origin.empty_line {
            return Err(TableError::EmptyRow { line }.into());
        }
        let (columns, headers) = (self.columns(), &self.schema.second_headers);
        let places = self.schema.locate(&columns, table)?;
        let is_header = |&(row, cells): &(usize, &Vec<String>)| {
            let mut pairs = columns.iter().zip(&places);
            pairs.clone().any(|(&column, _)| !cells[column].is_empty())
                && pairs.all(|(&column, &place)| table.columns[place].text(row) == cells[column])
        };
        Ok(((0..table.rows()).zip(headers).take_while(is_header).count()..table.rows()).collect())
    }

    /// Finds the features' columns in `table`, and checks their cells in `rows`.
    pub fn read<'a>(&'a self, table: &'a Table, rows: &'a [usize]) -> Result<Inputs<'a>> {
        let (places, mut doubts) = (self.schema.locate(&self.columns(), table)?, Doubts::default());
        let source = |index| ColumnRows { table, index, rows, spelling: &self.spelling };
        let values = self
            .features
            .iter()
            .zip(places)
            .map(|(feature, index)| feature.read(source(index), &mut doubts))
            .collect();
        Ok(Inputs::new(&self.features, all_or_faults(values, doubts)?))
    }

    pub fn unfamiliar(&self, table: &Table) -> Result<Vec<Unfamiliar>> {
        let (rows, mut all) = (self.rows_to_answer(table)?, Vec::new());
        let inputs = self.read(table, &rows)?;
        let mut columns: Vec<_> = inputs.columns().collect();
        columns.sort_by_key(|(feature, _)| feature.column);
        for (feature, values) in columns {
            let count = |test: &dyn Fn(Value) -> bool| {
                rows.iter().filter(|&&row| test(values.get(row))).count()
            };
            let is_far = |value: f64, [low, high]: [f64; 2]| {
                (low - value).max(value - high) > FAR * high - FAR * low
            };
            let unfamiliar = Unfamiliar {
                column: self.schema.names[feature.column].clone(),
                unseen: count(&|value| {
                    feature.kind() == Kind::Category && value == Value::Word(feature.keys().len())
                }),
                outside: feature.range().map_or(0, |range| {
                    count(&|value| value.known().is_some_and(|value| is_far(value, range)))
                }),
                missing: if feature.has_gaps() {
                    0
                } else {
                    count(&|value| value == Value::Missing)
                },
            };
            if unfamiliar.unseen + unfamiliar.outside + unfamiliar.missing > 0 {
                all.push(unfamiliar);
            }
        }
        Ok(all)
    }

    /// Adds to the `reports` of the training `columns` what their features made of `rows`.
    pub fn annotate(
        &self,
        table: &Table,
        columns: &[Typed<'_>],
        rows: &[usize],
        reports: &mut [ColumnReport],
    ) {
        let mut features = self.features.iter().peekable();
        for typed in columns {
            let report = &mut reports[typed.index];
            let Some(feature) = features.next_if(|feature| feature.column == typed.index) else {
                report.role = Role::Constant;
                continue;
            };
            if typed.kind == Kind::Category && typed.keys.len() > 1 {
                report.rare_categories = typed.keys.len() - feature.keys().len();
            }
            if let Some([low, high]) = feature.range() {
                let is_wild = |&&row: &&usize| {
                    typed.values.get(row).known().is_some_and(|value| value < low || value > high)
                };
                report.wild_lines =
                    rows.iter().filter(is_wild).map(|&row| table.lines[row]).collect();
            }
        }
    }
}
