//! A graph rewritten to take the entries of sparse samples as its input.

use alloc::vec::Vec;

use super::bag::Bag;
use super::graph::{Graph, Parameters};
use super::list::Op;
use super::unpack::Unpack;

impl Graph {
    /// Dense operations on a run of the inputs read the entries, and all others an unpacked copy.
    /// Changes `values` to their numbers in the new graph.
    pub fn for_sparse_input(&self, values: &mut [usize]) -> Self {
        let mut graph = Self::default();
        let entries = graph.input(1);
        // For each value that is a run of the inputs, the first of those.
        let mut starts: Vec<Option<usize>> = Vec::new();
        for node in &self.nodes {
            let before = starts.get(node.inputs[0]).copied().flatten();
            let start = match &node.op {
                Op::Input => Some(0),
                Op::Slice(slice) => before.map(|start| start + slice.start),
                Op::Activate(op) if op.activation.is_identity() => before,
                _ => None,
            };
            starts.push(start);
            let (parameters, width) = (node.parameters.clone(), self.nodes[node.inputs[0]].rows);
            match (start, before, &node.op) {
                (Some(start), ..) => {
                    graph.push(Unpack { start }, &[entries], node.rows, Parameters::default())
                }
                (_, Some(start), Op::Dense(_)) => {
                    graph.push(Bag(start..start + width), &[entries], node.rows, parameters)
                }
                (.., op) => graph.push(
                    op.clone(),
                    &node.inputs.map(|input| input + 1)[..node.arity],
                    node.rows,
                    parameters,
                ),
            };
        }
        values.iter_mut().for_each(|value| *value += 1);
        graph
    }
}
