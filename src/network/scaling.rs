//! The map between the caller's units and a network's.

use core::fmt;

use nalgebra::DVector;

use crate::activation::check_limits;
use crate::error::{Error, Result, check_finite, check_length};
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::element::padded;
use crate::kernel::transfer::Scale;

/// A mean and a deviation for each value, and optionally limits in the caller's units.
///
/// On a network's inputs it computes `(clip(x) - mean) / deviation`. On its outputs it computes
/// `clip(y * deviation + mean)`.
///
/// ```
/// use perceptra::prelude::*;
///
/// let mut network = Network::new([Layer::without_bias(dmatrix![1.0], Identity)?])?;
/// network.set_input_scaling(Some(Scaling::new(&[100.0], &[10.0])?.with_limits(&[0.0], &[150.0])?))?;
/// assert_eq!(network.forward(&[120.0])?, [2.0]);
/// assert_eq!(network.forward(&[900.0])?, [5.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Scaling<T: Float = f32> {
    width: usize,
    /// Padded means, deviations, lower limits and upper limits.
    values: Buffer<T>,
    has_limits: bool,
}

impl<T: Float> Scaling<T> {
    /// A scaling without limits. A negative deviation flips the sign.
    ///
    /// # Errors
    /// The lengths differ, a value is not finite, or a deviation is zero.
    pub fn new(mean: &[T], deviation: &[T]) -> Result<Self> {
        let width = mean.len();
        check_length("the deviation", width, deviation.len())?;
        check_finite("the mean", width, mean.iter().map(|value| value.as_double()))?;
        check_finite("the deviation", width, deviation.iter().map(|value| value.as_double()))?;
        if deviation.contains(&T::ZERO) {
            return Err(Error::InvalidSetting {
                name: "a deviation",
                expected: "non-zero",
                value: 0.0,
            });
        }
        let mut scaling =
            Self { width, values: Buffer::zeros(4 * padded::<T>(width)), has_limits: false };
        scaling.vector_mut(1).fill(T::ONE);
        scaling.vector_mut(0)[..width].copy_from_slice(mean);
        scaling.vector_mut(1)[..width].copy_from_slice(deviation);
        Ok(scaling)
    }

    /// Holds each value between two limits, in the caller's units. A limit may be infinite.
    ///
    /// # Errors
    /// A length is wrong, or a pair of limits is NaN or out of order.
    pub fn with_limits(mut self, low: &[T], high: &[T]) -> Result<Self> {
        check_length("the lower limits", self.width, low.len())?;
        check_length("the upper limits", self.width, high.len())?;
        low.iter()
            .zip(high)
            .try_for_each(|(low, high)| check_limits(low.as_double(), high.as_double()))?;
        self.vector_mut(2)[..low.len()].copy_from_slice(low);
        self.vector_mut(3)[..high.len()].copy_from_slice(high);
        Ok(Self { has_limits: true, ..self })
    }

    /// The number of values that it scales.
    pub fn width(&self) -> usize {
        self.width
    }

    /// What the network sees as 0.
    pub fn mean(&self) -> &[T] {
        &self.vector(0)[..self.width]
    }

    /// What the network sees as a change of 1.
    pub fn deviation(&self) -> &[T] {
        &self.vector(1)[..self.width]
    }

    /// The lower and the upper limits, if there are any.
    pub fn limits(&self) -> Option<(&[T], &[T])> {
        self.has_limits.then(|| (&self.vector(2)[..self.width], &self.vector(3)[..self.width]))
    }

    /// Whether value `index` is past a limit, and so has no gradient. `outer` is in the caller's units.
    pub(crate) fn clips(&self, index: usize, outer: T) -> bool {
        self.limits().is_some_and(|(low, high)| outer < low[index] || outer > high[index])
    }

    /// Turns a derivative by the scaled input `index` into one by the caller's, which is `outer`.
    #[inline]
    pub(crate) fn by_outer_input(&self, index: usize, outer: T, by_inner: T) -> T {
        if self.clips(index, outer) { T::ZERO } else { by_inner / self.deviation()[index] }
    }

    pub(crate) fn scale(&self) -> Scale<'_, T> {
        let limits = self.has_limits.then(|| [self.vector(2), self.vector(3)]);
        Scale { mean: self.vector(0), deviation: self.vector(1), limits }
    }

    /// Gives a pair of scalings the values of a pair of the same widths, without allocating. If
    /// the pairs differ in which they have, nothing changes.
    pub(crate) fn copy_pair(own: [Option<&mut Self>; 2], new: [Option<&Self>; 2]) -> Result<()> {
        if own.each_ref().map(Option::is_some) != new.each_ref().map(Option::is_some) {
            return Err(Error::DifferentArchitecture { what: "scaling" });
        }
        for (own, new) in own.into_iter().flatten().zip(new.into_iter().flatten()) {
            own.values.copy_from_slice(&new.values);
            own.has_limits = new.has_limits;
        }
        Ok(())
    }

    /// How far rounding the means to `U` lowers each scaled input, unless that is no more than
    /// those inputs' own rounding. A large shift is an error unless the caller `can_undo` it.
    pub(super) fn rounding_shifts<U: Float>(&self, can_undo: bool) -> Result<Option<DVector<f64>>> {
        const NOTICEABLE: f64 = 1e-3;
        let shift = |input: usize, value: T| {
            (U::of(value.as_double()).as_double() - value.as_double())
                / self.deviation()[input].as_double()
        };
        let (low, high) = self.limits().unwrap_or_default();
        for values in [low, high, if can_undo { &[] } else { self.mean() }] {
            // Rounding cannot harm a limit that lies far from all inputs, or an infinite one.
            let is_near = |input: usize| {
                (values[input] - self.mean()[input]).abs()
                    < self.deviation()[input].abs() * T::of(1e3)
            };
            if let Some(input) = (0..values.len())
                .find(|&input| is_near(input) && shift(input, values[input]).abs() > NOTICEABLE)
            {
                let (value, deviation) =
                    (values[input].as_double(), self.deviation()[input].as_double());
                return Err(Error::LostPrecision { input, value, deviation });
            }
        }
        let shifts = DVector::from_fn(self.width, |input, _| shift(input, self.mean()[input]));
        Ok((shifts.amax() > U::PRECISION).then_some(shifts))
    }

    pub(super) fn cast<U: Float>(&self) -> Result<Scaling<U>> {
        let convert = |values: &[T]| {
            values.iter().map(|value| U::of(value.as_double())).collect::<alloc::vec::Vec<_>>()
        };
        let scaling = Scaling::new(&convert(self.mean()), &convert(self.deviation()))?;
        match self.limits() {
            Some((low, high)) => scaling.with_limits(&convert(low), &convert(high)),
            None => Ok(scaling),
        }
    }

    fn vector(&self, index: usize) -> &[T] {
        &self.values[index * padded::<T>(self.width)..][..padded::<T>(self.width)]
    }

    fn vector_mut(&mut self, index: usize) -> &mut [T] {
        &mut self.values[index * padded::<T>(self.width)..][..padded::<T>(self.width)]
    }
}

impl<T: Float> fmt::Debug for Scaling<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scaling")
            .field("mean", &self.mean())
            .field("deviation", &self.deviation())
            .field("limits", &self.limits())
            .finish()
    }
}
