//! ONNX import and export. `runtime.py` then checks the exported files against ONNX Runtime.
#![cfg(feature = "onnx")]

#[path = "../support/counting.rs"]
mod counting;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/wired.rs"]
mod wired;

mod branches;
mod damage;
mod export;
mod formulas;
mod graph;
mod inputs;
mod large_means;
mod linear;
mod operators;
mod outputs;
mod refusals;
mod storage;
