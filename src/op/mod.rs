//! The operations that networks are made of, and lists of them.
//!
//! Each operation has a file with its rules side by side. [`operation`] says what the rules are.

mod destination;
mod graph;
mod list;
mod operation;
mod program;
mod sparse_input;
mod tangent;

pub(crate) mod activation;
pub(crate) mod add;
pub(crate) mod bag;
pub(crate) mod dense;
pub(crate) mod dropout;
pub(crate) mod embed;
pub(crate) mod fused;
pub(crate) mod gain;
pub(crate) mod join;
pub(crate) mod multiply;
pub(crate) mod scale;
pub(crate) mod slice;
pub(crate) mod softmax;
pub(crate) mod standardise;
pub(crate) mod sum;
pub(crate) mod unpack;

pub(crate) use destination::{Destination, Scratch, Slope};
pub(crate) use graph::{Graph, Node, Owner, Parameters};
pub(crate) use list::Op;
pub(crate) use operation::{Backward, Forward};
pub(crate) use program::{Program, Purpose};
