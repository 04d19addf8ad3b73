//! `load MODEL WIDTH REPEATS` goes from the file to a first prediction REPEATS times. It prints the
//! first output, the peak resident bytes, and each time in microseconds.
//!
//! `load MODEL --save FILE` converts an ONNX model to perceptra's own format.

use std::{error::Error, time::Instant};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// The model is returned so that freeing it is not timed.
#[cfg(feature = "perceptra")]
fn first_prediction(path: &str, sample: &[f32]) -> Outcome<(f32, impl Sized)> {
    use perceptra::Network;
    let network =
        if path.ends_with(".onnx") { Network::load_onnx(path)? } else { Network::load(path)? };
    Ok((network.forward(sample)?[0], network))
}

/// Weights are not prepacked, since that only pays over many predictions.
#[cfg(feature = "rten")]
fn first_prediction(path: &str, sample: &[f32]) -> Outcome<(f32, impl Sized)> {
    let model = rten::Model::load_file(path)?;
    let input = rten_tensor::NdTensorView::from_data([1, sample.len()], sample);
    let output: rten_tensor::NdTensor<f32, 2> = model.run_one(input.into(), None)?.try_into()?;
    Ok((output[[0, 0]], model))
}

/// The graph is not optimised, for the same reason.
#[cfg(feature = "tract")]
fn first_prediction(path: &str, sample: &[f32]) -> Outcome<(f32, impl Sized)> {
    use tract_onnx::prelude::*;
    let model = onnx().model_for_path(path)?.into_typed()?.into_runnable()?;
    let outputs = model.run(tvec![Tensor::from_shape(&[1, sample.len()], sample)?.into()])?;
    Ok((outputs[0].to_plain_array_view::<f32>()?[[0, 0]], model))
}

fn peak_bytes() -> Outcome<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(1024 * line.trim_end_matches("kB").trim().parse::<u64>()?)
}

fn main() -> Outcome<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [path, width, repeats] = &arguments[..] else {
        return Err("usage: load MODEL WIDTH REPEATS".into());
    };
    #[cfg(feature = "perceptra")]
    if let [model, flag, file] = &arguments[..]
        && flag == "--save"
    {
        return Ok(perceptra::Network::<f32>::load_onnx(model)?.save(file)?);
    }
    let sample: Vec<_> = (0..width.parse()?).map(|index: u32| (index as f32).sin()).collect();
    let (mut first, mut times) = (f32::NAN, String::new());
    for _ in 0..repeats.parse::<u32>()? {
        let start = Instant::now();
        let (output, _model) = first_prediction(path, &sample)?;
        let elapsed = start.elapsed();
        first = output;
        times += &format!(" {}", elapsed.as_secs_f64() * 1e6);
    }
    println!("{first} {}{times}", peak_bytes()?);
    Ok(())
}
