//! Where the table is in a file: its separator, title and header.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec::Vec,
};

use super::rows::Row;
use crate::error::{Result, TableError};
use crate::table::cells::Header;
use crate::table::text::{Numeral, Spelling, is_date_or_time, is_number, is_placeholder, name_key};

/// The last wins a tie: commas are the likeliest to be inside the cells of another separator, and
/// spaces likelier still.
const SEPARATORS: [u8; 5] = [b' ', b'|', b',', b';', b'\t'];
/// Stands for the separator of a file that has one column.
pub(super) const NO_SEPARATOR: u8 = 0x1f;

/// What is known of a file's header before it is read.
#[derive(Clone, Debug, Default)]
pub(super) struct Expected {
    pub header: Option<bool>,
    /// The names that a model needs, which are none if it was fitted without a header.
    pub names: Option<Vec<String>>,
}

/// The separator that gives the most rows of one width, and then the cleanest values.
pub(super) fn separator(split: impl Fn(u8) -> Vec<Row>, expected: &Expected) -> u8 {
    let lines = split(NO_SEPARATOR);
    let is_name = |name: &String, line: &Row| name_key(name) == name_key(line.cell(0));
    if matches!((expected.names.as_deref(), &lines[..]), (Some([name]), [first, ..]) if is_name(name, first))
    {
        return NO_SEPARATOR;
    }
    let is_value = |cell: &str| Numeral::parse(cell).is_some() || is_date_or_time(cell);
    let merit = |&separator: &u8| {
        let mut rows = split(separator);
        rows.retain(|row| !row.is_comment);
        let width = usual_width(&rows);
        let even: Vec<_> = rows.iter().filter(|row| width > 1 && row.len() == width).collect();
        let values = even.last().map_or(0, |row| row.cells().filter(|cell| is_value(cell)).count());
        // Spaces also lie within names, dates and numbers with units.
        let is_within = || {
            values == 0
                || lines
                    .last()
                    .is_some_and(|line| is_value(line.cell(0)) && !is_number(line.cell(0)))
        };
        let count = if separator == b' ' && is_within() { 0 } else { even.len() };
        let is_even = count > 0 && count == rows.len();
        (
            is_even,
            if is_even { 0 } else { count },
            1000 * values * count.min(1) / width.max(1),
            count == 0 && separator == b',',
        )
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
pub(super) struct FileLayout {
    /// The rows above the header.
    pub title: usize,
    pub header: Header,
    pub width: usize,
    /// Whether the header leaves out the first column, as R does for the names of rows.
    pub has_row_names: bool,
}

impl FileLayout {
    /// `is_quoted` tells whether the file starts with a quote.
    pub fn of(rows: &[Row], expected: &Expected, is_quoted: bool) -> Result<Self> {
        let comments = rows.iter().rposition(|row| row.is_comment).map_or(0, |last| last + 1);
        let Some(last) = comments.checked_sub(1) else {
            return Self::below_comments(rows, expected, is_quoted);
        };
        // NumPy writes its header as the last comment.
        let body = &rows[comments..];
        if body.is_empty()
            || rows[last].len() == usual_width(body)
                && header(&rows[last], body, expected) == Header::Present
        {
            return Ok(Self {
                title: last,
                header: Header::Present,
                width: rows[last].len(),
                has_row_names: false,
            });
        }
        let layout = Self::below_comments(body, expected, is_quoted)?;
        Ok(Self { title: comments + layout.title, ..layout })
    }

    fn below_comments(rows: &[Row], expected: &Expected, is_quoted: bool) -> Result<Self> {
        let fullest = rows.iter().map(|row| row.filled().count()).max().ok_or(TableError::Empty)?;
        let width = usual_width(rows);
        // A title fills few cells, and starts with text. A corner left empty starts a header.
        let is_title = |row: &&Row| {
            let filled = row.filled().count();
            (2 * filled <= fullest.min(width) || (filled <= 2 && row.len() < width))
                && row.filled().next().is_some_and(|cell| !is_typed(cell) || 4 * row.len() <= width)
        };
        let thin = rows.iter().take_while(is_title).count();
        // A lone text across a wide table is not its header. Nor is it data if it is set off, has
        // no separators, or stands above numbers.
        let is_lone = |row: &Row| row.filled().count() == 1 && (width > 2 || row.len() < width);
        let is_apart = (1..rows.len()).contains(&thin)
            && rows[..thin].iter().all(|row| {
                let is_above_numbers = is_typed(rows[thin].cell(0)) && !is_placeholder(row.cell(0));
                is_lone(row) && (rows[thin].is_set_off || row.len() == 1 || is_above_numbers)
            });
        for title in [thin, 0] {
            let Some((first, body)) = rows[title..].split_first() else { continue };
            let has_row_names = names_rows(first, body, is_quoted);
            let header =
                if has_row_names { Header::Present } else { header(first, body, expected) };
            if header == Header::Absent
                && is_apart
                && !(title == 1 && names_rows(&rows[0], &rows[1..], is_quoted))
            {
                return Ok(Self { title, header, width, has_row_names });
            }
            // Thin rows that are not above a header are data, and may be ragged.
            let above_data = title > 0
                && header == Header::Likely
                && rows[0].len() == width
                && rows[0].filled().count() > 1;
            if header == Header::Absent
                || above_data
                || (title < thin && is_lone(first) && !body.is_empty() && !has_row_names)
            {
                continue;
            }
            // The header and the rows may differ by a separator at the end of the line.
            let named = first.len() - usize::from(first.cell(first.len() - 1).is_empty());
            let width = usual_width(body);
            let is_padded =
                width == first.len() + 1 && body.iter().all(|row| row.cell(first.len()).is_empty());
            let width =
                if width == named || is_padded || has_row_names { width } else { first.len() };
            return Ok(Self { title, header, width, has_row_names });
        }
        let width = if rows.len() > 2 { width } else { rows[0].len() };
        Ok(Self { title: 0, header: Header::Absent, width, has_row_names: false })
    }
}

fn is_typed(cell: &str) -> bool {
    is_number(cell) || is_date_or_time(cell)
}

/// Whether `first` names all columns of `body` but the first, whose cells name its rows. A decimal
/// comma adds a cell too, so numbers must be quoted or count the rows.
fn names_rows(first: &Row, body: &[Row], is_quoted: bool) -> bool {
    let names = || body.iter().map(|row| row.cell(0));
    let counts =
        body.len() >= 3 && names().zip(1..).all(|(name, number)| name.parse() == Ok(number));
    (is_quoted || counts || first.len() > 1 && !names().any(is_typed))
        && first.cells().all(|cell| !cell.is_empty() && !is_typed(cell))
        && body.iter().all(|row| row.len() == first.len() + 1)
        && body.iter().any(|row| !row.cell(first.len()).is_empty())
        && body.first().is_some_and(|row| row.cells().skip(1).any(is_typed) || is_quoted)
        && names().collect::<BTreeSet<_>>().len() == body.len()
}

/// Whether `first` names the columns of `body`.
fn header(first: &Row, body: &[Row], expected: &Expected) -> Header {
    let certain = |present| if present { Header::Present } else { Header::Absent };
    if let Some(stated) = expected.header {
        return certain(stated);
    }
    if let Some(names) = &expected.names {
        let keys: BTreeSet<_> = names.iter().map(|name| name_key(name)).collect();
        let known: BTreeSet<_> =
            first.filled().map(name_key).filter(|key| keys.contains(key)).collect();
        if known.len() == keys.len() && !known.is_empty()
            || 2 * known.iter().filter(|key| !is_number(key)).count() > first.len()
        {
            return Header::Present;
        }
    }
    let spelling = Spelling::default();
    let says_something = |cell: &&str| !spelling.is_missing(cell) && !is_placeholder(cell);
    // The cells of `first` that are text above numbers or dates, text that occurs again, other
    // text, and numbers or dates.
    let (mut titles, mut repeated, mut new, mut typed) = (0, 0, 0, 0);
    for (column, cell) in first.cells().enumerate().filter(|(_, cell)| says_something(cell)) {
        let below = || body.iter().map(|row| row.cell(column)).filter(says_something);
        let is_mostly = |test: fn(&str) -> bool| {
            2 * below().filter(|cell| test(cell)).count() > below().count()
        };
        // Dates name the columns of a table with one for each day.
        if is_number(cell) || is_date_or_time(cell) && !is_mostly(is_number) {
            typed += 1;
        } else if is_mostly(is_typed) {
            titles += 1;
        } else if below().any(|other| other.eq_ignore_ascii_case(cell)) {
            repeated += 1;
        } else {
            new += 1;
        }
    }
    // A model without names could not notice a row that was wrongly taken for a header.
    if expected.names.as_ref().is_some_and(Vec::is_empty) {
        return certain(titles > 0 && typed + repeated == 0);
    }
    let numbers_are_names = could_be_names(first) && !body.iter().any(could_be_names);
    if titles > 0 {
        certain(titles + new > repeated + if numbers_are_names { 0 } else { typed })
    } else if typed == 0 && new > repeated {
        Header::Likely
    } else {
        certain(numbers_are_names && repeated == 0 && typed >= 5 && body.len() >= 10)
    }
}

/// Names can be years, or numbers in even steps: wavelengths, or 0, 1, 2 from a data frame.
fn could_be_names(row: &Row) -> bool {
    let numbers: Option<Vec<i32>> =
        row.cells().filter(|cell| is_typed(cell)).map(|cell| cell.parse().ok()).collect();
    let numbers = numbers.unwrap_or_default();
    let steps: BTreeSet<_> =
        numbers.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect();
    let are_years = numbers.iter().all(|year| (1800..=2100).contains(year));
    steps.first() > Some(&0) && (steps.len() == 1 || are_years)
        || are_years && steps.last().is_some_and(|&step| step < 0)
}
