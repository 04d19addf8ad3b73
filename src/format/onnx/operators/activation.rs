//! Element-wise functions of one operand.

use core::f64::consts::FRAC_PI_2;
use std::{vec, vec::Vec};

use super::broadcast::{self, affine};
use crate::activation::Function;
use crate::activation::built_in::{SELU_ALPHA, SELU_SCALE};
use crate::error::Result;
use crate::format::onnx::node::Node;
use crate::format::onnx::row::Clip;
use crate::format::onnx::term::{Op, Piece};
use crate::format::onnx::value::{Kind, Value};

pub fn element_wise<'a>(node: &Node<'_, 'a>) -> Result<Value<'a>> {
    let x = node.input(0)?;
    if (node.operator() == "Not") != (x.kind == Kind::Boolean) {
        return Err(node.invalid("has an operand of the wrong type"));
    }
    match (x.term(), x.kind) {
        (None, _) => fold(node, x),
        (Some(term), Kind::Boolean) => {
            let difference = Value { kind: node.context.terms.borrow()[term].kind, ..x.clone() };
            Ok(Value { kind: x.kind, ..node.apply(&difference, [affine(node, -1.0, 0.0)?])? })
        }
        _ => node.apply(x, steps(node, x)?),
    }
}

/// The operator as a sequence of elementary ones.
fn steps<'a>(node: &Node<'_, 'a>, x: &Value<'a>) -> Result<Vec<Op<'a>>> {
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
            let mut slope = node.input(1)?.clone();
            if node.opset() < 7 {
                slope = broadcast::per_channel(node, &slope, x.shape.rank())?;
            }
            let slope = broadcast::row(node, &slope, &x.shape)?.uniform();
            let slope = slope.ok_or_else(|| node.unsupported("has more than one slope"))?;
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
        "Sqrt" => vec![piece(Piece::Sqrt)],
        "Reciprocal" => vec![piece(Piece::Reciprocal)],
        "Exp" => vec![piece(Piece::Exp)],
        "Expm1" => vec![piece(Piece::Exp), plus(-1.0)?],
        "Log" => vec![piece(Piece::Log)],
        "Log1p" => vec![plus(1.0)?, piece(Piece::Log)],
        "Erf" => vec![piece(Piece::Erf)],
        "Erfc" => vec![piece(Piece::Erf), affine(node, -1.0, 1.0)?],
        _ => return Err(node.unknown()),
    })
}

fn fold<'a>(node: &Node<'_, 'a>, x: &Value<'a>) -> Result<Value<'a>> {
    let mut values = node.values(x)?.to_vec();
    if values.iter().any(|value| value.is_nan()) {
        return Err(node.unsupported("computes with NaN or the batch size"));
    }
    if x.kind == Kind::Boolean {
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
                Op::Piece(Piece::Sqrt) => value.sqrt(),
                Op::Piece(Piece::Reciprocal) => value.recip(),
                Op::Piece(Piece::Exp) => value.exp(),
                Op::Piece(Piece::Log) => value.ln(),
                _ => return Err(node.unsupported("is applied to a constant")),
            };
        }
    }
    node.constant(x.shape.clone(), x.kind, values.into_iter())
}
