//! Groups steps into layers, with identity weights where a step has none to follow.

use std::collections::{BTreeSet, VecDeque};
use std::vec::Vec;

use nalgebra::DVector;

use super::Step;
use super::ends::End;
use super::weights::{self, Feed};
use crate::activation::AnyActivation;
use crate::activation::Function;
use crate::activation::Kind;
use crate::error::Result;
use crate::float::Float;
use crate::format::onnx::limits::Budget;
use crate::format::onnx::origin::Origin;
use crate::format::onnx::row::{Affine, Row};
use crate::format::onnx::term::{Dense, Op, Piece};
use crate::network::{Layer, Network, Scaling};

/// The steps that are not yet part of the network.
struct Steps<'a, 'b> {
    queue: VecDeque<Step<'a>>,
    /// Of what the first of them takes.
    width: usize,
    budget: &'b Budget,
}

pub(super) fn assemble<T: Float>(
    steps: Vec<Step<'_>>,
    inputs: usize,
    budget: &Budget,
) -> Result<Network<T>> {
    let mut steps = Steps { queue: steps.into(), width: inputs, budget };
    let mut columns = steps.columns();
    let input_scaling = steps.input_scaling(columns.as_deref(), inputs)?;
    let output_scaling = steps.output_scaling()?;
    let mut layers = Vec::new();
    while layers.is_empty() || !steps.queue.is_empty() {
        let columns = columns.take().map(|columns| (columns, inputs));
        layers.push(steps.layer(columns)?);
    }
    let mut network = Network::new(layers)?;
    network.set_input_scaling(input_scaling)?;
    network.set_output_scaling(output_scaling)?;
    Ok(network)
}

impl<'a> Steps<'a, '_> {
    /// Takes the next step if `read` makes something of it.
    fn take<R>(&mut self, read: impl FnOnce(&Op<'a>) -> Option<R>) -> Option<R> {
        let found = read(&self.queue.front()?.op)?;
        self.width = self.queue.pop_front()?.width;
        Some(found)
    }

    fn affine(&mut self) -> Affine {
        self.take(|op| if let Op::Affine(affine) = op { Some(affine.clone()) } else { None })
            .unwrap_or(Affine::IDENTITY)
    }

    /// A choice of distinct inputs, which the first layer's weights can make.
    fn columns(&mut self) -> Option<Vec<usize>> {
        self.take(|op| match op {
            Op::Select(indices) if BTreeSet::from_iter(indices).len() == indices.len() => {
                Some(indices.clone())
            }
            _ => None,
        })
    }

    fn input_scaling<T: Float>(
        &mut self,
        columns: Option<&[usize]>,
        inputs: usize,
    ) -> Result<Option<Scaling<T>>> {
        if !self.queue.front().is_some_and(|step| End::takes(&step.op)) {
            return Ok(None);
        }
        let mut end = End::new(self.width);
        while let Some(longer) =
            self.take(|op| End::takes(op).then(|| end.then(op)).filter(End::suits_an_input::<T>))
        {
            self.budget.spend(self.width)?;
            end = longer;
        }
        let remainder = end.input_remainder::<T>();
        if !remainder.is_identity() {
            let (op, origin) = (Op::Affine(remainder), Origin::default());
            self.queue.push_front(Step { op, width: self.width, origin });
        }
        match columns {
            Some(columns) => end.scattered(columns, inputs).input_scaling(),
            None => end.input_scaling(),
        }
    }

    fn output_scaling<T: Float>(&mut self) -> Result<Option<Scaling<T>>> {
        let start = match self.queue.iter().rposition(|step| !End::takes(&step.op)) {
            // A normalisation keeps its gain and shift.
            Some(last) => {
                match (&self.queue[last].op, self.queue.get(last + 1).map(|step| &step.op)) {
                    (Op::Norm { .. }, Some(Op::Affine(_))) => last + 2,
                    _ => last + 1,
                }
            }
            None => 0,
        };
        let mut end = None;
        for step in self.queue.split_off(self.past_large_means(start)?) {
            self.budget.spend(step.width)?;
            end = Some(end.unwrap_or_else(|| End::new(step.width)).then(&step.op));
        }
        end.map_or(Ok(None), |end| end.output_scaling())
    }

    /// The first step from `start` on that needs no layer. An output scaling multiplies before it
    /// adds, so a large mean has to be subtracted by a bias.
    fn past_large_means(&self, mut start: usize) -> Result<usize> {
        let after_softmax = start > 0 && matches!(self.queue[start - 1].op, Op::Softmax { .. });
        let Some(width) = self.queue.get(start).filter(|_| !after_softmax).map(|step| step.width)
        else {
            return Ok(start);
        };
        self.budget.spend(width)?;
        let (mut end, mut past_affine) = (End::new(width), start);
        for (index, Step { op, .. }) in self.queue.iter().enumerate().skip(start) {
            self.budget.spend(width)?;
            if let Op::Affine(affine) = op {
                if end.must_precede(affine) {
                    (start, end) = (past_affine, End::new(width));
                }
                past_affine = index + 1;
            }
            end = end.then(op);
        }
        Ok(start)
    }

    /// The next weights, and the scaling that is folded into their inputs. A large mean is not
    /// folded: it ends a layer as its bias.
    fn dense(&mut self) -> (Affine, Dense<'a>) {
        let (width, before) = (self.width, self.affine());
        let weights = self.take(|op| match op {
            _ if before.has_large_shift() => None,
            Op::Dense(dense) => Some(dense.clone()),
            Op::Select(indices) => {
                Some(Dense { kept: Some(indices.clone()), ..Dense::identity(width) })
            }
            _ => None,
        });
        let (before, mut dense) = match weights {
            Some(dense) => (before, dense),
            None => (Affine::IDENTITY, Dense { after: before, ..Dense::identity(width) }),
        };
        while let Some(after) = self.take(|op| match op {
            Op::Affine(next) if !dense.after.must_precede(next) => Some(dense.after.then(next)),
            _ => None,
        }) {
            dense.after = after;
        }
        (before, dense)
    }

    /// Takes at least one step, unless there is none.
    fn layer<T: Float>(&mut self, columns: Option<(Vec<usize>, usize)>) -> Result<Layer<T>> {
        let waiting = self.queue.len();
        let (before, dense) = self.dense();
        let feed = Feed { columns, before };
        let origin = self.queue.front().map(|step| step.origin).unwrap_or_default();
        let epsilon =
            self.take(|op| if let Op::Norm { epsilon } = op { Some(*epsilon) } else { None });
        if epsilon.is_some_and(|epsilon| !epsilon.is_finite() || T::of(epsilon) <= T::ZERO) {
            return Err(origin.unsupported("has an epsilon that is not above zero"));
        }
        let norm = epsilon.map(|epsilon| (epsilon, self.affine()));
        let activation = self.activation()?;
        if let Some(stuck) = self.queue.front().filter(|_| self.queue.len() == waiting) {
            return Err(stuck.origin.unsupported(match stuck.op {
                Op::Clip(_) => "clips a hidden layer's values to different limits",
                _ => "is not part of any built-in activation or normalisation",
            }));
        }
        let layer = weights::layer(&feed, &dense, activation, self.budget)?;
        let Some((epsilon, Affine { scale, shift })) = norm else { return Ok(layer) };
        let vector = |row: Row| DVector::from_fn(self.width, |index, _| T::of(row.at(index)));
        layer.with_layer_norm(vector(scale), vector(shift), epsilon)
    }

    fn activation(&mut self) -> Result<AnyActivation> {
        let origin = self.queue.front().map(|step| step.origin).unwrap_or_default();
        let kind = self.take(|op| match op {
            Op::Activation(function) => Some(Kind::BuiltIn(*function)),
            Op::Piece(Piece::Exp) => Some(Kind::BuiltIn(Function::Exp)),
            Op::Softmax { log } => Some(Kind::Softmax { log: *log }),
            Op::Clip(clip) => {
                Some(Kind::BuiltIn(match (clip.low.uniform()?, clip.high.uniform()?) {
                    (0.0, f64::INFINITY) => Function::Relu,
                    (low, high) => Function::HardClip { low, high },
                }))
            }
            _ => None,
        });
        let activation = AnyActivation(kind.unwrap_or(Kind::BuiltIn(Function::Identity)));
        if activation.is_softmax() && !self.queue.is_empty() {
            return Err(origin.unsupported("is a softmax with more than scaling after it"));
        }
        activation.check().map_err(|_| origin.unsupported("has a parameter that is not finite"))?;
        Ok(activation)
    }
}
