//! Sample weights, class weights and missing targets.

use perceptra::prelude::*;

use crate::own_parts::{Adagrad, OwnSquares};
use crate::support::{assert_close, random_matrix, random_network};
use crate::{assert_refused, line, sorted_classes, squares};

type MakeLoss = fn() -> Box<dyn Loss>;

/// The loss of each of 20 full-batch epochs, then the outputs for fixed inputs.
fn outcome(trainer: Trainer<'_, f64>, outputs: usize, data: &Dataset<'_, f64>) -> Vec<f64> {
    let mut network = random_network(&[4, 6, outputs], Tanh, 0);
    let report = trainer.batch_size(usize::MAX).epochs(20).fit(&mut network, data).unwrap();
    let probed = network.forward(&random_matrix(4, 10, 9)).unwrap();
    report.history.iter().map(|epoch| epoch.loss).chain(probed.iter().copied()).collect()
}

const WEIGHTS: [f64; 6] = [2.0, 1.0, 0.0, 1.0, 3.0, 0.0];
const REPEATED: [usize; 7] = [0, 0, 1, 3, 4, 4, 4];

#[test]
fn a_weight_counts_like_that_many_copies_of_the_row() {
    let (mut inputs, targets) = (random_matrix(4, 6, 1), random_matrix::<f64>(2, 6, 2).abs());
    // A row of no weight is harmless even if its loss would overflow.
    inputs.column_mut(2).fill(1e300);
    let weighted =
        Dataset::from_columns(&inputs, &targets).unwrap().with_weights(&WEIGHTS).unwrap();
    let copies = (inputs.select_columns(&REPEATED), targets.select_columns(&REPEATED));
    let repeated = Dataset::from_columns(&copies.0, &copies.1).unwrap();
    type Make = fn() -> Trainer<'static, f64>;
    let cases: [(usize, Make); 10] = [
        (2, || squares(Sgd::new(0.1))),
        (2, || squares(Sgd::new(0.1)).scale_inputs().scale_targets().l2(0.1).clip_norm(0.5)),
        (2, || Trainer::new(SumSquaredResiduals, Sgd::new(0.01))),
        (2, || Trainer::new(MeanAbsoluteError, Sgd::new(0.1))),
        (2, || Trainer::new(Huber::new(0.3), Sgd::new(0.1))),
        (2, || Trainer::new(Quantile::new(0.3), Sgd::new(0.1))),
        (2, || Trainer::new(Poisson, Adam::new(0.01))),
        (4, || Trainer::new(GaussianNll, Sgd::new(0.05)).scale_targets()),
        (2, || Trainer::new(BinaryCrossEntropy, Sgd::new(0.1))),
        (2, || Trainer::new(OwnSquares, Adagrad(0.1))),
    ];
    for (outputs, trainer) in cases {
        assert_close(
            &outcome(trainer(), outputs, &weighted),
            &outcome(trainer(), outputs, &repeated),
        );
    }
}

#[test]
fn class_weights_multiply_sample_weights() {
    let (inputs, labels) = (random_matrix(4, 6, 1), [0, 1, 1, 0, 1, 0]);
    let plain = Dataset::from_columns(&inputs, &labels).unwrap();
    let weighted = plain.clone().with_weights(&WEIGHTS).unwrap();
    let losses: [(usize, MakeLoss); 2] =
        [(2, || Box::new(CrossEntropy.smoothed(0.1))), (1, || Box::new(BinaryCrossEntropy))];
    for (outputs, loss) in losses {
        let trainer = || Trainer::new(loss(), Sgd::new(0.1));
        // The classes weigh 3 and 4 in all, so 4 to 3 balances them.
        let product = plain.clone().with_weights(&[8.0, 3.0, 0.0, 4.0, 9.0, 0.0]).unwrap();
        let expected = outcome(trainer(), outputs, &product);
        let repeated = plain.subset(&REPEATED).unwrap();
        for data in [&weighted, &repeated] {
            assert_close(&outcome(trainer().class_weights(&[4.0, 3.0]), outputs, data), &expected);
            assert_close(&outcome(trainer().balance_classes(), outputs, data), &expected);
        }
    }
}

#[test]
fn only_the_ratios_of_the_weights_matter() {
    let (inputs, labels) = sorted_classes::<f32>();
    let data = Dataset::from_columns(&inputs, &labels).unwrap();
    let trained = |weight: f32| {
        let (mut network, weights) = (random_network(&[4, 3], Identity, 0), [weight; 150]);
        let mut trainer = Trainer::new(CrossEntropy, Sgd::new(0.1)).epochs(2).scale_inputs();
        trainer.fit(&mut network, &data.clone().with_weights(&weights).unwrap()).unwrap();
        network.parameters()
    };
    for weight in [1e-44, f32::MAX] {
        assert!((trained(weight) - trained(1.0)).amax() < 1e-5, "{weight}");
    }
}

#[test]
fn a_batch_with_nothing_to_learn_from_changes_nothing() {
    let gaps = WithMissing([f64::NAN, 0.0, f64::NAN]);
    let missing = Dataset::from_slice(&[1.0; 3], 1, &gaps).unwrap();
    let weightless = Dataset::from_slice(&[1.0; 3], 1, &[7.0, 0.0, 7.0]).unwrap();
    for data in [missing, weightless.with_weights(&[0.0, 1.0, 0.0]).unwrap()] {
        let mut network = line(8.0);
        let mut trainer =
            squares(Sgd::new(0.25).momentum(0.9)).batch_size(1).shuffle(false).epochs(1);
        assert_eq!(trainer.fit(&mut network, &data).unwrap().loss(), Some(64.0));
        assert_eq!(network.parameters()[0], 4.0);
    }
}

#[test]
fn a_row_of_missing_targets_is_a_row_left_out() {
    let (inputs, mut targets) = (random_matrix(4, 6, 1), random_matrix::<f64>(2, 6, 2).abs());
    targets.column_mut(4).fill(f64::NAN);
    targets[(0, 1)] = f64::NAN;
    let targets = WithMissing(targets);
    let data = Dataset::from_columns(&inputs, &targets).unwrap();
    let rest = data.subset(&[0, 1, 2, 3, 5]).unwrap();
    let losses: [(usize, MakeLoss); 4] = [
        (2, || Box::new(Huber::new(0.3))),
        (2, || Box::new(Poisson)),
        (2, || Box::new(BinaryCrossEntropy.smoothed(0.1))),
        (4, || Box::new(GaussianNll)),
    ];
    for (outputs, loss) in losses {
        let trained = |data| outcome(Trainer::new(loss(), Sgd::new(0.05)), outputs, data);
        assert_close(&trained(&data), &trained(&rest));
        let network = random_network(&[4, 6, outputs], Tanh, 0);
        assert!(check_gradients(&network, &inputs, &targets, &loss()).unwrap().passed());
    }
}

#[test]
fn weights_without_a_meaning_are_refused() {
    let data = || Dataset::from_slice(&[1.0, 2.0], 1, &[0, 1]).unwrap();
    for weight in [-1.0, f64::NAN, f64::INFINITY] {
        assert_refused!(data().with_weights(&[1.0, weight]), InvalidData { sample: 1, .. });
    }
    assert_refused!(data().with_weights(&[f64::MAX; 2]), InvalidData { sample: 1, .. });
    assert_refused!(data().with_weights(&[0.0, 0.0]), EmptyData { .. });
    assert_refused!(data().with_weights(&[1.0]), SampleCount { expected: 2, found: 1, .. });

    let fit = |weights: &[f64]| {
        let trainer = Trainer::new(BinaryCrossEntropy, Sgd::new(0.1));
        trainer.class_weights(weights).fit(&mut line(1.0), &data())
    };
    assert_refused!(fit(&[1.0, -1.0]), InvalidSetting { .. });
    assert_refused!(fit(&[1.0, f64::NAN]), InvalidSetting { .. });
    assert_refused!(fit(&[1.0, 1.0, 1.0]), Length { expected: 2, found: 3, .. });
    assert_refused!(fit(&[0.0, 0.0]), EmptyData { .. });

    let values = Dataset::from_slice(&[1.0], 1, &[2.0]).unwrap();
    let unknown = Dataset::from_slice(&[1.0], 1, &WithMissing([f64::NAN])).unwrap();
    let (trainer, mut network) = (|| squares(Sgd::new(0.1)), line(1.0));
    assert_refused!(trainer().balance_classes().fit(&mut network, &values), Incompatible { .. });
    assert_refused!(trainer().fit(&mut network, &unknown), EmptyData { .. });
}

/// The output of a constant model after descent at a falling rate, by `fit` and by `step`s.
fn constants(
    trainer: impl Fn() -> Trainer<'static, f64>,
    last: AnyActivation,
    data: &Dataset<'_, f64>,
    batch_size: usize,
) -> [f64; 2] {
    let outputs = data.to_targets().map_or(1, |targets| targets.nrows());
    let layer = Layer::without_bias(DMatrix::zeros(outputs, 1), last).unwrap();
    let [mut fitted, mut stepped] = [(); 2].map(|()| Network::new([layer.clone()]).unwrap());
    let trainer = |epochs| trainer().schedule(Schedule::cosine(0.0)).epochs(epochs);
    trainer(200).batch_size(batch_size).fit(&mut fitted, data).unwrap();
    let positions: Vec<_> = (0..data.len()).collect();
    let mut stepper = trainer(200 * data.len().div_ceil(batch_size));
    for batch in (0..200).flat_map(|_| positions.chunks(batch_size)) {
        stepper.step(&mut stepped, &data.subset(batch).unwrap()).unwrap();
    }
    [fitted, stepped].map(|network| network.forward(&[1.0]).unwrap()[0])
}

#[test]
fn weights_count_in_full_at_any_batch_size() {
    let labels: Vec<_> = (0..800).map(|sample| usize::from(sample % 100 == 50)).collect();
    let weights: Vec<_> = labels.iter().map(|&label| [1.0, 99.0][label]).collect();
    let data = Dataset::from_slice(&[1.0; 800], 1, &labels).unwrap();
    let weighted = data.clone().with_weights(&weights).unwrap();
    for batch_size in [1, 4, 32, 800] {
        let trainer = || Trainer::new(BinaryCrossEntropy, Sgd::new(0.001 * batch_size as f64));
        let by_class =
            constants(|| trainer().class_weights(&[1.0, 99.0]), Sigmoid.into(), &data, batch_size);
        let by_sample = constants(trainer, Sigmoid.into(), &weighted, batch_size);
        let mut balanced =
            Network::new([Layer::without_bias(dmatrix![1.0], Sigmoid).unwrap()]).unwrap();
        let trainer = trainer().balance_classes().schedule(Schedule::cosine(0.0));
        trainer.batch_size(batch_size).fit(&mut balanced, &data).unwrap();
        for found in by_class.into_iter().chain(by_sample).chain(balanced.forward(&[1.0]).unwrap())
        {
            assert!((found - 0.5).abs() < 0.01, "{found} in batches of {batch_size}");
        }
    }
}

#[test]
fn each_known_target_counts_the_same_at_any_batch_size() {
    // The first output has one target of 1 for every four of 0.
    let gap = f64::NAN;
    let mut rows = vec![[1.0, gap], [gap, gap], [gap, 5.0], [gap, gap]];
    rows.extend([[0.0, 5.0]; 4]);
    let targets = WithMissing(rows);
    let data = Dataset::from_slice(&[1.0; 8], 1, &targets).unwrap();
    for batch_size in [1, 2, 4, 8] {
        let trainer = || squares(Sgd::new(0.02 * batch_size as f64));
        for found in constants(trainer, Identity.into(), &data, batch_size) {
            assert!((found - 0.2).abs() < 0.01, "{found} in batches of {batch_size}");
        }
    }
}

#[test]
fn weights_count_in_full_for_jacobians_too() {
    let unknown = WithMissing([f64::NAN; 2]);
    let data = Dataset::from_slice(&[1.0; 2], 1, &unknown).unwrap().with_weights(&[3.0, 1.0]);
    let (data, mut network) = (data.unwrap().with_jacobians([[0.0], [4.0]]).unwrap(), line(0.0));
    let trainer = squares(Sgd::new(0.02)).schedule(Schedule::cosine(0.0)).epochs(500);
    trainer.batch_size(1).fit(&mut network, &data).unwrap();
    assert!((network.parameters()[0] - 1.0).abs() < 0.02);
}

#[test]
fn a_step_reports_the_weighted_mean_of_its_own_batch() {
    let (mut trainer, mut network) = (squares(Sgd::new(0.0)), line(0.0));
    for weights in [[1.0, 3.0], [100.0, 300.0]] {
        let data = Dataset::from_slice(&[1.0; 2], 1, &[2.0, 4.0]).unwrap().with_weights(&weights);
        assert_close(&[trainer.step(&mut network, &data.unwrap()).unwrap()], &[13.0]);
    }
}
