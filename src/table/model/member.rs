//! The training of one network of a model.

use alloc::vec::Vec;

use nalgebra::DVector;
use rand::{RngExt, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

use super::folds::FoldRows;
use super::inputs::{Inputs, outputs};
use super::recipe::Recipe;
use super::target::Target;
use crate::activation::{Identity, Relu};
use crate::optim::{AdamW, Schedule};
use crate::{Dataset, Init, Network, Result, Trainer, WithMissing};

/// The gains are updated this many times in a run, but only during its first part.
const GAIN_UPDATES: usize = 60;
const GAINS_SETTLE_AT: f64 = 0.7;
/// Each sample's noise starts at one of this many places in a fixed stock.
const NOISE_STARTS: usize = 1 << 14;

/// A network, with its outputs for the rows that it has not seen.
pub(super) struct Member {
    pub network: Network,
    pub held_out: Vec<usize>,
    pub outputs: Vec<f32>,
    /// The twins of its fold, and its outputs for them.
    pub twins: (Vec<usize>, Vec<f32>),
}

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
    held_out: Vec<usize>,
    twins: Vec<usize>,
    step: usize,
    /// A factor on each input, and the one that it started with.
    gains: Vec<f32>,
    first_gains: Vec<f32>,
    noise: Vec<f32>,
}

impl<'a> Trainee<'a> {
    /// `bin_gain` is how strong the bins are at first, beside the other inputs.
    pub fn new(
        inputs: &'a Inputs<'a>,
        target: &'a Target,
        recipe: &'a Recipe,
        FoldRows { training: rows, held_out, twins }: FoldRows,
        bin_gain: f32,
        mut rng: Xoshiro256PlusPlus,
    ) -> Result<Self> {
        // Small weights let the data, and not the draw, decide which inputs matter.
        let (mut builder, mut fan_in) = (Network::builder(inputs.width), inputs.width);
        for &width in &recipe.widths {
            builder = builder
                .layer(width, Relu)
                .init(Init::Normal { deviation: 0.6 / (fan_in as f64).sqrt() });
            fan_in = width;
        }
        let network = builder
            .layer(target.outputs.len(), Identity)
            .init(Init::Normal { deviation: 0.03 })
            .draw(&mut rng)?;
        let optimizer = AdamW::new(recipe.rate).betas(0.9, 0.95).weight_decay(0.05);
        let trainer = Trainer::new(target.training_loss(), optimizer);
        let trainer = trainer.epochs(recipe.steps).schedule(Schedule::cosine(0.1)).l1(recipe.l1);

        let gains: Vec<_> =
            inputs.bins().into_iter().map(|is_bin| if is_bin { bin_gain } else { 1.0 }).collect();
        let bound = 3_f32.sqrt() * recipe.noise;
        let noise =
            (0..NOISE_STARTS + inputs.width).map(|_| rng.random_range(-bound..=bound)).collect();
        Ok(Self {
            inputs,
            target,
            recipe,
            network,
            trainer,
            rng,
            used: rows.len(),
            rows,
            held_out,
            twins,
            step: 0,
            first_gains: gains.clone(),
            gains,
            noise,
        })
    }

    /// Trains up to `step`, and returns the network as it then is.
    pub fn advance(&mut self, step: usize) -> Result<Member> {
        while self.step < step {
            self.learn_batch()?;
            self.step += 1;
            let steps = self.recipe.steps;
            if self.step.is_multiple_of(steps / GAIN_UPDATES)
                && (self.step as f64) < GAINS_SETTLE_AT * steps as f64
            {
                self.update_gains();
            }
        }
        // With the gains in its weights, it is an ordinary network.
        let mut network = self.network.clone();
        let mut weights = network.layers()[0].weights().into_owned();
        weights.column_iter_mut().zip(&self.gains).for_each(|(mut column, &gain)| column *= gain);
        network.set_weights(0, weights)?;
        let answer = |rows: &[usize]| -> Result<_> {
            let parts =
                self.inputs.parts(rows).map(|rows| outputs(&network, &self.inputs.of(rows)));
            Ok((rows.to_vec(), parts.collect::<Result<Vec<_>>>()?.concat()))
        };
        let ((held_out, outputs), twins) = (answer(&self.held_out)?, answer(&self.twins)?);
        Ok(Member { network, held_out, outputs, twins })
    }

    fn learn_batch(&mut self) -> Result<f64> {
        let (len, width) = (self.recipe.batch.min(self.rows.len()), self.inputs.width);
        if self.used + len > self.rows.len() {
            self.rows.shuffle(&mut self.rng);
            self.used = 0;
        }
        let rows = &self.rows[self.used..][..len];
        self.used += len;
        let mut samples = self.inputs.of(rows);
        for sample in samples.chunks_mut(width) {
            let noise = &self.noise[self.rng.random_range(0..NOISE_STARTS)..];
            sample
                .iter_mut()
                .zip(&self.gains)
                .zip(noise)
                .for_each(|((input, gain), noise)| *input = *input * gain + noise);
        }
        if self.target.is_classes() {
            self.trainer.step(
                &mut self.network,
                &Dataset::from_slice(&samples, width, &self.target.labels_of(rows))?,
            )
        } else {
            self.trainer.step(
                &mut self.network,
                &Dataset::from_slice(&samples, width, &WithMissing(self.target.values_of(rows)))?,
            )
        }
    }

    /// Turns up the inputs whose weights have grown, and turns down the rest. This selects
    /// features softly, as RealMLP's scaling layer does, with no further kind of layer.
    fn update_gains(&mut self) {
        let weights = self.network.layers()[0].weights();
        let strengths = DVector::from_iterator(
            weights.ncols(),
            weights.column_iter().map(|column| column.norm().powf(1.5)),
        );
        let usual = (strengths.norm() / (strengths.len() as f32).sqrt()).max(f32::MIN_POSITIVE);
        for ((gain, first), strength) in
            self.gains.iter_mut().zip(&self.first_gains).zip(&strengths)
        {
            *gain += 0.3 * (first * strength / usual - *gain);
        }
    }
}
