//! Reductions. On a sample they spell out a normalisation or a softmax. On constants they serve
//! shape arithmetic and weight normalisation.

use std::{vec, vec::Vec};

use super::arithmetic::combine;
use super::broadcast::affine;
use super::normalise::check_whole_sample;
use super::reshape;
use crate::error::Result;
use crate::format::onnx::node::Node;
use crate::format::onnx::term::{Op, Piece};
use crate::format::onnx::value::{Shape, Value};

pub fn reduce<'a>(node: &Node<'_, 'a>) -> Result<Value<'a>> {
    let (x, operator) = (node.input(0)?, node.operator());
    let (axes, keep) = axes(node, x.shape.rank())?;
    let stays = |axis: &usize| keep || !axes.contains(axis);
    let reduced = |axis: usize| if axes.contains(&axis) { 1 } else { x.shape.dims[axis] };
    let dims = (0..x.shape.rank()).filter(stays).map(reduced).collect();
    let shape = Shape::new(dims, x.shape.batch.map(|batch| (0..batch).filter(stays).count()))?;
    if operator == "ReduceL2" && x.term().is_none() && x.shape.batch.is_none() {
        let groups = Shape::new((0..x.shape.rank()).map(reduced).collect(), None)?;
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
    check_whole_sample(node, &x.shape, &axes)?;
    let over = |piece, x: &Value<'a>| node.record(Op::Piece(piece), &[x], shape.clone());
    let sum = |x: &Value<'a>| {
        node.apply(&over(Piece::Mean, x)?, [affine(node, x.shape.len() as f64, 0.0)?])
    };
    match operator {
        "ReduceL2" => node.apply(&sum(&combine(node, "Mul", x, x)?)?, [Op::Piece(Piece::Sqrt)]),
        _ if x.shape.len() == 1 => reshape::to(node, x, shape),
        "ReduceMean" | "GlobalAveragePool" => over(Piece::Mean, x),
        "ReduceMax" => over(Piece::Largest, x),
        "ReduceSum" => sum(x),
        "ReduceLogSumExp" => {
            node.apply(&sum(&node.apply(x, [Op::Piece(Piece::Exp)])?)?, [Op::Piece(Piece::Log)])
        }
        _ => {
            let single = |value| node.constant(shape.clone(), x.kind, [value].into_iter());
            node.values(x)?.iter().try_fold(single(1.0)?, |product, &value| {
                combine(node, "Mul", &product, &single(value)?)
            })
        }
    }
}

/// The axes to reduce, and whether they stay with a size of 1.
fn axes(node: &Node<'_, '_>, rank: usize) -> Result<(Vec<usize>, bool)> {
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
