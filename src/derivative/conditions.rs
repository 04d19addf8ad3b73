//! Losses on a network's derivatives, as a trainer sees them.

use alloc::vec::Vec;
use core::fmt;

use super::partial::Derivative;
use crate::data::{Batch, Dataset, Moments};
use crate::error::Result;
use crate::float::Float;
use crate::network::Network;
use crate::pass::objective::Objective;

/// What a [`Trainer`](crate::Trainer) learns from: a [`Dataset`], one
/// [`WithJacobians`](crate::WithJacobians), or the `Equations` of the feature `physics`. The trait is sealed.
pub trait TrainingData<T: Float> {
    #[doc(hidden)]
    fn examples(&self) -> Examples<'_, T>;
}

/// Training data of any kind.
#[derive(Clone, Copy, Debug)]
pub struct Examples<'a, T: Float> {
    pub(crate) data: &'a Dataset<'a, T>,
    pub(crate) conditions: Option<&'a dyn Conditions<T>>,
}

impl<T: Float> Examples<'_, T> {
    pub(crate) fn moments(self) -> Moments {
        Moments::of_points(self.data, self.conditions.is_some_and(Conditions::has_points))
    }
}

impl<T: Float> TrainingData<T> for Dataset<'_, T> {
    #[inline]
    fn examples(&self) -> Examples<'_, T> {
        Examples { data: self, conditions: None }
    }
}

impl<T: Float> TrainingData<T> for Examples<'_, T> {
    fn examples(&self) -> Examples<'_, T> {
        *self
    }
}

impl<T: Float, D: TrainingData<T>> TrainingData<T> for &D {
    #[inline]
    fn examples(&self) -> Examples<'_, T> {
        (**self).examples()
    }
}

/// A number that training is to bring to zero, at one sample.
pub(crate) struct Residual<'a> {
    pub value: f64,
    /// What its square is multiplied by.
    pub weight: f64,
    /// Its slopes by some of the condition's derivatives, each with the place of that among them.
    pub slopes: &'a [(usize, f64)],
}

/// What a condition may need to know beside the derivatives at a sample.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a, T: Float> {
    pub network: &'a Network<T>,
    pub objective: &'a Objective<'a>,
    pub data: &'a Dataset<'a, T>,
}

/// Each stored sample of a dataset has at most one *condition*, which makes residuals of derivatives there.
pub(crate) trait Conditions<T: Float>: fmt::Debug + Sync {
    /// For each condition, the derivatives that it reads.
    fn derivatives(&self) -> &[Vec<Derivative>];

    fn condition_of(&self, sample: usize) -> Option<usize>;

    /// Whether the derivatives are in the network's own units, inside any scalings.
    fn is_inner(&self) -> bool;

    /// Whether they are at samples of their own, which count although the dataset gives them no weight.
    fn has_points(&self) -> bool;

    /// Whether the dataset has targets of its own.
    fn has_targets(&self) -> bool;

    /// Checks that `network` can be trained on them.
    fn check(&self, network: &Network<T>) -> Result<()>;

    /// How much a sample counts, before any weight that the dataset gives it.
    fn share(&self, sample: usize) -> f64;

    /// The total weight of the samples of `batch`.
    fn total_weight(&self, objective: &Objective<'_>, batch: Batch<'_, T>) -> f64;

    /// What the sum of the weighted squares is divided by, for samples of this `total` weight.
    fn divisor(&self, objective: &Objective<'_>, total: f64) -> f64;

    /// The factor on all of them together.
    fn weight(&self) -> f64;

    /// Gives `take` each residual of a sample, in one order, from the derivatives that were `found` there.
    fn residuals(
        &self,
        site: Site<'_, T>,
        sample: usize,
        found: &[T],
        take: &mut dyn FnMut(Residual<'_>),
    );
}
