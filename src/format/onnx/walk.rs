//! Follows one sample through the graph, from its inputs to the wanted tensor.

use core::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::{vec, vec::Vec};

use super::file::ModelFile;
use super::graph::{FixedInputs, Producer, TensorGraph};
use super::inputs::{self, BatchAxis, GraphInput, invalid};
use super::limits::Budget;
use super::node::{NodeView, WalkContext};
use super::origin::Origin;
use super::row::Affine;
use super::term::{Op, Primitive, SampleTerm};
use super::value::{Content, ElementType, GraphValue};
use super::{assembly, operators, output};
use crate::error::{OnnxError, Result};
use crate::float::Float;
use crate::network::{Network, Wiring};

type Needed<'a> = [(&'a str, Producer<'a>)];
type KnownTensors<'a> = BTreeMap<&'a str, GraphValue<'a>>;

pub fn import<'a, T: Float>(
    model: &'a ModelFile<'a>,
    name: Option<&'a str>,
    fixed: &'a FixedInputs,
) -> Result<Network<T>> {
    let graph = TensorGraph::new(model, fixed)?;
    let wanted = output::choose(model, &graph, name)?;
    let needed = graph.needed_for(&wanted)?;
    let (mut unplaced, mut values) = (BTreeSet::new(), KnownTensors::new());
    for &(name, producer) in &needed {
        match producer {
            Producer::Input | Producer::Fixed => _ = unplaced.insert(name),
            Producer::Initializer(stored) => _ = values.insert(name, model.initializer(stored)?),
            Producer::Node(index, _) => {
                // An unknown operator explains more than any fault that it leads to.
                operators::find(index, &model.nodes[index])?;
                model.open_external_data(&model.nodes[index])?;
            }
        }
    }
    let is_alone = unplaced.iter().filter(|&&name| !fixed.contains_key(name)).count() == 1;
    let likely_width = || first_width(model, &needed, &values).filter(|_| is_alone);
    let inputs = (model.inputs.iter().filter(|input| unplaced.remove(&*input.name)))
        .map(|it| GraphInput::new(it, fixed.get(&it.name).map(Vec::as_slice), likely_width))
        .collect::<Result<Vec<_>>>()?;

    let mut outcomes = inputs::batch_axes(&inputs)
        .into_iter()
        .map(|batch| evaluate(model, &inputs, batch, &needed, &mut values));
    let likeliest = outcomes.next().expect("there is always a way to see the batch");
    let context = likeliest.or_else(|error| outcomes.find_map(Result::ok).ok_or(error))?;

    let result = |&name: &&str| match &values[name] {
        GraphValue { kind: ElementType::Boolean, .. } => {
            Err(invalid(name, "does not hold numbers"))
        }
        value => Ok(value.term().ok_or_else(|| OnnxError::InputCount {
            output: name.into(),
            inputs: inputs.iter().map(|input| input.name.into()).collect(),
            outputs: graph.output_names(),
        })?),
    };
    let mut terms = context.terms.into_inner();
    let last = join(&mut terms, wanted.iter().map(result).collect::<Result<_>>()?);
    let wiring = place_inputs(&mut terms[..=last], &inputs)?;
    assembly::network(wiring, &terms, last, &context.budget)
}

/// Term 0 stands for the network's input, and the graph's inputs that are not fixed follow it.
fn evaluate<'a>(
    model: &'a ModelFile<'a>,
    inputs: &[GraphInput<'a>],
    batch: BatchAxis,
    needed: &Needed<'a>,
    values: &mut KnownTensors<'a>,
) -> Result<WalkContext<'a>> {
    let given = |width, kind| SampleTerm {
        op: Op::Input,
        operands: Vec::new(),
        width,
        kind,
        origin: Origin::default(),
    };
    let (budget, mut terms) =
        (Budget::for_bytes(model.bytes()), vec![given(0, ElementType::INT64)]);
    for input @ &GraphInput { name, kind, fixed, .. } in inputs {
        if let Some(fixed) = fixed {
            values.insert(name, input.constant(fixed, batch, &budget)?);
            continue;
        }
        let (shape, content) = (input.shape(batch)?, Content::Term(terms.len()));
        budget.spend(shape.len())?;
        terms.push(given(shape.len(), kind));
        values.insert(name, GraphValue { shape, kind, content });
    }
    let context = WalkContext { model, budget, batch_size: batch.size, terms: RefCell::new(terms) };
    for &(name, producer) in needed {
        if let Producer::Node(index, output) = producer {
            let proto = &model.nodes[index];
            let inputs = proto.input.iter().map(|name| values.get(name.as_str())).collect();
            let node = NodeView::new(&context, (index, output), inputs);
            let value = operators::run(operators::find(index, proto)?, &node)?;
            values.insert(name, value);
        }
    }
    Ok(context)
}

/// The term that has these terms side by side.
fn join(terms: &mut Vec<SampleTerm<'_>>, operands: Vec<usize>) -> usize {
    if let [only] = operands[..] {
        return only;
    }
    let width = operands.iter().map(|&term| terms[term].width).fold(0, usize::saturating_add);
    let SampleTerm { kind, origin, .. } = terms[operands[0]];
    terms.push(SampleTerm { op: Op::Piece(Primitive::Concat), operands, width, kind, origin });
    terms.len() - 1
}

/// Makes each input that the last term depends on a run of term 0.
fn place_inputs(terms: &mut [SampleTerm<'_>], inputs: &[GraphInput<'_>]) -> Result<Wiring> {
    let mut is_read = vec![false; terms.len()];
    is_read[terms.len() - 1] = true;
    for (index, term) in terms.iter().enumerate().rev() {
        if is_read[index] {
            term.operands.iter().for_each(|&operand| is_read[operand] = true);
        }
    }
    let free = inputs.iter().filter(|input| input.fixed.is_none());
    let read: Vec<_> = (1..terms.len()).zip(free).filter(|&(term, _)| is_read[term]).collect();
    terms[0].width = read.iter().map(|&(term, _)| terms[term].width).sum();
    let mut wiring = Wiring::new(terms[0].width);
    for &(term, input) in &read {
        let term = &mut terms[term];
        term.operands.push(0);
        term.op = match read.len() {
            1 => Op::Affine(Affine::IDENTITY),
            _ => Op::Select(wiring.name_input(input.name, term.width)?.collect()),
        };
    }
    Ok(wiring)
}

/// The width that the first weight matrix takes, for an input that does not declare its own.
fn first_width(
    model: &ModelFile<'_>,
    needed: &Needed<'_>,
    stored: &KnownTensors<'_>,
) -> Option<usize> {
    let mut nodes = needed.iter().filter_map(|(_, producer)| match producer {
        Producer::Node(index, _) => Some(&model.nodes[*index]),
        _ => None,
    });
    let node = nodes.find(|node| matches!(node.op_type.as_str(), "Gemm" | "MatMul"))?;
    let transposed = node.attribute.iter().any(|it| it.name == "transB" && it.i.unwrap_or(0) != 0);
    let dims = &stored.get(node.input.get(1)?.as_str())?.shape.dims;
    dims.get(usize::from(transposed)).copied().filter(|&width| width > 0)
}
