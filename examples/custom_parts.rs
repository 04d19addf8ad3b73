//! Trains with an activation, a loss and an optimiser of our own, after checking their gradients.

mod support;

use std::process::ExitCode;

use perceptra::{optim::Step, prelude::*};
use support::Outcome;

/// Snake, `z + sin² z` (Ziyin, Hartwig and Ueda, 2020), which suits periodic data.
struct Snake;

impl Activation for Snake {
    fn value(&self, z: f64) -> f64 {
        z + z.sin().powi(2)
    }
    fn derivative(&self, z: f64, _y: f64) -> f64 {
        1.0 + (2.0 * z).sin()
    }
}

/// The Cauchy loss, `ln(1 + r²)`. A large residual hardly pulls, so outliers do little harm.
struct Cauchy;

impl Loss for Cauchy {
    fn value(&self, outputs: &[f64], targets: &[f64]) -> f64 {
        outputs.iter().zip(targets).map(|(y, t)| (y - t).powi(2).ln_1p()).sum()
    }
    fn gradient(&self, outputs: &[f64], targets: &[f64], gradient: &mut [f64]) {
        for (i, slope) in gradient.iter_mut().enumerate() {
            let residual = outputs[i] - targets[i];
            *slope = 2.0 * residual / (1.0 + residual * residual);
        }
    }
}

/// Lion (Chen and others, 2023), which follows only the sign of a running mean of the gradient.
struct Lion;

impl Optimizer for Lion {
    fn rate(&self) -> f64 {
        3e-3
    }
    fn slots(&self) -> usize {
        1
    }
    fn update(&self, step: Step, parameter: f64, gradient: f64, mean: &mut [f64]) -> f64 {
        let direction = 0.9 * mean[0] + 0.1 * gradient;
        mean[0] = 0.99 * mean[0] + 0.01 * gradient;
        if direction == 0.0 { parameter } else { parameter - step.rate * direction.signum() }
    }
}

fn main() -> ExitCode {
    support::exit_code(run())
}

fn run() -> Outcome {
    // A wave, measured by an instrument that gets every tenth reading badly wrong.
    let x = DMatrix::from_fn(1, 200, |_, sample| sample as f64 / 50.0 - 2.0);
    let wave = x.map(|x| (3.0 * x).sin());
    let mut readings = wave.clone();
    readings.iter_mut().step_by(10).for_each(|reading| *reading += 30.0);

    let mut network = Network::builder(1)
        .layer(16, Snake)
        .layer(16, Snake)
        .layer(1, Identity)
        .build(&mut StdRng::seed_from_u64(0))?;

    let check = check_gradients(&network, &x.columns(0, 8), &readings.columns(0, 8), &Cauchy)?;
    println!("gradient check {check}");
    if !check.passed() {
        return Err("a derivative does not match its function".into());
    }

    let report = Trainer::new(Cauchy, Lion)
        .schedule(Schedule::cosine(0.0))
        .epochs(300)
        .fit(&mut network, &Dataset::from_columns(&x, &readings)?)?;
    eprintln!("{report}");

    println!("R² against the true wave: {:.4}", metrics::r2(&network.forward(&x)?, &wave)?);
    Ok(())
}
