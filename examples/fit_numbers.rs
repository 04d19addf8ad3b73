//! Fits the last column of a file of numbers by Levenberg-Marquardt, and prints the error over
//! five folds. The numbers are separated by commas or white space, with a sample on each line.
//!
//! ```text
//! cargo run --release --example fit_numbers -- FILE
//! ```

mod support;

use std::process::ExitCode;

use perceptra::prelude::*;
use support::Outcome;

fn main() -> ExitCode {
    support::exit_code(run())
}

fn run() -> Outcome {
    let path = std::env::args().nth(1).ok_or("usage: fit_numbers FILE")?;
    let table = read(&path).map_err(|error| format!("{path}: {error}"))?;
    let width = table.nrows() - 1;
    let (inputs, targets) = (table.rows(0, width), table.rows(width, 1));

    let network = Network::builder(width)
        .layer(16, Tanh)
        .layer(12, Tanh)
        .layer(1, Identity)
        .build(&mut StdRng::seed_from_u64(0))?;
    let folds = Trainer::new(MeanSquaredError, LevenbergMarquardt::new())
        .scale_inputs()
        .scale_targets()
        .l2(1e-4)
        .epochs(150)
        .cross_validate(&network, &Dataset::from_columns(&inputs, &targets)?, 5)?;

    let mut squares = 0.0;
    for (index, fold) in folds.iter().enumerate() {
        eprintln!("fold {index}: {}", fold.report);
        let predicted = fold.network.forward(&inputs.select_columns(&fold.held_out))?;
        squares += (predicted - targets.select_columns(&fold.held_out)).norm_squared();
    }
    println!("rmse: {:.4}", (squares / table.ncols() as f64).sqrt());
    Ok(())
}

/// The file's numbers, with a column for each line.
fn read(path: &str) -> Outcome<DMatrix<f64>> {
    let (mut values, mut width) = (Vec::new(), None);
    for (number, line) in (1..).zip(std::fs::read_to_string(path)?.lines()) {
        let before = values.len();
        for field in line.split(',').flat_map(str::split_whitespace) {
            values.push(
                field.parse().map_err(|_| format!("line {number}: {field:?} is not a number"))?,
            );
        }
        let found = values.len() - before;
        if found > 0 && found != *width.get_or_insert(found) {
            return Err(format!("line {number} has {found} numbers, unlike the first").into());
        }
    }
    let width = width.filter(|&width| width > 1).ok_or("it needs at least two columns")?;
    Ok(DMatrix::from_vec(width, values.len() / width, values))
}
