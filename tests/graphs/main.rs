//! Networks that are more than chains, and sparse samples.

mod building;
#[path = "../support/counting.rs"]
mod counting;
mod heads;
mod muon;
mod properties;
mod random;
mod sparse;
#[path = "../support/mod.rs"]
mod support;

use perceptra::{Float, NetworkBuilder, prelude::*};

fn build<T: Float>(builder: NetworkBuilder<T>) -> Network<T> {
    builder.build(&mut StdRng::seed_from_u64(0)).unwrap()
}

fn with_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64, case: &dyn std::fmt::Display) {
    let scale = expected.iter().fold(1.0, |scale, value| value.abs().max(scale));
    let is_near = found.len() == expected.len()
        && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * scale);
    assert!(is_near, "found {found:?}, expected {expected:?}, for {case}");
}
