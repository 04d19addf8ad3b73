//! Learns to read 8 x 8 handwritten digits. An optional argument is the seed.

mod support;

use std::process::ExitCode;

use perceptra::prelude::*;
use support::Outcome;

fn main() -> ExitCode {
    support::exit_code(run())
}

fn run() -> Outcome {
    let seed = support::seed(1)?;
    let [train, test] = support::digits()?;

    let mut network = Network::builder(64)
        .layer(256, Relu)
        .dropout(0.2)
        .layer(10, Softmax)
        .build(&mut StdRng::seed_from_u64(seed))?;
    eprintln!("{network}");

    Trainer::new(CrossEntropy.smoothed(0.05), Adam::new(5e-3))
        .schedule(Schedule::cosine(0.05))
        .epochs(60)
        .seed(seed)
        .on_epoch(|epoch, _| {
            if epoch.number % 5 == 0 {
                eprintln!("{epoch}");
            }
            ControlFlow::Continue(())
        })
        .fit(&mut network, &Dataset::from_columns(&train.pixels, &train.labels)?)?;

    println!("test accuracy: {:.4}", test.accuracy(&network)?);
    Ok(())
}
