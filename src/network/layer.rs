//! One dense layer.

use core::fmt;

use nalgebra::{DMatrixView, DVectorView, Dim, Dyn, Matrix, RawStorage, Vector};

use super::flat::check_finite_matrix;
use crate::activation::AnyActivation;
use crate::data::{check_view, checked_len};
use crate::error::{Allowed, Error, Result, check_length, check_shape};
use crate::float::Float;
use crate::kernel::buffer::Arena;
use crate::kernel::parameters::{Layout, Parameters, Part};
use crate::kernel::stage::Stage;
use crate::kernel::view::View;

/// `y = f(W x + b)`, where `W` has a row for each output and a column for each input.
///
/// In full, a layer applies the affine map, an optional [normalisation](Self::with_layer_norm),
/// the activation and, in training only, [dropout](Self::with_dropout). Its parameters are always finite.
///
/// ```
/// use perceptra::prelude::*;
///
/// let layer = Layer::new(dmatrix![1.0, 2.0, 3.0; 4.0, 5.0, 6.0], dvector![0.0, 0.5], Relu)?;
/// assert_eq!((layer.inputs(), layer.outputs()), (3, 2));
/// assert_eq!(layer.weights()[(1, 0)], 4.0); // into output 1, from input 0
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Layer<T: Float = f32> {
    stage: Stage<T>,
    activation: AnyActivation,
    dropout: f64,
}

/// A layer's normalisation: `gain * (z - mean) / sqrt(variance + epsilon) + shift`, where the mean
/// and the variance are those of one sample's sums.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LayerNorm<'a, T: Float> {
    /// One for each output.
    pub gain: DVectorView<'a, T>,
    /// One for each output.
    pub shift: DVectorView<'a, T>,
    /// Keeps the divisor away from zero.
    pub epsilon: f64,
}

impl<T: Float> Layer<T> {
    /// A layer from its weights (outputs by inputs) and a bias for each output.
    ///
    /// # Errors
    /// A width is zero, the bias has the wrong length, or a value or a parameter of the
    /// activation is not finite.
    pub fn new<R: Dim, C: Dim, B: Dim>(
        weights: Matrix<T, R, C, impl RawStorage<T, R, C>>,
        bias: Vector<T, B, impl RawStorage<T, B>>,
        activation: impl Into<AnyActivation>,
    ) -> Result<Self> {
        check_view(View::of_matrix(&weights))?;
        let mut layer = Self::zeros(weights.ncols(), weights.nrows(), true, activation.into())?;
        layer.set_weights(weights)?;
        layer.set_bias(bias)?;
        Ok(layer)
    }

    /// A layer that has no bias, and does not gain one in training.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn without_bias<R: Dim, C: Dim>(
        weights: Matrix<T, R, C, impl RawStorage<T, R, C>>,
        activation: impl Into<AnyActivation>,
    ) -> Result<Self> {
        check_view(View::of_matrix(&weights))?;
        let mut layer = Self::zeros(weights.ncols(), weights.nrows(), false, activation.into())?;
        layer.set_weights(weights)?;
        Ok(layer)
    }

    /// Normalises each sample's sums before the activation. See [`LayerNorm`].
    ///
    /// # Errors
    /// `gain` or `shift` has the wrong length or is not finite, or `epsilon` is not positive.
    pub fn with_layer_norm<G: Dim, H: Dim>(
        mut self,
        gain: Vector<T, G, impl RawStorage<T, G>>,
        shift: Vector<T, H, impl RawStorage<T, H>>,
        epsilon: f64,
    ) -> Result<Self> {
        Allowed::Positive.check("a normalisation's epsilon", T::of(epsilon).as_double())?;
        let mut layout = *self.layout();
        layout.has_norm = true;
        let mut parameters = Parameters::zeros(layout);
        let old = self.parameters().values();
        parameters.values_mut()[..old.len()].copy_from_slice(old);
        (self.stage.parameters, self.stage.epsilon) = (parameters, epsilon);
        self.set_part(Part::Gain, "the gain", &gain)?;
        self.set_part(Part::Shift, "the shift", &shift)?;
        Ok(self)
    }

    /// Zeroes the share `rate` of the activations in each training step, and scales up the rest.
    /// Only a [`Trainer`](crate::Trainer) applies it.
    ///
    /// # Errors
    /// `rate` is not at least 0 and below 1.
    pub fn with_dropout(self, rate: f64) -> Result<Self> {
        Allowed::BelowOne.check("the dropout rate", rate)?;
        Ok(Self { dropout: rate, ..self })
    }

    /// The number of values that the layer takes.
    pub fn inputs(&self) -> usize {
        self.layout().inputs
    }

    /// The number of neurons.
    pub fn outputs(&self) -> usize {
        self.layout().outputs
    }

    /// The weights, outputs by inputs.
    pub fn weights(&self) -> DMatrixView<'_, T, Dyn, Dyn> {
        self.parameters().weights()
    }

    /// The bias, if the layer has one.
    pub fn bias(&self) -> Option<DVectorView<'_, T>> {
        self.parameters().part(Part::Bias)
    }

    /// The normalisation, if the layer has one.
    pub fn layer_norm(&self) -> Option<LayerNorm<'_, T>> {
        let (gain, shift) =
            (self.parameters().part(Part::Gain)?, self.parameters().part(Part::Shift)?);
        Some(LayerNorm { gain, shift, epsilon: self.stage.epsilon })
    }

    /// The activation.
    pub fn activation(&self) -> &AnyActivation {
        &self.activation
    }

    /// The dropout rate, or 0.
    pub fn dropout(&self) -> f64 {
        self.dropout
    }

    /// Replaces the weights.
    ///
    /// # Errors
    /// They have another shape or are not finite. The layer is then unchanged.
    pub fn set_weights<R: Dim, C: Dim>(
        &mut self,
        weights: Matrix<T, R, C, impl RawStorage<T, R, C>>,
    ) -> Result<()> {
        check_shape("the weight matrix", (self.outputs(), self.inputs()), weights.shape())?;
        check_finite_matrix("the weights", View::of_matrix(&weights))?;
        self.parameters_mut().copy_weights(View::of_matrix(&weights));
        Ok(())
    }

    /// Replaces the bias.
    ///
    /// # Errors
    /// The layer has no bias, or the new one has another length or is not finite. The layer is
    /// then unchanged.
    pub fn set_bias<R: Dim>(&mut self, bias: Vector<T, R, impl RawStorage<T, R>>) -> Result<()> {
        if !self.layout().has_bias {
            return Err(Error::NoSuchPart { part: "bias" });
        }
        self.set_part(Part::Bias, "the bias", &bias)
    }

    fn set_part<R: Dim>(
        &mut self,
        part: Part,
        what: &'static str,
        values: &Vector<T, R, impl RawStorage<T, R>>,
    ) -> Result<()> {
        check_length(what, self.outputs(), values.len())?;
        check_finite_matrix(what, View::of_matrix(values))?;
        self.parameters_mut()
            .part_mut(part)
            .iter_mut()
            .zip(values.iter())
            .for_each(|(own, new)| *own = *new);
        Ok(())
    }

    pub(crate) fn zeros(
        inputs: usize,
        outputs: usize,
        has_bias: bool,
        activation: AnyActivation,
    ) -> Result<Self> {
        Self::zeros_in(&Arena::default(), inputs, outputs, has_bias, activation)
    }

    pub(crate) fn zeros_in(
        arena: &Arena,
        inputs: usize,
        outputs: usize,
        has_bias: bool,
        activation: AnyActivation,
    ) -> Result<Self> {
        if inputs == 0 || outputs == 0 {
            return Err(Error::ZeroWidth { inputs, outputs });
        }
        checked_len("weights in a layer", outputs, inputs)?;
        activation.check()?;
        let parameters =
            Parameters::zeros_in(arena, Layout::new::<T>(inputs, outputs, has_bias, false));
        let stage = Stage { parameters, epsilon: 0.0, response: activation.response().clone() };
        Ok(Self { stage, activation, dropout: 0.0 })
    }

    /// For weights that were written in place.
    pub(crate) fn check_weights(&self) -> Result<()> {
        if T::kernel().all_finite(self.parameters().values()) {
            return Ok(());
        }
        check_finite_matrix("the weights", View::of_matrix(&self.weights()))
    }

    /// Rounds `weights`, which have the layer's shape. After an error the layer must be dropped.
    pub(super) fn convert_weights<S: Float>(&mut self, weights: View<'_, S>) -> Result<()> {
        self.parameters_mut().copy_weights(weights);
        self.check_weights()
    }

    pub(super) fn cast<U: Float>(&self) -> Result<Layer<U>> {
        let convert = |value: T| U::of(value.as_double());
        let &Layout { inputs, outputs, has_bias, .. } = self.layout();
        let mut layer = Layer::zeros(inputs, outputs, has_bias, self.activation.clone())?;
        layer.convert_weights(View::of_matrix(&self.weights()))?;
        if let Some(bias) = self.bias() {
            layer.set_bias(bias.map(convert))?;
        }
        if let Some(LayerNorm { gain, shift, epsilon }) = self.layer_norm() {
            layer = layer.with_layer_norm(gain.map(convert), shift.map(convert), epsilon)?;
        }
        layer.with_dropout(self.dropout)
    }

    #[inline]
    pub(crate) fn stage(&self) -> &Stage<T> {
        &self.stage
    }

    #[inline]
    pub(crate) fn layout(&self) -> &Layout {
        self.stage.parameters.layout()
    }

    #[inline]
    pub(crate) fn parameters(&self) -> &Parameters<T> {
        &self.stage.parameters
    }

    #[inline]
    pub(crate) fn parameters_mut(&mut self) -> &mut Parameters<T> {
        &mut self.stage.parameters
    }
}

/// The shape and the parts, such as `64 -> 128, layer norm, relu, dropout 0.1`.
impl<T: Float> fmt::Display for Layer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bias = if self.layout().has_bias { "" } else { ", no bias" };
        let norm = if self.layout().has_norm { ", layer norm" } else { "" };
        write!(f, "{} -> {}{bias}{norm}, {}", self.inputs(), self.outputs(), self.activation)?;
        if self.dropout > 0.0 { write!(f, ", dropout {}", self.dropout) } else { Ok(()) }
    }
}

impl<T: Float> fmt::Debug for Layer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Layer({self}) ")?;
        f.debug_list().entries(self.parameters().flat()).finish()
    }
}
