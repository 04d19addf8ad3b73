//! Parameters and shapes, valid by construction. Passes over them are in `pass`.

mod builder;
mod compare;
mod flat;
mod gradients;
mod init;
mod layer;
mod scaling;

use alloc::vec::Vec;
use core::fmt;

use nalgebra::{DVector, Dim, Matrix, RawStorage};

pub use builder::NetworkBuilder;
#[cfg(feature = "files")]
pub(crate) use flat::check_finite_matrix;
use flat::{flatten, unflatten};
pub use gradients::{Gradients, LayerGradients};
pub use init::Init;
pub use layer::{Layer, LayerNorm};
pub use scaling::Scaling;

use crate::data::{check_view, checked_len};
use crate::error::{Allowed, Error, Result, check_index, check_length};
use crate::float::Float;
use crate::kernel::parameters::{Layout, Parameters};
use crate::kernel::transfer::Scale;
use crate::kernel::view::View;

/// A chain of dense layers, with optional scaling of its inputs and outputs.
///
/// A network is a plain value. It caches nothing and has no training mode, so it can be cloned
/// and shared between threads, and the same input always gives the same output.
///
/// ```
/// use perceptra::prelude::*;
///
/// let network = Network::new([
///     Layer::new(dmatrix![0.5, -0.3; -0.4, 0.8], dvector![0.1, 0.2], Relu)?,
///     Layer::new(dmatrix![0.6, 0.7; -0.5, 0.4; 0.3, -0.6], dvector![0.1, 0.2, 0.0], Identity)?,
/// ])?;
/// let outputs = network.forward(&dvector![2.0, 3.0])?;
/// assert!((outputs - dvector![1.48, 0.82, -1.02]).norm() < 1e-12);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Network<T: Float = f32> {
    layers: Vec<Layer<T>>,
    input_scaling: Option<Scaling<T>>,
    output_scaling: Option<Scaling<T>>,
}

impl<T: Float> Network<T> {
    /// Chains `layers`, first to last.
    ///
    /// # Errors
    /// There are no layers, a layer's inputs are not the outputs of the one before, a softmax is
    /// not on the last layer, or the last layer has dropout.
    pub fn new(layers: impl IntoIterator<Item = Layer<T>>) -> Result<Self> {
        let layers: Vec<_> = layers.into_iter().collect();
        let last = layers.last().ok_or(Error::NoLayers)?;
        for (layer, pair) in layers.windows(2).enumerate() {
            if pair[1].inputs() != pair[0].outputs() {
                return Err(Error::InputWidth {
                    layer: layer + 1,
                    expected: pair[1].inputs(),
                    found: pair[0].outputs(),
                });
            }
            if pair[0].activation().is_softmax() {
                return Err(Error::Misplaced {
                    layer,
                    what: "a softmax",
                    valid_on: "the last layer",
                });
            }
        }
        if last.dropout() > 0.0 {
            return Err(Error::Misplaced {
                layer: layers.len() - 1,
                what: "dropout",
                valid_on: "hidden layers",
            });
        }
        Ok(Self { layers, input_scaling: None, output_scaling: None })
    }

    /// Starts a network with random weights, for samples of `inputs` values.
    pub fn builder(inputs: usize) -> NetworkBuilder<T> {
        NetworkBuilder::new(inputs)
    }

    /// The width of a sample.
    pub fn inputs(&self) -> usize {
        self.layers[0].inputs()
    }

    /// The width of a result.
    pub fn outputs(&self) -> usize {
        self.last_layer().outputs()
    }

    /// The layers, first to last.
    pub fn layers(&self) -> &[Layer<T>] {
        &self.layers
    }

    /// Replaces the weights of one layer. See [`Layer::set_weights`].
    ///
    /// # Errors
    /// There is no such layer, or the weights have another shape or are not finite.
    pub fn set_weights<R: Dim, C: Dim, S: RawStorage<T, R, C>>(
        &mut self,
        layer: usize,
        weights: Matrix<T, R, C, S>,
    ) -> Result<()> {
        check_index("layer", layer, self.layers.len())?;
        self.layers[layer].set_weights(weights)
    }

    /// Replaces the bias of one layer. See [`Layer::set_bias`].
    ///
    /// # Errors
    /// There is no such layer, it has no bias, or the bias has another length or is not finite.
    pub fn set_bias<R: Dim, S: RawStorage<T, R>>(
        &mut self,
        layer: usize,
        bias: nalgebra::Vector<T, R, S>,
    ) -> Result<()> {
        check_index("layer", layer, self.layers.len())?;
        self.layers[layer].set_bias(bias)
    }

    /// What takes the caller's units to the first layer's.
    pub fn input_scaling(&self) -> Option<&Scaling<T>> {
        self.input_scaling.as_ref()
    }

    /// What takes the last layer's units to the caller's.
    pub fn output_scaling(&self) -> Option<&Scaling<T>> {
        self.output_scaling.as_ref()
    }

    /// Sets or removes the input scaling. [`Trainer::scale_inputs`](crate::Trainer::scale_inputs) fits one.
    ///
    /// # Errors
    /// The scaling is not as wide as a sample.
    pub fn set_input_scaling(&mut self, scaling: Option<Scaling<T>>) -> Result<()> {
        check_length(
            "the input scaling",
            self.inputs(),
            scaling.as_ref().map_or(self.inputs(), Scaling::width),
        )?;
        self.input_scaling = scaling;
        Ok(())
    }

    /// Sets or removes the output scaling. [`Trainer::scale_targets`](crate::Trainer::scale_targets) fits one.
    ///
    /// # Errors
    /// The scaling is not as wide as a result.
    pub fn set_output_scaling(&mut self, scaling: Option<Scaling<T>>) -> Result<()> {
        check_length(
            "the output scaling",
            self.outputs(),
            scaling.as_ref().map_or(self.outputs(), Scaling::width),
        )?;
        self.output_scaling = scaling;
        Ok(())
    }

    /// The number of weights, biases, gains and shifts.
    pub fn parameter_count(&self) -> usize {
        self.layouts().map(Layout::count).sum()
    }

    /// A copy of all parameters: for each layer its weights column by column, then its bias, then
    /// its normalisation's gain and shift.
    pub fn parameters(&self) -> DVector<T> {
        flatten(self.layers.iter().map(Layer::parameters))
    }

    /// Replaces all parameters, given in the order of [`parameters`](Self::parameters).
    ///
    /// # Errors
    /// The count is wrong or a value is not finite. The network is then unchanged.
    pub fn set_parameters(&mut self, parameters: &[T]) -> Result<()> {
        unflatten("the parameter vector", self.parameter_count(), parameters, self.parameters_mut())
    }

    /// Moves every parameter the share `rate` of the way to that of `source`, as reinforcement
    /// learning does with a target network.
    ///
    /// # Errors
    /// The networks differ in their layers or scaling, or `rate` is not from 0 to 1.
    pub fn soft_update(&mut self, source: &Self, rate: f64) -> Result<()> {
        Allowed::Unit.check("the rate of a soft update", rate)?;
        self.check_same_architecture(source)?;
        if self.input_scaling != source.input_scaling
            || self.output_scaling != source.output_scaling
        {
            return Err(Error::DifferentArchitecture { what: "scaling" });
        }
        for (own, other) in self.parameters_mut().zip(&source.layers) {
            T::kernel().interpolate(own.values_mut(), other.parameters().values(), rate);
        }
        Ok(())
    }

    /// The same network in another precision. Where rounding would move the mean of an input
    /// scaling, the first layer's bias makes up for it.
    ///
    /// # Errors
    /// A value is too large for `U`, or a deviation too small. [`Error::LostPrecision`]: rounding
    /// would move a limit of the input scaling, or a mean when there is no bias, by more than a
    /// thousandth of the deviation.
    pub fn cast<U: Float>(&self) -> Result<Network<U>> {
        let mut layers: Vec<_> = self.layers.iter().map(Layer::cast).collect::<Result<_>>()?;
        if let Some(scaling) = &self.input_scaling {
            let first = &self.layers[0];
            let shifts = scaling.rounding_shifts::<U>(first.bias().is_some())?;
            if let Some((shifts, bias)) = shifts.zip(first.bias()) {
                let bias = first.weights().map(T::as_double) * shifts + bias.map(T::as_double);
                layers[0].set_bias(bias.map(U::of))?;
            }
        }
        Ok(Network {
            layers,
            input_scaling: self.input_scaling.as_ref().map(Scaling::cast).transpose()?,
            output_scaling: self.output_scaling.as_ref().map(Scaling::cast).transpose()?,
        })
    }

    pub(crate) fn last_layer(&self) -> &Layer<T> {
        &self.layers[self.layers.len() - 1]
    }

    pub(crate) fn layouts(&self) -> impl Iterator<Item = &Layout> + Clone {
        self.layers.iter().map(Layer::layout)
    }

    pub(crate) fn parameters_mut(
        &mut self,
    ) -> impl DoubleEndedIterator<Item = &mut Parameters<T>> + ExactSizeIterator {
        self.layers.iter_mut().map(Layer::parameters_mut)
    }

    pub(crate) fn layer_parameters_mut(&mut self, layer: usize) -> &mut Parameters<T> {
        self.layers[layer].parameters_mut()
    }

    /// Takes the parameters of a network with the same layouts, without allocating.
    pub(crate) fn copy_parameters(&mut self, source: &Self) {
        for (own, other) in self.parameters_mut().zip(&source.layers) {
            own.values_mut().copy_from_slice(other.parameters().values());
        }
    }

    /// Takes the parameters and scaling of a network of the same form, without allocating.
    pub(crate) fn copy_values(&mut self, source: &Self) -> Result<()> {
        self.check_same_architecture(source)?;
        Scaling::copy_pair(
            [self.input_scaling.as_mut(), self.output_scaling.as_mut()],
            [source.input_scaling(), source.output_scaling()],
        )?;
        self.copy_parameters(source);
        Ok(())
    }

    /// The input and the output scaling, as the kernel takes them.
    pub(crate) fn scales(&self) -> [Option<Scale<'_, T>>; 2] {
        [self.input_scaling().map(Scaling::scale), self.output_scaling().map(Scaling::scale)]
    }

    #[inline]
    pub(crate) fn check_input_width(&self, found: usize) -> Result<()> {
        let expected = self.inputs();
        if found == expected {
            Ok(())
        } else {
            Err(Error::InputWidth { layer: 0, expected, found })
        }
    }

    /// Checks the shape of a matrix with a sample in each column.
    #[inline]
    pub(crate) fn check_samples(&self, samples: View<'_, T>) -> Result<()> {
        let shape = (samples.rows(), samples.columns());
        if shape.0 != shape.1 && shape.1 > 1 && shape.1 == self.inputs() {
            return Err(Error::samples_in_rows(shape));
        }
        self.check_input_width(shape.0)?;
        check_view(samples)
    }

    /// The same, for a pass that keeps each layer's values for all the samples.
    pub(crate) fn check_kept_samples(&self, samples: View<'_, T>) -> Result<()> {
        self.check_samples(samples)?;
        let widths = self.layers.iter().map(Layer::outputs).sum::<usize>() + self.inputs();
        checked_len("values in one pass", widths, samples.columns()).map(drop)
    }

    fn check_same_architecture(&self, other: &Self) -> Result<()> {
        check_same_layouts(self.layouts(), other.layouts())?;
        check_same_activations(self.layers.iter().map(Layer::activation), other)
    }
}

pub(crate) fn check_same_layouts<'a>(
    one: impl Iterator<Item = &'a Layout>,
    other: impl Iterator<Item = &'a Layout>,
) -> Result<()> {
    if one.eq(other) {
        Ok(())
    } else {
        Err(Error::DifferentArchitecture { what: "layers' shapes" })
    }
}

pub(crate) fn check_same_activations<'a, T: Float>(
    activations: impl Iterator<Item = &'a crate::activation::AnyActivation>,
    network: &'a Network<T>,
) -> Result<()> {
    let same = activations.eq(network.layers.iter().map(Layer::activation));
    if same { Ok(()) } else { Err(Error::DifferentArchitecture { what: "activations" }) }
}

/// One line for each layer, after a summary.
impl<T: Float> fmt::Display for Network<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scaled = |scaling: &Option<_>| if scaling.is_some() { "scaled " } else { "" };
        write!(f, "{} {}inputs, ", self.inputs(), scaled(&self.input_scaling))?;
        write!(f, "{} {}outputs, ", self.outputs(), scaled(&self.output_scaling))?;
        write!(f, "{} parameters", self.parameter_count())?;
        self.layers
            .iter()
            .enumerate()
            .try_for_each(|(index, layer)| write!(f, "\n  layer {index}: {layer}"))
    }
}
