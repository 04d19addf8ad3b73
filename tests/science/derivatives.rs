//! Derivatives against worked values and finite differences.

use perceptra::{Float, prelude::*, rand::RngExt};

use crate::support::{
    all_activations, assert_close, pass_through, random_matrix, random_network, values,
    worked_network,
};

fn worked_example<T: Float>() {
    let jacobian = worked_network::<T>().jacobian(&values(&[2.0, 3.0])).unwrap();
    assert_close(&jacobian, dmatrix![0.02, 0.38; -0.41, 0.47; 0.39, -0.57].as_slice());
}

crate::in_both_precisions!(worked_example);

/// Central differences, with a column for each value of `at`.
pub fn differences(at: &DVector<f64>, f: impl Fn(&DVector<f64>) -> DVector<f64>) -> DMatrix<f64> {
    let columns = (0..at.len()).map(|index| {
        let step = DVector::from_fn(at.len(), |row, _| if row == index { 1e-6 } else { 0.0 });
        (f(&(at + &step)) - f(&(at - &step))) / 2e-6
    });
    DMatrix::from_columns(&columns.collect::<Vec<_>>())
}

#[track_caller]
pub fn assert_near(found: &[f64], expected: &[f64], tolerance: f64, network: &Network<f64>) {
    let [found, expected] = [found, expected].map(DVector::from_column_slice);
    let error = (found - &expected).norm() / (1.0 + expected.norm());
    assert!(error < tolerance, "off by {error} for {network}");
}

/// A scaled network with random widths, on both sides of the vector widths and group sizes.
fn any_network(activation: &AnyActivation, norm: bool, seed: u64) -> Network<f64> {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut width = || [1, 2, 3, 8, 9, 17, 26][rng.random_range(0..7)];
    let hidden =
        if activation.name().contains("softmax") { Tanh.into() } else { activation.clone() };
    let mut builder = Network::builder(width());
    builder = if norm { builder.layer_norm() } else { builder };
    builder = if seed.is_multiple_of(5) { builder.without_bias() } else { builder };
    for _ in 0..seed % 3 {
        builder = builder.layer(width() + 2, hidden.clone());
    }
    let mut network = builder.layer(width(), activation.clone()).build(&mut rng).unwrap();
    let moved = network.parameters() + random_matrix(network.parameter_count(), 1, seed) * 0.1;
    network.set_parameters(moved.as_slice()).unwrap();
    let scaling = |width| {
        let mean = random_matrix::<f64>(width, 1, seed + 1);
        Some(
            Scaling::new(mean.as_slice(), mean.map(|value| value + value.signum()).as_slice())
                .unwrap(),
        )
    };
    network.set_input_scaling(scaling(network.inputs())).unwrap();
    network.set_output_scaling(scaling(network.outputs())).unwrap();
    network
}

fn point(len: usize, seed: u64) -> DVector<f64> {
    random_matrix(len, 1, seed).column(0).into()
}

#[test]
fn random_networks_agree_with_finite_differences() {
    let activations: Vec<_> = all_activations().chain([Cube { curved: true }.into()]).collect();
    for (seed, activation) in (0..).zip(activations.iter().cycle().take(8 * activations.len())) {
        let network = &any_network(activation, seed % 4 == 0, seed);
        let x = point(network.inputs(), seed + 2);
        let expected = differences(&x, |x| network.forward(x).unwrap());
        let near = |found: &[f64], expected: &[f64]| assert_near(found, expected, 1e-7, network);
        near(network.jacobian(&x).unwrap().as_slice(), expected.as_slice());
        let (v, w) = (point(network.inputs(), 1), point(network.outputs(), 2));
        near(network.jacobian_vector(&x, &v).unwrap().as_slice(), (&expected * v).as_slice());
        near(network.vector_jacobian(&x, &w).unwrap().as_slice(), expected.tr_mul(&w).as_slice());

        let single = network.cast::<f32>().unwrap().jacobian(&x.clone().cast::<f32>()).unwrap();
        assert_near(single.cast().as_slice(), expected.as_slice(), 1e-4, network);

        let by_parameters = differences(&network.parameters(), |parameters| {
            let mut moved = network.clone();
            moved.set_parameters(parameters.as_slice()).unwrap();
            moved.forward(&x).unwrap()
        });
        near(network.parameter_jacobian(&x).unwrap().as_slice(), by_parameters.as_slice());

        let output = seed as usize % network.outputs();
        let expected = differences(&x, |x| network.jacobian(x).unwrap().row(output).transpose());
        let hessian = network.hessian(&x, output).unwrap();
        near(hessian.as_slice(), expected.as_slice());
        assert_eq!(hessian, hessian.transpose());
    }
}

#[test]
fn a_batch_stacks_the_parameter_jacobians_of_its_samples() {
    let (network, inputs) = (random_network::<f64>(&[2, 5, 3], Tanh, 1), random_matrix(2, 250, 2));
    let stacked = network.parameter_jacobian(&inputs).unwrap();
    for (sample, input) in inputs.column_iter().enumerate() {
        assert_eq!(stacked.rows(3 * sample, 3), network.parameter_jacobian(&input).unwrap());
    }
    assert_eq!(network.parameter_jacobian(&inputs.columns(0, 0)).unwrap().shape(), (0, 33));
}

#[test]
fn clipped_values_have_no_derivative() {
    let mut network = pass_through::<f64>(3, Identity);
    let limited = |high: &[f64]| Scaling::new(&[0.0; 3], &[2.0; 3])?.with_limits(&[-9.0; 3], high);
    network.set_input_scaling(limited(&[1.0, 9.0, 9.0]).ok()).unwrap();
    network.set_output_scaling(limited(&[9.0, 9.0, 1.0]).ok()).unwrap();
    assert_eq!(network.jacobian(&[2.0; 3]).unwrap().diagonal(), dvector![0.0, 1.0, 0.0]);
    assert_eq!(network.parameter_jacobian(&[2.0; 3]).unwrap().row(2).norm(), 0.0);
}

#[test]
fn second_derivatives_vanish_far_out() {
    let flat =
        |activation: &AnyActivation| !["sine", "exp", "softsign"].contains(&activation.name());
    for activation in all_activations().filter(flat) {
        let network = pass_through::<f32>(1, activation);
        for z in [-3e38, -1e6, -200.0, 200.0, 1e6, 3e38] {
            assert!(network.hessian(&[z], 0).unwrap()[0].abs() < 1e-30, "{network} at {z}");
        }
    }
}

pub struct Cube {
    pub curved: bool,
}

impl Activation for Cube {
    fn value(&self, z: f64) -> f64 {
        z * z * z / 8.0
    }
    fn derivative(&self, z: f64, _y: f64) -> f64 {
        0.375 * z * z
    }
    fn second_derivative(&self, z: f64, _y: f64) -> Option<f64> {
        self.curved.then_some(0.75 * z)
    }
}

#[test]
fn a_missing_second_derivative_is_named() {
    let error = pass_through::<f64>(2, Cube { curved: false }).hessian(&[0.1, 0.2], 0).unwrap_err();
    assert_eq!(error.to_string(), "layer 0 has Cube, for which there is no second derivative");
}

#[test]
fn each_derivative_of_an_activation_is_the_slope_of_the_one_before() {
    let all: [&dyn Activation; 17] = [
        &Identity,
        &Relu,
        &LeakyRelu::new(0.2),
        &HardClip::default(),
        &Sigmoid,
        &Tanh,
        &Softsign,
        &Softplus,
        &Exp,
        &Elu::new(0.7),
        &Selu,
        &Gelu,
        &GeluTanh,
        &Silu,
        &HardSwish,
        &Mish,
        &Sine::new(1.7),
    ];
    assert_eq!(all.len() + 2, all_activations().count());
    for (f, z) in all.into_iter().flat_map(|f| [-7.3, -2.1, -0.4, 0.3, 1.6, 4.2].map(|z| (f, z))) {
        let at = |z: f64| {
            let y = f.value(z);
            [
                y,
                f.derivative(z, y),
                f.second_derivative(z, y).unwrap(),
                f.third_derivative(z, y).unwrap(),
            ]
        };
        for order in 1..4 {
            let slope = (at(z + 1e-6)[order - 1] - at(z - 1e-6)[order - 1]) / 2e-6;
            assert!((at(z)[order] - slope).abs() < 1e-7, "{} at {z}, order {order}", f.name());
        }
    }
}

#[test]
fn bad_arguments_are_errors() {
    let (network, x) = (worked_network::<f64>(), [2.0, 3.0]);
    let mut differentiator = network.differentiator();
    assert!(matches!(network.jacobian(&[1.0]), Err(Error::InputWidth { .. })));
    assert!(matches!(network.jacobian(&DMatrix::zeros(2, 2)), Err(Error::Shape { .. })));
    assert!(matches!(network.jacobian(&[1.0, f64::NAN]), Err(Error::NonFiniteData { .. })));
    assert!(matches!(network.jacobian_vector(&x, &[1.0; 3]), Err(Error::Length { .. })));
    assert!(matches!(network.vector_jacobian(&x, &x), Err(Error::Length { .. })));
    assert!(matches!(network.hessian(&x, 3), Err(Error::OutOfRange { .. })));
    assert!(matches!(network.parameter_jacobian(&[1.0]), Err(Error::InputWidth { .. })));
    assert!(matches!(differentiator.jacobian_vector(&x, &x, &mut []), Err(Error::Length { .. })));
    let error = differentiator.jacobian(&x, &mut DMatrix::zeros(2, 3)).unwrap_err();
    assert_eq!(error.to_string(), "the Jacobian must be 3 x 2, but is 2 x 3");
    let wide = random_network::<f32>(&[40_000, 1], Tanh, 0);
    assert!(matches!(wide.hessian(&vec![0.0; 40_000], 0), Err(Error::TooLarge { .. })));
}

#[test]
fn a_differentiator_takes_new_weights() {
    let [old, new] = [1, 2].map(|seed| random_network::<f64>(&[3, 9, 2], Tanh, seed));
    let (mut differentiator, mut jacobian) = (old.differentiator(), DMatrix::zeros(2, 3));
    differentiator.update(&new).unwrap();
    assert!(differentiator.update(&random_network(&[3, 9, 2], Relu, 1)).is_err());
    differentiator.jacobian(&[0.1, 0.2, 0.3], &mut jacobian).unwrap();
    assert_eq!(jacobian, new.jacobian(&[0.1, 0.2, 0.3]).unwrap());
}

#[test]
fn a_differentiator_takes_new_scalings() {
    let plain = Network::new([Layer::without_bias(dmatrix![1.0], Identity).unwrap()]).unwrap();
    let scaled = |input, output| {
        let mut network = plain.clone();
        network.set_input_scaling(Scaling::new(&[0.0], &[input]).ok()).unwrap();
        network.set_output_scaling(Scaling::new(&[0.0], &[output]).ok()).unwrap();
        network
    };
    let (mut differentiator, mut jacobian) = (scaled(1.0, 1.0).differentiator(), dmatrix![0.0]);
    differentiator.update(&scaled(2.0, 6.0)).unwrap();
    assert!(matches!(differentiator.update(&plain), Err(Error::DifferentArchitecture { .. })));
    assert_eq!(differentiator.jacobian(&[1.0], &mut jacobian).unwrap(), [3.0]);
    assert_eq!(jacobian, dmatrix![3.0]);
}
