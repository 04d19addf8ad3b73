//! The steps of a run that are not yet part of the network.

use std::collections::{BTreeSet, VecDeque};
use std::vec::Vec;

use super::ends::EndMaps;
use super::runs::RunStep;
use crate::activation::AnyActivation;
use crate::error::Result;
use crate::float::Float;
use crate::format::onnx::limits::Budget;
use crate::format::onnx::origin::Origin;
use crate::format::onnx::row::Affine;
use crate::format::onnx::term::Op;
use crate::kernel::norm::Norm;
use crate::network::Scaling;

pub struct StepQueue<'a, 'b> {
    steps: VecDeque<RunStep<'a>>,
    width: usize,
    pub budget: &'b Budget,
}

/// Single steps, each taken only if it comes next.
impl<'a, 'b> StepQueue<'a, 'b> {
    pub fn new(steps: Vec<RunStep<'a>>, width: usize, budget: &'b Budget) -> Self {
        Self { steps: steps.into(), width, budget }
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The width of what the next step reads.
    pub fn width(&self) -> usize {
        self.width
    }

    pub fn origin(&self) -> Origin<'a> {
        self.steps.front().map(|step| step.origin).unwrap_or_default()
    }

    pub fn peek(&self, ahead: usize) -> Option<&Op<'a>> {
        self.steps.get(ahead).map(|step| &step.op)
    }

    /// Takes the next step if `read` makes something of it.
    pub fn take<R>(&mut self, read: impl FnOnce(&Op<'a>) -> Option<R>) -> Option<R> {
        let found = read(self.peek(0)?)?;
        self.width = self.steps.pop_front()?.width;
        Some(found)
    }

    pub fn affine(&mut self) -> Affine {
        self.take(|op| if let Op::Affine(affine) = op { Some(affine.clone()) } else { None })
            .unwrap_or(Affine::IDENTITY)
    }

    pub fn selection(&mut self) -> Option<Vec<usize>> {
        self.take(|op| if let Op::Select(indices) = op { Some(indices.clone()) } else { None })
    }

    /// A selection that repeats no value.
    pub fn columns(&mut self) -> Option<Vec<usize>> {
        match self.peek(0)? {
            Op::Select(it) if BTreeSet::from_iter(it).len() == it.len() => self.selection(),
            _ => None,
        }
    }

    /// A normalisation, with its gain and shift.
    pub fn norm<T: Float>(&mut self) -> Result<Option<(Norm, Affine)>> {
        let origin = self.origin();
        let norm = self.take(|op| if let Op::Norm(norm) = op { Some(*norm) } else { None });
        if norm.is_some_and(|it| !it.epsilon.is_finite() || T::of(it.epsilon) <= T::ZERO) {
            return Err(origin.unsupported("has an epsilon that is not above zero"));
        }
        Ok(norm.map(|norm| (norm, self.affine())))
    }

    pub fn activation(&mut self) -> Result<Option<AnyActivation>> {
        let (origin, activation) = (self.origin(), self.take(Op::as_activation));
        if activation.as_ref().is_some_and(|activation| activation.check().is_err()) {
            return Err(origin.unsupported("has a parameter that is not finite"));
        }
        Ok(activation)
    }
}

/// The scalings at the two ends of a network.
impl StepQueue<'_, '_> {
    /// A choice of columns that comes before the scaling stays in the queue.
    pub fn input_scaling<T: Float>(&mut self) -> Result<Option<Scaling<T>>> {
        let (inputs, origin) = (self.width, self.origin());
        let columns = if self.peek(1).is_some_and(EndMaps::takes) { self.columns() } else { None };
        if !self.peek(0).is_some_and(EndMaps::takes) {
            return Ok(None);
        }
        let (width, mut end) = (self.width, EndMaps::new(self.width));
        while let Some(longer) = self.take(|op| {
            EndMaps::takes(op).then(|| end.then(op)).filter(EndMaps::suits_an_input::<T>)
        }) {
            self.budget.spend(width)?;
            end = longer;
        }
        let remainder = end.input_remainder::<T>();
        if !remainder.is_identity() {
            self.steps.push_front(RunStep { op: Op::Affine(remainder), width, origin });
        }
        if let Some(columns) = columns {
            end = end.scattered(&columns, inputs);
            self.steps.push_front(RunStep { op: Op::Select(columns), width, origin });
            self.width = inputs;
        }
        end.input_scaling()
    }

    pub fn output_scaling<T: Float>(&mut self) -> Result<Option<Scaling<T>>> {
        let start = match self.steps.iter().rposition(|step| !EndMaps::takes(&step.op)) {
            // A normalisation keeps its gain and shift.
            Some(last) => match (&self.steps[last].op, self.peek(last + 1)) {
                (Op::Norm(_), Some(Op::Affine(_))) => last + 2,
                _ => last + 1,
            },
            None => 0,
        };
        let mut end = None;
        for step in self.steps.split_off(self.past_large_means(start)?) {
            self.budget.spend(step.width)?;
            end = Some(end.unwrap_or_else(|| EndMaps::new(step.width)).then(&step.op));
        }
        end.map_or(Ok(None), |end| end.output_scaling())
    }

    /// The first step from `start` on that the output scaling can take. That scaling multiplies before it
    /// adds, so a large mean has to be subtracted earlier.
    fn past_large_means(&self, mut start: usize) -> Result<usize> {
        let after_softmax = start > 0 && matches!(self.steps[start - 1].op, Op::Softmax { .. });
        let Some(width) = self.steps.get(start).filter(|_| !after_softmax).map(|step| step.width)
        else {
            return Ok(start);
        };
        self.budget.spend(width)?;
        let (mut end, mut past_affine) = (EndMaps::new(width), start);
        for (index, RunStep { op, .. }) in self.steps.iter().enumerate().skip(start) {
            self.budget.spend(width)?;
            if let Op::Affine(affine) = op {
                if end.must_precede(affine) {
                    (start, end) = (past_affine, EndMaps::new(width));
                }
                past_affine = index + 1;
            }
            end = end.then(op);
        }
        Ok(start)
    }
}
