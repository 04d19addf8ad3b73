//! Permutation importance: how much worse the answers get when a column is shuffled.

use alloc::{vec, vec::Vec};

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

use super::inputs::{Inputs, outputs};
use super::member::Member;
use super::target::Target;
use crate::activation::{Identity, Relu};
use crate::pass::scheduler::threads;
use crate::{Layer, Network, Result};

/// Rows for each network. More would cost time and hardly change the order.
const MAX_ROWS: usize = 1000;

/// For each feature, the rise in the mean loss of each network on its own held-out rows.
///
/// A feature only adds its own change to the first layer's sums. Running that whole layer for each
/// would take time in the square of the number of columns.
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
        let (first, rest) = (&network.layers()[0], Network::new(network.layers()[1..].to_vec())?);
        debug_assert!(*first.activation() == Relu.into() && first.layer_norm().is_none());
        let weights = first.weights();
        let whole = Network::new([match first.bias() {
            Some(bias) => Layer::new(weights, bias, Identity)?,
            None => Layer::without_bias(weights, Identity)?,
        }])?;
        let spans: Vec<_> = inputs.spans().collect();
        for rows in inputs.parts(&rows) {
            let samples = inputs.of(rows);
            let sums = outputs(&whole, &samples)?;
            let loss = |mut changes: Vec<f32>| -> Result<f64> {
                changes.iter_mut().zip(&sums).for_each(|(own, sum)| *own = (*own + sum).max(0.0));
                Ok(target.loss(rows, &outputs(&rest, &changes)?))
            };
            let intact = loss(vec![0.0; sums.len()])?;
            let outcomes = threads::map(rises.iter_mut().zip(&spans), |(rise, span)| {
                // The rows are in random order, so taking from the next one is a shuffle.
                let own = samples.chunks(inputs.width).map(|sample| &sample[span.clone()]);
                let mut changes = Vec::with_capacity(rows.len() * span.len());
                for (own, next) in own.clone().zip(own.cycle().skip(1)) {
                    changes.extend(own.iter().zip(next).map(|(own, next)| next - own));
                }
                let part = Layer::without_bias(weights.columns_range(span.clone()), Identity)?;
                let changes = outputs(&Network::new([part])?, &changes)?;
                loss(changes).map(|loss| *rise += loss - intact)
            });
            outcomes.into_iter().collect::<Result<()>>()?;
        }
    }
    Ok(rises.into_iter().map(|rise| rise / count as f64).collect())
}
