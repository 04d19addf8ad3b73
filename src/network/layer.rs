//! One dense layer.

use alloc::{vec, vec::Vec};
use core::fmt;

use fearless_simd::Simd;
use nalgebra::{DMatrixView, DVectorView, Dim, Dyn, Matrix, RawStorage, Vector};

use super::flat::check_finite_matrix;
use crate::activation::AnyActivation;
use crate::data::{check_view, checked_len};
use crate::error::{Allowed, Error, Result, check_length, check_shape};
use crate::float::{Float, compiled};
use crate::kernel::chain::Link;
use crate::kernel::panel::PanelMut;
use crate::kernel::tensor::{Layout, Role, Tensor};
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
    /// The weights, any bias, and any gain and shift.
    tensors: Vec<Tensor<T>>,
    epsilon: f64,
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
        let vectors = [
            self.vector(Role::Gain, "the gain", &gain)?,
            self.vector(Role::Shift, "the shift", &shift)?,
        ];
        self.tensors.retain(|tensor| matches!(tensor.layout().role, Role::Weights | Role::Bias));
        self.tensors.extend(vectors);
        Ok(Self { epsilon, ..self })
    }

    /// Zeroes the share `rate` of the activations in each training step, and scales up the rest.
    /// Only a [`Trainer`](crate::Trainer) and [`Pass::forward_with_dropout`](crate::Pass::forward_with_dropout) apply it.
    ///
    /// # Errors
    /// `rate` is not at least 0 and below 1.
    pub fn with_dropout(self, rate: f64) -> Result<Self> {
        Allowed::BelowOne.check("the dropout rate", rate)?;
        Ok(Self { dropout: rate, ..self })
    }

    /// The number of values that the layer takes.
    pub fn inputs(&self) -> usize {
        self.tensors[0].layout().columns
    }

    /// The number of neurons.
    pub fn outputs(&self) -> usize {
        self.tensors[0].layout().rows
    }

    /// The weights, outputs by inputs.
    pub fn weights(&self) -> DMatrixView<'_, T, Dyn, Dyn> {
        self.tensors[0].matrix()
    }

    /// The bias, if the layer has one.
    pub fn bias(&self) -> Option<DVectorView<'_, T>> {
        Tensor::find(&self.tensors, Role::Bias).map(Tensor::vector)
    }

    /// The normalisation, if the layer has one.
    pub fn layer_norm(&self) -> Option<LayerNorm<'_, T>> {
        let [gain, shift] = [Role::Gain, Role::Shift]
            .map(|role| Tensor::find(&self.tensors, role).map(Tensor::vector));
        Some(LayerNorm { gain: gain?, shift: shift?, epsilon: self.epsilon })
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
        compiled!(|own: &mut Tensor<T>, new: View<'_, T>| -> () { own.set(new) })(
            &mut self.tensors[0],
            View::of_matrix(&weights),
        );
        Ok(())
    }

    /// Replaces the bias.
    ///
    /// # Errors
    /// The layer has no bias, or the new one has another length or is not finite. The layer is
    /// then unchanged.
    pub fn set_bias<R: Dim>(&mut self, bias: Vector<T, R, impl RawStorage<T, R>>) -> Result<()> {
        self.bias().ok_or(Error::NoSuchPart { part: "bias" })?;
        self.check_vector("the bias", &bias)?;
        self.tensors[1].set(View::of_matrix(&bias));
        Ok(())
    }

    fn check_vector<R: Dim>(
        &self,
        what: &'static str,
        values: &Vector<T, R, impl RawStorage<T, R>>,
    ) -> Result<()> {
        check_length(what, self.outputs(), values.len())?;
        check_finite_matrix(what, View::of_matrix(values))
    }

    fn vector<R: Dim>(
        &self,
        role: Role,
        what: &'static str,
        values: &Vector<T, R, impl RawStorage<T, R>>,
    ) -> Result<Tensor<T>> {
        self.check_vector(what, values).map(|()| Tensor::of_vector(role, values.iter().copied()))
    }

    pub(crate) fn zeros(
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
        let mut tensors = vec![Tensor::zeros(Layout::new::<T>(Role::Weights, outputs, inputs))];
        tensors.extend(has_bias.then(|| Tensor::zeros(Layout::new::<T>(Role::Bias, outputs, 1))));
        Ok(Self { tensors, epsilon: 0.0, activation, dropout: 0.0 })
    }

    pub(super) fn cast<U: Float>(&self) -> Result<Layer<U>> {
        if self.layer_norm().is_some() {
            Allowed::Positive
                .check("a normalisation's epsilon", U::of(self.epsilon).as_double())?;
        }
        let name = |tensor: &Tensor<T>| match tensor.layout().role {
            Role::Weights => "the weights",
            Role::Bias => "the bias",
            _ => "a normalisation's parameters",
        };
        let tensors =
            self.tensors.iter().map(|tensor| tensor.cast(name(tensor))).collect::<Result<_>>()?;
        Ok(Layer {
            tensors,
            epsilon: self.epsilon,
            activation: self.activation.clone(),
            dropout: self.dropout,
        })
    }

    #[inline]
    pub(crate) fn tensors(&self) -> &[Tensor<T>] {
        &self.tensors
    }

    /// The values must stay finite.
    #[inline]
    pub(crate) fn tensors_mut(&mut self) -> &mut [Tensor<T>] {
        &mut self.tensors
    }
}

/// For a layer without normalisation.
impl<T: Float> Link<T> for Layer<T> {
    #[inline(always)]
    fn weights(&self) -> &Tensor<T> {
        &self.tensors[0]
    }

    #[inline(always)]
    fn bias(&self) -> Option<&Tensor<T>> {
        self.tensors.get(1)
    }

    #[inline(always)]
    fn is_relu(&self) -> bool {
        self.activation.is_relu()
    }

    #[inline(always)]
    fn is_identity(&self) -> bool {
        self.activation.is_identity()
    }

    #[inline(always)]
    fn activate<S: Simd>(&self, simd: S, sums: &mut PanelMut<'_, T>) {
        self.activation.apply(simd, 0, sums, None);
    }
}

/// The shape and the parts, such as `64 -> 128, layer norm, relu, dropout 0.1`.
impl<T: Float> fmt::Display for Layer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bias = if self.bias().is_some() { "" } else { ", no bias" };
        let norm = if self.layer_norm().is_some() { ", layer norm" } else { "" };
        write!(f, "{} -> {}{bias}{norm}, {}", self.inputs(), self.outputs(), self.activation)?;
        if self.dropout > 0.0 { write!(f, ", dropout {}", self.dropout) } else { Ok(()) }
    }
}

impl<T: Float> fmt::Debug for Layer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Layer({self}) ")?;
        f.debug_list().entries(self.tensors.iter().flat_map(Tensor::flat)).finish()
    }
}
