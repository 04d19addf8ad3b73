//! Building, reading, changing and comparing networks.

mod support;

use approx::{assert_abs_diff_eq, assert_abs_diff_ne, assert_relative_eq, assert_ulps_eq};
use nalgebra::{SMatrix, Vector2};
use perceptra::{Differentiator, Fold, NetworkBuilder, Trace, WithJacobians, prelude::*};
use support::{random_matrix, random_network, worked_network};

#[test]
fn every_kind_of_input_gives_the_same_outputs() {
    let network = worked_network::<f64>();
    let table = dmatrix![9.0, 9.0, 9.0; 2.0, 9.0, 1.0; 9.0, 9.0, 9.0; 3.0, 9.0, -1.0];
    let batch = dmatrix![2.0, 1.0; 3.0, -1.0];
    let expected = network.forward(&batch).unwrap();
    assert_abs_diff_eq!(expected, dmatrix![1.48, 0.64; 0.82, -0.25; -1.02, 0.27], epsilon = 1e-12);

    assert_eq!(network.forward(&table.view_with_steps((1, 0), (2, 2), (1, 1))).unwrap(), expected);
    assert_eq!(network.forward(&SMatrix::<f64, 2, 2>::new(2.0, 1.0, 3.0, -1.0)).unwrap(), expected);
    assert_eq!(network.forward(&Vector2::new(2.0, 3.0)).unwrap(), expected.column(0));
    assert_eq!(network.forward(&vec![2.0, 3.0]).unwrap(), expected.column(0).as_slice());
    assert_eq!(network.forward(&batch.as_slice()[2..]).unwrap(), expected.column(1).as_slice());
    let (mut direct, mut predicted) = ([0.0; 6], [0.0; 6]);
    network.forward_into(batch.as_slice(), &mut direct).unwrap();
    network.predictor().predict_into(batch.as_slice(), &mut predicted).unwrap();
    assert_eq!([direct, predicted], [expected.as_slice(); 2]);
}

#[test]
fn an_empty_batch_gives_an_empty_result() {
    let network = worked_network::<f32>();
    assert_eq!(network.forward(&DMatrix::zeros(2, 0)).unwrap().shape(), (3, 0));
    assert_eq!(network.trace(&DMatrix::zeros(2, 0)).unwrap().outputs.shape(), (3, 0));
    network.predictor().predict_into(&[], &mut []).unwrap();
}

#[test]
fn rows_columns_and_slices_make_the_same_dataset() {
    let (network, inputs, targets) = (
        random_network::<f64>(&[3, 4, 2], Tanh, 0),
        random_matrix(3, 5, 1),
        random_matrix(2, 5, 2),
    );
    let (input_rows, target_rows) = (inputs.transpose(), targets.transpose());
    let expected = (network.forward(&inputs).unwrap() - &targets).norm_squared();
    let datasets = [
        Dataset::from_columns(&inputs, &targets),
        Dataset::from_rows(&input_rows, &target_rows),
        Dataset::from_slice(inputs.as_slice(), 3, targets.as_slice()),
    ];
    for data in datasets {
        assert_relative_eq!(
            network.loss(&data.unwrap(), &SumSquaredResiduals).unwrap(),
            expected,
            epsilon = 1e-12
        );
    }
}

#[test]
fn weights_read_back_as_they_were_set() {
    // The second layer is narrow, so it is stored the other way round.
    let mut network = random_network::<f32>(&[5, 40, 2], Relu, 0);
    for (layer, weights) in
        [random_matrix(40, 5, 1), random_matrix(2, 40, 2)].into_iter().enumerate()
    {
        network.set_weights(layer, weights.columns(0, weights.ncols())).unwrap();
        network.set_bias(layer, weights.column(0)).unwrap();
        assert_eq!(network.layers()[layer].weights(), weights);
        assert_eq!(network.layers()[layer].bias().unwrap(), weights.column(0));
    }
    let layers = network.layers().iter();
    let flat: Vec<f32> = layers
        .flat_map(|layer| layer.weights().into_iter().chain(layer.bias().unwrap()).copied())
        .collect();
    assert_eq!(network.parameters().as_slice(), flat);
    let mut other = random_network::<f32>(&[5, 40, 2], Relu, 9);
    other.set_parameters(&flat).unwrap();
    assert_eq!(other, network);
}

#[test]
fn approx_compares_values_and_structure() {
    let (network, mut nudged) = (worked_network::<f64>(), worked_network::<f64>());
    nudged.set_bias(0, dvector![0.1 + 1e-8, 0.2]).unwrap();
    assert_ne!(network, nudged);
    assert_ulps_eq!(network, network.clone());
    assert_relative_eq!(network, nudged, max_relative = 1e-6);
    assert_abs_diff_eq!(network.layers()[0], nudged.layers()[0], epsilon = 1e-7);
    assert_abs_diff_ne!(network.layers()[0], nudged.layers()[0], epsilon = 1e-9);
    let [one, other] = [&network, &nudged]
        .map(|network| network.backward(&[2.0, 3.0], &[0.0; 3], &MeanSquaredError).unwrap().1);
    assert_abs_diff_eq!(one, other, epsilon = 1e-6);
    assert_abs_diff_ne!(one, other, epsilon = 1e-12);
    assert_abs_diff_ne!(
        random_network::<f64>(&[2, 2, 1], Relu, 0),
        random_network(&[2, 2, 1], Tanh, 0),
        epsilon = 1e9
    );
}

fn first_weights(
    inputs: usize,
    outputs: usize,
    activation: impl Into<AnyActivation>,
    init: Option<Init>,
) -> DMatrix<f64> {
    let builder = Network::<f64>::builder(inputs).layer(outputs, activation);
    let network = init
        .into_iter()
        .fold(builder, |builder, init| builder.init(init))
        .build(&mut StdRng::seed_from_u64(0))
        .unwrap();
    assert_eq!(network.layers()[0].bias().unwrap(), DVector::zeros(outputs));
    network.layers()[0].weights().into_owned()
}

#[test]
fn initial_weights_have_the_stated_variance() {
    let cases = [
        (first_weights(200, 300, Tanh, Some(Init::Normal { deviation: 3.0 })), 9.0),
        (first_weights(200, 300, Tanh, Some(Init::He)), 2.0 / 200.0),
        (first_weights(200, 300, Relu, Some(Init::Glorot)), 2.0 / 500.0),
        (first_weights(200, 300, Relu, None), 2.0 / 200.0),
        (first_weights(200, 300, Tanh, None), 2.0 / 500.0),
        (first_weights(200, 300, Selu, None), 1.0 / 200.0),
    ];
    for (weights, variance) in cases {
        assert_relative_eq!(weights.variance(), variance, max_relative = 0.03);
        assert!(weights.mean().abs() < 0.02 * variance.sqrt());
    }
}

#[test]
fn orthogonal_weights_are_orthogonal() {
    let orthogonal = |inputs, outputs| {
        first_weights(inputs, outputs, Tanh, Some(Init::Orthogonal { gain: 2.0 }))
    };
    let (tall, wide) = (orthogonal(5, 9), orthogonal(9, 5));
    assert_abs_diff_eq!(tall.transpose() * &tall, DMatrix::identity(5, 5) * 4.0, epsilon = 1e-12);
    assert_abs_diff_eq!(&wide * wide.transpose(), DMatrix::identity(5, 5) * 4.0, epsilon = 1e-12);
    // A QR factorisation with unfixed signs would lean the diagonal one way.
    assert!(orthogonal(200, 200).trace().abs() < 8.0);
}

#[test]
fn options_before_the_first_layer_are_shared() {
    let builder = Network::<f32>::builder(4)
        .dropout(0.5)
        .layer_norm()
        .layer(3, Relu)
        .layer(3, Elu::new(2.0))
        .without_bias()
        .dropout(0.25);
    let network = builder.layer(2, Softmax).build(&mut StdRng::seed_from_u64(0)).unwrap();
    let expected = "4 inputs, 2 outputs, 44 parameters
  layer 0: 4 -> 3, layer norm, relu, dropout 0.5
  layer 1: 3 -> 3, no bias, layer norm, elu(2), dropout 0.25
  layer 2: 3 -> 2, softmax";
    assert_eq!(network.to_string(), expected);
}

#[test]
fn values_can_move_between_threads() {
    fn shareable<V: Send + Sync + Clone + std::fmt::Debug>() {}
    fn movable<V: Send>() {}
    shareable::<(Network, Predictor, Differentiator, Gradients, Trace, Checkpoint, Fold)>();
    shareable::<(Dataset<'_>, WithJacobians<'_>, NetworkBuilder<f32>, Schedule, Selection)>();
    movable::<Trainer<'_>>();
    // What `?` needs to make a `Box<dyn Error + Send + Sync>`.
    let _: Box<dyn std::error::Error + Send + Sync> = Error::NoLayers.into();
}

#[test]
fn a_sirens_last_layer_starts_as_small_as_its_hidden_ones() {
    let bound = (6.0_f64 / 64.0).sqrt() / 30.0;
    for start in [Network::<f64>::builder(2), Network::builder(2).init(Init::Siren)] {
        let builder =
            start.layer(64, Sine::new(30.0)).layer(64, Sine::new(30.0)).layer(3, Identity);
        let network = builder.build(&mut StdRng::seed_from_u64(0)).unwrap();
        for layer in &network.layers()[1..] {
            assert!((0.9 * bound..bound).contains(&layer.weights().amax()));
        }
    }
}
