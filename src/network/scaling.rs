//! The map between the caller's units and a network's.

use alloc::boxed::Box;
use core::fmt;

use nalgebra::DVector;

use crate::activation::check_limits;
use crate::error::{Error, Result, check_finite, check_length};
use crate::float::Float;
use crate::kernel::dispatch::Kernel;
use crate::kernel::matrix::Matrix;
use crate::kernel::sweep::map;
use crate::kernel::tensor::{Role, Tensor};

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
    /// The means, deviations, lower limits and upper limits. Limits that are absent are infinite.
    vectors: Box<[Tensor<T>; 4]>,
    has_limits: bool,
}

impl<T: Float> Scaling<T> {
    /// A scaling without limits. A negative deviation flips the sign.
    ///
    /// # Errors
    /// The lengths differ, a value is not finite, or a deviation is zero.
    pub fn new(mean: &[T], deviation: &[T]) -> Result<Self> {
        if deviation.contains(&T::ZERO) && deviation.len() == mean.len() {
            return Err(Error::InvalidSetting {
                name: "a deviation",
                expected: "non-zero",
                value: 0.0,
            });
        }
        Self::with_any_deviation(mean, deviation)
    }

    /// For an inner scaling that multiplies by its deviations, and so can have zeros among them.
    pub(crate) fn with_any_deviation(mean: &[T], deviation: &[T]) -> Result<Self> {
        let width = mean.len();
        check_length("the deviation", width, deviation.len())?;
        check_finite("the mean", width, mean.iter().map(|value| value.as_double()))?;
        check_finite("the deviation", width, deviation.iter().map(|value| value.as_double()))?;
        let given = |values: &[T]| Tensor::of_vector(Role::Constant, values.iter().copied());
        let limit = |value| Tensor::of_vector(Role::Constant, core::iter::repeat_n(value, width));
        Ok(Self {
            vectors: Box::new([
                given(mean),
                given(deviation),
                limit(-T::INFINITY),
                limit(T::INFINITY),
            ]),
            has_limits: false,
        })
    }

    /// Holds each value between two limits, in the caller's units. A limit may be infinite.
    ///
    /// # Errors
    /// A length is wrong, or a pair of limits is NaN or out of order.
    pub fn with_limits(mut self, low: &[T], high: &[T]) -> Result<Self> {
        check_length("the lower limits", self.width(), low.len())?;
        check_length("the upper limits", self.width(), high.len())?;
        low.iter()
            .zip(high)
            .try_for_each(|(low, high)| check_limits(low.as_double(), high.as_double()))?;
        self.vectors[2].values_mut()[..low.len()].copy_from_slice(low);
        self.vectors[3].values_mut()[..high.len()].copy_from_slice(high);
        Ok(Self { has_limits: true, ..self })
    }

    /// The number of values that it scales.
    pub fn width(&self) -> usize {
        self.mean().len()
    }

    /// What the network sees as 0.
    pub fn mean(&self) -> &[T] {
        self.vectors[0].as_slice()
    }

    /// What the network sees as a change of 1.
    pub fn deviation(&self) -> &[T] {
        self.vectors[1].as_slice()
    }

    /// The lower and the upper limits, if there are any.
    pub fn limits(&self) -> Option<(&[T], &[T])> {
        self.has_limits.then(|| (self.vectors[2].as_slice(), self.vectors[3].as_slice()))
    }

    /// Whether value `index` is past a limit, and so has no gradient. `outer` is in the caller's units.
    pub(crate) fn clips(&self, index: usize, outer: T) -> bool {
        self.limits().is_some_and(|(low, high)| outer < low[index] || outer > high[index])
    }

    /// Whether value `index` is the same in both units.
    pub(crate) fn keeps(&self, index: usize) -> bool {
        (self.mean()[index], self.deviation()[index]) == (T::ZERO, T::ONE)
    }

    /// Takes targets to the network's units. They are not clipped, and may be fewer than the outputs.
    pub(crate) fn standardise(&self, kernel: Kernel<T>, targets: &mut Matrix<T>) {
        let [mean, deviation] =
            [0, 1].map(|vector| self.vectors[vector].panel().row_range(0..targets.rows()));
        map!(kernel, [mean, deviation] => targets, |[mean, deviation], target| ((target - mean) / deviation).flushed());
    }

    #[inline]
    pub(crate) fn vectors(&self) -> &[Tensor<T>; 4] {
        &self.vectors
    }

    /// Takes the values of a scaling of the same width, without allocating.
    pub(crate) fn copy_from(&mut self, other: &Self) {
        self.vectors
            .iter_mut()
            .zip(other.vectors())
            .for_each(|(own, new)| own.values_mut().copy_from_slice(new.values()));
        self.has_limits = other.has_limits;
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
        let shifts = DVector::from_fn(self.width(), |input, _| shift(input, self.mean()[input]));
        Ok((shifts.amax() > U::PRECISION).then_some(shifts))
    }

    pub(super) fn cast<U: Float>(&self) -> Result<Scaling<U>> {
        let convert = |values: &[T]| {
            values.iter().map(|value| U::of(value.as_double())).collect::<alloc::vec::Vec<_>>()
        };
        let new = if self.deviation().contains(&T::ZERO) {
            Scaling::with_any_deviation
        } else {
            Scaling::new
        };
        let scaling = new(&convert(self.mean()), &convert(self.deviation()))?;
        match self.limits() {
            Some((low, high)) => scaling.with_limits(&convert(low), &convert(high)),
            None => Ok(scaling),
        }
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
