//! From the bytes of a CSV file to a table.

use alloc::{string::String, vec::Vec};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::columns::Column;
use super::layout::{self, Header, Layout};
use super::tidy::Tidy;
use super::typing::Notation;
use super::{DateOrder, DecimalMark, Table, TableError};
use crate::format::disk::failure;
use crate::{Error, Result};

/// How much of a file its separator and its header are worked out from.
const SAMPLE_BYTES: u64 = 1 << 20;
const SAMPLE_ROWS: usize = 200;

/// One row of a file that is not empty.
#[derive(Default)]
pub(super) struct Row {
    pub line: u64,
    record: StringRecord,
}

impl Row {
    pub fn len(&self) -> usize {
        self.record.len()
    }

    /// Empty past the row's end.
    pub fn cell(&self, column: usize) -> &str {
        self.record.get(column).unwrap_or_default().trim()
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().map(str::trim)
    }

    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells().filter(|cell| !cell.is_empty())
    }
}

struct Rows<'p, R> {
    reader: csv::Reader<Tidy<R>>,
    path: Option<&'p Path>,
    /// Reused, so that a row is allocated once and at its size.
    record: StringRecord,
}

impl<'p, R: Read> Rows<'p, R> {
    fn new(text: R, separator: u8, path: Option<&'p Path>) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator);
        Self {
            reader: builder.from_reader(Tidy::new(text, separator)),
            path,
            record: StringRecord::new(),
        }
    }
}

impl<R: Read> Iterator for Rows<'_, R> {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        loop {
            let outcome = self.reader.read_record(&mut self.record);
            let record = self.record.clone();
            // A record's own position is that of the blank lines before it, so count back from its end.
            let line = self
                .reader
                .position()
                .line()
                .saturating_sub(1 + record.as_slice().matches('\n').count() as u64);
            let row = Row { line, record };
            return match outcome.map_err(csv::Error::into_kind) {
                Ok(false) => None,
                Ok(true) if row.filled().next().is_none() => continue,
                Ok(true) => Some(Ok(row)),
                Err(csv::ErrorKind::Io(error)) => Some(Err(error
                    .downcast::<TableError>()
                    .map_or_else(failure("read", self.path), Error::from))),
                Err(csv::ErrorKind::Utf8 { err, .. }) => {
                    Some(Err(TableError::NotText { line, column: err.field() + 1 }.into()))
                }
                Err(_) => Some(Err(failure("read", self.path)(io::ErrorKind::InvalidData.into()))),
            };
        }
    }
}

/// Reads CSV files. Whatever it is not told, it works out from the file.
///
/// ```
/// use perceptra::table::{DecimalMark, Reader};
///
/// let text = "Sales by shop\n\nshop;2023;2024\nNorth;1,250;1,500\n";
/// let table = Reader::new().header(true).decimal_mark(DecimalMark::Comma).read_from(text.as_bytes())?;
/// assert_eq!(table.names(), ["shop", "2023", "2024"]);
/// # Ok::<(), perceptra::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reader {
    separator: Option<u8>,
    pub(super) header: Option<bool>,
    notation: Notation,
    /// The names that a model knows, which are none if it was fitted without a header.
    pub(super) expected: Option<Vec<String>>,
}

impl Reader {
    /// A reader that has been told nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The byte between cells. By default it is found among tab, `;`, `,` and `|`.
    pub fn separator(self, separator: u8) -> Self {
        Self { separator: Some(separator), ..self }
    }

    /// Whether the first row, below any title, holds the names of the columns.
    pub fn header(self, header: bool) -> Self {
        Self { header: Some(header), ..self }
    }

    /// The decimal mark of all columns.
    pub fn decimal_mark(mut self, mark: DecimalMark) -> Self {
        self.notation.mark = Some(mark);
        self
    }

    /// The order of day and month in all columns.
    pub fn date_order(mut self, order: DateOrder) -> Self {
        self.notation.order = Some(order);
        self
    }

    /// Reads the file at `path`, in one pass.
    ///
    /// # Errors
    /// The file cannot be read, is empty, is not Unicode text or is past a limit; a row is
    /// ragged or holds totals; or a quote is not closed.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Table> {
        let path = path.as_ref();
        self.parse(&mut File::open(path).map_err(failure("read", Some(path)))?, Some(path))
    }

    /// Reads a stream, or bytes in memory.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    pub fn read_from(&self, mut source: impl Read) -> Result<Table> {
        self.parse(&mut source, None)
    }

    fn parse(&self, source: &mut dyn Read, path: Option<&Path>) -> Result<Table> {
        if let Some(byte) =
            self.separator.filter(|byte| !byte.is_ascii() || b"\"\r\n\0".contains(byte))
        {
            let expected = "an ASCII character other than a quote, a line end or NUL";
            return Err(Error::InvalidSetting {
                name: "the separator",
                expected,
                value: byte.into(),
            });
        }
        let mut text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let mut start = Vec::new();
        text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut start).map_err(failure("read", path))?;
        let separator = self.separator.unwrap_or_else(|| {
            layout::separator(|separator| {
                Rows::new(&start[..], separator, path)
                    .take(if start.contains(&separator) { SAMPLE_ROWS } else { 0 })
                    .map_while(Result::ok)
                    .collect()
            })
        });

        let mut rows = Rows::new(start.chain(text), separator, path);
        let mut sample = rows.by_ref().take(SAMPLE_ROWS).collect::<Result<Vec<_>>>()?;
        let Layout { title, header, width } = Layout::of(&sample, self)?;
        let title = sample.drain(..title).map(|row| row.line).collect();
        let names = if header == Header::Absent { Row::default() } else { sample.remove(0) };
        let columns = (0..width).map(|column| Column::named(names.cell(column))).collect();
        let mut table =
            Table { columns, header, title, stated: self.notation.clone(), ..Table::default() };
        for row in sample.into_iter().map(Ok).chain(rows) {
            let row = row?;
            if row.len() != width {
                return Err(TableError::Ragged {
                    line: row.line,
                    expected: width,
                    found: row.len(),
                }
                .into());
            }
            table
                .columns
                .iter_mut()
                .zip(row.cells())
                .for_each(|(column, cell)| column.push(cell, self.notation.mark));
            table.lines.push(row.line);
        }
        let numeric = table.columns.iter().filter(|column| column.has_numbers());
        table.marks =
            numeric.filter_map(|column| DecimalMark::shown_by(column.first_words())).collect();
        table.marks.dedup();
        layout::refuse_totals(&table)?;
        Ok(table)
    }
}
