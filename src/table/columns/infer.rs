//! What a training column holds, and how it is written.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec::Vec,
};

use super::categories::are_yes_and_no;
use super::names::Name;
use super::notation::{Hints, Sample};
use super::values::{Doubts, Reading, Values};
use super::{ColumnReport, ColumnRows, Kind, Notation, Role};
use crate::error::TableError;
use crate::table::cells::{Cell, Header};
use crate::table::text::is_placeholder;

/// The most different words in a column of numbers, and in one with ten times as many different numbers.
const FEW_WORDS: [usize; 2] = [16, 64];
/// From this share of numbers or dates on, more words than that are mistakes.
const TYPED_SHARE: f64 = 0.95;
/// Among fewer cells than this, all can differ by chance.
const MIN_IDENTIFIERS: usize = 20;
/// A target of whole numbers with at most this many values is taken for classes.
const MAX_GUESSED_CLASSES: usize = 10;

/// A training column with its kind and notation settled.
pub struct Typed<'a> {
    pub index: usize,
    pub kind: Kind,
    pub notation: Notation,
    /// The keys of its categories, which its values index.
    pub keys: Vec<String>,
    /// The commonest spelling of each.
    pub labels: Vec<String>,
    pub values: Values<'a>,
    pub report: ColumnReport,
}

/// How the different texts of a column divide between one kind and other words.
struct Census {
    values: usize,
    cells: usize,
    /// By key: a row that has the word, and its count.
    words: BTreeMap<String, (usize, usize)>,
    /// Those of the words that are not placeholders.
    real_words: usize,
    word_cells: usize,
}

impl Census {
    fn has_few_words(&self) -> bool {
        let [few, most] = FEW_WORDS;
        self.words.len() <= few + most
            && (self.values > self.real_words && self.real_words <= few
                || self.values >= 10 * self.real_words && self.real_words <= most)
    }

    fn fits(&self) -> bool {
        let is_nearly_all =
            self.cells as f64 >= TYPED_SHARE * (self.cells + self.word_cells) as f64;
        self.values > 0 && (self.has_few_words() || is_nearly_all && self.values > self.real_words)
    }
}

impl<'a> ColumnRows<'a> {
    fn census(&self, sample: &Sample, kind: Kind, notation: &Notation) -> Census {
        let mut census =
            Census { values: 0, cells: 0, words: BTreeMap::new(), real_words: 0, word_cells: 0 };
        let present = sample.cells();
        for &(row, count) in &sample.texts {
            if !matches!(self.reading(row, kind, notation), Reading::Stray) {
                (census.values, census.cells) = (census.values + 1, census.cells + count);
                continue;
            }
            let text = self.column().text(row);
            let (first, total) = census.words.entry(self.spelling.key(&text)).or_insert((row, 0));
            census.real_words += usize::from(*total == 0 && !is_placeholder(&text));
            (*first, *total, census.word_cells) =
                (row.min(*first), *total + count, census.word_cells + count);
            // Trying formats is slow, so this stops as soon as the answer is known.
            if census.words.len() > 2 * FEW_WORDS[1] && 2 * census.word_cells > present {
                break;
            }
        }
        census
    }

    /// The first of the kinds that the cells fit, with its notation.
    fn guess(&self, sample: &Sample, hints: Hints) -> Result<(Kind, Notation, Census), TableError> {
        let name = Name::new(&self.column().name);
        let as_kind = |kind| {
            let notation = self.notation(sample, kind, hints)?;
            Ok((kind, self.census(sample, kind, &notation), notation))
        };
        if self.has_dates(sample, &name)
            && let (kind, census, notation) = as_kind(Kind::Date)?
            && census.fits()
        {
            return Ok((kind, notation, census));
        }
        if sample.texts.iter().any(|&(row, _)| matches!(self.column().cell(row), Cell::Word(word) if self.column().word(word).contains(':')))
            && let (kind, census, notation) = as_kind(Kind::Time)? && census.fits()
        {
            return Ok((kind, notation, census));
        }
        let (kind, census, notation) = as_kind(Kind::Number)?;
        let is_answer = census.real_words > 0
            && are_yes_and_no(
                sample
                    .texts
                    .iter()
                    .take(32)
                    .map(|&(row, _)| self.spelling.key(&self.column().text(row)))
                    .collect::<Vec<_>>()
                    .iter()
                    .map(String::as_str),
            );
        let is_number = (census.fits() || sample.texts.is_empty())
            && !is_answer
            && !self.has_codes(sample, &name);
        let kind = match is_number {
            true => kind,
            false if sample.cells() >= MIN_IDENTIFIERS && self.has_sentences(sample) => Kind::Text,
            false => Kind::Category,
        };
        Ok((kind, notation, census))
    }

    /// Whether it is worth reading the cells as dates. Plain numbers need a name that says so.
    fn has_dates(&self, sample: &Sample, name: &Name) -> bool {
        let some = || {
            sample
                .texts
                .iter()
                .step_by(sample.texts.len().div_ceil(200).max(1))
                .map(|&(row, _)| row)
        };
        let count = |is_expected| {
            some().filter(|&row| self.written_date(row, is_expected).is_some()).count()
        };
        let numbers = || some().filter_map(|row| self.column().numeral(row)?.values[0]);
        // A duration in milliseconds can look like a serial, but seldom like one of recent decades only.
        let are_recent = || {
            numbers().all(|number| {
                !(0.0..30_000.0).contains(&number) && !(55_000.0..100_000.0).contains(&number)
            })
        };
        let (dates, others) = (
            || count(true),
            || {
                some()
                    .filter(|&row| {
                        self.written_date(row, true).is_none()
                            && self.column().numeral(row).is_some()
                    })
                    .count()
            },
        );
        let is_named = name.says_date() || name.may_say_date() && are_recent();
        let clear = count(false);
        clear > 0 && 2 * clear >= dates() || is_named && dates() > 0 && others() <= 1
    }

    /// Whether the numbers are codes: padded with zeros, or whole and repeated under a name that says so.
    fn has_codes(&self, sample: &Sample, name: &Name) -> bool {
        let padded = sample.texts.iter().filter(|&&(row, _)| {
            matches!(self.column().cell(row), Cell::Word(word) if matches!(self.column().word(word).as_bytes(), [b'0', _, ..] if self.column().word(word).bytes().all(|byte| byte.is_ascii_digit())))
        });
        let widths = || {
            sample
                .texts
                .iter()
                .map(|&(row, _)| self.column().text(row))
                .filter(|text| !is_placeholder(text))
                .map(|text| text.len())
                .collect::<BTreeSet<_>>()
        };
        let (padded, distinct) = (padded.count(), sample.texts.len());
        let is_padded =
            padded > 0 && !name.may_say_date() && (20 * padded >= distinct || widths().len() == 1);
        let is_repeated = 2 * distinct <= sample.cells();
        let is_named = name.may_say_code() && is_repeated
            || name.says_code() && sample.cells() >= MIN_IDENTIFIERS;
        (is_padded || is_named) && self.are_whole(sample)
    }

    fn are_whole(&self, sample: &Sample) -> bool {
        let mut numerals = sample.texts.iter().filter_map(|&(row, _)| self.column().numeral(row));
        numerals.all(|numeral| {
            numeral.currency.is_empty()
                && numeral.values[0].is_some_and(|value| value.fract() == 0.0)
        })
    }

    /// Whether the cells name rows, and so say nothing about new ones. A price can be all different too.
    fn are_identifiers(&self, sample: &Sample, kind: Kind) -> bool {
        let (name, distinct, cells) =
            (Name::new(&self.column().name), sample.texts.len(), sample.cells());
        // A data frame writes its index first, with no name.
        let is_index = self.index == 0
            && self.column().name.is_empty()
            && self.table.origin.header != Header::Absent
            && self.table.columns.len() > 2
            && distinct == cells;
        let (is_many, is_named) =
            (cells >= MIN_IDENTIFIERS, name.says_row_number() || self.column().name == "#");
        match kind {
            Kind::Category if name.says_code() || is_named => is_many && 2 * distinct > cells,
            Kind::Category => is_index || is_many && 10 * distinct > 9 * cells,
            Kind::Number => {
                (is_index || is_many && 10 * distinct > 9 * cells && is_named)
                    && self.are_whole(sample)
            }
            _ => false,
        }
    }

    /// Reads an input column, as the `stated` kind if there is one.
    pub fn input(
        &self,
        stated: Option<Kind>,
        hints: Hints,
        doubts: &mut Doubts,
    ) -> Result<Typed<'a>, TableError> {
        let sample = self.sample();
        let (kind, mut notation, census) = match stated {
            None => self.guess(&sample, hints)?,
            Some(kind) => {
                let notation = self.notation(&sample, kind, hints)?;
                (kind, notation.clone(), self.census(&sample, kind, &notation))
            }
        };
        let mut report = ColumnReport::new(self.table.name(self.index), Role::Input);
        if stated.is_none() && self.are_identifiers(&sample, kind) {
            report.role = Role::Identifier;
        }
        if kind == Kind::Text {
            return Ok(self.as_values(kind, Notation::default(), self.texts(), report));
        }
        if kind == Kind::Category {
            report.numbers_among_categories =
                if stated.is_none() && !census.fits() && notation.unit.is_none() {
                    census.cells
                } else {
                    0
                };
            return Ok(self.as_categories(report, |_| true));
        }
        if census.has_few_words() && census.values > 0 {
            report.words = census
                .words
                .values()
                .map(|&(row, count)| (self.column().text(row).into(), count))
                .collect();
            notation.words = census.words.into_keys().collect();
        }
        let values = self.quantities(kind, &notation, doubts)?;
        Ok(self.as_values(kind, notation, values, report))
    }

    /// Reads a target as classes or as numbers or, if `classify` is not given, as its cells suggest.
    pub fn target(
        &self,
        classify: Option<bool>,
        hints: Hints,
        doubts: &mut Doubts,
    ) -> Result<Typed<'a>, TableError> {
        let (sample, report) =
            (self.sample(), ColumnReport::new(self.table.name(self.index), Role::Target));
        let notation = self.notation(&sample, Kind::Number, hints);
        let census =
            self.census(&sample, Kind::Number, notation.as_ref().unwrap_or(&Notation::default()));
        // Numbers in mixed units are no classes either.
        let (numerals, words): (Vec<&(usize, usize)>, Vec<_>) = sample
            .texts
            .iter()
            .filter(|&&(row, _)| !is_placeholder(&self.column().text(row)))
            .partition(|&&(row, _)| self.column().numeral(row).is_some());
        let cells = |texts: &[&(usize, usize)]| texts.iter().map(|(_, count)| count).sum::<usize>();
        let is_numeric = census.fits()
            || numerals.len() > 2 * MAX_GUESSED_CLASSES && cells(&numerals) > cells(&words)
            || census.values > MAX_GUESSED_CLASSES && census.cells > cells(&words);
        let has_few_values =
            numerals.len() <= MAX_GUESSED_CLASSES.min(census.cells / 2) && self.are_whole(&sample);
        let are_classes = || {
            !is_numeric
                || has_few_values && sample.texts.len() > 1
                || self.has_codes(&sample, &Name::new(&self.column().name))
        };
        if classify.unwrap_or_else(are_classes) {
            // Among numbers, a dash is no class.
            return Ok(self.as_categories(report, |text| {
                !(is_numeric && census.values > 1 && is_placeholder(text))
            }));
        }
        let notation = notation?;
        let values = self.quantities(Kind::Number, &notation, doubts)?;
        Ok(self.as_values(Kind::Number, notation, values, report))
    }

    fn as_values(
        &self,
        kind: Kind,
        notation: Notation,
        values: Values<'a>,
        mut report: ColumnReport,
    ) -> Typed<'a> {
        report.note_notation(kind, &notation);
        report.missing =
            self.rows.iter().filter(|&&row| values.get(row) == super::Value::Missing).count();
        let (keys, labels) = Default::default();
        Typed { index: self.index, kind, notation, keys, labels, values, report }
    }

    fn as_categories(
        &self,
        mut report: ColumnReport,
        is_category: impl Fn(&str) -> bool,
    ) -> Typed<'a> {
        let mut notation = Notation::default();
        // An identifier is never read, and has as many categories as rows.
        let source =
            Self { rows: if report.role == Role::Identifier { &[] } else { self.rows }, ..*self };
        let mut levels = source.levels(&notation);
        if are_yes_and_no(levels.keys().map(String::as_str)) {
            notation.yes_no = true;
            levels = source.levels(&notation);
        }
        levels.retain(|_, level| is_category(&level.spellings[0]));
        if report.role == Role::Target {
            let are_numbers = levels.keys().all(|key| key.parse::<f64>().is_ok());
            let number = |key: &str| key.parse().ok().filter(|_| are_numbers).unwrap_or(0.0_f64);
            levels.sort_by(|one, _, other, _| {
                number(one).total_cmp(&number(other)).then(one.cmp(other))
            });
        }
        report.note_levels(&levels, source.rows.len());
        let (keys, labels): (Vec<_>, _) = levels
            .into_iter()
            .map(|(key, mut level)| (key, level.spellings.swap_remove(0)))
            .unzip();
        let values = source.categories(&keys, &notation);
        Typed { index: self.index, kind: Kind::Category, notation, keys, labels, values, report }
    }
}
