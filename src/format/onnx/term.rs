//! What a graph does to one sample, in a few elementary operations on flat vectors.

use std::vec::Vec;

use super::origin::Origin;
use super::row::{Affine, Clip};
use super::value::{Data, Kind};
use crate::activation::Function;

/// An operation on the results of earlier terms. An operand of width 1 is broadcast.
pub struct Term<'a> {
    pub op: Op<'a>,
    pub operands: Vec<usize>,
    pub width: usize,
    pub kind: Kind,
    pub origin: Origin<'a>,
}

#[derive(Clone)]
pub enum Op<'a> {
    /// The sample itself, which is term 0.
    Input,
    Dense(Dense<'a>),
    Affine(Affine),
    Clip(Clip),
    /// Value `i` of the result is value `indices[i]` of the operand.
    Select(Vec<usize>),
    Activation(Function),
    Softmax {
        log: bool,
    },
    /// Layer normalisation, before its gain and shift.
    Norm {
        epsilon: f64,
    },
    Piece(Piece),
}

/// An operation that no layer performs, but that may be a piece of one.
#[derive(Clone, Copy, PartialEq)]
pub enum Piece {
    Exp,
    Log,
    Erf,
    Sqrt,
    Reciprocal,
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
    /// Anything that finishes a layer normalisation once `z` is centred.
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
pub struct Dense<'a> {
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

impl Dense<'_> {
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
