//! Whether a neuron lets a gradient through. The text and the diagnostics share this definition.

use crate::float::Float;
use crate::pass::trace::LayerTrace;

/// A sigmoid is this flat past ±4.6, and tanh past ±3. The default leaky ReLU just stays active.
const FLAT: f64 = 0.01;

/// One neuron on one sample.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NeuronState {
    Active,
    Off,
    Saturated,
}

impl NeuronState {
    pub fn of<T: Float>(values: &LayerTrace<T>, at: (usize, usize)) -> Self {
        let slope = values.slopes.as_ref().and_then(|slopes| slopes.get(at));
        let both = slope.zip(values.activations.get(at));
        both.map_or(Self::Active, |(&slope, &activation)| Self::new(slope, activation))
    }

    #[inline]
    pub fn new<T: Float>(slope: T, activation: T) -> Self {
        let off = (slope == T::ZERO) & (activation == T::ZERO);
        let flat = (-T::of(FLAT) < slope) & (slope < T::of(FLAT));
        match (off, flat) {
            (true, _) => Self::Off,
            (_, true) => Self::Saturated,
            _ => Self::Active,
        }
    }
}
