//! Datasets whose samples also have targets for the Jacobian.

use alloc::vec::Vec;

use super::conditions::{Conditions, Examples, Residual, Site, TrainingData};
use super::partial::Derivative;
use crate::data::{Batch, Dataset, Samples, check_values, check_view};
use crate::error::{Allowed, Conflict, Error, Result};
use crate::float::Float;
use crate::kernel::transfer::Pick;
use crate::kernel::view::View;
use crate::network::Network;
use crate::pass::objective::Objective;

/// A [`Dataset`] with a target for the Jacobian at each sample, from [`Dataset::with_jacobians`].
///
/// A [`Trainer`](crate::Trainer) takes it wherever it takes a dataset. To its loss on the values it
/// adds the squared errors of the Jacobians' entries, times a [weight](Self::jacobian_weight). They
/// are summed or averaged as the loss is. Like the values, they are given in your units and
/// compared in the network's, inside its scalings.
///
/// To train on Jacobians alone, mark all values as [missing](crate::WithMissing).
///
/// ```
/// use perceptra::prelude::*;
///
/// // One point and its slope fix a line.
/// let data = Dataset::from_slice(&[1.0], 1, &[5.0])?.with_jacobians([dmatrix![2.0]])?;
/// let mut line = Network::new([Layer::new(dmatrix![0.0], dvector![0.0], Identity)?])?;
/// Trainer::new(MeanSquaredError, LevenbergMarquardt::new()).fit(&mut line, &data)?;
/// assert!((line.parameters() - dvector![2.0, 3.0]).norm() < 1e-12);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct WithJacobians<'a, T: Float = f32> {
    data: Dataset<'a, T>,
    jacobians: JacobianTargets<T>,
}

impl<T: Float> TrainingData<T> for WithJacobians<'_, T> {
    fn examples(&self) -> Examples<'_, T> {
        Examples { data: &self.data, conditions: Some(&self.jacobians) }
    }
}

impl<'a, T: Float> Dataset<'a, T> {
    /// Adds a target for the Jacobian at each sample, in order. Each is a matrix shaped like
    /// [`Network::jacobian`], outputs by inputs, and is copied. See [`WithJacobians`].
    ///
    /// # Errors
    /// There is not one matrix for each sample, one has the wrong shape or is not finite, or the
    /// dataset is a subset.
    pub fn with_jacobians(
        self,
        jacobians: impl IntoIterator<Item: Samples<T>>,
    ) -> Result<WithJacobians<'a, T>> {
        Ok(WithJacobians { jacobians: JacobianTargets::new(&self, jacobians, false)?, data: self })
    }

    /// Like [`with_jacobians`](Self::with_jacobians), where NaN marks an entry that is not known.
    ///
    /// # Errors
    /// As for that, except for NaN.
    pub fn with_partial_jacobians(
        self,
        jacobians: impl IntoIterator<Item: Samples<T>>,
    ) -> Result<WithJacobians<'a, T>> {
        Ok(WithJacobians { jacobians: JacobianTargets::new(&self, jacobians, true)?, data: self })
    }
}

impl<T: Float> WithJacobians<'_, T> {
    /// How much the errors of the Jacobians count beside the loss on the values. By default, 1.
    ///
    /// # Errors
    /// `weight` is not finite and above 0.
    pub fn jacobian_weight(mut self, weight: f64) -> Result<Self> {
        Allowed::Positive.check("the weight of the Jacobians", weight)?;
        self.jacobians.weight = weight;
        Ok(self)
    }
}

/// A Jacobian for each stored sample of a dataset.
#[derive(Clone, Debug)]
struct JacobianTargets<T> {
    /// One matrix after another, each column by column.
    values: Vec<T>,
    shape: (usize, usize),
    /// The entries of a matrix, in that order.
    entries: [Vec<Derivative>; 1],
    weight: f64,
}

impl<T: Float> JacobianTargets<T> {
    fn new(
        data: &Dataset<'_, T>,
        jacobians: impl IntoIterator<Item: Samples<T>>,
        may_be_missing: bool,
    ) -> Result<Self> {
        if matches!(data.pick(), Pick::Listed(_)) {
            return Err(Conflict::Subset { what: "Jacobian targets" }.into());
        }
        let (mut values, mut shape, mut found) = (Vec::new(), None, 0);
        for jacobian in jacobians {
            let view = jacobian.as_view();
            check_view(view)?;
            check_shape(
                *shape.get_or_insert((view.rows(), data.inputs().rows())),
                (view.rows(), view.columns()),
            )?;
            values.extend((0..view.columns()).flat_map(|input| view.column(input)));
            found += 1;
        }
        let (Some(shape), true) = (shape, found == data.len()) else {
            return Err(Error::SampleCount { what: "Jacobians", expected: data.len(), found });
        };
        check_values(
            "Jacobian entry",
            View::of_slice(&values, shape.0 * shape.1, found),
            may_be_missing,
        )?;
        let entries = [Derivative::of_jacobian(shape.0, shape.1)];
        Ok(Self { values, shape, entries, weight: 1.0 })
    }

    /// One entry in the network's units, unless it is missing or its input is clipped.
    #[inline]
    fn inner(
        &self,
        network: &Network<T>,
        data: &Dataset<'_, T>,
        sample: usize,
        (output, input): (usize, usize),
    ) -> Option<T> {
        let mut target = Some(self.of(sample)[input * self.shape.0 + output])
            .filter(|value| value.is_finite())?;
        if let Some(scaling) = network.input_scaling() {
            if scaling.clips(input, data.inputs().get(input, sample)) {
                return None;
            }
            target *= scaling.deviation()[input];
        }
        Some(
            network.output_scaling().map_or(target, |scaling| target / scaling.deviation()[output]),
        )
    }

    fn of(&self, sample: usize) -> &[T] {
        let len = self.shape.0 * self.shape.1;
        &self.values[sample * len..][..len]
    }
}

impl<T: Float> Conditions<T> for JacobianTargets<T> {
    fn derivatives(&self) -> &[Vec<Derivative>] {
        &self.entries
    }

    fn condition_of(&self, _: usize) -> Option<usize> {
        Some(0)
    }

    fn is_inner(&self) -> bool {
        true
    }

    fn has_points(&self) -> bool {
        false
    }

    fn has_targets(&self) -> bool {
        true
    }

    fn check(&self, network: &Network<T>) -> Result<()> {
        check_shape((network.outputs(), network.inputs()), self.shape)?;
        network.check_second_derivatives()
    }

    /// The number of its entries that are known.
    fn share(&self, sample: usize) -> f64 {
        self.of(sample).iter().filter(|value| value.is_finite()).count() as f64
    }

    fn total_weight(&self, objective: &Objective<'_>, batch: Batch<'_, T>) -> f64 {
        batch
            .samples()
            .map(|sample| objective.weight(batch.data, sample) * self.share(sample))
            .sum()
    }

    fn divisor(&self, objective: &Objective<'_>, total: f64) -> f64 {
        objective.divisor(total) / self.weight
    }

    fn weight(&self) -> f64 {
        self.weight
    }

    fn residuals(
        &self,
        site: Site<'_, T>,
        sample: usize,
        found: &[T],
        take: &mut dyn FnMut(Residual<'_>),
    ) {
        let weight = site.objective.weight(site.data, sample);
        let entries = (0..self.shape.1)
            .flat_map(|input| (0..self.shape.0).map(move |output| (output, input)));
        for (at, entry) in entries.enumerate() {
            let target =
                self.inner(site.network, site.data, sample, entry).filter(|_| weight > 0.0);
            let value = target.map_or(0.0, |target| (found[at] - target).as_double());
            take(Residual { value, weight, slopes: &[(at, 1.0)][..usize::from(target.is_some())] });
        }
    }
}

fn check_shape(expected: (usize, usize), found: (usize, usize)) -> Result<()> {
    crate::error::check_shape("a Jacobian target", expected, found)
}
