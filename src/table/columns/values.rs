//! Cells as numbers, dates or times, in a notation that is already settled.
//!
//! A cell's value depends on its own text and on the notation alone. Other cells can only make a
//! table be refused.

use alloc::{string::String, vec, vec::Vec};

use super::{ColumnRows, Kind, Notation};
use crate::error::{Result, TableError};
use crate::table::cells::{Cell, Column};
use crate::table::text::{
    DEFAULT_FIRST_YEAR, DateOrder, DecimalMark, Moment, Numeral, WrittenDate, WrittenTime,
    is_placeholder, yes_or_no,
};

/// What a cell stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// A number, or seconds. It is finite.
    Known(f64),
    /// The index of a category, of a free text, or of a word among numbers.
    Word(usize),
    Missing,
}

impl Value {
    /// In eight bytes: the number itself, or NaN with the rest in its payload.
    pub(super) fn packed(self) -> f64 {
        match self {
            Self::Known(number) => number + 0.0,
            Self::Word(index) => f64::from_bits(f64::NAN.to_bits() + 1 + index as u64),
            Self::Missing => f64::NAN,
        }
    }

    #[inline]
    fn unpacked(packed: f64) -> Self {
        match packed.to_bits().wrapping_sub(f64::NAN.to_bits()) {
            _ if !packed.is_nan() => Self::Known(packed),
            0 => Self::Missing,
            payload => Self::Word(payload as usize - 1),
        }
    }

    pub fn known(self) -> Option<f64> {
        if let Self::Known(number) = self { Some(number) } else { None }
    }
}

/// A value for each row of a column.
pub struct Values<'a> {
    /// With a column, `packed` has a value for each of its words, and its numbers stand for
    /// themselves. That spares a copy of a large table. Otherwise it has one for each row.
    column: Option<&'a Column>,
    packed: Vec<f64>,
    /// For each row, the seconds by which its clock was ahead of UTC. Empty if none was.
    offsets: Vec<i32>,
    /// For each different free text, the hashes of its words.
    texts: Vec<Vec<u32>>,
}

impl Values<'_> {
    pub(super) fn of_rows(packed: Vec<f64>) -> Self {
        Self::of_texts(packed, Vec::new())
    }

    pub(super) fn of_texts(packed: Vec<f64>, texts: Vec<Vec<u32>>) -> Self {
        Self { column: None, packed, offsets: Vec::new(), texts }
    }

    /// The hashes of the words in a row of free text.
    pub fn words(&self, row: usize) -> &[u32] {
        if let Value::Word(text) = self.get(row) { &self.texts[text] } else { &[] }
    }

    /// The same for two rows exactly if their values are.
    #[inline]
    pub fn identity(&self, row: usize) -> u64 {
        self.get(row).packed().to_bits()
    }

    #[inline]
    pub fn get(&self, row: usize) -> Value {
        match self.column.map(|column| column.cell(row)) {
            None => Value::unpacked(self.packed[row]),
            Some(Cell::Word(word)) => Value::unpacked(self.packed[word]),
            Some(Cell::Number(number)) => Value::Known(number),
            Some(Cell::Decimal(decimal)) => Value::Known(decimal.face_value()),
        }
    }

    #[inline]
    pub fn offset(&self, row: usize) -> f64 {
        self.offsets.get(row).copied().unwrap_or(0).into()
    }
}

/// How one cell fares under a notation. The rival of a decimal mark or a date order is the other one.
#[derive(Clone, Copy)]
pub(super) enum Reading {
    /// The rival would not read it, or would agree.
    Sure(Value, i32),
    /// The rival would give another value.
    Ambiguous(Value, i32),
    /// Only the rival reads it.
    Contrary(Value, i32),
    /// The two differ, and the notation names neither.
    Undecided,
    Stray,
}

impl Reading {
    /// From the values by the notation's own choice and by its rival. A choice that was `stated` has no rival.
    fn of(own: Option<Moment>, rival: Option<Moment>, is_settled: bool, is_stated: bool) -> Self {
        let known = |moment: Moment| Value::Known(moment.instant);
        match (own, rival.filter(|_| !is_stated)) {
            (Some(own), Some(rival)) if own != rival && !is_settled => Self::Undecided,
            (Some(own), Some(rival)) if own != rival => Self::Ambiguous(known(own), own.offset),
            (Some(own), _) => Self::Sure(known(own), own.offset),
            (None, Some(rival)) => Self::Contrary(known(rival), rival.offset),
            (None, None) => Self::Stray,
        }
    }
}

/// The cells of a table that would be misread if it were written with the rival of a notation.
///
/// A contrary cell is read rightly on its own, but it shows that the ambiguous ones may not be.
#[derive(Default)]
pub struct Doubts([Doubt; 5]);

#[derive(Default)]
struct Doubt {
    contrary: Option<(u64, String, String)>,
    ambiguous: Option<String>,
}

impl Doubts {
    pub fn into_errors(self) -> impl Iterator<Item = TableError> {
        self.0.into_iter().enumerate().filter_map(|(choice, doubt)| {
            let ((line, column, text), ambiguous) = doubt.contrary.zip(doubt.ambiguous)?;
            let what = if choice < 2 { "decimal mark" } else { "date order" };
            Some(TableError::MixedNotation { line, column, text, what, ambiguous })
        })
    }
}

impl<'a> ColumnRows<'a> {
    fn mark(&self, notation: &Notation) -> DecimalMark {
        self.table.origin.stated_mark.or(notation.mark).unwrap_or(DecimalMark::Point)
    }

    fn order(&self, notation: &Notation) -> Option<DateOrder> {
        self.table.origin.stated_order.or(notation.order)
    }

    /// The notation's own unit may be any text, so it is taken off first.
    #[inline]
    fn numeral(&self, row: usize, notation: &Notation) -> Option<Numeral> {
        let (Cell::Word(word), Some(unit)) = (self.column().cell(row), &notation.unit) else {
            return self.column().numeral(row);
        };
        let text = self.column().word(word);
        text.strip_suffix(unit)
            .and_then(|bare| Numeral::parse(bare).filter(|bare| bare.unit.is_empty()))
            .or_else(|| Numeral::parse(text))
    }

    fn number(&self, numeral: &Numeral, notation: &Notation) -> Reading {
        let (mark, is_stated) = (self.mark(notation), self.table.origin.stated_mark.is_some());
        let fits =
            |found: &str, own: &Option<String>| found.is_empty() || own.as_deref() == Some(found);
        // After a unit, which may itself be a currency's code, another code is not expected.
        let expects_currency = notation.currency.is_some()
            || notation.unit.is_some() && numeral.currency.ends_with(char::is_alphabetic);
        let is_zero = numeral.values.contains(&Some(0.0));
        if !fits(&numeral.unit, &notation.unit)
            || expects_currency && !fits(&numeral.currency, &notation.currency)
            || notation.percent.is_some_and(|percent| percent != numeral.is_percent && !is_zero)
        {
            return Reading::Stray;
        }
        let [own, rival] = [mark as usize, 1 - mark as usize]
            .map(|mark| numeral.values[mark].map(|instant| Moment { instant, offset: 0 }));
        Reading::of(own, rival, notation.mark.is_some() || !numeral.has_comma, is_stated)
    }

    fn date(&self, date: &WrittenDate, notation: &Notation) -> Reading {
        let order = self.order(notation);
        let [own, rival] = match order.unwrap_or(DateOrder::DayFirst) {
            DateOrder::DayFirst => [DateOrder::DayFirst, DateOrder::MonthFirst],
            own => [own, DateOrder::DayFirst],
        }
        .map(|order| date.moment(order, notation.first_year.unwrap_or(DEFAULT_FIRST_YEAR)));
        Reading::of(own, rival, order.is_some(), self.table.origin.stated_order.is_some())
    }

    pub(super) fn written_date(&self, row: usize, is_expected: bool) -> Option<WrittenDate> {
        match self.column().cell(row) {
            Cell::Word(word) => WrittenDate::parse(self.column().word(word), is_expected),
            Cell::Number(number) => is_expected.then(|| WrittenDate::of_number(number))?,
            Cell::Decimal(decimal) => {
                is_expected.then(|| WrittenDate::of_number(decimal.face_value()))?
            }
        }
    }

    /// A cell as a value of `kind`, without regard to words and missing cells.
    pub(super) fn reading(&self, row: usize, kind: Kind, notation: &Notation) -> Reading {
        let reading = match kind {
            Kind::Date => self.written_date(row, true).map(|date| self.date(&date, notation)),
            Kind::Time => WrittenTime::parse(&self.column().text(row)).map(|time| {
                let unit = if notation.minutes_first && time.has_two_fields { 60.0 } else { 1.0 };
                Reading::Sure(Value::Known(time.seconds / unit), 0)
            }),
            _ => self.numeral(row, notation).map(|numeral| self.number(&numeral, notation)),
        };
        reading.unwrap_or(Reading::Stray)
    }

    /// The numbers that mark a missing cell, such as -999.
    pub(super) fn gaps(&self) -> Vec<f64> {
        let numerals = self.spelling.missing.iter().filter_map(|gap| Numeral::parse(gap));
        numerals.filter_map(|numeral| numeral.values[0].or(numeral.values[1])).collect()
    }

    /// The cells as values of `kind`, which is a number, a date or a time.
    pub fn quantities(
        &self,
        kind: Kind,
        notation: &Notation,
        doubts: &mut Doubts,
    ) -> Result<Values<'a>, TableError> {
        let (column, gaps) = (self.column(), self.gaps());
        let read = |row: usize| {
            let word = if let Cell::Word(word) = column.cell(row) {
                Some(column.word(word))
            } else {
                None
            };
            let reading = if word.is_some_and(|word| self.spelling.is_missing(word)) {
                Reading::Sure(Value::Missing, 0)
            } else {
                self.reading(row, kind, notation)
            };
            let Reading::Stray = reading else { return reading };
            let text = column.text(row);
            let key = self.spelling.key(&text);
            let value = match (notation.words.iter().position(|word| *word == key), yes_or_no(&key))
            {
                (Some(index), _) => Value::Word(index),
                (None, Some(is_yes)) if notation.yes_no => Value::Known(u8::from(is_yes).into()),
                (None, _) if is_placeholder(&text) || self.spelling.is_missing(&text) => {
                    Value::Missing
                }
                (None, _) => return Reading::Stray,
            };
            Reading::Sure(value, 0)
        };
        let doubt = match kind {
            Kind::Date => &mut doubts.0[2 + self.order(notation).map_or(0, |order| order as usize)],
            _ => &mut doubts.0[self.mark(notation) as usize],
        };
        let mut of_word = vec![None; column.word_count()];
        let (mut values, mut has_face_values) =
            (Values::of_rows(vec![f64::NAN; column.len()]), true);
        for &row in self.rows {
            let (reading, face_value) = match column.cell(row) {
                Cell::Word(word) => (*of_word[word].get_or_insert_with(|| read(row)), None),
                Cell::Number(number) => (read(row), Some(number)),
                Cell::Decimal(decimal) => (read(row), Some(decimal.face_value())),
            };
            match reading {
                Reading::Ambiguous(..) => {
                    _ = doubt.ambiguous.get_or_insert_with(|| column.text(row).into())
                }
                Reading::Contrary(..) => _ = doubt.contrary.get_or_insert_with(|| self.place(row)),
                _ => {}
            }
            let (value, offset) =
                reading.value(&gaps).ok_or_else(|| self.refusal(row, kind, notation, reading))?;
            has_face_values &= face_value.is_none_or(|number| value == Value::Known(number));
            values.packed[row] = value.packed();
            if offset != 0 && notation.own_clock {
                values.offsets.resize(column.len(), 0);
                values.offsets[row] = offset;
            }
        }
        if has_face_values && 2 * of_word.len() < column.len() {
            let packed = |reading: Option<Reading>| {
                reading
                    .and_then(|reading| reading.value(&gaps))
                    .map_or(f64::NAN, |(value, _)| value.packed())
            };
            (values.column, values.packed) =
                (Some(column), of_word.into_iter().map(packed).collect());
        }
        Ok(values)
    }

    pub(super) fn refusal(
        &self,
        row: usize,
        kind: Kind,
        notation: &Notation,
        reading: Reading,
    ) -> TableError {
        let (line, column, text) = self.place(row);
        let expected = match (kind, notation.unit.as_ref().or(notation.currency.as_ref())) {
            (Kind::Date, _) => "date".into(),
            (Kind::Time, _) => "time".into(),
            _ if notation.percent == Some(true) => "number with a per cent sign".into(),
            (_, Some(unit)) => alloc::format!("number in {unit:?}"),
            (_, None) => "number".into(),
        };
        match (reading, kind) {
            (Reading::Undecided, Kind::Date) => TableError::AmbiguousDate { line, column, text },
            (Reading::Undecided, _) => TableError::AmbiguousNumber { line, column, text },
            _ => TableError::Stray { line, column, expected, text },
        }
    }
}

impl Reading {
    /// The value and the clock's offset, unless the cell is refused.
    #[inline]
    fn value(self, gaps: &[f64]) -> Option<(Value, i32)> {
        let (Self::Sure(value, offset)
        | Self::Ambiguous(value, offset)
        | Self::Contrary(value, offset)) = self
        else {
            return None;
        };
        Some((
            if value.known().is_some_and(|number| gaps.contains(&number)) {
                Value::Missing
            } else {
                value
            },
            offset,
        ))
    }
}
