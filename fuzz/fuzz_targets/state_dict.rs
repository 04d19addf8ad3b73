//! PyTorch's `state_dict`, with the order of its layers inferred and listed.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use perceptra::format::{FileError, StateDict};
use perceptra::prelude::*;
use perceptra_fuzz::{accepted, safetensors, use_network};

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    safetensors::mutate(data, size, max_size, seed)
});

fuzz_target!(|bytes: &[u8]| {
    let relu = |layers| StateDict::new(vec![Relu.into(); layers]);
    // The refusal of no activations tells how many the file needs.
    let layers = match relu(0).from_bytes::<f32>(bytes) {
        Err(Error::File(FileError::ActivationCount { layers, .. })) => layers.len(),
        _ => 1,
    };
    for state_dict in [relu(layers), relu(2).layers(["0", "2"])] {
        accepted(state_dict.from_bytes::<f32>(bytes)).inspect(use_network);
        accepted(state_dict.from_bytes::<f64>(bytes)).inspect(use_network);
    }
});
