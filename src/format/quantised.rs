//! A quantised network as a description and tensors. The names here are part of the file format.

use alloc::{format, vec::Vec};

use nalgebra::DVector;

use super::container::{self, Tensors, Writer};
use super::network::{read_with, write_with};
use super::source::Source;
use super::stored::{Resolver, Stored};
use crate::activation::AnyActivation;
use crate::error::{FileError, Result, check_finite};
use crate::kernel::quantised::weights::Weights;
use crate::kernel::view::View;
use crate::network::Layer;
use crate::quantised::QuantisedNetwork;

const KIND: &str = "quantised network";

impl Stored for QuantisedNetwork {
    fn write(&self, mut writer: Writer) -> Result<Vec<u8>> {
        writer.require_version(2);
        let description = write_with(&self.outline()?, "", &mut writer, false);
        for (index, weights) in self.weights().enumerate() {
            let scales = Vec::from_iter(weights.scales());
            let view = View::of_slice(&scales, scales.len(), 1);
            writer.tensor(format!("layers.{index}.scale"), &[scales.len()], view);
        }
        for (index, weights) in self.weights().enumerate() {
            let shape = [weights.outputs(), weights.inputs()];
            let integers = (0..shape[0]).flat_map(|output| weights.row(output));
            writer.integers(format!("layers.{index}.weight"), &shape, integers);
        }
        writer.finish(KIND, &description)
    }

    fn read(source: &Source<'_>, resolver: Resolver<'_>) -> Result<Self> {
        container::open(source, KIND, |description, tensors| {
            let mut all = Vec::new();
            let outline =
                read_with(&description, "", tensors, resolver, |tensors, prefix, activation| {
                    let (layer, weights) = read_layer(tensors, prefix, activation)?;
                    all.push(weights);
                    Ok(layer)
                })?;
            Self::new(&outline, all)
        })
    }
}

/// A layer whose weights are zero, and the weights that take their place.
fn read_layer(
    tensors: &mut Tensors<'_>,
    prefix: &str,
    activation: AnyActivation,
) -> Result<(Layer, Weights)> {
    let name = format!("{prefix}weight");
    let ([outputs, inputs], integers) = tensors.integers(&name)?;
    let [scales, biases] =
        ["scale", "bias"].map(|name| tensors.values::<f32>(&format!("{prefix}{name}"), &[outputs]));
    let (scales, biases) = (scales?, biases?);
    check_finite("the scales", outputs, scales.iter().map(|&scale| scale.into()))?;
    let mut layer = Layer::zeros(inputs, outputs, true, activation)?;
    layer.set_bias(DVector::from_column_slice(&biases))?;
    let weights = Weights::new(&integers, &scales, &biases);
    Ok((layer, weights.map_err(|row| FileError::IntegerRange { name, row })?))
}

impl QuantisedNetwork {
    super::stored::file_methods!();
}
