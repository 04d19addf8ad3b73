//! The name of one derivative of a network.

use alloc::vec::Vec;

use crate::error::{Error, Result, check_index, check_size};
use crate::float::Float;
use crate::network::Network;

/// An output of a network, or its first or second derivative by some inputs.
///
/// ```
/// use perceptra::{Derivative, prelude::*};
///
/// // The slope of softplus at 0 is 1/2, and its second derivative 1/4.
/// let network = Network::new([Layer::without_bias(dmatrix![2.0, 4.0], Softplus)?])?;
/// let u = Derivative::of(0);
/// let found = network.derivatives(&[0.0, 0.0], &[u.by(1), u.by(0).by(1)])?;
/// assert_eq!(found, dmatrix![2.0; 2.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Derivative {
    pub(super) output: usize,
    /// The first two inputs that it is taken by, in rising order.
    inputs: [usize; 2],
    order: usize,
}

impl Derivative {
    /// The value of an `output`, counted from 0.
    pub const fn of(output: usize) -> Self {
        Self { output, inputs: [0; 2], order: 0 }
    }

    /// Its derivative by an `input`, counted from 0. A third derivative is refused where it is used.
    pub const fn by(self, input: usize) -> Self {
        let inputs = match (self.order, self.inputs[0]) {
            (0, _) => [input, 0],
            (_, first) if first <= input => [first, input],
            (_, first) => [input, first],
        };
        Self { inputs, order: self.order.saturating_add(1), ..self }
    }

    /// The entries of a Jacobian, column by column.
    pub(super) fn of_jacobian(outputs: usize, inputs: usize) -> Vec<Self> {
        (0..outputs * inputs).map(|at| Self::of(at % outputs).by(at / outputs)).collect()
    }

    pub(super) fn inputs(&self) -> &[usize] {
        &self.inputs[..self.order.min(2)]
    }
}

/// Checks that `network` has the `wanted` derivatives and, if they are to be `trained`, their gradients.
pub(super) fn check<T: Float>(
    network: &Network<T>,
    wanted: &[Derivative],
    is_trained: bool,
) -> Result<()> {
    for derivative in wanted {
        check_size("inputs that a derivative is taken by", derivative.order as u64, 2)?;
        check_index("output", derivative.output, network.outputs())?;
        derivative
            .inputs()
            .iter()
            .try_for_each(|&input| check_index("input", input, network.inputs()))?;
    }
    let order = wanted.iter().map(|derivative| derivative.order).max().unwrap_or(0);
    if order + usize::from(is_trained) >= 2 {
        network.check_second_derivatives()?;
    }
    for (layer, activation) in network.activations().filter(|_| is_trained && order == 2) {
        let what = || activation.name().into();
        if activation.is_piecewise_linear() && !activation.is_identity() {
            return Err(Error::NoCurvature { layer, what: what() });
        }
        if !activation.has_derivative(3) {
            return Err(Error::NoThirdDerivative { layer, what: what() });
        }
    }
    Ok(())
}
