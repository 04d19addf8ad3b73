//! What a column holds, and its cells as values of that kind.

use alloc::{
    borrow::Cow,
    string::{String, ToString},
    vec,
    vec::Vec,
};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::columns::{Cell, Column};
use super::dates::is_date;
use super::numbers::{is_number, shared_unit, without_unit};
use super::text::{Spelling, name_key};
use super::{DateOrder, DecimalMark, Table, TableError};
use crate::Result;

/// From this share of numbers or dates on, any other cell is a mistake.
const TYPED_SHARE: f64 = 0.95;
/// Among fewer cells than this, all can differ by chance.
const MIN_IDENTIFIERS: usize = 20;
const IDENTIFIER_NAMES: [&str; 10] =
    ["id", "key", "index", "idx", "no", "#", "row", "rownames", "rownumber", "unnamed:0"];

/// What a column is read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A quantity.
    Number,
    /// One of a set of values, which have no order.
    Category,
    /// A date, with or without a time of day.
    Date,
}

/// How numbers and dates are written, as far as that is known.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Notation {
    pub mark: Option<DecimalMark>,
    pub order: Option<DateOrder>,
    /// What may follow each number.
    pub unit: Option<String>,
}

/// Of two readings, the one that more cells need. Each vote says which of them fit a cell.
pub(super) fn majority<T: Copy>(
    votes: impl Iterator<Item = [bool; 2]>,
    readings: [T; 2],
) -> Option<T> {
    let leads = votes.map(|[first, second]| i64::from(first) - i64::from(second));
    leads
        .filter(|&lead| lead != 0)
        .reduce(|sum, lead| sum + lead)
        .map(|lead| readings[usize::from(lead < 0)])
}

/// A column with a value for each row: a number, a time in seconds, or the index of a category.
pub(super) struct Values<'a> {
    column: Cow<'a, Column>,
    of_word: Vec<f64>,
    /// Numbers that mark a missing cell, such as -999.
    gaps: Vec<f64>,
}

impl Values<'_> {
    /// NaN if the cell is missing.
    #[inline]
    pub fn get(&self, row: usize) -> f64 {
        let value = match self.column.cell(row) {
            Cell::Number(number) => number,
            Cell::Word(word) => self.of_word[word],
        };
        if self.gaps.contains(&value) { f64::NAN } else { value }
    }

    /// The values in `rows` that are not missing.
    pub fn known(&self, rows: &[usize]) -> impl Iterator<Item = f64> {
        rows.iter().map(|&row| self.get(row)).filter(|value| !value.is_nan())
    }
}

/// One category of a column.
pub(super) struct Level {
    pub count: usize,
    /// Each way in which it is written, the commonest first.
    pub spellings: Vec<String>,
}

/// Some rows of one column.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub table: &'a Table,
    pub index: usize,
    pub rows: &'a [usize],
    pub spelling: &'a Spelling,
}

impl<'a> Source<'a> {
    fn column(&self) -> &'a Column {
        &self.table.columns[self.index]
    }

    /// The words of `column` that are in the rows and not missing, each with its count.
    fn tally<'c>(&self, column: &'c Column) -> Vec<(&'c str, usize)> {
        let mut counts = vec![0; column.words().len()];
        for &row in self.rows {
            if let Cell::Word(word) = column.cell(row) {
                counts[word] += 1;
            }
        }
        column
            .words()
            .zip(counts)
            .filter(|&(word, count)| count > 0 && !self.spelling.is_missing(word))
            .collect()
    }

    /// The kind that the cells suggest, and how many of them are numbers.
    pub fn kind(&self) -> (Kind, usize) {
        let words = self.tally(self.column());
        let stored = self
            .rows
            .iter()
            .filter(|&&row| matches!(self.column().cell(row), Cell::Number(_)))
            .count();
        let present = stored + words.iter().map(|(_, count)| count).sum::<usize>();
        let allowed = present - (TYPED_SHARE * present as f64).ceil() as usize;
        let unit = self.unit();
        let not_numbers: usize = words
            .iter()
            .filter(|(word, _)| !is_number(without_unit(word, unit)))
            .map(|(_, count)| count)
            .sum();
        // Trying formats is slow, so this stops as soon as the answer is known.
        let are_dates = || {
            words
                .iter()
                .filter(|(word, _)| !is_date(word))
                .try_fold(stored, |sum, (_, count)| Some(sum + count).filter(|&sum| sum <= allowed))
                .is_some_and(|sum| sum <= allowed)
        };
        let kind = match not_numbers <= allowed {
            true => Kind::Number,
            false if are_dates() => Kind::Date,
            false => Kind::Category,
        };
        (kind, present - not_numbers)
    }

    fn unit(&self) -> Option<&'a str> {
        let column = self.column();
        let words: Vec<_> =
            column.first_words().filter(|word| !self.spelling.is_missing(word)).collect();
        shared_unit(&words).filter(|_| column.mark.is_none())
    }

    /// The notation that was stated, or else that the cells show, or else that a model has
    /// `learned`. A model's unit stays, so that a number in another is refused.
    pub fn notation(&self, kind: Kind, learned: Option<&Notation>) -> Notation {
        let (column, stated) = (self.column(), &self.table.stated);
        if kind == Kind::Date {
            let order = stated
                .order
                .or_else(|| DateOrder::shown_by(column.words()))
                .or_else(|| learned?.order);
            return Notation { order, ..Notation::default() };
        }
        let unit = learned.map_or_else(|| self.unit(), |learned| learned.unit.as_deref());
        let shown = || DecimalMark::shown_by(column.words().map(|word| without_unit(word, unit)));
        let mark =
            stated.mark.or(column.mark).or_else(shown).or_else(|| match self.table.marks[..] {
                [] => learned?.mark,
                [mark] => Some(mark),
                _ => None,
            });
        Notation { mark, order: None, unit: unit.map(String::from) }
    }

    /// The cells as numbers. With no known mark, `1,234` is refused, and so is `1.234` in a file
    /// that mixes marks.
    pub fn numbers(&self, notation: &Notation) -> Result<Values<'a>> {
        let mark = notation.mark.unwrap_or(DecimalMark::Point);
        let unit = notation.unit.as_deref();
        let doubtful: &[char] = if self.table.marks.len() > 1 { &[',', '.'] } else { &[','] };
        let is_ambiguous = |word: &str| {
            notation.mark.is_none()
                && word.contains(doubtful)
                && is_number(without_unit(word, unit))
        };
        let mut values =
            self.parse(|word| mark.parse(without_unit(word, unit)).filter(|_| !is_ambiguous(word)));
        values.gaps = self.spelling.missing.iter().filter_map(|gap| mark.parse(gap)).collect();
        match self.first_where(|row| values.get(row).is_infinite()) {
            Some((line, column, text)) if is_ambiguous(&text) => {
                Err(TableError::AmbiguousNumber { line, column, text }.into())
            }
            Some((line, column, text)) => {
                Err(TableError::Stray { line, column, expected: "number", text }.into())
            }
            None => Ok(values),
        }
    }

    /// The cells as seconds since 1970.
    pub fn dates(&self, notation: &Notation) -> Result<Values<'a>> {
        let values = self.parse(|word| match notation.order {
            Some(order) => order.parse(word),
            None => DateOrder::DayFirst
                .parse(word)
                .filter(|&date| DateOrder::MonthFirst.parse(word) == Some(date)),
        });
        match self.first_where(|row| {
            values.get(row).is_infinite() || matches!(self.column().cell(row), Cell::Number(_))
        }) {
            Some((line, column, text)) if notation.order.is_none() && is_date(&text) => {
                Err(TableError::AmbiguousDate { line, column, text }.into())
            }
            Some((line, column, text)) => {
                Err(TableError::Stray { line, column, expected: "date", text }.into())
            }
            None => Ok(values),
        }
    }

    /// A word that `parse` refuses gets an infinite value.
    fn parse(&self, parse: impl Fn(&str) -> Option<f64>) -> Values<'a> {
        let value = |word| {
            if self.spelling.is_missing(word) {
                f64::NAN
            } else {
                parse(word).unwrap_or(f64::INFINITY)
            }
        };
        Values {
            column: Cow::Borrowed(self.column()),
            of_word: self.column().words().map(value).collect(),
            gaps: Vec::new(),
        }
    }

    /// The line, the column's name and the text of the first such cell.
    fn first_where(&self, is_wanted: impl Fn(usize) -> bool) -> Option<(u64, String, String)> {
        let &row = self.rows.iter().find(|&&row| is_wanted(row))?;
        Some((self.table.lines[row], self.table.name(self.index), self.column().text(row).into()))
    }

    /// What stands for a category. In a column of numbers, with their `mark`, 1.0 is the same as 1.
    fn key(&self, word: &str, mark: Option<DecimalMark>) -> String {
        // Long codes would lose their last digits.
        let number = mark.and_then(|mark| mark.parse(word)).filter(|number| number.abs() < 1e15);
        number.map_or_else(|| self.spelling.key(word), |number| (number + 0.0).to_string())
    }

    /// The mark to compare the cells with, if all are numbers.
    pub fn category_mark(&self) -> Option<DecimalMark> {
        let mark = self.notation(Kind::Number, None).mark.unwrap_or(DecimalMark::Point);
        self.tally(self.column()).iter().all(|(word, _)| mark.parse(word).is_some()).then_some(mark)
    }

    /// The categories by their keys, the commonest first. The order does not depend on the rows' order.
    pub fn levels(&self, mark: Option<DecimalMark>) -> IndexMap<String, Level> {
        let column = self.column().spelled();
        let mut words = self.tally(&column);
        words.sort_unstable_by_key(|&(word, count)| (usize::MAX - count, word));
        let mut levels = IndexMap::new();
        for (word, count) in words {
            let level = levels
                .entry(self.key(word, mark))
                .or_insert(Level { count: 0, spellings: Vec::with_capacity(1) });
            level.count += count;
            level.spellings.push(word.into());
        }
        levels.sort_unstable_by(|one, first, other, second| {
            (second.count, one).cmp(&(first.count, other))
        });
        levels
    }

    /// The cells as indices into `keys`. Any other category gets the index past the last.
    pub fn categories(&self, keys: &[String], mark: Option<DecimalMark>) -> Values<'a> {
        let column = self.column().spelled();
        let indices: IndexMap<&str, usize> = keys.iter().map(String::as_str).zip(0..).collect();
        let value = |word| match self.spelling.is_missing(word) {
            true => f64::NAN,
            false => indices.get(&*self.key(word, mark)).map_or(keys.len(), |&index| index) as f64,
        };
        let of_word = column.words().map(value).collect();
        Values { column, of_word, gaps: Vec::new() }
    }

    /// Whether the column has a name such as "index", "order_id" or "PassengerId".
    fn is_named_identifier(&self) -> bool {
        let name = &self.column().name;
        let is_suffix = |suffix, before: fn(char) -> bool| {
            name.strip_suffix(suffix).is_some_and(|rest: &str| rest.ends_with(before))
        };
        IDENTIFIER_NAMES.contains(&&*name_key(name))
            || ["id", "Id", "ID", "key", "uuid"]
                .into_iter()
                .any(|suffix| is_suffix(suffix, |sign| !sign.is_alphabetic()))
            || ["Id", "ID"].into_iter().any(|suffix| is_suffix(suffix, char::is_lowercase))
    }

    /// Whether categories name rows, and so say nothing about new ones.
    pub fn are_identifiers(&self, levels: &IndexMap<String, Level>) -> bool {
        let present: usize = levels.values().map(|level| level.count).sum();
        let share = if self.is_named_identifier() { 0.5 } else { 0.9 };
        present >= MIN_IDENTIFIERS && levels.len() as f64 > share * present as f64
    }

    /// Whether `sorted` numbers name rows: they are whole and differ, and the name says so or, in
    /// a first column with no name, they count the rows. A price can be all different too.
    pub fn are_row_numbers(&self, sorted: &[f64]) -> bool {
        let distinct = sorted.chunk_by(|one, other| one == other).count();
        let counts_rows = || {
            self.index == 0
                && self.column().name.is_empty()
                && self.table.columns.len() > 2
                && distinct == sorted.len()
                && sorted[distinct - 1] - sorted[0] < 2.0 * distinct as f64
        };
        sorted.len() >= MIN_IDENTIFIERS
            && sorted.iter().all(|value| value.fract() == 0.0)
            && 10 * distinct > 9 * sorted.len()
            && (self.is_named_identifier() || counts_rows())
    }
}
