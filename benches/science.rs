//! Times derivatives and precise fits, on one thread. `peers/science.py` does the same with JAX
//! and SciPy.
//!
//! ```text
//! cargo bench --bench science               prints the timings
//! cargo bench --bench science -- starts     prints the fits' first weights, for the peers
//! ```

mod support;

use std::{f64::consts::TAU, hint::black_box, time::Instant};

use perceptra::{Float, Method, Result, prelude::*};
use support::{Workload, time_each};

const SEEDS: u64 = 5;

fn main() -> Result<()> {
    support::use_threads(1);
    if support::arguments() == ["starts"] {
        return (0..SEEDS).try_for_each(|seed| {
            start(seed).map(|network| println!("{:?}", network.parameters().as_slice()))
        });
    }
    derivatives::<f32>("f32")?;
    derivatives::<f64>("f64")?;
    // The first goal is just below the error that MINPACK ends with.
    fits("Levenberg-Marquardt", LevenbergMarquardt::new(), 1000, 5e-11)?;
    fits("L-BFGS", Lbfgs::new(), 5000, 1e-6)
}

fn derivatives<T: Float>(precision: &str) -> Result<()> {
    let workload = Workload::of("infer 17,64,64,6 tanh 1");
    let (data, forward) = (workload.data::<T>(), workload.time::<T>(0.5)?);
    let points: Vec<_> = data.inputs.chunks(workload.inputs()).collect();
    let mut differentiator = workload.network::<T>()?.differentiator();
    let [mut jacobian, mut hessian] =
        [workload.outputs(), workload.inputs()].map(|rows| DMatrix::zeros(rows, workload.inputs()));
    let first = time_each(&points, 0.5, |point| {
        differentiator.jacobian(point, black_box(&mut jacobian)).map(drop)
    })?;
    let second = time_each(&points, 0.5, |point| {
        differentiator.hessian(point, 0, black_box(&mut hessian)).map(drop)
    })?;
    println!(
        "17-64-64-6 tanh, {precision}: forward {forward:.3} us, Jacobian {first:.3} us ({:.1} forward passes), Hessian {second:.3} us",
        first / forward
    );
    Ok(())
}

fn start(seed: u64) -> Result<Network<f64>> {
    Network::builder(1).layer(16, Tanh).layer(1, Identity).build(&mut StdRng::seed_from_u64(seed))
}

/// Fits the damped sine from each start: once for all `epochs`, and once until the loss is `goal`.
fn fits(name: &str, method: impl Method<'static> + Copy, epochs: usize, goal: f64) -> Result<()> {
    let [x, test_x] = [200, 1001]
        .map(|len| DMatrix::from_fn(1, len, |_, at| at as f64 / (len - 1) as f64 * 2.0 - 1.0));
    let [y, test_y] = [&x, &test_x].map(|x| x.map(|x| (TAU * x).sin() * (-x).exp()));
    let (train, test) = (Dataset::from_columns(&x, &y)?, Dataset::from_columns(&test_x, &test_y)?);
    for (limit, goal) in [(epochs, 0.0), (20 * epochs, goal)] {
        let mut results = [const { Vec::new() }; 3];
        for seed in 0..SEEDS {
            let (mut network, clock) = (start(seed)?, Instant::now());
            let report = Trainer::new(MeanSquaredError, method)
                .epochs(limit)
                .on_epoch(move |epoch, _| {
                    if epoch.loss <= goal {
                        ControlFlow::Break(())
                    } else {
                        ControlFlow::Continue(())
                    }
                })
                .fit(&mut network, &train)?;
            results[0].push(clock.elapsed().as_secs_f64() * 1e3);
            results[1].push(report.steps as f64);
            results[2].push(network.loss(&test, &MeanSquaredError)?);
        }
        let [time, steps, error] = results.map(|mut values| {
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        });
        println!(
            "{name}, until epoch {limit} or a loss of {goal:e}, medians: {time:.1} ms, {steps} epochs, test mse {error:.2e}"
        );
    }
    Ok(())
}
