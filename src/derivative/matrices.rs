//! Derivatives as new matrices, for calls outside a hot loop.

use alloc::{vec, vec::Vec};

use nalgebra::{DMatrix, DVector};

use super::partial::{self, Derivative};
use super::point::{AtPoint, into};
use super::rows::{BLOCK, JacobianRows};
use super::streams::{BACK, Streams};
use crate::data::{Picked, Samples, check_values, check_view, copy_columns};
use crate::error::{Result, check_shape, check_size};
use crate::float::{Float, compiled};
use crate::kernel::matrix::Matrix;
use crate::kernel::transfer::Pick;
use crate::kernel::view::View;
use crate::network::{End, Network};
use crate::op::Purpose;
use crate::pass::{forward, tape::Tape};

/// The largest matrix that is returned: 8 GiB of `f64`.
const MAX_ENTRIES: u64 = 1 << 30;

impl<T: Float> Network<T> {
    /// The derivative of each output (a row) by each input (a column) at one sample.
    ///
    /// It is in your units: scalings are part of it, and a value that is clipped has the
    /// derivative 0. In a hot loop, a [`differentiator`](Self::differentiator) is much faster.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let network = Network::new([Layer::without_bias(dmatrix![1.0, 2.0; 3.0, -4.0], Relu)?])?;
    /// assert_eq!(network.jacobian(&[1.0, 1.0])?, dmatrix![1.0, 2.0; 0.0, 0.0]);
    /// assert_eq!(network.jacobian_vector(&[1.0, 1.0], &[1.0, 0.5])?, dvector![2.0, 0.0]);
    /// assert_eq!(network.vector_jacobian(&[1.0, 1.0], &[3.0, 1.0])?, dvector![3.0, 6.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// `input` is not one finite sample as wide as the first layer.
    pub fn jacobian(&self, input: &(impl Samples<T> + ?Sized)) -> Result<DMatrix<T>> {
        let mut jacobian = zeros(self.outputs(), self.inputs())?;
        into(&mut jacobian, |sink| {
            AtPoint::new(self).jacobian(self, &column("the input", input)?, sink)
        })?;
        Ok(jacobian)
    }

    /// The [Jacobian](Self::jacobian) times `direction`, in one forward sweep.
    ///
    /// # Errors
    /// `input` or `direction` is not one finite value for each input.
    pub fn jacobian_vector(
        &self,
        input: &(impl Samples<T> + ?Sized),
        direction: &(impl Samples<T> + ?Sized),
    ) -> Result<DVector<T>> {
        let (input, direction) = (column("the input", input)?, column("the direction", direction)?);
        let mut product = DVector::zeros(self.outputs());
        AtPoint::new(self).jacobian_vector(self, &input, &direction, product.as_mut_slice())?;
        Ok(product)
    }

    /// The transposed [Jacobian](Self::jacobian) times `weights`, in one backward sweep.
    ///
    /// # Errors
    /// `input` is not one finite value for each input, or `weights` one for each output.
    pub fn vector_jacobian(
        &self,
        input: &(impl Samples<T> + ?Sized),
        weights: &(impl Samples<T> + ?Sized),
    ) -> Result<DVector<T>> {
        let weights = column("the weights of the outputs", weights)?;
        let mut product = DVector::zeros(self.inputs());
        AtPoint::new(self).vector_jacobian(
            self,
            &column("the input", input)?,
            &weights,
            product.as_mut_slice(),
        )?;
        Ok(product)
    }

    /// The second derivatives of one `output` by the inputs, in your units.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// // The second derivative of softplus at 0 is 1/4.
    /// let network = Network::new([Layer::without_bias(dmatrix![2.0, 4.0], Softplus)?])?;
    /// assert_eq!(network.hessian(&[0.0, 0.0], 0)?, dmatrix![1.0, 2.0; 2.0, 4.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Differentiator::hessian`](crate::Differentiator::hessian).
    pub fn hessian(&self, input: &(impl Samples<T> + ?Sized), output: usize) -> Result<DMatrix<T>> {
        let mut hessian = zeros(self.inputs(), self.inputs())?;
        into(&mut hessian, |sink| {
            AtPoint::new(self).hessian(self, &column("the input", input)?, output, sink)
        })?;
        Ok(hessian)
    }

    /// The `wanted` outputs, first and second derivatives (a row each) at a batch of samples (a column
    /// each), in your units. See [`Derivative`] for an example.
    ///
    /// # Errors
    /// The samples are not as wide as the first layer or not finite, the network lacks one of the
    /// derivatives, or the result would have more than 2³⁰ entries.
    pub fn derivatives(
        &self,
        inputs: &(impl Samples<T> + ?Sized),
        wanted: &[Derivative],
    ) -> Result<DMatrix<T>> {
        compiled!(|network: &Network<T>,
                   inputs: View<'_, T>,
                   wanted: &[Derivative]|
         -> Result<DMatrix<T>> { derivatives(network, inputs, wanted) })(
            self,
            inputs.as_view(),
            wanted,
        )
    }

    /// The [Jacobian](Self::jacobian) at each sample of a batch.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let network = Network::new([Layer::without_bias(dmatrix![1.0, 2.0], Relu)?])?;
    /// assert_eq!(network.jacobians(&dmatrix![1.0, -5.0; 1.0, 1.0])?, [dmatrix![1.0, 2.0], dmatrix![0.0, 0.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`derivatives`](Self::derivatives).
    pub fn jacobians(&self, inputs: &(impl Samples<T> + ?Sized)) -> Result<Vec<DMatrix<T>>> {
        let (rows, columns) = (self.outputs(), self.inputs());
        check_size("derivatives", (rows as u64).saturating_mul(columns as u64), MAX_ENTRIES)?;
        let all = self.derivatives(inputs, &Derivative::of_jacobian(rows, columns))?;
        let matrix = |values| DMatrix::from_column_slice(rows, columns, values);
        Ok(all.as_slice().chunks(rows * columns).map(matrix).collect())
    }

    /// The derivative of each output by each parameter, for one sample or a batch.
    ///
    /// Row `sample * outputs + output` is that output's, in your units. The columns are in the
    /// order of [`parameters`](Self::parameters).
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// // w x + b has the derivatives x and 1.
    /// let network = Network::new([Layer::new(dmatrix![3.0], dvector![0.5], Identity)?])?;
    /// assert_eq!(network.parameter_jacobian(&dmatrix![2.0, 7.0])?, dmatrix![2.0, 1.0; 7.0, 1.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// The samples are not as wide as the first layer or not finite, or the result would have more
    /// than 2³⁰ entries.
    pub fn parameter_jacobian(&self, inputs: &(impl Samples<T> + ?Sized)) -> Result<DMatrix<T>> {
        compiled!(|network: &Network<T>, inputs: View<'_, T>| -> Result<DMatrix<T>> {
            parameter_jacobian(network, inputs)
        })(self, inputs.as_view())
    }
}

fn derivatives<T: Float>(
    network: &Network<T>,
    inputs: View<'_, T>,
    wanted: &[Derivative],
) -> Result<DMatrix<T>> {
    network.check_samples(inputs)?;
    check_values("input", inputs, false)?;
    partial::check(network, wanted, false)?;
    let mut all = zeros(wanted.len(), inputs.columns())?;
    let mut streams = Streams::new(network, wanted, false, Purpose::Prediction);
    for first in (0..inputs.columns()).step_by(streams.part_len()) {
        let part = first..inputs.columns().min(first + streams.part_len());
        streams.find(network, Picked::all(inputs).range(part));
        all.as_mut_slice()[first * wanted.len()..][..streams.found.len()]
            .copy_from_slice(&streams.found);
    }
    Ok(all)
}

fn parameter_jacobian<T: Float>(network: &Network<T>, inputs: View<'_, T>) -> Result<DMatrix<T>> {
    let (outputs, count) = (network.outputs(), network.parameter_count());
    network.check_samples(inputs)?;
    check_values("input", inputs, false)?;
    let mut jacobian = zeros(inputs.columns().saturating_mul(outputs), count)?;
    let (height, program) = (jacobian.nrows(), network.program(End::Output, BACK));
    let (mut tape, mut rows, mut block) =
        (Tape::new(T::kernel()), JacobianRows::new(network, |_, _| true), Matrix::default());
    for first in (0..height).step_by(BLOCK) {
        // A sample goes forward once for each output, so that a block fills adjacent rows.
        let samples: Vec<_> =
            (first..height.min(first + BLOCK)).map(|row| (row / outputs) as u32).collect();
        tape.start_on(
            program,
            Picked { pick: Pick::Listed(&samples), len: samples.len(), ..Picked::all(inputs) },
        );
        forward(program.operations(), network, &mut tape);
        rows.write(
            network,
            (program, &mut tape),
            (0..samples.len()).map(|at| ([0, at, (first + at) % outputs], T::ONE)),
            block.resize(samples.len(), count),
        );
        copy_columns(block.view(), &mut jacobian.as_mut_slice()[first..], height);
    }
    Ok(jacobian)
}

fn zeros<T: Float>(rows: usize, columns: usize) -> Result<DMatrix<T>> {
    check_size("derivatives", (rows as u64).saturating_mul(columns as u64), MAX_ENTRIES)?;
    Ok(DMatrix::from_vec(rows, columns, vec![T::ZERO; rows * columns]))
}

/// The values of a single column.
fn column<T: Float>(what: &'static str, given: &(impl Samples<T> + ?Sized)) -> Result<Vec<T>> {
    let view = given.as_view();
    check_shape(what, (view.rows(), 1), (view.rows(), view.columns()))?;
    check_view(view)?;
    Ok(view.column(0).collect())
}
