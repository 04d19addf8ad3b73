//! Checking backpropagation against finite differences.

use core::fmt;

use nalgebra::DMatrix;

use crate::data::{Dataset, Samples, Targets, to_matrix};
use crate::error::Result;
use crate::kernel::tensor::Role;
use crate::loss::Loss;
use crate::network::Network;

/// Near the cube root of `f64`'s precision, where a central difference's errors balance.
const STEP: f64 = 1e-6;
const TOLERANCE: f64 = 1e-5;

/// One parameter or input of a network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are plain indices")]
pub enum Location {
    /// A weight, by the neuron that it leads to and the input that it comes from.
    Weight { layer: usize, output: usize, input: usize },
    /// A neuron's bias.
    Bias { layer: usize, output: usize },
    /// A neuron's gain in a layer normalisation.
    Gain { layer: usize, output: usize },
    /// A neuron's shift in a layer normalisation.
    Shift { layer: usize, output: usize },
    /// A gain or a shift of a normalisation that is no part of a layer, counted among those.
    Norm { norm: usize, output: usize, is_shift: bool },
    /// One value of an index in an embedding.
    Embedding { embedding: usize, index: usize, output: usize },
    /// One value of one sample.
    Input { sample: usize, input: usize },
}

/// The worst disagreement that [`check_gradients`] found.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct GradientCheck {
    /// Where it is.
    pub location: Location,
    /// The gradient there by the chain rule.
    pub analytic: f64,
    /// The gradient there by central differences.
    pub numeric: f64,
    /// Their difference, beyond what rounding explains, as a share of the larger. Infinite if
    /// either is not finite.
    pub error: f64,
}

impl GradientCheck {
    /// Whether the error is at most 1e-5.
    pub fn passed(&self) -> bool {
        self.error <= TOLERANCE
    }
}

impl fmt::Display for GradientCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { location, analytic, numeric, error } = self;
        let verdict = if self.passed() { "passed" } else { "failed" };
        write!(
            f,
            "{verdict}: worst error {error:.1e} at {location:?}, chain rule {analytic:.6e}, finite difference {numeric:.6e}"
        )
    }
}

/// Compares the gradient by every parameter and input with central differences of the loss.
///
/// Use it on a small network to test your own [`Activation`](crate::Activation) or [`Loss`]. It
/// needs `f64`; [`Network::cast`] converts. A sum within about 1e-6 of a kink, such as ReLU's at
/// zero, can fail the check although the derivative is right.
///
/// ```
/// use perceptra::prelude::*;
///
/// struct WrongSquare;
///
/// impl Activation for WrongSquare {
///     fn value(&self, z: f64) -> f64 {
///         z * z
///     }
///     fn derivative(&self, z: f64, _y: f64) -> f64 {
///         z // should be 2z
///     }
/// }
///
/// let network = Network::new([Layer::without_bias(dmatrix![1.5], WrongSquare)?])?;
/// assert!(!check_gradients(&network, &[1.0], &[0.0], &MeanSquaredError)?.passed());
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// As for [`Network::backward`].
pub fn check_gradients(
    network: &Network<f64>,
    inputs: &(impl Samples<f64> + ?Sized),
    targets: &(impl Targets<f64> + ?Sized),
    loss: &dyn Loss,
) -> Result<GradientCheck> {
    let (value, gradients) = network.backward(inputs, targets, loss)?;
    let view = inputs.as_view();
    let mut inputs = to_matrix(view);
    let mut probe = network.clone();
    let mut worst = GradientCheck {
        location: Location::Input { sample: 0, input: 0 },
        analytic: 0.0,
        numeric: 0.0,
        error: -1.0,
    };

    let by_parameters = gradients.parameters();
    for ((location, stored), &analytic) in
        locations(network, view.columns()).zip(by_parameters.iter().chain(gradients.inputs()))
    {
        let is_index = |input| {
            network.architecture().indices.iter().any(|(inputs, _)| inputs.contains(&input))
        };
        if matches!(location, Location::Input { input, .. } if is_index(input)) {
            continue;
        }
        let centre = *value_at(stored, &mut probe, &mut inputs);
        let step = STEP
            * match (location, network.input_scaling()) {
                (Location::Input { input, .. }, Some(scaling)) => scaling.deviation()[input].abs(),
                _ => centre.abs().max(1.0),
            };
        let (ends, mut losses) = ([centre - step, centre + step], [0.0; 2]);
        for (end, value) in ends.into_iter().zip(&mut losses) {
            *value_at(stored, &mut probe, &mut inputs) = end;
            *value = probe.loss(&Dataset::from_columns(&inputs, targets)?, loss)?;
        }
        *value_at(stored, &mut probe, &mut inputs) = centre;

        let numeric = (losses[1] - losses[0]) / (ends[1] - ends[0]);
        let rounding = 64.0 * f64::EPSILON * value.abs() / step + step * step;
        let error = if analytic.is_finite() && numeric.is_finite() {
            ((analytic - numeric).abs() - rounding).max(0.0)
                / analytic.abs().max(numeric.abs()).max(f64::MIN_POSITIVE)
        } else {
            f64::INFINITY
        };
        if error > worst.error {
            worst = GradientCheck { location, analytic, numeric, error };
        }
    }
    Ok(worst)
}

/// The number of a tensor, or `None` for the inputs, and an index into its values.
type Variable = (Option<usize>, usize);

/// All parameters in their flat order, then all inputs.
fn locations(network: &Network<f64>, samples: usize) -> impl Iterator<Item = (Location, Variable)> {
    let parameters = network.layouts().places().iter().enumerate().flat_map(|(number, place)| {
        let (layout, layer) = (place.layout, place.owner);
        let before = |role| {
            network
                .layouts()
                .extras(layer, role)
                .filter(|&other| other <= number)
                .count()
                .saturating_sub(1)
        };
        let (is_extra, norm, embedding) =
            (layer == network.layers().len(), before(Role::Gain), before(Role::Table));
        layout.flat_order().enumerate().map(move |(at, index)| {
            let (output, input) = (at % layout.rows, at / layout.rows);
            let location = match layout.role {
                Role::Weights => Location::Weight { layer, output, input },
                Role::Table => Location::Embedding { embedding, index: input, output },
                role if is_extra => Location::Norm { norm, output, is_shift: role == Role::Shift },
                Role::Gain => Location::Gain { layer, output },
                Role::Shift => Location::Shift { layer, output },
                Role::Bias | Role::Constant => Location::Bias { layer, output },
            };
            (location, (Some(number), index))
        })
    });
    let width = network.inputs();
    parameters.chain(
        (0..samples * width)
            .map(move |at| (Location::Input { sample: at / width, input: at % width }, (None, at))),
    )
}

fn value_at<'a>(
    (tensor, index): Variable,
    network: &'a mut Network<f64>,
    inputs: &'a mut DMatrix<f64>,
) -> &'a mut f64 {
    &mut tensor.map_or(inputs.as_mut_slice(), |number| network.tensor_mut(number).values_mut())
        [index]
}
