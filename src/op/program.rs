//! A graph made ready to run: without what its outputs do not need, fused, and with a place on the
//! tape for each value.

use alloc::{vec, vec::Vec};

use super::destination::Slope;
use super::fused::Fused;
use super::graph::{Graph, Node, Owner};
use super::list::Op;

/// What a program is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Forward only, so a value gives up its place once it has been read.
    Prediction,
    /// Forward and back.
    Gradients { with_dropout: bool },
    /// Forward and back with nothing fused, so that every value and slope can be looked at.
    Inspection,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Program {
    /// The inputs, then the operations. Values are numbered by their places on the tape.
    nodes: Vec<Node>,
    input_count: usize,
    pub outputs: Vec<usize>,
    pub purpose: Purpose,
    /// The number of places.
    pub places: usize,
    /// For each tensor that training changes, the operations that read it.
    readers: Vec<Vec<usize>>,
    /// For each of those tensors, whether it is read by index. It is empty if none is.
    pub is_looked_up: Vec<bool>,
    /// Whether its input is the entries of sparse samples.
    pub takes_entries: bool,
    first_dense: Option<usize>,
}

impl Program {
    pub fn new(graph: &Graph, outputs: &[usize], purpose: Purpose) -> Self {
        let (mut graph, mut outputs) = (graph.clone(), outputs.to_vec());
        let has_effect = |op: &Op| match op {
            Op::Dropout(_) => purpose == Purpose::Gradients { with_dropout: true },
            Op::Activate(op) => {
                purpose == Purpose::Inspection || op.order > 0 || !op.activation.is_identity()
            }
            _ => true,
        };
        bypass(&mut graph, &mut outputs, |graph, value| !has_effect(&graph.nodes[value].op));
        if purpose != Purpose::Inspection {
            fuse(&mut graph, &mut outputs, purpose);
        }

        let is_source = graph.sources_of(&outputs);
        let (mut nodes, operations): (Vec<_>, Vec<_>) =
            graph.nodes.into_iter().partition(|node| node.op == Op::Input);
        let input_count = nodes.len();
        nodes.extend(operations.into_iter().filter(|node| is_source[node.output]));
        let places = assign_places(&mut nodes, &mut outputs, is_source.len(), purpose);

        let mut readers = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            readers.resize(readers.len().max(node.parameters.numbers.end), Vec::new());
            readers[node.parameters.numbers.clone()]
                .iter_mut()
                .for_each(|readers| readers.push(index));
        }
        let mut is_looked_up = Vec::new();
        for node in nodes.iter().filter(|node| matches!(node.op, Op::Embed(_) | Op::Bag(_))) {
            is_looked_up.resize(readers.len(), false);
            is_looked_up[node.parameters.numbers.start] = true;
        }
        let takes_entries = nodes.iter().any(|node| matches!(node.op, Op::Bag(_) | Op::Unpack(_)));
        let first = nodes
            .iter()
            .position(|node| node.op != Op::Input && node.parameters.owner != Owner::InputScaling)
            .unwrap_or(0);
        let is_bypassed = nodes[first + 1..]
            .iter()
            .flat_map(Node::inputs)
            .chain(&outputs)
            .any(|&value| value < first);
        let is_dense = matches!(nodes[first].op, Op::Dense(_) | Op::Fused(_))
            && input_count == 1
            && !is_bypassed;
        Self {
            nodes,
            input_count,
            outputs,
            purpose,
            places,
            readers,
            is_looked_up,
            takes_entries,
            first_dense: is_dense.then(|| first - 1),
        }
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    #[inline(always)]
    pub fn operations(&self) -> &[Node] {
        &self.nodes[self.input_count..]
    }

    /// The place among the operations of the first dense one, if all of the input passes through
    /// that, with at most a scaling before it.
    #[inline(always)]
    pub fn first_dense(&self) -> Option<usize> {
        self.first_dense
    }

    /// The operations that read tensor `number`.
    #[inline(always)]
    pub fn readers_of(&self, number: usize) -> impl Iterator<Item = &Node> {
        self.readers
            .get(number)
            .map_or(&[][..], Vec::as_slice)
            .iter()
            .map(|&index| &self.nodes[index])
    }

    /// Unless the program is for prediction, each value has the place of its node.
    #[inline(always)]
    pub fn slope_of(&self, value: usize) -> Slope {
        if let Op::Fused(op) = &self.nodes[value].op { op.slope() } else { Slope::One }
    }
}

/// Lets the readers of each operation that `is_skipped` read its input instead.
fn bypass(
    graph: &mut Graph,
    outputs: &mut [usize],
    mut is_skipped: impl FnMut(&mut Graph, usize) -> bool,
) {
    let mut stand_in: Vec<_> = (0..graph.nodes.len()).collect();
    for value in 0..graph.nodes.len() {
        graph.nodes[value].inputs = graph.nodes[value].inputs.map(|input| stand_in[input]);
        if is_skipped(graph, value) {
            stand_in[value] = graph.nodes[value].inputs[0];
        }
    }
    outputs.iter_mut().for_each(|output| *output = stand_in[*output]);
}

/// Merges each activation into the dense operation before it, if nothing else reads the sums. For
/// gradients the activations must have one reader too, which then applies their slope.
fn fuse(graph: &mut Graph, outputs: &mut [usize], purpose: Purpose) {
    let (is_source, mut readers) = (graph.sources_of(outputs), vec![0; graph.nodes.len()]);
    let reads = graph.nodes.iter().filter(|node| is_source[node.output]).flat_map(Node::inputs);
    reads.chain(&*outputs).for_each(|&value| readers[value] += 1);
    bypass(graph, outputs, |graph, value| {
        let (Op::Activate(op), sums) =
            (graph.nodes[value].op.clone(), graph.nodes[value].inputs[0])
        else {
            return false;
        };
        let is_read_alone =
            readers[sums] == 1 && (readers[value] == 1 || purpose == Purpose::Prediction);
        let fuses = is_source[value]
            && op.order == 0
            && is_read_alone
            && matches!(graph.nodes[sums].op, Op::Dense(_));
        if fuses {
            graph.nodes[sums].op = Fused(op).into();
        }
        fuses
    });
}

/// Renumbers the values, of which there were `count`, by their places. Returns how many those are.
fn assign_places(
    nodes: &mut [Node],
    outputs: &mut [usize],
    count: usize,
    purpose: Purpose,
) -> usize {
    let mut last_reader = vec![usize::MAX; count];
    if purpose == Purpose::Prediction {
        nodes.iter().for_each(|node| {
            node.inputs().iter().for_each(|&input| last_reader[input] = node.output)
        });
        outputs.iter().for_each(|&output| last_reader[output] = usize::MAX);
    }
    let (mut place_of, mut free, mut places) = (vec![0; count], Vec::new(), 0);
    for node in nodes {
        place_of[node.output] = free.pop().unwrap_or(places);
        places = places.max(place_of[node.output] + 1);
        for &input in node.inputs() {
            if last_reader[input] == node.output {
                last_reader[input] = usize::MAX;
                free.push(place_of[input]);
            }
        }
        (node.inputs, node.output) =
            (node.inputs.map(|input| place_of[input]), place_of[node.output]);
    }
    outputs.iter_mut().for_each(|output| *output = place_of[*output]);
    places
}
