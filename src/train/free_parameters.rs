//! A task as a function of the free parameters, for the minimisers.

use alloc::vec::Vec;
use core::any::Any;

use nalgebra::DVector;

use super::frozen::Frozen;
use super::scorer::Scorer;
use super::task::Task;
use crate::derivative::{Examples, Residuals};
use crate::float::Float;
use crate::kernel::matrix::Matrix;
use crate::network::{Gradients, Network};
use crate::pass::backpropagation::EVALUATION_PART;
use crate::solver::{Point, Problem, RowSums};

/// Where a free parameter lies.
#[derive(Clone, Copy)]
struct Address {
    tensor: usize,
    index: usize,
    /// Whether it is a weight, and so is penalised.
    is_weight: bool,
}

pub(super) struct FreeParameters<'r, T: Float> {
    task: Task<'r, T>,
    l2: f64,
    frozen: Frozen,
    /// In the order of [`Network::parameters`].
    addresses: Vec<Address>,
    /// A copy to try steps on, so that the caller's only ever gets better weights.
    network: Network<T>,
    /// A second copy, for residuals at other weights.
    moved: Option<Network<T>>,
    pub scorer: Scorer<T>,
    gradients: Option<Gradients<T>>,
    residuals: Option<Residuals<T>>,
    /// Rows of an `f32` Jacobian, widened: squaring them doubles the digits that they need.
    widened: Matrix<f64>,
}

impl<'r, T: Float> FreeParameters<'r, T> {
    pub fn new(task: Task<'r, T>, l2: f64, frozen: Frozen, network: &Network<T>) -> Self {
        let all = network.layouts().iter().enumerate().flat_map(|(tensor, layout)| {
            layout.flat_order().map(move |index| Address {
                tensor,
                index,
                is_weight: layout.role.is_penalised(),
            })
        });
        Self {
            addresses: all.filter(|address| !frozen.holds(address.tensor, address.index)).collect(),
            task,
            l2,
            frozen,
            network: network.clone(),
            moved: None,
            scorer: Scorer::new(),
            gradients: None,
            residuals: None,
            widened: Matrix::default(),
        }
    }

    /// The free parameters, as they were last set.
    pub fn variables(&self) -> DVector<f64> {
        let value = |address: &Address| {
            self.network.tensor(address.tensor).values()[address.index].as_double()
        };
        DVector::from_iterator(self.addresses.len(), self.addresses.iter().map(value))
    }

    pub fn store(&self, variables: &DVector<f64>, network: &mut Network<T>) {
        store(&self.addresses, variables, network);
    }

    /// Which variables the penalty applies to.
    fn penalised(&self) -> impl Iterator<Item = usize> {
        let count = if self.l2 > 0.0 { self.addresses.len() } else { 0 };
        (0..count).filter(|&variable| self.addresses[variable].is_weight)
    }

    fn loss(&mut self, gradient: Option<&mut DVector<f64>>) -> f64 {
        let Some(gradient) = gradient else {
            return self.scorer.loss(&self.network, &self.task, EVALUATION_PART);
        };
        let gradients = Gradients::in_slot(&mut self.gradients, &self.network);
        let [values, conditions] =
            self.scorer.gradient(&self.network, &self.task, self.frozen.wanted(), gradients);
        for (slope, address) in gradient.as_mut_slice().iter_mut().zip(&self.addresses) {
            *slope = gradients.tensor(address.tensor).values()[address.index].as_double();
        }
        values + conditions
    }
}

fn store<T: Float>(addresses: &[Address], variables: &DVector<f64>, network: &mut Network<T>) {
    let mut variables = variables.as_slice().iter();
    for run in addresses.chunk_by(|one, other| one.tensor == other.tensor) {
        let values = network.tensor_mut(run[0].tensor).values_mut();
        run.iter()
            .zip(&mut variables)
            .for_each(|(address, &value)| values[address.index] = T::of(value));
    }
}

impl<T: Float> Problem for FreeParameters<'_, T> {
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
        store(&self.addresses, &point.variables, &mut self.network);
        point.loss = self.loss(with_gradient.then_some(&mut point.gradient));
        point.value = point.loss;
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
        store(&self.addresses, &point.variables, network);
        let moved = trial.map(|trial| {
            let moved = moved.get_or_insert_with(|| network.clone());
            store(&self.addresses, &trial.variables, moved);
            &*moved
        });
        let residuals = residuals.get_or_insert_with(|| {
            Residuals::new(network, |tensor, index| !frozen.holds(tensor, index))
        });
        let factors = task.factors();
        let networks: &[_] =
            if let Some(moved) = moved { &[&*network, moved] } else { &[&*network] };
        let take = &mut |rows: &Matrix<T>| {
            if let Some(rows) = (rows as &dyn Any).downcast_ref::<Matrix<f64>>() {
                return sums.add_rows(rows.panel());
            }
            let mut to = widened.resize(rows.rows(), rows.columns()).panel_mut();
            for column in 0..rows.columns() {
                to.padded_column(column)[rows.rows()..].fill(0.0);
                to.column(column)
                    .iter_mut()
                    .zip(rows.column(column))
                    .for_each(|(to, from)| *to = from.as_double());
            }
            sums.add_rows(to.shared());
        };
        let (objective, Examples { data, conditions }) = (&task.objective, task.examples);
        if factors[0] > 0.0 {
            residuals.of_values(networks, (objective, data), factors[0], take);
        }
        if let Some(conditions) = conditions.filter(|_| factors[1] > 0.0) {
            residuals.of_conditions(networks, (objective, data, conditions), factors[1], take);
        }
        for variable in self.penalised() {
            sums.add_ridge(variable, self.l2 / 2.0, trial.unwrap_or(point).variables[variable]);
        }
    }
}
