//! Whether a network suits some samples, a use or another network.

use alloc::sync::Arc;

use super::{Layer, Network};
use crate::activation::AnyActivation;
use crate::data::{check_sample_shape, checked_len};
use crate::error::{Error, Result};
use crate::float::Float;
use crate::kernel::view::View;
use crate::op::{Op, Owner};

impl<T: Float> Network<T> {
    /// Each element-wise activation, with the number of the last layer up to it.
    pub(crate) fn activations(&self) -> impl Iterator<Item = (usize, &AnyActivation)> {
        let mut layer = 0;
        self.architecture.graph.nodes.iter().filter_map(move |node| {
            if let (Op::Dense(_), Owner::Layer(index)) = (&node.op, node.parameters.owner) {
                layer = index;
            }
            if let Op::Activate(op) = &node.op { Some((layer, &op.activation)) } else { None }
        })
    }

    /// Checks that every activation has a second derivative.
    pub(crate) fn check_second_derivatives(&self) -> Result<()> {
        match self.activations().find(|(_, activation)| !activation.has_derivative(2)) {
            Some((layer, own)) => Err(Error::NoSecondDerivative { layer, what: own.name().into() }),
            None => Ok(()),
        }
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
        check_sample_shape(samples, self.inputs())?;
        self.check_indices_of(samples)
    }

    /// The same, for a pass that keeps each layer's values for all the samples.
    pub(crate) fn check_kept_samples(&self, samples: View<'_, T>) -> Result<()> {
        self.check_samples(samples)?;
        let widths = self.wiring().parts.iter().map(|wired| wired.width).sum();
        checked_len("values in one pass", widths, samples.columns()).map(drop)
    }

    pub(super) fn check_same_architecture(&self, other: &Self) -> Result<()> {
        if Arc::ptr_eq(&self.architecture, &other.architecture) {
            return Ok(());
        }
        self.layouts().check_same(other.layouts())?;
        if self.wiring() != other.wiring() {
            return Err(Error::DifferentArchitecture { what: "parts or names" });
        }
        let is_same = self
            .layers
            .iter()
            .map(Layer::activation)
            .eq(other.layers.iter().map(Layer::activation));
        if is_same { Ok(()) } else { Err(Error::DifferentArchitecture { what: "activations" }) }
    }
}
