//! What several examples share: the digits, the seed, and the way they report an error.
#![allow(dead_code, reason = "each example uses a part")]

use std::process::ExitCode;

use perceptra::prelude::*;

pub type Outcome<V = ()> = Result<V, Box<dyn std::error::Error>>;

/// Prints an error as its message. Returning a text from `main` would print it in quotes.
pub fn exit_code(outcome: Outcome) -> ExitCode {
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// The seed given as the program's argument number `position`, or 0.
pub fn seed(position: usize) -> Outcome<u64> {
    let Some(text) = std::env::args().nth(position) else { return Ok(0) };
    Ok(text.parse().map_err(|_| format!("the seed must be a whole number, but is {text:?}"))?)
}

/// Images with pixels from 0 to 1, one in each column, and their classes.
pub struct Images {
    pub pixels: DMatrix<f32>,
    pub labels: Vec<usize>,
}

impl Images {
    /// The share of the images whose largest output is that of their class.
    pub fn accuracy(&self, network: &Network) -> Result<f64, Error> {
        metrics::accuracy(&metrics::labels(&network.forward(&self.pixels)?)?, &self.labels)
    }
}

/// The UCI digits (see `data/README.md`) for training, and every fifth of them for testing.
pub fn digits() -> Outcome<[Images; 2]> {
    let mut sides = [(Vec::new(), Vec::new()), (Vec::new(), Vec::new())];
    for (index, line) in include_str!("../data/digits.csv").lines().enumerate() {
        let values = line.split(',').map(str::parse).collect::<Result<Vec<u8>, _>>()?;
        let (pixels, labels) = &mut sides[usize::from(index % 5 == 0)];
        pixels.extend(values[..64].iter().map(|&value| f32::from(value) / 16.0));
        labels.push(usize::from(values[64]));
    }
    Ok(sides.map(|(pixels, labels)| Images {
        pixels: DMatrix::from_vec(64, labels.len(), pixels),
        labels,
    }))
}
