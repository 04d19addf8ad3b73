//! One node as an operator sees it: attributes and operands in, terms or a refusal out.

use core::cell::{Cell, RefCell};
use core::ops::Deref;
use std::{rc::Rc, vec::Vec};

use super::file::ModelFile;
use super::file::proto::{AttributeProto, NodeProto, attribute_type};
use super::limits::Budget;
use super::origin::Origin;
use super::term::{Op, Primitive, SampleTerm};
use super::value::{Content, Data, ElementType, GraphValue, TensorShape, is_open_batch};
use crate::error::Result;

/// What the nodes of one walk share.
pub struct WalkContext<'a> {
    pub model: &'a ModelFile<'a>,
    pub budget: Budget,
    /// The declared number of samples, or [`OPEN_BATCH`](super::value::OPEN_BATCH).
    pub batch_size: f64,
    pub terms: RefCell<Vec<SampleTerm<'a>>>,
}

pub struct NodeView<'c, 'a> {
    pub context: &'c WalkContext<'a>,
    pub proto: &'a NodeProto,
    /// The output that is wanted.
    pub output: usize,
    origin: Origin<'a>,
    inputs: Vec<Option<&'c GraphValue<'a>>>,
    /// A bit for each attribute that has been read, and one for each input.
    read: Cell<[u64; 2]>,
}

impl<'a> Deref for NodeView<'_, 'a> {
    type Target = Origin<'a>;

    fn deref(&self) -> &Origin<'a> {
        &self.origin
    }
}

/// Attributes.
impl<'c, 'a> NodeView<'c, 'a> {
    pub fn new(
        context: &'c WalkContext<'a>,
        (index, output): (usize, usize),
        inputs: Vec<Option<&'c GraphValue<'a>>>,
    ) -> Self {
        let proto = &context.model.nodes[index];
        Self {
            context,
            proto,
            output,
            origin: Origin(Some((index, proto))),
            inputs,
            read: Cell::default(),
        }
    }

    pub fn opset(&self) -> i64 {
        self.context.model.opset
    }

    pub fn budget(&self) -> &'c Budget {
        &self.context.budget
    }

    /// Refuses whatever the operator did not read, so that nothing is ignored by oversight.
    pub fn check_all_read(&self) -> Result<()> {
        let unread = |list: usize, index| self.read.get()[list] & bit(index) == 0;
        if let Some(index) = (0..self.proto.attribute.len()).find(|&index| unread(0, index)) {
            return Err(self.bad_attribute(&self.proto.attribute[index].name));
        }
        let spare = |(index, input): (usize, &Option<_>)| input.is_some() && unread(1, index);
        if self.read.get()[1] != u64::MAX && self.inputs.iter().enumerate().any(spare) {
            return Err(self.invalid("has more inputs than its operator takes"));
        }
        Ok(())
    }

    fn mark(&self, list: usize, bits: u64) {
        let mut read = self.read.get();
        read[list] |= bits;
        self.read.set(read);
    }

    fn find(&self, name: &str) -> Option<&'a AttributeProto> {
        let index = self.proto.attribute.iter().position(|attribute| attribute.name == name)?;
        self.mark(0, bit(index));
        Some(&self.proto.attribute[index])
    }

    /// Accepts attributes that have no effect on the result.
    pub fn ignore(&self, names: &[&str]) {
        names.iter().for_each(|name| _ = self.find(name));
    }

    pub fn attribute(&self, name: &str, expected: i32) -> Result<Option<&'a AttributeProto>> {
        match self.find(name) {
            Some(attribute) if attribute.r#type != expected => Err(self.bad_attribute(name)),
            found => Ok(found),
        }
    }

    pub fn int(&self, name: &str) -> Result<Option<i64>> {
        Ok(self.attribute(name, attribute_type::INT)?.map(|found| found.i.unwrap_or(0)))
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.int(name)?.map_or(default, |value| value != 0))
    }

    pub fn float(&self, name: &str, default: f32) -> Result<f64> {
        let found = self.attribute(name, attribute_type::FLOAT)?;
        Ok(found.map_or(default, |found| found.f.unwrap_or(0.0)).into())
    }

    pub fn text(&self, name: &str) -> Result<Option<&'a [u8]>> {
        Ok(self.attribute(name, attribute_type::STRING)?.map(|found| found.s.as_slice()))
    }

    pub fn ints(&self, name: &str) -> Result<Option<&'a [i64]>> {
        Ok(self.attribute(name, attribute_type::INTS)?.map(|found| found.ints.as_slice()))
    }

    pub fn floats(&self, name: &str) -> Result<Option<Vec<f64>>> {
        let found = self.attribute(name, attribute_type::FLOATS)?;
        Ok(found.map(|found| found.floats.iter().copied().map(f64::from).collect()))
    }

    /// A list that was the attribute `name` before opset `since`, and is input `index` from then on.
    pub fn list(&self, name: &str, index: usize, since: i64) -> Result<Option<Vec<i64>>> {
        if self.opset() < since {
            return Ok(self.ints(name)?.map(<[i64]>::to_vec));
        }
        self.optional(index).map(|list| self.integers(list)).transpose()
    }

    /// Counts a negative `axis` from the end.
    pub fn axis(&self, axis: i64, rank: usize) -> Result<usize> {
        let counted = if axis < 0 { axis + rank as i64 } else { axis };
        let axis = usize::try_from(counted).ok().filter(|&axis| axis < rank);
        axis.ok_or_else(|| self.invalid("has an axis or index out of range"))
    }

    pub fn axes(&self, axes: &[i64], rank: usize) -> Result<Vec<usize>> {
        let mut counted = Vec::new();
        for &axis in axes {
            let axis = self.axis(axis, rank)?;
            if counted.contains(&axis) {
                return Err(self.invalid("names an axis twice"));
            }
            counted.push(axis);
        }
        Ok(counted)
    }
}

/// Operands and results.
impl<'c, 'a> NodeView<'c, 'a> {
    pub fn optional(&self, index: usize) -> Option<&'c GraphValue<'a>> {
        self.mark(1, bit(index));
        self.inputs.get(index).copied().flatten()
    }

    pub fn input(&self, index: usize) -> Result<&'c GraphValue<'a>> {
        self.optional(index).ok_or_else(|| self.invalid("lacks an input"))
    }

    /// All inputs, of which there is at least one.
    pub fn inputs(&self) -> Result<Vec<&'c GraphValue<'a>>> {
        self.mark(1, u64::MAX);
        (0..self.inputs.len().max(1)).map(|index| self.input(index)).collect()
    }

    pub fn data<'v>(&self, value: &'v GraphValue<'a>) -> Result<&'v Data<'a>> {
        match &value.content {
            Content::Constant(data) => Ok(data),
            Content::Term(_) => {
                Err(self.unsupported("takes a computed value where a constant is needed"))
            }
        }
    }

    pub fn term(&self, value: &GraphValue<'a>) -> Result<usize> {
        value.term().ok_or_else(|| self.unsupported("is applied to a constant"))
    }

    pub fn values(&self, value: &GraphValue<'a>) -> Result<Rc<[f64]>> {
        self.data(value)?.values(&value.shape, self.budget())
    }

    pub fn scalar(&self, value: &GraphValue<'a>) -> Result<f64> {
        if value.shape.len() == 1 { Ok(self.values(value)?[0]) } else { Err(self.misfit()) }
    }

    pub fn integers(&self, value: &GraphValue<'a>) -> Result<Vec<i64>> {
        let values = self.values(value)?;
        if value.kind.is_float() {
            return Err(self.invalid("has floats where it needs integers"));
        }
        if value.shape.batch.is_some() || values.iter().any(|value| value.is_nan()) {
            return Err(self.mixes_samples());
        }
        Ok(values.iter().map(|&value| value as i64).collect())
    }

    /// The shape that a constant lists, in which an open batch size marks the batch axis.
    pub fn shape_in(&self, list: &GraphValue<'a>) -> Result<TensorShape> {
        let dims = self.values(list)?;
        let batch = dims.iter().position(|&dim| is_open_batch(dim));
        let extent = |(axis, &dim): (usize, &f64)| match dim {
            _ if Some(axis) == batch => Ok(1),
            0.0.. => Ok(dim as usize),
            _ => Err(self.invalid("has a negative dimension, or the batch size twice")),
        };
        TensorShape::new(dims.iter().enumerate().map(extent).collect::<Result<_>>()?, batch)
    }

    /// A constant, rounded to `kind`.
    pub fn constant(
        &self,
        shape: TensorShape,
        kind: ElementType,
        values: impl Iterator<Item = f64>,
    ) -> Result<GraphValue<'a>> {
        self.budget().spend(shape.len())?;
        let values: Option<_> = values.map(|value| kind.round(value)).collect();
        let values =
            values.ok_or_else(|| self.unsupported("makes a value that its type cannot hold"))?;
        Ok(GraphValue { shape, kind, content: Content::Constant(Data::Computed(values)) })
    }

    /// Records an operation on `operands`, which has the type of the last.
    pub fn record(
        &self,
        op: Op<'a>,
        operands: &[&GraphValue<'a>],
        shape: TensorShape,
    ) -> Result<GraphValue<'a>> {
        let kind = operands[operands.len() - 1].kind;
        let takes_integers = matches!(op, Op::Piece(Primitive::Concat | Primitive::Whole));
        let is_allowed =
            matches!(op, Op::Select(_)) || (takes_integers && kind != ElementType::Boolean);
        if !kind.is_float() && !is_allowed {
            return Err(self.unsupported("computes with samples that are not floats"));
        }
        if shape.len() == 0 {
            return Err(self.unsupported("leaves no values"));
        }
        let mut terms = self.context.terms.borrow_mut();
        let operands = operands.iter().map(|operand| self.term(operand)).collect::<Result<_>>()?;
        terms.push(SampleTerm { op, operands, width: shape.len(), kind, origin: self.origin });
        Ok(GraphValue { shape, kind, content: Content::Term(terms.len() - 1) })
    }

    /// Records operations that follow each other and keep the shape.
    pub fn apply(
        &self,
        value: &GraphValue<'a>,
        ops: impl IntoIterator<Item = Op<'a>>,
    ) -> Result<GraphValue<'a>> {
        ops.into_iter().try_fold(value.clone(), |x, op| self.record(op, &[&x], x.shape.clone()))
    }
}

fn bit(index: usize) -> u64 {
    if index < 64 { 1 << index } else { 0 }
}
