//! Work along some of a sample's axes, which treats groups of its values separately.

use std::{vec, vec::Vec};

use super::arithmetic::combine;
use super::broadcast::affine;
use crate::error::Result;
use crate::format::onnx::limits;
use crate::format::onnx::node::NodeView;
use crate::format::onnx::term::{Op, Primitive, keeps_all};
use crate::format::onnx::value::{GraphValue, TensorShape};

/// Whether `axes` cover all of a sample. They may not cover other samples.
pub fn is_whole_sample(
    node: &NodeView<'_, '_>,
    shape: &TensorShape,
    axes: &[usize],
) -> Result<bool> {
    if shape.batch.is_some_and(|batch| axes.contains(&batch)) {
        return Err(node.mixes_samples());
    }
    Ok(axes.iter().map(|&axis| shape.dims[axis]).product::<usize>() == shape.len())
}

/// Applies `op`, which keeps the width, to each group of values along `axes`.
pub fn apply<'a>(
    node: &NodeView<'_, 'a>,
    x: &GraphValue<'a>,
    axes: &[usize],
    op: Op<'a>,
) -> Result<GraphValue<'a>> {
    if is_whole_sample(node, &x.shape, axes)? {
        return node.apply(x, [op]);
    }
    let [firsts, offsets] = places(node, x, axes)?;
    let one = |&first: &usize| node.apply(&pick(node, x, first, &offsets)?, [op.clone()]);
    let joined = join(node, firsts.iter().map(one), x.shape.clone())?;
    let mut order = vec![0; x.shape.len()];
    let places = firsts.iter().flat_map(|first| offsets.iter().map(move |offset| first + offset));
    places.enumerate().for_each(|(at, place)| order[place] = at);
    node.record(Op::Select(order), &[&joined], x.shape.clone())
}

/// The sum of each of several groups, as in a bag of embeddings.
pub fn sums<'a>(
    node: &NodeView<'_, 'a>,
    x: &GraphValue<'a>,
    axes: &[usize],
    shape: TensorShape,
) -> Result<GraphValue<'a>> {
    let [firsts, offsets] = places(node, x, axes)?;
    // Either way, the values that are picked together should be neighbours.
    if keeps_all(&offsets, offsets.len()) {
        let single = TensorShape::new(Vec::new(), None)?;
        let mean = |&first: &usize| {
            node.record(
                Op::Piece(Primitive::Mean),
                &[&pick(node, x, first, &offsets)?],
                single.clone(),
            )
        };
        let sum = |first| node.apply(&mean(first)?, [affine(node, offsets.len() as f64, 0.0)?]);
        return join(node, firsts.iter().map(sum), shape);
    }
    let add = |sum, &offset| combine(node, "Add", &sum, &pick(node, x, offset, &firsts)?);
    Ok(offsets[1..].iter().try_fold(pick(node, x, 0, &firsts)?, add)?.with_shape(shape))
}

/// Where each group starts, and how far from there each of its values lies.
fn places<'a>(
    node: &NodeView<'_, 'a>,
    x: &GraphValue<'a>,
    axes: &[usize],
) -> Result<[Vec<usize>; 2]> {
    node.term(x)?;
    let strides = x.shape.strides();
    let along = |is_inner: bool| {
        let extent = |axis| if axes.contains(&axis) == is_inner { x.shape.dims[axis] } else { 1 };
        TensorShape::new((0..x.shape.rank()).map(extent).collect(), None)?
            .indices(node.budget(), |axis, at| at * strides[axis])
    };
    Ok([along(false)?, along(true)?])
}

fn pick<'a>(
    node: &NodeView<'_, 'a>,
    x: &GraphValue<'a>,
    first: usize,
    offsets: &[usize],
) -> Result<GraphValue<'a>> {
    node.budget().spend(2 * offsets.len() + 2 * limits::PART_VALUES)?;
    let indices = offsets.iter().map(|offset| first + offset).collect();
    node.record(Op::Select(indices), &[x], TensorShape::new(vec![offsets.len()], None)?)
}

fn join<'a>(
    node: &NodeView<'_, 'a>,
    groups: impl Iterator<Item = Result<GraphValue<'a>>>,
    shape: TensorShape,
) -> Result<GraphValue<'a>> {
    let groups = groups.collect::<Result<Vec<_>>>()?;
    node.record(Op::Piece(Primitive::Concat), &Vec::from_iter(&groups), shape)
}
