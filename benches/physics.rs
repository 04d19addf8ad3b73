//! Times an Adam step on the residual of Burgers' equation. `peers/physics.py` does the same with JAX.

use std::{f64::consts::PI, time::Instant};

use perceptra::physics::{Derivative, Equation, Equations};
use perceptra::{Float, Result, prelude::*, rand::RngExt};

fn main() -> Result<()> {
    for threads in [1, 2] {
        perceptra::set_max_threads(threads)?;
        for (points, width) in [(256, 32), (32, 16), (4096, 64)] {
            let [single, double] = [step::<f32>(points, width)?, step::<f64>(points, width)?];
            println!(
                "{threads} threads, {points} points, width {width}: f32 {single:.0} µs, f64 {double:.0} µs"
            );
        }
    }
    Ok(())
}

/// The median time of a step, in microseconds.
fn step<T: Float>(points: usize, width: usize) -> Result<f64> {
    let (mut rng, u) = (StdRng::seed_from_u64(0), Derivative::of(0));
    let points = (0..points).map(|_| {
        [-1.0, 0.0].map(|low| perceptra::nalgebra::convert::<f64, T>(rng.random_range(low..1.0)))
    });
    let burgers =
        Equation::new(points, [u, u.by(1), u.by(0), u.by(0).by(0)], |_, [u, u_t, u_x, u_xx]| {
            u_t + u * u_x - u_xx * (0.01 / PI)
        })?;
    let equations = Equations::new([burgers])?;
    let hidden = (0..3).fold(Network::builder(2), |builder, _| builder.layer(width, Tanh));
    let mut network = hidden.layer(1, Identity).build(&mut rng)?;
    let mut trainer = Trainer::new(MeanSquaredError, Adam::new(1e-3));
    let (mut times, began) = (Vec::new(), Instant::now());
    while began.elapsed().as_secs() < 1 {
        let start = Instant::now();
        trainer.step(&mut network, &equations)?;
        times.push(1e6 * start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}
