//! Teaches a network a distortion effect, runs it on each sample of 48 kHz audio on a thread of
//! its own, and prints how long the samples took.

mod support;

use std::{f32::consts::TAU, process::ExitCode, thread, time::Instant};

use perceptra::prelude::*;
use support::Outcome;

const RATE: usize = 48_000;
/// The network sees this many of the latest samples.
const WINDOW: usize = 8;

fn main() -> ExitCode {
    support::exit_code(run())
}

/// A plucked note. Its tail fades through the subnormal numbers, as a filter's does.
fn note(seconds: usize) -> Vec<f32> {
    let times = (0..seconds * RATE).map(|sample| sample as f32 / RATE as f32);
    times.map(|time| (TAU * 220.0 * time).sin() * (-11.0 * time).exp()).collect()
}

/// The effect to imitate: a smoothing filter, then soft clipping.
fn overdrive(window: &[f32]) -> f32 {
    (4.0 * window.iter().sum::<f32>() / WINDOW as f32).tanh()
}

fn run() -> Outcome {
    let signal = note(10);
    let attack = signal[..RATE / 4].windows(WINDOW);
    let inputs: Vec<f32> = attack.clone().flatten().copied().collect();
    let targets: Vec<f32> = attack.map(overdrive).collect();
    let builder = Network::builder(WINDOW).layer(16, Tanh).layer(16, Tanh).layer(1, Identity);
    let mut network = builder.build(&mut StdRng::seed_from_u64(0))?;
    Trainer::new(MeanSquaredError, Adam::new(3e-3))
        .epochs(20)
        .fit(&mut network, &Dataset::from_slice(&inputs, WINDOW, &targets)?)?;

    // All that needs the heap is made here, before the audio thread starts.
    let mut predictor = network.predictor();
    let mut latencies = vec![Default::default(); signal.len() + 1 - WINDOW];
    let audio = thread::spawn(move || {
        let mut largest_error = 0.0_f32;
        for (window, latency) in signal.windows(WINDOW).zip(&mut latencies) {
            let start = Instant::now();
            let output = predictor.predict(window)?[0];
            *latency = start.elapsed();
            largest_error = largest_error.max((output - overdrive(window)).abs());
        }
        Ok::<_, Error>((latencies, largest_error))
    });
    let (mut latencies, largest_error) =
        audio.join().map_err(|_| "the audio thread panicked")??;

    latencies.sort_unstable();
    println!("{} samples, largest error {largest_error:.3}", latencies.len());
    println!("time between samples: {} ns", 1_000_000_000 / RATE);
    println!("latency, with the clock's own time and any interruption by the system:");
    for (name, share) in [("median", 0.5), ("99.9th percentile", 0.999), ("worst", 1.0)] {
        let latency = latencies[((latencies.len() - 1) as f64 * share) as usize];
        println!("  {name}: {} ns", latency.as_nanos());
    }
    Ok(())
}
