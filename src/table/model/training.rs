//! Training a model's networks side by side, and choosing when to stop.

use alloc::vec::Vec;

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

use super::calibration::{best_factor, log_loss};
use super::folds::FoldRows;
use super::inputs::Inputs;
use super::member::{Member, Trainee};
use super::recipe::Recipe;
use super::target::Target;
use crate::Result;
use crate::pass::scheduler::threads;

/// How often in a run the networks are scored.
const CHECKS: usize = 20;
/// Averaging undoes some of each network's overfitting, so a later point wins within this factor.
const NEAR_TIE: f64 = 1.04;
/// Bins help some tables and harm others, so every second network starts with weak ones.
const BIN_GAINS: [f32; 2] = [1.0, 0.2];

/// Trains each network without its own fold, and keeps all from the same point of the run: one
/// fold alone is too small to choose by.
pub(super) fn train(
    inputs: &Inputs<'_>,
    target: &Target,
    (recipe, folds): (&Recipe, Vec<FoldRows>),
    seed: u64,
    progress: &dyn Fn(f64),
) -> Result<Vec<Member>> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let trainees = folds.into_iter().zip(BIN_GAINS.into_iter().cycle());
    let trainees = trainees.map(|(fold, gain)| {
        Trainee::new(inputs, target, recipe, fold, gain, Xoshiro256PlusPlus::from_rng(&mut rng))
    });
    let mut trainees = trainees.collect::<Result<Vec<_>>>()?;

    let (mut kept, mut least) = (Vec::new(), f64::INFINITY);
    for check in 1..=CHECKS {
        let members =
            threads::map(&mut trainees, |trainee| trainee.advance(recipe.steps * check / CHECKS));
        let members = members.into_iter().collect::<Result<Vec<_>>>()?;
        let loss = validation_loss(&members, target);
        least = least.min(loss);
        if kept.is_empty() || loss <= NEAR_TIE * least {
            kept = members;
        }
        progress(check as f64 / CHECKS as f64);
    }
    if target.is_classes() {
        calibrate(&mut kept, target)?;
    }
    Ok(kept)
}

/// All held-out rows, and the outputs for them.
pub(super) fn pool(members: &[Member]) -> (Vec<usize>, Vec<f32>) {
    let rows = members.iter().flat_map(|member| &member.held_out).copied().collect();
    (rows, members.iter().flat_map(|member| &member.outputs).copied().collect())
}

fn validation_loss(members: &[Member], target: &Target) -> f64 {
    let (mut rows, mut outputs) = pool(members);
    for Member { twins, .. } in members {
        rows.extend(&twins.0);
        outputs.extend(&twins.1);
    }
    if !target.is_classes() {
        return target.loss(&rows, &outputs);
    }
    // Too much or too little confidence is mended later, so it should hardly count here.
    let labels = target.labels_of(&rows);
    [0.7, 1.0, 1.4]
        .map(|factor| log_loss(&outputs, &labels, factor, 0.0))
        .into_iter()
        .fold(f64::INFINITY, f64::min)
}

/// Scales each last layer by the factor that suits the held-out rows.
fn calibrate(members: &mut [Member], target: &Target) -> Result<()> {
    let (rows, logits) = pool(members);
    let factor = best_factor(&logits, &target.labels_of(&rows)) as f32;
    for Member { network, .. } in members {
        let last = network.layers().len() - 1;
        network.set_weights(last, network.layers()[last].weights() * factor)?;
        if let Some(bias) = network.layers()[last].bias() {
            network.set_bias(last, bias * factor)?;
        }
    }
    Ok(())
}
