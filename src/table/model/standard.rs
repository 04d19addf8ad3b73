//! The scale of a column, which a wild value does not set.

use serde::{Deserialize, Serialize};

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

/// The `sorted` values without the wild ones: up to `most` at either end that a gap of more than
/// `gap` times the range of the others sets apart.
pub(super) fn tame(sorted: &[f64], most: usize, gap: f64) -> &[f64] {
    let (len, most) = (sorted.len(), most.min(sorted.len().saturating_sub(1) / 3));
    // Halves cannot overflow.
    let distance = |from: usize, to: usize| sorted[to] / 2.0 - sorted[from] / 2.0;
    let is_apart = |step: f64, rest: f64| rest > 0.0 && step / gap > rest;
    let cuts = |[low, high]: [usize; 2]| {
        let rest = distance(low, len - 1 - high);
        (low == 0 || is_apart(distance(low - 1, low), rest))
            && (high == 0 || is_apart(distance(len - 1 - high, len - high), rest))
    };
    // An end can only be cut where its gap dwarfs the middle of the values.
    let middle = || distance(most, len - 1 - most);
    let lows = (0..=most).filter(|&low| low == 0 || distance(low - 1, low) / gap > middle());
    let highs = || {
        (0..=most)
            .filter(|&high| high == 0 || distance(len - 1 - high, len - high) / gap > middle())
    };
    let both = lows.flat_map(|low| highs().map(move |high| [low, high]));
    let [low, high] = both
        .filter(|&cut| cut != [0, 0] && cuts(cut))
        .max_by_key(|[low, high]| low + high)
        .unwrap_or([0, 0]);
    &sorted[low..len - high]
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_values_far_beyond_the_rest_are_wild() {
        let tame = |sorted| super::tame(sorted, 2, 3.0);
        assert_eq!(tame(&[1.0, 2.0, 3.0, 1e9]), [1.0, 2.0, 3.0]);
        assert_eq!(tame(&[-1e300, 1.0, 2.0, 3.0, 4.0, 1e4, 1e308]), [1.0, 2.0, 3.0, 4.0]);
        for sorted in [&[][..], &[5.0], &[1.0, 2.0, 3.0, 9.0], &[0.0, 0.0, 0.0, 0.0, 1e9]] {
            assert_eq!(tame(sorted), sorted);
        }
    }
}
