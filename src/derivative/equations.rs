//! Equations between a network's outputs and their derivatives, which it learns to satisfy.

use alloc::{boxed::Box, vec, vec::Vec};
use core::fmt;

use num_dual::Dual64;

use super::conditions::{Conditions, Examples, Residual, Site, TrainingData};
use super::partial::{self, Derivative};
use crate::data::{Batch, Dataset, WithMissing};
use crate::error::{Allowed, Error, Result, check_index, check_length};
use crate::float::Float;
use crate::network::Network;
use crate::pass::objective::Objective;

/// What the function of an [`Equation`] returns: one residual, or an array of them for a system.
/// The trait is sealed.
pub trait ResidualValues: sealed::Values {}

mod sealed {
    pub trait Values {
        fn values(&self) -> &[super::Dual64];
    }
}

impl ResidualValues for Dual64 {}
impl<const COUNT: usize> ResidualValues for [Dual64; COUNT] {}

impl sealed::Values for Dual64 {
    fn values(&self) -> &[Dual64] {
        core::slice::from_ref(self)
    }
}

impl<const COUNT: usize> sealed::Values for [Dual64; COUNT] {
    fn values(&self) -> &[Dual64] {
        self
    }
}

/// Takes a point, the derivatives there and a weight, and hands on the residuals.
type Function<'a, T> = dyn Fn(&[f64], &[T], f64, &mut dyn FnMut(Residual<'_>)) + Send + Sync + 'a;

/// Residuals that are to be zero at some points. Its loss is the mean over the points of their
/// summed squares, times a [weight](Self::weight).
pub struct Equation<'a, T: Float = f32> {
    points: Points<T>,
    derivatives: Vec<Derivative>,
    function: Box<Function<'a, T>>,
    weight: f64,
}

/// Points one after another.
struct Points<T> {
    values: Vec<T>,
    len: usize,
}

impl<T: Float> Points<T> {
    fn new(points: impl IntoIterator<Item: AsRef<[T]>>) -> Result<Self> {
        let (mut values, mut len, mut width) = (Vec::new(), 0, None);
        for point in points {
            let point = point.as_ref();
            check_length("a point", *width.get_or_insert(point.len()), point.len())?;
            values.extend_from_slice(point);
            len += 1;
        }
        if values.is_empty() {
            Err(Error::EmptyData { what: "points" })
        } else {
            Ok(Self { values, len })
        }
    }
}

impl<'a, T: Float> Equation<'a, T> {
    /// `residual` takes a point and the values of the `derivatives` there, in your own units, and
    /// returns what is to be zero. Those values are dual numbers, which do arithmetic like `f64`
    /// and carry their own slope along. A plain number goes to the right of one, as in `u * 2.0`.
    ///
    /// # Errors
    /// There are no points or no derivatives, or the points differ in length.
    pub fn new<const COUNT: usize, Values: ResidualValues>(
        points: impl IntoIterator<Item: AsRef<[T]>>,
        derivatives: [Derivative; COUNT],
        residual: impl Fn(&[f64], [Dual64; COUNT]) -> Values + Send + Sync + 'a,
    ) -> Result<Self> {
        if COUNT == 0 {
            return Err(Error::EmptyData { what: "derivatives in an equation" });
        }
        let function = move |point: &[f64],
                             found: &[T],
                             weight,
                             take: &mut dyn FnMut(Residual<'_>)| {
            // One call for each derivative gives the slopes of all residuals by it.
            let seeded = |by| {
                core::array::from_fn(|at| Dual64::new(found[at].as_double(), f64::from(at == by)))
            };
            let calls: [Values; COUNT] = core::array::from_fn(|by| residual(point, seeded(by)));
            for (at, own) in calls[0].values().iter().enumerate() {
                let slopes: [_; COUNT] =
                    core::array::from_fn(|by| (by, calls[by].values()[at].eps));
                take(Residual { value: own.re, weight, slopes: &slopes });
            }
        };
        let (points, function) = (Points::new(points)?, Box::new(function));
        Ok(Self { points, derivatives: derivatives.into(), function, weight: 1.0 })
    }

    /// How much it counts beside the others. By default, 1.
    ///
    /// # Errors
    /// `weight` is not finite and above 0.
    pub fn weight(self, weight: f64) -> Result<Self> {
        Allowed::Positive
            .check("the weight of an equation", weight)
            .map(|()| Self { weight, ..self })
    }
}

impl<T: Float> fmt::Debug for Equation<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Equation");
        fields.field("points", &self.points.len).field("derivatives", &self.derivatives);
        fields.field("weight", &self.weight).finish_non_exhaustive()
    }
}

/// Several [`Equation`]s, and perhaps data, as one objective. See the [manual](crate::manual::physics).
///
/// A [`Trainer`](crate::Trainer) takes it wherever it takes a dataset. All points and all samples of
/// the data are its samples, which batches and splits are drawn from. The trainer's loss is that on the data.
///
/// ```
/// use perceptra::{physics::*, prelude::*};
///
/// // u' = -u and u(0) = 1.
/// let u = Derivative::of(0);
/// let decay = Equation::new((0..=20).map(|at| [f64::from(at) / 20.0]), [u, u.by(0)], |_, [u, slope]| slope + u)?;
/// let start = Equation::new([[0.0]], [u], |_, [u]| u - 1.0)?;
///
/// let mut network = Network::builder(1).layer(5, Tanh).layer(1, Identity).build(&mut StdRng::seed_from_u64(0))?;
/// Trainer::new(MeanSquaredError, LevenbergMarquardt::new()).fit(&mut network, &Equations::new([decay, start])?)?;
/// assert!((network.forward(&[1.0])?[0] - (-1.0_f64).exp()).abs() < 1e-6);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct Equations<'a, T: Float = f32> {
    equations: Vec<Equation<'a, T>>,
    derivatives: Vec<Vec<Derivative>>,
    data: Option<Dataset<'a, T>>,
    joined: Joined<T>,
}

/// The points of each equation in turn, and then the data.
#[derive(Debug)]
struct Joined<T: Float> {
    samples: Dataset<'static, T>,
    /// Their inputs, as an equation is given them.
    points: Vec<f64>,
    /// Where the points of each equation end.
    ends: Vec<usize>,
}

impl<T: Float> Joined<T> {
    fn new<'p>(
        all: impl Iterator<Item = &'p Points<T>>,
        data: Option<&Dataset<'_, T>>,
    ) -> Result<Self> {
        let (mut inputs, mut ends, mut width) = (Vec::new(), Vec::new(), None);
        for Points { values, len } in all {
            check_length("a point", *width.get_or_insert(values.len() / len), values.len() / len)?;
            inputs.extend_from_slice(values);
            ends.push(ends.last().unwrap_or(&0) + len);
        }
        let (width, &count) =
            width.zip(ends.last()).ok_or(Error::EmptyData { what: "equations" })?;
        let points = inputs.iter().map(|value| value.as_double()).collect();
        let Some(data) = data else {
            let none = WithMissing(vec![T::of(f64::NAN); count]);
            return Ok(Self {
                samples: Dataset::from_slice(&inputs, width, &none)?.into_owned(),
                points,
                ends,
            });
        };
        check_length("a sample of the data", width, data.inputs().rows())?;
        inputs.extend(data.to_inputs().iter());
        // The points borrow the first target, with a weight of 0, since not every loss takes a missing one.
        let mut weights = vec![T::ZERO; count];
        weights.extend(data.indices().map(|sample| T::of(data.weight(sample))));
        let (labels, values): (Vec<usize>, WithMissing<Vec<T>>);
        let samples = if let Some(targets) = data.to_targets() {
            let first = &targets.as_slice()[..targets.nrows()];
            values = WithMissing([&first.repeat(count), targets.as_slice()].concat());
            Dataset::from_slice(&inputs, width, &values)?
        } else {
            let own = data.to_labels().unwrap_or_default();
            labels = [own[..1].repeat(count), own].concat();
            Dataset::from_slice(&inputs, width, &labels)?
        };
        Ok(Self { samples: samples.with_weights(&weights)?.into_owned(), points, ends })
    }
}

impl<'a, T: Float> Equations<'a, T> {
    /// The sum of their losses.
    ///
    /// # Errors
    /// There are none, their points differ in length, or a point is not finite.
    pub fn new(equations: impl IntoIterator<Item = Equation<'a, T>>) -> Result<Self> {
        let equations = Vec::from_iter(equations);
        let joined = Joined::new(equations.iter().map(|own| &own.points), None)?;
        let derivatives = equations.iter().map(|own| own.derivatives.clone()).collect();
        Ok(Self { equations, derivatives, data: None, joined })
    }

    /// Adds the trainer's loss on `data`, in place of any earlier data.
    ///
    /// # Errors
    /// Its samples are not as long as the points.
    pub fn with_data(self, data: Dataset<'a, T>) -> Result<Self> {
        let joined = Joined::new(self.equations.iter().map(|own| &own.points), Some(&data))?;
        Ok(Self { data: Some(data), joined, ..self })
    }

    /// Gives new points to an equation, counted from 0, as for the next epoch.
    ///
    /// # Errors
    /// There is no such equation, or the points are none, of another length or not finite. Nothing
    /// is changed then.
    pub fn set_points(
        &mut self,
        equation: usize,
        points: impl IntoIterator<Item: AsRef<[T]>>,
    ) -> Result<()> {
        check_index("equation", equation, self.equations.len())?;
        let new = Points::new(points)?;
        check_length("a point", self.joined.samples.inputs().rows(), new.values.len() / new.len)?;
        let all = self.equations.iter().enumerate();
        let all = all.map(|(at, own)| if at == equation { &new } else { &own.points });
        self.joined = Joined::new(all, self.data.as_ref())?;
        self.equations[equation].points = new;
        Ok(())
    }
}

impl<T: Float> TrainingData<T> for Equations<'_, T> {
    fn examples(&self) -> Examples<'_, T> {
        Examples { data: &self.joined.samples, conditions: Some(self) }
    }
}

impl<T: Float> Conditions<T> for Equations<'_, T> {
    fn derivatives(&self) -> &[Vec<Derivative>] {
        &self.derivatives
    }

    fn condition_of(&self, sample: usize) -> Option<usize> {
        let ends = &self.joined.ends;
        Some(ends.partition_point(|&end| end <= sample)).filter(|&at| at < ends.len())
    }

    fn is_inner(&self) -> bool {
        false
    }

    fn has_points(&self) -> bool {
        true
    }

    fn has_targets(&self) -> bool {
        self.data.is_some()
    }

    fn check(&self, network: &Network<T>) -> Result<()> {
        self.derivatives.iter().try_for_each(|wanted| partial::check(network, wanted, true))
    }

    fn share(&self, sample: usize) -> f64 {
        let equation = self.condition_of(sample).map(|at| &self.equations[at]);
        equation.map_or(0.0, |own| own.weight / own.points.len as f64)
    }

    fn total_weight(&self, _: &Objective<'_>, batch: Batch<'_, T>) -> f64 {
        batch.samples().map(|sample| self.share(sample)).sum()
    }

    fn divisor(&self, _: &Objective<'_>, total: f64) -> f64 {
        total / self.weight()
    }

    fn weight(&self) -> f64 {
        self.equations.iter().map(|own| own.weight).sum()
    }

    fn residuals(
        &self,
        site: Site<'_, T>,
        sample: usize,
        found: &[T],
        take: &mut dyn FnMut(Residual<'_>),
    ) {
        let (Some(at), width) = (self.condition_of(sample), site.network.inputs()) else { return };
        let point = &self.joined.points[sample * width..][..width];
        (self.equations[at].function)(point, found, self.share(sample), take);
    }
}
