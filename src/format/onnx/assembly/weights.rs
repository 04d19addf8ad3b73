//! Reads a layer's weights, and folds the neighbouring scalings and selections into them.

use std::vec::Vec;

use nalgebra::DVector;

use crate::activation::AnyActivation;
use crate::error::Result;
use crate::float::Float;
use crate::format::onnx::limits::Budget;
use crate::format::onnx::row::Affine;
use crate::format::onnx::term::WeightProduct;
use crate::format::onnx::value::{Data, ElementType};
use crate::format::tensor::read_weights;
use crate::kernel::tensor::{Layout, Role, Tensor};
use crate::network::Layer;

/// What happens to a layer's inputs before they meet its weights.
pub struct Feed {
    /// The inputs that are used, and how many there are in all.
    pub columns: Option<(Vec<usize>, usize)>,
    pub before: Affine,
}

pub fn layer<T: Float>(
    feed: &Feed,
    dense: &WeightProduct<'_>,
    activation: AnyActivation,
    budget: &Budget,
) -> Result<Layer<T>> {
    let (Feed { columns, before }, WeightProduct { kept, after, .. }) = (feed, dense);
    let has_bias = dense.has_bias || !before.shift.is(0.0) || !after.shift.is(0.0);
    let reserve = |inputs: usize, outputs: usize| {
        // The plain product comes first, because it keeps the padded one from overflowing.
        budget.spend(inputs.saturating_mul(outputs))?;
        let [weights, vector] = [(Role::Weights, inputs), (Role::Bias, 1)]
            .map(|(role, columns)| Layout::new::<T>(role, outputs, columns).len());
        budget.spend(weights + 3 * vector - inputs * outputs)
    };
    reserve(dense.inputs, dense.outputs)?;
    let mut layer = Layer::<T>::zeros(dense.inputs, dense.outputs, has_bias, activation.clone())?;
    read(dense, &mut layer.tensors_mut()[0])?;

    let outputs = kept.as_ref().map_or(dense.outputs, Vec::len);
    let mut bias: Vec<f64> = (0..outputs).map(|output| after.shift.at(output)).collect();
    let rearranged = columns.is_some() || kept.is_some();
    if rearranged || !before.is_identity() || !after.scale.is(1.0) {
        let mut original = None;
        if rearranged {
            let inputs = columns.as_ref().map_or(dense.inputs, |(_, inputs)| *inputs);
            reserve(inputs, outputs)?;
            original = Some(core::mem::replace(
                &mut layer,
                Layer::zeros(inputs, outputs, has_bias, activation)?,
            ));
        }
        let (original, (layout, weights)) = (
            original.as_ref().map(|original| original.tensors()[0].view()),
            layer.tensors_mut()[0].split_mut(),
        );
        for input in 0..dense.inputs {
            let column = columns.as_ref().map_or(input, |(columns, _)| columns[input]);
            for (output, bias) in bias.iter_mut().enumerate() {
                let row = kept.as_ref().map_or(output, |kept| kept[output]);
                let weight = original.map_or(weights[layout.index(output, column)], |original| {
                    original.get(row, input)
                });
                let weight = weight.as_double() * after.scale.at(output);
                *bias += weight * before.shift.at(input);
                // An input that is used twice gets the sum of its weights.
                let folded = &mut weights[layout.index(output, column)];
                let earlier = if rearranged { folded.as_double() } else { 0.0 };
                *folded = T::of(earlier + weight * before.scale.at(input));
            }
        }
    }
    layer.tensors()[0].check_finite("the weights")?;
    if has_bias {
        layer.set_bias(DVector::from_iterator(outputs, bias.into_iter().map(T::of)))?;
    }
    Ok(layer)
}

/// An embedding's table, with a column for each index.
pub fn table<T: Float>(rows: &WeightProduct<'_>, budget: &Budget) -> Result<Tensor<T>> {
    budget.spend(rows.inputs.saturating_mul(rows.outputs))?;
    let layout = Layout::new::<T>(Role::Table, rows.outputs, rows.inputs);
    budget.spend(layout.len() - rows.inputs * rows.outputs)?;
    let mut table = Tensor::zeros(layout);
    read(rows, &mut table)?;
    Ok(table)
}

fn read<T: Float>(dense: &WeightProduct<'_>, weights: &mut Tensor<T>) -> Result<()> {
    let WeightProduct { inputs, outputs, row_per_output, .. } = *dense;
    match &dense.weights {
        Some(Data::Stored { source, range, kind: ElementType::Float(precision), transposed }) => {
            read_weights(
                weights,
                (source, range.start, *precision),
                row_per_output != *transposed,
            )?;
        }
        Some(Data::Stored { .. }) => {
            unreachable!("the operators accept only floats as weights")
        }
        Some(Data::Computed(values)) => {
            let (layout, weights) = weights.split_mut();
            for (at, &value) in values.iter().enumerate() {
                let (row, column) = if row_per_output {
                    (at / inputs, at % inputs)
                } else {
                    (at % outputs, at / outputs)
                };
                weights[layout.index(row, column)] = T::of(value);
            }
        }
        None => {
            let (layout, weights) = weights.split_mut();
            (0..inputs.min(outputs)).for_each(|at| weights[layout.index(at, at)] = T::ONE);
        }
    }
    Ok(())
}
