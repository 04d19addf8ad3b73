//! Normalisations, softmax and dropout.

use std::{vec, vec::Vec};

use super::broadcast::{self, affine};
use super::groups;
use crate::error::Result;
use crate::format::onnx::node::NodeView;
use crate::format::onnx::row::PerValue;
use crate::format::onnx::term::{Op, Primitive};
use crate::format::onnx::value::{ElementType, GraphValue, TensorShape};
use crate::kernel::norm::Norm;

const TRAINING: &str = "was exported in training mode";

pub fn softmax<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let (x, old) = (node.input(0)?, node.opset() < 13);
    // Before opset 13, all axes from `axis` on count as one.
    let axis = node.axis(node.int("axis")?.unwrap_or(if old { 1 } else { -1 }), x.shape.rank())?;
    let axes: Vec<_> = (axis..if old { x.shape.rank() } else { axis + 1 }).collect();
    groups::apply(node, x, &axes, Op::Softmax { log: node.operator() == "LogSoftmax" })
}

pub fn layer<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let x = node.input(0)?;
    // The precision of the sums, which is the network's here.
    node.ignore(&["stash_type"]);
    let axis = node.axis(node.int("axis")?.unwrap_or(-1), x.shape.rank())?;
    let row = |value| broadcast::row(node, value, &x.shape);
    let is_centred = node.operator() == "LayerNormalization";
    let shift = is_centred.then(|| node.optional(2)).flatten().map_or(Ok(0.0.into()), row)?;
    let norm = Norm { epsilon: node.float("epsilon", 1e-5)?, is_centred };
    let standard = groups::apply(node, x, &Vec::from_iter(axis..x.shape.rank()), Op::Norm(norm))?;
    node.apply(&standard, [affine(node, row(node.input(1)?)?, shift)?])
}

/// scikit-learn's `Normalizer`. Shares are accepted only of values that must be positive.
pub fn shares<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let x = node.input(0)?;
    if node.text("norm")? != Some(b"L1") {
        return Err(node.bad_attribute("norm"));
    }
    if !x.kind.is_float() || x.shape.rank() > 2 {
        return Err(node.invalid("has an operand of the wrong type or rank"));
    }
    let last = node.axis(-1, x.shape.rank())?;
    groups::apply(
        node,
        &GraphValue { kind: ElementType::FLOAT, ..x.clone() },
        &[last],
        Op::Piece(Primitive::Share),
    )
}

pub fn batch<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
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
pub fn scaler<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let x = node.input(0)?;
    if x.kind == ElementType::Boolean || x.shape.rank() > 2 {
        return Err(node.invalid("has an operand of the wrong type or rank"));
    }
    let row = |name, default: f64| -> Result<PerValue> {
        let values = node.floats(name)?.unwrap_or(vec![default]);
        let shape = TensorShape::new(vec![values.len()], None)?;
        broadcast::row(
            node,
            &node.constant(shape, ElementType::FLOAT, values.into_iter())?,
            &x.shape,
        )
    };
    let steps = [
        affine(node, 1.0, row("offset", 0.0)?.map(|offset| -offset))?,
        affine(node, row("scale", 1.0)?, 0.0)?,
    ];
    node.apply(&GraphValue { kind: ElementType::FLOAT, ..x.clone() }, steps)
}

pub fn dropout<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let scalar = |index, default| node.optional(index).map_or(Ok(default), |it| node.scalar(it));
    let (ratio, training) = if node.opset() < 12 {
        (node.float("ratio", 0.5)?, node.opset() < 7 && !node.flag("is_test", false)?)
    } else {
        node.ignore(&["seed"]);
        (scalar(1, 0.5)?, scalar(2, 0.0)? != 0.0)
    };
    if training && ratio != 0.0 { Err(node.unsupported(TRAINING)) } else { node.input(0).cloned() }
}
