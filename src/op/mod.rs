//! The operations that networks are made of, and lists of them.
//!
//! Each operation has a file with its rules side by side. [`operation`] says what the rules are.

mod destination;
mod graph;
mod list;
mod operation;
mod program;
mod tangent;

pub(crate) mod activation;
pub(crate) mod add;
pub(crate) mod dense;
pub(crate) mod dropout;
pub(crate) mod fused;
pub(crate) mod gain;
pub(crate) mod multiply;
pub(crate) mod scale;
pub(crate) mod softmax;
pub(crate) mod standardise;
pub(crate) mod sum;

pub(crate) use destination::{Destination, Scratch, Slope};
pub(crate) use graph::{Graph, Node, Owner, Parameters};
pub(crate) use list::Op;
pub(crate) use operation::{Backward, Forward};
pub(crate) use program::{Program, Purpose};
