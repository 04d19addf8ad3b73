//! ONNX import, of the default output, of a named one, and with a fixed input.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use perceptra::format::onnx::OnnxOptions;
use perceptra::{Float, Network};
use perceptra_fuzz::{accepted, protobuf, use_network};

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    protobuf::mutate(data, size, max_size, seed)
});

fuzz_target!(|bytes: &[u8]| {
    import::<f32>(&OnnxOptions::new(), bytes);
    // Most graphs of the tests have a tensor of this name.
    import::<f64>(&OnnxOptions::new().output("y"), bytes);
    import::<f32>(&OnnxOptions::new().fix_input("mask", [1.0]), bytes);
});

fn import<T: Float>(options: &OnnxOptions, bytes: &[u8]) {
    let Some(network) = accepted(options.from_bytes::<T>(bytes)) else { return };
    use_network(&network);
    accepted(Network::<T>::from_onnx(&network.to_onnx().unwrap()));
}
