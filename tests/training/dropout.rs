//! Dropout: its masks, its gradient, and its absence outside training.

use std::sync::Mutex;

use perceptra::{Float, prelude::*};

use crate::own_parts::{Adagrad, OwnSoftsign, OwnSquares};
use crate::support::{assert_close, random_matrix};
use crate::{in_both_precisions, squares};

in_both_precisions!(masks_have_their_rate_and_are_independent);

const WIDTH: usize = 50;
const SAMPLES: usize = 200;

/// Notes all outputs that it is shown, and has no gradient.
struct Witness<'a>(&'a Mutex<Vec<f64>>);

impl Loss for Witness<'_> {
    fn value(&self, outputs: &[f64], _: &[f64]) -> f64 {
        self.0.lock().unwrap().extend(outputs);
        0.0
    }
    fn gradient(&self, _: &[f64], _: &[f64], _: &mut [f64]) {}
}

/// What becomes of ones in two steps through layers with these dropout rates.
fn dropped<T: Float>(rates: &[f64], seed: u64) -> Vec<f64> {
    let copy = || Layer::without_bias(DMatrix::<T>::identity(WIDTH, WIDTH), Relu).unwrap();
    let layers = rates.iter().map(|&rate| copy().with_dropout(rate).unwrap());
    let mut network = Network::new(layers.chain([copy()])).unwrap();
    let (ones, seen) = (DMatrix::repeat(WIDTH, SAMPLES, T::one()), Mutex::default());
    let trainer = Trainer::new(Witness(&seen), Sgd::new(0.1)).batch_size(SAMPLES).epochs(2);
    let data = Dataset::from_columns(&ones, &ones).unwrap();
    // One thread, so that the samples are seen in order.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    pool.install(|| trainer.seed(seed).fit(&mut network, &data)).unwrap();
    seen.into_inner().unwrap()
}

/// The share of the draws that are true is within four standard errors of `chance`.
#[track_caller]
fn assert_chance(draws: impl ExactSizeIterator<Item = bool>, chance: f64) {
    let count = draws.len() as f64;
    let share = draws.filter(|&draw| draw).count() as f64 / count;
    let limit = 4.0 * (chance * (1.0 - chance) / count).sqrt();
    assert!((share - chance).abs() < limit, "{share} in place of {chance}");
}

fn masks_have_their_rate_and_are_independent<T: Float>() {
    for rate in [0.1, 0.5, 0.8] {
        let values = dropped::<T>(&[rate], 0);
        assert!(
            values.iter().all(|&value| value == 0.0 || (value * (1.0 - rate) - 1.0).abs() < 1e-6)
        );
        assert_chance(values.iter().map(|&value| value == 0.0), rate);
        for neuron in 0..WIDTH {
            assert_chance(values[neuron..].iter().step_by(WIDTH).map(|&value| value == 0.0), rate);
        }
        // Against the next neuron, the next sample, the next step and another seed.
        let reseeded = dropped::<T>(&[rate], 1);
        for others in [&values[1..], &values[WIDTH..], &values[WIDTH * SAMPLES..], &reseeded] {
            let both = values.iter().zip(others).step_by(3).map(|(one, other)| one + other == 0.0);
            assert_chance(both, rate * rate);
        }
        let twice = dropped::<T>(&[rate, rate], 0);
        assert_chance(twice.iter().map(|&value| value > 0.0), (1.0 - rate) * (1.0 - rate));
    }
}

fn network(activation: AnyActivation, norm: bool, rate: f64) -> Network<f64> {
    let hidden = Network::builder(3).layer(WIDTH, activation).dropout(rate);
    let hidden = if norm { hidden.layer_norm() } else { hidden };
    hidden.layer(1, Identity).build(&mut StdRng::seed_from_u64(0)).unwrap()
}

#[test]
fn the_gradient_is_that_of_the_thinned_network() {
    let (input, target) = ([0.3, -0.8, 0.5], [2.0]);
    let activations = [
        Relu.into(),
        Identity.into(),
        Sigmoid.into(),
        Gelu.into(),
        AnyActivation::from(OwnSoftsign),
    ];
    for (activation, norm) in activations.iter().flat_map(|one| [(one, false), (one, true)]) {
        let start = network(activation.clone(), norm, 0.25);
        let mut trained = start.clone();
        let data = Dataset::from_slice(&input, 3, &target).unwrap();
        let loss = squares(Sgd::new(1.0)).step(&mut trained, &data).unwrap();
        let gradient = start.parameters() - trained.parameters();

        // The weight from a dropped neuron has not moved. Fold that mask into those weights.
        let last = gradient.len() - WIDTH - 1..gradient.len() - 1;
        let mask = gradient.map_with_location(|at, _, slope| match last.contains(&at) {
            true => f64::from(slope != 0.0) / 0.75,
            false => 1.0,
        });
        let mut thinned = start.clone();
        thinned.set_parameters(start.parameters().component_mul(&mask).as_slice()).unwrap();
        let (expected_loss, expected) =
            thinned.backward(&input, &target, &MeanSquaredError).unwrap();
        assert!(mask.iter().any(|&factor| factor == 0.0));
        assert_close(&[loss], &[expected_loss]);
        assert_close(&gradient, expected.parameters().component_mul(&mask).as_slice());
    }
}

#[test]
fn prediction_and_validation_have_no_dropout() {
    let (inputs, targets) = (random_matrix(3, 20, 1), random_matrix(1, 20, 2));
    let data = Dataset::from_columns(&inputs, &targets).unwrap();
    let [mut with, without] = [0.5, 0.0].map(|rate| network(Tanh.into(), false, rate));
    let report = squares(Sgd::new(0.0)).validation(&data).epochs(1).fit(&mut with, &data).unwrap();
    let plain = without.loss(&data, &MeanSquaredError).unwrap();
    assert_close(&[report.validation_loss().unwrap()], &[plain]);
    assert!((report.loss().unwrap() - plain).abs() > 1e-3);
    assert_eq!(with.forward(&inputs).unwrap(), without.forward(&inputs).unwrap());
}

#[test]
fn own_parts_give_the_same_bits_at_any_thread_count() {
    let (inputs, targets) = (random_matrix::<f32>(200, 512, 1), random_matrix(5, 512, 2));
    let data = Dataset::from_columns(&inputs, &targets).unwrap();
    let layers =
        Network::builder(200).dropout(0.2).layer(200, OwnSoftsign).layer_norm().layer(5, Identity);
    let [one, two, five] = [1, 2, 5].map(|threads| {
        let mut network = layers.build(&mut StdRng::seed_from_u64(0)).unwrap();
        let mut trainer = Trainer::new(OwnSquares, Adagrad(0.01)).batch_size(256).epochs(2);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        (pool.install(|| trainer.fit(&mut network, &data)).unwrap(), network.parameters())
    });
    assert!(one == two && one == five);
}
