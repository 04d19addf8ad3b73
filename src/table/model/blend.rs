//! How much each recipe counts in a model, by how it does on the held-out rows.

use alloc::{vec, vec::Vec};

use super::calibration::best_factor;
use super::target::Target;
use super::training::Team;
use crate::Result;

/// A recipe's weight is doubled or halved at most this often.
const ROUNDS: usize = 8;

/// All networks as one team, with each one's weight in its last layer, so that their plain mean is
/// the blend. A classifier's is also calibrated. `rows` are those of the teams' outputs.
pub(super) fn blend(mut teams: Vec<Team>, target: &Target, rows: &[usize]) -> Result<Team> {
    let calibrate = |team: &mut Team| match target.is_classes() {
        true => team.scale(best_factor(|factor| target.tempered_loss(rows, &team.outputs, factor))),
        false => Ok(()),
    };
    teams.iter_mut().try_for_each(calibrate)?;
    let weights = weights(&teams, target, rows);
    let mut all = Team { networks: Vec::new(), outputs: mean(&teams, &weights) };
    let usual = weights.iter().sum::<f64>() / weights.len() as f64;
    for (mut team, weight) in teams.into_iter().zip(weights) {
        team.scale(weight / usual)?;
        all.networks.extend(team.networks);
    }
    calibrate(&mut all).map(|()| all)
}

fn mean(teams: &[Team], weights: &[f64]) -> Vec<f32> {
    let (mut means, total) = (vec![0.0; teams[0].outputs.len()], weights.iter().sum::<f64>());
    for (team, weight) in teams.iter().zip(weights) {
        let share = (weight / total) as f32;
        means.iter_mut().zip(&team.outputs).for_each(|(mean, output)| *mean += share * output);
    }
    means
}

/// Weights start equal, and only move for a gain that chance would seldom give: the loss of two rows.
fn weights(teams: &[Team], target: &Target, rows: &[usize]) -> Vec<f64> {
    let loss = |weights: &[f64]| target.loss(rows, &mean(teams, weights));
    let mut weights = vec![1.0; teams.len()];
    let mut least = loss(&weights);
    for team in (0..teams.len()).cycle().take(ROUNDS * teams.len()) {
        for factor in [2.0, 0.5] {
            let mut tried = weights.clone();
            tried[team] *= factor;
            let loss = loss(&tried);
            if loss < least * (1.0 - 2.0 / rows.len() as f64) {
                (weights, least) = (tried, loss);
            }
        }
    }
    weights
}

impl Team {
    fn scale(&mut self, factor: f64) -> Result<()> {
        let factor = factor as f32;
        self.outputs.iter_mut().for_each(|output| *output *= factor);
        for network in &mut self.networks {
            let last = network.layers().len() - 1;
            network.set_weights(last, network.layers()[last].weights() * factor)?;
            if let Some(bias) = network.layers()[last].bias() {
                network.set_bias(last, bias * factor)?;
            }
        }
        Ok(())
    }
}
