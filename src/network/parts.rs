//! What a network has beside its layers: named inputs, heads and embeddings.

use core::ops::Range;

use nalgebra::{DMatrixView, Dim, Dyn, Matrix, RawStorage};

use super::flat::check_finite_matrix;
use super::wiring::Span;
use super::{Network, Scaling};
use crate::error::{Error, Result, check_shape};
use crate::float::Float;
use crate::kernel::tensor::{Role, Tensor};
use crate::kernel::view::View;
use crate::op::Owner;

impl<T: Float> Network<T> {
    /// The name of each [head](super::NetworkBuilder::head), and its place in a sample's outputs.
    pub fn heads(&self) -> impl ExactSizeIterator<Item = (&str, Range<usize>)> {
        list(&self.wiring().heads)
    }

    /// The place of one head in a sample's outputs.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let network = Network::<f32>::builder(3)
    ///     .head("action", |head| head.layer(2, Softmax))
    ///     .head("value", |head| head.layer(1, Identity))
    ///     .build(&mut StdRng::seed_from_u64(7))?;
    /// assert_eq!(network.forward(&[0.0; 3])?[network.head("action")?], [0.5, 0.5]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// No head has this name.
    pub fn head(&self, name: &str) -> Result<Range<usize>> {
        find(&self.wiring().heads, "head", name)
    }

    /// The name of each [named input](super::NetworkBuilder::input), and its place in a sample.
    pub fn named_inputs(&self) -> impl ExactSizeIterator<Item = (&str, Range<usize>)> {
        list(&self.wiring().named_inputs)
    }

    /// The place of one named input in a sample.
    ///
    /// # Errors
    /// No input has this name.
    pub fn input(&self, name: &str) -> Result<Range<usize>> {
        find(&self.wiring().named_inputs, "input", name)
    }

    /// The table of each [embedding](super::NetworkBuilder::embedding), with a column for each index.
    pub fn embeddings(&self) -> impl Iterator<Item = DMatrixView<'_, T, Dyn, Dyn>> {
        tables(&self.extras)
    }

    /// Replaces the table of one embedding.
    ///
    /// # Errors
    /// There is no such embedding, or the table has another shape or is not finite.
    pub fn set_embedding<R: Dim, C: Dim>(
        &mut self,
        embedding: usize,
        table: Matrix<T, R, C, impl RawStorage<T, R, C>>,
    ) -> Result<()> {
        let number = self.extra("embedding", Role::Table, embedding)?;
        let layout = self.tensor(number).layout();
        check_shape("the embedding", (layout.rows, layout.columns), table.shape())?;
        check_finite_matrix("the embedding", View::of_matrix(&table))?;
        self.tensor_mut(number).set(View::of_matrix(&table));
        Ok(())
    }

    /// The number of a tensor of the parts that are no layers, by its `index` among those of its `role`.
    pub(crate) fn extra(&self, what: &'static str, role: Role, index: usize) -> Result<usize> {
        let numbers = self.layouts().extras(self.layers.len(), role);
        numbers.clone().nth(index).ok_or_else(|| Error::OutOfRange {
            what,
            index,
            count: numbers.count(),
        })
    }

    /// The scaling that `owner` stands for, if it is one.
    pub(crate) fn scaling_of(&self, owner: Owner) -> Option<&Scaling<T>> {
        match owner {
            Owner::InputScaling => self.input_scaling(),
            Owner::OutputScaling => self.output_scaling(),
            Owner::InnerScaling(index) => self.inner_scalings.get(index),
            _ => None,
        }
    }

    /// Checks the inputs of a `sample` that are indices. `get` gives an input's value.
    #[inline]
    pub(crate) fn check_indices(&self, sample: usize, get: impl Fn(usize) -> T) -> Result<()> {
        for (inputs, count) in &self.architecture.indices {
            for input in inputs.clone() {
                if get(input).as_index(*count).is_none() {
                    let value = get(input).as_double();
                    return Err(Error::InvalidIndex { sample, input, value, count: *count });
                }
            }
        }
        Ok(())
    }

    /// The same for a sample in each column.
    #[inline]
    pub(crate) fn check_indices_of(&self, samples: View<'_, T>) -> Result<()> {
        let count = if self.architecture.indices.is_empty() { 0 } else { samples.columns() };
        (0..count)
            .try_for_each(|sample| self.check_indices(sample, |input| samples.get(input, sample)))
    }
}

pub(super) fn tables<T: Float>(
    extras: &[Tensor<T>],
) -> impl Iterator<Item = DMatrixView<'_, T, Dyn, Dyn>> {
    extras.iter().filter(|tensor| tensor.layout().role == Role::Table).map(Tensor::matrix)
}

fn list(spans: &[Span]) -> impl ExactSizeIterator<Item = (&str, Range<usize>)> {
    spans.iter().map(|span| (span.name.as_str(), span.rows.clone()))
}

fn find(spans: &[Span], what: &'static str, name: &str) -> Result<Range<usize>> {
    let span = spans.iter().find(|span| span.name == name);
    span.map(|span| span.rows.clone()).ok_or_else(|| Error::UnknownName { what, name: name.into() })
}
