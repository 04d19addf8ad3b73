//! Follows one sample through the graph, from its input to the wanted tensor.

use core::cell::RefCell;
use std::collections::BTreeMap;
use std::{vec, vec::Vec};

use super::file::Model;
use super::file::proto::ValueInfoProto;
use super::graph::{Graph, Producer};
use super::limits::Budget;
use super::node::{Context, Node};
use super::origin::Origin;
use super::term::{Op, Term};
use super::value::{Content, Kind, OPEN_BATCH, Shape, Value};
use super::{chain, operators, output};
use crate::error::{Error, OnnxError, Result};
use crate::float::Float;
use crate::network::Network;

type Needed<'a> = [(&'a str, Producer<'a>)];
type Values<'a> = BTreeMap<&'a str, Value<'a>>;

pub fn import<'a, T: Float>(model: &'a Model<'a>, name: Option<&'a str>) -> Result<Network<T>> {
    let graph = Graph::new(model)?;
    let wanted = graph.unzipped(name.map_or_else(|| output::default(model, &graph), Ok)?);
    let needed = graph.needed_for(wanted)?;
    let (mut inputs, mut values) = (Vec::new(), Values::new());
    for &(name, producer) in &needed {
        match producer {
            Producer::Input(input) => inputs.push(input),
            Producer::Initializer(stored) => _ = values.insert(name, model.initializer(stored)?),
            Producer::Node(index, _) => {
                // An unknown operator explains more than any fault that it leads to.
                operators::find(index, &model.nodes[index])?;
                model.open_external_data(&model.nodes[index])?;
            }
        }
    }
    let input_count = |inputs: &[&ValueInfoProto]| -> Error {
        let inputs = inputs.iter().map(|input| input.name.clone()).collect();
        OnnxError::InputCount { output: wanted.into(), inputs, outputs: graph.output_names() }
            .into()
    };
    let [input] = inputs[..] else { return Err(input_count(&inputs)) };
    let invalid =
        |tensor: &str, problem| OnnxError::InvalidTensor { tensor: tensor.into(), problem };
    let kind = input.tensor_type().and_then(|tensor| Kind::of(tensor.elem_type));
    let kind = kind.filter(|&kind| kind != Kind::Boolean);
    let kind = kind.ok_or_else(|| invalid(&input.name, "does not hold numbers"))?;

    let mut first_error = None;
    for (shape, batch_size) in readings(input, || first_width(model, &needed, &values))? {
        let sample = Term {
            op: Op::Input,
            operands: Vec::new(),
            width: shape.len(),
            kind,
            origin: Origin::default(),
        };
        let budget = Budget::for_bytes(model.bytes());
        let context = Context { model, budget, batch_size, terms: RefCell::new(vec![sample]) };
        context.budget.spend(shape.len())?;
        values.insert(&input.name, Value { shape, kind, content: Content::Term(0) });
        if let Err(error) = evaluate(&context, &needed, &mut values) {
            first_error.get_or_insert(error);
            continue;
        }
        let result = &values[wanted];
        if result.kind == Kind::Boolean {
            return Err(invalid(wanted, "does not hold numbers").into());
        }
        let last = result.term().ok_or_else(|| input_count(&[]))?;
        return chain::network(&context.terms.borrow(), last, &context.budget);
    }
    Err(first_error.unwrap_or_else(|| invalid(&input.name, "has samples of unknown size").into()))
}

fn evaluate<'a>(context: &Context<'a>, needed: &Needed<'a>, values: &mut Values<'a>) -> Result<()> {
    for &(name, producer) in needed {
        if let Producer::Node(index, output) = producer {
            let proto = &context.model.nodes[index];
            let inputs = proto.input.iter().map(|name| values.get(name.as_str())).collect();
            let node = Node::new(context, (index, output), inputs);
            let value = operators::run(operators::find(index, proto)?, &node)?;
            values.insert(name, value);
        }
    }
    Ok(())
}

/// The ways to see the input as a batch of samples, likeliest first, each with its batch size.
///
/// ONNX does not say which axis is the batch. An open one is. If all are fixed it may be the first,
/// the second of two, or none. A wrong guess is safe, since the operators refuse to mix samples.
fn readings(
    input: &ValueInfoProto,
    first_width: impl FnOnce() -> Option<usize>,
) -> Result<Vec<(Shape, f64)>> {
    let mut dims: Vec<Option<usize>> = match input.tensor_type().and_then(|it| it.shape.as_ref()) {
        Some(shape) => {
            let fixed = |dim: Option<i64>| usize::try_from(dim?).ok().filter(|&dim| dim > 0);
            shape.dim.iter().map(|dim| fixed(dim.dim_value)).collect()
        }
        None => vec![None, None],
    };
    if dims == [None, None] {
        dims[1] = first_width();
    }
    let open: Vec<_> = (0..dims.len()).filter(|&axis| dims[axis].is_none()).collect();
    let batch_axes = match (&open[..], &dims[..]) {
        ([axis], _) => vec![Some(*axis)],
        ([], [] | [_] | [Some(1), ..]) => vec![None],
        ([], [_, _]) => vec![Some(0), None, Some(1)],
        ([], _) => vec![Some(0), None],
        _ => Vec::new(),
    };
    let reading = |batch: Option<usize>| {
        let extent =
            |(axis, dim): (usize, &Option<usize>)| dim.filter(|_| Some(axis) != batch).unwrap_or(1);
        let shape = Shape::new(dims.iter().enumerate().map(extent).collect(), batch)?;
        Ok((shape, batch.map_or(1.0, |axis| dims[axis].map_or(OPEN_BATCH, |size| size as f64))))
    };
    batch_axes.into_iter().map(reading).collect()
}

/// The width that the first weight matrix takes, for an input that does not declare its own.
fn first_width(model: &Model<'_>, needed: &Needed<'_>, stored: &Values<'_>) -> Option<usize> {
    let mut nodes = needed.iter().filter_map(|(_, producer)| match producer {
        Producer::Node(index, _) => Some(&model.nodes[*index]),
        _ => None,
    });
    let node = nodes.find(|node| matches!(node.op_type.as_str(), "Gemm" | "MatMul"))?;
    let transposed = node.attribute.iter().any(|it| it.name == "transB" && it.i.unwrap_or(0) != 0);
    let dims = &stored.get(node.input.get(1)?.as_str())?.shape.dims;
    dims.get(usize::from(transposed)).copied().filter(|&width| width > 0)
}
