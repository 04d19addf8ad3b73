//! Property tests of whole passes against a naive twin, at every SIMD level of this machine.

use std::{boxed::Box, format, vec, vec::Vec};

use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{Predictor, Workspace, check_gradients};
use crate::Float;
use crate::kernel::dispatch::levels;
use crate::kernel::view::View;
use crate::prelude::*;

/// The textbook passes for the sum of squared residuals, one sample at a time.
/// Returns the outputs, the flat gradient by the parameters, and the gradient by the inputs.
fn twin(
    network: &Network<f64>,
    functions: &[Scalar],
    x: DVector<f64>,
    target: DVector<f64>,
) -> [DVector<f64>; 3] {
    let (mut activations, mut slopes) = (vec![x], vec![]);
    for (layer, function) in network.layers().iter().zip(functions) {
        let mut z = layer.weights().clone_owned() * &activations[slopes.len()];
        if let Some(bias) = layer.bias() {
            z += bias;
        }
        activations.push(z.map(|z| function(z).0));
        slopes.push(z.map(|z| function(z).1));
    }
    let outputs = activations.pop().unwrap();
    let (mut upstream, mut flat) = (2.0 * (&outputs - target), vec![]);
    for (index, layer) in network.layers().iter().enumerate().rev() {
        let delta = upstream.component_mul(&slopes[index]);
        let by_weights = &delta * activations[index].transpose();
        flat.splice(
            0..0,
            by_weights.iter().chain(delta.iter().filter(|_| layer.bias().is_some())).copied(),
        );
        upstream = layer.weights().transpose() * delta;
    }
    [outputs, flat.into(), upstream]
}

/// An activation's value and derivative, written apart from the kernel.
type Scalar = fn(f64) -> (f64, f64);

struct Softsign;

impl Activation for Softsign {
    fn value(&self, z: f64) -> f64 {
        z / (1.0 + z.abs())
    }
    fn derivative(&self, z: f64, _y: f64) -> f64 {
        (1.0 + z.abs()).powi(-2)
    }
}

fn pick<I, const N: usize>(rng: &mut StdRng, items: [I; N]) -> I {
    items.into_iter().nth(rng.random_range(0..N)).unwrap()
}

fn uniform(rows: usize, columns: usize, density: f64, rng: &mut StdRng) -> DMatrix<f64> {
    DMatrix::from_fn(rows, columns, |_, _| {
        if rng.random_bool(density) { f64::from(rng.random_range(-1.0..1.0_f32)) } else { 0.0 }
    })
}

fn random_network(widths: &[usize], rng: &mut StdRng) -> (Network<f64>, Vec<Scalar>) {
    let (mut layers, mut functions) = (vec![], vec![]);
    for (&inputs, &outputs) in widths.iter().zip(&widths[1..]) {
        let relu: (AnyActivation, Scalar) = (Relu.into(), |z| (z.max(0.0), f64::from(z > 0.0)));
        let (activation, function) = pick(
            rng,
            [
                relu.clone(),
                relu.clone(),
                relu,
                (Identity.into(), |z| (z, 1.0)),
                (LeakyRelu::new(0.25).into(), |z| if z > 0.0 { (z, 1.0) } else { (z / 4.0, 0.25) }),
                (Tanh.into(), |z| (z.tanh(), z.cosh().powi(-2))),
                (Sigmoid.into(), |z| (1.0 / (1.0 + (-z).exp()), 0.25 / (z / 2.0).cosh().powi(2))),
                (Softplus.into(), |z| (z.exp().ln_1p(), 1.0 / (1.0 + (-z).exp()))),
                (Softsign.into(), |z| (z / (1.0 + z.abs()), (1.0 + z.abs()).powi(-2))),
            ],
        );
        let weights = (uniform(outputs, inputs, 1.0, rng) * (3.0 / inputs as f64).sqrt())
            .map(|weight| f64::from(weight as f32));
        let layer = match rng.random_bool(0.8) {
            true => Layer::new(weights, uniform(outputs, 1, 1.0, rng).column(0), activation),
            false => Layer::without_bias(weights, activation),
        };
        layers.push(layer.unwrap());
        functions.push(function);
    }
    (Network::new(layers).unwrap(), functions)
}

#[track_caller]
fn assert_close<T: Float>(found: &[T], expected: &[f64], case: &str) {
    let scale = expected.iter().fold(1.0, |scale, value| value.abs().max(scale));
    assert_eq!(found.len(), expected.len(), "{case}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            (found.as_double() - expected).abs() <= T::pick(1e-5, 1e-12) * scale,
            "{found} against {expected}: {case}"
        );
    }
}

fn agrees_with_the_twin<T: Float>() {
    let rng = &mut StdRng::seed_from_u64(2);
    const WIDTHS: [usize; 19] =
        [1, 2, 3, 5, 7, 8, 10, 15, 16, 17, 24, 31, 48, 64, 65, 100, 128, 150, 256];
    let mut draw = || {
        let widths = (0..rng.random_range(2..=5)).map(|_| pick(rng, WIDTHS)).collect();
        (widths, pick(rng, [1, 2, 3, 5, 7, 13, 32, 65, 130]))
    };
    let mut cases: Vec<(Vec<usize>, usize)> = (0..120).map(|_| draw()).collect();
    // These carry their deltas back in bands, and copy a factor of their gradients.
    cases.extend([(vec![3, 333, 520, 2], 50), (vec![1030, 530], 33)]);
    for (widths, samples) in cases {
        let (exact, functions) = random_network(&widths, rng);
        let density = pick(rng, [1.0, 1.0, 0.1]);
        let (inputs, targets) = (
            uniform(exact.inputs(), samples, density, rng),
            uniform(exact.outputs(), samples, 1.0, rng),
        );
        let twins: Vec<_> = (0..samples)
            .map(|j| twin(&exact, &functions, inputs.column(j).into(), targets.column(j).into()))
            .collect();
        let side_by_side =
            |part: usize| twins.iter().flat_map(|twin| &twin[part]).copied().collect::<Vec<_>>();
        let by_parameters: DVector<f64> = twins.iter().map(|twin| &twin[1]).sum();

        let (network, inputs, targets) =
            (exact.cast::<T>().unwrap(), inputs.map(T::of), targets.map(T::of));
        for kernel in levels().into_iter().map(T::kernel_at) {
            let case = format!("{kernel:?}, {samples} samples, {network}");
            let mut outputs = vec![T::ZERO; targets.len()];
            network.predict(kernel, View::of_matrix(&inputs), &mut outputs);
            assert_close(&outputs, &side_by_side(0), &case);

            // Alone, a sample takes other paths, which must give the same bits.
            let mut predictor = Predictor::new(kernel, &network);
            for (input, output) in
                inputs.as_slice().chunks(network.inputs()).zip(outputs.chunks(network.outputs()))
            {
                assert_eq!(predictor.predict(input).unwrap(), output, "{case}");
            }

            let data = Dataset::from_columns(&inputs, &targets).unwrap();
            let (loss, gradients) = network
                .backward_in(&mut Workspace::new(kernel), &data, &SumSquaredResiduals)
                .unwrap();
            let squares = side_by_side(0)
                .into_iter()
                .zip(&targets)
                .map(|(y, target)| (y - target.as_double()).powi(2));
            assert_close(&[T::of(loss)], &[squares.sum()], &case);
            assert_close(gradients.parameters().as_slice(), by_parameters.as_slice(), &case);
            assert_close(gradients.inputs().as_slice(), &side_by_side(2), &case);
            // The norm runs over the padding too, so this shows that it stayed zero.
            assert_close(&[T::of(gradients.norm())], &[by_parameters.norm()], &case);
        }
    }
}

#[test]
fn passes_agree_with_the_naive_twin() {
    agrees_with_the_twin::<f32>();
    agrees_with_the_twin::<f64>();
}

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
        4 => (Box::new(Quantile::new(0.8)), Softsign.into()),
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
        for kernel in levels().into_iter().map(T::kernel_at) {
            let data = Dataset::from_columns(&inputs, &targets).unwrap();
            let (value, gradients) =
                network.backward_in(&mut Workspace::new(kernel), &data, loss).unwrap();
            let case = format!("{kernel:?}, {} on {network}", loss.name());
            assert_close(&[T::of(value)], &[expected_loss], &case);
            assert_close(
                (gradients.parameters() / T::of(slack)).as_slice(),
                (expected.parameters() / slack).as_slice(),
                &case,
            );
        }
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
