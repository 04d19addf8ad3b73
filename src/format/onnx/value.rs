//! What is known of a tensor while the graph is walked.

use core::ops::Range;
use std::{rc::Rc, vec::Vec};

use half::{bf16, f16};

use super::file::{Source, proto::data_type};
use super::limits::{self, Budget};
use crate::error::{Result, check_size};
use crate::format::tensor::Precision;

/// Stands for an open batch size among the values of a shape. It can be moved about like any other
/// value, and no arithmetic can mistake it for a number.
pub const OPEN_BATCH: f64 = f64::from_bits(0x7ff8_0000_0000_0001);

pub fn is_open_batch(value: f64) -> bool {
    value.to_bits() == OPEN_BATCH.to_bits()
}

#[derive(Clone)]
pub struct GraphValue<'a> {
    pub shape: TensorShape,
    pub kind: ElementType,
    pub content: Content<'a>,
}

#[derive(Clone)]
pub enum Content<'a> {
    Constant(Data<'a>),
    /// The index of the term that computes a sample's values, in row-major order. A comparison is
    /// held as a difference, and is true where that is positive.
    Term(usize),
}

impl GraphValue<'_> {
    pub fn term(&self) -> Option<usize> {
        match self.content {
            Content::Term(term) => Some(term),
            Content::Constant(_) => None,
        }
    }

    /// The same values in the same order, under another shape of the same length.
    pub fn with_shape(&self, shape: TensorShape) -> Self {
        Self { shape, kind: self.kind, content: self.content.clone() }
    }
}

#[derive(Clone)]
pub enum Data<'a> {
    /// Little-endian values, not yet read. If `transposed`, the bytes hold the transpose of this
    /// matrix, whose shape is then never changed.
    Stored {
        source: Rc<Source<'a>>,
        range: Range<u64>,
        kind: ElementType,
        transposed: bool,
    },
    Computed(Rc<[f64]>),
}

impl Data<'_> {
    /// The values in row-major order.
    pub fn values(&self, shape: &TensorShape, budget: &Budget) -> Result<Rc<[f64]>> {
        budget.spend(shape.len())?;
        match self {
            Self::Computed(values) => Ok(values.clone()),
            Self::Stored { source, range, kind, transposed } => {
                let values = kind.decode(source.read(range.clone(), &mut Vec::new())?);
                Ok(match shape.dims[..] {
                    [rows, columns] if *transposed => (0..values.len())
                        .map(|at| values[at % columns * rows + at / columns])
                        .collect(),
                    _ => values.into(),
                })
            }
        }
    }
}

/// An element type.
#[derive(Clone, Copy, PartialEq)]
pub enum ElementType {
    Float(Precision),
    Integer { bytes: usize, signed: bool },
    Boolean,
}

impl ElementType {
    pub const FLOAT: Self = Self::Float(Precision::F32);
    pub const INT64: Self = Self::Integer { bytes: 8, signed: true };

    pub fn of(code: i32) -> Option<Self> {
        let integer = |bytes, signed| Self::Integer { bytes, signed };
        Some(match code {
            data_type::DOUBLE => Self::Float(Precision::F64),
            data_type::FLOAT => Self::Float(Precision::F32),
            data_type::FLOAT16 => Self::Float(Precision::F16),
            data_type::BFLOAT16 => Self::Float(Precision::BF16),
            data_type::INT64 => Self::INT64,
            data_type::INT32 => integer(4, true),
            data_type::INT16 | data_type::UINT16 => integer(2, code == data_type::INT16),
            data_type::INT8 | data_type::UINT8 => integer(1, code == data_type::INT8),
            data_type::BOOL => Self::Boolean,
            _ => return None,
        })
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    /// Bytes in a value.
    pub fn size(self) -> usize {
        match self {
            Self::Float(precision) => precision.size(),
            Self::Integer { bytes, .. } => bytes,
            Self::Boolean => 1,
        }
    }

    /// `value` as this type holds it, unless it is out of an integer's range.
    pub fn round(self, value: f64) -> Option<f64> {
        Some(match self {
            _ if is_open_batch(value) && self.size() >= 4 => value,
            Self::Float(Precision::F64) => value,
            Self::Float(Precision::F32) => (value as f32).into(),
            Self::Float(Precision::F16) => f16::from_f64(value).into(),
            Self::Float(Precision::BF16) => bf16::from_f64(value).into(),
            Self::Boolean if value.is_nan() => return None,
            Self::Boolean => (value != 0.0).into(),
            Self::Integer { bytes, signed } => {
                let count = 1i128 << (8 * bytes);
                let least = if signed { -count / 2 } else { 0 };
                let range = least as f64..=(least + count - 1) as f64;
                return Some(value.trunc()).filter(|whole| range.contains(whole));
            }
        })
    }

    fn decode(self, bytes: &[u8]) -> Vec<f64> {
        let whole = |digits: &[u8]| {
            let signed = matches!(self, Self::Integer { signed: true, .. });
            let sign = -i64::from(signed && digits[digits.len() - 1] >= 0x80);
            digits.iter().rev().fold(sign, |value, &digit| value << 8 | i64::from(digit)) as f64
        };
        match self {
            Self::Float(precision) => precision.decode(bytes),
            _ => bytes.chunks(self.size()).map(whole).collect(),
        }
    }
}

/// The dimensions of a tensor or, if it has a batch axis, of one sample's share of it.
#[derive(Clone, PartialEq)]
pub struct TensorShape {
    pub dims: Vec<usize>,
    /// The axis that runs over samples, if there can be several. Its entry in `dims` is the extent
    /// of one sample, which is 1 unless a reshape has merged it with other axes.
    pub batch: Option<usize>,
}

impl TensorShape {
    /// Checks the limits, so that no product of dimensions can overflow.
    pub fn new(dims: Vec<usize>, batch: Option<usize>) -> Result<Self> {
        check_size("dimensions in a tensor", dims.len() as u64, limits::RANK)?;
        let len = dims.iter().fold(1u64, |len, &dim| len.saturating_mul(dim.max(1) as u64));
        check_size("values in a tensor", len, limits::TENSOR_VALUES)?;
        Ok(Self { dims, batch })
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    /// The row-major distance between neighbours along each axis.
    pub fn strides(&self) -> Vec<usize> {
        (0..self.rank()).map(|axis| self.dims[axis + 1..].iter().product()).collect()
    }

    /// For each place in row-major order, the sum of `offset(axis, coordinate)` over its axes.
    pub fn indices(
        &self,
        budget: &Budget,
        offset: impl Fn(usize, usize) -> usize,
    ) -> Result<Vec<usize>> {
        budget.spend(self.len())?;
        let index = |mut place: usize| {
            let along = |(axis, &dim): (usize, &usize)| {
                let coordinate = place % dim;
                place /= dim;
                offset(axis, coordinate)
            };
            self.dims.iter().enumerate().rev().map(along).sum()
        };
        Ok((0..self.len()).map(index).collect())
    }

    /// Where each value of `target` comes from, when this shape is broadcast to it.
    pub fn spread(&self, target: &Self, budget: &Budget) -> Result<Vec<usize>> {
        let (strides, added) = (self.strides(), target.rank() - self.rank());
        target.indices(budget, |axis, coordinate| match axis.checked_sub(added) {
            Some(axis) if self.dims[axis] > 1 => coordinate * strides[axis],
            _ => 0,
        })
    }
}
