//! Operators that pick, repeat or reorder values.

use std::{vec, vec::Vec};

use super::broadcast::{self, affine};
use super::reshape;
use crate::error::Result;
use crate::format::onnx::node::NodeView;
use crate::format::onnx::row::PerValue;
use crate::format::onnx::term::{Op, Primitive, WeightProduct, keeps_all};
use crate::format::onnx::value::{
    Content, Data, ElementType, GraphValue, TensorShape, is_open_batch,
};

/// The values of `x` at `indices`, under `shape`.
fn pick<'a>(
    node: &NodeView<'_, 'a>,
    x: &GraphValue<'a>,
    indices: Vec<usize>,
    shape: TensorShape,
) -> Result<GraphValue<'a>> {
    if keeps_all(&indices, x.shape.len()) {
        reshape::to(node, x, shape)
    } else if x.term().is_some() {
        node.record(Op::Select(indices), &[x], shape)
    } else {
        let values = node.values(x)?;
        node.constant(shape, x.kind, indices.into_iter().map(|index| values[index]))
    }
}

/// Keeps `len` places along one axis. The `i`th of them was at `place(i)`.
fn along<'a>(
    node: &NodeView<'_, 'a>,
    x: &GraphValue<'a>,
    axis: usize,
    len: usize,
    place: impl Fn(usize) -> usize,
) -> Result<GraphValue<'a>> {
    if x.shape.batch == Some(axis) {
        return Err(node.mixes_samples());
    }
    let (mut dims, strides) = (x.shape.dims.clone(), x.shape.strides());
    dims[axis] = len;
    let shape = TensorShape::new(dims, x.shape.batch)?;
    let indices = shape
        .indices(node.budget(), |on, at| strides[on] * if on == axis { place(at) } else { at })?;
    pick(node, x, indices, shape)
}

pub fn transpose<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let x = node.input(0)?;
    let order = match node.ints("perm")? {
        Some(perm) if perm.len() != x.shape.rank() => return Err(node.bad_attribute("perm")),
        Some(perm) => node.axes(perm, x.shape.rank())?,
        None => (0..x.shape.rank()).rev().collect(),
    };
    let batch = order.iter().position(|&axis| Some(axis) == x.shape.batch);
    let shape = TensorShape::new(order.iter().map(|&axis| x.shape.dims[axis]).collect(), batch)?;
    // Weights stay in the file, to be read the other way round.
    if order == [1, 0]
        && let Content::Constant(Data::Stored { .. }) = x.content
    {
        let mut turned = x.with_shape(shape);
        if let Content::Constant(Data::Stored { transposed, .. }) = &mut turned.content {
            *transposed = !*transposed;
        }
        return Ok(turned);
    }
    let strides = x.shape.strides();
    pick(node, x, shape.indices(node.budget(), |axis, at| at * strides[order[axis]])?, shape)
}

pub fn slice<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let mut x = node.input(0)?.clone();
    let starts = node.list("starts", 1, 10)?.unwrap_or_default();
    let ends = node.list("ends", 2, 10)?.unwrap_or_default();
    let axes = node.list("axes", 3, 10)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = if node.opset() < 10 { None } else { node.list("steps", 4, 10)? };
    let steps = steps.unwrap_or_else(|| vec![1; starts.len()]);
    if starts.is_empty()
        || [ends.len(), axes.len(), steps.len()] != [starts.len(); 3]
        || steps.contains(&0)
    {
        return Err(node.invalid("has starts, ends, axes and steps that do not go together"));
    }
    for (at, axis) in node.axes(&axes, x.shape.rank())?.into_iter().enumerate() {
        let (dim, step) = (x.shape.dims[axis] as i64, steps[at]);
        if x.shape.batch == Some(axis) && (starts[at], step) == (0, 1) {
            // Exporters write "to the end" as the largest integer, or as a billion.
            let batch_size = node.context.batch_size;
            if ends[at] as f64
                >= if is_open_batch(batch_size) { 1e9 } else { batch_size * dim as f64 }
            {
                continue;
            }
        }
        let clamp = |index: i64, low: i64, high: i64| {
            (if index < 0 { index + dim } else { index }).max(low).min(high)
        };
        let (start, span) = if step > 0 {
            let start = clamp(starts[at], 0, dim);
            (start, clamp(ends[at], 0, dim) - start)
        } else {
            let start = clamp(starts[at], 0, dim - 1);
            (start, start - clamp(ends[at], -1, dim - 1))
        };
        let len = (span.max(0) as u64).div_ceil(step.unsigned_abs()) as usize;
        x = along(node, &x, axis, len, |at| (start + at as i64 * step) as usize)?;
    }
    Ok(x)
}

pub fn split<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let (x, parts) = (node.input(0)?, node.proto.output.len());
    let axis = node.axis(node.int("axis")?.unwrap_or(0), x.shape.rank())?;
    if x.shape.batch == Some(axis) {
        return Err(node.mixes_samples());
    }
    let dim = x.shape.dims[axis];
    let count = if node.opset() < 18 { None } else { node.int("num_outputs")? };
    node.budget().spend(parts)?;
    let sizes: Vec<usize> = match (node.list("split", 1, 13)?, count) {
        (Some(sizes), None) => {
            sizes.into_iter().map(|size| usize::try_from(size).unwrap_or(usize::MAX)).collect()
        }
        (None, None) => vec![dim / parts; parts],
        // The last part is the one that may be smaller.
        (None, Some(count)) if count == parts as i64 => {
            let size = dim.div_ceil(parts);
            (0..parts).map(|part| size.min(dim.saturating_sub(part * size))).collect()
        }
        _ => return Err(node.bad_attribute("num_outputs")),
    };
    if sizes.len() != parts || sizes.iter().copied().fold(0, usize::saturating_add) != dim {
        return Err(node.misfit());
    }
    let start: usize = sizes[..node.output].iter().sum();
    along(node, x, axis, sizes[node.output], |at| start + at)
}

pub fn gather<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let (x, indices) = (node.input(0)?, node.input(1)?);
    let axis = node.axis(node.int("axis")?.unwrap_or(0), x.shape.rank())?;
    if indices.term().is_some() {
        return embed(node, x, axis, indices);
    }
    let picked = take(node, x, axis, indices)?;
    let mut dims = x.shape.dims.clone();
    dims.splice(axis..=axis, indices.shape.dims.iter().copied());
    let batch = x
        .shape
        .batch
        .map(|batch| if batch > axis { batch + indices.shape.rank() - 1 } else { batch });
    reshape::to(node, &picked, TensorShape::new(dims, batch)?)
}

/// The rows of a constant `table` that a sample names.
fn embed<'a>(
    node: &NodeView<'_, 'a>,
    table: &GraphValue<'a>,
    axis: usize,
    indices: &GraphValue<'a>,
) -> Result<GraphValue<'a>> {
    let (weights, TensorShape { dims, batch }) = (Some(node.data(table)?.clone()), &table.shape);
    if !matches!(indices.kind, ElementType::Integer { .. }) {
        return Err(node.invalid("has indices that are not integers"));
    }
    if axis > 0 || batch.is_some() || !table.kind.is_float() || table.shape.len() == 0 {
        return Err(node.unsupported("looks a sample up in something other than rows of floats"));
    }
    let shape = TensorShape::new([&indices.shape.dims, &dims[1..]].concat(), indices.shape.batch)?;
    let outputs = table.shape.len() / dims[0];
    let rows = WeightProduct {
        weights,
        outputs,
        row_per_output: false,
        ..WeightProduct::identity(dims[0])
    };
    node.record(Op::Embedding(rows), &[&GraphValue { kind: table.kind, ..indices.clone() }], shape)
}

/// `Where` with a constant condition, such as a fixed mask.
pub fn mix<'a>(
    node: &NodeView<'_, 'a>,
    flags: &[f64],
    sides: [&GraphValue<'a>; 2],
    shape: TensorShape,
) -> Result<GraphValue<'a>> {
    if sides[0].kind != sides[1].kind {
        return Err(node.invalid("has operands of different types"));
    }
    let [yes, no] = sides.map(|side| side.shape.spread(&shape, node.budget()));
    let (yes, no, offset) = (yes?, no?, sides[0].shape.len());
    if !flags.contains(&0.0) {
        return pick(node, sides[0], yes, shape);
    }
    if flags.iter().all(|&flag| flag == 0.0) {
        return pick(node, sides[1], no, shape);
    }
    let both = TensorShape::new(vec![offset.saturating_add(sides[1].shape.len())], None)?;
    let both = end_to_end(node, &sides, sides[usize::from(sides[0].term().is_none())], &both)?;
    let place = |at: usize| if flags[at] != 0.0 { yes[at] } else { offset + no[at] };
    pick(node, &both, (0..shape.len()).map(place).collect(), shape)
}

/// scikit-learn's `ArrayFeatureExtractor`, which gathers columns.
pub fn features<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let x = node.input(0)?;
    if x.shape.rank() < 2 {
        return Err(node.unsupported("has an operand with fewer than two axes"));
    }
    take(node, x, x.shape.rank() - 1, node.input(1)?)
}

fn take<'a>(
    node: &NodeView<'_, 'a>,
    x: &GraphValue<'a>,
    axis: usize,
    indices: &GraphValue<'a>,
) -> Result<GraphValue<'a>> {
    let places =
        node.integers(indices)?.into_iter().map(|index| node.axis(index, x.shape.dims[axis]));
    let places = places.collect::<Result<Vec<_>>>()?;
    along(node, x, axis, places.len(), |at| places[at])
}

pub fn expand<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let x = node.input(0)?;
    let mut target = node.shape_in(node.input(1)?)?;
    // A fixed batch size is written as a plain number.
    if let Some(axis) =
        x.shape.batch.and_then(|it| (it + target.rank()).checked_sub(x.shape.rank()))
        && target.dims[axis] as f64 == node.context.batch_size
        && x.shape.batch.is_some_and(|own| x.shape.dims[own] == 1)
    {
        target.dims[axis] = 1;
    }
    let shape = broadcast::common(node, &[&x.shape, &target])?;
    pick(node, x, x.shape.spread(&shape, node.budget())?, shape)
}

pub fn tile<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let (x, repeats) = (node.input(0)?, node.shape_in(node.input(1)?)?);
    if repeats.rank() != x.shape.rank() {
        return Err(node.misfit());
    }
    if x.shape.batch.is_some_and(|axis| repeats.dims[axis] != 1 || repeats.batch.is_some())
        || repeats.batch.is_some_and(|axis| x.shape.dims[axis] != 1)
    {
        return Err(node.mixes_samples());
    }
    let dims =
        x.shape.dims.iter().zip(&repeats.dims).map(|(dim, count)| dim.saturating_mul(*count));
    let (shape, strides) =
        (TensorShape::new(dims.collect(), x.shape.batch.or(repeats.batch))?, x.shape.strides());
    pick(
        node,
        x,
        shape.indices(node.budget(), |axis, at| at % x.shape.dims[axis] * strides[axis])?,
        shape,
    )
}

pub fn concat<'a>(node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    let parts = node.inputs()?;
    let axis = node.int("axis")?.or((node.opset() < 4).then_some(1));
    let first = *parts.iter().find(|part| part.term().is_some()).unwrap_or(&parts[0]);
    let axis = node.axis(axis.ok_or_else(|| node.invalid("names no axis"))?, first.shape.rank())?;
    if parts.len() == 1 {
        return Ok(first.clone());
    }
    let mut dims = first.shape.dims.clone();
    dims[axis] = 0;
    for GraphValue { shape, kind, .. } in &parts {
        // A single constant row beside an open batch works for a batch of one, and means that.
        let single = shape.batch.is_none() && is_open_batch(node.context.batch_size);
        if (shape.batch != first.shape.batch && !single) || first.shape.batch == Some(axis) {
            return Err(node.mixes_samples());
        }
        let fits = |other| other == axis || shape.dims[other] == dims[other];
        if *kind != first.kind || shape.rank() != dims.len() || !(0..dims.len()).all(fits) {
            return Err(node.misfit());
        }
        dims[axis] = dims[axis].saturating_add(shape.dims[axis]);
    }
    let shape = TensorShape::new(dims, first.shape.batch)?;
    node.budget().spend(shape.len())?;
    let parts: Vec<_> = parts.into_iter().filter(|part| part.shape.len() > 0).collect();
    let joined = end_to_end(node, &parts, first, &shape)?;

    // The parts take turns once for each place on the axes before `axis`.
    let turns = if parts.is_empty() { 0 } else { shape.dims[..axis].iter().product() };
    let mut indices = Vec::with_capacity(shape.len());
    for turn in 0..turns {
        let mut start = 0;
        for part in &parts {
            let run = part.shape.len() / turns;
            indices.extend(start + turn * run..start + (turn + 1) * run);
            start += part.shape.len();
        }
    }
    pick(node, &joined, indices, shape)
}

/// All values of each part in turn. `sample` is a part that is not constant, if there is one.
fn end_to_end<'a>(
    node: &NodeView<'_, 'a>,
    parts: &[&GraphValue<'a>],
    sample: &GraphValue<'a>,
    shape: &TensorShape,
) -> Result<GraphValue<'a>> {
    if sample.term().is_none() {
        let values = parts.iter().map(|part| node.values(part)).collect::<Result<Vec<_>>>()?;
        return node.constant(
            shape.clone(),
            sample.kind,
            values.iter().flat_map(|it| it.iter().copied()),
        );
    }
    // A constant part becomes zero times the sample, plus itself.
    let computed = |part: &&GraphValue<'a>| match part.term() {
        Some(_) => Ok((*part).clone()),
        None => {
            let copies =
                node.record(Op::Select(vec![0; part.shape.len()]), &[sample], part.shape.clone())?;
            node.apply(&copies, [affine(node, 0.0, PerValue::new(node.values(part)?))?])
        }
    };
    let parts = parts.iter().map(computed).collect::<Result<Vec<_>>>()?;
    if let [only] = &parts[..] {
        return Ok(only.with_shape(shape.clone()));
    }
    node.record(Op::Piece(Primitive::Concat), &parts.iter().collect::<Vec<_>>(), shape.clone())
}
