//! A filter in front of the `csv` crate, which has no limits and lets a stray quote swallow rows.

use std::io::{self, Read};

use crate::error::TableError;
use crate::table::cells::{MAX_CELL_BYTES, MAX_COLUMNS};

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    Start,
    Bare,
    Quoted,
    /// After a quote that either ends the cell or is the first of a pair.
    Closed,
    /// In the padding after a quoted cell.
    Done,
}

/// Ends each line with one `\n`, drops the padding that would hide a quote, and enforces the
/// limits. If the separator is a space, it stands for any run of spaces and tabs.
/// It fails with a [`TableError`] inside the `io::Error`.
pub(super) struct Tidy<R> {
    source: R,
    separator: u8,
    has_quoting: bool,
    state: Quoting,
    after_return: bool,
    ended: bool,
    /// Held back until the bytes before it have been passed on.
    fault: Option<TableError>,
    line: u64,
    /// Where the open cell began, and its length so far.
    cell_line: u64,
    column: usize,
    cell_len: usize,
}

/// Whether quotes enclose cells in a file with this `start`. Text between tabs is often written as
/// it is, and then a few of its cells open with a quotation that ends before they do.
pub(super) fn has_quoting(start: &[u8], separator: u8) -> bool {
    let mut tidy = Tidy::new(io::empty(), separator, true);
    let count = |test: fn(&[u8]) -> bool| start.windows(2).filter(|pair| test(pair)).count();
    separator != b'\t'
        || 10 * count(|pair| matches!(pair, b"\t\"" | b"\n\"")) > count(|pair| pair[0] == b'\n')
        || !matches!(
            start.iter().find_map(|&byte| tidy.filter(byte).err()),
            Some(TableError::UnclosedQuote { .. })
        )
}

impl<R: Read> Tidy<R> {
    pub fn new(source: R, separator: u8, has_quoting: bool) -> Self {
        Self {
            source,
            separator,
            has_quoting,
            state: Quoting::Start,
            after_return: false,
            ended: false,
            fault: None,
            line: 1,
            cell_line: 1,
            column: 1,
            cell_len: 0,
        }
    }

    /// What to pass on for this byte.
    #[inline]
    fn filter(&mut self, byte: u8) -> Result<Option<u8>, TableError> {
        if core::mem::replace(&mut self.after_return, byte == b'\r') && byte == b'\n' {
            return Ok(None);
        }
        let byte = if byte == b'\r' { b'\n' } else { byte };
        self.line += u64::from(byte == b'\n');
        let separates = match self.separator {
            b' ' => matches!(byte, b' ' | b'\t') && self.state != Quoting::Start,
            separator => byte == separator,
        };
        if self.state != Quoting::Quoted && (byte == b'\n' || separates) {
            let byte = if separates { self.separator } else { byte };
            self.column = if byte == b'\n' { 1 } else { self.column + 1 };
            (self.state, self.cell_line, self.cell_len) = (Quoting::Start, self.line, 0);
            return self.within(self.column, MAX_COLUMNS, "columns").map(|()| Some(byte));
        }
        self.cell_len += 1;
        self.within(
            self.cell_len,
            MAX_CELL_BYTES,
            "bytes in the cell, or its quote is not closed",
        )?;
        self.state = match (self.state, byte) {
            (_, 0) => return Err(TableError::NotText { line: self.line, column: self.column }),
            (Quoting::Start, b' ' | b'\t') => return Ok(None),
            (Quoting::Start | Quoting::Closed, b'"') if self.has_quoting => Quoting::Quoted,
            (Quoting::Start | Quoting::Bare, _) => Quoting::Bare,
            (Quoting::Quoted, b'"') => Quoting::Closed,
            (Quoting::Quoted, _) => Quoting::Quoted,
            (Quoting::Closed | Quoting::Done, b' ' | b'\t') => Quoting::Done,
            (Quoting::Closed | Quoting::Done, _) => return Err(self.unclosed()),
        };
        Ok(Some(byte))
    }

    #[inline]
    fn within(&self, size: usize, limit: usize, what: &'static str) -> Result<(), TableError> {
        if size <= limit {
            Ok(())
        } else {
            Err(TableError::Limit { line: self.cell_line, column: self.column, what, limit })
        }
    }

    fn unclosed(&self) -> TableError {
        TableError::UnclosedQuote { line: self.cell_line, column: self.column }
    }
}

impl<R: Read> Read for Tidy<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut kept = 0;
        while kept == 0 && !buffer.is_empty() {
            if self.ended {
                return self.fault.take().map_or(Ok(0), |fault| Err(io::Error::other(fault)));
            }
            let mut len = self.source.read(buffer)?;
            if len == 0 {
                self.fault = (self.state == Quoting::Quoted).then(|| self.unclosed());
                (buffer[0], len, self.ended) = (b'\n', 1, true);
            }
            for at in 0..len {
                match self.filter(buffer[at]) {
                    Ok(Some(byte)) => (buffer[kept], kept) = (byte, kept + 1),
                    Ok(None) => {}
                    Err(fault) => {
                        (self.fault, self.ended) = (Some(fault), true);
                        break;
                    }
                }
            }
        }
        Ok(kept)
    }
}
