//! How far a regressor's answers miss, which gives its prediction intervals.
//!
//! Small networks learn the size of the held-out errors from the inputs. The errors divided by that
//! size then have one distribution for all rows, whose quantiles bound an interval. This is
//! normalised conformal prediction (Papadopoulos et al., 2008).

use alloc::{vec, vec::Vec};

use super::answers::Answers;
use super::folds::Groups;
use super::inputs::Inputs;
use super::recipe::{Recipe, SPREAD_FOLDS};
use super::target::Target;
use super::training::{Team, checked_rows, train};
use super::unit::Unit;
use crate::{Network, Result};

/// The most quantiles that are kept for a target.
const QUANTILES: usize = 1999;
/// An error counts as at least this share of the usual one, so that its logarithm has a floor.
const FLOOR: f64 = 0.05;

/// A model without intervals has neither networks nor quantiles.
#[derive(Clone, Debug, Default)]
pub(super) struct Spread {
    /// Their mean output for a target is the logarithm of its errors' size, less a constant.
    pub networks: Vec<Network>,
    /// For each target, its errors over their size, in rising order.
    pub quantiles: Vec<Vec<f32>>,
}

impl Spread {
    /// Learns from the `outputs` of a model for `rows` that it has held out.
    pub fn learn(
        (answers, groups): (&Answers<'_>, &Groups),
        (inputs, target, units): (&Inputs<'_>, &Target, &[Unit]),
        (rows, outputs): (&[usize], &[f32]),
        seed: u64,
    ) -> Result<Self> {
        let (width, len) = (units.len(), rows.iter().max().map_or(0, |last| last + 1));
        let mut errors = vec![f64::NAN; len * width];
        for (&row, outputs) in rows.iter().zip(outputs.chunks(width)) {
            for (at, &value) in target.values(row).iter().enumerate() {
                errors[row * width + at] = f64::from(value) - units[at].clamp(outputs[at]);
            }
        }
        let sizes = Target::of_values(answers, log_sizes(&errors, width), vec![None; width]);
        let folds = groups.folds(answers, &sizes.rows, [SPREAD_FOLDS; 2], seed);
        let (team, rows) = if folds.is_empty() {
            (Team { networks: Vec::new(), outputs: vec![0.0; rows.len() * width] }, rows.to_vec())
        } else {
            let recipes = [Recipe::for_spread(sizes.rows.len())];
            let mut teams = train(inputs, &sizes, (&recipes, &folds), seed, &|_| ())?;
            (teams.remove(0), checked_rows(&folds))
        };
        let quantiles = |at: usize| {
            let ratios = rows.iter().zip(team.outputs.chunks(width));
            let ratios = ratios.map(|(row, logs)| errors[row * width + at] as f32 / size(logs[at]));
            let mut ratios: Vec<_> = ratios.filter(|ratio| ratio.is_finite()).collect();
            ratios.sort_unstable_by(f32::total_cmp);
            let count = ratios.len().min(QUANTILES);
            (1..=count).map(|rank| ratios[rank * (ratios.len() + 1) / (count + 1) - 1]).collect()
        };
        Ok(Self { quantiles: (0..width).map(quantiles).collect(), networks: team.networks })
    }

    /// For each of `rows` and each target, how far below and above the networks' output the truth
    /// lies, in the share `coverage` of cases.
    pub fn reaches(
        &self,
        inputs: &Inputs<'_>,
        rows: &[usize],
        coverage: f64,
    ) -> Result<Vec<[f64; 2]>> {
        let ends = self.quantiles.iter().map(|sorted| {
            // A new error falls into each gap between the old ones, or beyond them, equally often.
            let outside = ((sorted.len() + 1) as f64 * (1.0 - coverage) / 2.0).round() as usize;
            let skipped = outside.saturating_sub(1);
            let [low, high] = [sorted.get(skipped), sorted.iter().nth_back(skipped)];
            [low.map_or(f32::MIN, |low| low.min(0.0)), high.map_or(f32::MAX, |high| high.max(0.0))]
        });
        let mut logs = inputs.outputs(&self.networks, rows)?;
        logs.resize(rows.len() * self.quantiles.len(), 0.0);
        let reach =
            |(log, ends): (f32, [f32; 2])| ends.map(|end| f64::from(end) * f64::from(size(log)));
        Ok(logs.into_iter().zip(ends.cycle()).map(reach).collect())
    }
}

fn size(log: f32) -> f32 {
    log.clamp(-8.0, 8.0).exp()
}

/// The logarithm of each error's size beside the mean one of its target. Gaps stay NaN.
fn log_sizes(errors: &[f64], width: usize) -> Vec<f32> {
    let usual = |at: usize| {
        let known = errors.iter().skip(at).step_by(width).filter(|error| !error.is_nan());
        (known.clone().map(|error| error.abs()).sum::<f64>() / known.count() as f64).max(1e-30)
    };
    let usual: Vec<_> = (0..width).map(usual).collect();
    let sizes = errors.iter().zip(usual.iter().cycle());
    sizes.map(|(error, usual)| (error.abs() / usual + FLOOR).ln() as f32).collect()
}
