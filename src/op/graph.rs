//! A list of operations in order of execution. Each reads earlier values, and makes the value that
//! has its own number.

use alloc::vec::Vec;
use core::ops::Range;

use super::list::Op;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Node {
    pub op: Op,
    /// The values that it reads. If there is only one, it stands here twice.
    pub inputs: [usize; 2],
    /// How many values it reads.
    pub arity: usize,
    /// The value that it makes, and the rows of that.
    pub output: usize,
    pub rows: usize,
    pub parameters: Parameters,
}

/// The part of a network that an operation belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Owner {
    #[default]
    None,
    Layer(usize),
    /// The tensors of all parts that are no layers.
    Extras,
    InnerScaling(usize),
    InputScaling,
    OutputScaling,
}

/// Where an operation's tensors are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Parameters {
    pub owner: Owner,
    /// Their places among the owner's tensors.
    pub within: Range<usize>,
    /// Their numbers among all the tensors that training changes.
    pub numbers: Range<usize>,
}

impl Node {
    #[inline(always)]
    pub fn inputs(&self) -> &[usize] {
        &self.inputs[..self.arity]
    }
}

impl Graph {
    /// Appends an operation on up to two `inputs`, and returns its value.
    pub fn push(
        &mut self,
        op: impl Into<Op>,
        inputs: &[usize],
        rows: usize,
        parameters: Parameters,
    ) -> usize {
        let (output, arity) = (self.nodes.len(), inputs.len());
        let inputs = [inputs.first(), inputs.last()].map(|input| input.copied().unwrap_or(output));
        self.nodes.push(Node { op: op.into(), inputs, arity, output, rows, parameters });
        output
    }

    pub fn input(&mut self, rows: usize) -> usize {
        self.push(Op::Input, &[], rows, Parameters::default())
    }

    /// For each value, whether any of `results` is computed from it.
    pub fn sources_of(&self, results: &[usize]) -> Vec<bool> {
        let mut is_source = alloc::vec![false; self.nodes.len()];
        results.iter().for_each(|&result| is_source[result] = true);
        for node in self.nodes.iter().rev() {
            if is_source[node.output] {
                node.inputs().iter().for_each(|&input| is_source[input] = true);
            }
        }
        is_source
    }
}
