//! Times a training step or a prediction, and prints microseconds for each.
//!
//! ```text
//! cargo bench --bench step                    the standard workloads, on one thread
//! cargo bench --bench step -- train WIDTHS ACT LOSS BATCH THREADS SECONDS
//! cargo bench --bench step -- infer WIDTHS ACT BATCH THREADS SECONDS
//! cargo bench --bench step -- int8 WIDTHS ACT BATCH THREADS SECONDS
//! ```

mod support;

use std::process::ExitCode;

use support::{STANDARD, Workload};

const UNSUPPORTED: u8 = 3;

fn main() -> perceptra::Result<ExitCode> {
    let arguments = support::arguments();
    if arguments.is_empty() {
        support::use_threads(1);
        for workload in STANDARD.map(Workload::of) {
            let network = &mut workload.network()?;
            let (before, time, after) = (
                workload.zeros(network)?,
                workload.time_on(network, 0.5)?,
                workload.zeros(network)?,
            );
            println!(
                "{workload:36} {time:10.3}    zeros {:.0}% before, {:.0}% after",
                100.0 * before,
                100.0 * after
            );
        }
        return Ok(ExitCode::SUCCESS);
    }
    let Some((workload, threads, seconds)) = parse(&mut arguments.iter().map(String::as_str))
    else {
        eprintln!(
            "usage: train WIDTHS ACT LOSS BATCH THREADS SECONDS, or infer|int8 WIDTHS ACT BATCH THREADS SECONDS"
        );
        return Ok(ExitCode::from(UNSUPPORTED));
    };
    support::use_threads(threads);
    println!("{:.4}", workload.time::<f32>(seconds)?);
    Ok(ExitCode::SUCCESS)
}

fn parse<'a>(words: &mut impl Iterator<Item = &'a str>) -> Option<(Workload, usize, f64)> {
    Some((Workload::parse(words)?, words.next()?.parse().ok()?, words.next()?.parse().ok()?))
}
