//! Trains a small digit reader, and writes what the programs under `targets/` need to a folder.

#[path = "support/reader.rs"]
mod reader;
mod support;

use std::{fs, path::PathBuf, process::ExitCode};

use perceptra::prelude::*;
use support::Outcome;

fn main() -> ExitCode {
    support::exit_code(run())
}

fn run() -> Outcome {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: to_source FOLDER")?);
    fs::create_dir_all(&folder)?;

    let worked_example = Network::<f32>::new([
        Layer::new(dmatrix![0.5, -0.3; -0.4, 0.8], dvector![0.1, 0.2], Relu)?,
        Layer::new(dmatrix![0.6, 0.7; -0.5, 0.4; 0.3, -0.6], dvector![0.1, 0.2, 0.0], Identity)?,
    ])?;
    let [train, test] = support::digits()?;
    let digits = reader::train(&train, 0)?;
    eprintln!("test accuracy: {:.4}", test.accuracy(&digits)?);

    for (name, network) in [("worked_example", &worked_example), ("digits", &digits)] {
        // Source for a device with no heap, and a model file for one that has a heap.
        fs::write(folder.join(name).with_extension("rs"), network.to_rust_source(name)?)?;
        network.save(folder.join(name).with_extension("safetensors"))?;
    }

    // With 8-bit weights, every machine gives the same bits.
    let (quantised, report) = digits.quantise(&train.pixels)?;
    eprintln!("quantised: {report}");
    fs::write(folder.join("quantised.rs"), quantised.to_rust_source("quantised")?)?;
    quantised.save(folder.join("quantised.safetensors"))?;
    let outputs = quantised.forward(&test.pixels)?;
    let bytes: Vec<u8> = outputs.iter().flat_map(|output| output.to_le_bytes()).collect();
    fs::write(folder.join("quantised_outputs.bin"), bytes)?;

    // The held-out images, and what this machine makes of them.
    let pixels: Vec<u8> = test.pixels.iter().map(|pixel| (pixel * 16.0) as u8).collect();
    fs::write(folder.join("held_out.bin"), pixels)?;
    let classes = metrics::labels(&digits.forward(&test.pixels)?)?;
    let line: String = classes.iter().map(usize::to_string).collect();
    Ok(fs::write(folder.join("classes.txt"), line + "\n")?)
}
