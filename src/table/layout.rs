//! Where the table is in a file: its separator, title, header and totals.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec::Vec,
};

use super::dates::is_date;
use super::numbers::is_number;
use super::read::Row;
use super::text::{Spelling, name_key};
use super::{Reader, Table, TableError};
use crate::Result;

/// The last wins a tie: commas are the likeliest to be inside the cells of another separator.
const SEPARATORS: [u8; 4] = [b'|', b',', b';', b'\t'];

/// Whether a table has names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Header {
    Absent,
    /// The first row is all text, like the rest, and nothing in it occurs again.
    Likely,
    #[default]
    Present,
}

/// The separator that gives the most rows of one width, and then the cleanest numbers.
pub(super) fn separator(split: impl Fn(u8) -> Vec<Row>) -> u8 {
    let merit = |&separator: &u8| {
        let rows = split(separator);
        let width = usual_width(&rows);
        let even: Vec<_> = rows.iter().filter(|row| width > 1 && row.len() == width).collect();
        let numbers =
            even.last().map_or(0, |row| row.cells().filter(|cell| is_number(cell)).count());
        (even.len(), 1000 * numbers / width.max(1), even.is_empty() && separator == b',')
    };
    SEPARATORS.into_iter().max_by_key(merit).unwrap_or(b',')
}

/// The length of the rows that hold the most cells, so that a few lines of title do not outvote a short table.
fn usual_width(rows: &[Row]) -> usize {
    let mut cells = BTreeMap::new();
    rows.iter().for_each(|row| *cells.entry(row.len()).or_insert(0) += row.len());
    cells.into_iter().max_by_key(|&(_, cells)| cells).map_or(0, |(width, _)| width)
}

/// The top of a file.
pub(super) struct Layout {
    /// The rows above the header.
    pub title: usize,
    pub header: Header,
    pub width: usize,
}

impl Layout {
    pub fn of(rows: &[Row], reader: &Reader) -> Result<Self> {
        let fullest = rows.iter().map(|row| row.filled().count()).max().ok_or(TableError::Empty)?;
        let width = usual_width(rows);
        // A title fills few cells, and starts with text. A corner left empty starts a header.
        let is_title = |row: &&Row| {
            let filled = row.filled().count();
            (2 * filled <= fullest.min(width) || (filled <= 2 && row.len() < width))
                && row.filled().next().is_some_and(|cell| !is_typed(cell))
        };
        let thin = rows.iter().take_while(is_title).count();
        // A lone text across a wide table is not its header, and with an empty row below it, not data.
        let is_lone = |row: &Row| width > 2 && row.filled().count() == 1;
        let is_set_off = (1..rows.len()).contains(&thin)
            && rows[..thin].iter().all(is_lone)
            && rows[thin].line > rows[thin - 1].line + 1;
        for title in [thin, 0] {
            let Some((first, body)) = rows[title..].split_first() else { continue };
            let header = header(first, body, reader);
            if header == Header::Absent && is_set_off {
                return Ok(Self { title, header, width });
            }
            // Thin rows that are not above a header are data, and may be ragged.
            let above_data = title > 0
                && header == Header::Likely
                && rows[0].len() == width
                && rows[0].filled().count() > 1;
            if header == Header::Absent
                || above_data
                || (title < thin && is_lone(first) && !body.is_empty())
            {
                continue;
            }
            // The header and the rows may differ by a separator at the end of the line.
            let named = first.len() - usize::from(first.cell(first.len() - 1).is_empty());
            let width = usual_width(body);
            let is_padded =
                width == first.len() + 1 && body.iter().all(|row| row.cell(first.len()).is_empty());
            let width = if width == named || is_padded { width } else { first.len() };
            return Ok(Self { title, header, width });
        }
        Ok(Self {
            title: 0,
            header: Header::Absent,
            width: if rows.len() > 2 { width } else { rows[0].len() },
        })
    }
}

fn is_typed(cell: &str) -> bool {
    is_number(cell) || is_date(cell)
}

/// Whether `first` names the columns of `body`.
fn header(first: &Row, body: &[Row], reader: &Reader) -> Header {
    let certain = |present| if present { Header::Present } else { Header::Absent };
    if let Some(stated) = reader.header {
        return certain(stated);
    }
    if let Some(expected) = &reader.expected {
        let keys: BTreeSet<_> = expected.iter().map(|name| name_key(name)).collect();
        let known: BTreeSet<_> =
            first.filled().map(name_key).filter(|key| keys.contains(key)).collect();
        if known.len() == keys.len() && !known.is_empty()
            || 2 * known.iter().filter(|key| !is_number(key)).count() > first.len()
        {
            return Header::Present;
        }
    }
    let spelling = Spelling::default();
    // The cells of `first` that are text above numbers or dates, text that occurs again, other
    // text, and numbers or dates.
    let (mut titles, mut repeated, mut new, mut typed) = (0, 0, 0, 0);
    for (column, cell) in first.cells().enumerate().filter(|(_, cell)| !spelling.is_missing(cell)) {
        let below =
            || body.iter().map(|row| row.cell(column)).filter(|cell| !spelling.is_missing(cell));
        if is_typed(cell) {
            typed += 1;
        } else if 2 * below().filter(|cell| is_typed(cell)).count() > below().count() {
            titles += 1;
        } else if below().any(|other| other.eq_ignore_ascii_case(cell)) {
            repeated += 1;
        } else {
            new += 1;
        }
    }
    // A model without names could not notice a row that was wrongly taken for a header.
    if reader.expected.as_ref().is_some_and(Vec::is_empty) {
        return certain(titles > 0 && typed + repeated == 0);
    }
    let numbers_are_names = rises_evenly(first) && !body.iter().any(rises_evenly);
    if titles > 0 {
        certain(titles + new > repeated + if numbers_are_names { 0 } else { typed })
    } else if typed == 0 && new > repeated {
        Header::Likely
    } else {
        certain(numbers_are_names && repeated == 0 && typed >= 5 && body.len() >= 20)
    }
}

/// Names can be numbers in even steps: years, wavelengths, or 0, 1, 2 from a data frame.
fn rises_evenly(row: &Row) -> bool {
    let numbers: Option<Vec<i32>> =
        row.cells().filter(|cell| is_typed(cell)).map(|cell| cell.parse().ok()).collect();
    let steps: BTreeSet<_> = numbers
        .unwrap_or_default()
        .windows(2)
        .map(|pair| pair[1].saturating_sub(pair[0]))
        .collect();
    steps.len() == 1 && steps.first() > Some(&0)
}

/// A row of totals would be learned as one huge sample.
pub(super) fn refuse_totals(table: &Table) -> Result<()> {
    // Among a few rows, a word that occurs once is not remarkable.
    let Some(last) = table.rows().checked_sub(1).filter(|&last| last >= 5) else { return Ok(()) };
    let Some(at) = table.columns.iter().position(|column| !column.text(last).is_empty()) else {
        return Ok(());
    };
    let (column, text) = (&table.columns[at], table.columns[at].text(last));
    let is_total =
        ["total", "totals", "grandtotal", "sum"].contains(&name_key(&text).trim_end_matches(':'));
    if is_total && (0..last).all(|row| column.text(row) != text) {
        return Err(TableError::Totals {
            line: table.lines[last],
            column: table.name(at),
            text: String::from(text),
        }
        .into());
    }
    Ok(())
}
