//! Backpropagation. A network holds the parameters, and a [`Program`] lists its operations in order.
//! Each [`Node`] of that list reads earlier values from the [`Tape`], and writes one.
//!
//! 1. [`forward`] runs the operations in order.
//! 2. The loss writes the output's *delta*. The delta of a value `v` is `δv = ∂loss/∂v`.
//! 3. [`backward`] runs them in reverse. Each turns the delta of its value into deltas of its inputs.
//! 4. [`gradient_terms`] pairs values with deltas, which gives the derivative by the parameters.
//!
//! Training, prediction, traces and derivatives all run these loops. `op/dense.rs` has the rules of
//! one operation, and is the file to read next.

pub(crate) mod backpropagation;
pub(crate) mod gradient_check;
pub(crate) mod objective;
pub(crate) mod own_loop;
mod prediction;
pub(crate) mod predictor;
pub(crate) mod scheduler;
pub(crate) mod scores;
pub(crate) mod tape;
pub(crate) mod trace;

use crate::float::Float;
use crate::kernel::{gradient::Term, tensor::Role};
use crate::network::Network;
use crate::op::{Node, Program};
use tape::Tape;

/// Computes the value of each operation, from the inputs that the tape holds.
pub(crate) fn forward<T: Float>(operations: &[Node], network: &Network<T>, tape: &mut Tape<T>) {
    for node in operations {
        let parameters = network.tensors_of(&node.parameters);
        node.op.forward(tape.for_forward(node, parameters));
    }
}

/// The chain rule, from the deltas that were [seeded](Tape::seed) back to all that are needed.
///
/// Every reader of a value comes after it, so its delta is complete when the loop reaches it.
pub(crate) fn backward<T: Float>(program: &Program, network: &Network<T>, tape: &mut Tape<T>) {
    for node in program.operations().iter().rev() {
        let parameters = network.tensors_of(&node.parameters);
        for (side, &input) in node.inputs().iter().enumerate() {
            if tape.delta(node.output).is_some() && tape.needs_delta(input) {
                let (operands, input_delta) = tape.for_backward(program, node, parameters, side);
                node.op.backward(operands, input_delta);
            }
        }
    }
}

/// Gives `add` the terms of the gradient by one tensor of parameters, such as a layer's weights or
/// its bias: one term from each operation that reads the tensor.
///
/// A long batch is cut into blocks with a tape each, and its gradient is the sum over those.
#[inline(always)]
pub(crate) fn gradient_terms<'a, T: Float>(
    program: &Program,
    (tensor, role): (usize, Role),
    tapes: impl Iterator<Item = &'a Tape<T>> + Clone,
    mut add: impl FnMut(Term<'a, T>),
) {
    for node in program.readers_of(tensor) {
        for tape in tapes.clone() {
            if let Some(delta) = tape.delta(node.output) {
                add(node.op.gradient(role, tape.value(node.inputs[0]), delta));
            }
        }
    }
}
