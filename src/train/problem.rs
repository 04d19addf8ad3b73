//! A task as a function of the free parameters, for the minimisers.

use alloc::vec::Vec;
use core::any::Any;

use nalgebra::DVector;

use super::frozen::Frozen;
use super::score::{Scorer, Task, gradients_for};
use crate::derivative::Residuals;
use crate::error::{Error, Result};
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::element::stride_for;
use crate::kernel::loss::Formula;
use crate::network::{Gradients, Network};
use crate::pass::EVALUATION_PART;
use crate::solver::{Point, Problem, RowSums};

/// Where a free parameter lies.
#[derive(Clone, Copy)]
struct Place {
    layer: usize,
    index: usize,
    /// Whether it is a weight, and so is penalised.
    is_weight: bool,
}

pub(super) struct Fit<'r, T: Float> {
    task: Task<'r, T>,
    l2: f64,
    frozen: Frozen,
    /// In the order of [`Network::parameters`].
    places: Vec<Place>,
    /// A copy to try steps on, so that the caller's only ever gets better weights.
    network: Network<T>,
    /// A second copy, for residuals at other weights.
    moved: Option<Network<T>>,
    pub scorer: Scorer<T>,
    gradients: Option<Gradients<T>>,
    residuals: Option<Residuals<T>>,
    /// Rows of an `f32` Jacobian, widened: squaring them doubles the digits that they need.
    widened: Buffer<f64>,
    /// An error that a minimiser only saw as a bad point.
    failure: Option<Error>,
}

impl<'r, T: Float> Fit<'r, T> {
    pub fn new(task: Task<'r, T>, l2: f64, frozen: Frozen, network: &Network<T>) -> Self {
        let all = network.layouts().enumerate().flat_map(|(layer, layout)| {
            layout.flat_order().map(move |index| Place {
                layer,
                index,
                is_weight: index < layout.weights_len(),
            })
        });
        Self {
            places: all.filter(|place| !frozen.holds(place.layer, place.index)).collect(),
            task,
            l2,
            frozen,
            network: network.clone(),
            moved: None,
            scorer: Scorer::new(),
            gradients: None,
            residuals: None,
            widened: Buffer::default(),
            failure: None,
        }
    }

    /// The free parameters, as they were last set.
    pub fn variables(&self) -> DVector<f64> {
        let value = |place: &Place| {
            self.network.layers()[place.layer].parameters().values()[place.index].as_double()
        };
        DVector::from_iterator(self.places.len(), self.places.iter().map(value))
    }

    pub fn store(&self, variables: &DVector<f64>, network: &mut Network<T>) {
        store(&self.places, variables, network);
    }

    pub fn take_failure(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Which variables the penalty applies to.
    fn penalised(&self) -> impl Iterator<Item = usize> {
        let count = if self.l2 > 0.0 { self.places.len() } else { 0 };
        (0..count).filter(|&variable| self.places[variable].is_weight)
    }

    fn loss(&mut self, gradient: Option<&mut DVector<f64>>) -> Result<f64> {
        let Some(gradient) = gradient else {
            return self.scorer.loss(&self.network, &self.task, EVALUATION_PART);
        };
        let gradients = gradients_for(&mut self.gradients, &self.network);
        let [values, jacobians] =
            self.scorer.gradient(&self.network, &self.task, &self.frozen, gradients)?;
        for (slope, place) in gradient.as_mut_slice().iter_mut().zip(&self.places) {
            *slope = gradients.layer(place.layer).values()[place.index].as_double();
        }
        Ok(values + jacobians)
    }
}

fn store<T: Float>(places: &[Place], variables: &DVector<f64>, network: &mut Network<T>) {
    for (place, &value) in places.iter().zip(variables.as_slice()) {
        network.layer_parameters_mut(place.layer).values_mut()[place.index] = T::of(value);
    }
}

impl<T: Float> Problem for Fit<'_, T> {
    fn precision(&self) -> f64 {
        T::PRECISION
    }

    fn evaluate(&mut self, point: &mut Point, with_gradient: bool) {
        point.variables.apply(|value| *value = T::of(*value).as_double());
        point.value = f64::INFINITY;
        // A saturating activation can hide an infinite weight from the loss.
        if !point.variables.as_slice().iter().all(|value| value.is_finite()) {
            return;
        }
        store(&self.places, &point.variables, &mut self.network);
        match self.loss(with_gradient.then_some(&mut point.gradient)) {
            Ok(loss) => (point.loss, point.value) = (loss, loss),
            Err(error) => self.failure = Some(error),
        }
        for variable in self.penalised() {
            let weight = point.variables[variable];
            point.value += self.l2 / 2.0 * weight * weight;
            if with_gradient {
                point.gradient[variable] += self.l2 * weight;
            }
        }
    }

    fn linearise(&mut self, point: &Point, trial: Option<&Point>, sums: &mut dyn RowSums) {
        let Self { task, frozen, network, moved, residuals, widened, .. } = self;
        store(&self.places, &point.variables, network);
        let moved = trial.map(|trial| {
            let moved = moved.get_or_insert_with(|| network.clone());
            store(&self.places, &trial.variables, moved);
            &*moved
        });
        let residuals = residuals.get_or_insert_with(|| {
            Residuals::new(network, |layer, index| !frozen.holds(layer, index))
        });
        let mut factors = task.factors();
        if task.objective.formula == Some(Formula::Squared) {
            factors[0] /= network.outputs() as f64;
        }
        let width = self.places.len() + 1;
        let outcome = residuals.for_each_block(
            (network, moved),
            &task.objective,
            task.examples,
            factors,
            |rows, len| {
                if let Some(rows) = (rows as &dyn Any).downcast_ref::<Buffer<f64>>() {
                    return sums.add_rows(rows.panel(len, width));
                }
                widened.reserve(stride_for::<f64>(len) * width);
                let (from, mut to) = (rows.panel(len, width), widened.panel_mut(len, width));
                for column in 0..width {
                    to.padded_column(column)[len..].fill(0.0);
                    to.column(column)
                        .iter_mut()
                        .zip(from.column(column))
                        .for_each(|(to, from)| *to = from.as_double());
                }
                sums.add_rows(to.shared());
            },
        );
        if let Err(error) = outcome {
            self.failure = Some(error);
        }
        for variable in self.penalised() {
            sums.add_ridge(variable, self.l2 / 2.0, trial.unwrap_or(point).variables[variable]);
        }
    }
}
