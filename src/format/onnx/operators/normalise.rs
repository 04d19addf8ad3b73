//! Normalisations, softmax and dropout.

use std::{vec, vec::Vec};

use super::broadcast::{self, affine};
use crate::error::Result;
use crate::format::onnx::node::Node;
use crate::format::onnx::row::Row;
use crate::format::onnx::term::Op;
use crate::format::onnx::value::{Kind, Shape, Value};
use crate::format::tensor::Precision;

const TRAINING: &str = "was exported in training mode";

/// Checks that `axes` cover all of a sample, and no other sample.
pub fn check_whole_sample(node: &Node<'_, '_>, shape: &Shape, axes: &[usize]) -> Result<()> {
    if shape.batch.is_some_and(|batch| axes.contains(&batch)) {
        return Err(node.mixes_samples());
    }
    if axes.iter().map(|&axis| shape.dims[axis]).product::<usize>() != shape.len() {
        return Err(node.unsupported("works on parts of a sample separately"));
    }
    Ok(())
}

pub fn softmax<'a>(node: &Node<'_, 'a>) -> Result<Value<'a>> {
    let (x, old) = (node.input(0)?, node.opset() < 13);
    // Before opset 13, all axes from `axis` on count as one.
    let axis = node.axis(node.int("axis")?.unwrap_or(if old { 1 } else { -1 }), x.shape.rank())?;
    let axes: Vec<_> = (axis..if old { x.shape.rank() } else { axis + 1 }).collect();
    check_whole_sample(node, &x.shape, &axes)?;
    node.apply(x, [Op::Softmax { log: node.operator() == "LogSoftmax" }])
}

pub fn layer<'a>(node: &Node<'_, 'a>) -> Result<Value<'a>> {
    let x = node.input(0)?;
    // The precision of the sums, which is the network's here.
    node.ignore(&["stash_type"]);
    let axis = node.axis(node.int("axis")?.unwrap_or(-1), x.shape.rank())?;
    check_whole_sample(node, &x.shape, &(axis..x.shape.rank()).collect::<Vec<_>>())?;
    let row = |value| broadcast::row(node, value, &x.shape);
    let (gain, shift) = (row(node.input(1)?)?, node.optional(2).map_or(Ok(0.0.into()), row)?);
    node.apply(x, [Op::Norm { epsilon: node.float("epsilon", 1e-5)? }, affine(node, gain, shift)?])
}

pub fn batch<'a>(node: &Node<'_, 'a>) -> Result<Value<'a>> {
    let x = node.input(0)?;
    // Without `spatial`, the parameters have a value for each place; they broadcast all the same.
    node.ignore(if node.opset() < 9 { &["momentum", "spatial"] } else { &["momentum"] });
    let training = match node.opset() {
        ..7 => !node.flag("is_test", false)?,
        7..14 => node.proto.output.iter().skip(1).any(|output| !output.is_empty()),
        _ => node.flag("training_mode", false)?,
    };
    if training {
        return Err(node.unsupported(TRAINING));
    }
    let row = |index| {
        broadcast::row(
            node,
            &broadcast::per_channel(node, node.input(index)?, x.shape.rank())?,
            &x.shape,
        )
    };
    let epsilon = node.float("epsilon", 1e-5)?;
    let scale = row(1)?.zip(&row(4)?, |gain, variance| gain / (variance + epsilon).sqrt());
    let centre = affine(node, 1.0, row(3)?.map(|mean| -mean))?;
    node.apply(x, [centre, affine(node, scale, row(2)?)?])
}

/// scikit-learn's `(x - offset) * scale`, whose result is `f32` whatever it is given.
pub fn scaler<'a>(node: &Node<'_, 'a>) -> Result<Value<'a>> {
    let x = node.input(0)?;
    if x.kind == Kind::Boolean || x.shape.rank() > 2 {
        return Err(node.invalid("has an operand of the wrong type or rank"));
    }
    let row = |name, default: f64| -> Result<Row> {
        let values = node.floats(name)?.unwrap_or(vec![default]);
        let shape = Shape::new(vec![values.len()], None)?;
        broadcast::row(
            node,
            &node.constant(shape, Kind::Float(Precision::F32), values.into_iter())?,
            &x.shape,
        )
    };
    let steps = [
        affine(node, 1.0, row("offset", 0.0)?.map(|offset| -offset))?,
        affine(node, row("scale", 1.0)?, 0.0)?,
    ];
    node.apply(&Value { kind: Kind::Float(Precision::F32), ..x.clone() }, steps)
}

pub fn dropout<'a>(node: &Node<'_, 'a>) -> Result<Value<'a>> {
    let scalar = |index, default| node.optional(index).map_or(Ok(default), |it| node.scalar(it));
    let (ratio, training) = if node.opset() < 12 {
        (node.float("ratio", 0.5)?, node.opset() < 7 && !node.flag("is_test", false)?)
    } else {
        node.ignore(&["seed"]);
        (scalar(1, 0.5)?, scalar(2, 0.0)? != 0.0)
    };
    if training && ratio != 0.0 { Err(node.unsupported(TRAINING)) } else { node.input(0).cloned() }
}
