//! NumPy's broadcasting, with the batch axis kept apart from the others.

use std::{rc::Rc, vec, vec::Vec};

use crate::error::Result;
use crate::format::onnx::node::NodeView;
use crate::format::onnx::row::{Affine, Clip, PerValue};
use crate::format::onnx::term::Op;
use crate::format::onnx::value::{GraphValue, TensorShape};

/// The shape that all of `shapes` broadcast to.
pub fn common(node: &NodeView<'_, '_>, shapes: &[&TensorShape]) -> Result<TensorShape> {
    let rank = shapes.iter().map(|shape| shape.rank()).max().unwrap_or(0);
    let batch_of = |shape: &TensorShape| shape.batch.map(|axis| axis + rank - shape.rank());
    let batched = shapes.iter().find(|shape| shape.batch.is_some());
    let batch = batched.and_then(|shape| batch_of(shape));
    let extent = batched.and_then(|shape| Some(shape.dims[shape.batch?]));
    let mut dims = vec![1; rank];
    for shape in shapes {
        for (axis, &dim) in (rank - shape.rank()..).zip(&shape.dims) {
            let apart = match batch_of(shape) {
                own @ Some(_) => own == batch && (Some(axis) != batch || Some(dim) == extent),
                None => Some(axis) != batch || dim == 1,
            };
            if !apart {
                return Err(node.mixes_samples());
            }
            if dims[axis] == 1 {
                dims[axis] = dim;
            } else if dim != 1 && dim != dims[axis] {
                return Err(node.misfit());
            }
        }
    }
    TensorShape::new(dims, batch)
}

/// The values of a constant, broadcast to `shape`.
pub fn values<'a>(
    node: &NodeView<'_, 'a>,
    constant: &GraphValue<'a>,
    shape: &TensorShape,
) -> Result<Rc<[f64]>> {
    let values = node.values(constant)?;
    if values.len() == shape.len() {
        return Ok(values);
    }
    Ok(constant.shape.spread(shape, node.budget())?.into_iter().map(|at| values[at]).collect())
}

/// A constant that meets a sample of `shape`, and may not enlarge it.
pub fn row<'a>(
    node: &NodeView<'_, 'a>,
    constant: &GraphValue<'a>,
    shape: &TensorShape,
) -> Result<PerValue> {
    if common(node, &[shape, &constant.shape])? != *shape || shape.len() == 0 {
        return Err(node.misfit());
    }
    let row = match constant.shape.len() {
        1 => node.scalar(constant)?.into(),
        _ => PerValue::new(values(node, constant, shape)?),
    };
    if row.held().iter().any(|value| value.is_nan()) {
        return Err(node.unsupported("combines a sample with NaN or with the batch size"));
    }
    Ok(row)
}

/// A sample under the shape that it is broadcast to. A single value is left for its user to spread.
pub fn sample<'a>(
    node: &NodeView<'_, 'a>,
    value: &GraphValue<'a>,
    shape: &TensorShape,
) -> Result<GraphValue<'a>> {
    if value.shape.len() == 1 || value.shape.len() == shape.len() {
        return Ok(value.with_shape(shape.clone()));
    }
    node.record(Op::Select(value.shape.spread(shape, node.budget())?), &[value], shape.clone())
}

/// A vector with a value for each channel, shaped to meet a tensor of `rank` along axis 1.
pub fn per_channel<'a>(
    node: &NodeView<'_, 'a>,
    vector: &GraphValue<'a>,
    rank: usize,
) -> Result<GraphValue<'a>> {
    aligned(node, vector, rank.saturating_sub(1))
}

/// Appends dimensions of 1 until `value` has `rank`.
pub fn aligned<'a>(
    node: &NodeView<'_, 'a>,
    value: &GraphValue<'a>,
    rank: usize,
) -> Result<GraphValue<'a>> {
    let mut dims: Vec<_> = value.shape.dims.clone();
    dims.resize(rank.max(dims.len()), 1);
    super::reshape::to(node, value, TensorShape::new(dims, value.shape.batch)?)
}

pub fn affine<'a>(
    node: &NodeView<'_, 'a>,
    scale: impl Into<PerValue>,
    shift: impl Into<PerValue>,
) -> Result<Op<'a>> {
    let affine = Affine::new(scale, shift);
    if !affine.scale.held().iter().chain(affine.shift.held()).all(|value| value.is_finite()) {
        return Err(node.unsupported("scales or shifts by a value that is not finite"));
    }
    Ok(Op::Affine(affine))
}

pub fn limits<'a>(node: &NodeView<'_, 'a>, clip: Clip) -> Result<Op<'a>> {
    let (low, high) = (clip.low.held(), clip.high.held());
    if low.iter().all(|&low| low < f64::INFINITY)
        && high.iter().all(|&high| high > f64::NEG_INFINITY)
    {
        Ok(Op::Clip(clip))
    } else {
        Err(node.unsupported("has limits that leave no finite value"))
    }
}
