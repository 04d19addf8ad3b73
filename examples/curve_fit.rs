//! Fits a curve.

fn main() {}
