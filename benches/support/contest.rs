//! The timing half of the `generated` benchmark, which runs in the program that the other half writes.
#![allow(dead_code, reason = "each half uses a part")]

use std::{hint::black_box, time::Instant};

use perceptra::{prelude::*, rand::RngExt};

const SAMPLES: usize = 64;

type Function<const N: usize, const M: usize> = fn(&[f32; N]) -> [f32; M];

/// The same random network in both halves, with biases that are not zero.
pub fn network(widths: &[usize], activation: &str) -> Network {
    let rng = &mut StdRng::seed_from_u64(0);
    let layers = widths.windows(2).enumerate().map(|(index, pair)| {
        let limit = (3.0 / pair[0] as f32).sqrt();
        let weights = DMatrix::from_fn(pair[1], pair[0], |_, _| rng.random_range(-limit..limit));
        let bias = DVector::from_fn(pair[1], |_, _| rng.random_range(-0.1..0.1));
        let name = if index + 2 == widths.len() { "identity" } else { activation };
        Layer::new(weights, bias, name.parse::<AnyActivation>().unwrap()).unwrap()
    });
    Network::new(layers).unwrap()
}

/// A layer as plain loops, with an array of weights for each output.
#[inline(always)]
pub fn by_rows<const I: usize, const O: usize>(
    w: &[[f32; I]; O],
    b: &[f32; O],
    x: &[f32; I],
) -> [f32; O] {
    let mut y = *b;
    for (y, row) in y.iter_mut().zip(w) {
        for (w, x) in row.iter().zip(x) {
            *y += w * x;
        }
    }
    y
}

/// The same with an array for each input, which the compiler can vectorise.
#[inline(always)]
pub fn by_columns<const I: usize, const O: usize>(
    w: &[[f32; O]; I],
    b: &[f32; O],
    x: &[f32; I],
) -> [f32; O] {
    let mut y = *b;
    for (x, column) in x.iter().zip(w) {
        for (y, w) in y.iter_mut().zip(column) {
            *y += w * x;
        }
    }
    y
}

/// Nanoseconds for each call.
#[inline(never)]
fn time<X>(samples: &[X], mut call: impl FnMut(&X)) -> f64 {
    const PASSES: usize = 16;
    let start = Instant::now();
    for _ in 0..PASSES {
        black_box(samples).iter().for_each(&mut call);
    }
    start.elapsed().as_secs_f64() * 1e9 / (PASSES * samples.len()) as f64
}

/// Prints a row of the table. `functions` are the generated one, then the two plain ones.
pub fn run<const N: usize, const M: usize>(
    widths: &[usize],
    activation: &str,
    functions: [Function<N, M>; 3],
) {
    let (mut predictor, functions) =
        (network(widths, activation).predictor(), black_box(functions));
    let rng = &mut StdRng::seed_from_u64(1);
    let samples: [[f32; N]; SAMPLES] =
        std::array::from_fn(|_| std::array::from_fn(|_| rng.random_range(-1.0..1.0)));

    let [difference, rows, columns] = functions.map(|function| {
        samples.iter().fold(0.0, |worst: f32, sample| {
            let pairs = function(sample).into_iter().zip(predictor.predict(sample).unwrap());
            pairs.map(|(a, b)| (a - b).abs()).chain([worst]).max_by(f32::total_cmp).unwrap()
        })
    });
    assert!(
        difference <= 1e-6 && rows <= 1e-5 && columns <= 1e-5,
        "{widths:?}: {difference} {rows} {columns}"
    );

    // The contestants take turns, so that a busy moment slows them all.
    let rounds: [[f64; 4]; 51] = std::array::from_fn(|_| {
        let [generated, rows, columns] =
            functions.map(|function| time(&samples, |sample| _ = black_box(&function(sample))));
        [
            generated,
            rows,
            columns,
            time(&samples, |sample| _ = black_box(predictor.predict(sample).unwrap())),
        ]
    });
    let [generated, rows, columns, predictor] = [0, 1, 2, 3].map(|contestant| {
        let mut times = rounds.map(|round| round[contestant]);
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    });
    let shape = widths.iter().map(usize::to_string).collect::<Vec<_>>().join("-");
    let plain = rows.min(columns);
    let verdict = if generated > predictor.min(plain) { " slower" } else { "" };
    println!(
        "| {shape} {activation} | {generated:.1} | {predictor:.1} | {plain:.1} | {difference:.0e} |{verdict}"
    );
}
