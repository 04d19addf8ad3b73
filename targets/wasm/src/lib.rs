//! Prediction and training for JavaScript to call. Any error traps, which JavaScript sees as an
//! exception.

#[path = "../../../examples/support/reader.rs"]
mod reader;
#[path = "../../../examples/support/mod.rs"]
mod support;

use std::sync::LazyLock;

use perceptra::{metrics, prelude::*};
use support::Images;

include!(concat!(env!("MODELS"), "/worked_example.rs"));
include!(concat!(env!("MODELS"), "/digits.rs"));
include!(concat!(env!("MODELS"), "/quantised.rs"));

static WORKED_EXAMPLE: &[u8] =
    include_bytes!(concat!(env!("MODELS"), "/worked_example.safetensors"));
static DIGITS: &[u8] = include_bytes!(concat!(env!("MODELS"), "/digits.safetensors"));
static QUANTISED: &[u8] = include_bytes!(concat!(env!("MODELS"), "/quantised.safetensors"));
static QUANTISED_OUTPUTS: &[u8] = include_bytes!(concat!(env!("MODELS"), "/quantised_outputs.bin"));

/// For training, and held out.
static IMAGES: LazyLock<[Images; 2]> = LazyLock::new(|| support::digits().unwrap());

/// The outputs of a generated function, or of the predictor of a model file.
fn predict<const N: usize, const M: usize>(
    generated: bool,
    function: fn(&[f32; N]) -> [f32; M],
    file: &[u8],
    input: &[f32],
) -> Vec<f32> {
    if generated {
        return function(input.try_into().unwrap()).to_vec();
    }
    Network::from_bytes(file).unwrap().predictor().predict(input).unwrap().to_vec()
}

#[unsafe(no_mangle)]
pub extern "C" fn uses_simd() -> bool {
    cfg!(target_feature = "simd128")
}

#[unsafe(no_mangle)]
pub extern "C" fn worked_output(generated: bool, a: f32, b: f32, index: usize) -> f32 {
    predict(generated, worked_example, WORKED_EXAMPLE, &[a, b])[index]
}

#[unsafe(no_mangle)]
pub extern "C" fn held_out() -> usize {
    IMAGES[1].labels.len()
}

#[unsafe(no_mangle)]
pub extern "C" fn classify(generated: bool, image: usize) -> usize {
    let outputs = predict(generated, digits, DIGITS, IMAGES[1].pixels.column(image).as_slice());
    metrics::labels(&DVector::from_vec(outputs)).unwrap()[0]
}

/// How many of the three ways to run the quantised model give the desktop's bits for all held-out digits.
#[unsafe(no_mangle)]
pub extern "C" fn exact_quantised_ways() -> usize {
    let (model, pixels) = (QuantisedNetwork::from_bytes(QUANTISED).unwrap(), &IMAGES[1].pixels);
    let (images, mut predictor) = (pixels.as_slice().as_chunks().0, model.predictor());
    let ways: [Vec<f32>; 3] = [
        images.iter().flat_map(quantised).collect(),
        images.iter().flat_map(|image| predictor.predict(image).unwrap().to_vec()).collect(),
        model.forward(pixels).unwrap().as_slice().into(),
    ];
    let bytes = |outputs: &[f32]| Vec::from_iter(outputs.iter().flat_map(|y| y.to_le_bytes()));
    ways.iter().filter(|outputs| bytes(outputs) == QUANTISED_OUTPUTS).count()
}

/// Trains a new reader, and returns its accuracy on the held-out digits.
#[unsafe(no_mangle)]
pub extern "C" fn train(seed: u32) -> f64 {
    IMAGES[1].accuracy(&reader::train(&IMAGES[0], seed.into()).unwrap()).unwrap()
}
