//! A table in memory, before its columns are given types.

use alloc::{
    borrow::Cow,
    boxed::Box,
    collections::BTreeMap,
    format,
    string::{String, ToString},
    vec::Vec,
};
use core::fmt;
use std::path::Path;

use indexmap::IndexSet;

use super::layout::Header;
use super::numbers::is_number;
use super::text::name_key;
use super::typing::Notation;
use super::{DecimalMark, MAX_COLUMNS, Reader, TableError};
use crate::{Error, Result};

/// Labels and codes keep their spelling. Past this many, a column's numbers are stored as numbers.
const MAX_SPELLED: usize = 4096;

/// Eight bytes: a finite number, or the index of a word in the payload of a NaN.
#[derive(Clone, Copy)]
struct Packed(u64);

/// A cell's content.
#[derive(Clone, Copy)]
pub(super) enum Cell {
    Number(f64),
    Word(usize),
}

/// One column, in which each different text is stored once.
#[derive(Clone, Default)]
pub(super) struct Column {
    /// Empty if it has none.
    pub name: String,
    words: IndexSet<Box<str>>,
    cells: Vec<Packed>,
    /// The mark with which cells were stored as numbers, once any were.
    pub mark: Option<DecimalMark>,
}

impl Column {
    pub fn named(name: &str) -> Self {
        Self { name: name.trim().into(), ..Self::default() }
    }

    pub fn cell(&self, row: usize) -> Cell {
        let Packed(bits) = self.cells[row];
        let number = f64::from_bits(bits);
        if number.is_finite() {
            Cell::Number(number)
        } else {
            Cell::Word((bits ^ f64::NAN.to_bits()) as usize)
        }
    }

    pub fn text(&self, row: usize) -> Cow<'_, str> {
        match self.cell(row) {
            Cell::Number(number) if self.mark == Some(DecimalMark::Comma) => {
                number.to_string().replace('.', ",").into()
            }
            Cell::Number(number) => number.to_string().into(),
            Cell::Word(word) => Cow::Borrowed(&self.words[word]),
        }
    }

    pub fn words(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.words.iter().map(|word| &**word)
    }

    /// Enough words to show how the column is written.
    pub fn first_words(&self) -> impl Iterator<Item = &str> {
        self.words().take(MAX_SPELLED)
    }

    pub fn is_blank(&self) -> bool {
        (0..self.cells.len()).all(|row| self.text(row).is_empty())
    }

    /// Adds a cell of a file, whose decimal mark may have been `stated`.
    pub fn push(&mut self, text: &str, stated: Option<DecimalMark>) {
        let known = self.words.len();
        // A leading zero may be part of a code.
        let is_padded = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        match self.mark.filter(|_| !is_padded).and_then(|mark| mark.parse(text)) {
            Some(number) => self.cells.push(Packed(number.to_bits())),
            None => self.push_word(text),
        }
        // A column that has not shown its mark is asked again each time that it doubles.
        let len = self.words.len();
        if self.mark.is_none() && len > known && len >= MAX_SPELLED && len.is_power_of_two() {
            self.mark = self.mark_of_numbers(stated).filter(|_| self.has_numbers());
        }
    }

    /// Whether most of the first words are numbers.
    pub fn has_numbers(&self) -> bool {
        2 * self.first_words().filter(|word| is_number(word)).count() >= self.first_words().count()
    }

    /// The mark to store numbers with, if that is clear.
    fn mark_of_numbers(&self, stated: Option<DecimalMark>) -> Option<DecimalMark> {
        // If all are like 1.234, only the rest of the file can tell.
        let are_whole = || self.words().all(|word| !word.contains(['.', ',']));
        stated
            .or_else(|| DecimalMark::shown_by(self.words()))
            .or_else(|| are_whole().then_some(DecimalMark::Point))
    }

    fn push_word(&mut self, text: &str) {
        let word =
            self.words.get_index_of(text).unwrap_or_else(|| self.words.insert_full(text.into()).0);
        self.cells.push(Packed(f64::NAN.to_bits() | word as u64));
    }

    /// The column with all its cells as words.
    pub fn spelled(&self) -> Cow<'_, Self> {
        if self.mark.is_none() {
            return Cow::Borrowed(self);
        }
        let mut column = Self { mark: self.mark, ..Self::named(&self.name) };
        (0..self.cells.len()).for_each(|row| column.push_word(&self.text(row)));
        Cow::Owned(column)
    }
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
    pub(super) header: Header,
    /// The lines above the header that were taken for a title.
    pub(super) title: Vec<u64>,
    /// What the reader was told.
    pub(super) stated: Notation,
    /// The decimal marks that the file's columns show, for those that show none.
    pub(super) marks: Vec<DecimalMark>,
}

impl Table {
    /// A table with no columns yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a CSV file, and works out its form. A [`Reader`] can be told the form instead.
    ///
    /// # Errors
    /// As for [`Reader::read`].
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Reader::new().read(path)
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
        let mut column = Column { mark: Some(DecimalMark::Point), ..Column::named(name) };
        for value in values.into_iter().map(Into::<f64>::into) {
            match value {
                _ if value.is_finite() => column.cells.push(Packed(value.to_bits())),
                _ if value.is_nan() => column.push_word(""),
                _ => {
                    return Err(TableError::Infinite {
                        line: column.cells.len() as u64 + 1,
                        column: column.name,
                    }
                    .into());
                }
            }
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
        let mut column = Column::named(name);
        cells.into_iter().for_each(|cell| column.push(cell.as_ref().trim(), None));
        self.with(column)
    }

    fn with(mut self, column: Column) -> Result<Self> {
        let found = column.cells.len();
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
    /// The column with this name, or else with this name in another spelling.
    pub fn named(&self, name: &str) -> Result<Option<usize>> {
        let respelt = || self.keys.get(&Some(name_key(name)).filter(|key| !key.is_empty())?);
        match *self.exact.get(name).or_else(respelt).map_or(&[][..], Vec::as_slice) {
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
            let names = if table.header == Header::Absent { Vec::new() } else { table.names() };
            TableError::UnknownColumn { name: name.into(), names, count }.into()
        })
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("rows", &self.rows()).field("names", &self.names()).finish()
    }
}
