//! The pass that traces and diagnostics read.

use alloc::{vec, vec::Vec};
use core::ops::{Range, RangeInclusive};

use nalgebra::DMatrix;

use super::{LayerTrace, LossTerm, LossTrace, NormTrace, PartTrace, Trace};
use crate::activation::Identity;
use crate::data::{Batch, Dataset, Picked};
use crate::error::Result;
use crate::float::Float;
use crate::kernel::matrix::Matrix;
use crate::loss::{HeadLoss, Loss, target_rows};
use crate::network::{Network, Part};
use crate::op::{Graph, Node, Op, Owner, Parameters, Program, Purpose, activation::Activate};
use crate::pass::objective::Objective;
use crate::pass::scores::{Scores, head_targets};
use crate::pass::tape::{Tape, Wanted};
use crate::pass::{backward, forward};

/// What one term of a loss reads.
#[derive(Clone, Copy)]
pub(crate) struct Read {
    head: Option<usize>,
    logits: bool,
}

pub(super) fn reads_of<T: Float>(objective: &Objective<'_>, network: &Network<T>) -> Vec<Read> {
    let of_head = |head| Read {
        logits: Objective::of_head(head, network).reads_logits,
        head: Some(head.index),
    };
    match objective.heads {
        [] => vec![Read { head: None, logits: objective.reads_logits }],
        heads => heads.iter().map(of_head).collect(),
    }
}

/// A pass with nothing fused, which keeps every value of the network's graph.
///
/// The deltas from all readers of a value add up in one place. So each term of the loss, and each
/// activation or norm outside a layer, reads a copy, whose delta is its share alone.
pub(crate) struct Inspection<'a, T: Float> {
    network: &'a Network<T>,
    program: Program,
    tape: Tape<T>,
    /// The place on the tape of each value of the graph.
    places: Vec<usize>,
    /// The copy that each term of the loss reads.
    seeds: Vec<(Read, usize)>,
}

impl<'a, T: Float> Inspection<'a, T> {
    pub fn new(network: &'a Network<T>, inputs: Picked<'_, T>, reads: &[Read]) -> Self {
        let (architecture, mut graph, mut places) =
            (network.architecture(), Graph::default(), Vec::new());
        let copy = |graph: &mut Graph, x: usize| {
            graph.push(Activate::new(Identity), &[x], graph.nodes[x].rows, Parameters::default())
        };
        for node in &architecture.graph.nodes {
            let mut x = Vec::from_iter(node.inputs().iter().map(|&input| places[input]));
            if stands_alone(node) {
                x[0] = copy(&mut graph, x[0]);
            }
            places.push(match node.op {
                Op::Dropout(_) => x[0],
                _ => graph.push(node.op.clone(), &x, node.rows, node.parameters.clone()),
            });
        }
        let seeds = Vec::from_iter(reads.iter().map(|&read| {
            let end = places
                [read.head.map_or(&architecture.ending, |head| &architecture.heads[head]).value];
            let x = if read.logits { graph.nodes[end].inputs[0] } else { end };
            (read, copy(&mut graph, x))
        }));
        // With every value an output, each keeps its number as its place.
        let program =
            Program::new(&graph, &Vec::from_iter(0..graph.nodes.len()), Purpose::Inspection);
        let mut tape = Tape::new(T::kernel());
        // The kernels need at least one sample.
        if inputs.len == 0 {
            tape.reserve(&program, 0);
        } else {
            tape.start_on(&program, inputs);
            forward(program.operations(), network, &mut tape);
        }
        Self { network, program, tape, places, seeds }
    }

    pub(super) fn go_back(
        &mut self,
        objective: &Objective<'_>,
        data: &Dataset<'_, T>,
    ) -> Result<LossTrace<T>> {
        let Self { network, program, tape, seeds, .. } = self;
        let (divisor, mut scores) = (objective.divisor_of(data)?, Scores::default());
        let seed = |head, _| seeds.iter().find(|seed| seed.0.head == head).map_or(0, |seed| seed.1);
        tape.clear_deltas(program, Wanted::BOTH);
        scores.run((program, tape), network, objective, (Batch::all(data), divisor), seed);
        backward(program, network, tape);

        let terms = if objective.heads.is_empty() {
            vec![self.term(self.seeds[0], objective.loss, copy(&scores.targets))]
        } else {
            let (width, mut all) = (objective.given_width(data), Matrix::default());
            Batch::all(data).load_targets(T::kernel(), width, &mut all);
            let heads = target_rows(objective.heads, width).into_iter().flatten().zip(&self.seeds);
            let term = |((head, rows), &seed): ((&HeadLoss<'_>, _), _)| {
                let targets = target_matrix(self.network, head, &all, rows);
                let name = Some(head.span.name.clone());
                LossTerm {
                    head: name,
                    weight: head.weight,
                    ..self.term(seed, &*head.loss, targets)
                }
            };
            heads.map(term).collect()
        };
        Ok(LossTrace { name: objective.loss.name().into(), divisor, terms })
    }

    fn term(
        &self,
        (read, seed): (Read, usize),
        loss: &dyn Loss,
        targets: DMatrix<T>,
    ) -> LossTerm<T> {
        let (architecture, wiring) = (self.network.architecture(), self.network.wiring());
        let (part, ending) = match read.head {
            Some(head) => (wiring.ends()[head], &architecture.heads[head]),
            None => (wiring.output(), &architecture.ending),
        };
        LossTerm {
            head: None,
            part,
            activation: ending.activation.clone(),
            formula: loss.formula(),
            reads_logits: read.logits,
            weight: 1.0,
            targets,
            gradient: self.delta(seed).unwrap_or_default(),
        }
    }

    pub(super) fn trace(&self) -> Trace<T> {
        let architecture = self.network.architecture();
        let value = |value: usize| copy(self.tape.value(self.places[value]));
        let mut sources = vec![None; self.program.places];
        let parts = architecture.values.iter().enumerate().map(|(part, &value)| PartTrace {
            source: *sources[self.places[value]].get_or_insert(part),
            deltas: self.delta(self.places[value]),
            neurons: self.part(part),
        });
        Trace {
            given: value(0),
            inputs: value(1),
            layers: (0..self.network.layers().len()).map(|layer| self.layer(layer)).collect(),
            values: architecture.values.iter().copied().map(value).collect(),
            parts: parts.collect(),
            outputs: value(architecture.output),
            loss: None,
            gradients: None,
            network: self.network.clone(),
            score: None,
        }
    }

    pub fn layer(&self, layer: usize) -> LayerTrace<T> {
        let nodes = self.program.nodes();
        let is_own = |node: &Node| node.parameters.owner == Owner::Layer(layer);
        let [first, last] = [nodes.iter().position(is_own), nodes.iter().rposition(is_own)];
        self.neurons(first.unwrap_or(0)..=last.unwrap_or(0))
    }

    /// The neurons of a part that is an activation or a norm, from the copy that it reads on.
    pub fn part(&self, part: usize) -> Option<LayerTrace<T>> {
        let operations = match &self.network.wiring().parts[part].part {
            Part::Activation(activation) if !activation.is_identity() => 1,
            Part::Norm { .. } => 2,
            _ => return None,
        };
        let last = self.places[self.network.architecture().values[part]];
        Some(self.neurons(last - operations..=last))
    }

    /// The first of these places holds the sums, and the last the activations.
    fn neurons(&self, places: RangeInclusive<usize>) -> LayerTrace<T> {
        let (sums, last) = (*places.start(), *places.end());
        let (nodes, value) = (self.program.nodes(), |place| copy(self.tape.value(place)));
        let (next, activations) = (sums + 1, value(last));
        let norm = match nodes[next].op {
            Op::Standardise(op) => Some(NormTrace {
                norm: op.0,
                parameters: nodes[next + 1].parameters.clone(),
                standardised: value(next),
                inverse_deviations: copy(self.tape.kept(next)).data.into(),
                deltas: self.delta_or_zeros(next + 1),
            }),
            _ => None,
        };
        LayerTrace {
            sums: value(sums),
            normalised: norm.is_some().then(|| value(next + 1)),
            activations,
            slopes: matches!(nodes[last].op, Op::Activate(_)).then(|| copy(self.tape.kept(last))),
            deltas: self.delta_or_zeros(sums),
            norm,
        }
    }

    fn delta(&self, place: usize) -> Option<DMatrix<T>> {
        self.tape.delta(place).map(copy)
    }

    /// After a backward pass, a value that the loss does not depend on has zeros.
    fn delta_or_zeros(&self, place: usize) -> Option<DMatrix<T>> {
        let value = self.tape.value(place);
        let zeros = || DMatrix::zeros(value.rows(), value.columns());
        (!self.seeds.is_empty()).then(|| self.delta(place).unwrap_or_else(zeros))
    }
}

/// Whether `node` starts an activation or a norm that is no part of a layer.
fn stands_alone(node: &Node) -> bool {
    node.parameters.owner == Owner::None
        && match &node.op {
            Op::Activate(op) => !op.activation.is_identity(),
            op => matches!(op, Op::Softmax(_) | Op::Standardise(_)),
        }
}

/// The targets in these `rows` of `all`, as the loss of `head` sees them. A sample that it leaves
/// out has NaN for each.
fn target_matrix<T: Float>(
    network: &Network<T>,
    head: &HeadLoss<'_>,
    all: &Matrix<T>,
    rows: Range<usize>,
) -> DMatrix<T> {
    let own = Objective::of_head(head, network);
    let (mut matrix, head) = (
        DMatrix::zeros(own.target_width, all.columns()),
        (head, own.accepts_missing(head.span.rows.len())),
    );
    for (sample, targets) in matrix.as_mut_slice().chunks_mut(own.target_width).enumerate() {
        if !head_targets(network, head, &all.column(sample)[rows.clone()], targets) {
            targets.fill(T::of(f64::NAN));
        }
    }
    matrix
}

fn copy<T: Float>(matrix: &Matrix<T>) -> DMatrix<T> {
    let mut values = vec![T::ZERO; matrix.rows() * matrix.columns()];
    T::kernel().scatter(matrix.panel(), &mut values);
    DMatrix::from_vec(matrix.rows(), matrix.columns(), values)
}
