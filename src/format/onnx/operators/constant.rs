//! Operators that make constants, and casts.

use core::iter;
use std::{vec, vec::Vec};

use crate::error::Result;
use crate::format::onnx::file::proto::attribute_type;
use crate::format::onnx::node::NodeView;
use crate::format::onnx::row::Affine;
use crate::format::onnx::term::{Op, Primitive, SampleTerm};
use crate::format::onnx::value::{ElementType, GraphValue, TensorShape};

fn tensor<'a>(node: &NodeView<'_, 'a>) -> Result<Option<GraphValue<'a>>> {
    let tensor =
        node.attribute("value", attribute_type::TENSOR)?.and_then(|found| found.t.as_deref());
    tensor.map(|tensor| node.context.model.constant(tensor, None)).transpose()
}

pub fn constant<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let name = node.proto.attribute.first().map_or("value", |attribute| &attribute.name);
    let (kind, values): (_, Vec<f64>) = match name {
        "value" => return tensor(node)?.ok_or_else(|| node.invalid("has no value")),
        "value_float" => (ElementType::FLOAT, vec![node.float(name, 0.0)?]),
        "value_floats" => (ElementType::FLOAT, node.floats(name)?.unwrap_or_default()),
        "value_int" => (ElementType::INT64, vec![node.int(name)?.unwrap_or(0) as f64]),
        "value_ints" => (
            ElementType::INT64,
            node.ints(name)?.unwrap_or_default().iter().map(|&it| it as f64).collect(),
        ),
        _ => return Err(node.bad_attribute(name)),
    };
    let dims = if name.ends_with('s') { vec![values.len()] } else { Vec::new() };
    node.constant(TensorShape::new(dims, None)?, kind, values.into_iter())
}

/// `ConstantOfShape`.
pub fn filled<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let shape = node.shape_in(node.input(0)?)?;
    let (kind, value) = match tensor(node)? {
        Some(value) => (value.kind, node.scalar(&value)?),
        None => (ElementType::FLOAT, 0.0),
    };
    let values = iter::repeat_n(value, shape.len());
    node.constant(shape, kind, values)
}

pub fn shape<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let TensorShape { dims, batch } = &node.input(0)?.shape;
    let rank = dims.len() as i64;
    let bound = |name, default| -> Result<usize> {
        let axis = node.int(name)?.unwrap_or(default);
        Ok((if axis < 0 { axis + rank } else { axis }).clamp(0, rank) as usize)
    };
    let extent = |axis: usize| match (Some(axis) == *batch, dims[axis]) {
        (false, dim) => Ok(dim as f64),
        (true, 1) => Ok(node.context.batch_size),
        (true, _) => Err(node.mixes_samples()),
    };
    let values =
        (bound("start", 0)?..bound("end", rank)?).map(extent).collect::<Result<Vec<_>>>()?;
    node.constant(
        TensorShape::new(vec![values.len()], None)?,
        ElementType::INT64,
        values.into_iter(),
    )
}

pub fn cast<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let x = node.input(0)?;
    // These concern 8-bit floats only.
    node.ignore(&["saturate", "round_mode"]);
    let kind = if node.operator() == "CastLike" {
        node.input(1)?.kind
    } else {
        let kind = node.int("to")?.and_then(|code| ElementType::of(code.try_into().ok()?));
        kind.ok_or_else(|| node.bad_attribute("to"))?
    };
    let widens = x.kind.is_float() && kind.is_float() && kind.size() > x.kind.size();
    match x.term() {
        _ if kind == x.kind => Ok(x.clone()),
        None if widens => Ok(GraphValue { kind, ..x.clone() }),
        None => node.constant(x.shape.clone(), kind, node.values(x)?.iter().copied()),
        Some(_) if kind == ElementType::INT64 && matches!(x.kind, ElementType::Integer { .. }) => {
            Ok(GraphValue { kind, ..x.clone() })
        }
        // Only an embedding accepts the result.
        Some(_) if !kind.is_float() && kind.size() >= 4 && x.kind != ElementType::Boolean => {
            node.apply(&GraphValue { kind, ..x.clone() }, [Op::Piece(Primitive::Whole)])
        }
        Some(_) if !kind.is_float() => {
            Err(node.unsupported("rounds or thresholds a sample's values"))
        }
        // tf2onnx writes `Where` as a sum of products with such masks.
        Some(_) if x.kind == ElementType::Boolean => {
            let scalar =
                |value| node.constant(TensorShape::new(Vec::new(), None)?, kind, iter::once(value));
            super::arithmetic::either(node, x, &scalar(1.0)?, &scalar(0.0)?)
        }
        // A narrowing cast sets the precision of the arithmetic that follows, which is the
        // network's here. If no arithmetic follows, the rounding was its whole purpose.
        Some(term) if kind.size() >= x.kind.size() && is_only_rounded(node, term)? => {
            Err(node.unsupported("ends a pair of casts that rounds a sample's values"))
        }
        Some(_) => node.apply(&GraphValue { kind, ..x.clone() }, [Op::Affine(Affine::IDENTITY)]),
    }
}

/// Whether casts have rounded the values of `term` since they were last computed with.
fn is_only_rounded(node: &NodeView<'_, '_>, term: usize) -> Result<bool> {
    let terms = node.context.terms.borrow();
    let (kind, mut waiting) = (terms[term].kind, vec![term]);
    while let Some(term) = waiting.pop() {
        let SampleTerm { op, operands, origin, kind: earlier, .. } = &terms[term];
        node.budget().spend(operands.len())?;
        match op {
            Op::Select(_) | Op::Piece(Primitive::Concat) => waiting.extend(operands),
            Op::Affine(_) if origin.operator().starts_with("Cast") => waiting.extend(operands),
            _ if *earlier != kind && earlier.size() >= kind.size() => return Ok(true),
            _ => {}
        }
    }
    Ok(false)
}
