//! A mean is subtracted before anything scales it, so `f32` keeps the digits that the graph keeps.

use perceptra::prelude::*;

use crate::graph::*;

/// An `f32` whose neighbours are 128 away.
const X: f64 = 1.7e9 + 256.0;
/// `(X - 1.7e9) / 300`.
const Z: f64 = 256.0 / 300.0;

#[test]
fn a_column_may_be_used_twice() {
    let twice = "g = Gather x [0,0] axis=1";
    let scaler = "a = ai.onnx.ml.Scaler x offset=[1.7e9] scale=[.0033333333]";
    for (nodes, expected) in [
        (format!("{twice}; s = Sub g 1.7e9; d = Div s 300."), [Z, Z]),
        ("s = Sub x 1.7e9; e = Div s 300.; d = Tile e [1,2]".into(), [Z, Z]),
        (format!("{twice}; s = Sub g [1.7e9,0]; d = Div s [300.,1e9]"), [Z, X / 1e9]),
        ("s = Sub x [1.7e9,1700000128.]; d = Div s 300.".into(), [Z, Z / 2.0]),
        (format!("{scaler}; b = Sub a .1; d = Concat a b axis=1"), [Z, Z - 0.1]),
        (format!("{scaler}; b = Div x 1e9; d = Concat a b axis=1"), [Z, X / 1e9]),
    ] {
        graph(&[N, 1], &nodes).gives(&[X], &expected);
        graph(&[N, 1], &format!("{nodes}; y = MatMul d [1.,1]@2x1"))
            .gives(&[X], &[expected[0] + expected[1]]);
        graph(&[N, 1], &format!("{nodes}; y = Tanh d")).gives(&[X], &expected.map(f64::tanh));
    }
}

#[test]
fn a_mean_may_be_subtracted_after_a_layer() {
    for first in ["Relu x", "MatMul x [1.]@1x1", "Gemm x [1.]@1x1 [0.]"] {
        for (rest, expected) in [
            ("s = Sub h 1.7e9; y = Div s 300.", Z),
            ("s = Sub h 1.7e9; d = Div s 300.; y = Tanh d", Z.tanh()),
            ("s = Sub h 1.7e9; d = Div s 300.; y = MatMul d [3.]@1x1", 3.0 * Z),
            ("s = Sub h 1.7e9; y = MatMul s [.0033333333]@1x1", Z),
            ("s = Sub h 1.7e9; c = Clip s -900. 900.; y = Div c 300.", Z),
            ("s = Sub h 1.7e9; t = Sub s 255.; y = Tanh t", 1f64.tanh()),
            ("y = BatchNormalization h [1.] [.1] [1.7e9] [9e4]", Z + 0.1),
        ] {
            graph(&[N, 1], &format!("h = {first}; {rest}")).gives(&[X], &[expected]);
        }
    }
}

#[test]
fn a_mean_may_be_subtracted_on_a_branch() {
    for (branch, expected) in [
        ("s = Sub x 1.7e9; d = Div s 300.; b = Tanh d", Z.tanh()),
        ("s = Sub x 1.7e9; b = MatMul s [.0033333333]@1x1", Z),
        ("s = Sub x 1.7e9; d = Div s 300.; b = Clip d -.7 .7", 0.7),
        ("b = BatchNormalization x [1.] [.1] [1.7e9] [9e4]", Z + 0.1),
    ] {
        graph(&[N, 1], &format!("{branch}; g = MatMul x [1e-9]@1x1; y = Add b g"))
            .gives(&[X], &[expected + X / 1e9]);
    }
}

#[test]
fn a_mean_between_two_floats_is_not_rounded() {
    for (scaler, expected) in [
        ("s = Sub x 1.7e9; d = Div s 300.; n = Sub d .1", Z - 0.1),
        ("n = BatchNormalization x [1.] [.1] [1.7e9] [9e4]", Z + 0.1),
    ] {
        graph(&[N, 1], scaler).gives(&[X], &[expected]);
        let dense = graph(&[N, 1], &format!("{scaler}; y = MatMul n [3.]@1x1"));
        assert_eq!(dense.gives(&[X], &[3.0 * expected]).layers().len(), 1);
    }
    let double = |value: f64| bytes(9, value.to_le_bytes());
    for (first, width) in [("Identity x", 1), ("Gather x [0,0] axis=1", 2)] {
        typed_graph(DOUBLE, &[N, 1], &format!("h = {first}; s = Sub h mean; y = Div s deviation"))
            .tensor("mean", DOUBLE, &[], double(1.7e9 + 60.0))
            .tensor("deviation", DOUBLE, &[], double(100.0))
            .gives(&[X], &vec![1.96; width]);
    }
}

#[test]
fn a_distant_limit_does_not_blur_a_near_one() {
    graph(&[N, 1], "s = Sub x 1.7e9; d = Div s 300.; c = Clip d 1. 1e9; y = MatMul c [3.]@1x1")
        .gives(&[X], &[3.0]);
}

#[test]
fn large_outputs_stay_an_output_scaling() {
    for (rest, expected) in [
        ("m = Mul h 300.; y = Add m 1e6", [1_000_300.0, 1_000_300.0]),
        ("p = Softmax h; a = Add p 100.; y = Mul a 2.", [201.0, 201.0]),
        ("l = Max h -1.; c = Min l [.5,2]; a = Add c 100.; y = Mul a 2.", [201.0, 202.0]),
    ] {
        let model = graph(&[N, 1], &format!("h = Gemm x [1.,1]@1x2 [0.,0]; {rest}"));
        assert_eq!(model.gives(&[1.0], &expected).parameters(), dvector![1.0, 1.0, 0.0, 0.0]);
    }
}
