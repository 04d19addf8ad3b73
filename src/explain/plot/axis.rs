//! An axis for any finite values. Plotters' own can hang on ranges that are tiny, huge or far from zero.

use std::{format, ops::Range, string::String, vec::Vec};

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

use crate::explain::number::rounded;

/// Values closer than this share of their size are drawn as equal: ticks could not tell them apart.
const RESOLUTION: f64 = 1e-12;
/// Likewise for values this close, whose steps would underflow.
const SMALLEST_SPAN: f64 = 1e-300;
/// The share of the span that is left free at each end.
const MARGIN: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Marks {
    Linear,
    /// At whole numbers only.
    Counts,
    /// The values are logarithms to base 10, and are marked as their powers.
    Powers,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    low: f64,
    high: f64,
    step: f64,
    marks: Marks,
}

impl Axis {
    /// Covers `values`, of which there is at least one, with 2 to about `ticks` ticks.
    pub fn new(values: impl Iterator<Item = f64>, marks: Marks, ticks: f64) -> Self {
        let (low, high) = extent(values);
        // Here and below, halves keep the span of the largest values from overflowing.
        let (half_span, size) = (high / 2.0 - low / 2.0, low.abs().max(high.abs()));
        let margin = if half_span > (size * RESOLUTION).max(SMALLEST_SPAN) {
            2.0 * MARGIN * half_span
        } else if size > SMALLEST_SPAN {
            size / 10.0
        } else {
            1.0
        };
        let (low, high) = ((low - margin).max(f64::MIN), (high + margin).min(f64::MAX));
        // Rounding up makes a step at most 2.5 times as long, so a fifth of the span gives two ticks.
        let least = (high / 2.0 - low / 2.0) / (ticks.max(5.0) / 2.0);
        let power = 10_f64.powf(least.log10().floor());
        let round =
            [1.0, 2.0, 5.0].into_iter().find(|round| round * power >= least).unwrap_or(10.0);
        let step = if marks == Marks::Linear { round * power } else { (round * power).max(1.0) };
        Self { low, high, step, marks }
    }

    pub fn ticks(&self) -> impl Iterator<Item = f64> {
        let (first, last) = ((self.low / self.step).ceil(), (self.high / self.step).floor());
        (first as i64..=last as i64).map(|index| index as f64 * self.step)
    }

    pub fn label(&self, tick: f64) -> String {
        match self.marks {
            Marks::Powers if tick.abs() > 3.0 => format!("1e{tick}"),
            Marks::Powers => rounded(10_f64.powf(tick), 1),
            // The digits down to that of the step, and one to spare.
            _ => rounded(tick, (tick / self.step).abs().max(1.0).log10() as usize + 3),
        }
    }

    /// Where `value` lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        (value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0)
    }
}

/// The smallest and the largest value.
pub(super) fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        start + (f64::from(end - start) * self.share(*value)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks().collect() }
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}
