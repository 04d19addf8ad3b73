//! Derivatives by the inputs at one point, without allocation.

use nalgebra::{Dim, Matrix, RawStorageMut};

use super::point::{AtPoint, into};
use crate::error::Result;
use crate::float::Float;
use crate::kernel::tensor::Tensor;
use crate::network::Network;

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
    point: AtPoint<T>,
}

impl<T: Float> Network<T> {
    /// A [`Differentiator`] with a copy of this network's weights.
    pub fn differentiator(&self) -> Differentiator<T> {
        let mut point = AtPoint::new(self);
        point.reserve(self);
        let mut network = self.clone();
        network.tensors_mut().for_each(Tensor::keep_transpose);
        Differentiator { network, point }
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
        into(jacobian, |sink| self.point.jacobian(&self.network, input, sink))?;
        Ok(&self.point.outputs)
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
        self.point.jacobian_vector(&self.network, input, direction, product)?;
        Ok(&self.point.outputs)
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
        self.point.vector_jacobian(&self.network, input, weights, product)?;
        Ok(&self.point.outputs)
    }

    /// Writes the second derivatives of one `output` by the inputs. The matrix is exactly symmetric.
    ///
    /// # Errors
    /// - `input` has the wrong width or is not finite, there is no such output, or `hessian` is
    ///   not inputs by inputs.
    /// - [`Error::NoSecondDerivative`](crate::Error::NoSecondDerivative): an activation of your own
    ///   is without a [second derivative](crate::Activation::second_derivative).
    pub fn hessian<R: Dim, C: Dim>(
        &mut self,
        input: &[T],
        output: usize,
        hessian: &mut Matrix<T, R, C, impl RawStorageMut<T, R, C>>,
    ) -> Result<&[T]> {
        into(hessian, |sink| self.point.hessian(&self.network, input, output, sink))?;
        Ok(&self.point.outputs)
    }

    /// Takes the parameters and scaling of `network`, without allocating.
    ///
    /// # Errors
    /// `network` has other shapes, activations or normalisations than the one that the
    /// differentiator was made from, or only one of them has a scaling. The differentiator is then
    /// unchanged.
    pub fn update(&mut self, network: &Network<T>) -> Result<()> {
        self.network.copy_values(network)
    }
}
