//! The linear trends of a target, which go on past the training range where a network cannot.

use alloc::{vec, vec::Vec};

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::encoding::Feature;
use super::inputs::Inputs;
use crate::table::columns::Kind;

/// A value more than this many ranges beyond its range is a slip of the pen, and counts as the range's end.
pub(super) const REACH: f64 = 10.0;
/// How many standard errors a slope must stand out by. Among thousands of columns, some would reach fewer.
const SIGNIFICANT: f64 = 4.5;
const MAX_SLOPES: usize = 24;
/// The most rows and cells that the trends are fitted on.
const MAX_ROWS: usize = 10_000;
const MAX_CELLS: usize = 1 << 19;

/// How a target changes with one feature. The names here are part of the file format.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Coefficient {
    pub feature: usize,
    pub range: [f64; 2],
    /// The mean position in the range, from 0 to 1.
    pub middle: f64,
    /// The target's change over the whole range, in its own units.
    pub rise: f64,
    /// Whether it also holds within the range, so that the networks learn only the rest. A date
    /// needs that, or its day of the year would take a share of the trend. Other columns lose by it.
    pub is_taken_out: bool,
}

impl Coefficient {
    /// Where a row lies within the range, measured from its middle, and how far beyond the range.
    fn position(&self, inputs: &Inputs<'_>, row: usize) -> [f64; 2] {
        let (Some(value), [low, high]) = (inputs.values(self.feature).get(row).known(), self.range)
        else {
            return [0.0; 2];
        };
        let position = (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0);
        let within = position.clamp(0.0, 1.0);
        [
            within - self.middle,
            Some(position - within).filter(|beyond| beyond.abs() <= REACH).unwrap_or(0.0),
        ]
    }
}

/// What `slopes` add to a row's target within their ranges, and beyond them.
pub(super) fn of_row(slopes: &[Coefficient], inputs: &Inputs<'_>, row: usize) -> [f64; 2] {
    slopes.iter().fold([0.0; 2], |[all_within, all_beyond], slope| {
        let [within, beyond] = slope.position(inputs, row);
        [
            all_within + if slope.is_taken_out { slope.rise * within } else { 0.0 },
            all_beyond + slope.rise * beyond,
        ]
    })
}

/// The slopes that stand out from the noise, for `(row, target)` pairs with standardised targets.
/// `unit` turns a standardised distance into the target's own units.
///
/// Features join one at a time, the most useful first, so that of two which say the same only one
/// gets a slope.
pub(super) fn learn(
    inputs: &Inputs<'_>,
    targets: &[(usize, f64)],
    unit: impl Fn(f64) -> f64,
) -> Vec<Coefficient> {
    let level = |(feature, (own, _)): (usize, (&Feature, _))| {
        Some(Coefficient {
            feature,
            range: own.range()?,
            middle: 0.0,
            rise: 0.0,
            is_taken_out: own.kind() == Kind::Date,
        })
    };
    let mut slopes: Vec<_> = inputs.columns().enumerate().filter_map(level).collect();
    let most = MAX_ROWS.min(MAX_CELLS / slopes.len().max(1));
    let is_tame = |&&(row, _): &&(usize, f64)| {
        slopes.iter().all(|slope| {
            inputs
                .values(slope.feature)
                .get(row)
                .known()
                .is_none_or(|value| slope.range[0] <= value && value <= slope.range[1])
        })
    };
    let mut sample: Vec<_> = targets
        .iter()
        .filter(|pair| {
            crate::kernel::dropout::derive_key(1, pair.0 as u64) % targets.len() as u64
                <= most as u64
        })
        .collect();
    // A row with a wild input would bend the line, unless nearly all rows have one somewhere.
    if 2 * sample.iter().copied().filter(is_tame).count() > sample.len() {
        sample.retain(is_tame);
    }
    let mut columns = Vec::with_capacity(slopes.len());
    for slope in &mut slopes {
        let known = || {
            sample.iter().filter(|pair| inputs.values(slope.feature).get(pair.0).known().is_some())
        };
        slope.middle = known().map(|pair| slope.position(inputs, pair.0)[0]).sum::<f64>()
            / known().count().max(1) as f64;
        columns.push(DVector::from_iterator(
            sample.len(),
            sample.iter().map(|pair| slope.position(inputs, pair.0)[0]),
        ));
    }
    let mut values = DVector::from_iterator(sample.len(), sample.iter().map(|pair| pair.1));
    values.add_scalar_mut(-values.mean());

    let chosen = choose(columns.clone(), values.clone());
    if chosen.is_empty() {
        return Vec::new();
    }
    let design = DMatrix::from_columns(
        &chosen.iter().map(|&index| columns[index].clone()).collect::<Vec<_>>(),
    );
    let Some(factor) = design.tr_mul(&design).cholesky() else { return Vec::new() };
    let rises = factor.solve(&design.tr_mul(&values));
    let residuals = values - &design * &rises;
    let steady = chosen.iter().zip(&rises).map(|(&index, &rise)| Coefficient {
        rise: unit(steady_part(rise, &columns[index], &residuals)),
        ..slopes[index]
    });
    steady.filter(|slope| slope.rise != 0.0 && slope.rise.is_finite()).collect()
}

/// Forward selection, with each chosen column projected out of the others and of the `residuals`.
fn choose(mut columns: Vec<DVector<f64>>, mut residuals: DVector<f64>) -> Vec<usize> {
    let (mut chosen, total) = (vec![], residuals.norm_squared());
    let sizes: Vec<_> = columns.iter().map(DVector::norm_squared).collect();
    while chosen.len() < MAX_SLOPES && chosen.len() + 3 < residuals.len() {
        // A column that the chosen ones nearly make up would get a large slope that another cancels.
        let fresh =
            (0..columns.len()).filter(|&index| columns[index].norm_squared() > 0.05 * sizes[index]);
        let gains = fresh.map(|index| {
            (index, columns[index].dot(&residuals).powi(2) / columns[index].norm_squared())
        });
        let Some((best, gain)) = gains.max_by(|one, other| one.1.total_cmp(&other.1)) else {
            break;
        };
        let noise = (residuals.norm_squared() - gain) / (residuals.len() - chosen.len() - 2) as f64;
        if gain <= SIGNIFICANT * SIGNIFICANT * noise || gain <= 1e-12 * total {
            break;
        }
        let direction = columns[best].normalize();
        for column in columns.iter_mut().chain([&mut residuals]) {
            column.axpy(-column.dot(&direction), &direction, 1.0);
        }
        chosen.push(best);
    }
    chosen
}

/// The part of `rise` that holds in both halves of the range. A curve that flattens, or turns, keeps little or none.
fn steady_part(rise: f64, positions: &DVector<f64>, residuals: &DVector<f64>) -> f64 {
    let share_in = |is_upper: bool| {
        let half = || {
            positions
                .iter()
                .zip(residuals)
                .filter(move |(position, _)| (**position > 0.0) == is_upper)
        };
        let count = half().count() as f64;
        let [position, residual] =
            [half().map(|pair| pair.0).sum::<f64>(), half().map(|pair| pair.1).sum()]
                .map(|sum| sum / count);
        let spread: f64 = half().map(|pair| (pair.0 - position).powi(2)).sum();
        let bend =
            half().map(|pair| (pair.0 - position) * (pair.1 - residual)).sum::<f64>() / spread;
        let variance = half()
            .map(|pair| (pair.1 - residual - bend * (pair.0 - position)).powi(2))
            .sum::<f64>()
            / count;
        // A half with one value cannot bend, and noise alone does not count as a bend.
        if spread > 1e-9 && bend * bend * spread > 9.0 * variance { 1.0 + bend / rise } else { 1.0 }
    };
    rise * share_in(false).min(share_in(true)).clamp(0.0, 1.0)
}
