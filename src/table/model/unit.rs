//! Between a regression target in the user's units and one output of a network.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::inputs::Inputs;
use super::standard::{Standard, tame};
use super::trend::{self, Coefficient};
use crate::table::columns::Values;

/// A target is wild if the gap to the others is this many times their range.
const WILD_GAP: f64 = 10.0;
/// A target has a heavy tail if its deviation is this many times the size of its median.
const HEAVY: f64 = 4.0;

/// One regression target. The names here are part of the file format.
///
/// Usually a network learns its standard score, less the trend of a date. For a heavy tail, it learns the inverse
/// hyperbolic sine instead, which is a logarithm that also takes zero and both signs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Unit {
    pub standard: Standard,
    /// What an answer stays within, for inputs within their ranges.
    pub low: f64,
    pub high: f64,
    #[serde(default)]
    pub slopes: Vec<Coefficient>,
    /// For a heavy tail, the size of a target from which on errors count in proportion to it.
    #[serde(default)]
    pub knee: Option<f64>,
    /// The least and the greatest standardised target.
    #[serde(default)]
    pub outputs: Option<[f64; 2]>,
}

impl Unit {
    /// Learns from `rows`, and also returns those of them whose target is wild.
    pub fn learn(values: &Values<'_>, inputs: &Inputs<'_>, rows: &[usize]) -> (Self, Vec<usize>) {
        let mut known: Vec<_> =
            rows.iter().filter_map(|&row| Some((row, values.get(row).known()?))).collect();
        let mut all: Vec<_> = known.iter().map(|pair| pair.1).collect();
        all.sort_unstable_by(f64::total_cmp);
        let sorted = tame(&all, 1 + all.len() / 1000, WILD_GAP);
        let [low, high] = [sorted.first(), sorted.last()].map(|end| end.copied().unwrap_or(0.0));
        let wild = known
            .extract_if(.., |pair| !(low..=high).contains(&pair.1))
            .map(|pair| pair.0)
            .collect();

        let plain = Standard::of(sorted);
        let standardised: Vec<_> =
            known.iter().map(|&(row, value)| (row, plain.apply(value))).collect();
        let slopes = trend::learn(inputs, &standardised, |distance| plain.length(distance));
        // Many equal values at an end show a bound, such as a full scale. So does a sign that all share.
        let is_bound = |end: f64| {
            sorted.iter().filter(|&&value| value == end).count() > 2.max(sorted.len() / 100)
        };
        let mut unit = Self {
            standard: plain,
            low: if is_bound(low) {
                low
            } else if low >= 0.0 {
                0.0
            } else {
                f64::MIN
            },
            high: if is_bound(high) {
                high
            } else if high <= 0.0 {
                0.0
            } else {
                f64::MAX
            },
            slopes,
            knee: None,
            outputs: None,
        };
        let inner = |unit: &Self| {
            known.iter().map(|&(row, value)| unit.inner(value, inputs, row)).collect::<Vec<_>>()
        };
        unit.knee = knee(sorted, plain.length(1.0), &Standard::of(&inner(&unit)));
        let inner = inner(&unit);
        unit.standard = Standard::of(&inner);
        let scores = || inner.iter().map(|&value| unit.standard.apply(value));
        unit.outputs = Some([scores().fold(0.0, f64::min), scores().fold(0.0, f64::max)]);
        (unit, wild)
    }

    /// What the network learns, before it is standardised.
    fn inner(&self, value: f64, inputs: &Inputs<'_>, row: usize) -> f64 {
        let [within, beyond] = trend::of_row(&self.slopes, inputs, row);
        self.knee.map_or(value - within - beyond, |knee| ((value - beyond) / knee).asinh())
    }

    /// The output that a network should give for a row with this `value`.
    pub fn output(&self, value: f64, inputs: &Inputs<'_>, row: usize) -> f32 {
        self.standard.apply(self.inner(value, inputs, row)) as f32
    }

    /// A network's output, kept within those that it has learned.
    pub fn clamp(&self, output: f32) -> f64 {
        self.outputs.map_or(output.into(), |[low, high]| f64::from(output).max(low).min(high))
    }

    /// A [clamped](Self::clamp) output for a row, in the user's units.
    pub fn value(&self, output: f64, inputs: &Inputs<'_>, row: usize) -> f64 {
        let (inner, [within, beyond]) =
            (self.standard.undo(output), trend::of_row(&self.slopes, inputs, row));
        let value = self.knee.map_or(inner + within, |knee| knee * inner.sinh());
        (value.max(self.low).min(self.high) + beyond).clamp(f64::MIN, f64::MAX)
    }

    /// For a heavy tail, what turns an output into the inverse hyperbolic sine.
    pub fn tail(&self) -> Option<Standard> {
        self.knee.map(|_| self.standard)
    }

    pub fn fits(&self, features: usize) -> bool {
        self.slopes.iter().all(|slope| slope.feature < features)
    }
}

/// The size of the small targets, if they are lost beside the `deviation` of all, and also beside
/// what the trend has `left`.
fn knee(targets: &[f64], deviation: f64, left: &Standard) -> Option<f64> {
    let mut sizes: Vec<_> =
        targets.iter().map(|value| value.abs()).filter(|&size| size > 0.0).collect();
    sizes.sort_unstable_by(f64::total_cmp);
    let (small, median) = (*sizes.get(sizes.len() / 20)?, sizes[sizes.len() / 2]);
    (deviation > HEAVY * median && left.length(1.0) > small).then_some(small)
}

/// The loss of one `output` for its `target`, with its derivative.
///
/// For a heavy `tail` it is Poisson's deviance, extended to both signs. Like the squared error it is
/// least at the mean, where that of logarithms would be least at the median.
pub(super) fn loss(tail: Option<Standard>, output: f64, target: f64) -> (f64, f64) {
    let Some(standard) = tail else { return ((output - target).powi(2), 2.0 * (output - target)) };
    let (spread, [answer, truth]) = (
        standard.length(1.0),
        [output, target].map(|score| standard.undo(score).clamp(-40.0, 40.0)),
    );
    let size = standard.undo(0.0).cosh() * spread;
    let integral = |inner: f64| inner.cosh() - truth.sinh() * inner;
    (
        2.0 * (integral(answer) - integral(truth)) / (size * spread),
        2.0 * (answer.sinh() - truth.sinh()) / size,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deviance_has_its_slope_and_is_least_at_the_mean() {
        let standard = Standard::of(&[0.5, 1.0, 6.0]);
        let loss = |output, target| loss(Some(standard), output, target);
        for (output, target) in [(0.3, -1.0), (-2.0, 1.5), (1.0, 1.2)] {
            let difference = (loss(output + 1e-6, target).0 - loss(output - 1e-6, target).0) / 2e-6;
            assert!((difference / loss(output, target).1 - 1.0).abs() < 1e-6);
        }
        let [low, mean, high] = [2.0_f64, 51.0, 100.0].map(|value| standard.apply(value.asinh()));
        assert!((loss(mean, low).1 + loss(mean, high).1).abs() < 1e-9);
    }
}
