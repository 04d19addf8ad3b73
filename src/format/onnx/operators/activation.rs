//! Element-wise functions of one operand.

use core::f64::consts::FRAC_PI_2;
use std::{vec, vec::Vec};

use super::arithmetic::combine;
use super::broadcast::{self, affine};
use crate::activation::Function;
use crate::activation::built_in::{SELU_ALPHA, SELU_SCALE};
use crate::error::Result;
use crate::format::onnx::node::NodeView;
use crate::format::onnx::row::{Clip, PerValue};
use crate::format::onnx::term::{Op, Primitive};
use crate::format::onnx::value::{ElementType, GraphValue};

pub fn element_wise<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let x = node.input(0)?;
    if (node.operator() == "Not") != (x.kind == ElementType::Boolean) {
        return Err(node.invalid("has an operand of the wrong type"));
    }
    match (x.term(), x.kind) {
        (None, _) => fold(node, x),
        (Some(term), ElementType::Boolean) => {
            let difference =
                GraphValue { kind: node.context.terms.borrow()[term].kind, ..x.clone() };
            Ok(GraphValue { kind: x.kind, ..node.apply(&difference, [affine(node, -1.0, 0.0)?])? })
        }
        _ if node.operator() == "PRelu" && slopes(node, x)?.uniform().is_none() => {
            let below = [Op::Clip(Clip::at_most(0.0)), affine(node, slopes(node, x)?, 0.0)?];
            let above = [Op::Activation(Function::Relu)];
            combine(node, "Add", &node.apply(x, above)?, &node.apply(x, below)?)
        }
        _ => node.apply(x, steps(node, x)?),
    }
}

fn slopes<'a>(node: &NodeView<'_, 'a>, x: &GraphValue<'a>) -> Result<PerValue> {
    let mut slope = node.input(1)?.clone();
    if node.opset() < 7 {
        slope = broadcast::per_channel(node, &slope, x.shape.rank())?;
    }
    broadcast::row(node, &slope, &x.shape)
}

/// The operator as a sequence of elementary ones.
fn steps<'a>(node: &NodeView<'_, 'a>, x: &GraphValue<'a>) -> Result<Vec<Op<'a>>> {
    let (function, piece) = (Op::Activation, Op::Piece);
    let (times, plus) =
        (|scale: f64| affine(node, scale, 0.0), |shift: f64| affine(node, 1.0, shift));
    Ok(match node.operator() {
        "Relu" => vec![function(Function::Relu)],
        "Sigmoid" => vec![function(Function::Sigmoid)],
        "Tanh" => vec![function(Function::Tanh)],
        "Softplus" => vec![function(Function::Softplus)],
        "Mish" => vec![function(Function::Mish)],
        "Softsign" => vec![function(Function::Softsign)],
        "HardSwish" => vec![function(Function::HardSwish)],
        "Abs" => vec![function(Function::LeakyRelu { slope: -1.0 })],
        "LeakyRelu" => vec![function(Function::LeakyRelu { slope: node.float("alpha", 0.01)? })],
        "PRelu" => {
            let slope = slopes(node, x)?.uniform();
            let slope = slope.ok_or_else(|| node.unsupported("is applied to a constant"))?;
            vec![function(Function::LeakyRelu { slope })]
        }
        "Elu" => vec![function(Function::Elu { alpha: node.float("alpha", 1.0)? })],
        "Celu" => match node.float("alpha", 1.0)? {
            alpha if alpha > 0.0 => {
                vec![times(1.0 / alpha)?, function(Function::Elu { alpha: 1.0 }), times(alpha)?]
            }
            _ => return Err(node.bad_attribute("alpha")),
        },
        "Selu" => {
            let exact = (SELU_ALPHA as f32, SELU_SCALE as f32);
            let default = if node.opset() < 6 { (1.6732, 1.0507) } else { exact };
            let (alpha, gamma) = (node.float("alpha", default.0)?, node.float("gamma", default.1)?);
            if (alpha as f32, gamma as f32) == exact {
                vec![function(Function::Selu)]
            } else {
                vec![function(Function::Elu { alpha }), times(gamma)?]
            }
        }
        "Gelu" => match node.text("approximate")? {
            None | Some(b"none") => vec![function(Function::Gelu)],
            Some(b"tanh") => vec![function(Function::GeluTanh)],
            _ => return Err(node.bad_attribute("approximate")),
        },
        "Swish" => match node.float("alpha", 1.0)? {
            0.0 => vec![times(0.5)?],
            alpha => vec![times(alpha)?, function(Function::Silu), times(1.0 / alpha)?],
        },
        "HardSigmoid" => vec![
            affine(node, node.float("alpha", 0.2)?, node.float("beta", 0.5)?)?,
            Op::Clip(Clip { low: 0.0.into(), high: 1.0.into() }),
        ],
        "Sin" => vec![function(Function::Sine { frequency: 1.0 })],
        "Cos" => vec![plus(FRAC_PI_2)?, function(Function::Sine { frequency: 1.0 })],
        "Neg" => vec![times(-1.0)?],
        "Sqrt" => vec![piece(Primitive::Sqrt)],
        "Reciprocal" => vec![piece(Primitive::Reciprocal)],
        "Exp" => vec![piece(Primitive::Exp)],
        "Expm1" => vec![piece(Primitive::Exp), plus(-1.0)?],
        "Log" => vec![piece(Primitive::Log)],
        "Log1p" => vec![plus(1.0)?, piece(Primitive::Log)],
        "Erf" => vec![piece(Primitive::Erf)],
        "Erfc" => vec![piece(Primitive::Erf), affine(node, -1.0, 1.0)?],
        _ => return Err(node.unknown()),
    })
}

fn fold<'a>(node: &NodeView<'_, 'a>, x: &GraphValue<'a>) -> Result<GraphValue<'a>> {
    let mut values = node.values(x)?.to_vec();
    if values.iter().any(|value| value.is_nan()) {
        return Err(node.unsupported("computes with NaN or the batch size"));
    }
    if x.kind == ElementType::Boolean {
        return node.constant(
            x.shape.clone(),
            x.kind,
            values.iter().map(|&flag| (flag == 0.0).into()),
        );
    }
    for op in steps(node, x)? {
        for (at, value) in values.iter_mut().enumerate() {
            *value = match &op {
                Op::Activation(function) => function.at(*value)[0],
                Op::Affine(affine) => affine.scale.at(at) * *value + affine.shift.at(at),
                Op::Piece(Primitive::Sqrt) => value.sqrt(),
                Op::Piece(Primitive::Reciprocal) => value.recip(),
                Op::Piece(Primitive::Exp) => value.exp(),
                Op::Piece(Primitive::Log) => value.ln(),
                _ => return Err(node.unsupported("is applied to a constant")),
            };
        }
    }
    node.constant(x.shape.clone(), x.kind, values.into_iter())
}
