//! The training of one network of a model.

use alloc::{boxed::Box, vec, vec::Vec};

use nalgebra::DVector;
use rand::{RngExt, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

use super::encoding::{Feature, Form};
use super::inputs::Inputs;
use super::recipe::{EMBEDDING_WIDTH, Recipe};
use super::target::Target;
use crate::activation::Identity;
use crate::optim::{AdamW, Muon, Optimizer, Schedule};
use crate::{Init, Network, Result, Trainer};

/// The gains are updated this many times in a run, but only during its first part.
const GAIN_UPDATES: usize = 60;
const GAINS_SETTLE_AT: f64 = 0.7;
/// Each sample's noise starts at one of this many places in a fixed stock.
const NOISE_STARTS: usize = 1 << 14;

/// A network in training.
pub(super) struct Trainee<'a> {
    inputs: &'a Inputs<'a>,
    target: &'a Target,
    recipe: &'a Recipe,
    network: Network,
    trainer: Trainer<'static>,
    rng: Xoshiro256PlusPlus,
    /// The training rows, and how many of them this epoch has used.
    rows: Vec<usize>,
    used: usize,
    step: usize,
    /// A factor on each dense input, and the one that it started with.
    gains: Vec<f32>,
    first_gains: Vec<f32>,
    noise: Vec<f32>,
    /// For each large category, the index that is learned in place of each one.
    stand_ins: Vec<Vec<usize>>,
}

/// The number of the first hidden layer. It reads the dense inputs, then a vector for each large
/// category, and then one for each free text, which the layers before it make.
pub(super) fn first_hidden(inputs: &Inputs<'_>) -> usize {
    inputs.in_form(Form::Words).count()
}

fn draw(
    inputs: &Inputs<'_>,
    recipe: &Recipe,
    outputs: usize,
    rng: &mut Xoshiro256PlusPlus,
) -> Result<Network> {
    let (mut builder, mut fan_in) = (Network::builder(inputs.width), inputs.dense);
    if (1..inputs.width).contains(&inputs.dense) {
        builder = builder.branch(|all| all.slice(0..inputs.dense));
    }
    for (_, feature, span) in inputs.in_form(Form::Index).chain(inputs.in_form(Form::Words)) {
        builder = builder.branch(|all| {
            let vector = match (feature.form(), all.slice(span)) {
                (Form::Index, index) => index.embedding(feature.indices(), EMBEDDING_WIDTH),
                (_, words) => words.layer(EMBEDDING_WIDTH, Identity).without_bias(),
            };
            // A category or a word that training has not met then says nothing.
            vector.init(Init::Normal { deviation: 0.0 })
        });
        fan_in += EMBEDDING_WIDTH;
    }
    // Small weights let the data, and not the draw, decide which inputs matter.
    let mut size = recipe.first_weights;
    for &width in &recipe.widths {
        let deviation = size / (fan_in as f64).sqrt();
        builder = builder.layer(width, recipe.activation.clone()).init(Init::Normal { deviation });
        builder = if recipe.layer_norm { builder.layer_norm() } else { builder };
        builder = if recipe.dropout > 0.0 { builder.dropout(recipe.dropout) } else { builder };
        (fan_in, size) = (width, 0.6);
    }
    builder.layer(outputs, Identity).init(Init::Normal { deviation: 0.03 }).build(rng)
}

/// The categories that have fewer than `least` of the `rows` share the index of an unseen one.
fn stand_ins(inputs: &Inputs<'_>, rows: &[usize], least: usize) -> Vec<Vec<usize>> {
    let of_feature = |(at, feature, _): (usize, &Feature, _)| {
        let mut counts = vec![0; feature.indices()];
        rows.iter().for_each(|&row| counts[feature.index(inputs.values(at).get(row))] += 1);
        let stand_in =
            |index: usize| if counts[index] < least { feature.keys().len() } else { index };
        (0..counts.len()).map(stand_in).collect()
    };
    inputs.in_form(Form::Index).map(of_feature).collect()
}

impl<'a> Trainee<'a> {
    pub fn new(
        inputs: &'a Inputs<'a>,
        target: &'a Target,
        recipe: &'a Recipe,
        rows: Vec<usize>,
        mut rng: Xoshiro256PlusPlus,
    ) -> Result<Self> {
        let network = draw(inputs, recipe, target.width, &mut rng)?;
        let optimizer: Box<dyn Optimizer> = match recipe.muon {
            true => Box::new(Muon::new(recipe.rate).weight_decay(recipe.decay)),
            false => Box::new(AdamW::new(recipe.rate).betas(0.9, 0.95).weight_decay(recipe.decay)),
        };
        let mut trainer = Trainer::new(target.training_loss(recipe.smoothing), optimizer)
            .epochs(recipe.steps)
            .schedule(Schedule::cosine(0.1))
            .l1(recipe.l1)
            .seed(rng.random());
        if recipe.is_averaged {
            trainer = trainer.average_weights(1.0 - 20.0 / recipe.steps as f64);
        }
        let bins = inputs.in_form(Form::Dense).flat_map(|(_, feature, _)| feature.bins());
        let gains: Vec<_> = bins.map(|is_bin| if is_bin { recipe.bin_gain } else { 1.0 }).collect();
        let (used, first_gains) = (rows.len(), gains.clone());
        let bound = 3_f32.sqrt() * recipe.noise;
        let noise =
            (0..NOISE_STARTS + inputs.dense).map(|_| rng.random_range(-bound..=bound)).collect();
        let stand_ins = stand_ins(inputs, &rows, recipe.least_rows);
        Ok(Self {
            inputs,
            target,
            recipe,
            network,
            trainer,
            rng,
            rows,
            used,
            step: 0,
            gains,
            first_gains,
            noise,
            stand_ins,
        })
    }

    /// Trains up to this `share` of the run, and returns the network as it then is.
    pub fn advance(&mut self, share: f64) -> Result<Network> {
        let steps = self.recipe.steps;
        while self.step < (share * steps as f64) as usize {
            self.learn_batch()?;
            self.step += 1;
            if self.step.is_multiple_of(steps / GAIN_UPDATES)
                && (self.step as f64) < GAINS_SETTLE_AT * steps as f64
            {
                self.update_gains();
            }
        }
        // With the gains and the stand-ins in its parameters, it is an ordinary network.
        let mut network = self.trainer.average().unwrap_or(&self.network).clone();
        let first = first_hidden(self.inputs);
        let mut weights = network.layers()[first].weights().into_owned();
        weights.column_iter_mut().zip(&self.gains).for_each(|(mut column, &gain)| column *= gain);
        network.set_weights(first, weights)?;
        let tables = network.embeddings().zip(&self.stand_ins);
        let tables = Vec::from_iter(tables.map(|(table, indices)| table.select_columns(indices)));
        tables
            .into_iter()
            .enumerate()
            .try_for_each(|(at, table)| network.set_embedding(at, table))?;
        Ok(network)
    }

    fn learn_batch(&mut self) -> Result<f64> {
        let len = self.recipe.batch.min(self.rows.len());
        if self.used + len > self.rows.len() {
            self.rows.shuffle(&mut self.rng);
            self.used = 0;
        }
        let rows = &self.rows[self.used..][..len];
        self.used += len;
        let mut filled = self.inputs.filled_of(rows);
        for sample in filled.chunks_mut(self.inputs.filled.max(1)) {
            let (dense, indices) = sample.split_at_mut(self.inputs.dense);
            let noise = &self.noise[self.rng.random_range(0..NOISE_STARTS)..];
            let changes = self.gains.iter().zip(noise);
            dense.iter_mut().zip(changes).for_each(|(input, (gain, noise))| {
                // An input without a gain stays zero, which the products skip.
                *input = if *gain > 0.0 { *input * gain + noise } else { 0.0 }
            });
            let pairs = indices.iter_mut().zip(&self.stand_ins);
            pairs.for_each(|(index, stand_ins)| *index = stand_ins[*index as usize] as f32);
        }
        let samples = self.inputs.with_words(rows, filled)?;
        self.target.teach((&mut self.trainer, &mut self.network), rows, &samples)
    }

    /// Turns up the inputs whose weights have grown, and turns down the rest. This selects
    /// features softly, as RealMLP's scaling layer does, with no further kind of layer.
    fn update_gains(&mut self) {
        let weights = self.network.layers()[first_hidden(self.inputs)].weights();
        let strength = |input, _| weights.column(input).norm().powf(self.recipe.selection);
        let mut strengths = DVector::from_fn(self.gains.len(), strength);
        let usual = |own: &[f32]| {
            (own.iter().map(|strength| strength.powi(2)).sum::<f32>() / own.len() as f32).sqrt()
        };
        for (.., span) in self.inputs.in_form(Form::Dense).filter(|_| self.recipe.selects_columns) {
            let own = &mut strengths.as_mut_slice()[span];
            own.fill(usual(own));
        }
        let usual = usual(strengths.as_slice()).max(f32::MIN_POSITIVE);
        for ((gain, first), strength) in
            self.gains.iter_mut().zip(&self.first_gains).zip(&strengths)
        {
            *gain += 0.3 * (first * strength / usual - *gain);
        }
    }
}
