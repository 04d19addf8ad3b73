//! The operators that multiply a sample by a weight matrix.

use std::{vec, vec::Vec};

use super::arithmetic::combine;
use super::broadcast::{self, affine};
use crate::error::Result;
use crate::format::onnx::node::NodeView;
use crate::format::onnx::row::Affine;
use crate::format::onnx::term::{Op, Primitive, WeightProduct};
use crate::format::onnx::value::{GraphValue, TensorShape};

const NOT_DENSE: &str = "applies its weights at several places in a sample, so it is not dense";

/// `alpha * A' B' + beta * C`.
pub fn gemm<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let (a, b) = (node.input(0)?, node.input(1)?);
    let rank = a.shape.rank();
    if b.shape.rank() != 2 || rank == 0 || (rank != 2 && node.opset() < 29) {
        return Err(node.misfit());
    }
    if node.opset() < 7 {
        node.ignore(&["broadcast"]);
    }
    let (alpha, beta) = (node.float("alpha", 1.0)?, node.float("beta", 1.0)?);
    // `transA` swaps the last two axes, if there are two.
    let from_end = if node.flag("transA", false)? { 2 } else { 1 };
    let summed = [rank.saturating_sub(from_end), usize::from(node.flag("transB", false)?)];
    let y = product(node, [a, b], summed, alpha)?;
    match node.optional(2).filter(|_| beta != 0.0) {
        None => Ok(y),
        Some(c) if c.term().is_some() => {
            combine(node, "Add", &y, &node.apply(c, [affine(node, beta, 0.0)?])?)
        }
        Some(c) => {
            let bias = broadcast::row(node, c, &y.shape)?.map(|value| beta * value);
            node.apply(&y, [affine(node, 1.0, bias)?])
        }
    }
}

pub fn mat_mul<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let (a, b) = (node.input(0)?, node.input(1)?);
    if a.shape.rank() == 0 || b.shape.rank() == 0 {
        return Err(node.misfit());
    }
    let summed = [a.shape.rank() - 1, b.shape.rank().saturating_sub(2)];
    if a.term().is_some() && b.term().is_some() {
        return dot(node, [a, b], summed);
    }
    product(node, [a, b], summed, 1.0)
}

/// A row times a column, both of which are computed from the same sample.
fn dot<'a>(
    node: &NodeView<'_, 'a>,
    [a, b]: [&GraphValue<'a>; 2],
    summed: [usize; 2],
) -> Result<GraphValue<'a>> {
    let (rank, len, batch) = (a.shape.rank(), a.shape.len(), a.shape.batch);
    let is_stacked = batch.is_none_or(|axis| axis + 2 < rank);
    if [a.shape.dims[summed[0]], b.shape.dims[summed[1]], b.shape.len()] != [len; 3]
        || (b.shape.rank(), b.shape.batch) != (rank, batch)
        || !is_stacked
    {
        return Err(node.branch());
    }
    let products = combine(node, "Mul", a, &b.with_shape(a.shape.clone()))?;
    let shape = TensorShape::new(vec![1; if rank == 1 { 0 } else { rank }], batch)?;
    let mean = node.record(Op::Piece(Primitive::Mean), &[&products], shape)?;
    node.apply(&mean, [affine(node, len as f64, 0.0)?])
}

/// The product of a sample and a constant, on either side, summed along the given axis of each.
pub fn product<'a>(
    node: &NodeView<'_, 'a>,
    sides: [&GraphValue<'a>; 2],
    summed: [usize; 2],
    gain: f64,
) -> Result<GraphValue<'a>> {
    let side = match sides.map(|side| side.term()) {
        [Some(_), Some(_)] => return Err(node.branch()),
        [first, _] => usize::from(first.is_none()),
    };
    let (x, weights) = (sides[side], sides[1 - side]);
    let inputs = x.shape.dims[summed[side]];
    if x.shape.batch == Some(summed[side]) {
        return Err(node.mixes_samples());
    }
    if weights.shape.dims[summed[1 - side]] != inputs {
        return Err(node.misfit());
    }

    if x.term().is_none() {
        return fold(node, sides, summed, gain);
    }
    let stacked = weights.shape.dims.iter().rev().skip(2).any(|&dim| dim != 1);
    if x.shape.len() != inputs || stacked {
        return Err(node.unsupported(NOT_DENSE));
    }
    // The result has the sample's stacking axes, then the other matrix axis of each side.
    let stack = sides.iter().map(|side| side.shape.rank().saturating_sub(2)).max().unwrap_or(0);
    let (own_stack, mut dims) = (x.shape.rank().saturating_sub(2), vec![1; stack]);
    let mut batch =
        x.shape.batch.filter(|&axis| axis < own_stack).map(|axis| axis + stack - own_stack);
    for (GraphValue { shape, .. }, summed) in sides.into_iter().zip(summed) {
        for axis in (shape.rank().saturating_sub(2)..shape.rank()).filter(|&axis| axis != summed) {
            if shape.batch == Some(axis) {
                batch = Some(dims.len());
            }
            dims.push(shape.dims[axis]);
        }
    }
    let row_per_output = summed[1 - side] == weights.shape.rank() - 1;
    dense(node, x, weights, row_per_output, gain, TensorShape::new(dims, batch)?)
}

/// The product of two constant vectors or matrices, as in spectral normalisation.
fn fold<'a>(
    node: &NodeView<'_, 'a>,
    sides: [&GraphValue<'a>; 2],
    summed: [usize; 2],
    gain: f64,
) -> Result<GraphValue<'a>> {
    if sides
        .iter()
        .any(|side| side.shape.rank() > 2 || side.shape.batch.is_some() || !side.kind.is_float())
    {
        return Err(node.unsupported("multiplies constants that are not matrices of floats"));
    }
    let free = [0, 1].map(|side| {
        (sides[side].shape.rank() == 2).then(|| sides[side].shape.dims[1 - summed[side]])
    });
    let (shape, len) = (
        TensorShape::new(free.into_iter().flatten().collect(), None)?,
        sides[0].shape.dims[summed[0]],
    );
    node.budget().spend(shape.len().saturating_mul(len))?;
    let (values, counts) =
        ([node.values(sides[0])?, node.values(sides[1])?], free.map(|count| count.unwrap_or(1)));
    let at = |side: usize, line: usize, along: usize| {
        values[side]
            [if summed[side] == 0 { along * counts[side] + line } else { line * len + along }]
    };
    let entry = |index| {
        (0..len).map(|k| at(0, index / counts[1], k) * at(1, index % counts[1], k)).sum::<f64>()
    };
    let entries = (0..shape.len()).map(|index| gain * entry(index));
    node.constant(shape, sides[0].kind, entries)
}

/// A convolution whose kernel covers its whole input, so that it is applied once.
pub fn conv<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let (x, weights) = (node.input(0)?, node.input(1)?);
    let rank = x.shape.rank();
    if rank < 3 || weights.shape.rank() != rank {
        return Err(node.misfit());
    }
    let kernel = &weights.shape.dims[2..];
    let honour =
        |name, honoured: bool| if honoured { Ok(()) } else { Err(node.bad_attribute(name)) };
    let list = |name| node.ints(name).map(Option::unwrap_or_default);
    honour("group", node.int("group")?.unwrap_or(1) == 1)?;
    if x.shape.dims[0] != 1 || x.shape.dims[1..] != weights.shape.dims[1..] {
        return Err(node.unsupported(NOT_DENSE));
    }
    if x.shape.batch.is_some_and(|axis| axis > 0) {
        return Err(node.mixes_samples());
    }
    honour("pads", list("pads")?.iter().all(|&pad| pad == 0))?;
    // With one position, a stride is never taken.
    honour("strides", list("strides")?.iter().all(|&stride| stride > 0))?;
    honour(
        "dilations",
        list("dilations")?.iter().zip(kernel).all(|(&gap, &size)| gap == 1 || size == 1),
    )?;
    let stated = node.ints("kernel_shape")?;
    honour(
        "kernel_shape",
        stated.is_none_or(|it| it.iter().copied().eq(kernel.iter().map(|&size| size as i64))),
    )?;
    honour(
        "auto_pad",
        match node.text("auto_pad")? {
            None | Some(b"NOTSET" | b"VALID") => true,
            Some(b"SAME_UPPER" | b"SAME_LOWER") => kernel.iter().all(|&size| size == 1),
            _ => false,
        },
    )?;
    let dims: Vec<_> =
        (0..rank).map(|axis| if axis == 1 { weights.shape.dims[0] } else { 1 }).collect();
    let y = dense(node, x, weights, true, 1.0, TensorShape::new(dims, x.shape.batch)?)?;
    let Some(bias) = node.optional(2) else { return Ok(y) };
    let bias = broadcast::row(node, &broadcast::per_channel(node, bias, rank)?, &y.shape)?;
    node.apply(&y, [affine(node, 1.0, bias)?])
}

fn dense<'a>(
    node: &NodeView<'_, 'a>,
    x: &GraphValue<'a>,
    weights: &GraphValue<'a>,
    row_per_output: bool,
    gain: f64,
    shape: TensorShape,
) -> Result<GraphValue<'a>> {
    if weights.shape.batch.is_some() {
        return Err(node.mixes_samples());
    }
    if weights.kind != x.kind {
        return Err(node.invalid("has operands of different types"));
    }
    let dense = WeightProduct {
        weights: Some(node.data(weights)?.clone()),
        outputs: shape.len(),
        row_per_output,
        after: Affine::new(gain, 0.0),
        ..WeightProduct::identity(x.shape.len())
    };
    node.record(Op::Dense(dense), &[x], shape)
}
