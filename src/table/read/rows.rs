//! From text to the rows that are not empty.

use std::io::{self, Read};
use std::path::Path;

use csv::StringRecord;

use super::tidy::Tidy;
use crate::error::{Error, Result, TableError};
use crate::format::disk::failure;

/// One row of a file that is not empty.
#[derive(Default)]
pub(super) struct Row {
    pub line: u64,
    /// Whether a line without a filled cell lies just above it.
    pub is_set_off: bool,
    /// The first such line that has separators.
    pub empty_line: Option<u64>,
    /// Whether it began with `# `, which is not among its cells.
    pub is_comment: bool,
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

pub(super) struct RowReader<'p, R> {
    reader: csv::Reader<Tidy<R>>,
    separator: u8,
    path: Option<&'p Path>,
    /// Reused, so that a row is allocated once and at its size.
    record: StringRecord,
    /// The line after the last row.
    next_line: u64,
    /// Whether all rows so far were comments. Further down, `#` may start a value.
    is_in_comments: bool,
}

impl<'p, R: Read> RowReader<'p, R> {
    pub fn new(text: R, separator: u8, has_quoting: bool, path: Option<&'p Path>) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator).quoting(has_quoting);
        let reader = builder.from_reader(Tidy::new(text, separator, has_quoting));
        Self {
            reader,
            separator,
            path,
            record: StringRecord::new(),
            next_line: 1,
            is_in_comments: true,
        }
    }

    /// Reads the next record, and returns the line on which it starts.
    fn advance(&mut self) -> Result<Option<u64>> {
        let outcome = self.reader.read_record(&mut self.record);
        // A record's own position is that of the blank lines before it, so count back from its end.
        let breaks = self.record.as_slice().matches('\n').count() as u64;
        let line = self.reader.position().line().saturating_sub(1 + breaks);
        if self.separator == b' '
            && self.record.len() > 1
            && self.record.get(self.record.len() - 1) == Some("")
        {
            self.record.truncate(self.record.len() - 1);
        }
        match outcome.map_err(csv::Error::into_kind) {
            Ok(has_record) => Ok(has_record.then_some(line)),
            Err(csv::ErrorKind::Io(error)) => Err(error
                .downcast::<TableError>()
                .map_or_else(failure("read", self.path), Error::from)),
            Err(csv::ErrorKind::Utf8 { err, .. }) => {
                Err(TableError::NotText { line, column: err.field() + 1 }.into())
            }
            Err(_) => Err(failure("read", self.path)(io::ErrorKind::InvalidData.into())),
        }
    }

    /// The record without the mark of a comment, if it has one.
    fn uncommented(&self) -> Option<StringRecord> {
        let (first, others) = (&self.record[0], self.record.iter().skip(1));
        match first.strip_prefix('#')?.trim_start_matches('#') {
            "" if self.separator == b' ' || self.record.len() == 1 => Some(others.collect()),
            rest => rest.starts_with(' ').then(|| [rest].into_iter().chain(others).collect()),
        }
    }
}

impl<R: Read> Iterator for RowReader<'_, R> {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        let mut empty_line = None;
        loop {
            let line = match self.advance().transpose()? {
                Ok(line) => line,
                Err(error) => return Some(Err(error)),
            };
            let comment = self.is_in_comments.then(|| self.uncommented()).flatten();
            let (is_comment, is_set_off) = (comment.is_some(), line > self.next_line);
            let row = Row {
                line,
                is_set_off,
                empty_line,
                is_comment,
                record: comment.unwrap_or_else(|| self.record.clone()),
            };
            if row.filled().next().is_some() {
                self.next_line = self.reader.position().line();
                self.is_in_comments &= self.record[0].starts_with('#');
                return Some(Ok(row));
            }
            empty_line = empty_line.or((row.len() > 1).then_some(line));
        }
    }
}

/// The first rows, which show a file's form: 200 of them, or fewer if they are long.
pub(super) fn sample(
    rows: &mut impl Iterator<Item = Result<Row>>,
) -> impl Iterator<Item = Result<Row>> {
    const MAX_CELLS: usize = 100_000;
    let (mut count, mut cells) = (0, 0);
    core::iter::from_fn(move || {
        let row = (count < 10 || count < 200 && cells < MAX_CELLS).then(|| rows.next())??;
        let (is_data, len) = row.as_ref().map_or((true, 0), |row| (!row.is_comment, row.len()));
        (count, cells) = (count + usize::from(is_data || cells >= MAX_CELLS), cells + len);
        Some(row)
    })
}
