//! A network while it is put together, by the builder or from a file.

use alloc::vec::Vec;
use core::ops::Range;

use super::wiring::{Part, Wiring, require};
use super::{Layer, Network, Scaling};
use crate::error::{Error, Result, check_length, check_shape, check_size};
use crate::float::Float;
use crate::kernel::tensor::Tensor;
#[cfg(feature = "files")]
use crate::kernel::{norm::Norm, tensor::Layout, tensor::Role, view::View};

/// The values that one sample may have in all parts together, and how many more for each
/// parameter. Joins could otherwise let a small file ask for any amount of scratch.
const MAX_VALUES: [u64; 2] = [1 << 22, 64];

/// Each method that adds a part returns its value. Parts without parameters go straight to the `wiring`.
pub(crate) struct Draft<T: Float> {
    pub wiring: Wiring,
    pub layers: Vec<Layer<T>>,
    /// The gains, shifts and tables of the parts that are no layers, in order.
    pub extras: Vec<Tensor<T>>,
    pub scalings: Vec<Scaling<T>>,
}

impl<T: Float> Draft<T> {
    pub fn new(wiring: Wiring) -> Self {
        Self { wiring, layers: Vec::new(), extras: Vec::new(), scalings: Vec::new() }
    }

    pub fn layer(&mut self, layer: Layer<T>, input: usize) -> Result<usize> {
        let value = self.wiring.push(Part::Layer { outputs: layer.outputs() }, &[input])?;
        self.layers.push(layer);
        Ok(value)
    }

    #[cfg(feature = "files")]
    pub fn norm(
        &mut self,
        norm: Norm,
        gain: &[T],
        shift: Option<&[T]>,
        input: usize,
    ) -> Result<usize> {
        let value = self.wiring.push(Part::Norm { norm, has_shift: shift.is_some() }, &[input])?;
        let vector = |role, values: &[T]| Tensor::of_vector(role, values.iter().copied());
        self.extras.push(vector(Role::Gain, gain));
        self.extras.extend(shift.map(|shift| vector(Role::Shift, shift)));
        Ok(value)
    }

    /// `table` has a column for each index.
    #[cfg(feature = "files")]
    pub fn embedding(&mut self, table: View<'_, T>, input: usize) -> Result<usize> {
        let (width, count) = (table.rows(), table.columns());
        let value = self.wiring.push(Part::Embedding { count, width }, &[input])?;
        let mut tensor = Tensor::zeros(Layout::new::<T>(Role::Table, width, count));
        tensor.set(table);
        self.extras.push(tensor);
        Ok(value)
    }

    pub fn scaling(&mut self, scaling: Scaling<T>, is_inward: bool, input: usize) -> Result<usize> {
        let value = self.wiring.push(Part::Scaling { is_inward }, &[input])?;
        self.scalings.push(scaling);
        Ok(value)
    }

    /// Adds copies of the parts of `network` but any join of its heads, and returns the values of its
    /// [ends](Wiring::ends). They read `input`, save for those that lead to its embeddings.
    ///
    /// A slice of its inputs for which `moved` gives rows takes those of the draft's own inputs.
    pub fn graft(
        &mut self,
        network: &Network<T>,
        input: usize,
        moved: impl Fn(&Range<usize>) -> Option<Range<usize>>,
    ) -> Result<Vec<usize>> {
        let (wiring, mut values) = (network.wiring(), alloc::vec![input]);
        let end = wiring.parts.len() - usize::from(wiring.heads.len() > 1);
        for wired in &wiring.parts[1..end] {
            let mut inputs: Vec<_> = wired.inputs.iter().map(|&input| values[input]).collect();
            let mut part = wired.part.clone();
            match (&mut part, wiring.input_rows(wired.inputs[0])) {
                (Part::Slice(rows), _) if wired.inputs == [0] => {
                    moved(rows).into_iter().for_each(|own| (*rows, inputs[0]) = (own, 0))
                }
                (Part::Embedding { .. }, Some(rows))
                    if self.wiring.input_rows(inputs[0]).is_none() =>
                {
                    inputs[0] = self.wiring.push(Part::Slice(rows), &[0])?
                }
                _ => {}
            }
            values.push(self.wiring.push(part, &inputs)?);
        }
        self.layers.extend_from_slice(&network.layers);
        self.extras.extend_from_slice(&network.extras);
        self.scalings.extend_from_slice(&network.inner_scalings);
        Ok(wiring.ends().into_iter().map(|end| values[end]).collect())
    }

    /// The network, without a scaling at either end. Its output is the last value.
    pub fn finish(self) -> Result<Network<T>> {
        self.wiring.check_whole()?;
        self.check_parameters()?;
        self.check_places()?;
        let tensors = self.layers.iter().flat_map(Layer::tensors).chain(&self.extras);
        let scaled = self.scalings.iter().map(|scaling| scaling.width() as u64);
        let count = tensors.map(|tensor| tensor.layout().count() as u64).chain(scaled).sum::<u64>();
        let widths = self.wiring.parts.iter().map(|wired| wired.width as u64);
        check_size(
            "values for one sample",
            widths.fold(0, u64::saturating_add),
            MAX_VALUES[0] + MAX_VALUES[1] * count,
        )?;
        Ok(Network::assemble(self, None, None))
    }

    /// Checks that each part has parameters of its own shape.
    fn check_parameters(&self) -> Result<()> {
        const LACKING: Error = Error::Wiring { rule: "each part must have its parameters" };
        let (mut layers, mut extras, mut scalings) =
            (self.layers.iter().enumerate(), self.extras.iter(), self.scalings.iter());
        let mut extra = |what, shape| {
            let tensor = extras.next().ok_or(LACKING)?;
            check_shape(what, shape, (tensor.layout().rows, tensor.layout().columns))?;
            tensor.check_finite(what)
        };
        for wired in &self.wiring.parts[1..] {
            let found = self.wiring.width(wired.inputs[0]);
            match wired.part {
                Part::Layer { outputs } => {
                    let (index, layer) = layers.next().ok_or(LACKING)?;
                    if layer.inputs() != found {
                        return Err(Error::InputWidth {
                            layer: index,
                            expected: layer.inputs(),
                            found,
                        });
                    }
                    check_length("a layer's outputs", outputs, layer.outputs())?;
                }
                Part::Norm { has_shift, .. } => {
                    let names = &["the gain", "the shift"][..1 + usize::from(has_shift)];
                    names.iter().try_for_each(|what| extra(what, (found, 1)))?;
                }
                Part::Embedding { count, width } => extra("the embedding", (width, count))?,
                Part::Scaling { .. } => {
                    check_length("a scaling", found, scalings.next().ok_or(LACKING)?.width())?
                }
                _ => {}
            }
        }
        require(
            layers.len() + extras.len() + scalings.len() == 0,
            "all parameters must belong to a part",
        )
    }

    /// Refuses dropout on an output, and a hidden softmax in a chain, where it is all but surely a slip.
    fn check_places(&self) -> Result<()> {
        let (ends, is_chain, mut layers) =
            (self.wiring.ends(), self.wiring.is_chain(), self.layers.iter().enumerate());
        for (value, wired) in self.wiring.parts.iter().enumerate() {
            let is_end = ends.contains(&value);
            require(
                !(is_end && matches!(wired.part, Part::Dropout(_))),
                "dropout cannot come last",
            )?;
            let Some((layer, own)) =
                matches!(wired.part, Part::Layer { .. }).then(|| layers.next()).flatten()
            else {
                continue;
            };
            if is_chain && !is_end && own.activation().is_softmax() {
                return Err(Error::Misplaced {
                    layer,
                    what: "a softmax",
                    valid_on: "the last layer",
                });
            }
            if is_end && own.dropout() > 0.0 {
                return Err(Error::Misplaced { layer, what: "dropout", valid_on: "hidden layers" });
            }
        }
        Ok(())
    }
}
