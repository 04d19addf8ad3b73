//! Reads a handwritten digit whose last two rows are hidden, and guesses how much ink they hold.
//! Each pixel's grey level is an index into an embedding. An optional argument is the seed.

mod support;

use std::process::ExitCode;

use perceptra::prelude::*;
use support::{Images, Outcome};

const SEEN: usize = 48;

fn main() -> ExitCode {
    support::exit_code(run())
}

/// The grey levels, from 0 to 16, and for each image its digit above its hidden ink.
fn inputs_and_targets(Images { pixels, labels }: &Images) -> [DMatrix<f32>; 2] {
    let levels = pixels * 16.0;
    let target = |row, image: usize| match row {
        0 => labels[image] as f32,
        _ => levels.column(image).rows_range(SEEN..).sum(),
    };
    [levels.rows(0, SEEN).into(), DMatrix::from_fn(2, labels.len(), target)]
}

fn run() -> Outcome {
    let seed = support::seed(1)?;
    let [train, test] = support::digits()?;
    let [[inputs, targets], [test_inputs, test_targets]] = [&train, &test].map(inputs_and_targets);

    let mut network = Network::builder(SEEN)
        .embedding(17, 2)
        .layer(64, Identity)
        .residual(|block| block.layer_norm().layer(128, Relu).dropout(0.2).layer(64, Identity))
        .head("digit", |head| head.layer(10, Softmax))
        .head("ink", |head| head.layer(1, Identity))
        .build(&mut StdRng::seed_from_u64(seed))?;
    eprintln!("{network}");

    let loss = HeadLosses::new(&network).head("digit", CrossEntropy, 1.0).head(
        "ink",
        MeanSquaredError,
        0.5,
    );
    Trainer::new(loss, AdamW::new(1e-2))
        .schedule(Schedule::cosine(0.05))
        .scale_targets()
        .epochs(40)
        .seed(seed)
        .fit(&mut network, &Dataset::from_columns(&inputs, &targets)?)?;

    let outputs = network.forward(&test_inputs)?;
    let [digits, ink] =
        [network.head("digit")?, network.head("ink")?].map(|rows| outputs.rows_range(rows));
    println!("ink R²: {:.3}", metrics::r2(&ink, &test_targets.row(1))?);
    println!("test accuracy: {:.4}", metrics::accuracy(&metrics::labels(&digits)?, &test.labels)?);
    Ok(())
}
