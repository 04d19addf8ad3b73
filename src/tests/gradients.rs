//! Gradients of every loss and activation, against finite differences.

use std::{boxed::Box, format, vec};

use super::*;

/// A small network, samples and a loss, drawn from all that the crate has.
fn random_problem(rng: &mut StdRng) -> (Network<f64>, DMatrix<f64>, DMatrix<f64>, Box<dyn Loss>) {
    let (loss, last): (Box<dyn Loss>, AnyActivation) = match rng.random_range(0..11) {
        0 => (
            Box::new(SumSquaredResiduals),
            pick(rng, [Softmax.into(), LogSoftmax.into(), Relu.into()]),
        ),
        1 => (Box::new(MeanSquaredError), Tanh.into()),
        2 => (Box::new(MeanAbsoluteError), Identity.into()),
        3 => (Box::new(Huber::new(0.4)), Identity.into()),
        4 => (Box::new(Quantile::new(0.8)), Squash.into()),
        5 => (Box::new(Poisson), Identity.into()),
        6 => (Box::new(GaussianNll), Identity.into()),
        7 => (
            Box::new(CrossEntropy),
            pick(rng, [Softmax.into(), LogSoftmax.into(), Identity.into()]),
        ),
        8 => (Box::new(CrossEntropy.smoothed(0.1)), Softmax.into()),
        9 => (Box::new(BinaryCrossEntropy), pick(rng, [Sigmoid.into(), Identity.into()])),
        _ => (Box::new(BinaryCrossEntropy.smoothed(0.2)), Sigmoid.into()),
    };
    let mut builder = Network::builder(pick(rng, [1, 3, 13]));
    for _ in 0..rng.random_range(0..3) {
        let names = [
            "relu",
            "leaky_relu",
            "sigmoid",
            "tanh",
            "softplus",
            "elu",
            "selu",
            "gelu",
            "gelu_tanh",
            "silu",
            "mish",
            "sine",
            "hard_clip",
        ];
        builder = builder
            .layer(pick(rng, [3, 9, 17]), pick(rng, names).parse::<AnyActivation>().unwrap());
        builder = if rng.random_bool(0.3) { builder.layer_norm() } else { builder };
    }
    builder = builder.layer(pick(rng, [2, 6, 18]), last);
    let mut network =
        if rng.random_bool(0.2) { builder.layer_norm() } else { builder }.build(rng).unwrap();
    let shifted = network.parameters() + uniform(network.parameter_count(), 1, 1.0, rng) * 0.2;
    network.set_parameters(shifted.as_slice()).unwrap();

    let scaling = |width, rng: &mut StdRng| {
        let scaling = Scaling::new(
            uniform(width, 1, 1.0, rng).as_slice(),
            uniform(width, 1, 1.0, rng).add_scalar(2.0).as_slice(),
        );
        rng.random_bool(0.3).then(|| {
            scaling.unwrap().with_limits(&vec![-0.7; width], &vec![f64::INFINITY; width]).unwrap()
        })
    };
    network.set_input_scaling(scaling(network.inputs(), rng)).unwrap();
    network
        .set_output_scaling(
            scaling(network.outputs(), rng).filter(|_| loss.allows_target_scaling()),
        )
        .unwrap();

    let samples = pick(rng, [1, 4, 14]);
    let mut targets = uniform(loss.target_width(network.outputs()), samples, 1.0, rng).abs();
    targets.column_iter_mut().for_each(|mut column| column /= column.sum());
    let inputs = uniform(network.inputs(), samples, 1.0, rng);
    (network, inputs, targets, loss)
}

#[test]
fn gradients_agree_with_finite_differences() {
    let rng = &mut StdRng::seed_from_u64(3);
    for _ in 0..250 {
        let (network, inputs, targets, loss) = random_problem(rng);
        let check = check_gradients(&network, &inputs, &targets, &loss).unwrap();
        assert!(check.passed(), "{check}, for {} on {network}", loss.name());
    }
}

#[test]
fn every_level_and_precision_gives_the_checked_gradients() {
    fn compare<T: Float>(
        network: &Network<f64>,
        inputs: &DMatrix<f64>,
        targets: &DMatrix<f64>,
        loss: &dyn Loss,
        slack: f64,
    ) {
        let (expected_loss, expected) = network.backward(inputs, targets, loss).unwrap();
        let (network, inputs, targets) =
            (network.cast::<T>().unwrap(), inputs.map(T::of), targets.map(T::of));
        at_each_level(|level| {
            let (value, gradients) = network.backward(&inputs, &targets, loss).unwrap();
            let case = format!("{level:?}, {} on {network}", loss.name());
            assert_close(&[T::of(value)], &[expected_loss], &case);
            assert_close(
                (gradients.parameters() / T::of(slack)).as_slice(),
                (expected.parameters() / slack).as_slice(),
                &case,
            );
        });
    }
    let rng = &mut StdRng::seed_from_u64(3);
    for _ in 0..250 {
        let (network, inputs, targets, loss) = random_problem(rng);
        // Normalising a few nearly equal sums magnifies rounding.
        let slack = if network.layers().iter().any(|layer| layer.layer_norm().is_some()) {
            30.0
        } else {
            1.0
        };
        compare::<f32>(&network, &inputs, &targets, &loss, slack);
        compare::<f64>(&network, &inputs, &targets, &loss, slack);
    }
}

#[test]
fn backward_from_the_losses_own_gradient_equals_backward() {
    let rng = &mut StdRng::seed_from_u64(4);
    for _ in 0..100 {
        let (mut network, inputs, ..) = random_problem(rng);
        network.set_output_scaling(None).unwrap();
        let targets = uniform(network.outputs(), inputs.ncols(), 1.0, rng);
        let by_outputs = 2.0 * (network.forward(&inputs).unwrap() - &targets);
        let (_, expected) = network.backward(&inputs, &targets, &SumSquaredResiduals).unwrap();
        approx::assert_relative_eq!(
            network.backward_from(&inputs, &by_outputs).unwrap(),
            expected,
            epsilon = 1e-10
        );
    }
}
