//! Solves Burgers' equation with no data, by training a network on the equation itself:
//!
//! ```text
//! u_t + u u_x = ν u_xx,    u(x, 0) = -sin(π x),    u(-1, t) = u(1, t) = 0,    0 ≤ t ≤ 1
//! ```
//!
//! The argument is a seed.

mod support;

use std::{f64::consts::PI, ops::ControlFlow, process::ExitCode, time::Instant};

use perceptra::physics::{Derivative, Equation, Equations};
use perceptra::{prelude::*, rand::RngExt};
use support::{Outcome, exit_code, seed};

const VISCOSITY: f64 = 0.01 / PI;
const GOAL: f64 = 1e-4;
const X: usize = 0;
const T: usize = 1;

fn main() -> ExitCode {
    exit_code(solve())
}

fn solve() -> Outcome {
    let (u, mut rng) = (Derivative::of(0), StdRng::seed_from_u64(seed(1)?));

    // A shock forms at x = 0, so the points crowd there.
    let crowd = |x: f64| x * x.abs();
    let inside = (0..3000).map(|_| [crowd(rng.random_range(-1.0..1.0)), rng.random()]);
    let derivatives = [u, u.by(T), u.by(X), u.by(X).by(X)];
    let burgers = Equation::new(inside, derivatives, |_, [u, u_t, u_x, u_xx]| {
        u_t + u * u_x - u_xx * VISCOSITY
    })?;

    let steps = || (0..=100).map(|step| f64::from(step) / 100.0);
    let at_first = steps().map(|step| [2.0 * step - 1.0, 0.0]);
    let start = Equation::new(at_first, [u], |point, [u]| u + (PI * point[X]).sin())?;
    let walls = Equation::new(steps().flat_map(|t| [[-1.0, t], [1.0, t]]), [u], |_, [u]| u)?;
    let equations = Equations::new([burgers, start.weight(5.0)?, walls.weight(5.0)?])?;

    let hidden = Network::builder(2).layer(20, Tanh).layer(20, Tanh).layer(20, Tanh);
    let mut network = hidden.layer(1, Identity).build(&mut rng)?;
    let (error, began) = (relative_error(), Instant::now());
    let report = Trainer::new(MeanSquaredError, LevenbergMarquardt::new())
        .epochs(1000)
        .scale_inputs()
        .on_epoch(|epoch, network| {
            let is_done = epoch.number % 5 == 0 && error(network).is_ok_and(|error| error <= GOAL);
            if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
        .fit(&mut network, &equations)?;
    println!("{} iterations in {:.1?}", report.history.len(), began.elapsed());
    println!("relative error: {:.3e}", error(&network)?);
    Ok(())
}

/// The distance of a network from the exact solution on a grid, over that solution's size.
fn relative_error() -> impl Fn(&Network<f64>) -> Result<f64, Error> + Sync {
    let grid = DMatrix::from_fn(2, 256 * 100, |input, at| match input {
        X => (at % 256) as f64 / 127.5 - 1.0,
        _ => (at / 256) as f64 / 100.0,
    });
    let truth = DMatrix::from_fn(1, grid.ncols(), |_, at| exact(grid[(X, at)], grid[(T, at)]));
    move |network| Ok((network.forward(&grid)? - &truth).norm() / truth.norm())
}

/// Cole and Hopf's solution: a weighted mean of the first values around `x`.
fn exact(x: f64, t: f64) -> f64 {
    let (mut sum, mut total) = (0.0, 0.0);
    for z in (-60..=60).map(|step| f64::from(step) / 4.0) {
        let (sine, cosine) = (PI * (x - z * (4.0 * VISCOSITY * t).sqrt())).sin_cos();
        let weight = (-z * z - cosine / (2.0 * PI * VISCOSITY)).exp();
        (sum, total) = (sum - sine * weight, total + weight);
    }
    sum / total
}
