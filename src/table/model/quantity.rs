//! From one number to the inputs of a network. The names here are part of the file format.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::standard::{Standard, tame};
use crate::table::columns::Values;

const DAY: f64 = 86_400.0;
/// The mean Gregorian year, in days.
const YEAR: f64 = 365.2425;
/// An input is wild if the gap to the others is this many times their range.
const WILD_GAP: f64 = 3.0;
/// A standardised value is squeezed smoothly to within this many deviations.
pub(super) const CLIP: f64 = 3.0;

/// A number drawn from a cell. The cycles of a date go on past the training rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Part {
    Whole,
    DayOfYear,
    Weekday,
    TimeOfDay,
}

impl Part {
    /// `offset` takes a date's instant to its own clock.
    #[inline]
    pub fn of(self, value: f64, offset: f64) -> f64 {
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
pub(super) struct Bin {
    pub start: f64,
    pub slope: f64,
    pub mean: f64,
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
pub(super) struct Quantity {
    pub part: Part,
    pub standard: Standard,
    pub bins: Vec<Bin>,
    /// The least and the greatest training value. The networks never see one beyond them.
    #[serde(default)]
    pub limits: Option<[f64; 2]>,
    /// The same without the wild values.
    #[serde(default)]
    pub range: Option<[f64; 2]>,
}

/// The edges of up to `bins` bins with equally many of the `sorted` values. A value that fills much of
/// its column, as 0 often does, counts only a few times, so that the others get bins too.
fn edges(sorted: &[f64], bins: usize) -> impl Iterator<Item = f64> {
    let fewest = sorted.len().div_ceil(3 * bins.max(1));
    let runs = sorted.chunk_by(|one, other| one == other);
    let counted = Vec::from_iter(runs.flat_map(|run| &run[..run.len().min(fewest)]).copied());
    let bins = bins.min(counted.len().div_ceil(fewest)).max(1);
    (0..=bins).map(move |edge| counted[edge * (counted.len() - 1) / bins])
}

impl Quantity {
    /// None if the values are constant.
    pub fn learn(part: Part, values: &Values<'_>, rows: &[usize], bins: usize) -> Option<Self> {
        let known = rows
            .iter()
            .filter_map(|&row| Some(part.of(values.get(row).known()?, values.offset(row))));
        let mut all: Vec<_> = known.collect();
        all.sort_unstable_by(f64::total_cmp);
        let sorted = tame(&all, 1 + all.len() / 100, WILD_GAP);
        let standard = Some(Standard::of(sorted)).filter(Standard::varies)?;
        let mut edges = Vec::from_iter(edges(sorted, bins).map(|edge| standard.apply(edge)));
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

    /// Writes the score of `value`, and then its bins.
    #[inline]
    pub fn encode(&self, value: f64, inputs: &mut [f32]) {
        let value = self.limits.map_or(value, |[low, high]| value.max(low).min(high));
        let score = self.standard.apply(value);
        inputs[0] = (score / (1.0 + (score / CLIP).powi(2)).sqrt()) as f32;
        let bins = inputs[1..].iter_mut().zip(&self.bins);
        bins.for_each(|(input, bin)| *input = bin.apply(score) as f32);
    }
}
