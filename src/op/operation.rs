//! The four rules of an operation `y = f(x)`, and what each is given.
//!
//! A matrix has a sample in each column. The *delta* `δv` of a value `v` is the derivative of the
//! loss by it. Its *tangent* `v̇` is how it changes when the network's input moves in some direction.

use super::destination::Destination;
use crate::activation::AnyActivation;
use crate::float::Float;
use crate::kernel::dispatch::Kernel;
use crate::kernel::gradient::Term;
use crate::kernel::matrix::Matrix;
use crate::kernel::tensor::{Role, Tensor};

pub(crate) trait Operation: Sized {
    /// Writes `y`.
    fn forward<T: Float>(&self, at: Forward<'_, T>);

    /// Passes `δy` on to the delta of one input. A delta that is zero may be left unwritten.
    fn backward<T: Float>(&self, at: Backward<'_, T>, to: Destination<'_, T>);

    /// What each sample adds to the gradient by the parameters that have this `role`.
    fn gradient<'a, T: Float>(
        &self,
        _role: Role,
        _x: &'a Matrix<T>,
        _delta: &'a Matrix<T>,
    ) -> Term<'a, T> {
        unreachable!("the operation has no parameters")
    }

    /// Builds `ẏ` out of further operations, so that `backward` serves for losses on derivatives too.
    fn tangent(&self, at: Tangent, graph: &mut impl Builder<Self>) -> MaybeZero;
}

pub(crate) struct Forward<'a, T: Float> {
    pub kernel: Kernel<T>,
    pub parameters: &'a [Tensor<T>],
    /// The inputs. An operation with one input has it twice.
    pub x: [&'a Matrix<T>; 2],
    /// It has its shape already.
    pub y: &'a mut Matrix<T>,
    /// Room for anything else that `backward` will need, unless there will be no backward pass.
    pub kept: Option<&'a mut Matrix<T>>,
    /// What dropout draws its masks from, with each sample's place in the batch.
    pub dropout_key: u64,
    pub first_sample: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Backward<'a, T: Float> {
    pub kernel: Kernel<T>,
    pub parameters: &'a [Tensor<T>],
    pub x: [&'a Matrix<T>; 2],
    pub y: &'a Matrix<T>,
    pub kept: &'a Matrix<T>,
    /// `δy`.
    pub delta: &'a Matrix<T>,
    /// Which input's delta is wanted: 0 or 1.
    pub side: usize,
}

/// A value of a graph by its number, or `None` for one that is zero throughout.
pub(crate) type MaybeZero = Option<usize>;

#[derive(Clone, Copy)]
pub(crate) struct Tangent {
    pub x: [MaybeZero; 2],
    pub y: MaybeZero,
    /// `ẋ`.
    pub dx: [MaybeZero; 2],
    /// The rows of the first input.
    pub rows: usize,
}

/// Adds operations to a graph, for the tangent of an operation of type `O`.
pub(crate) trait Builder<O> {
    /// The operation itself on other inputs, without any bias. That is the tangent of a linear one.
    fn linear(&mut self, x: [MaybeZero; 2]) -> MaybeZero;
    /// Another operation of its type, with its parameters.
    fn apply(&mut self, op: O, x: MaybeZero) -> MaybeZero;
    fn activate(&mut self, activation: AnyActivation, x: MaybeZero) -> MaybeZero;
    fn zeros_like(&mut self, x: MaybeZero) -> MaybeZero;
    /// `a x + b y`.
    fn add(&mut self, terms: [(f64, MaybeZero); 2]) -> MaybeZero;
    fn multiply(&mut self, x: MaybeZero, y: MaybeZero) -> MaybeZero;
    /// `factor` times the sum of each sample, repeated in `rows` rows.
    fn sum(&mut self, x: MaybeZero, factor: f64, rows: usize) -> MaybeZero;
}

/// What the file of an operation needs.
pub(super) mod prelude {
    pub(crate) use super::{Backward, Builder, Forward, MaybeZero, Operation, Tangent};
    pub(crate) use crate::float::Float;
    pub(crate) use crate::kernel::{gradient::Term, matrix::Matrix, sweep::map, tensor::Role};
    pub(crate) use crate::op::destination::Destination;
}
