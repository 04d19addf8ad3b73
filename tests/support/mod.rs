//! Networks and checks that several test files share.
#![allow(dead_code, reason = "each test file uses a part")]

use perceptra::{Float, prelude::*};

/// The 2-2-3 network of the worked example.
pub fn worked_network<T: Float>() -> Network<T> {
    let network = Network::new([
        Layer::new(dmatrix![0.5, -0.3; -0.4, 0.8], dvector![0.1, 0.2], Relu).unwrap(),
        Layer::new(dmatrix![0.6, 0.7; -0.5, 0.4; 0.3, -0.6], dvector![0.1, 0.2, 0.0], Identity)
            .unwrap(),
    ]);
    network.unwrap().cast().unwrap()
}

/// One layer that hands its inputs straight to `activation`.
pub fn pass_through<T: Float>(width: usize, activation: impl Into<AnyActivation>) -> Network<T> {
    Network::new([Layer::without_bias(DMatrix::identity(width, width), activation).unwrap()])
        .unwrap()
}

/// Every built-in activation, with its default parameters.
pub fn all_activations() -> impl Iterator<Item = AnyActivation> {
    "identity relu leaky_relu sigmoid tanh softplus elu selu gelu gelu_tanh silu mish sine hard_clip softsign exp hard_swish softmax log_softmax"
        .split(' ')
        .map(|name| name.parse().unwrap())
}

/// A random network of these widths, with `activation` on the hidden layers and a linear last one.
pub fn random_network<T: Float>(
    widths: &[usize],
    activation: impl Into<AnyActivation>,
    seed: u64,
) -> Network<T> {
    let (hidden, activation) = (&widths[1..widths.len() - 1], activation.into());
    let builder = hidden.iter().fold(Network::builder(widths[0]), |builder, &width| {
        builder.layer(width, activation.clone())
    });
    builder
        .layer(widths[widths.len() - 1], Identity)
        .build(&mut StdRng::seed_from_u64(seed))
        .unwrap()
}

/// Values drawn evenly from -1 to 1.
pub fn random_matrix<T: Float>(rows: usize, columns: usize, seed: u64) -> DMatrix<T> {
    use perceptra::rand::RngExt;
    let mut rng = StdRng::seed_from_u64(seed);
    DMatrix::from_fn(rows, columns, |_, _| nalgebra::convert(rng.random_range(-1.0..1.0)))
}

pub fn values<T: Float>(values: &[f64]) -> Vec<T> {
    values.iter().map(|&value| nalgebra::convert(value)).collect()
}

/// Compares to 1e-9 in `f64` and to 1e-5 in `f32`.
#[track_caller]
pub fn assert_close<'a, T: Float>(found: impl IntoIterator<Item = &'a T>, expected: &[f64]) {
    let found: Vec<f64> =
        found.into_iter().map(|&value| nalgebra::convert_unchecked(value)).collect();
    let tolerance = if size_of::<T>() == 4 { 1e-5 } else { 1e-9 };
    let close = found.len() == expected.len()
        && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close, "found {found:?}, expected {expected:?}");
}

/// Declares a test for each precision, from functions generic over it.
#[macro_export]
macro_rules! in_both_precisions {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn single() {
                super::$name::<f32>();
            }
            #[test]
            fn double() {
                super::$name::<f64>();
            }
        }
    )*};
}
