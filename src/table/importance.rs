//! Permutation importance: how much worse the answers get when a column is shuffled.

use alloc::{vec, vec::Vec};

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};
use rayon::prelude::*;

use super::encoding::Inputs;
use super::member::Member;
use super::model::outputs;
use super::target::Target;
use crate::Result;

/// Rows for each network. More would cost time and hardly change the order.
const MAX_ROWS: usize = 1000;

/// For each feature, the rise in the mean loss of each network on its own held-out rows.
pub(super) fn of_features(
    members: &[Member],
    inputs: &Inputs<'_>,
    target: &Target,
    seed: u64,
) -> Result<Vec<f64>> {
    let (mut rises, mut count) = (vec![0.0; inputs.spans().count()], 0);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    for Member { network, held_out, .. } in members {
        // Few rows are used several times, each time with another partner.
        let mut rows: Vec<_> =
            held_out.iter().copied().cycle().take(MAX_ROWS.max(held_out.len())).collect();
        rows.shuffle(&mut rng);
        rows.truncate(MAX_ROWS);
        count += rows.len();
        for rows in inputs.parts(&rows) {
            let samples = inputs.of(rows);
            let loss = |samples: &[f32]| Ok(target.loss(rows, &outputs(network, samples)?));
            let intact: f64 = loss(&samples)?;
            let spans: Vec<_> = inputs.spans().collect();
            rises.par_iter_mut().zip(spans).try_for_each(|(rise, span)| {
                // The rows are in random order, so taking from the next one is a shuffle.
                let mut mixed = samples.clone();
                let next = samples.chunks(inputs.width).cycle().skip(1);
                mixed.chunks_mut(inputs.width).zip(next).for_each(|(sample, next)| {
                    sample[span.clone()].copy_from_slice(&next[span.clone()])
                });
                loss(&mixed).map(|loss| *rise += loss - intact) as Result<()>
            })?;
        }
    }
    Ok(rises.into_iter().map(|rise| rise / count as f64).collect())
}
