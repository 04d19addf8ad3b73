//! All about a network but its values: its operations, and the shapes of its tensors.

use alloc::{boxed::Box, sync::Arc};

use once_cell::race::OnceBox;

use super::layer::Layer;
use crate::activation::{Identity, Kind};
use crate::error::{Error, Result};
use crate::float::Float;
use crate::kernel::norm::Norm;
use crate::kernel::tensor::Layout;
use crate::op::{Graph, Op, Owner, Parameters, Program, Purpose};
use crate::op::{
    activation::Activate, dense::Dense, dropout::Dropout, gain::Gain, scale::Scale,
    softmax::SoftmaxOp, standardise::Standardise,
};

#[derive(Debug)]
pub(crate) struct Architecture {
    /// Its first value is the input, and its second the input after any scaling.
    pub graph: Graph,
    /// What the last activation is given, what it gives, and that after any scaling.
    pub logits: usize,
    pub unscaled: usize,
    pub output: usize,
    pub layouts: Layouts,
    pub widest: usize,
    /// The stored values of all weight matrices.
    pub weight_len: usize,
    /// Whether each layer is no more than weighted sums and an activation.
    pub is_plain_chain: bool,
    /// For each end and purpose, once it has been asked for.
    programs: [[OnceBox<Arc<Program>>; 3]; 4],
}

/// The value that a program computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Logits,
    Unscaled,
    Output,
    /// The output, and then its tangent along the program's second input.
    Tangent,
}

impl Architecture {
    pub fn new<T: Float>(layers: &[Layer<T>], [scales_inputs, scales_outputs]: [bool; 2]) -> Self {
        let mut graph = Graph::default();
        let input = graph.input(layers[0].inputs());
        let (mut value, mut logits, mut numbered) =
            (scale(&mut graph, input, Owner::InputScaling, scales_inputs), 0, 0);
        for (index, layer) in layers.iter().enumerate() {
            let (owner, mut used) = (Owner::Layer(index), 0);
            let mut then = |op: Op, tensors: usize| {
                let parameters = Parameters {
                    owner,
                    within: used..used + tensors,
                    numbers: numbered..numbered + tensors,
                };
                (used, numbered) = (used + tensors, numbered + tensors);
                value = graph.push(op, &[value], layer.outputs(), parameters);
                value
            };
            logits = then(Dense.into(), 1 + usize::from(layer.bias().is_some()));
            if let Some(norm) = layer.layer_norm() {
                then(Standardise(Norm { epsilon: norm.epsilon, is_centred: true }).into(), 0);
                logits = then(Gain.into(), 2);
            }
            match layer.activation().0 {
                Kind::Softmax { log } => then(SoftmaxOp { log }.into(), 0),
                _ => then(Activate::new(layer.activation().clone()).into(), 0),
            };
            if layer.dropout() > 0.0 {
                then(Dropout { rate: layer.dropout(), stream: index as u64 }.into(), 0);
            }
        }
        let output = scale(&mut graph, value, Owner::OutputScaling, scales_outputs);
        let places = layers.iter().enumerate().flat_map(|(owner, layer)| {
            layer.tensors().iter().enumerate().map(move |(within, tensor)| Place {
                layout: *tensor.layout(),
                owner,
                within,
            })
        });
        Self {
            layouts: Layouts(places.collect()),
            widest: graph.nodes.iter().map(|node| node.rows).max().unwrap_or(0),
            weight_len: layers.iter().map(|layer| layer.tensors()[0].layout().len()).sum(),
            is_plain_chain: layers.iter().all(|layer| layer.layer_norm().is_none()),
            graph,
            logits,
            unscaled: value,
            output,
            programs: Default::default(),
        }
    }

    #[inline]
    pub fn program(&self, end: End, purpose: Purpose) -> &Arc<Program> {
        let slot = if let Purpose::Gradients { with_dropout } = purpose {
            1 + usize::from(with_dropout)
        } else {
            0
        };
        self.programs[end as usize][slot].get_or_init(|| Box::new(self.compile(end, purpose)))
    }

    #[cold]
    fn compile(&self, end: End, purpose: Purpose) -> Arc<Program> {
        let mut graph = self.graph.clone();
        let outputs: &[_] = match end {
            End::Logits => &[self.logits],
            End::Unscaled => &[self.unscaled],
            End::Output => &[self.output],
            End::Tangent => {
                let direction = graph.input(graph.nodes[0].rows);
                &[self.output, graph.tangent(self.output, 0, direction)]
            }
        };
        Arc::new(Program::new(&graph, outputs, purpose))
    }
}

/// A scaling that is absent has an identity in its place.
fn scale(graph: &mut Graph, value: usize, owner: Owner, is_present: bool) -> usize {
    let (op, parameters): (Op, _) = match is_present {
        true => (
            Scale { is_inward: owner == Owner::InputScaling, is_slope: false }.into(),
            Parameters { owner, within: 0..4, numbers: 0..0 },
        ),
        false => (Activate::new(Identity).into(), Parameters::default()),
    };
    graph.push(op, &[value], graph.nodes[value].rows, parameters)
}

/// One of the tensors that training changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub layout: Layout,
    /// Its layer, and its place among that layer's tensors.
    pub owner: usize,
    pub within: usize,
}

/// The tensors that training changes, by their numbers. Gradients and optimiser state share it.
#[derive(Clone, Debug)]
pub(crate) struct Layouts(Arc<[Place]>);

impl Layouts {
    #[inline]
    pub fn places(&self) -> &[Place] {
        &self.0
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Layout> + Clone {
        self.0.iter().map(|place| &place.layout)
    }

    /// The number of parameters.
    pub fn count(&self) -> usize {
        self.iter().map(Layout::count).sum()
    }

    #[inline]
    pub fn check_same(&self, other: &Self) -> Result<()> {
        let is_same = Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0;
        if is_same { Ok(()) } else { Err(Error::DifferentArchitecture { what: "layers' shapes" }) }
    }
}
