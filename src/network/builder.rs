//! Networks from a list of widths.

use alloc::vec::Vec;
use core::marker::PhantomData;

use nalgebra::DVector;
use rand::{Rng, RngExt, SeedableRng, rngs::StdRng};

use super::init::Position;
use super::{Init, Layer, Network};
use crate::activation::AnyActivation;
use crate::error::{Result, check_size};
use crate::float::{Float, compiled};
use crate::kernel::view::View;

/// Far above any network that trains on a CPU, and below what a mistyped width asks for.
const MAX_WEIGHTS: u64 = 1 << 28;

/// PyTorch's default.
const NORM_EPSILON: f64 = 1e-5;

#[derive(Clone, Copy, Debug, Default)]
struct Options {
    init: Option<Init>,
    without_bias: bool,
    layer_norm: bool,
    dropout: Option<f64>,
}

/// Describes a network with random weights, from [`Network::builder`].
///
/// Each option applies to the layer added just before it. Given before the first layer,
/// [`init`](Self::init) and [`without_bias`](Self::without_bias) apply to all layers, and
/// [`layer_norm`](Self::layer_norm) and [`dropout`](Self::dropout) to all but the last.
///
/// ```
/// use perceptra::prelude::*;
///
/// let network = Network::<f32>::builder(64)
///     .layer(128, Relu)
///     .dropout(0.1)
///     .layer(10, Softmax)
///     .build(&mut StdRng::seed_from_u64(7))?;
/// assert_eq!(network.parameter_count(), 65 * 128 + 129 * 10);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct NetworkBuilder<T> {
    inputs: usize,
    shared: Options,
    layers: Vec<(usize, AnyActivation, Options)>,
    precision: PhantomData<T>,
}

impl<T: Float> NetworkBuilder<T> {
    pub(super) fn new(inputs: usize) -> Self {
        Self { inputs, shared: Options::default(), layers: Vec::new(), precision: PhantomData }
    }

    /// Adds a layer of `outputs` neurons.
    pub fn layer(mut self, outputs: usize, activation: impl Into<AnyActivation>) -> Self {
        let options = Options { layer_norm: false, dropout: None, ..self.shared };
        self.layers.push((outputs, activation.into(), options));
        self
    }

    /// Chooses how the weights are drawn.
    pub fn init(mut self, init: Init) -> Self {
        self.options().init = Some(init);
        self
    }

    /// Leaves out the bias.
    pub fn without_bias(mut self) -> Self {
        self.options().without_bias = true;
        self
    }

    /// Adds a [`LayerNorm`](super::LayerNorm) with gain 1, shift 0 and epsilon 1e-5.
    pub fn layer_norm(mut self) -> Self {
        self.options().layer_norm = true;
        self
    }

    /// Adds [dropout](Layer::with_dropout).
    pub fn dropout(mut self, rate: f64) -> Self {
        self.options().dropout = Some(rate);
        self
    }

    fn options(&mut self) -> &mut Options {
        self.layers.last_mut().map_or(&mut self.shared, |(_, _, options)| options)
    }

    /// Draws the weights from `rng`.
    ///
    /// # Errors
    /// A width is zero, there are more than 2²⁸ weights, an option is out of range, or
    /// [`Network::new`] refuses the layers.
    pub fn build(&self, rng: &mut (impl Rng + ?Sized)) -> Result<Network<T>> {
        // The caller's generator only gives a seed, since a debug build compiles it unoptimised.
        compiled!(|builder: &NetworkBuilder<T>, seed: [u8; 32]| -> Result<Network<T>> {
            builder.draw(&mut StdRng::from_seed(seed))
        })(self, rng.random())
    }

    fn draw(&self, rng: &mut StdRng) -> Result<Network<T>> {
        let fan_ins =
            || core::iter::once(self.inputs).chain(self.layers.iter().map(|layer| layer.0));
        let sizes = fan_ins()
            .zip(&self.layers)
            .map(|(inputs, layer)| (inputs as u64).saturating_mul(layer.0 as u64));
        check_size("weights", sizes.fold(0, u64::saturating_add), MAX_WEIGHTS)?;
        let mut layers = Vec::with_capacity(self.layers.len());
        for (index, (inputs, &(outputs, ref activation, options))) in
            fan_ins().zip(&self.layers).enumerate()
        {
            let before = index.checked_sub(1).map(|before| &self.layers[before].1);
            let place = Position { activation, before, is_last: index + 1 == self.layers.len() };
            let shared = if place.is_last { Options::default() } else { self.shared };
            let mut layer =
                Layer::zeros(inputs, outputs, !options.without_bias, activation.clone())?;
            let init = options.init.unwrap_or(Init::suited_to(place));
            let weights = init.draw((outputs, inputs), place, rng)?;
            layer.tensors_mut()[0].set(View::of_matrix(&weights));
            layer.tensors()[0].check_finite("the weights")?;
            if options.layer_norm || shared.layer_norm {
                layer = layer.with_layer_norm(
                    DVector::repeat(outputs, T::ONE),
                    DVector::zeros(outputs),
                    NORM_EPSILON,
                )?;
            }
            layers.push(layer.with_dropout(options.dropout.or(shared.dropout).unwrap_or(0.0))?);
        }
        Network::new(layers)
    }
}
