//! scikit-learn's linear models.

use std::{vec, vec::Vec};

use super::broadcast::affine;
use super::dense::product;
use crate::activation::Function;
use crate::error::Result;
use crate::format::onnx::file::proto::attribute_type;
use crate::format::onnx::node::NodeView;
use crate::format::onnx::row::PerValue;
use crate::format::onnx::term::Op;
use crate::format::onnx::value::{ElementType, GraphValue, TensorShape};

/// `LinearClassifier`'s second output, which is its scores.
pub fn classifier<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    if node.output != 1 {
        return Err(node.unsupported("is needed for its label"));
    }
    // It says how the model was trained, and no runtime reads it.
    node.ignore(&["multi_class"]);
    let names = node.attribute("classlabels_strings", attribute_type::STRINGS)?;
    let numbers = node.ints("classlabels_ints")?.map_or(0, <[i64]>::len);
    let labels = numbers.max(names.map_or(0, |names| names.strings.len()));
    let scores = scores(node)?;
    let count = scores.shape.len();
    // ONNX Runtime makes `[1 - s, s]` of a single score, and ONNX's reference `[-s, s]`.
    if count == 1 && labels == 2 {
        return Err(node.unsupported("has one score for two classes, on which runtimes disagree"));
    }
    match node.text("post_transform")? {
        None | Some(b"NONE") => Ok(scores),
        // ONNX Runtime leaves a single score as it is, and the reference does not.
        Some(b"LOGISTIC") if count > 1 => node.apply(&scores, [Op::Activation(Function::Sigmoid)]),
        Some(b"SOFTMAX") if count > 1 => node.apply(&scores, [Op::Softmax { log: false }]),
        _ => Err(node.bad_attribute("post_transform")),
    }
}

pub fn regressor<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    if node.text("post_transform")?.is_some_and(|name| name != b"NONE") {
        return Err(node.bad_attribute("post_transform"));
    }
    let scores = scores(node)?;
    let fits = node.int("targets")?.unwrap_or(1) == scores.shape.len() as i64;
    if fits { Ok(scores) } else { Err(node.misfit()) }
}

/// `W x + b`, which is `f32` whatever `x` is.
fn scores<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let x = node.input(0)?;
    let shape = match x.shape.dims[..] {
        _ if x.kind == ElementType::Boolean => None,
        [width] => Some(TensorShape::new(vec![1, width], x.shape.batch.map(|_| 1))?),
        [_, _] => Some(x.shape.clone()),
        _ => None,
    };
    let shape = shape.ok_or_else(|| node.invalid("has an operand of the wrong type or rank"))?;
    let (width, x) =
        (shape.dims[1], GraphValue { kind: ElementType::FLOAT, ..x.with_shape(shape) });
    node.term(&x)?;
    let weights = node.floats("coefficients")?.unwrap_or_default();
    let intercepts: Vec<_> = node.floats("intercepts")?.unwrap_or_default();
    let count = weights.len() / width;
    if count * width != weights.len() || ![0, count].contains(&intercepts.len()) {
        return Err(node.misfit());
    }
    let weights =
        node.constant(TensorShape::new(vec![count, width], None)?, x.kind, weights.into_iter())?;
    let sums = product(node, [&x, &weights], [1, 1], 1.0)?;
    if intercepts.is_empty() {
        return Ok(sums);
    }
    node.apply(&sums, [affine(node, 1.0, PerValue::new(intercepts.into()))?])
}
