//! Training through the public API. Agreement with other libraries is tested in `recorded`.

mod averaging;
mod driven;
mod dropout;
mod epochs;
mod metrics;
mod own_loops;
#[path = "../support/own_parts.rs"]
mod own_parts;
mod parallel;
mod passed_network;
mod recovery;
mod refusals;
mod scaling;
mod splits;
mod streams;
#[path = "../support/mod.rs"]
mod support;
mod weights;

use perceptra::{Float, prelude::*};

/// The network `y = weight * x`.
fn line<T: Float>(weight: f64) -> Network<T> {
    let weights = DMatrix::from_vec(1, 1, support::values(&[weight]));
    Network::new([Layer::without_bias(weights, Identity).unwrap()]).unwrap()
}

fn squares<'a, T: Float>(optimizer: impl Optimizer + 'a) -> Trainer<'a, T> {
    Trainer::new(MeanSquaredError, optimizer)
}

/// Three clusters of 50 samples in four dimensions, sorted by class as the iris table is.
fn sorted_classes<T: Float>() -> (DMatrix<T>, Vec<usize>) {
    let labels: Vec<usize> = (0..150).map(|sample| sample / 50).collect();
    let mut inputs = support::random_matrix(4, 150, 1);
    for (sample, &label) in labels.iter().enumerate() {
        inputs[(label, sample)] += nalgebra::convert::<f64, T>(3.0);
    }
    (inputs, labels)
}

/// Asserts that a call fails with an error of this form.
#[macro_export]
macro_rules! assert_refused {
    ($outcome:expr, $($error:tt)+) => {{
        let error = $outcome.map(drop).expect_err(stringify!($outcome));
        assert!(matches!(error, Error::$($error)+), "{error:?}");
    }};
}
