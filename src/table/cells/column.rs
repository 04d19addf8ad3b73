//! The cells of one column, in eight bytes each. Every cell keeps its exact text.

use alloc::{
    borrow::Cow,
    format,
    string::{String, ToString},
    vec::Vec,
};
use core::hash::BuildHasher;
use std::hash::RandomState;

use hashbrown::HashTable;

use crate::table::text::Numeral;

/// The most digits after the mark of a [`Decimal`]. Higher powers of ten are not exact.
const MAX_PLACES: usize = 22;
const POWERS: [f64; MAX_PLACES + 1] = {
    let (mut powers, mut index) = ([1.0; MAX_PLACES + 1], 1);
    while index <= MAX_PLACES {
        (powers[index], index) = (10.0 * powers[index - 1], index + 1);
    }
    powers
};

/// A number such as `-12.50`, with no other sign, no leading zero and up to 17 digits. From the top,
/// its bits are: the sign, whether the mark is a comma, five for the places, and the digits.
#[derive(Clone, Copy)]
pub struct Decimal(u64);

const DIGIT_BITS: u32 = 57;
/// More places than a decimal has, so it marks the index of a word.
const WORD: u64 = 31 << DIGIT_BITS;

impl Decimal {
    fn parse(text: &str) -> Option<Self> {
        let (is_negative, text) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
        let (mut digits, mut mark) = (0, None);
        for (at, byte) in text.bytes().enumerate() {
            match byte {
                b'0'..=b'9' if digits < 10_u64.pow(16) => {
                    digits = 10 * digits + u64::from(byte - b'0')
                }
                b'.' | b',' if mark.is_none() => mark = Some((at, byte == b',')),
                _ => return None,
            }
        }
        let (whole, is_comma) = mark.unwrap_or((text.len(), false));
        let places = text.len().saturating_sub(whole + 1);
        let is_plain = (whole == 1 || whole > 1 && !text.starts_with('0'))
            && places <= MAX_PLACES
            && (places > 0) == mark.is_some();
        is_plain.then(|| {
            Self(
                u64::from(is_negative) << 63
                    | u64::from(is_comma) << 62
                    | (places as u64) << DIGIT_BITS
                    | digits,
            )
        })
    }

    fn parts(self) -> (f64, bool, usize, u64) {
        let sign = if self.0 >> 63 == 1 { -1.0 } else { 1.0 };
        (
            sign,
            self.0 >> 62 & 1 == 1,
            (self.0 >> DIGIT_BITS & 31) as usize,
            self.0 & ((1 << DIGIT_BITS) - 1),
        )
    }

    /// Its value, if its mark is a decimal one.
    #[inline]
    pub fn face_value(self) -> f64 {
        let (sign, _, places, digits) = self.parts();
        sign * digits as f64 / POWERS[places]
    }

    #[inline]
    pub fn numeral(self) -> Numeral {
        let ((sign, has_comma, places, digits), face) = (self.parts(), Some(self.face_value()));
        let grouped = match places {
            0 => face,
            _ => {
                (places == 3 && (1000..1_000_000).contains(&digits)).then_some(sign * digits as f64)
            }
        };
        Numeral {
            values: if has_comma { [grouped, face] } else { [face, grouped] },
            has_comma,
            ..Numeral::default()
        }
    }

    fn text(self) -> String {
        let (sign, is_comma, places, digits) = self.parts();
        let mut text =
            format!("{}{digits:0width$}", if sign < 0.0 { "-" } else { "" }, width = places + 1);
        if places > 0 {
            text.insert(text.len() - places, if is_comma { ',' } else { '.' });
        }
        text
    }
}

/// A cell's content.
#[derive(Clone, Copy)]
pub enum Cell {
    /// A finite number that was given in memory.
    Number(f64),
    Decimal(Decimal),
    /// The index of any other text among the column's words.
    Word(usize),
}

/// One column, in which each different word is stored once.
#[derive(Clone, Default)]
pub struct Column {
    /// Empty if it has none.
    pub name: String,
    /// Whether the cells are the bits of numbers, with NaN for the one word, which is empty.
    holds_numbers: bool,
    cells: Vec<u64>,
    /// The words one after another, and where each ends.
    letters: String,
    ends: Vec<usize>,
}

impl Column {
    pub fn of_numbers(name: &str, numbers: impl Iterator<Item = f64>) -> Self {
        // Adding zero turns minus zero into zero.
        let cells = numbers
            .map(|number| if number.is_nan() { f64::NAN } else { number + 0.0 }.to_bits())
            .collect();
        Self {
            name: name.trim().into(),
            holds_numbers: true,
            cells,
            ends: [0].into(),
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    #[inline]
    pub fn cell(&self, row: usize) -> Cell {
        match self.cells[row] {
            bits if self.holds_numbers => Some(f64::from_bits(bits))
                .filter(|number| !number.is_nan())
                .map_or(Cell::Word(0), Cell::Number),
            bits if bits & WORD == WORD => Cell::Word((bits ^ WORD) as usize),
            bits => Cell::Decimal(Decimal(bits)),
        }
    }

    /// The same for two cells exactly if their texts are.
    #[inline]
    pub fn identity(&self, row: usize) -> u64 {
        self.cells[row]
    }

    pub fn text(&self, row: usize) -> Cow<'_, str> {
        match self.cell(row) {
            Cell::Number(number) => number.to_string().into(),
            Cell::Decimal(decimal) => decimal.text().into(),
            Cell::Word(word) => self.word(word).into(),
        }
    }

    /// The cell as a number, if it is one.
    #[inline]
    pub fn numeral(&self, row: usize) -> Option<Numeral> {
        match self.cell(row) {
            Cell::Number(number) => {
                Some(Numeral { values: [Some(number); 2], ..Numeral::default() })
            }
            Cell::Decimal(decimal) => Some(decimal.numeral()),
            Cell::Word(word) => Numeral::parse(self.word(word)),
        }
    }

    pub fn word_count(&self) -> usize {
        self.ends.len()
    }

    pub fn word(&self, index: usize) -> &str {
        &self.letters[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    pub fn is_blank(&self) -> bool {
        (0..self.len())
            .all(|row| matches!(self.cell(row), Cell::Word(word) if self.word(word).is_empty()))
    }
}

/// A column of texts, while it grows.
pub struct ColumnBuilder {
    column: Column,
    words: HashTable<usize>,
    hasher: RandomState,
}

impl ColumnBuilder {
    pub fn new(name: &str) -> Self {
        let column = Column { name: name.trim().into(), ..Column::default() };
        Self { column, words: HashTable::new(), hasher: RandomState::new() }
    }

    pub fn push(&mut self, text: &str) {
        let cell = Decimal::parse(text)
            .map_or_else(|| WORD | self.intern(text) as u64, |decimal| decimal.0);
        // Thousands of columns grow at once, so doubling would leave too much unused.
        let cells = &mut self.column.cells;
        if cells.len() == cells.capacity() {
            cells.reserve_exact(16 + cells.len() / 4);
        }
        cells.push(cell);
    }

    fn intern(&mut self, text: &str) -> usize {
        let (count, Self { column, words, hasher }) = (self.column.word_count(), self);
        let entry = words.entry(
            hasher.hash_one(text),
            |&word| column.word(word) == text,
            |&word| hasher.hash_one(column.word(word)),
        );
        let word = *entry.or_insert(count).get();
        if word == count {
            column.letters.push_str(text);
            column.ends.push(column.letters.len());
        }
        word
    }

    pub fn finish(self) -> Column {
        let mut column = self.column;
        column.cells.shrink_to_fit();
        column.letters.shrink_to_fit();
        column.ends.shrink_to_fit();
        column
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn any_text_comes_back_as_it_was_and_is_the_number_that_it_spells() {
        let mut rng = StdRng::seed_from_u64(0);
        let mut sign = || char::from(b"0000123456789999.,-"[rng.random_range(0..19)]);
        let texts: Vec<String> =
            (0..20_000).map(|len| (0..len % 26).map(|_| sign()).collect()).collect();
        let mut builder = ColumnBuilder::new("");
        texts.iter().for_each(|text| builder.push(text));
        let column = builder.finish();
        for (row, text) in texts.iter().enumerate() {
            assert_eq!(column.text(row), *text);
            let values = |numeral: Option<Numeral>| {
                numeral.map(|numeral| numeral.values.map(|value| value.map(|value| value as f32)))
            };
            assert_eq!(values(column.numeral(row)), values(Numeral::parse(text)), "{text}");
        }
    }
}
