//! Tables, from the text of a file to predictions.
#![cfg(feature = "table")]

#[path = "../support/rustc.rs"]
mod rustc;

mod columns;
mod deployment;
mod files;
mod intervals;
mod learning;
mod notation;
mod reading;
mod scale;
mod scores;
mod weights;

use perceptra::Error;
use perceptra::rand::{RngExt, SeedableRng, rngs::StdRng};
use perceptra::table::{Learner, Regressor, Report, Table, TableError};

fn read(text: &str) -> Table {
    perceptra::table::Reader::new().read_from(text.as_bytes()).unwrap()
}

/// A file with these names, and a line for each number below `rows`.
fn csv(header: &str, rows: usize, line: impl FnMut(usize) -> String) -> String {
    let lines = [header.into()].into_iter().chain((0..rows).map(line));
    lines.filter(|line| !line.is_empty()).map(|line| line + "\n").collect()
}

/// Numbers spread evenly from -1 to 1.
fn uniform(count: usize, seed: u64) -> Vec<f64> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

/// Fits for the column `y`.
fn regress(table: &Table) -> (Regressor, Report) {
    Learner::new().regress(table, ["y"]).unwrap()
}

fn predict(model: &Regressor, text: &str) -> Result<Vec<f64>, Error> {
    Ok(model.predict(&model.reader().read_from(text.as_bytes())?)?.as_slice().into())
}

#[track_caller]
fn refusal<T>(outcome: Result<T, Error>) -> TableError {
    match outcome {
        Err(Error::Table(error)) => error,
        Err(other) => panic!("not an error about a table: {other}"),
        Ok(_) => panic!("it was accepted"),
    }
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let near = found.iter().zip(expected).all(|(one, other)| (one - other).abs() <= tolerance);
    assert!(near && found.len() == expected.len(), "{found:?} is not {expected:?}");
}
