//! Derivatives by the inputs at one point, without allocation.

use alloc::{vec, vec::Vec};

use nalgebra::{Dim, Matrix, RawStorageMut};

use super::tape::{Order, Tape};
use super::units::{input_factor, output_factor};
use crate::data::check_values;
use crate::error::{Error, Result, check_index, check_length, check_shape};
use crate::float::Float;
use crate::kernel::transfer::Pick;
use crate::kernel::view::View;
use crate::network::{Layer, Network};

/// The most rows or columns of a result that are computed together. It bounds the scratch.
const DIRECTIONS: usize = 24;

/// A copy of a network with scratch for its derivatives, for solvers and control loops.
///
/// Once made, it never allocates on success, locks or starts a thread. Each call writes a
/// derivative into your matrix, which may be static, dynamic or a view, and returns the network's
/// outputs at that point. Everything is in your units: scalings are part of the derivative, and a
/// value that is clipped has the derivative 0. Dropout is off.
///
/// ```
/// use perceptra::{nalgebra::Matrix1x2, prelude::*};
///
/// let network = Network::new([Layer::without_bias(dmatrix![2.0, -3.0], Sigmoid)?])?;
/// let (mut differentiator, mut jacobian) = (network.differentiator(), Matrix1x2::zeros());
/// let outputs = differentiator.jacobian(&[3.0, 2.0], &mut jacobian)?;
/// assert_eq!(outputs, [0.5]);
/// assert_eq!(jacobian, Matrix1x2::new(0.5, -0.75));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Differentiator<T: Float = f32> {
    network: Network<T>,
    tape: Tape<T>,
    outputs: Vec<T>,
    /// The derivatives of the two scalings at the last point.
    input_factors: Vec<T>,
    output_factors: Vec<T>,
}

impl<T: Float> Network<T> {
    /// A [`Differentiator`] with a copy of this network's weights.
    pub fn differentiator(&self) -> Differentiator<T> {
        self.differentiator_for(self.inputs())
    }

    /// With scratch only for calls that take up to this many sweeps.
    pub(super) fn differentiator_for(&self, directions: usize) -> Differentiator<T> {
        Differentiator {
            network: self.clone(),
            tape: Tape::new(self, 1, directions.min(DIRECTIONS)),
            outputs: vec![T::ZERO; self.outputs()],
            input_factors: vec![T::ONE; self.inputs()],
            output_factors: vec![T::ONE; self.outputs()],
        }
    }
}

impl<T: Float> Differentiator<T> {
    /// Writes the Jacobian at `input`: a row for each output and a column for each input.
    ///
    /// It takes one sweep for each input or one for each output, whichever are fewer.
    ///
    /// # Errors
    /// `input` has the wrong width or is not finite, or `jacobian` has the wrong shape.
    pub fn jacobian<R: Dim, C: Dim>(
        &mut self,
        input: &[T],
        jacobian: &mut Matrix<T, R, C, impl RawStorageMut<T, R, C>>,
    ) -> Result<&[T]> {
        let (inputs, outputs) = (self.network.inputs(), self.network.outputs());
        check_shape("the Jacobian", (outputs, inputs), jacobian.shape())?;
        self.record(input, Order::First)?;
        for (first, count) in groups(inputs.min(outputs)) {
            if inputs <= outputs {
                self.push_axes(first, count);
                let tangents = self.tape.top().tangents.activations.first(count);
                for copy in 0..count {
                    let column = scaled(tangents.column(copy), &self.output_factors);
                    column
                        .enumerate()
                        .for_each(|(row, value)| jacobian[(row, first + copy)] = value);
                }
            } else {
                self.pull_axes(first, count, 0);
                let adjoints = self.tape.levels[0].adjoints.activations.first(count);
                for copy in 0..count {
                    let row = scaled(adjoints.column(copy), &self.input_factors);
                    row.enumerate()
                        .for_each(|(column, value)| jacobian[(first + copy, column)] = value);
                }
            }
        }
        Ok(&self.outputs)
    }

    /// Writes `J v`, how the outputs change along `direction`, without forming the Jacobian `J`.
    ///
    /// # Errors
    /// `input` or `direction` is not one finite value for each input, or `product` does not have
    /// one for each output.
    pub fn jacobian_vector(
        &mut self,
        input: &[T],
        direction: &[T],
        product: &mut [T],
    ) -> Result<&[T]> {
        check_vector("the direction", "direction", self.network.inputs(), direction)?;
        check_length("the product", self.network.outputs(), product.len())?;
        self.record(input, Order::First)?;
        fill(self.tape.input_tangents(1).column(0), direction, &self.input_factors);
        self.tape.push(&self.network, 1);
        fill(
            product,
            self.tape.top().tangents.activations.first(1).column(0),
            &self.output_factors,
        );
        Ok(&self.outputs)
    }

    /// Writes `Jᵀ w`, the gradient of the outputs' sum under `weights`, without forming `J`.
    ///
    /// # Errors
    /// `input` or `product` does not have one value for each input, `weights` does not have one
    /// for each output, or a given value is not finite.
    pub fn vector_jacobian(
        &mut self,
        input: &[T],
        weights: &[T],
        product: &mut [T],
    ) -> Result<&[T]> {
        check_vector(
            "the weights of the outputs",
            "output weight",
            self.network.outputs(),
            weights,
        )?;
        check_length("the product", self.network.inputs(), product.len())?;
        self.record(input, Order::First)?;
        fill(self.tape.output_adjoints(1).column(0), weights, &self.output_factors);
        self.tape.pull(&self.network, 1, 0);
        fill(
            product,
            self.tape.levels[0].adjoints.activations.first(1).column(0),
            &self.input_factors,
        );
        Ok(&self.outputs)
    }

    /// Writes the second derivatives of one `output` by the inputs. The matrix is exactly symmetric.
    ///
    /// # Errors
    /// - `input` has the wrong width or is not finite, there is no such output, or `hessian` is
    ///   not inputs by inputs.
    /// - [`Error::NoSecondDerivative`]: the network has a layer normalisation, a softmax, or an
    ///   activation without a [second derivative](crate::Activation::second_derivative).
    pub fn hessian<R: Dim, C: Dim>(
        &mut self,
        input: &[T],
        output: usize,
        hessian: &mut Matrix<T, R, C, impl RawStorageMut<T, R, C>>,
    ) -> Result<&[T]> {
        let inputs = self.network.inputs();
        check_index("output", output, self.network.outputs())?;
        check_shape("the Hessian", (inputs, inputs), hessian.shape())?;
        self.record(input, Order::Second)?;
        self.pull_axes(output, 1, 1);
        for (first, count) in groups(inputs) {
            self.push_axes(first, count);
            self.tape.pull_tangent(&self.network, count, 0);
            let changes = self.tape.levels[0].adjoint_tangents.activations.first(count);
            for column in first..first + count {
                let values = scaled(changes.column(column - first), &self.input_factors);
                for (row, value) in values.enumerate().skip(column) {
                    (hessian[(row, column)], hessian[(column, row)]) = (value, value);
                }
            }
        }
        Ok(&self.outputs)
    }

    /// Takes the parameters and scaling of `network`, without allocating.
    ///
    /// # Errors
    /// `network` has other shapes, activations or normalisations than the one that the
    /// differentiator was made from, or only one of them has a scaling. The differentiator is then
    /// unchanged.
    pub fn update(&mut self, network: &Network<T>) -> Result<()> {
        let epsilon = |layer: &Layer<T>| layer.stage().epsilon;
        if self
            .network
            .layers()
            .iter()
            .zip(network.layers())
            .any(|(own, new)| epsilon(own) != epsilon(new))
        {
            return Err(Error::DifferentArchitecture { what: "normalisations" });
        }
        self.network.copy_values(network)?;
        self.tape.take_weights(network);
        Ok(())
    }

    fn record(&mut self, input: &[T], order: Order) -> Result<()> {
        let Self { network, tape, outputs, input_factors, output_factors } = self;
        network.check_input_width(input.len())?;
        check_vector("the input", "input", network.inputs(), input)?;
        tape.record(network, (View::of_slice(input, input.len(), 1), Pick::From(0), 1), order)?;
        let (inner, [_, scale]) = (tape.top().values.first(1), network.scales());
        tape.kernel.scatter(inner, scale.as_ref(), outputs);
        if network.input_scaling().is_some() {
            for (row, factor) in input_factors.iter_mut().enumerate() {
                *factor = input_factor(network, row, input[row]);
            }
        }
        for (row, factor) in output_factors.iter_mut().enumerate() {
            *factor = output_factor(network, row, inner.column(0)[row]);
        }
        Ok(())
    }

    /// Pushes a unit change of each of `count` inputs, from `first` on.
    fn push_axes(&mut self, first: usize, count: usize) {
        let mut seeds = self.tape.input_tangents(count);
        (first..first + count)
            .for_each(|row| seeds.column(row - first)[row] = self.input_factors[row]);
        self.tape.push(&self.network, count);
    }

    /// Pulls each of `count` outputs, from `first` on, down to level `floor`.
    fn pull_axes(&mut self, first: usize, count: usize, floor: usize) {
        let mut seeds = self.tape.output_adjoints(count);
        (first..first + count)
            .for_each(|row| seeds.column(row - first)[row] = self.output_factors[row]);
        self.tape.pull(&self.network, count, floor);
    }
}

/// The first index and the count of each group of directions.
fn groups(total: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..total).step_by(DIRECTIONS).map(move |first| (first, DIRECTIONS.min(total - first)))
}

fn scaled<T: Float>(values: &[T], factors: &[T]) -> impl Iterator<Item = T> {
    values.iter().zip(factors).map(|(&value, &factor)| value * factor)
}

fn fill<T: Float>(to: &mut [T], values: &[T], factors: &[T]) {
    to.iter_mut().zip(scaled(values, factors)).for_each(|(to, value)| *to = value);
}

fn check_vector<T: Float>(
    whole: &'static str,
    what: &'static str,
    len: usize,
    values: &[T],
) -> Result<()> {
    check_length(whole, len, values.len())?;
    check_values(what, View::of_slice(values, len, 1), false).map(drop)
}
