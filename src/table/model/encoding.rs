//! From the values of a column to the inputs of a network.

use alloc::{string::String, vec, vec::Vec};
use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::quantity::{CLIP, Part, Quantity};
use crate::error::TableError;
use crate::table::columns::{ColumnRows, Doubts, Kind, Notation, Typed, Value, Values};

/// Among more categories than this, one that occurs once is not learned.
const FEW_LEVELS: usize = 16;
/// More categories than this get an embedding, whose cost does not grow with their number.
const MAX_ONE_HOT: usize = 48;
/// The most categories that are learned. Each takes over a kilobyte in a model.
const MAX_LEVELS: usize = 50_000;
/// The least and the most inputs that the words of a free text share.
const BUCKETS: [usize; 2] = [1 << 10, 1 << 15];

/// What a network does with the inputs of a feature. A sample has the forms in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Form {
    /// Its first layer reads them.
    Dense,
    /// It looks the one input up in an embedding.
    Index,
    /// They are sparse, and a layer of their own sums them up.
    Words,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Code {
    Number(Vec<Quantity>),
    Date(Vec<Quantity>),
    Time(Vec<Quantity>),
    /// One input for each key. A rare or unseen category sets none of them.
    Category(Vec<String>),
    /// The [index](Feature::index) among these keys.
    Embedded(Vec<String>),
    /// One input for each remainder of a word's hash by this number.
    Text(usize),
}

/// How one column becomes inputs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Feature {
    /// The column's place in the training table.
    pub column: usize,
    notation: Notation,
    code: Code,
    /// Whether a last input marks missing cells. Before it, one marks each word of the notation.
    /// All the other inputs are then 0, which is their mean.
    flag: bool,
}

impl Feature {
    /// Learns from `rows` of a column, with up to `bins` for each number. A column that does not vary
    /// there has no feature.
    pub fn learn(typed: &Typed<'_>, rows: &[usize], bins: usize) -> Option<Self> {
        let Typed { index: column, kind, ref notation, ref keys, ref values, .. } = *typed;
        let quantities = |parts: &[Part]| {
            parts.iter().filter_map(|&part| Quantity::learn(part, values, rows, bins)).collect()
        };
        let code = match kind {
            Kind::Number => Code::Number(quantities(&[Part::Whole])),
            Kind::Time => Code::Time(quantities(&[Part::Whole])),
            Kind::Date => Code::Date(quantities(&[
                Part::Whole,
                Part::DayOfYear,
                Part::Weekday,
                Part::TimeOfDay,
            ])),
            Kind::Category => {
                let mut counts = vec![0; keys.len()];
                for &row in rows {
                    if let Value::Word(key) = values.get(row) {
                        counts[key] += 1;
                    }
                }
                let levels = counts.iter().filter(|&&count| count > 0).count();
                let common = keys
                    .iter()
                    .zip(counts)
                    .filter(|&(_, count)| levels > 1 && count > usize::from(levels > FEW_LEVELS));
                let keys: Vec<_> = common.take(MAX_LEVELS).map(|(key, _)| key.clone()).collect();
                if keys.len() > MAX_ONE_HOT { Code::Embedded(keys) } else { Code::Category(keys) }
            }
            Kind::Text => {
                rows.iter().find(|&&row| values.words(row) != values.words(rows[0]))?;
                let words: HashSet<_> = rows.iter().flat_map(|&row| values.words(row)).collect();
                Code::Text(words.len().next_power_of_two().clamp(BUCKETS[0], BUCKETS[1]))
            }
        };
        let missing = rows.iter().filter(|&&row| values.get(row) == Value::Missing).count();
        let flag = (1..rows.len()).contains(&missing);
        Some(Self { column, notation: notation.clone(), code, flag })
            .filter(|feature| feature.width() > 0)
    }

    pub fn form(&self) -> Form {
        match self.code {
            Code::Embedded(_) => Form::Index,
            Code::Text(_) => Form::Words,
            _ => Form::Dense,
        }
    }

    pub fn kind(&self) -> Kind {
        match self.code {
            Code::Number(_) => Kind::Number,
            Code::Date(_) => Kind::Date,
            Code::Time(_) => Kind::Time,
            Code::Category(_) | Code::Embedded(_) => Kind::Category,
            Code::Text(_) => Kind::Text,
        }
    }

    pub fn quantities(&self) -> &[Quantity] {
        match &self.code {
            Code::Number(parts) | Code::Date(parts) | Code::Time(parts) => parts,
            _ => &[],
        }
    }

    /// The categories, or the words among numbers, that it has learned.
    pub fn keys(&self) -> &[String] {
        match &self.code {
            Code::Category(keys) | Code::Embedded(keys) => keys,
            _ => &self.notation.words,
        }
    }

    /// How many values [`index`](Self::index) can take.
    pub fn indices(&self) -> usize {
        self.keys().len() + 2
    }

    /// The place of a cell among the keys. Then come any other value, and a gap if training had any.
    #[inline]
    pub fn index(&self, value: Value) -> usize {
        match value {
            Value::Word(index) => index,
            other => self.keys().len() + usize::from(self.flag && other == Value::Missing),
        }
    }

    pub fn width(&self) -> usize {
        match self.code {
            Code::Embedded(_) => 1,
            Code::Text(buckets) => buckets,
            _ => self.bins().count(),
        }
    }

    /// For each input of a dense feature, whether it is a bin.
    pub fn bins(&self) -> impl Iterator<Item = bool> {
        let marks = core::iter::repeat_n(false, self.keys().len() + usize::from(self.flag));
        self.quantities()
            .iter()
            .flat_map(|part| (0..=part.bins.len()).map(|at| at > 0))
            .chain(marks)
    }

    /// The least and the greatest training value that is not wild, unless it is a category or constant.
    pub fn range(&self) -> Option<[f64; 2]> {
        let Quantity { standard, range, .. } =
            self.quantities().first().filter(|quantity| quantity.part == Part::Whole)?;
        // Format version 1 kept no range.
        Some(range.unwrap_or_else(|| [-CLIP, CLIP].map(|score| standard.undo(score))))
    }

    pub fn has_gaps(&self) -> bool {
        self.flag
    }

    pub fn read<'a>(
        &self,
        source: ColumnRows<'a>,
        doubts: &mut Doubts,
    ) -> Result<Values<'a>, TableError> {
        match self.kind() {
            Kind::Category => Ok(source.categories(self.keys(), &self.notation)),
            Kind::Text => Ok(source.texts()),
            kind => source.quantities(kind, &self.notation, doubts),
        }
    }

    /// The input that each of the `words` of a free text adds to, and what it adds. A long text
    /// weighs no more than a short one.
    pub fn entries(&self, words: &[u32]) -> impl Iterator<Item = (usize, f32)> {
        let (buckets, value) = (self.width(), (words.len() as f32).sqrt().recip());
        words.iter().map(move |&hash| (hash as usize % buckets, value))
    }

    /// Writes to `inputs`, which are zero and as many as the feature is wide. `offset` takes a
    /// date to its own clock. Free text has [entries](Self::entries) instead.
    #[inline]
    pub fn encode(&self, (value, offset): (Value, f64), inputs: &mut [f32]) {
        if self.form() == Form::Index {
            return inputs.fill(self.index(value) as f32);
        }
        let (inputs, flag) = inputs.split_at_mut(inputs.len() - usize::from(self.flag));
        let (mut rest, marks) = inputs.split_at_mut(inputs.len() - self.keys().len());
        let value = match value {
            Value::Known(value) => value,
            Value::Word(index) => {
                return marks.get_mut(index).into_iter().for_each(|mark| *mark = 1.0);
            }
            Value::Missing => return flag.fill(1.0),
        };
        for quantity in self.quantities() {
            let own;
            (own, rest) = rest.split_at_mut(1 + quantity.bins.len());
            quantity.encode(quantity.part.of(value, offset), own);
        }
    }
}
