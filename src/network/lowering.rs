//! From the parts of a network to its operations.

use alloc::vec::Vec;
use core::ops::Range;

use super::layer::Layer;
use super::wiring::{Part, Wired, Wiring};
use crate::activation::{AnyActivation, Function, Identity, Kind};
use crate::float::Float;
use crate::kernel::norm::Norm;
use crate::op::{Graph, Op, Owner, Parameters};
use crate::op::{
    activation::Activate, add::Add, dense::Dense, dropout::Dropout, embed::Embed, gain::Gain,
    join::Join, multiply::Multiply, scale::Scale, slice::Slice, softmax::SoftmaxOp,
    standardise::Standardise, sum::Sum,
};

/// How a network or one of its heads ends, which decides what a loss can read.
#[derive(Clone, Debug)]
pub(crate) struct Ending {
    /// The last activation. It is `None` for values that were joined or cut after theirs.
    pub activation: Option<AnyActivation>,
    /// The values before a softmax or a sigmoid, and otherwise the same as `value`.
    pub logits: usize,
    pub value: usize,
}

/// The fields are those of an [`Architecture`](super::Architecture).
pub(super) struct Lowered {
    pub graph: Graph,
    pub values: Vec<usize>,
    pub ending: Ending,
    pub heads: Vec<Ending>,
    pub output: usize,
}

pub(super) fn lower<T: Float>(
    wiring: &Wiring,
    layers: &[Layer<T>],
    [scales_inputs, scales_outputs]: [bool; 2],
) -> Lowered {
    let first_extra = layers.iter().map(|layer| layer.tensors().len()).sum();
    let mut lowering = Lowering {
        graph: Graph::default(),
        endings: Vec::new(),
        wiring,
        layers,
        first_extra,
        used: Used::default(),
    };
    let input = lowering.graph.input(wiring.width(0));
    let input = lowering.scale(input, Owner::InputScaling, scales_inputs.then_some(true));
    lowering.endings.push(linear(input));
    for wired in &wiring.parts[1..] {
        let ending = lowering.part(wired);
        lowering.endings.push(ending);
    }
    let ending = lowering.endings[wiring.output()].clone();
    let output =
        lowering.scale(ending.value, Owner::OutputScaling, scales_outputs.then_some(false));
    let Lowering { graph, endings, .. } = lowering;
    let heads =
        wiring.heads.iter().zip(wiring.ends()).map(|(_, end)| endings[end].clone()).collect();
    Lowered {
        graph,
        values: endings.iter().map(|ending| ending.value).collect(),
        ending,
        heads,
        output,
    }
}

fn linear(value: usize) -> Ending {
    Ending { activation: Some(Identity.into()), logits: value, value }
}

struct Lowering<'a, T: Float> {
    graph: Graph,
    /// One for each part so far.
    endings: Vec<Ending>,
    wiring: &'a Wiring,
    layers: &'a [Layer<T>],
    /// The extras are numbered after the layers' tensors.
    first_extra: usize,
    used: Used,
}

/// How many of each kind the parts so far have taken.
#[derive(Default)]
struct Used {
    layers: usize,
    layer_tensors: usize,
    extras: usize,
    scalings: usize,
}

impl<T: Float> Lowering<'_, T> {
    fn part(&mut self, Wired { part, inputs, width }: &Wired) -> Ending {
        let x: Vec<_> = inputs.iter().map(|&input| self.endings[input].value).collect();
        let mut plain = |op: Op| self.graph.push(op, &x, *width, Parameters::default());
        let value = match *part {
            Part::Input => unreachable!("only the first part is the input"),
            Part::Layer { .. } => return self.layer(x[0]),
            Part::Activation(ref activation) if activation.is_identity() => {
                return self.endings[inputs[0]].clone();
            }
            Part::Activation(ref activation) => {
                return self.activate(activation, x[0], Owner::None);
            }
            Part::Norm { norm, has_shift } => {
                let standardised = plain(Standardise(norm).into());
                let parameters = self.extras(1 + usize::from(has_shift));
                self.graph.push(Gain, &[standardised], *width, parameters)
            }
            Part::Embedding { .. } => {
                let rows = self.wiring.input_rows(inputs[0]).expect("the wiring checked it");
                let indices = self.graph.push(
                    Slice { start: rows.start },
                    &[0],
                    rows.len(),
                    Parameters::default(),
                );
                let parameters = self.extras(1);
                self.graph.push(Embed, &[indices], *width, parameters)
            }
            Part::Scaling { is_inward } => {
                self.used.scalings += 1;
                self.scale(x[0], Owner::InnerScaling(self.used.scalings - 1), Some(is_inward))
            }
            // The layers' own dropouts have the streams below.
            Part::Dropout(rate) => plain(
                Dropout { rate, stream: (self.layers.len() + self.endings.len()) as u64 }.into(),
            ),
            Part::Add(factors) => plain(Add(factors).into()),
            Part::Multiply => plain(Multiply.into()),
            Part::Sum { factor, .. } => plain(Sum(factor).into()),
            Part::Slice(Range { start, .. }) => plain(Slice { start }.into()),
            Part::Join => self.join(&x),
        };
        let is_linear = |&input: &usize| {
            self.endings[input].activation.as_ref().is_some_and(AnyActivation::is_identity)
        };
        let hides_activation =
            matches!(part, Part::Slice(_) | Part::Join) && !inputs.iter().all(is_linear);
        if hides_activation { Ending { activation: None, ..linear(value) } } else { linear(value) }
    }

    fn layer(&mut self, x: usize) -> Ending {
        let (index, first) = (self.used.layers, self.used.layer_tensors);
        let (layer, owner, mut used) = (&self.layers[index], Owner::Layer(index), 0);
        let mut then = |graph: &mut Graph, op: Op, x: usize, tensors: usize| {
            let within = used..used + tensors;
            used += tensors;
            graph.push(
                op,
                &[x],
                layer.outputs(),
                Parameters { owner, numbers: first + within.start..first + within.end, within },
            )
        };
        let mut sums =
            then(&mut self.graph, Dense.into(), x, 1 + usize::from(layer.bias().is_some()));
        if let Some(norm) = layer.layer_norm() {
            sums = then(
                &mut self.graph,
                Standardise(Norm { epsilon: norm.epsilon, is_centred: true }).into(),
                sums,
                0,
            );
            sums = then(&mut self.graph, Gain.into(), sums, 2);
        }
        let mut ending = self.activate(layer.activation(), sums, owner);
        if layer.dropout() > 0.0 {
            ending.value = then(
                &mut self.graph,
                Dropout { rate: layer.dropout(), stream: index as u64 }.into(),
                ending.value,
                0,
            );
        }
        (self.used.layers, self.used.layer_tensors) = (index + 1, first + used);
        ending
    }

    fn activate(&mut self, activation: &AnyActivation, x: usize, owner: Owner) -> Ending {
        let op: Op = match activation.0 {
            Kind::Softmax { log } => SoftmaxOp { log }.into(),
            _ => Activate::new(activation.clone()).into(),
        };
        let value = self.graph.push(
            op,
            &[x],
            self.graph.nodes[x].rows,
            Parameters { owner, ..Parameters::default() },
        );
        let has_logits =
            activation.is_softmax() || activation.function() == Some(Function::Sigmoid);
        Ending {
            activation: Some(activation.clone()),
            logits: if has_logits { x } else { value },
            value,
        }
    }

    /// Joins in a balanced tree, so that no value is copied more than a few times.
    fn join(&mut self, values: &[usize]) -> usize {
        if let [value] = *values {
            return value;
        }
        let (first, second) = values.split_at(values.len() / 2);
        let halves = [self.join(first), self.join(second)];
        let rows = halves.iter().map(|&half| self.graph.nodes[half].rows).sum();
        self.graph.push(Join, &halves, rows, Parameters::default())
    }

    /// A scaling that is absent, and so has no direction, has an identity in its place.
    fn scale(&mut self, x: usize, owner: Owner, is_inward: Option<bool>) -> usize {
        let (op, parameters): (Op, _) = match is_inward {
            Some(is_inward) => (
                Scale { is_inward, is_slope: false }.into(),
                Parameters { owner, within: 0..4, numbers: 0..0 },
            ),
            None => (Activate::new(Identity).into(), Parameters::default()),
        };
        self.graph.push(op, &[x], self.graph.nodes[x].rows, parameters)
    }

    fn extras(&mut self, count: usize) -> Parameters {
        let within = self.used.extras..self.used.extras + count;
        self.used.extras = within.end;
        Parameters {
            owner: Owner::Extras,
            numbers: self.first_extra + within.start..self.first_extra + within.end,
            within,
        }
    }
}
