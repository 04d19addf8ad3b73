//! Which of a graph's tensors the caller means.

use std::collections::{BTreeMap, BTreeSet};
use std::{string::String, vec, vec::Vec};

use super::file::proto::{NodeProto, ValueInfoProto, attribute_type};
use super::file::{ModelFile, malformed};
use super::graph::{Producer, TensorGraph};
use super::limits;
use super::value::ElementType;
use crate::error::Result;

type Names<'a> = BTreeSet<&'a str>;

/// The tensors to import, side by side. There are several for a policy with several decisions.
pub fn choose<'a>(
    model: &'a ModelFile<'a>,
    graph: &TensorGraph<'a>,
    name: Option<&'a str>,
) -> Result<Vec<&'a str>> {
    let name = name.map_or_else(|| default(model, graph), Ok)?;
    let scores = |label: &'a str| match before_renaming(model, graph, label)? {
        (_, node) if node.op_type == "ArgMax" => node.input.first().map(String::as_str),
        (label, node) if node.op_type == "LinearClassifier" && node.output[0] == label => {
            Some(Flow::new(model, graph).normalised(node.output.get(1)?))
        }
        _ => None,
    };
    let decisions = || {
        let (_, node) = before_renaming(model, graph, name)?;
        let joins = node.op_type == "Concat" && (1..=limits::DECISIONS).contains(&node.input.len());
        joins.then(|| node.input.iter().map(|label| scores(label)).collect())?
    };
    let found = scores(name).map(|scores| vec![scores]).or_else(decisions);
    Ok(found.unwrap_or(vec![name]).into_iter().map(|name| graph.unzipped(name)).collect())
}

/// The tensor that `name` only reshapes or puts other labels to, and the node that computes it.
fn before_renaming<'a>(
    model: &ModelFile<'a>,
    graph: &TensorGraph<'a>,
    mut name: &'a str,
) -> Option<(&'a str, &'a NodeProto)> {
    // The bound ends a cycle.
    for _ in &model.nodes {
        let node = graph.node(name)?;
        name = match &*node.op_type {
            "ArrayFeatureExtractor" if graph.is_stored(node.input.first()?) => node.input.get(1)?,
            operator if operator == "LabelEncoder" || keeps_values(node) => node.input.first()?,
            _ => return Some((name, node)),
        };
    }
    None
}

/// The first output that depends on an input and draws no random numbers. If that is a label, the
/// probabilities or scores behind it.
fn default<'a>(model: &'a ModelFile<'a>, graph: &TensorGraph<'a>) -> Result<&'a str> {
    let first = model.outputs.first().ok_or_else(|| malformed("the graph has no outputs"))?;
    if model.outputs.len() == 1 && model.nodes.iter().all(|node| node.op_type != "ArgMax") {
        return Ok(&first.name);
    }
    let flow = Flow::new(model, graph);
    let random = flow.downstream(flow.results_of(is_random), |_, _| true);
    let varying = || model.outputs.iter().filter(|output| flow.varying.contains(&*output.name));
    // Where no output will do, the import says what is wrong with the likeliest.
    let output = varying().find(|output| !random.contains(&*output.name));
    let output = output.or_else(|| varying().next()).unwrap_or(first);
    let behind = flow.decision(output).and_then(|decision| {
        let scores = decision.input.iter().find(|input| flow.varying.contains(input.as_str()))?;
        flow.probabilities(scores).or((decision.op_type == "ArgMax").then_some(scores))
    });
    Ok(behind.unwrap_or(&output.name))
}

/// The ways that values take through a graph.
struct Flow<'g, 'a> {
    model: &'a ModelFile<'a>,
    graph: &'g TensorGraph<'a>,
    /// For each tensor, the index of each node that reads it, and its place among that node's inputs.
    readers: BTreeMap<&'a str, Vec<(usize, usize)>>,
    /// The tensors that may depend on the values of an input.
    varying: Names<'a>,
}

impl<'g, 'a> Flow<'g, 'a> {
    fn new(model: &'a ModelFile<'a>, graph: &'g TensorGraph<'a>) -> Self {
        let mut readers = BTreeMap::<_, Vec<_>>::new();
        for (index, node) in model.nodes.iter().enumerate() {
            for (place, input) in node.input.iter().enumerate() {
                readers.entry(input.as_str()).or_default().push((index, place));
            }
        }
        readers.remove("");
        let flow = Self { model, graph, readers, varying: Names::new() };
        // A missing tensor counts as an input, so that a damaged output is refused, not passed over.
        let inputs = (flow.readers.keys().copied().chain(flow.outputs()))
            .filter(|name| matches!(graph.producer(name), Ok(Producer::Input) | Err(_)));
        let varying = flow.downstream(inputs.chain(flow.results_of(has_subgraph)), reads_values);
        Self { varying, ..flow }
    }

    fn outputs(&self) -> impl Iterator<Item = &'a str> {
        self.model.outputs.iter().map(|output| output.name.as_str())
    }

    fn results_of(&self, wanted: impl Fn(&NodeProto) -> bool) -> impl Iterator<Item = &'a str> {
        let nodes = self.model.nodes.iter().filter(move |node| wanted(node));
        nodes.flat_map(|node| &node.output).map(String::as_str)
    }

    /// `sources`, and all that is computed from them by the nodes and inputs that `passes` accepts.
    fn downstream(
        &self,
        sources: impl IntoIterator<Item = &'a str>,
        passes: impl Fn(&NodeProto, usize) -> bool,
    ) -> Names<'a> {
        let mut waiting = Vec::from_iter(sources);
        let (mut reached, mut visited) = (Names::new(), BTreeSet::new());
        while let Some(name) = waiting.pop() {
            let readers = reached.insert(name).then(|| self.readers.get(name)).flatten();
            for &(index, place) in readers.into_iter().flatten() {
                let node = &self.model.nodes[index];
                if passes(node, place) && visited.insert(index) {
                    waiting.extend(node.output.iter().map(String::as_str));
                }
            }
        }
        reached
    }

    /// The node that computes `name`, and those before it for as long as each has one varying input.
    fn upstream(&self, name: &str) -> impl Iterator<Item = &'a NodeProto> {
        let before = |node: &&'a NodeProto| {
            let mut varying = node.input.iter().filter(|input| self.varying.contains(&***input));
            self.graph.node(varying.next().filter(|_| varying.next().is_none())?)
        };
        // The bound ends a cycle.
        core::iter::successors(self.graph.node(name), before).take(self.model.nodes.len())
    }

    /// The node that turns scores into `output`, if that is a label.
    fn decision(&self, output: &ValueInfoProto) -> Option<&'a NodeProto> {
        let kind = output.tensor_type().and_then(|tensor| ElementType::of(tensor.elem_type));
        let is_float = kind.is_none_or(ElementType::is_float);
        let renames = |node: &&NodeProto| match node.op_type.as_str() {
            "ArrayFeatureExtractor" | "Concat" | "Gather" | "LabelEncoder" => true,
            "Add" | "Where" => !is_float,
            _ => keeps_values(node),
        };
        self.upstream(&output.name).find(|node| !renames(node)).filter(|node| {
            match node.op_type.as_str() {
                "ArgMax" => true,
                "ArgMin" | "Greater" | "GreaterOrEqual" | "Round" | "TopK" => !is_float,
                _ => false,
            }
        })
    }

    /// The output that holds a linear classifier's `scores`, perhaps as shares of their sum.
    fn normalised(&self, scores: &'a str) -> &'a str {
        let passes = |node: &NodeProto, _| keeps_values(node) || node.op_type == "Normalizer";
        let copies = self.downstream([scores], passes);
        self.outputs().find(|name| copies.contains(name)).unwrap_or(scores)
    }

    /// The output that holds a probability for each of `scores`.
    fn probabilities(&self, scores: &'a str) -> Option<&'a str> {
        let first = self.upstream(scores).take_while(|node| keeps_order(node)).last();
        let logits = first.and_then(|node| node.input.first()).map_or(scores, String::as_str);
        // A softmax may have a temperature, or be spelled out with a maximum and a sum of its own.
        let derived = self.downstream([logits], |_, _| true);
        let head =
            self.downstream([logits], |node, place| match (&*node.op_type, &node.input[..]) {
                _ if place > 0 => false,
                ("Div", [_, other]) if !self.varying.contains(&**other) => true,
                ("Div" | "Sub", [_, other]) => derived.contains(&**other),
                _ => keeps_order(node),
            });
        let is_softmax = |node: &NodeProto| {
            let operand = |at: usize| Some(&*self.graph.node(node.input.get(at)?)?.op_type);
            match (&*node.op_type, operand(0)) {
                ("Softmax", _) | ("Exp", Some("LogSoftmax")) | ("Div", Some("Exp" | "Sigmoid")) => {
                    true
                }
                // One class against the rest has a sigmoid for each, and divides them by their sum.
                ("Div", Some("Concat")) => operand(1) == Some("ReduceSum"),
                _ => false,
            }
        };
        let output_of = |operator: &dyn Fn(&NodeProto) -> bool| {
            let results = self.results_of(operator).filter(|name| head.contains(name));
            let copies = self.downstream(results, |node, place| place == 0 && keeps_values(node));
            self.outputs().find(|name| copies.contains(name))
        };
        output_of(&is_softmax).or_else(|| output_of(&|node| node.op_type == "Sigmoid"))
    }
}

fn is_random(node: &NodeProto) -> bool {
    node.op_type.starts_with("Random") || matches!(&*node.op_type, "Bernoulli" | "Multinomial")
}

/// A subgraph can read any tensor without naming it among its node's inputs.
fn has_subgraph(node: &NodeProto) -> bool {
    node.attribute.iter().any(|attribute| attribute.r#type == attribute_type::GRAPH)
}

/// Whether the input at `place` gives more than its shape or its type.
fn reads_values(node: &NodeProto, place: usize) -> bool {
    !matches!((&*node.op_type, place), ("EyeLike" | "Shape" | "Size", _) | ("CastLike", 1))
}

fn keeps_values(node: &NodeProto) -> bool {
    matches!(
        &*node.op_type,
        "Cast" | "Flatten" | "Identity" | "Reshape" | "Squeeze" | "Unsqueeze" | "ZipMap"
    )
}

/// Whether the highest score stays the highest.
fn keeps_order(node: &NodeProto) -> bool {
    keeps_values(node)
        || matches!(&*node.op_type, "Exp" | "Log" | "LogSoftmax" | "Sigmoid" | "Softmax")
}
