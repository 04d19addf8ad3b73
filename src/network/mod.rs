//! Parameters and shapes, valid by construction. Passes over them are in `pass`.

mod architecture;
mod builder;
mod compare;
mod flat;
mod gradients;
mod init;
mod layer;
mod scaling;

use alloc::{sync::Arc, vec::Vec};
use core::fmt;

use nalgebra::{DVector, Dim, Matrix, RawStorage};

pub(crate) use architecture::{Architecture, End, Layouts};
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
use crate::float::{Float, compiled};
use crate::kernel::chain::{Links, Scales};
use crate::kernel::tensor::Tensor;
use crate::kernel::view::View;
use crate::op::{Owner, Parameters, Program, Purpose};

/// A chain of dense layers, with optional scaling of its inputs and outputs.
///
/// A network is a plain value. It has no training mode, so it can be cloned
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
#[derive(Clone)]
pub struct Network<T: Float = f32> {
    layers: Vec<Layer<T>>,
    input_scaling: Option<Scaling<T>>,
    output_scaling: Option<Scaling<T>>,
    architecture: Arc<Architecture>,
    /// Counts the changes to the values, so that a pass can tell that its tape is out of date.
    revision: u64,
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
        Ok(Self::assemble(layers, None, None))
    }

    fn assemble(
        layers: Vec<Layer<T>>,
        input_scaling: Option<Scaling<T>>,
        output_scaling: Option<Scaling<T>>,
    ) -> Self {
        let architecture =
            architecture_of(&layers, [input_scaling.is_some(), output_scaling.is_some()]);
        Self { layers, input_scaling, output_scaling, architecture, revision: 0 }
    }

    fn set_scaling(&mut self, owner: Owner, scaling: Option<Scaling<T>>) {
        *if owner == Owner::InputScaling {
            &mut self.input_scaling
        } else {
            &mut self.output_scaling
        } = scaling;
        self.architecture =
            architecture_of(&self.layers, self.scales().map(|scale| scale.is_some()));
        self.revision += 1;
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
        self.layers_mut()[layer].set_weights(weights)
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
        self.layers_mut()[layer].set_bias(bias)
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
        self.set_scaling(Owner::InputScaling, scaling);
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
        self.set_scaling(Owner::OutputScaling, scaling);
        Ok(())
    }

    /// The number of weights, biases, gains and shifts.
    pub fn parameter_count(&self) -> usize {
        self.layouts().count()
    }

    /// A copy of all parameters: for each layer its weights column by column, then its bias, then
    /// its normalisation's gain and shift.
    pub fn parameters(&self) -> DVector<T> {
        compiled!(|network: &Network<T>| -> DVector<T> {
            flatten(network.parameter_count(), network.tensors())
        })(self)
    }

    /// Replaces all parameters, given in the order of [`parameters`](Self::parameters).
    ///
    /// # Errors
    /// The count is wrong or a value is not finite. The network is then unchanged.
    pub fn set_parameters(&mut self, parameters: &[T]) -> Result<()> {
        compiled!(|network: &mut Network<T>, flat: &[T]| -> Result<()> {
            unflatten(
                "the parameter vector",
                network.parameter_count(),
                flat,
                network.tensors_mut(),
            )
        })(self, parameters)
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
        for (own, other) in self.tensors_mut().zip(source.tensors()) {
            T::kernel().interpolate(own.values_mut(), other.values(), rate);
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
        let [inputs, outputs] = [&self.input_scaling, &self.output_scaling]
            .map(|scaling| scaling.as_ref().map(Scaling::cast).transpose());
        Ok(Network::assemble(layers, inputs?, outputs?))
    }

    pub(crate) fn last_layer(&self) -> &Layer<T> {
        &self.layers[self.layers.len() - 1]
    }

    #[inline]
    pub(crate) fn architecture(&self) -> &Arc<Architecture> {
        &self.architecture
    }

    #[inline]
    pub(crate) fn program(&self, end: End, purpose: Purpose) -> &Arc<Program> {
        self.architecture.program(end, purpose)
    }

    #[inline]
    pub(crate) fn layouts(&self) -> &Layouts {
        &self.architecture.layouts
    }

    /// The same for two calls only if they are on one network, whose values have not changed between.
    #[inline]
    pub(crate) fn version(&self) -> (usize, u64) {
        (self.layers.as_ptr().addr(), self.revision)
    }

    #[inline]
    fn layers_mut(&mut self) -> &mut [Layer<T>] {
        self.revision += 1;
        &mut self.layers
    }

    /// An operation's tensors.
    #[inline(always)]
    pub(crate) fn tensors_of(&self, Parameters { owner, within, .. }: &Parameters) -> &[Tensor<T>] {
        let of_scaling =
            |scaling| Option::map_or(scaling, &[][..], |scaling| Scaling::<T>::vectors(scaling));
        match *owner {
            Owner::Layer(layer) => &self.layers[layer].tensors()[within.clone()],
            Owner::InputScaling => of_scaling(self.input_scaling()),
            Owner::OutputScaling => of_scaling(self.output_scaling()),
            Owner::None => &[],
        }
    }

    /// The tensors that training changes, in the order of their numbers.
    pub(crate) fn tensors(&self) -> impl Iterator<Item = &Tensor<T>> {
        self.layers.iter().flat_map(Layer::tensors)
    }

    /// The values must stay finite.
    #[inline]
    pub(crate) fn tensors_mut(&mut self) -> impl Iterator<Item = &mut Tensor<T>> {
        self.layers_mut().iter_mut().flat_map(Layer::tensors_mut)
    }

    pub(crate) fn tensor(&self, number: usize) -> &Tensor<T> {
        let place = self.layouts().places()[number];
        &self.layers[place.owner].tensors()[place.within]
    }

    pub(crate) fn tensor_mut(&mut self, number: usize) -> &mut Tensor<T> {
        let place = self.layouts().places()[number];
        &mut self.layers_mut()[place.owner].tensors_mut()[place.within]
    }

    /// Takes the parameters of a network with the same layouts, without allocating.
    pub(crate) fn copy_parameters(&mut self, source: &Self) {
        self.tensors_mut().zip(source.tensors()).for_each(|(own, other)| own.copy_from(other));
    }

    /// Takes the parameters and scaling of a network that predicts in the same way, without allocating.
    pub(crate) fn copy_values(&mut self, source: &Self) -> Result<()> {
        self.check_same_architecture(source)?;
        if self.scales().map(|scale| scale.is_some())
            != source.scales().map(|scale| scale.is_some())
        {
            return Err(Error::DifferentArchitecture { what: "scaling" });
        }
        if self.layers.iter().zip(&source.layers).any(|(own, new)| {
            own.layer_norm().map(|norm| norm.epsilon) != new.layer_norm().map(|norm| norm.epsilon)
        }) {
            return Err(Error::DifferentArchitecture { what: "normalisations" });
        }
        let own = self.input_scaling.iter_mut().chain(&mut self.output_scaling);
        own.zip(source.input_scaling.iter().chain(&source.output_scaling))
            .for_each(|(own, new)| own.copy_from(new));
        self.copy_parameters(source);
        Ok(())
    }

    pub(crate) fn has_dropout(&self) -> bool {
        self.layers.iter().any(|layer| layer.dropout() > 0.0)
    }

    /// Checks that every activation has a second derivative.
    pub(crate) fn check_second_derivatives(&self) -> Result<()> {
        let lacking = self.layers.iter().position(|layer| !layer.activation().has_derivative(2));
        lacking.map_or(Ok(()), |layer| {
            Err(Error::NoSecondDerivative {
                layer,
                what: self.layers[layer].activation().name().into(),
            })
        })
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
        self.layouts().check_same(other.layouts())?;
        let is_same = self
            .layers
            .iter()
            .map(Layer::activation)
            .eq(other.layers.iter().map(Layer::activation));
        if is_same { Ok(()) } else { Err(Error::DifferentArchitecture { what: "activations" }) }
    }
}

impl<T: Float> Links<T> for Network<T> {
    type Link = Layer<T>;

    #[inline(always)]
    fn links(&self) -> &[Layer<T>] {
        &self.layers
    }

    #[inline(always)]
    fn scales(&self) -> Scales<'_, T> {
        [self.input_scaling().map(Scaling::vectors), self.output_scaling().map(Scaling::vectors)]
    }
}

fn architecture_of<T: Float>(layers: &[Layer<T>], scaled: [bool; 2]) -> Arc<Architecture> {
    compiled!(|layers: &[Layer<T>], scaled: [bool; 2]| -> Arc<Architecture> {
        Arc::new(Architecture::new(layers, scaled))
    })(layers, scaled)
}

impl<T: Float> fmt::Debug for Network<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Network");
        fields.field("layers", &self.layers).field("input_scaling", &self.input_scaling);
        fields.field("output_scaling", &self.output_scaling).finish()
    }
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
