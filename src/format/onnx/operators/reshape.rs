//! Operators that change a tensor's shape and leave its values in order.

use std::{vec, vec::Vec};

use crate::error::Result;
use crate::format::onnx::node::NodeView;
use crate::format::onnx::value::{Content, Data, GraphValue, TensorShape, is_open_batch};

/// `value` under a shape of the same length.
pub fn to<'a>(
    node: &NodeView<'_, 'a>,
    value: &GraphValue<'a>,
    shape: TensorShape,
) -> Result<GraphValue<'a>> {
    match value.content {
        Content::Constant(Data::Stored { transposed: true, .. }) => {
            node.constant(shape, value.kind, node.values(value)?.iter().copied())
        }
        _ => Ok(value.with_shape(shape)),
    }
}

/// Whether each sample lies in one piece, as it must to stay apart from the others in a reshape.
fn samples_are_contiguous(shape: &TensorShape) -> bool {
    shape.dims[..shape.batch.unwrap_or(0)].iter().all(|&dim| dim == 1)
}

pub fn reshape<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let (x, batch_size) = (node.input(0)?, node.context.batch_size);
    let target: Vec<f64> = if node.opset() < 5 {
        node.ints("shape")?.unwrap_or_default().iter().map(|&dim| dim as f64).collect()
    } else {
        node.values(node.input(1)?)?.to_vec()
    };
    let copy_zeros = !(node.opset() >= 14 && node.flag("allowzero", false)?);
    let (mut dims, mut batch, mut inferred) = (vec![1; target.len()], None, None);
    for (axis, &dim) in target.iter().enumerate() {
        let unplaced = x.shape.batch.is_some() && batch.is_none();
        if dim == 0.0 && copy_zeros {
            dims[axis] = *x.shape.dims.get(axis).ok_or_else(|| node.misfit())?;
            if x.shape.batch == Some(axis) && batch.replace(axis).is_some() {
                return Err(node.mixes_samples());
            }
        } else if dim == -1.0 && inferred.is_none() {
            inferred = Some(axis);
        } else if is_open_batch(dim) && unplaced {
            batch = Some(axis);
        } else if unplaced && inferred.is_none() && dim > 1.0 && dim % batch_size == 0.0 {
            (dims[axis], batch) = ((dim / batch_size) as usize, Some(axis));
        } else if dim >= 0.0 && dim.fract() == 0.0 {
            dims[axis] = dim as usize;
        } else {
            return Err(node.misfit());
        }
    }
    let mut shape = TensorShape::new(dims, batch)?;
    if let Some(axis) = inferred {
        shape.dims[axis] = x.shape.len().checked_div(shape.len()).ok_or_else(|| node.misfit())?;
        shape.batch = batch.or(x.shape.batch.and(inferred));
    }
    // A target that leaves no room for an open batch works for a batch of one, and means that.
    let lost = x.shape.batch.is_some() && shape.batch.is_none() && !is_open_batch(batch_size);
    if shape.len() != x.shape.len() || lost {
        return Err(node.misfit());
    }
    if !samples_are_contiguous(&x.shape) || !samples_are_contiguous(&shape) {
        return Err(node.mixes_samples());
    }
    to(node, x, shape)
}

pub fn flatten<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let x = node.input(0)?;
    let axis = match node.int("axis")?.unwrap_or(1) {
        axis if axis == x.shape.rank() as i64 => x.shape.rank(),
        axis => node.axis(axis, x.shape.rank())?,
    };
    let (outer, inner) = x.shape.dims.split_at(axis);
    if !samples_are_contiguous(&x.shape) && x.shape.batch != Some(axis) {
        return Err(node.mixes_samples());
    }
    let batch = x.shape.batch.map(|batch| usize::from(batch >= axis));
    to(node, x, TensorShape::new(vec![outer.iter().product(), inner.iter().product()], batch)?)
}

pub fn squeeze<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let x = node.input(0)?;
    let TensorShape { dims, batch } = &x.shape;
    let axes = match node.list("axes", 1, 13)?.filter(|axes| !axes.is_empty()) {
        Some(axes) => node.axes(&axes, dims.len())?,
        None => (0..dims.len()).filter(|&axis| dims[axis] == 1 && Some(axis) != *batch).collect(),
    };
    if axes.iter().any(|&axis| dims[axis] != 1) {
        return Err(node.misfit());
    }
    let kept: Vec<_> = (0..dims.len()).filter(|axis| !axes.contains(axis)).collect();
    // Squeezing the batch axis away works for a batch of one, and means that.
    let batch = kept.iter().position(|&axis| Some(axis) == *batch);
    to(node, x, TensorShape::new(kept.iter().map(|&axis| dims[axis]).collect(), batch)?)
}

pub fn unsqueeze<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let x = node.input(0)?;
    let axes = node.list("axes", 1, 13)?.ok_or_else(|| node.invalid("names no axes"))?;
    let mut shape = TensorShape::new(vec![1; x.shape.rank() + axes.len()], None)?;
    let axes = node.axes(&axes, shape.rank())?;
    for (old, new) in (0..shape.rank()).filter(|axis| !axes.contains(axis)).enumerate() {
        shape.dims[new] = x.shape.dims[old];
        if x.shape.batch == Some(old) {
            shape.batch = Some(new);
        }
    }
    to(node, x, shape)
}
