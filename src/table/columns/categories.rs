//! Cells as categories, which keep their spelling.

use alloc::{
    format,
    string::{String, ToString},
    vec,
    vec::Vec,
};
use std::collections::HashMap;

use indexmap::IndexMap;

use super::values::{Value, Values};
use super::{ColumnRows, Notation};
use crate::table::text::{Numeral, is_placeholder, yes_or_no};

/// One category of a column.
pub struct Level {
    pub count: usize,
    /// Each way in which it is written, the commonest first.
    pub spellings: Vec<String>,
}

impl<'a> ColumnRows<'a> {
    /// What stands for all spellings of a category.
    fn key(&self, text: &str, notation: &Notation) -> String {
        let key = self.spelling.key(text);
        // Long codes would lose their last digits.
        let number = |mark| {
            let numeral = Numeral::parse(text).filter(|numeral| numeral.unit.is_empty())?;
            numeral
                .value(mark)
                .or(numeral.values[0])
                .or(numeral.values[1])
                .filter(|number| number.abs() < 1e15)
        };
        match (yes_or_no(&key).filter(|_| notation.yes_no), notation.mark.and_then(number)) {
            (Some(is_yes), _) => if is_yes { "yes" } else { "no" }.into(),
            (None, Some(number)) => (number + 0.0).to_string(),
            (None, None) => key,
        }
    }

    /// The categories by their keys, the commonest first. The order does not depend on the rows' order.
    pub fn levels(&self, notation: &Notation) -> IndexMap<String, Level> {
        let texts = self
            .tally()
            .into_iter()
            .map(|(row, count)| (usize::MAX - count, self.column().text(row)));
        let mut texts: Vec<_> = texts.filter(|(_, text)| !self.spelling.is_missing(text)).collect();
        texts.sort_unstable();
        let mut levels = IndexMap::new();
        for (rank, text) in texts {
            let level = levels
                .entry(self.key(&text, notation))
                .or_insert(Level { count: 0, spellings: Vec::with_capacity(1) });
            level.count += usize::MAX - rank;
            level.spellings.push(text.into());
        }
        levels.sort_unstable_by(|one, first, other, second| {
            (second.count, one).cmp(&(first.count, other))
        });
        levels
    }

    /// The cells as indices into the `labels` of a classifier.
    pub fn classes(&self, labels: &[String]) -> Values<'a> {
        let keys = |notation| Vec::from_iter(labels.iter().map(|label| self.key(label, notation)));
        let plain = Notation::default();
        let answers = Notation { yes_no: true, ..Notation::default() };
        let is_question = are_yes_and_no(keys(&plain).iter().map(String::as_str));
        let notation = if is_question { &answers } else { &plain };
        self.categories(&keys(notation), notation)
    }

    /// The cells as indices into `keys`. Any other category gets the index past the last.
    pub fn categories(&self, keys: &[String], notation: &Notation) -> Values<'a> {
        let indices: HashMap<&str, usize> = keys.iter().map(String::as_str).zip(0..).collect();
        let value = |text: &str| {
            let key = self.key(text, notation);
            // A data frame adds `.0` to whole numbers when their column has a gap.
            let respelt =
                || key.strip_suffix(".0").map_or_else(|| format!("{key}.0"), String::from);
            let index = indices.get(&*key).or_else(|| indices.get(&*respelt()));
            if self.spelling.is_missing(text) {
                Value::Missing
            } else {
                Value::Word(index.copied().unwrap_or(keys.len()))
            }
        };
        let (column, mut known) = (self.column(), HashMap::new());
        let mut values = vec![Value::Missing.packed(); column.len()];
        for &row in self.rows {
            values[row] = *known
                .entry(column.identity(row))
                .or_insert_with(|| value(&column.text(row)).packed());
        }
        Values::of_rows(values)
    }
}

/// Whether `keys` answer a question with yes or no, beside at most one other answer.
pub(super) fn are_yes_and_no<'k>(keys: impl Iterator<Item = &'k str>) -> bool {
    let keys: Vec<_> = keys.filter(|key| !is_placeholder(key)).take(16).collect();
    let has = |wanted: &str| keys.iter().any(|key| key.eq_ignore_ascii_case(wanted));
    let count = |answer| keys.iter().filter(|key| yes_or_no(key) == answer).count();
    // Alone, `T` and `F` are more often initials.
    count(Some(true)) > 0 && count(Some(false)) > 0 && count(None) <= 1 && has("t") == has("f")
}
