//! The notation that the cells of a training column show.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec::Vec,
};

use super::{ColumnRows, Kind, Notation};
use crate::error::TableError;
use crate::table::cells::{Cell, Table};
use crate::table::text::{
    DEFAULT_FIRST_YEAR, DateOrder, DecimalMark, Numeral, WrittenDate, WrittenTime,
};

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const ORDERS: [DateOrder; 3] = [DateOrder::DayFirst, DateOrder::MonthFirst, DateOrder::YearFirst];
/// The latest year that two digits in a training column can mean, unless years around it say otherwise.
const LATEST_YEAR: i16 = 2045;
/// The rows of each column that the hints come from.
const HINT_ROWS: usize = 500;

/// The different texts of a column that are not missing, each as a row that has it and its count.
pub(super) struct Sample {
    pub texts: Vec<(usize, usize)>,
}

impl Sample {
    pub fn cells(&self) -> usize {
        self.texts.iter().map(|(_, count)| count).sum()
    }
}

/// Which decimal marks and date orders the columns of a training table show, for those that show none.
#[derive(Clone, Copy, Default)]
pub struct Hints {
    marks: [bool; 2],
    orders: [bool; 3],
}

impl Hints {
    pub fn of(table: &Table) -> Self {
        let (mut hints, rows) = (Self::default(), || {
            (0..table.rows()).step_by(table.rows().div_ceil(HINT_ROWS).max(1))
        });
        for column in &table.columns {
            let words = || {
                rows().filter_map(|row| {
                    if let Cell::Word(word) = column.cell(row) {
                        Some(column.word(word))
                    } else {
                        None
                    }
                })
            };
            let numerals: Vec<_> = rows().filter_map(|row| column.numeral(row)).collect();
            if numerals.len() >= words().filter(|word| !word.is_empty()).count() / 2 {
                shown_mark(numerals.iter()).inspect(|&mark| hints.marks[mark as usize] = true);
            }
            let dates: Vec<_> =
                words().filter_map(|word| WrittenDate::parse(word, false)).collect();
            shown_order(&dates).inspect(|&order| hints.orders[order as usize] = true);
        }
        hints
    }
}

/// The one of `choices` that is `shown`, if there is just one.
fn only<C: Copy, const N: usize>(choices: [C; N], shown: [bool; N]) -> Option<C> {
    let mut shown = choices.into_iter().zip(shown).filter(|(_, is_shown)| *is_shown);
    shown.next().filter(|_| shown.next().is_none()).map(|(choice, _)| choice)
}

/// The mark of most numerals that have a value with one mark only, if there are any.
fn shown_mark(numerals: impl Iterator<Item: core::borrow::Borrow<Numeral>>) -> Option<DecimalMark> {
    let leads = numerals.map(|numeral| {
        core::borrow::Borrow::borrow(&numeral).values.map(|value| i64::from(value.is_some()))
    });
    let lead = leads
        .map(|[point, comma]| point - comma)
        .filter(|&lead| lead != 0)
        .reduce(|sum, lead| sum + lead)?;
    Some(MARKS[usize::from(lead < 0)])
}

/// The order that reads more of the dates than the others do, if there is one.
fn shown_order(dates: &[WrittenDate]) -> Option<DateOrder> {
    let open = || dates.iter().filter(|date| date.is_open);
    let [day, month, year] = ORDERS
        .map(|order| open().filter(|date| date.date(order, DEFAULT_FIRST_YEAR).is_some()).count());
    let [first, second, third] =
        [0, 1, 2].map(|field| open().map(|date| date.fields[field]).collect::<BTreeSet<_>>());
    // Nearly any date also reads with its year first, so that needs few years and many days.
    let has_year_first = first.len() <= 4 && third.len() >= 20;
    // The first of each month is likelier than the first twelve days of each January.
    let is_monthly = |days: &BTreeSet<_>, months: &BTreeSet<_>| {
        days.iter().eq(&[1]) && months.len() >= 4 && third.len() >= 2
    };
    match () {
        () if year > day.max(month) || year == day.max(month) && has_year_first => {
            Some(DateOrder::YearFirst)
        }
        () if day > month || day == month && is_monthly(&first, &second) => {
            Some(DateOrder::DayFirst)
        }
        () if month > day || is_monthly(&second, &first) => Some(DateOrder::MonthFirst),
        () => None,
    }
}

/// The start of the hundred years that lie evenly around `years`, some of which may lack their century.
fn first_year(years: &BTreeSet<i16>) -> i16 {
    let short: Vec<_> = years.range(..100).copied().collect();
    // The years end where the widest gap begins.
    let gap =
        |index: &usize| (short[(index + 1) % short.len()] - short[*index] - 1).rem_euclid(100);
    let (low, high) = match (0..short.len()).max_by_key(gap) {
        Some(last) => {
            let high = LATEST_YEAR - (LATEST_YEAR - short[last]).rem_euclid(100);
            (high - (99 - gap(&last)), high)
        }
        None => years
            .first()
            .copied()
            .zip(years.range(..=2200).next_back().copied())
            .unwrap_or((2018, 2019)),
    };
    (low + high) / 2 - 49
}

/// The commonest text that is not empty, and its count.
fn commonest(texts: BTreeMap<String, usize>) -> Option<(String, usize)> {
    texts.into_iter().filter(|(text, _)| !text.is_empty()).max_by_key(|&(_, count)| count)
}

impl ColumnRows<'_> {
    pub(super) fn sample(&self) -> Sample {
        let (gaps, column) = (self.gaps(), self.column());
        let mut texts = self.tally();
        texts.retain(|&(row, _)| match column.cell(row) {
            Cell::Word(word) => !self.spelling.is_missing(column.word(word)),
            Cell::Number(number) => !gaps.contains(&number),
            Cell::Decimal(decimal) => !gaps.contains(&decimal.face_value()),
        });
        Sample { texts }
    }

    /// What the reader was told, or else what the column shows, or else what its neighbours do.
    pub(super) fn notation(
        &self,
        sample: &Sample,
        kind: Kind,
        hints: Hints,
    ) -> Result<Notation, TableError> {
        let rows = sample.texts.iter().map(|&(row, _)| row);
        Ok(match kind {
            Kind::Number => return self.number_notation(sample, hints),
            Kind::Category | Kind::Text => Notation::default(),
            Kind::Time => {
                let times: Vec<_> =
                    rows.filter_map(|row| WrittenTime::parse(&self.column().text(row))).collect();
                // Race times run from `59:10` to `1:02:03`.
                let is_past_a_day =
                    |time: &WrittenTime| time.has_two_fields && time.seconds > 86_400.0;
                let minutes_first = times.iter().any(is_past_a_day)
                    && times.iter().any(|time| !time.has_two_fields);
                Notation { minutes_first, ..Notation::default() }
            }
            Kind::Date => {
                let dates: Vec<_> = rows.filter_map(|row| self.written_date(row, true)).collect();
                let hinted =
                    only(ORDERS, hints.orders).filter(|_| dates.iter().any(|date| date.is_open));
                let order =
                    self.table.origin.stated_order.or_else(|| shown_order(&dates)).or(hinted);
                let years = dates
                    .iter()
                    .map(|date| date.fields_in(order.unwrap_or(DateOrder::DayFirst))[0])
                    .collect();
                Notation {
                    order,
                    first_year: Some(first_year(&years)),
                    own_clock: true,
                    ..Notation::default()
                }
            }
        })
    }

    fn number_notation(&self, sample: &Sample, hints: Hints) -> Result<Notation, TableError> {
        let numerals = || {
            sample
                .texts
                .iter()
                .filter_map(|&(row, count)| Some((self.column().numeral(row)?, row, count)))
        };
        let (mut currencies, mut units) = (BTreeMap::new(), BTreeMap::new());
        let (mut cells, mut percents, mut are_bits) = (0, 0, true);
        for (numeral, _, count) in numerals()
            .filter(|(numeral, ..)| numeral.values != [Some(0.0); 2] || !numeral.unit.is_empty())
        {
            (cells, percents) = (cells + count, percents + count * usize::from(numeral.is_percent));
            are_bits &= numeral.values[0].is_some_and(|value| value == 0.0 || value == 1.0);
            for (texts, text) in [(&mut currencies, numeral.currency), (&mut units, numeral.unit)] {
                if !text.is_empty() {
                    *texts.entry(text).or_insert(0) += count;
                }
            }
        }
        let shown = self
            .table
            .origin
            .stated_mark
            .or_else(|| shown_mark(numerals().map(|(numeral, ..)| numeral)));
        let mut mark = shown.or(only(MARKS, hints.marks));
        if let (None, Some((numeral, row, _))) =
            (mark, numerals().find(|(numeral, ..)| numeral.is_ambiguous()))
        {
            // Beside 987, 1,234 and 1.234 are thousands. So are commas in a file that they separate.
            let has_hundreds = numerals().any(|(numeral, ..)| matches!(numeral.values, [Some(one), Some(other)] if one == other && (100.0..1000.0).contains(&one.abs())));
            let has_commas = self.table.origin.separator == Some(b',');
            mark = match (numeral.has_comma, has_hundreds, has_commas) {
                (true, true, _) | (true, _, true) => Some(DecimalMark::Point),
                (false, true, false) if self.table.origin.separator == Some(b';') => {
                    Some(DecimalMark::Comma)
                }
                (false, ..) if hints.marks == [false; 2] => Some(DecimalMark::Point),
                _ => {
                    return Err(self.refusal(
                        row,
                        Kind::Number,
                        &Notation::default(),
                        super::values::Reading::Undecided,
                    ));
                }
            };
        }
        Ok(Notation {
            mark,
            unit: commonest(units).filter(|&(_, count)| 2 * count > cells).map(|(unit, _)| unit),
            currency: commonest(currencies).map(|(currency, _)| currency),
            percent: Some(2 * percents > cells),
            yes_no: are_bits,
            ..Notation::default()
        })
    }
}
