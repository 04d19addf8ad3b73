//! Derivatives by the inputs, as further operations in a graph.

use alloc::{collections::BTreeMap, vec, vec::Vec};

use super::activation::Activate;
use super::add::Add;
use super::graph::{Graph, Node, Parameters};
use super::list::{AnyBuilder, Op};
use super::multiply::Multiply;
use super::operation::{Builder, MaybeZero, Tangent};
use super::sum::Sum;
use crate::activation::AnyActivation;

impl Graph {
    /// Adds the operations for the tangent of `result`, where that of `input` is the value
    /// `direction`, and returns it. The tangent of a tangent is a second derivative.
    pub fn tangent(&mut self, result: usize, input: usize, direction: usize) -> usize {
        let (is_source, mut tangents) = (self.sources_of(&[result]), vec![None; self.nodes.len()]);
        tangents[input] = Some(direction);
        let mut readers = BTreeMap::<_, Vec<_>>::new();
        self.nodes
            .iter()
            .for_each(|node| readers.entry(node.inputs).or_default().push(node.output));
        let mut extension = Extension { node: self.nodes[result].clone(), graph: self, readers };
        for value in (input + 1..=result).filter(|&value| is_source[value]) {
            let node = extension.graph.nodes[value].clone();
            let (x, rows) = (node.inputs.map(Some), extension.graph.nodes[node.inputs[0]].rows);
            let at =
                Tangent { x, y: Some(value), dx: node.inputs.map(|input| tangents[input]), rows };
            if at.dx != [None; 2] {
                extension.node = node.clone();
                tangents[value] = node.op.tangent(at, &mut extension);
            }
        }
        let rows = extension.graph.nodes[result].rows;
        tangents[result].unwrap_or_else(|| {
            extension.push(Sum(0.0).into(), &[direction], rows, Parameters::default())
        })
    }
}

/// A graph, while the tangent of one `node` is added to it.
struct Extension<'a> {
    graph: &'a mut Graph,
    node: Node,
    /// The operations that read each pair of values.
    readers: BTreeMap<[usize; 2], Vec<usize>>,
}

impl Extension<'_> {
    /// Reuses a value that the graph has already, such as a slope that several directions need.
    fn push(&mut self, op: Op, inputs: &[usize], rows: usize, parameters: Parameters) -> usize {
        let Self { graph, readers, .. } = self;
        let readers = readers.entry([inputs[0], inputs[inputs.len() - 1]]).or_default();
        let is_same = |&&value: &&usize| {
            let node = &graph.nodes[value];
            node.op == op && node.rows == rows && node.parameters == parameters
        };
        readers.iter().find(is_same).copied().unwrap_or_else(|| {
            readers.push(graph.push(op, inputs, rows, parameters));
            graph.nodes.len() - 1
        })
    }

    fn element_wise(&mut self, op: impl Into<Op>, inputs: &[usize]) -> usize {
        self.push(op.into(), inputs, self.graph.nodes[inputs[0]].rows, Parameters::default())
    }
}

impl<O: Into<Op>> Builder<O> for Extension<'_> {
    fn linear(&mut self, [first, second]: [MaybeZero; 2]) -> MaybeZero {
        let Node { op, arity, rows, mut parameters, .. } = self.node.clone();
        // A bias comes after the tensor that multiplies.
        for range in [&mut parameters.within, &mut parameters.numbers] {
            range.end = range.end.min(range.start + 1);
        }
        Some(self.push(op, &[first?, second?][..arity], rows, parameters))
    }

    fn apply(&mut self, op: O, x: MaybeZero) -> MaybeZero {
        Some(self.push(op.into(), &[x?], self.node.rows, self.node.parameters.clone()))
    }

    fn activate(&mut self, activation: AnyActivation, x: MaybeZero) -> MaybeZero {
        Some(self.element_wise(Activate::new(activation), &[x?]))
    }

    fn zeros_like(&mut self, x: MaybeZero) -> MaybeZero {
        Some(self.element_wise(Add([0.0; 2]), &[x?; 2]))
    }

    fn add(&mut self, terms: [(f64, MaybeZero); 2]) -> MaybeZero {
        match terms {
            [(a, Some(x)), (b, Some(y))] => Some(self.element_wise(Add([a, b]), &[x, y])),
            [(1.0, x), (_, None)] | [(_, None), (1.0, x)] => x,
            [(a, x), (_, None)] | [(_, None), (a, x)] => {
                Some(self.element_wise(Add([a / 2.0; 2]), &[x?; 2]))
            }
        }
    }

    fn multiply(&mut self, x: MaybeZero, y: MaybeZero) -> MaybeZero {
        Some(self.element_wise(Multiply, &[x?.min(y?), x?.max(y?)]))
    }

    fn sum(&mut self, x: MaybeZero, factor: f64, rows: usize) -> MaybeZero {
        Some(self.push(Sum(factor).into(), &[x?], rows, Parameters::default()))
    }
}

impl AnyBuilder for Extension<'_> {}
