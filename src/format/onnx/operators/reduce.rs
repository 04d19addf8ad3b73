//! Reductions. On a sample they sum, or spell out a normalisation or a softmax. On constants they
//! serve shape arithmetic and weight normalisation.

use std::{vec, vec::Vec};

use super::arithmetic::combine;
use super::broadcast::affine;
use super::{groups, reshape};
use crate::error::Result;
use crate::format::onnx::node::NodeView;
use crate::format::onnx::term::{Op, Primitive};
use crate::format::onnx::value::{GraphValue, TensorShape};

pub fn reduce<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let (x, operator) = (node.input(0)?, node.operator());
    let (axes, keep) = axes(node, x.shape.rank())?;
    let stays = |axis: &usize| keep || !axes.contains(axis);
    let reduced = |axis: usize| if axes.contains(&axis) { 1 } else { x.shape.dims[axis] };
    let dims = (0..x.shape.rank()).filter(stays).map(reduced).collect();
    let shape =
        TensorShape::new(dims, x.shape.batch.map(|batch| (0..batch).filter(stays).count()))?;
    if operator == "ReduceL2" && x.term().is_none() && x.shape.batch.is_none() {
        let groups = TensorShape::new((0..x.shape.rank()).map(reduced).collect(), None)?;
        node.budget().spend(groups.len())?;
        let mut squares = vec![0.0; groups.len()];
        for (group, value) in
            groups.spread(&x.shape, node.budget())?.into_iter().zip(&*node.values(x)?)
        {
            squares[group] += value * value;
        }
        return node.constant(shape, x.kind, squares.into_iter().map(f64::sqrt));
    }

    if axes.is_empty() && operator != "ReduceL2" {
        return Ok(x.clone());
    }
    if !groups::is_whole_sample(node, &x.shape, &axes)? {
        let factor = match operator {
            "ReduceSum" => 1.0,
            "ReduceMean" => shape.len() as f64 / x.shape.len() as f64,
            _ => return Err(node.unsupported("works on parts of a sample separately")),
        };
        return node.apply(&groups::sums(node, x, &axes, shape)?, [affine(node, factor, 0.0)?]);
    }
    let over = |piece, x: &GraphValue<'a>| node.record(Op::Piece(piece), &[x], shape.clone());
    let sum = |x: &GraphValue<'a>| {
        node.apply(&over(Primitive::Mean, x)?, [affine(node, x.shape.len() as f64, 0.0)?])
    };
    match operator {
        "ReduceL2" => node.apply(&sum(&combine(node, "Mul", x, x)?)?, [Op::Piece(Primitive::Sqrt)]),
        _ if x.shape.len() == 1 => reshape::to(node, x, shape),
        "ReduceMean" | "GlobalAveragePool" => over(Primitive::Mean, x),
        "ReduceMax" => over(Primitive::Largest, x),
        "ReduceSum" => sum(x),
        "ReduceLogSumExp" => node.apply(
            &sum(&node.apply(x, [Op::Piece(Primitive::Exp)])?)?,
            [Op::Piece(Primitive::Log)],
        ),
        _ => {
            let single = |value| node.constant(shape.clone(), x.kind, [value].into_iter());
            node.values(x)?.iter().try_fold(single(1.0)?, |product, &value| {
                combine(node, "Mul", &product, &single(value)?)
            })
        }
    }
}

/// The axes to reduce, and whether they stay with a size of 1.
fn axes(node: &NodeView<'_, '_>, rank: usize) -> Result<(Vec<usize>, bool)> {
    if node.operator() == "GlobalAveragePool" {
        return Ok(((2..rank).collect(), true));
    }
    let since = if node.operator() == "ReduceSum" { 13 } else { 18 };
    let mut axes = node.axes(&node.list("axes", 1, since)?.unwrap_or_default(), rank)?;
    let none_means_none = node.opset() >= since && node.flag("noop_with_empty_axes", false)?;
    if axes.is_empty() && !none_means_none {
        axes.extend(0..rank);
    }
    Ok((axes, node.flag("keepdims", true)?))
}
