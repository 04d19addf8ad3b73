//! What a graph does to one sample, in a few elementary operations on flat vectors.

use std::vec::Vec;

use super::origin::Origin;
use super::row::{Affine, Clip};
use super::value::{Data, ElementType};
use crate::activation::{self, AnyActivation, Function};
use crate::kernel::norm::Norm;

/// An operation on the results of earlier terms. An operand of width 1 is broadcast.
pub struct SampleTerm<'a> {
    pub op: Op<'a>,
    pub operands: Vec<usize>,
    pub width: usize,
    pub kind: ElementType,
    pub origin: Origin<'a>,
}

#[derive(Clone)]
pub enum Op<'a> {
    /// The sample itself, or one of the inputs that it is joined from.
    Input,
    Dense(WeightProduct<'a>),
    /// For each value of the operand, the weights that lead from the input of that index.
    Embedding(WeightProduct<'a>),
    Affine(Affine),
    Clip(Clip),
    /// Value `i` of the result is value `indices[i]` of the operand.
    Select(Vec<usize>),
    Activation(Function),
    Softmax {
        log: bool,
    },
    /// A normalisation, before its gain and shift.
    Norm(Norm),
    Piece(Primitive),
}

impl Op<'_> {
    pub fn as_activation(&self) -> Option<AnyActivation> {
        let function = match self {
            Op::Softmax { log } => {
                return Some(AnyActivation(activation::Kind::Softmax { log: *log }));
            }
            Op::Activation(function) => *function,
            Op::Piece(Primitive::Exp) => Function::Exp,
            Op::Clip(clip) => match (clip.low.uniform()?, clip.high.uniform()?) {
                (0.0, f64::INFINITY) => Function::Relu,
                (low, high) => Function::HardClip { low, high },
            },
            _ => return None,
        };
        Some(AnyActivation(activation::Kind::BuiltIn(function)))
    }
}

/// An operation that may be a piece of a spelled-out formula. Only some can stand alone.
#[derive(Clone, Copy, PartialEq)]
pub enum Primitive {
    Exp,
    Log,
    Erf,
    Sqrt,
    Reciprocal,
    /// A cast to integers, which changes nothing about a valid index.
    Whole,
    Add,
    Mul,
    Max,
    Min,
    /// The second operand where the first is positive, otherwise the third.
    Where,
    Concat,
    /// The mean of a sample's values.
    Mean,
    /// The largest of a sample's values.
    Largest,
    /// `z - mean(z)`.
    Centre,
    /// `z / sqrt(variance(z) + epsilon)`, which finishes a layer normalisation once `z` is centred.
    Rescale {
        epsilon: f64,
    },
    /// `z - largest(z)`.
    Lower,
    /// `z / sum(z)`.
    Share,
}

/// `after(W x)`.
#[derive(Clone)]
pub struct WeightProduct<'a> {
    /// `None` is the identity matrix.
    pub weights: Option<Data<'a>>,
    pub inputs: usize,
    pub outputs: usize,
    /// Whether the rows of `weights` are the outputs, or else the inputs.
    pub row_per_output: bool,
    /// The outputs that are kept, if not all. `after` applies to these.
    pub kept: Option<Vec<usize>>,
    pub after: Affine,
    pub has_bias: bool,
}

impl WeightProduct<'_> {
    pub fn identity(width: usize) -> Self {
        Self {
            weights: None,
            inputs: width,
            outputs: width,
            row_per_output: true,
            kept: None,
            after: Affine::IDENTITY,
            has_bias: false,
        }
    }

    pub fn select(&mut self, indices: Vec<usize>) {
        self.after = self.after.select(&indices);
        self.kept = Some(match &self.kept {
            Some(kept) => compose(kept, &indices),
            None => indices,
        });
    }
}

/// The selection that does `first` and then `second`.
pub fn compose(first: &[usize], second: &[usize]) -> Vec<usize> {
    second.iter().map(|&index| first[index]).collect()
}

pub fn keeps_all(indices: &[usize], width: usize) -> bool {
    indices.iter().copied().eq(0..width)
}
