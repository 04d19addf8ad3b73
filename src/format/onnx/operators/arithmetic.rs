//! Element-wise operators with several operands.

use std::vec::Vec;

use super::broadcast::{self, affine, limits};
use super::select;
use crate::error::Result;
use crate::format::onnx::node::NodeView;
use crate::format::onnx::row::{Affine, Clip};
use crate::format::onnx::term::{Op, Primitive};
use crate::format::onnx::value::{ElementType, GraphValue, TensorShape, is_open_batch};

/// Integers are held in `f64`, which is exact up to here.
const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

pub fn binary<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let (operator, a, mut b) = (node.operator(), node.input(0)?, node.input(1)?.clone());
    // Before opset 7, `axis` says where the second operand lines up with the first.
    if node.opset() < 7
        && node.flag("broadcast", false)?
        && let Some(axis) = node.int("axis")?
    {
        b = broadcast::aligned(node, &b, a.shape.rank() - node.axis(axis, a.shape.rank())?)?;
    }
    if operator == "Mod" && node.flag("fmod", false)? {
        return Err(node.bad_attribute("fmod"));
    }
    combine(node, operator, a, &b)
}

pub fn variadic<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let operator = if node.operator() == "Sum" { "Add" } else { node.operator() };
    let inputs = node.inputs()?;
    inputs[1..].iter().try_fold(inputs[0].clone(), |a, b| combine(node, operator, &a, b))
}

pub fn clip<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let mut x = node.input(0)?.clone();
    // The upper limit comes last, because it wins if the two are out of order.
    for (index, name, operator, open) in
        [(1, "min", "Max", f32::NEG_INFINITY), (2, "max", "Min", f32::INFINITY)]
    {
        if node.opset() < 11 {
            let limit = [node.float(name, open)?].into_iter();
            x = combine(
                node,
                operator,
                &x,
                &node.constant(TensorShape::new(Vec::new(), None)?, x.kind, limit)?,
            )?;
        } else if let Some(limit) = node.optional(index) {
            x = combine(node, operator, &x, limit)?;
        }
    }
    Ok(x)
}

/// `Where`.
pub fn choose<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    either(node, node.input(0)?, node.input(1)?, node.input(2)?)
}

pub fn either<'a>(
    node: &NodeView<'_, 'a>,
    condition: &GraphValue<'a>,
    yes: &GraphValue<'a>,
    no: &GraphValue<'a>,
) -> Result<GraphValue<'a>> {
    if condition.kind != ElementType::Boolean {
        return Err(node.invalid("has a condition that is not boolean"));
    }
    let shape = broadcast::common(node, &[&condition.shape, &yes.shape, &no.shape])?;
    if condition.term().is_none() {
        return select::mix(node, &broadcast::values(node, condition, &shape)?, [yes, no], shape);
    }
    let difference = GraphValue { kind: yes.kind, ..broadcast::sample(node, condition, &shape)? };
    let branch = |value: &GraphValue<'a>| match value.term() {
        Some(_) => broadcast::sample(node, value, &shape),
        None => node.apply(&difference, [affine(node, 0.0, broadcast::row(node, value, &shape)?)?]),
    };
    node.record(
        Op::Piece(Primitive::Where),
        &[&difference, &branch(yes)?, &branch(no)?],
        shape.clone(),
    )
}

pub fn combine<'a>(
    node: &NodeView<'_, 'a>,
    operator: &str,
    a: &GraphValue<'a>,
    b: &GraphValue<'a>,
) -> Result<GraphValue<'a>> {
    if a.kind != b.kind && operator != "Pow" {
        return Err(node.invalid("has operands of different types"));
    }
    let shape = broadcast::common(node, &[&a.shape, &b.shape])?;
    if a.term().is_none() && b.term().is_none() {
        return fold(node, operator, a, b, shape);
    }
    // The formulas that may use a comparison are continuous, so equality can go either way.
    let comparison =
        |a, b| Ok(GraphValue { kind: ElementType::Boolean, ..combine(node, "Sub", a, b)? });
    match (operator, a.term(), b.term()) {
        ("Greater" | "GreaterOrEqual", ..) => comparison(a, b),
        ("Less" | "LessOrEqual", ..) => comparison(b, a),
        (_, Some(_), None) => with_constant(node, operator, a, b, &shape),
        ("Sub" | "Div", ..) => {
            let (operator, inverse) = match operator {
                "Sub" => ("Add", Op::Affine(Affine::new(-1.0, 0.0))),
                _ => ("Mul", Op::Piece(Primitive::Reciprocal)),
            };
            combine(node, operator, a, &node.apply(b, [inverse])?)
        }
        ("Add" | "Mul" | "Max" | "Min", None, _) => with_constant(node, operator, b, a, &shape),
        _ => {
            let piece = match operator {
                "Add" => Primitive::Add,
                "Mul" => Primitive::Mul,
                "Max" => Primitive::Max,
                "Min" => Primitive::Min,
                _ => return Err(node.unsupported("is supported on constants only")),
            };
            let (a, b) = (broadcast::sample(node, a, &shape)?, broadcast::sample(node, b, &shape)?);
            node.record(Op::Piece(piece), &[&a, &b], shape)
        }
    }
}

fn with_constant<'a>(
    node: &NodeView<'_, 'a>,
    operator: &str,
    x: &GraphValue<'a>,
    constant: &GraphValue<'a>,
    shape: &TensorShape,
) -> Result<GraphValue<'a>> {
    let (row, x) = (broadcast::row(node, constant, shape)?, broadcast::sample(node, x, shape)?);
    let op = match operator {
        "Add" => affine(node, 1.0, row)?,
        "Sub" => affine(node, 1.0, row.map(|value| -value))?,
        "Mul" => affine(node, row, 0.0)?,
        "Div" => affine(node, row.map(f64::recip), 0.0)?,
        "Max" => limits(node, Clip::at_least(row))?,
        "Min" => limits(node, Clip::at_most(row))?,
        "Pow" => return power(node, &x, row.uniform()),
        _ => return Err(node.unsupported("is supported on constants only")),
    };
    node.apply(&x, [op])
}

fn power<'a>(
    node: &NodeView<'_, 'a>,
    x: &GraphValue<'a>,
    exponent: Option<f64>,
) -> Result<GraphValue<'a>> {
    let pieces = |pieces: &[Primitive]| node.apply(x, pieces.iter().copied().map(Op::Piece));
    match exponent {
        Some(1.0) => node.apply(x, [Op::Affine(Affine::IDENTITY)]),
        Some(2.0) => combine(node, "Mul", x, x),
        Some(3.0) => combine(node, "Mul", x, &combine(node, "Mul", x, x)?),
        Some(0.5) => pieces(&[Primitive::Sqrt]),
        Some(-0.5) => pieces(&[Primitive::Sqrt, Primitive::Reciprocal]),
        Some(-1.0) => pieces(&[Primitive::Reciprocal]),
        _ => Err(node.unsupported("has an exponent that no activation uses")),
    }
}

fn fold<'a>(
    node: &NodeView<'_, 'a>,
    operator: &str,
    a: &GraphValue<'a>,
    b: &GraphValue<'a>,
    shape: TensorShape,
) -> Result<GraphValue<'a>> {
    let (f, kind): (fn(f64, f64) -> f64, _) = match operator {
        "Add" => (|a, b| a + b, a.kind),
        "Sub" => (|a, b| a - b, a.kind),
        "Mul" => (|a, b| a * b, a.kind),
        "Div" => (|a, b| a / b, a.kind),
        "Mod" => (|a, b| a - (a / b).floor() * b, a.kind),
        "Pow" => (f64::powf, a.kind),
        "Max" => (f64::max, a.kind),
        "Min" => (f64::min, a.kind),
        "Equal" => (|a, b| (a == b).into(), ElementType::Boolean),
        "Greater" => (|a, b| (a > b).into(), ElementType::Boolean),
        "GreaterOrEqual" => (|a, b| (a >= b).into(), ElementType::Boolean),
        "Less" => (|a, b| (a < b).into(), ElementType::Boolean),
        _ => (|a, b| (a <= b).into(), ElementType::Boolean),
    };
    let exact =
        |value: f64| if a.kind.is_float() { !value.is_nan() } else { value.abs() < EXACT_INTEGERS };
    let one = |(&a, &b): (&f64, &f64)| {
        let (batch, other) = if is_open_batch(b) { (b, a) } else { (a, b) };
        match operator {
            _ if !is_open_batch(batch) => {
                Some(f(a, b)).filter(|&c| exact(a) && exact(b) && exact(c))
            }
            "Mul" if other == 1.0 => Some(batch),
            "Equal" if other < 1.0 => Some(0.0),
            _ => None,
        }
    };
    let (left, right) = (broadcast::values(node, a, &shape)?, broadcast::values(node, b, &shape)?);
    let values: Option<Vec<_>> = left.iter().zip(&*right).map(one).collect();
    let values = values
        .ok_or_else(|| node.unsupported("computes with NaN, a huge integer or the batch size"))?;
    node.constant(shape, kind, values.into_iter())
}
