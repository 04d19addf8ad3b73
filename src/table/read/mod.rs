//! From the bytes of a CSV file to the cells of a table.

mod decode;
mod layout;
mod rows;
mod tidy;

use alloc::{string::String, vec::Vec};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::Encoding;

use super::cells::{ColumnBuilder, Header, Provenance, Table};
use super::text::{DateOrder, DecimalMark, Numeral, is_date_or_time};
use crate::error::{Error, Result, TableError};
use crate::format::disk::failure;
use decode::Decoded;
use layout::{Expected, FileLayout};
use rows::{Row, RowReader};
use tidy::has_quoting;

/// How much of a file its separator is worked out from.
const SAMPLE_BYTES: u64 = 1 << 20;

impl Table {
    /// Reads a CSV file, and works out its form. A [`Reader`] can be told the form instead.
    ///
    /// # Errors
    /// As for [`Reader::read`].
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Reader::new().read(path)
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
    encoding: Option<String>,
    mark: Option<DecimalMark>,
    order: Option<DateOrder>,
    expected: Expected,
    /// The legacy encoding of a model's training file.
    likely_encoding: Option<String>,
}

impl Reader {
    /// A reader that has been told nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// For a model that needs these `names`, and was fitted on a file in this legacy `encoding`.
    pub(super) fn expecting(names: Vec<String>, encoding: Option<String>) -> Self {
        Self {
            expected: Expected { header: None, names: Some(names) },
            likely_encoding: encoding,
            ..Self::default()
        }
    }

    /// The byte between cells. By default it is found among tab, `;`, `,`, `|` and the space, which
    /// stands for any run of spaces and tabs.
    pub fn separator(self, separator: u8) -> Self {
        Self { separator: Some(separator), ..self }
    }

    /// Whether the first row, below any title, holds the names of the columns.
    pub fn header(mut self, header: bool) -> Self {
        self.expected.header = Some(header);
        self
    }

    /// The encoding of a file that has no byte-order mark, by a name from the WHATWG Encoding
    /// Standard, such as `windows-1252` or `shift_jis`. By default it is detected.
    pub fn encoding(self, name: &str) -> Self {
        Self { encoding: Some(name.into()), ..self }
    }

    /// The decimal mark of all columns.
    pub fn decimal_mark(mut self, mark: DecimalMark) -> Self {
        self.mark = Some(mark);
        self
    }

    /// The order of day, month and year in all columns.
    pub fn date_order(mut self, order: DateOrder) -> Self {
        self.order = Some(order);
        self
    }

    /// Reads the file at `path`, in one pass.
    ///
    /// # Errors
    /// The file cannot be read, is empty, is not text or is past a limit; a row is ragged; a quote
    /// is not closed; or the stated encoding is unknown.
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
        let by_name = |name: &String| Encoding::for_label_no_replacement(name.as_bytes());
        let stated = self.encoding.as_ref().map(|name| {
            by_name(name).ok_or_else(|| TableError::UnknownEncoding { name: name.clone() })
        });
        let mut text = Decoded::new(
            source,
            stated.transpose()?,
            self.likely_encoding.as_ref().and_then(by_name),
        );
        let mut start = Vec::new();
        text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut start).map_err(failure("read", path))?;
        let split = |separator| {
            rows::sample(&mut RowReader::new(
                &start[..],
                separator,
                has_quoting(&start, separator),
                path,
            ))
            .map_while(Result::ok)
            .collect()
        };
        let separator = self.separator.unwrap_or_else(|| layout::separator(split, &self.expected));

        let mut rows =
            RowReader::new(start.chain(&mut text), separator, has_quoting(&start, separator), path);
        let sample = rows::sample(&mut rows).collect::<Result<Vec<_>>>()?;
        let layout = FileLayout::of(&sample, &self.expected, start.starts_with(b"\""))?;
        let mut table = collect(sample.into_iter().map(Ok).chain(rows), &layout)?;
        table.origin = Provenance {
            separator: Some(separator),
            encoding: text.legacy.map(Encoding::name),
            stated_mark: self.mark,
            stated_order: self.order,
            ..table.origin
        };
        Ok(table)
    }
}

/// The table in all the `rows` of a file.
fn collect(mut rows: impl Iterator<Item = Result<Row>>, layout: &FileLayout) -> Result<Table> {
    let &FileLayout { title, header, width, has_row_names } = layout;
    let title = rows.by_ref().take(title).map(|row| Ok(row?.line)).collect::<Result<_>>()?;
    let mut origin = Provenance { header, title, ..Provenance::default() };
    let names = if header == Header::Absent { None } else { rows.next().transpose()? };
    let name = |column: usize| {
        names
            .as_ref()
            .zip(column.checked_sub(has_row_names.into()))
            .map_or("", |(names, at)| names.cell(at))
    };
    let mut columns: Vec<_> = (0..width).map(|column| ColumnBuilder::new(name(column))).collect();
    let (mut lines, mut first_note) = (Vec::new(), None);
    for row in rows {
        let row = row?;
        let ragged = || TableError::Ragged { line: row.line, expected: width, found: row.len() };
        // Files that were joined repeat their header. In one column, a name may be a value too.
        if width > 1
            && header == Header::Present
            && names.as_ref().is_some_and(|names| names.cells().eq(row.cells()))
        {
            origin.repeated_headers.push(row.line);
            continue;
        }
        let is_text = |cell: &str| Numeral::parse(cell).is_none() && !is_date_or_time(cell);
        if row.len() < width
            && (row.is_set_off || first_note.is_some())
            && row.cells().all(is_text)
            && row.cell(0).contains(' ')
        {
            first_note.get_or_insert_with(ragged);
            origin.notes.push(row.line);
            continue;
        }
        // With data below it, a short row of text was no note.
        if let Some(error) = first_note.take().or_else(|| (row.len() != width).then(ragged)) {
            return Err(error.into());
        }
        let is_below_something = names.is_some() || !lines.is_empty();
        let blank_line = (width == 1 && row.is_set_off).then(|| row.line - 1);
        origin.empty_line =
            origin.empty_line.or(row.empty_line.or(blank_line).filter(|_| is_below_something));
        columns.iter_mut().zip(row.cells()).for_each(|(column, cell)| column.push(cell));
        lines.push(row.line);
    }
    Ok(Table { columns: columns.into_iter().map(ColumnBuilder::finish).collect(), lines, origin })
}
