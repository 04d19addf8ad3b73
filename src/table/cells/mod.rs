//! A table in memory, before its columns are given types.

mod column;

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};
use core::fmt;

pub(super) use column::{Cell, Column, ColumnBuilder};

use super::text::{DateOrder, DecimalMark, name_key};
use crate::error::{Error, Result, TableError};

/// The most columns in a table.
pub const MAX_COLUMNS: usize = 10_000;
/// The most bytes in one cell of a file.
pub const MAX_CELL_BYTES: usize = 1 << 16;

/// Whether a table has names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Header {
    Absent,
    /// The first row is all text, like the rest, and nothing in it occurs again.
    Likely,
    #[default]
    Present,
}

/// What a reader found in a file, or was told about it, beside the cells.
#[derive(Clone, Debug, Default)]
pub(super) struct Provenance {
    pub header: Header,
    pub separator: Option<u8>,
    /// The name of a legacy encoding.
    pub encoding: Option<&'static str>,
    /// The lines that were taken for a title, for a repeated header, and for notes below the table.
    pub title: Vec<u64>,
    pub repeated_headers: Vec<u64>,
    pub notes: Vec<u64>,
    /// The first row of empty cells that was skipped above a row of data.
    pub empty_line: Option<u64>,
    pub stated_mark: Option<DecimalMark>,
    pub stated_order: Option<DateOrder>,
}

/// Columns of equal length, from a file or from memory.
///
/// A table only holds cells. What they mean is decided when a model is fitted, and the model then
/// reads every later table in the same way.
///
/// ```
/// use perceptra::table::Table;
///
/// let table = Table::new().numbers("mass", [3.7, f64::NAN])?.texts("island", ["Dream", "Biscoe"])?;
/// assert_eq!(table.rows(), 2);
/// assert_eq!(table.names(), ["mass", "island"]);
/// # Ok::<(), perceptra::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Table {
    pub(super) columns: Vec<Column>,
    /// The line on which each row starts.
    pub(super) lines: Vec<u64>,
    pub(super) origin: Provenance,
}

impl Table {
    /// A table with no columns yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a column of numbers, in which NaN is a missing cell.
    ///
    /// # Errors
    /// It is not as long as the others, a number is infinite, or there are too many columns.
    pub fn numbers(
        self,
        name: &str,
        values: impl IntoIterator<Item = impl Into<f64>>,
    ) -> Result<Self> {
        let column = Column::of_numbers(name, values.into_iter().map(Into::into));
        let is_infinite =
            |&row: &usize| matches!(column.cell(row), Cell::Number(number) if number.is_infinite());
        if let Some(row) = (0..column.len()).find(is_infinite) {
            return Err(TableError::Infinite { line: row as u64 + 1, column: column.name }.into());
        }
        self.with(column)
    }

    /// Adds a column of texts, which are understood as the cells of a file would be.
    ///
    /// # Errors
    /// It is not as long as the others, or there are too many columns.
    pub fn texts(
        self,
        name: &str,
        cells: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self> {
        let mut column = ColumnBuilder::new(name);
        cells.into_iter().for_each(|cell| column.push(cell.as_ref().trim()));
        self.with(column.finish())
    }

    fn with(mut self, column: Column) -> Result<Self> {
        let found = column.len();
        if self.columns.is_empty() {
            self.lines = (1..=found as u64).collect();
        } else if found != self.rows() {
            return Err(TableError::ColumnLength {
                column: column.name,
                expected: self.rows(),
                found,
            }
            .into());
        } else if self.columns.len() == MAX_COLUMNS {
            let limit = MAX_COLUMNS as u64;
            return Err(Error::TooLarge { what: "columns", size: limit + 1, limit });
        }
        self.columns.push(column);
        Ok(self)
    }

    /// The number of rows of data.
    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// The name of each column. One that has none is called by its number, such as `column 3`.
    pub fn names(&self) -> Vec<String> {
        (0..self.columns.len()).map(|column| self.name(column)).collect()
    }

    pub(super) fn name(&self, column: usize) -> String {
        match &*self.columns[column].name {
            "" => format!("column {}", column + 1),
            name => name.into(),
        }
    }

    pub(super) fn index(&self) -> NameIndex<'_> {
        let mut index = NameIndex { table: self, exact: BTreeMap::new(), keys: BTreeMap::new() };
        for (at, column) in self.columns.iter().enumerate() {
            index.exact.entry(&column.name).or_default().push(at);
            index.keys.entry(name_key(&self.name(at))).or_default().push(at);
        }
        index
    }
}

/// A table's columns by name, so that finding each of thousands does not search them all.
pub(super) struct NameIndex<'a> {
    table: &'a Table,
    exact: BTreeMap<&'a str, Vec<usize>>,
    keys: BTreeMap<String, Vec<usize>>,
}

impl NameIndex<'_> {
    /// The columns with this name, or else with this name in another spelling.
    pub fn all_named(&self, name: &str) -> &[usize] {
        let respelt = || self.keys.get(&Some(name_key(name)).filter(|key| !key.is_empty())?);
        self.exact.get(name).or_else(respelt).map_or(&[], Vec::as_slice)
    }

    /// The only such column.
    pub fn named(&self, name: &str) -> Result<Option<usize>> {
        match *self.all_named(name) {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            [first, second, ..] => Err(TableError::DuplicateName {
                name: name.into(),
                first: first + 1,
                second: second + 1,
            }
            .into()),
        }
    }

    /// The column that a user means by a name, or by a number from 1.
    pub fn find(&self, name: &str) -> Result<usize> {
        let (table, name) = (self.table, name.trim());
        let count = table.columns.len();
        let numbered = name.parse::<usize>().ok().filter(|number| (1..=count).contains(number));
        self.named(name)?.or(numbered.map(|number| number - 1)).ok_or_else(|| {
            let names =
                if table.origin.header == Header::Absent { Vec::new() } else { table.names() };
            TableError::UnknownColumn { name: name.into(), names, count }.into()
        })
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("rows", &self.rows()).field("names", &self.names()).finish()
    }
}
