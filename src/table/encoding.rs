//! From the values of a column to the inputs of a network.

use alloc::{string::String, vec, vec::Vec};
use core::ops::Range;

use serde::{Deserialize, Serialize};

use super::dates::Part;
use super::recipe::Allowance;
use super::typing::{Notation, Source, Values};
use super::{ColumnReport, Kind, Role};
use crate::Result;

/// A standardised value is squeezed smoothly to within this many deviations.
const CLIP: f64 = 3.0;
/// Among more categories than this, one that occurs once gets no input of its own.
const FEW_LEVELS: usize = 16;

/// A mean and a deviation, in units of the largest magnitude so that no square overflows or vanishes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Standard {
    unit: f64,
    mean: f64,
    deviation: f64,
}

impl Standard {
    /// For values that do not vary beyond rounding, the deviation is 0.
    pub fn of(values: &[f64]) -> Self {
        let unit = values.iter().fold(f64::MIN_POSITIVE, |unit, value| unit.max(value.abs()));
        let average = |of: &dyn Fn(f64) -> f64| {
            values.iter().map(|value| of(value / unit)).sum::<f64>() / values.len().max(1) as f64
        };
        // Offsets from one of the values are exactly zero in a constant column.
        let origin = values.first().map_or(0.0, |first| first / unit);
        let mean = origin + average(&|value| value - origin);
        let deviation = average(&|value| (value - mean).powi(2)).sqrt();
        Self { unit, mean, deviation: if deviation > 2.0 * f64::EPSILON { deviation } else { 0.0 } }
    }

    pub fn varies(&self) -> bool {
        self.deviation > 0.0
    }

    pub fn apply(&self, value: f64) -> f64 {
        let deviation = if self.varies() { self.deviation } else { 1.0 };
        ((value / self.unit - self.mean) / deviation).clamp(-1e9, 1e9)
    }

    /// A standardised distance in the user's units.
    pub fn length(&self, distance: f64) -> f64 {
        distance * self.deviation * self.unit
    }

    pub fn undo(&self, standardised: f64) -> f64 {
        (standardised * self.deviation + self.mean) * self.unit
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
}

impl Quantity {
    /// None if the values are constant.
    fn learn(part: Part, sorted: &[f64], bins: usize) -> Option<Self> {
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
        Some(Self { part, standard, bins })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Code {
    Number(Vec<Quantity>),
    Date(Vec<Quantity>),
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
    /// Whether a last input marks missing cells. All the others are then 0, which is their mean.
    flag: bool,
}

impl Feature {
    /// Learns from `source`, as the `stated` kind if there is one. A column that is left out has no feature.
    pub fn learn(
        source: Source<'_>,
        stated: Option<Kind>,
        allowance: Allowance,
    ) -> Result<(Option<Self>, ColumnReport)> {
        let (guess, numbers) = source.kind();
        let kind = stated.unwrap_or(guess);
        let mut report = ColumnReport::new(source.table.name(source.index), Role::Input);
        report.kind = Some(kind);
        let (code, notation, present, is_identifier) = if kind == Kind::Category {
            let mark = source.category_mark();
            let levels = source.levels(mark);
            report.note_levels(&levels);
            report.numbers_among_categories = if stated.is_none() { numbers } else { 0 };
            let common =
                levels.iter().filter(|(_, level)| level.count > 1 || levels.len() <= FEW_LEVELS);
            let keys: Vec<_> = common.take(allowance.levels).map(|(key, _)| key.clone()).collect();
            report.rare_categories = levels.len() - keys.len();
            let keys = if levels.len() > 1 { keys } else { Vec::new() };
            let present = levels.values().map(|level| level.count).sum();
            (
                Code::Category(keys),
                Notation { mark, ..Notation::default() },
                present,
                source.are_identifiers(&levels),
            )
        } else {
            let notation = source.notation(kind, None);
            report.note_notation(&notation);
            let values = if kind == Kind::Date {
                source.dates(&notation)?
            } else {
                source.numbers(&notation)?
            };
            let sorted = |part: Part| {
                let mut sorted: Vec<_> =
                    values.known(source.rows).map(|value| part.of(value)).collect();
                sorted.sort_unstable_by(f64::total_cmp);
                sorted
            };
            let whole = sorted(Part::Whole);
            if kind == Kind::Date {
                let parts = Part::OF_DATE
                    .into_iter()
                    .filter_map(|part| Quantity::learn(part, &sorted(part), allowance.bins));
                (Code::Date(parts.collect()), notation, whole.len(), false)
            } else {
                let quantity = Quantity::learn(Part::Whole, &whole, allowance.bins);
                (
                    Code::Number(quantity.into_iter().collect()),
                    notation,
                    whole.len(),
                    source.are_row_numbers(&whole),
                )
            }
        };
        report.missing = source.rows.len() - present;
        let feature =
            Self { column: source.index, notation, code, flag: present > 0 && report.missing > 0 };
        report.role = match feature.width() {
            _ if is_identifier && stated.is_none() => Role::Identifier,
            0 => Role::Constant,
            _ => Role::Input,
        };
        Ok(((report.role == Role::Input).then_some(feature), report))
    }

    pub fn width(&self) -> usize {
        usize::from(self.flag)
            + match &self.code {
                Code::Number(parts) | Code::Date(parts) => {
                    parts.iter().map(|part| 1 + part.bins.len()).sum()
                }
                Code::Category(keys) => keys.len(),
            }
    }

    fn read<'a>(&self, source: Source<'a>) -> Result<Values<'a>> {
        match &self.code {
            Code::Number(_) => source.numbers(&source.notation(Kind::Number, Some(&self.notation))),
            Code::Date(_) => source.dates(&source.notation(Kind::Date, Some(&self.notation))),
            Code::Category(keys) => {
                let mark = self
                    .notation
                    .mark
                    .and_then(|_| source.notation(Kind::Number, Some(&self.notation)).mark);
                Ok(source.categories(keys, mark))
            }
        }
    }

    /// Writes to `inputs`, which are zero and as many as the feature is wide.
    fn encode(&self, value: f64, inputs: &mut [f32]) {
        match &self.code {
            _ if value.is_nan() => {
                inputs.iter_mut().rev().take(self.flag.into()).for_each(|flag| *flag = 1.0)
            }
            Code::Category(keys) => inputs[..keys.len()]
                .get_mut(value as usize)
                .into_iter()
                .for_each(|input| *input = 1.0),
            Code::Number(parts) | Code::Date(parts) => {
                let mut rest = inputs;
                for Quantity { part, standard, bins } in parts {
                    let own;
                    (own, rest) = rest.split_at_mut(1 + bins.len());
                    let score = standard.apply(part.of(value));
                    own[0] = (score / (1.0 + (score / CLIP).powi(2)).sqrt()) as f32;
                    own[1..]
                        .iter_mut()
                        .zip(bins)
                        .for_each(|(input, bin)| *input = bin.apply(score) as f32);
                }
            }
        }
    }
}

/// The rows of a table as a network sees them.
///
/// They are encoded when asked for, since all at once they can be 30 times as large as the table.
pub(super) struct Inputs<'a> {
    features: Vec<(&'a Feature, Values<'a>, Range<usize>)>,
    pub width: usize,
    /// All rows, if they have been [kept](Self::keep).
    kept: Vec<f32>,
}

impl<'a> Inputs<'a> {
    /// Reads each feature from its source.
    pub fn new(sources: impl Iterator<Item = (&'a Feature, Source<'a>)>) -> Result<Self> {
        let (mut features, mut width) = (Vec::new(), 0);
        for (feature, source) in sources {
            features.push((feature, feature.read(source)?, width..width + feature.width()));
            width += feature.width();
        }
        Ok(Self { features, width, kept: Vec::new() })
    }

    /// Encodes all `rows` once and for all, if that takes little memory. Rows without a target
    /// are not checked, but neither are they ever asked for.
    pub fn keep(&mut self, rows: usize) {
        const MAX_KEPT: usize = 1 << 24;
        if rows.saturating_mul(self.width) <= MAX_KEPT {
            self.kept = self.of(&(0..rows).collect::<Vec<_>>());
        }
    }

    /// For each input, whether it is a bin.
    pub fn bins(&self) -> Vec<bool> {
        let mut bins = Vec::new();
        for (feature, _, span) in &self.features {
            if let Code::Number(parts) | Code::Date(parts) = &feature.code {
                bins.extend(parts.iter().flat_map(|part| (0..=part.bins.len()).map(|at| at > 0)));
            }
            bins.resize(span.end, false);
        }
        bins
    }

    /// Where each feature lies in a sample.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.features.iter().map(|(_, _, span)| span.clone())
    }

    /// The samples of `rows`, one after another.
    pub fn of(&self, rows: &[usize]) -> Vec<f32> {
        if !self.kept.is_empty() {
            let mut samples = Vec::with_capacity(rows.len() * self.width);
            rows.iter().for_each(|row| {
                samples.extend_from_slice(&self.kept[row * self.width..][..self.width])
            });
            return samples;
        }
        let mut samples = vec![0.0; rows.len() * self.width];
        for (feature, values, span) in &self.features {
            // Fetching first lets the cache misses of shuffled rows overlap.
            let values: Vec<_> = rows.iter().map(|&row| values.get(row)).collect();
            for (value, sample) in values.into_iter().zip(samples.chunks_mut(self.width)) {
                feature.encode(value, &mut sample[span.clone()]);
            }
        }
        samples
    }

    /// `rows` in parts whose samples take about a megabyte.
    pub fn parts<'r>(&self, rows: &'r [usize]) -> core::slice::Chunks<'r, usize> {
        rows.chunks(((1 << 18) / self.width).clamp(16, 1024))
    }
}
