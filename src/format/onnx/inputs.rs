//! The graph's inputs, and the ways to see them as a batch of samples.

use std::{vec, vec::Vec};

use super::file::proto::ValueInfoProto;
use super::limits::Budget;
use super::value::{
    Content, Data, ElementType, GraphValue, OPEN_BATCH, TensorShape, is_open_batch,
};
use crate::error::{Error, OnnxError, Result};

pub struct GraphInput<'a> {
    pub name: &'a str,
    pub kind: ElementType,
    /// The constant that the caller gave for it.
    pub fixed: Option<&'a [f64]>,
    dims: Vec<Option<usize>>,
}

/// Where the inputs whose axes are all fixed have their samples, and how many there are.
#[derive(Clone, Copy)]
pub struct BatchAxis {
    axis: Option<usize>,
    pub size: f64,
}

pub fn invalid(tensor: &str, problem: &'static str) -> Error {
    OnnxError::InvalidTensor { tensor: tensor.into(), problem }.into()
}

/// The likeliest first.
///
/// ONNX does not say which axis is the batch. An open one is. If all are fixed it may be the first,
/// the second of two, or none. A wrong guess is safe, since the operators refuse to mix samples.
pub fn batch_axes(inputs: &[GraphInput<'_>]) -> Vec<BatchAxis> {
    let declared = || inputs.iter().filter(|it| it.fixed.is_none()).map(|it| &it.dims[..]);
    if declared().any(|dims| dims.contains(&None)) {
        return vec![BatchAxis { axis: None, size: OPEN_BATCH }];
    }
    let dims = declared().rev().max_by_key(|dims| dims.len()).unwrap_or_default();
    let axes = match dims {
        [] | [Some(1), ..] => &[None][..],
        [_] => &[None, Some(0)],
        [_, _] => &[Some(0), None, Some(1)],
        _ => &[Some(0), None],
    };
    let size = |axis: Option<usize>| axis.and_then(|axis| dims[axis]).unwrap_or(1) as f64;
    axes.iter().map(|&axis| BatchAxis { axis, size: size(axis) }).collect()
}

impl<'a> GraphInput<'a> {
    /// `likely_width` serves an input that does not declare its own.
    pub fn new(
        input: &'a ValueInfoProto,
        fixed: Option<&'a [f64]>,
        likely_width: impl FnOnce() -> Option<usize>,
    ) -> Result<Self> {
        let kind = input.tensor_type().and_then(|tensor| ElementType::of(tensor.elem_type));
        let kind = kind.filter(|&kind| kind != ElementType::Boolean || fixed.is_some());
        let kind = kind.ok_or_else(|| invalid(&input.name, "does not hold numbers"))?;
        let size = |dim: Option<i64>| usize::try_from(dim?).ok().filter(|&dim| dim > 0);
        let mut dims: Vec<_> = match input.tensor_type().and_then(|it| it.shape.as_ref()) {
            Some(shape) => shape.dim.iter().map(|dim| size(dim.dim_value)).collect(),
            None => vec![None, None],
        };
        if dims == [None, None] {
            dims[1] = fixed.map(<[f64]>::len).or_else(likely_width);
        }
        if dims.iter().filter(|dim| dim.is_none()).count() > 1 {
            return Err(invalid(&input.name, "has samples of unknown size"));
        }
        Ok(Self { name: &input.name, kind, fixed, dims })
    }

    /// The shape of one sample's share.
    pub fn shape(&self, batch: BatchAxis) -> Result<TensorShape> {
        let has_batch = |&axis: &usize| self.dims.get(axis) == Some(&Some(batch.size as usize));
        let axis = self.dims.iter().position(Option::is_none).or(batch.axis.filter(has_batch));
        let extent =
            |(at, dim): (usize, &Option<usize>)| dim.filter(|_| Some(at) != axis).unwrap_or(1);
        TensorShape::new(self.dims.iter().enumerate().map(extent).collect(), axis)
    }

    /// The input as a constant, in which a single one of `values` stands for all.
    pub fn constant(
        &self,
        values: &[f64],
        batch: BatchAxis,
        budget: &Budget,
    ) -> Result<GraphValue<'a>> {
        let mut shape = self.shape(batch)?;
        if values.len() != 1 && values.len() != shape.len() {
            return Err(invalid(
                self.name,
                "must be fixed to one value, or to one sample's values",
            ));
        }
        // Without a batch axis it may be used wherever a stored constant may.
        shape.batch = shape.batch.filter(|_| !is_open_batch(batch.size) && batch.size > 1.0);
        budget.spend(shape.len())?;
        let held = |&value: &f64| {
            let is_faithful = |held: &f64| self.kind.is_float() || *held == value;
            self.kind.round(value).filter(|held| !held.is_nan() && is_faithful(held))
        };
        let values: Option<_> = values.iter().cycle().take(shape.len()).map(held).collect();
        let values =
            values.ok_or_else(|| invalid(self.name, "is fixed to a value that it cannot hold"))?;
        Ok(GraphValue {
            shape,
            kind: self.kind,
            content: Content::Constant(Data::Computed(values)),
        })
    }
}
