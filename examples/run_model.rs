//! Runs a saved model: `run_model MODEL [--activations relu,relu,identity]`.
//!
//! MODEL is the crate's own file, an `.onnx` file (`--output NAME` picks a tensor) or, with
//! `--activations`, a PyTorch `state_dict` (safetensors, `.pt`, `.pth` or `.npz`). Each line of
//! standard input is one comma-separated sample, and gets one line of outputs.

mod support;

use std::io::{self, Write};
use std::process::ExitCode;

use perceptra::{format::StateDict, prelude::*};
use support::Outcome;

fn main() -> ExitCode {
    support::exit_code(run())
}

fn run() -> Outcome {
    // `f64` holds the weights of any file exactly.
    let network: Network<f64> = match std::env::args().skip(1).collect::<Vec<_>>().as_slice() {
        #[cfg(feature = "onnx")]
        [path] if path.to_lowercase().ends_with(".onnx") => Network::load_onnx(path)?,
        #[cfg(feature = "onnx")]
        [path, flag, name] if flag == "--output" => {
            perceptra::format::onnx::OnnxOptions::new().output(name).load(path)?
        }
        [path] => Network::load(path)?,
        [path, flag, names] if flag == "--activations" => {
            StateDict::new(names.split(',').map(str::parse).collect::<Result<Vec<_>, _>>()?)
                .load(path)?
        }
        _ => return Err("usage: run_model MODEL [--activations a,b,.. | --output NAME]".into()),
    };
    let (mut predictor, mut stdout) = (network.predictor(), io::stdout().lock());
    for (number, line) in (1..).zip(io::stdin().lines()) {
        let line = line?;
        if !line.trim().is_empty() {
            let outputs =
                answer(&mut predictor, &line).map_err(|error| format!("line {number}: {error}"))?;
            writeln!(stdout, "{outputs}")?;
        }
    }
    Ok(())
}

fn answer(predictor: &mut Predictor<f64>, line: &str) -> Outcome<String> {
    let number = |cell: &str| cell.trim().parse().map_err(|_| format!("{cell:?} is not a number"));
    let sample = line.split(',').map(number).collect::<Result<Vec<f64>, _>>()?;
    Ok(predictor.predict(&sample)?.iter().map(f64::to_string).collect::<Vec<_>>().join(","))
}
