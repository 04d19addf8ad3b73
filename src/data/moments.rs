//! The mean and the deviation of each input and target, over one batch or a stream of them.

use alloc::{vec, vec::Vec};

use nalgebra::ComplexField;

use super::copy::copy_columns;
use super::{Dataset, Inputs, SparseSamples, TargetView};
use crate::error::{Error, Result, check_length};
use crate::float::Float;
use crate::kernel::view::View;

/// The weighted means and deviations of data that comes in batches, for
/// [`Trainer::fit_scalings`](crate::Trainer::fit_scalings). Its size does not grow with the data.
///
/// ```
/// use perceptra::prelude::*;
///
/// let mut moments = Moments::new();
/// for x in [10.0, 30.0] {
///     moments.add(&Dataset::from_slice(&[x], 1, &[3.0 * x])?)?;
/// }
/// let mut network = Network::new([Layer::without_bias(dmatrix![1.0], Identity)?])?;
/// let trainer = Trainer::new(MeanSquaredError, Sgd::new(0.1)).scale_inputs();
/// trainer.fit_scalings(&mut network, &moments)?;
/// assert_eq!(network.forward(&[40.0_f32])?, [2.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Moments {
    pub(crate) inputs: Vec<Spread>,
    /// Empty for class labels.
    pub(crate) targets: Vec<Spread>,
    pub(crate) is_sparse: bool,
}

impl Moments {
    /// The moments of no samples.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the samples of `batch`, with their weights. Missing targets are left out.
    ///
    /// # Errors
    /// The inputs or the targets have another width than those added before. Nothing is then added.
    pub fn add<T: Float>(&mut self, batch: &Dataset<'_, T>) -> Result<()> {
        let new = Self::of(batch);
        if self.inputs.is_empty() {
            *self = new;
            return Ok(());
        }
        if new.inputs.len() != self.inputs.len() {
            let (expected, found) = (self.inputs.len(), new.inputs.len());
            return Err(Error::InputWidth { layer: 0, expected, found });
        }
        check_length("each sample's targets", self.targets.len(), new.targets.len())?;
        self.is_sparse |= new.is_sparse;
        let own = self.inputs.iter_mut().chain(&mut self.targets);
        own.zip(new.inputs.iter().chain(&new.targets)).for_each(|(own, new)| *own = own.join(new));
        Ok(())
    }

    pub(crate) fn of<T: Float>(data: &Dataset<'_, T>) -> Self {
        Self::of_points(data, false)
    }

    /// If the samples `are_points`, all inputs count alike, whatever the weight of their targets.
    pub(crate) fn of_points<T: Float>(data: &Dataset<'_, T>, are_points: bool) -> Self {
        let weight = |sample| data.weight(sample);
        let targets = match data.targets() {
            TargetView::Values(view) => spreads(view, data, weight),
            TargetView::Labels(_) => Vec::new(),
        };
        let inputs = match data.inputs() {
            Inputs::Dense(view) => {
                spreads(view, data, |at| if are_points { 1.0 } else { weight(at) })
            }
            Inputs::Sparse(samples) => sparse_spreads(samples, data),
        };
        Self { inputs, targets, is_sparse: data.inputs().is_sparse() }
    }
}

/// How the known values of one input or target lie.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spread {
    pub weight: f64,
    pub low: f64,
    pub high: f64,
    pub mean: f64,
    pub deviation: f64,
}

impl Spread {
    /// The mean and the deviation to standardise by. Values that differ by rounding alone are not
    /// magnified.
    pub fn scaling<T: Float>(&self) -> (T, T) {
        let rounding = 2.0 * T::PRECISION * self.low.abs().max(self.high.abs());
        let varies = self.high - self.low > rounding && T::of(self.deviation) >= T::SMALLEST;
        (T::of(self.mean), T::of(if varies { self.deviation } else { self.deviation.max(1.0) }))
    }

    /// Chan's rule for the union, with `hypot` so that no square overflows or vanishes.
    pub fn join(&self, other: &Self) -> Self {
        if self.weight == 0.0 || other.weight == 0.0 {
            return if other.weight == 0.0 { *self } else { *other };
        }
        let weight = self.weight + other.weight;
        let [own_root, other_root] =
            [self, other].map(|part| ComplexField::sqrt(part.weight / weight));
        let half_gap = other.mean / 2.0 - self.mean / 2.0;
        let (within, move_by) = (
            ComplexField::hypot(own_root * self.deviation, other_root * other.deviation),
            half_gap * (other.weight / weight),
        );
        Self {
            weight,
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            mean: self.mean + move_by + move_by,
            deviation: ComplexField::hypot(within, 2.0 * own_root * other_root * half_gap),
        }
    }
}

/// Like [`spreads`], in a time that follows the entries.
fn sparse_spreads<T: Float>(samples: &SparseSamples<T>, data: &Dataset<'_, T>) -> Vec<Spread> {
    let point =
        |value, weight| Spread { weight, low: value, high: value, mean: value, deviation: 0.0 };
    let (mut spreads, mut total) = (vec![Spread::default(); samples.width()], 0.0);
    for (sample, weight) in data.indices().map(|sample| (sample, data.weight(sample))) {
        total += weight;
        for (row, value) in samples.entries(sample) {
            spreads[row] = spreads[row].join(&point(value.as_double(), weight));
        }
    }
    spreads
        .iter()
        .map(|spread| spread.join(&point(0.0, (total - spread.weight).max(0.0))))
        .collect()
}

/// The spread of each row of `values`, over the samples of `data` that have a weight.
///
/// Sums are taken about the middle of each range and in units of half that range, so that neither
/// an offset nor a scale costs any digits.
fn spreads<T: Float>(
    values: View<'_, T>,
    data: &Dataset<'_, T>,
    weight_of: impl Fn(usize) -> f64,
) -> Vec<Spread> {
    let rows = values.rows();
    let sweep = |add: &mut dyn FnMut(&[f64], f64)| {
        let mut column = vec![0.0; rows];
        for sample in data.indices().filter(|&sample| weight_of(sample) > 0.0) {
            copy_columns(values.column_range(sample..sample + 1), &mut column, 0);
            add(&column, weight_of(sample));
        }
    };
    // With a vector for each sum and no branch on the values, the loops below vectorise.
    let known = |value: f64, term: f64| if value.is_nan() { 0.0 } else { term };
    let [mut lows, mut highs, mut weights, mut means, mut squares] =
        [f64::MAX, f64::MIN, 0.0, 0.0, 0.0].map(|start| vec![start; rows]);
    sweep(&mut |column, weight| {
        for (((low, high), total), &value) in
            lows.iter_mut().zip(&mut highs).zip(&mut weights).zip(column)
        {
            *low = if value < *low { value } else { *low };
            *high = if value > *high { value } else { *high };
            *total += known(value, weight);
        }
    });
    let halves = || lows.iter().zip(&highs).map(|(low, high)| (low / 2.0, high / 2.0));
    let middles: Vec<_> = halves().map(|(low, high)| low + high).collect();
    let units: Vec<_> = halves().map(|(low, high)| (high - low).max(f64::MIN_POSITIVE)).collect();
    sweep(&mut |column, weight| {
        for (((mean, middle), unit), &value) in
            means.iter_mut().zip(&middles).zip(&units).zip(column)
        {
            *mean += known(value, weight * ((value - middle) / unit));
        }
    });
    means.iter_mut().zip(&weights).for_each(|(mean, weight)| *mean /= weight);
    sweep(&mut |column, weight| {
        for ((((sum, mean), middle), unit), &value) in
            squares.iter_mut().zip(&means).zip(&middles).zip(&units).zip(column)
        {
            let offset = (value - middle) / unit - mean;
            *sum += known(value, weight * offset * offset);
        }
    });
    let spread = |row: usize| Spread {
        weight: weights[row],
        low: lows[row],
        high: highs[row],
        mean: middles[row] + means[row] * units[row],
        deviation: ComplexField::sqrt(squares[row] / weights[row]) * units[row],
    };
    (0..rows).map(|row| if weights[row] > 0.0 { spread(row) } else { Spread::default() }).collect()
}
