//! Backpropagation, as three loops over a network's [operations](crate::op).
//!
//! 1. [`forward`] runs the operations in order. Each writes its value on the [`Tape`].
//! 2. The loss writes the *delta* of the output: its own derivative by that value.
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
        for (input, &value) in node.inputs().iter().enumerate() {
            if tape.delta(node.output).is_some() && tape.needs_delta(value) {
                let (at, to) = tape.for_backward(program, node, parameters, input);
                node.op.backward(at, to);
            }
        }
    }
}

/// The terms of the gradient by the network's tensor `number`: one from each operation that reads
/// it, on each of the `tapes` that the batch was cut into.
#[inline(always)]
pub(crate) fn gradient_terms<'a, T: Float>(
    program: &Program,
    (number, role): (usize, Role),
    tapes: impl Iterator<Item = &'a Tape<T>> + Clone,
    mut add: impl FnMut(Term<'a, T>),
) {
    for node in program.readers_of(number) {
        for tape in tapes.clone() {
            if let Some(delta) = tape.delta(node.output) {
                add(node.op.gradient(role, tape.value(node.inputs[0]), delta));
            }
        }
    }
}
