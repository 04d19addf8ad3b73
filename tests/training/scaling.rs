//! Scalings that the trainer fits and the network keeps.

use perceptra::{Conflict, Float, metrics, prelude::*};

use crate::own_parts::OwnSquares;
use crate::support::{assert_close, pass_through, random_matrix, random_network, values};
use crate::{assert_refused, in_both_precisions, line, squares};

in_both_precisions!(constant_column, tiny_and_huge_columns);

/// The network that returns its input as `scale_inputs` standardises it over `column`.
fn standardiser<T: Float>(column: &[f64]) -> Network<T> {
    let (column, zeros, mut network) =
        (values::<T>(column), vec![T::zero(); column.len()], line(1.0));
    let data = Dataset::from_slice(&column, 1, &zeros).unwrap();
    squares(Sgd::new(0.0)).scale_inputs().epochs(1).fit(&mut network, &data).unwrap();
    network
}

fn outputs<T: Float>(network: &Network<T>, inputs: &[f64]) -> DMatrix<T> {
    network.forward(&DMatrix::from_vec(1, inputs.len(), values(inputs))).unwrap()
}

fn constant_column<T: Float>() {
    for rows in [1, 10, 100_000] {
        assert_close(&outputs(&standardiser::<T>(&vec![0.1; rows]), &[0.1, 0.2]), &[0.0, 0.1]);
    }
    assert_close(&outputs(&standardiser::<T>(&[0.0; 10]), &[0.0, 0.2]), &[0.0, 0.2]);
    // These differ by rounding alone.
    assert_close(&outputs(&standardiser::<T>(&[0.3, 0.1 + 0.2]), &[0.3, 0.4]), &[0.0, 0.1]);
}

fn tiny_and_huge_columns<T: Float>() {
    for unit in [1.0, 1e-12, 1e-30, 1e30] {
        let (column, end) = ([unit, 2.0 * unit, 3.0 * unit], 1.5_f64.sqrt());
        assert_close(&outputs(&standardiser::<T>(&column), &column), &[-end, 0.0, end]);
    }
}

#[test]
fn scalings_come_from_the_training_rows_alone() {
    let numbers = [1.0, 3.0];
    let data = Dataset::from_slice(&numbers, 1, &[10.0, 30.0]).unwrap();
    let far = Dataset::from_slice(&[1e3], 1, &[1e3]).unwrap();
    let (trainer, mut network) =
        (|| squares(Sgd::new(0.0)).scale_inputs().scale_targets(), line(1.0));
    trainer().validation(&far).fit(&mut network, &data).unwrap();
    let expected = [Scaling::new(&[2.0], &[1.0]).unwrap(), Scaling::new(&[20.0], &[10.0]).unwrap()];
    let holds = |network: &Network<f64>| {
        for (found, expected) in
            [network.input_scaling(), network.output_scaling()].iter().zip(&expected)
        {
            assert_close(found.unwrap().mean(), expected.mean());
            assert_close(found.unwrap().deviation(), expected.deviation());
        }
    };
    holds(&network);
    // New scalings would undo what the weights have learned.
    trainer().fit(&mut network, &far).unwrap();
    holds(&network);

    let mut network = line(1.0);
    trainer().validation_split(0.5).fit(&mut network, &data).unwrap();
    assert!(numbers.contains(&network.input_scaling().unwrap().mean()[0]));
}

#[test]
fn a_scaled_network_learns_the_same_in_any_units() {
    let inputs = random_matrix::<f64>(2, 200, 1);
    let targets = inputs.row(0).component_mul(&inputs.row(1));
    let predictions = |loss: Box<dyn Loss>, unit: f64, offset: f64| {
        let convert = |value: f64| value * unit + offset;
        let (inputs, targets) = (inputs.map(convert), targets.map(convert));
        let mut network = random_network(&[2, 16, 1], Tanh, 0);
        let mut trainer =
            Trainer::new(loss, Sgd::new(0.05).momentum(0.9)).scale_inputs().scale_targets();
        trainer.fit(&mut network, &Dataset::from_columns(&inputs, &targets).unwrap()).unwrap();
        network.forward(&inputs).unwrap().map(|value| (value - offset) / unit)
    };
    let plain = predictions(Box::new(MeanSquaredError), 1.0, 0.0);
    assert!(metrics::r2(&plain, &targets).unwrap() > 0.98);
    assert_close(&predictions(Box::new(MeanSquaredError), 1e6, 3e7), plain.as_slice());
    assert_close(&predictions(Box::new(OwnSquares), 1e-6, 0.0), plain.as_slice());
}

#[test]
fn a_gaussian_head_returns_its_mean_and_variance_in_the_callers_units() {
    let targets = WithMissing([900.0, f64::NAN, 1100.0]);
    let data = Dataset::from_slice(&[0.0; 3], 1, &targets).unwrap();
    let layer = Layer::new(dmatrix![0.0; 0.0], dvector![0.5, -0.5], Identity).unwrap();
    let mut network = Network::new([layer]).unwrap();
    Trainer::new(GaussianNll, Sgd::new(0.5)).scale_targets().fit(&mut network, &data).unwrap();
    assert_close(&network.forward(&[0.0]).unwrap(), &[1000.0, 1e4_f64.ln()]);
}

#[test]
fn target_scaling_is_refused_where_it_has_no_meaning() {
    let values = Dataset::from_slice(&[1.0, 2.0], 2, &[0.0, 1.0]).unwrap();
    let labels = Dataset::from_slice(&[1.0, 2.0], 2, &[1]).unwrap();
    let cases: [(Box<dyn Loss>, _); 5] = [
        (Box::new(CrossEntropy), &values),
        (Box::new(BinaryCrossEntropy), &values),
        (Box::new(Poisson), &values),
        (Box::new(crate::own_parts::OwnCrossEntropy), &values),
        (Box::new(MeanSquaredError), &labels),
    ];
    for (loss, data) in cases {
        let mut network = pass_through::<f64>(2, Identity);
        let mut trainer = Trainer::new(loss, Sgd::new(0.1)).scale_inputs().scale_targets();
        assert_refused!(
            trainer.fit(&mut network, data),
            Incompatible(Conflict::ScaledTargets { .. } | Conflict::ScaledLabels)
        );
        assert!(network.input_scaling().is_none() && network.output_scaling().is_none());
    }
}

#[test]
fn target_scaling_is_refused_where_the_last_layer_cannot_reach_the_targets() {
    // Standardised, these are -0.58 three times and 1.73.
    let data = Dataset::from_slice(&[1.0; 4], 1, &[10.0, 10.0, 10.0, 50.0]).unwrap();
    let fit = |last: AnyActivation| {
        squares::<f64>(Sgd::new(0.1)).scale_targets().fit(&mut pass_through(1, last), &data)
    };
    for name in ["relu", "softplus", "gelu", "sigmoid", "tanh", "softmax"] {
        assert_refused!(fit(name.parse().unwrap()), Incompatible(Conflict::BoundedOutputs { .. }));
    }
    assert_refused!(
        fit(crate::own_parts::OwnSoftsign.into()),
        Incompatible(Conflict::BoundedOutputs { .. })
    );
    assert!(fit(HardClip::new(-1.0, 2.0).into()).is_ok());
}

#[test]
fn a_large_offset_does_not_make_a_column_constant() {
    // An `f32` near 1.7e9 is a multiple of 128.
    for steps in [2, 3, 11] {
        let times: Vec<_> = (0..steps).map(|step| 1.7e9 + 128.0 * f64::from(step)).collect();
        let deviation = 128.0 * (f64::from(steps * steps - 1) / 12.0).sqrt();
        let found = standardiser::<f32>(&times).input_scaling().unwrap().deviation()[0];
        assert!((f64::from(found) / deviation - 1.0).abs() < 1e-6, "{found}");
    }
    let nanoseconds: Vec<_> = (0..10_000).map(|at| 1.7e18 + 4096.0 * f64::from(at % 2)).collect();
    assert_close(&outputs(&standardiser::<f64>(&nanoseconds), &nanoseconds[..2]), &[-1.0, 1.0]);
}

#[test]
fn a_fit_that_takes_no_step_leaves_no_scaling_behind() {
    let (data, mut network) =
        (Dataset::from_slice(&[1.0, 3.0], 1, &[0.0, 9.0]).unwrap(), line::<f32>(1e30));
    let outcome = squares(Sgd::new(0.1)).scale_inputs().scale_targets().fit(&mut network, &data);
    assert_refused!(outcome, Diverged { step: 1 });
    assert_eq!(network, line(1e30));
}

#[test]
fn all_folds_are_scored_in_the_units_of_all_the_data() {
    // The last sample is far out, so the fold that holds it out has much smaller deviations.
    let (x, y) = ([0.0, 1.0, 2.0, 3.0, 4.0, 14.0], [1.0, 3.0, 2.0, 5.0, 4.0, 45.0]);
    let (x_variance, y_variance) = (130.0 / 6.0, 1480.0 / 6.0);
    let data = Dataset::from_slice(&x, 1, &y).unwrap();
    let sloped = data.clone().with_jacobians([[2.0]; 6]).unwrap();
    for last in [AnyActivation::from(Identity), LeakyRelu::new(0.5).into()] {
        let builder = Network::<f64>::builder(1).layer(3, Tanh).layer(1, last);
        let start = builder.build(&mut StdRng::seed_from_u64(0)).unwrap();
        let mut trainer = squares(Sgd::new(0.05)).scale_inputs().scale_targets().epochs(3);
        for (folds, slopes_count) in [
            (trainer.cross_validate(&start, &data, 3).unwrap(), 0.0),
            (trainer.cross_validate(&start, &sloped, 3).unwrap(), 1.0),
        ] {
            for fold in folds {
                let squares = fold.held_out.iter().map(|&at| {
                    let miss = fold.network.forward(&[x[at]]).unwrap()[0] - y[at];
                    let slope_miss = fold.network.jacobian(&[x[at]]).unwrap()[0] - 2.0;
                    miss.powi(2) + slopes_count * slope_miss.powi(2) * x_variance
                });
                assert_close(&[fold.loss], &[squares.sum::<f64>() / 2.0 / y_variance]);
            }
        }
    }
}
