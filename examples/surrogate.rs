//! Fits sin(2πx) e⁻ˣ with 16 neurons, far more precisely than gradient descent can, and then
//! differentiates the fit.

mod support;

use std::{f64::consts::TAU, process::ExitCode};

use perceptra::prelude::*;
use support::Outcome;

fn main() -> ExitCode {
    support::exit_code(run())
}

/// Even points from -1 to 1, and the function there.
fn sample(count: u32) -> (Vec<f64>, Vec<f64>) {
    let points = (0..count).map(|index| 2.0 * f64::from(index) / f64::from(count - 1) - 1.0);
    points.map(|x| (x, (TAU * x).sin() * (-x).exp())).unzip()
}

fn run() -> Outcome {
    let ((x, y), (test_x, test_y)) = (sample(200), sample(1001));
    let (train, test) =
        (Dataset::from_slice(&x, 1, &y)?, Dataset::from_slice(&test_x, 1, &test_y)?);

    let mut errors = Vec::new();
    for seed in 0..5 {
        let mut network = Network::builder(1)
            .layer(16, Tanh)
            .layer(1, Identity)
            .build(&mut StdRng::seed_from_u64(seed))?;
        let report = Trainer::new(MeanSquaredError, LevenbergMarquardt::new())
            .epochs(1000)
            .fit(&mut network, &train)?;
        eprintln!("seed {seed}: {report}");
        eprintln!(
            "  slope at 0: {:.5}, where the function's is {TAU:.5}",
            network.jacobian(&[0.0])?[0]
        );
        errors.push(network.loss(&test, &MeanSquaredError)?);
    }

    errors.sort_by(f64::total_cmp);
    println!("test mse: {:.3e}", errors[errors.len() / 2]);
    Ok(())
}
