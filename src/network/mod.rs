//! Parameters and shapes, valid by construction. Passes over them are in `pass`.

mod architecture;
mod blueprint;
mod builder;
mod cast;
mod checks;
mod compare;
mod display;
mod draft;
mod flat;
mod gradients;
mod init;
mod layer;
mod layouts;
mod lowering;
mod parts;
mod scaling;
mod support;
mod wiring;

use alloc::{sync::Arc, vec::Vec};

use nalgebra::{DVector, Dim, Matrix, RawStorage};

pub(crate) use architecture::{Architecture, End};
pub use builder::NetworkBuilder;
pub(crate) use draft::Draft;
#[cfg(feature = "files")]
pub(crate) use flat::check_finite_matrix;
use flat::{flatten, unflatten};
pub use gradients::{Gradients, LayerGradients};
pub use init::Init;
pub use layer::{Layer, LayerNorm};
pub(crate) use layouts::Layouts;
pub(crate) use lowering::Ending;
pub use scaling::Scaling;
pub(crate) use wiring::{Part, Span, Wiring};

use crate::error::{Allowed, Error, Result, check_index, check_length};
use crate::float::{Float, compiled};
use crate::kernel::chain::{Links, Scales};
use crate::kernel::tensor::Tensor;
use crate::op::{Op, Owner, Parameters, Program, Purpose};

/// Dense layers in a chain or in a [graph](crate::manual::graphs), with optional scaling of its
/// inputs and outputs.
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
    /// The gains, shifts and tables of the parts that are no layers, in order.
    extras: Vec<Tensor<T>>,
    inner_scalings: Vec<Scaling<T>>,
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
        let mut layers = layers.into_iter().peekable();
        let mut draft = Draft::new(Wiring::new(layers.peek().ok_or(Error::NoLayers)?.inputs()));
        layers.try_fold(0, |value, layer| draft.layer(layer, value))?;
        draft.finish()
    }

    fn assemble(
        Draft { wiring, layers, extras, scalings }: Draft<T>,
        input_scaling: Option<Scaling<T>>,
        output_scaling: Option<Scaling<T>>,
    ) -> Self {
        let architecture = architecture_of(
            wiring,
            &layers,
            &extras,
            [input_scaling.is_some(), output_scaling.is_some()],
        );
        Self {
            layers,
            extras,
            inner_scalings: scalings,
            input_scaling,
            output_scaling,
            architecture,
            revision: 0,
        }
    }

    fn set_scaling(&mut self, owner: Owner, scaling: Option<Scaling<T>>) {
        *if owner == Owner::InputScaling {
            &mut self.input_scaling
        } else {
            &mut self.output_scaling
        } = scaling;
        self.architecture = architecture_of(
            self.wiring().clone(),
            &self.layers,
            &self.extras,
            self.scales().map(|scale| scale.is_some()),
        );
        self.revision += 1;
    }

    /// Starts a network with random weights, for samples of `inputs` values.
    pub fn builder(inputs: usize) -> NetworkBuilder<T> {
        NetworkBuilder::new(Some(inputs), Default::default())
    }

    /// The width of a sample.
    pub fn inputs(&self) -> usize {
        self.architecture.inputs
    }

    /// The width of a result.
    pub fn outputs(&self) -> usize {
        self.wiring().width(self.wiring().output())
    }

    /// The dense layers, in the order in which they were added.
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

    /// The number of weights, biases, gains, shifts and values of embeddings.
    pub fn parameter_count(&self) -> usize {
        self.layouts().count()
    }

    /// A copy of all parameters: for each layer its weights column by column, then its bias, then
    /// its normalisation's gain and shift. The gains, shifts and tables of other parts follow, in order.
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
        if self.inner_scalings != source.inner_scalings
            || self.input_scaling != source.input_scaling
            || self.output_scaling != source.output_scaling
        {
            return Err(Error::DifferentArchitecture { what: "scaling" });
        }
        self.move_towards(source, rate);
        Ok(())
    }

    /// The same for a `source` that is known to have the same layouts.
    pub(crate) fn move_towards(&mut self, source: &Self, rate: f64) {
        for (own, other) in self.tensors_mut().zip(source.tensors()) {
            T::kernel().interpolate(own.values_mut(), other.values(), rate);
        }
    }

    #[inline]
    pub(crate) fn wiring(&self) -> &Wiring {
        &self.architecture.wiring
    }

    #[cfg(feature = "files")]
    pub(crate) fn extras(&self) -> &[Tensor<T>] {
        &self.extras
    }

    pub(crate) fn inner_scalings(&self) -> &[Scaling<T>] {
        &self.inner_scalings
    }

    #[inline]
    pub(crate) fn architecture(&self) -> &Arc<Architecture> {
        &self.architecture
    }

    #[inline]
    pub(crate) fn program(&self, end: End, purpose: Purpose) -> &Arc<Program> {
        self.architecture.program(end, purpose, false)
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
            Owner::Extras => &self.extras[within.clone()],
            Owner::InnerScaling(scaling) => self.inner_scalings[scaling].vectors(),
            Owner::InputScaling => of_scaling(self.input_scaling()),
            Owner::OutputScaling => of_scaling(self.output_scaling()),
            Owner::None => &[],
        }
    }

    /// The tensors that training changes, in the order of their numbers.
    pub(crate) fn tensors(&self) -> impl Iterator<Item = &Tensor<T>> {
        self.layers.iter().flat_map(Layer::tensors).chain(&self.extras)
    }

    /// The values must stay finite.
    #[inline]
    pub(crate) fn tensors_mut(&mut self) -> impl Iterator<Item = &mut Tensor<T>> {
        self.revision += 1;
        self.layers.iter_mut().map(Layer::tensors_mut).chain([&mut self.extras[..]]).flatten()
    }

    pub(crate) fn tensor(&self, number: usize) -> &Tensor<T> {
        let place = self.layouts().places()[number];
        &self.layers.get(place.owner).map_or(&self.extras[..], Layer::tensors)[place.within]
    }

    pub(crate) fn tensor_mut(&mut self, number: usize) -> &mut Tensor<T> {
        let place = self.layouts().places()[number];
        self.revision += 1;
        &mut self.layers.get_mut(place.owner).map_or(&mut self.extras[..], Layer::tensors_mut)
            [place.within]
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
        let own = self
            .input_scaling
            .iter_mut()
            .chain(&mut self.output_scaling)
            .chain(&mut self.inner_scalings);
        own.zip(
            source.input_scaling.iter().chain(&source.output_scaling).chain(&source.inner_scalings),
        )
        .for_each(|(own, new)| own.copy_from(new));
        self.copy_parameters(source);
        Ok(())
    }

    pub(crate) fn has_dropout(&self) -> bool {
        self.architecture
            .graph
            .nodes
            .iter()
            .any(|node| matches!(node.op, Op::Dropout(op) if op.rate > 0.0))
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

fn architecture_of<T: Float>(
    wiring: Wiring,
    layers: &[Layer<T>],
    extras: &[Tensor<T>],
    scaled: [bool; 2],
) -> Arc<Architecture> {
    compiled!(|wiring: Wiring,
               layers: &[Layer<T>],
               extras: &[Tensor<T>],
               scaled: [bool; 2]|
     -> Arc<Architecture> {
        Arc::new(Architecture::new(wiring, layers, extras, scaled))
    })(wiring, layers, extras, scaled)
}
