//! Graphs that are not dense networks, and what is said of them.

use perceptra::{format::onnx::OnnxError, prelude::*};

use crate::graph::*;

#[test]
fn a_refusal_names_the_node_its_operator_and_the_cause() {
    for (opset, nodes, cause) in [
        (21, "y = Sinh x", "not supported"),
        (21, "y = com.example.Relu x", "not supported"),
        (21, "y = Relu x alpha=.1", r#"attribute "alpha""#),
        (21, "y = Elu x alpha=2", r#"attribute "alpha""#),
        (21, "y = Elu x alpha=2. alpha=3.", r#"attribute "alpha""#),
        (21, "y = Clip x min=0.", r#"attribute "min""#),
        (21, "y = Gelu x approximate=sigmoid", r#"attribute "approximate""#),
        (9, "y = Clip x 0. 1.", "more inputs"),
        (21, "h = MatMul x [1.,2,3,4]@2x2; y = Min h x", "joins branches"),
        (21, "h = MatMul x [1.,2,3,4]@2x2; y = Div h x", "not part of any"),
        (21, "t = Transpose x; y = MatMul x t", "joins branches"),
        (21, "u = Unsqueeze x [2]; y = ReduceMax u [2]", "parts of a sample"),
        (21, "y = ReduceMax x [1]", "not part of any"),
        (21, "y = ReduceSum x [0]", "across the samples"),
        (21, "i = Cast x to=7; y = Gather [1,2] i", "rows of floats"),
        (21, "y = Gemm x x transB=1", "joins branches"),
        (21, "y = Softmax x axis=0", "across the samples"),
        (21, "y = LayerNormalization x [1.,1] axis=0", "across the samples"),
        (21, "y = Slice x [0] [1] [0]", "across the samples"),
        (21, "y = Add x [1.,2,3,4]@2x2", "across the samples"),
        (21, "t = Transpose x; y = Reshape t [-1,2]", "across the samples"),
        (21, "s = Shape x end=1; n = Cast s to=1; y = Div x n", "batch size"),
        (21, "y = MatMul x [1.,2,3]@3x1", "do not fit"),
        (21, "y = Reshape x [0,2] allowzero=1", "do not fit"),
        (21, "y = Log x", "not part of any"),
        (21, "y = Div x 0.", "not finite"),
        (21, "y = LayerNormalization x [1.,1] epsilon=0.", "epsilon"),
        (21, "y = Cast x to=6", "rounds"),
        (21, "h = Cast x to=10; y = Cast h to=1", "rounds"),
        (21, "t = Cast 1 to=9; y = Dropout x .5 t", "training mode"),
        (21, "y = BatchNormalization x [1.] [0.] [0.] [1.] training_mode=1", "training mode"),
        (9, "y a b = BatchNormalization x [1.] [0.] [0.] [1.]", "training mode"),
        (21, "y mask = Dropout x; z = Identity mask", "other than its first"),
        (21, "y = Add x z; z = Relu y", "its own output"),
        (21, "y = Add x nothing", "does not have"),
    ] {
        let message = graph(&[N, 2], nodes).opset(opset).error().to_string();
        let node = nodes.split(';').find(|node| node.trim().starts_with("y ")).unwrap();
        let operator = node.split(" = ").nth(1).unwrap().split(' ').next().unwrap();
        let named = message.starts_with(&format!(r#"node "y" ({operator})"#));
        assert!(named && message.contains(cause), "{nodes}: {message}");
    }
}

#[test]
fn casts_that_only_round_are_refused() {
    for (input, nodes) in [
        (DOUBLE, "s = Cast x to=1; y = Cast s to=11"),
        (DOUBLE, "s = CastLike x 1.; r = Flatten s; y = CastLike r x"),
        (DOUBLE, "s = Cast x to=1; g = Gather s [1,0] axis=1; y = Cast g to=11"),
        (DOUBLE, "s = Cast x to=1; c = Concat s s axis=1; y = Cast c to=11"),
        (FLOAT, "h = Cast x to=10; g = Gather h [1] axis=1; y = Cast g to=1"),
        (INT64, "s = Cast x to=1; y = Cast s to=11"),
    ] {
        let message = typed_graph(input, &[N, 2], nodes).error().to_string();
        assert!(message.starts_with(r#"node "y""#) && message.contains("rounds"), "{message}");
    }
    for (input, nodes) in [
        (FLOAT, "d = Cast x to=11; s = Cast d to=1; e = Cast s to=11; y = Neg e"),
        (DOUBLE, "s = Cast x to=1; h = Cast s to=10; y = Neg h"),
        (DOUBLE, "s = Cast x to=1; m = Mul s -1.; y = Cast m to=11"),
    ] {
        typed_graph(input, &[N, 2], nodes).gives(&[1.0, 2.0], &[-1.0, -2.0]);
    }
}

#[test]
fn weights_that_slide_over_a_sample_are_refused() {
    for (nodes, cause) in [
        ("y = MatMul x [1.,2]@2x1", "not dense"),
        ("y = Conv x [1.,2]@1x2x1", "not dense"),
        ("y = Conv x [1.,2,3,4]@2x1x2 group=2", "group"),
        ("y = Conv x [1.,2,3,4]@1x2x2 pads=[1,0]", "pads"),
        ("y = Conv x [1.,2,3,4]@1x2x2 dilations=[2]", "dilations"),
        ("y = Conv x [1.,2,3,4]@1x2x2 auto_pad=SAME_UPPER", "auto_pad"),
    ] {
        let message = graph(&[N, 2, 2], nodes).error().to_string();
        assert!(message.contains(cause), "{nodes}: {message}");
    }
}

#[test]
fn a_network_has_an_input_and_a_known_opset() {
    let none = graph(&[N, 2], "y = Identity 3.").error();
    assert!(matches!(none, Error::Onnx(OnnxError::InputCount { inputs, .. }) if inputs.is_empty()));
    let future = graph(&[N, 2], "y = Relu x").opset(99).error();
    assert!(matches!(future, Error::Onnx(OnnxError::UnknownOpset { version: 99, .. })));
    let sequence = graph(&[N, N, 2], "y = Relu x").error();
    assert_eq!(sequence.to_string(), r#"tensor "x" has samples of unknown size"#);
}

#[test]
fn weights_must_be_finite() {
    for nodes in ["y = MatMul x [1.,NaN]@2x1", "y = Gemm x [1.,3e38]@2x1 alpha=2."] {
        let error = graph(&[N, 2], nodes).error();
        assert!(matches!(error, Error::NonFiniteParameter { row: 0, column: 1, .. }), "{error}");
    }
}
