//! Training a model's networks side by side, and choosing when to stop.

use alloc::vec::Vec;

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

use super::folds::FoldRows;
use super::inputs::Inputs;
use super::member::Trainee;
use super::recipe::Recipe;
use super::target::Target;
use crate::pass::scheduler::threads;
use crate::{Network, Result};

/// How often in a run the networks are scored.
const CHECKS: usize = 20;
/// Averaging undoes some of each network's overfitting, so a later point wins within this factor.
const NEAR_TIE: f64 = 1.01;
/// A run is given up if its loss is this many times its least, this many checks after that.
const OVERFITTED: f64 = 1.05;
const PATIENCE: usize = 4;

/// The networks of one recipe, one for each fold.
#[derive(Default)]
pub(super) struct Team {
    pub networks: Vec<Network>,
    /// For each of the [`checked_rows`], the outputs of the network of its fold.
    pub outputs: Vec<f32>,
}

/// The rows that choices are made by: the held-out ones of all `folds`, and then their twins.
pub(super) fn checked_rows(folds: &[FoldRows]) -> Vec<usize> {
    let twins = folds.iter().flat_map(|fold| &fold.twins);
    folds.iter().flat_map(|fold| &fold.held_out).chain(twins).copied().collect()
}

/// Trains a network for each recipe and each fold. Those of one recipe are all kept from the same
/// point of the run: one fold alone is too small to choose by.
pub(super) fn train(
    inputs: &Inputs<'_>,
    target: &Target,
    (recipes, folds): (&[Recipe], &[FoldRows]),
    seed: u64,
    progress: &dyn Fn(f64),
) -> Result<Vec<Team>> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut runs = Vec::new();
    for recipe in recipes {
        let trainees = folds.iter().map(|fold| {
            let rng = Xoshiro256PlusPlus::from_rng(&mut rng);
            Trainee::new(inputs, target, recipe, fold.training.clone(), rng)
        });
        let trainees = trainees.collect::<Result<_>>()?;
        runs.push(Run { trainees, kept: Team::default(), least: f64::INFINITY, best_check: 0 });
    }
    let rows = checked_rows(folds);
    for check in 1..=CHECKS {
        let share = check as f64 / CHECKS as f64;
        let trainees = runs.iter_mut().flat_map(|run| run.trainees.iter_mut().zip(folds));
        let members = threads::map(Vec::from_iter(trainees), |(trainee, fold)| -> Result<_> {
            let network = [trainee.advance(share)?];
            let answer = |rows| inputs.outputs(&network, rows);
            Ok((answer(&fold.held_out)?, answer(&fold.twins)?, network))
        });
        let mut members = members.into_iter();
        for run in runs.iter_mut().filter(|run| !run.trainees.is_empty()) {
            let (mut team, mut of_twins) = (Team::default(), Vec::new());
            for member in members.by_ref().take(folds.len()) {
                let (held_out, twins, network) = member?;
                team.outputs.extend(held_out);
                of_twins.extend(twins);
                team.networks.extend(network);
            }
            team.outputs.extend(of_twins);
            run.judge(validation_loss(target, &rows, &team.outputs), team, check);
        }
        progress(share);
    }
    Ok(runs.into_iter().map(|run| run.kept).collect())
}

/// The training of one recipe.
struct Run<'a> {
    /// None are left once it has been given up.
    trainees: Vec<Trainee<'a>>,
    kept: Team,
    least: f64,
    best_check: usize,
}

impl Run<'_> {
    fn judge(&mut self, loss: f64, team: Team, check: usize) {
        if loss < self.least {
            (self.least, self.best_check) = (loss, check);
        }
        if self.kept.networks.is_empty() || loss <= NEAR_TIE * self.least {
            self.kept = team;
        }
        if loss > OVERFITTED * self.least && check >= self.best_check + PATIENCE {
            self.trainees.clear();
        }
    }
}

fn validation_loss(target: &Target, rows: &[usize], outputs: &[f32]) -> f64 {
    // Too much or too little confidence is mended later, so it should hardly count here.
    let factors = if target.is_classes() { &[0.7, 1.0, 1.4][..] } else { &[1.0] };
    let losses = factors.iter().map(|&factor| target.tempered_loss(rows, outputs, factor));
    losses.fold(f64::INFINITY, f64::min)
}
