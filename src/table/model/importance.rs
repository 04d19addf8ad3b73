//! Permutation importance: how much worse the answers get when a column is shuffled.

use alloc::{vec, vec::Vec};

use nalgebra::{DMatrix, Dyn, Matrix, RawStorage};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

use super::encoding::Form;
use super::folds::FoldRows;
use super::inputs::Inputs;
use super::member::first_hidden;
use super::recipe::EMBEDDING_WIDTH;
use super::target::Target;
use crate::activation::Identity;
use crate::pass::scheduler::threads;
use crate::{Layer, Network, Result};

/// Rows for each fold. More would cost time and hardly change the order.
const MAX_ROWS: usize = 1000;

/// For each feature, the rise in the mean loss on the held-out rows. The `networks` take the `folds`
/// in turn.
///
/// A feature only adds its own change to the first hidden layer's sums. Running that whole layer
/// for each would take time in the square of the number of columns.
pub(super) fn of_features(
    (networks, folds): (&[Network], &[FoldRows]),
    inputs: &Inputs<'_>,
    target: &Target,
    seed: u64,
) -> Result<Vec<f64>> {
    // Each feature's number, and where it lies among the values that the layer reads.
    let mut spans = Vec::from_iter(inputs.in_form(Form::Dense).map(|(at, _, span)| (at, span)));
    let embedded = inputs.in_form(Form::Index).chain(inputs.in_form(Form::Words));
    let starts = (inputs.dense..).step_by(EMBEDDING_WIDTH);
    spans
        .extend(embedded.zip(starts).map(|((at, ..), start)| (at, start..start + EMBEDDING_WIDTH)));

    let (mut rises, mut count) = (vec![0.0; spans.len()], 0);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    for (fold, FoldRows { held_out, .. }) in folds.iter().enumerate() {
        // Few rows are used several times, each time with another partner.
        let mut rows: Vec<_> =
            held_out.iter().copied().cycle().take(MAX_ROWS.max(held_out.len())).collect();
        rows.shuffle(&mut rng);
        rows.truncate(MAX_ROWS);
        count += rows.len();
        for rows in inputs.parts(&rows) {
            let own = networks.iter().skip(fold).step_by(folds.len());
            let filled = inputs.filled_of(rows);
            let halves = own.map(|network| Halves::new(network, inputs, rows, &filled));
            let halves = halves.collect::<Result<Vec<_>>>()?;
            let loss = |outputs: &dyn Fn(&Halves<'_>) -> Result<DMatrix<f32>>| -> Result<f64> {
                let mut total = DMatrix::zeros(target.width, rows.len());
                halves.iter().try_for_each(|own| outputs(own).map(|outputs| total += outputs))?;
                Ok(target.loss(rows, (total / halves.len() as f32).as_slice()))
            };
            let intact = loss(&|own| own.rest.forward(&own.sums))?;
            let losses = threads::map(&spans, |(_, span)| {
                loss(&|own| {
                    // The rows are in random order, so taking from the next one is a shuffle.
                    let read = own.read.rows_range(span.clone());
                    let change = |at, row| read[(at, (row + 1) % rows.len())] - read[(at, row)];
                    let changes = DMatrix::from_fn(span.len(), rows.len(), change);
                    let weights = own.first.weights();
                    own.rest.forward(
                        &(times(weights.columns_range(span.clone()), &changes)? + &own.sums),
                    )
                })
            });
            for ((at, _), loss) in spans.iter().zip(losses) {
                rises[*at] += loss? - intact;
            }
        }
    }
    Ok(rises.into_iter().map(|rise| rise / count as f64).collect())
}

fn times(
    weights: Matrix<f32, Dyn, Dyn, impl RawStorage<f32, Dyn, Dyn>>,
    values: &DMatrix<f32>,
) -> Result<DMatrix<f32>> {
    Network::new([Layer::without_bias(weights, Identity)?])?.forward(values)
}

/// A network cut at the product of its first hidden layer, for some rows.
struct Halves<'a> {
    first: &'a Layer,
    /// What that layer reads, and its product with the weights, with a column for each row.
    read: DMatrix<f32>,
    sums: DMatrix<f32>,
    rest: Network,
}

impl<'a> Halves<'a> {
    fn new(
        network: &'a Network,
        inputs: &Inputs<'_>,
        rows: &[usize],
        filled: &[f32],
    ) -> Result<Self> {
        let (texts, hidden) = network.layers().split_at(first_hidden(inputs));
        let first = &hidden[0];
        let mut read = Vec::with_capacity(first.inputs() * rows.len());
        for (sample, &row) in rows.iter().enumerate() {
            let (dense, indices) = filled[sample * inputs.filled..].split_at(inputs.dense);
            read.extend(dense);
            for (table, &index) in network.embeddings().zip(indices) {
                read.extend(&table.column(index as usize));
            }
            for (layer, (at, feature, _)) in texts.iter().zip(inputs.in_form(Form::Words)) {
                let words = || feature.entries(inputs.values(at).words(row));
                read.extend(layer.weights().row_iter().map(|weights| {
                    words().map(|(input, value)| weights[input] * value).sum::<f32>()
                }));
            }
        }
        let read = DMatrix::from_vec(first.inputs(), rows.len(), read);
        let (same, bias) = (DMatrix::identity(first.outputs(), first.outputs()), first.bias());
        let mut passing =
            Layer::new(same, bias.expect("a hidden layer has one"), first.activation().clone())?;
        if let Some(norm) = first.layer_norm() {
            passing = passing.with_layer_norm(norm.gain, norm.shift, norm.epsilon)?;
        }
        let rest = Network::new([passing].into_iter().chain(hidden[1..].iter().cloned()))?;
        Ok(Self { first, sums: times(first.weights(), &read)?, read, rest })
    }
}
