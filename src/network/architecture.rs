//! All about a network but its values: its operations, and the shapes of its tensors.

use alloc::{boxed::Box, sync::Arc, vec, vec::Vec};
use core::ops::Range;

use once_cell::race::OnceBox;

use super::layer::Layer;
use super::layouts::Layouts;
use super::lowering::{Ending, Lowered, lower};
use super::wiring::{Part, Wiring};
use crate::float::Float;
use crate::kernel::tensor::Tensor;
use crate::op::{Graph, Program, Purpose};

#[derive(Debug)]
pub(crate) struct Architecture {
    pub wiring: Wiring,
    /// Its first value is the input, and its second the input after any scaling.
    pub graph: Graph,
    /// The graph's value for each of the wiring's.
    pub values: Vec<usize>,
    /// How the network ends before any scaling, and how each head does.
    pub ending: Ending,
    pub heads: Vec<Ending>,
    pub output: usize,
    /// The runs of inputs that are indices, each with the count that they must stay below.
    pub indices: Vec<(Range<usize>, usize)>,
    pub layouts: Layouts,
    pub inputs: usize,
    pub widest: usize,
    /// The stored values of all weight matrices.
    pub weight_len: usize,
    /// Whether it is a chain of layers that are no more than weighted sums and an activation.
    pub is_plain_chain: bool,
    /// For dense and for sparse inputs, each end and each purpose, once it has been asked for.
    programs: [[[OnceBox<Arc<Program>>; 3]; 5]; 2],
}

/// What a program computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Logits,
    Unscaled,
    /// For each head its value, and then its logits.
    Heads,
    Output,
    /// The output, and then its tangent along the program's second input.
    Tangent,
}

impl Architecture {
    pub fn new<T: Float>(
        wiring: Wiring,
        layers: &[Layer<T>],
        extras: &[Tensor<T>],
        scaled: [bool; 2],
    ) -> Self {
        let Lowered { graph, values, ending, heads, output } = lower(&wiring, layers, scaled);
        let indices = wiring.parts.iter().filter_map(|wired| match wired.part {
            Part::Embedding { count, .. } => Some((wiring.input_rows(wired.inputs[0])?, count)),
            _ => None,
        });
        Self {
            indices: indices.collect(),
            layouts: Layouts::new(layers.iter().map(Layer::tensors).chain([extras])),
            inputs: wiring.width(0),
            widest: graph.nodes.iter().map(|node| node.rows).max().unwrap_or(0),
            weight_len: layers.iter().map(|layer| layer.tensors()[0].layout().len()).sum(),
            is_plain_chain: wiring.is_chain()
                && layers.iter().all(|layer| layer.layer_norm().is_none()),
            wiring,
            graph,
            values,
            ending,
            heads,
            output,
            programs: Default::default(),
        }
    }

    #[inline]
    pub fn program(&self, end: End, purpose: Purpose, is_sparse: bool) -> &Arc<Program> {
        let slot = if let Purpose::Gradients { with_dropout } = purpose {
            1 + usize::from(with_dropout)
        } else {
            0
        };
        self.programs[usize::from(is_sparse)][end as usize][slot]
            .get_or_init(|| Box::new(self.compile(end, purpose, is_sparse)))
    }

    #[cold]
    fn compile(&self, end: End, purpose: Purpose, is_sparse: bool) -> Arc<Program> {
        let mut graph = self.graph.clone();
        let mut outputs = match end {
            End::Logits => vec![self.ending.logits],
            End::Unscaled => vec![self.ending.value],
            End::Heads => self.heads.iter().flat_map(|head| [head.value, head.logits]).collect(),
            End::Output => vec![self.output],
            End::Tangent => {
                let direction = graph.input(self.inputs);
                vec![self.output, graph.tangent(self.output, 0, direction)]
            }
        };
        if is_sparse {
            graph = graph.for_sparse_input(&mut outputs);
        }
        Arc::new(Program::new(&graph, &outputs, purpose))
    }
}
