//! The error that quantising caused.

use core::fmt;

use num_traits::Float;

use crate::data::class_of;
use crate::kernel::view::View;

/// How a quantised model's outputs differ from its network's, on the samples that
/// [`Network::quantise`](crate::Network::quantise) was given.
///
/// Errors are in the units of the outputs. They are not finite if either model overflowed.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct QuantisationReport {
    /// The number of samples.
    pub samples: usize,
    /// The largest difference in any output.
    pub largest_error: f64,
    /// The root of the mean squared difference, over all outputs.
    pub rms_error: f64,
    /// For a classifier: the samples in which another output became the largest, or a lone output
    /// crossed 0.5.
    pub changed_labels: usize,
}

impl QuantisationReport {
    /// Compares the outputs for at least one sample, which has `width` of them.
    pub(super) fn new(exact: &[f32], rounded: &[f32], width: usize) -> Self {
        let errors = exact.iter().zip(rounded).map(|(&a, &b)| (f64::from(a) - f64::from(b)).abs());
        let (samples, squares) = (exact.len() / width, errors.clone().map(|error| error * error));
        let label = |outputs, sample| class_of(View::of_slice(outputs, width, samples), sample);
        Self {
            samples,
            largest_error: errors.max_by(f64::total_cmp).unwrap_or(0.0),
            rms_error: Float::sqrt(squares.sum::<f64>() / exact.len() as f64),
            changed_labels: (0..samples)
                .filter(|&at| label(exact, at) != label(rounded, at))
                .count(),
        }
    }
}

impl fmt::Display for QuantisationReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { samples, largest_error, rms_error, changed_labels } = self;
        write!(
            f,
            "largest error {largest_error:.2e}, rms error {rms_error:.2e}, labels changed in {changed_labels} of {samples} samples"
        )
    }
}
