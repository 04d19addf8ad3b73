//! From the values of a column to the inputs of a network.

use alloc::{string::String, vec, vec::Vec};

use serde::{Deserialize, Serialize};

use super::recipe::Allowance;
use super::standard::{Standard, tame};
use crate::error::TableError;
use crate::table::columns::{ColumnRows, Doubts, Kind, Notation, Typed, Value, Values};

const DAY: f64 = 86_400.0;
/// The mean Gregorian year, in days.
const YEAR: f64 = 365.2425;
/// An input is wild if the gap to the others is this many times their range.
const WILD_GAP: f64 = 3.0;
/// A standardised value is squeezed smoothly to within this many deviations.
const CLIP: f64 = 3.0;
/// Among more categories than this, one that occurs once gets no input of its own.
const FEW_LEVELS: usize = 16;

/// A number drawn from a cell. The cycles of a date go on past the training rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Part {
    Whole,
    DayOfYear,
    Weekday,
    TimeOfDay,
}

impl Part {
    /// `offset` takes a date's instant to its own clock.
    #[inline]
    fn of(self, value: f64, offset: f64) -> f64 {
        let clock = value + offset;
        match self {
            Self::Whole => value,
            Self::DayOfYear => (clock / DAY).floor().rem_euclid(YEAR),
            // 1970 began on a Thursday.
            Self::Weekday => ((clock / DAY).floor() + 3.0).rem_euclid(7.0),
            Self::TimeOfDay => clock.rem_euclid(DAY),
        }
    }
}

/// An input that rises from 0 to 1 between two standardised values, less its mean.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Bin {
    start: f64,
    slope: f64,
    mean: f64,
}

impl Bin {
    #[inline]
    fn apply(&self, standardised: f64) -> f64 {
        ((standardised - self.start) * self.slope).clamp(0.0, 1.0) - self.mean
    }
}

/// One number as a clipped standard score and as piecewise-linear quantile bins, which let a
/// network draw sharp steps (Gorishniy et al., 2022).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Quantity {
    part: Part,
    standard: Standard,
    bins: Vec<Bin>,
    /// The least and the greatest training value. The networks never see one beyond them.
    #[serde(default)]
    limits: Option<[f64; 2]>,
    /// The same without the wild values.
    #[serde(default)]
    range: Option<[f64; 2]>,
}

impl Quantity {
    /// None if the values are constant.
    fn learn(part: Part, values: &Values<'_>, rows: &[usize], bins: usize) -> Option<Self> {
        let known = rows
            .iter()
            .filter_map(|&row| Some(part.of(values.get(row).known()?, values.offset(row))));
        let mut all: Vec<_> = known.collect();
        all.sort_unstable_by(f64::total_cmp);
        let sorted = tame(&all, 1 + all.len() / 100, WILD_GAP);
        let standard = Some(Standard::of(sorted)).filter(Standard::varies)?;
        let mut edges: Vec<_> = (0..=bins)
            .map(|edge| standard.apply(sorted[edge * (sorted.len() - 1) / bins.max(1)]))
            .collect();
        edges.dedup_by(|next, edge| *next - *edge < 1e-12);
        let bin = |edges: &[f64]| {
            let bin = Bin { start: edges[0], slope: 1.0 / (edges[1] - edges[0]), mean: 0.0 };
            let sample = sorted.iter().step_by(sorted.len().div_ceil(10_000));
            Bin {
                mean: sample.clone().map(|&value| bin.apply(standard.apply(value))).sum::<f64>()
                    / sample.len() as f64,
                ..bin
            }
        };
        // A single bin would repeat the standard score.
        let bins = if edges.len() > 2 { edges.windows(2).map(bin).collect() } else { Vec::new() };
        let [limits, range] =
            [&all[..], sorted].map(|sorted| Some([sorted[0], sorted[sorted.len() - 1]]));
        Some(Self { part, standard, bins, limits, range })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Code {
    Number(Vec<Quantity>),
    Date(Vec<Quantity>),
    Time(Vec<Quantity>),
    /// One input for each key. A rare or unseen category sets none of them.
    Category(Vec<String>),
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
    /// Learns from `rows` of a column. It has no feature if it does not vary there.
    pub fn learn(typed: &Typed<'_>, rows: &[usize], allowance: Allowance) -> Option<Self> {
        let Typed { index: column, kind, ref notation, ref keys, ref values, .. } = *typed;
        let quantities = |parts: &[Part]| {
            parts
                .iter()
                .filter_map(|&part| Quantity::learn(part, values, rows, allowance.bins))
                .collect()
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
                Code::Category(common.take(allowance.levels).map(|(key, _)| key.clone()).collect())
            }
        };
        let missing = rows.iter().filter(|&&row| values.get(row) == Value::Missing).count();
        let flag = (1..rows.len()).contains(&missing);
        Some(Self { column, notation: notation.clone(), code, flag })
            .filter(|feature| feature.width() > 0)
    }

    fn quantities(&self) -> &[Quantity] {
        match &self.code {
            Code::Number(parts) | Code::Date(parts) | Code::Time(parts) => parts,
            Code::Category(_) => &[],
        }
    }

    /// The categories or the words that have an input each.
    pub fn keys(&self) -> &[String] {
        if let Code::Category(keys) = &self.code { keys } else { &self.notation.words }
    }

    pub fn width(&self) -> usize {
        self.bins().count()
    }

    /// For each input, whether it is a bin.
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

    pub fn is_date(&self) -> bool {
        matches!(self.code, Code::Date(_))
    }

    pub fn has_gaps(&self) -> bool {
        self.flag
    }

    pub fn read<'a>(
        &self,
        source: ColumnRows<'a>,
        doubts: &mut Doubts,
    ) -> Result<Values<'a>, TableError> {
        let kind = match &self.code {
            Code::Number(_) => Kind::Number,
            Code::Date(_) => Kind::Date,
            Code::Time(_) => Kind::Time,
            Code::Category(keys) => return Ok(source.categories(keys, &self.notation)),
        };
        source.quantities(kind, &self.notation, doubts)
    }

    /// Writes to `inputs`, which are zero and as many as the feature is wide. `offset` takes a
    /// date to its own clock.
    #[inline]
    pub fn encode(&self, (value, offset): (Value, f64), inputs: &mut [f32]) {
        let (inputs, flag) = inputs.split_at_mut(inputs.len() - usize::from(self.flag));
        let (mut rest, marks) = inputs.split_at_mut(inputs.len() - self.keys().len());
        let value = match value {
            Value::Known(value) => value,
            Value::Word(index) => {
                return marks.get_mut(index).into_iter().for_each(|mark| *mark = 1.0);
            }
            Value::Missing => return flag.fill(1.0),
        };
        for Quantity { part, standard, bins, limits, .. } in self.quantities() {
            let own;
            (own, rest) = rest.split_at_mut(1 + bins.len());
            let value = part.of(value, offset);
            let score =
                standard.apply(limits.map_or(value, |[low, high]| value.max(low).min(high)));
            own[0] = (score / (1.0 + (score / CLIP).powi(2)).sqrt()) as f32;
            own[1..].iter_mut().zip(bins).for_each(|(input, bin)| *input = bin.apply(score) as f32);
        }
    }
}
