//! Property tests through the public API, at every SIMD level of this machine.

mod gradients;
mod lookups;
mod optimizers;
mod twin;

use rand::RngExt;

use crate::Float;
use crate::kernel::level::at_each_level;
use crate::prelude::*;

/// A user's own activation.
struct Squash;

impl Activation for Squash {
    fn value(&self, z: f64) -> f64 {
        z / (1.0 + z.abs())
    }
    fn derivative(&self, z: f64, _y: f64) -> f64 {
        (1.0 + z.abs()).powi(-2)
    }
}

fn pick<I, const N: usize>(rng: &mut StdRng, items: [I; N]) -> I {
    items.into_iter().nth(rng.random_range(0..N)).unwrap()
}

fn uniform(rows: usize, columns: usize, density: f64, rng: &mut StdRng) -> DMatrix<f64> {
    DMatrix::from_fn(rows, columns, |_, _| {
        if rng.random_bool(density) { f64::from(rng.random_range(-1.0..1.0_f32)) } else { 0.0 }
    })
}

#[track_caller]
fn assert_close<T: Float>(found: &[T], expected: &[f64], case: &str) {
    let scale = expected.iter().fold(1.0, |scale, value| value.abs().max(scale));
    assert_eq!(found.len(), expected.len(), "{case}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            (found.as_double() - expected).abs() <= T::pick(1e-5, 1e-12) * scale,
            "{found} against {expected}: {case}"
        );
    }
}
