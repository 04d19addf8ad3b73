//! The derivative of a loss by every parameter and input.

use alloc::vec::Vec;
use core::fmt;

use nalgebra::{DMatrix, DMatrixView, DVector, DVectorView, Dyn};

use super::Network;
use super::flat::{flatten, unflatten};
use super::layouts::Layouts;
use super::parts::tables;
use super::support::Support;
use crate::error::{Allowed, Result};
use crate::float::Float;
use crate::kernel::tensor::{Role, Tensor};

/// The gradient of a loss, from [`Network::backward`].
///
/// ```
/// use perceptra::prelude::*;
///
/// // y = 3x, so at x = 2 with target 5 the loss is (6 - 5)² and its slope by y is 2.
/// let network = Network::new([Layer::new(dmatrix![3.0], dvector![0.0], Identity)?])?;
/// let (loss, gradients) = network.backward(&[2.0], &[5.0], &SumSquaredResiduals)?;
/// assert_eq!(loss, 1.0);
/// assert_eq!(gradients.layers()[0].weights(), dmatrix![4.0]);
/// assert_eq!(gradients.inputs(), &dmatrix![6.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Gradients<T: Float = f32> {
    layers: Vec<LayerGradients<T>>,
    pub(super) extras: Vec<Tensor<T>>,
    inputs: DMatrix<T>,
    layouts: Layouts,
    support: Support,
    /// Whether nothing has been written yet.
    is_blank: bool,
}

/// The gradient by one layer's parameters, each part shaped like the layer's own.
#[derive(Clone)]
pub struct LayerGradients<T: Float = f32>(pub(super) Vec<Tensor<T>>);

impl<T: Float> LayerGradients<T> {
    /// By the weights, outputs by inputs.
    pub fn weights(&self) -> DMatrixView<'_, T, Dyn, Dyn> {
        self.0[0].matrix()
    }

    /// By the bias, if the layer has one.
    pub fn bias(&self) -> Option<DVectorView<'_, T>> {
        Tensor::find(&self.0, Role::Bias).map(Tensor::vector)
    }

    /// By the normalisation's gain, if the layer has one.
    pub fn gain(&self) -> Option<DVectorView<'_, T>> {
        Tensor::find(&self.0, Role::Gain).map(Tensor::vector)
    }

    /// By the normalisation's shift, if the layer has one.
    pub fn shift(&self) -> Option<DVectorView<'_, T>> {
        Tensor::find(&self.0, Role::Shift).map(Tensor::vector)
    }
}

impl<T: Float> fmt::Debug for LayerGradients<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().flat_map(Tensor::flat)).finish()
    }
}

impl<T: Float> fmt::Debug for Gradients<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gradients")
            .field("layers", &self.layers)
            .field("inputs", &self.inputs)
            .finish()
    }
}

impl<T: Float> Gradients<T> {
    /// Zeros shaped like the parameters of `network`, to [`accumulate`](Self::accumulate) into.
    pub fn zeros(network: &Network<T>) -> Self {
        let zeros = |tensors: &[Tensor<T>]| {
            tensors.iter().map(|tensor| Tensor::zeros(*tensor.layout())).collect()
        };
        let layers =
            network.layers().iter().map(|layer| LayerGradients(zeros(layer.tensors()))).collect();
        Self {
            layers,
            extras: zeros(&network.extras),
            inputs: DMatrix::zeros(network.inputs(), 0),
            layouts: network.layouts().clone(),
            support: Support::default(),
            is_blank: true,
        }
    }

    /// By each layer's parameters, first to last.
    pub fn layers(&self) -> &[LayerGradients<T>] {
        &self.layers
    }

    /// By the table of each embedding, with a column for each index.
    pub fn embeddings(&self) -> impl Iterator<Item = DMatrixView<'_, T, Dyn, Dyn>> {
        tables(&self.extras)
    }

    /// By the inputs, in the caller's units, with a column for each sample.
    pub fn inputs(&self) -> &DMatrix<T> {
        &self.inputs
    }

    /// A copy of the gradient by all parameters, in the order of [`Network::parameters`].
    pub fn parameters(&self) -> DVector<T> {
        flatten(self.layouts.count(), self.tensors())
    }

    /// Replaces the gradient by all parameters, given in the order of [`Network::parameters`].
    ///
    /// # Errors
    /// The count is wrong or a value is not finite. Nothing is then changed.
    pub fn set_parameters(&mut self, gradient: &[T]) -> Result<()> {
        unflatten("the gradient vector", self.layouts.count(), gradient, self.tensors_mut())
    }

    /// Adds `weight` times the gradient by the parameters in `other`. To average `n` equal
    /// batches, give each the weight `1 / n`. The gradient by the inputs is left alone.
    ///
    /// # Errors
    /// `other` is for a network of another shape, or `weight` is not finite.
    pub fn accumulate(&mut self, other: &Self, weight: f64) -> Result<()> {
        Allowed::Finite.check("a gradient's weight", T::of(weight).as_double())?;
        self.layouts.check_same(&other.layouts)?;
        if core::mem::take(&mut self.is_blank) {
            self.support.clone_from(&other.support);
        }
        self.support.unite(&other.support);
        for (number, own) in stored(&mut self.layers, &mut self.extras).enumerate() {
            let (layout, own) = own.split_mut();
            for span in other.support.spans::<T>(number, layout) {
                T::kernel().blend(
                    &mut own[span.clone()],
                    T::ONE,
                    &other.tensor(number).values()[span],
                    T::of(weight),
                );
            }
        }
        Ok(())
    }

    /// The Euclidean norm of the gradient by all parameters.
    pub fn norm(&self) -> f64 {
        let in_units_of = |unit: f64| {
            let squares = self.runs().map(|values| T::kernel().sum_of_squares(values, T::of(unit)));
            nalgebra::ComplexField::sqrt(squares.sum::<f64>()) * unit
        };
        // Squares that overflow or vanish are summed again in other units.
        match in_units_of(1.0) {
            norm if !norm.is_finite() => in_units_of(T::pick(1e25, 1e200)),
            norm if norm < T::pick(1e-15, 1e-140) => in_units_of(T::pick(1e-30, 1e-250)),
            norm => norm,
        }
    }

    /// The stored values that may be other than zero.
    pub(crate) fn runs(&self) -> impl Iterator<Item = &[T]> {
        let tensors = self.tensors().enumerate();
        tensors.flat_map(|(number, tensor)| {
            self.support.spans::<T>(number, tensor.layout()).map(|span| &tensor.values()[span])
        })
    }

    /// The columns of a tensor that have a gradient, unless all do.
    #[inline]
    pub(crate) fn columns(&self, number: usize) -> Option<&[u32]> {
        self.support.columns(number)
    }

    /// The tensors, ready to be written. `plan` tells of each whether it will be, and then in which
    /// columns, unless in all.
    #[inline]
    pub(crate) fn overwrite<'a>(
        &mut self,
        plan: impl Fn(usize) -> Option<Option<&'a Vec<u32>>>,
    ) -> impl Iterator<Item = &mut Tensor<T>> {
        for (number, tensor) in stored(&mut self.layers, &mut self.extras).enumerate() {
            let Some(columns) = plan(number) else { continue };
            if columns.is_some() && !self.is_blank {
                let (layout, values) = tensor.split_mut();
                self.support.spans::<T>(number, layout).for_each(|span| values[span].fill(T::ZERO));
            }
            self.support.set(number, columns);
        }
        self.is_blank = false;
        stored(&mut self.layers, &mut self.extras)
    }

    /// Takes the gradient by the parameters from `other`, which has the same layouts.
    pub(crate) fn copy_parameters(&mut self, other: &Self) {
        let own = self.overwrite(|number| Some(other.support.list(number)));
        for (number, own) in own.enumerate() {
            let (layout, own) = own.split_mut();
            other.support.spans::<T>(number, layout).for_each(|span| {
                own[span.clone()].copy_from_slice(&other.tensor(number).values()[span])
            });
        }
    }

    pub(crate) fn inputs_mut(&mut self) -> &mut DMatrix<T> {
        &mut self.inputs
    }

    #[inline]
    pub(crate) fn layouts(&self) -> &Layouts {
        &self.layouts
    }

    #[inline]
    pub(crate) fn tensor(&self, number: usize) -> &Tensor<T> {
        let place = &self.layouts.places()[number];
        &self.layers.get(place.owner).map_or(&self.extras, |layer| &layer.0)[place.within]
    }

    pub(crate) fn tensors(&self) -> impl Iterator<Item = &Tensor<T>> {
        self.layers.iter().flat_map(|layer| &layer.0).chain(&self.extras)
    }

    #[inline]
    pub(crate) fn tensors_mut(&mut self) -> impl Iterator<Item = &mut Tensor<T>> {
        self.support.widen_all();
        self.is_blank = false;
        stored(&mut self.layers, &mut self.extras)
    }

    /// The gradients in `slot`, made anew unless they fit `network`.
    pub(crate) fn in_slot<'a>(slot: &'a mut Option<Self>, network: &Network<T>) -> &'a mut Self {
        slot.take_if(|gradients| gradients.layouts.check_same(network.layouts()).is_err());
        slot.get_or_insert_with(|| Self::zeros(network))
    }
}

#[inline]
fn stored<'a, T: Float>(
    layers: &'a mut [LayerGradients<T>],
    extras: &'a mut Vec<Tensor<T>>,
) -> impl Iterator<Item = &'a mut Tensor<T>> {
    layers.iter_mut().map(|layer| &mut layer.0).chain([extras]).flatten()
}
