//! Each attribute, default and opset difference, against values worked out by hand.

use perceptra::{format::onnx::OnnxOptions, prelude::*};

use crate::graph::*;

/// Takes `[1, 2]` to `[7, 10]`, and its transpose takes it to `[5, 11]`.
const W: &str = "[1.,2,3,4]@2x2";

#[test]
fn gemm_honours_every_attribute() {
    let gemm = |dims: &[i64], rest| graph(dims, &format!("y = Gemm x {W} {rest}"));
    gemm(&[N, 2], "[10.,20] alpha=2. beta=.5 transB=1").gives(&[1.0, 2.0], &[15.0, 32.0]);
    gemm(&[N, 2], "[10.,20] alpha=2. beta=.5 transB=0").gives(&[1.0, 2.0], &[19.0, 30.0]);
    gemm(&[4, 2], "[10.,20] broadcast=1").opset(6).gives(&[1.0, 2.0], &[17.0, 30.0]);
    gemm(&[N, N], "3.").gives(&[1.0, 2.0], &[10.0, 13.0]);
    for dims in [[2, N], [2, 1], [2, 5]] {
        gemm(&dims, "[10.,20]@1x2 transA=1").gives(&[1.0, 2.0], &[17.0, 30.0]);
    }
    assert!(gemm(&[N, 2], "").gives(&[1.0, 2.0], &[7.0, 10.0]).layers()[0].bias().is_none());
}

#[test]
fn gemm_takes_any_rank_from_opset_29() {
    for (dims, attributes) in [
        (&[2][..], ""),
        (&[2], "transA=1"),
        (&[N, 1, 2], ""),
        (&[1, 1, N, 2], ""),
        (&[N, 2, 1], "transA=1"),
        (&[1, 2, N], "transA=1"),
    ] {
        let gemm = graph(dims, &format!("y = Gemm x {W} [10.,20] {attributes}"));
        gemm.clone().opset(29).gives(&[1.0, 2.0], &[17.0, 30.0]);
        assert!(gemm.opset(28).error().to_string().contains("do not fit"));
    }
    let gemm = |dims, rest| graph(dims, &format!("y = Gemm x {W} {rest}")).opset(29);
    gemm(&[N, 2], "[inf,NaN] beta=0.").gives(&[1.0, 2.0], &[7.0, 10.0]);
    assert!(gemm(&[N, 3, 2], "").error().to_string().contains("not dense"));
    assert!(gemm(&[], "").error().to_string().contains("do not fit"));
}

#[test]
fn weights_may_be_on_the_left_or_computed() {
    for (dims, nodes, expected) in [
        (&[2, N][..], "y = Gemm W x [10.,20]@2x1", [15.0, 31.0]),
        (&[N, 2], "t = Gemm W x transA=1 transB=1; y = Transpose t", [7.0, 10.0]),
        (&[2], "y = MatMul W x", [5.0, 11.0]),
        (&[2], "y = MatMul x W", [7.0, 10.0]),
        (&[N, 1, 2], "t = Transpose W; y = MatMul x t", [5.0, 11.0]),
        (&[N, 2], "t = Transpose W; u = Mul t 2.; y = MatMul x u", [10.0, 22.0]),
        (&[N, 2], "t = Transpose W; u = Reshape t [1,2,2]; y = MatMul x u", [5.0, 11.0]),
        (&[N, 2], "p = Gemm W W transB=1 alpha=2.; y = MatMul x p", [54.0, 122.0]),
        (&[N, 2], "v = MatMul [1.,1] W; y = Mul x v", [4.0, 12.0]),
        (&[N, 2], "n = ReduceL2 [3.,4,5,12]@2x2 [1] keepdims=0; y = Mul x n", [5.0, 26.0]),
        (&[N, 2], "c = Constant value=W; y = MatMul x c", [7.0, 10.0]),
    ] {
        graph(dims, &nodes.replace('W', W)).gives(&[1.0, 2.0], &expected);
    }
}

#[test]
fn a_convolution_that_covers_its_input_is_dense() {
    let nodes =
        "s = Sub x [1.,1]@1x1x1x2; c = Conv s [1.,2,3,4]@2x1x1x2 [10.,-20] kernel_shape=[1,2]
                 pads=[0,0,0,0] strides=[1,1] dilations=[1,1] group=1; r = Relu c;
                 d = Conv r [2.,5]@1x2x1x1 auto_pad=SAME_UPPER; y = Flatten d";
    graph(&[1, 1, 1, 2], nodes).opset(8).gives(&[2.0, 3.0], &[30.0]);
}

#[test]
fn attributes_that_became_inputs_are_read_in_both_forms() {
    for (opset, nodes, expected) in [
        (6, "y = Clip x max=2.5", &[1.0, 2.0, 2.5, 2.5][..]),
        (11, "y = Clip x _ 2.5", &[1.0, 2.0, 2.5, 2.5]),
        (13, "y = Clip x 3. 2.", &[2.0; 4]),
        (9, "y = Slice x starts=[1] ends=[-1] axes=[1]", &[2.0, 3.0]),
        (13, "y = Slice x [0,-1] [9223372036854775807,-9223372036854775808] _ [1,-2]", &[4.0, 2.0]),
        (11, "a b = Split x split=[1,3] axis=1; y = Identity b", &[2.0, 3.0, 4.0]),
        (13, "a b = Split x axis=-1; y = Identity b", &[3.0, 4.0]),
        (18, "s = Slice x [1] [4] [1]; a b = Split s axis=1 num_outputs=2; y = Identity b", &[4.0]),
        (11, "u = Unsqueeze x axes=[0,-1]; s = Squeeze u axes=[0]; y = Gather s -1 axis=1", &[4.0]),
        (13, "u = Unsqueeze x [1]; s = Squeeze u; y = Gather s [3,0,0] axis=1", &[4.0, 1.0, 1.0]),
        (4, "r = Reshape x shape=[0,2,2]; y = Transpose r perm=[0,2,1]", &[1.0, 3.0, 2.0, 4.0]),
        (
            6,
            "r = Reshape x [0,2,2]; y = Add r [10.,20] broadcast=1 axis=1",
            &[11.0, 12.0, 23.0, 24.0],
        ),
        (7, "r = Reshape x [0,2,2]; y = Add r [10.,20]", &[11.0, 22.0, 13.0, 24.0]),
        (6, "y = Dropout x is_test=1 ratio=.3", &[1.0, 2.0, 3.0, 4.0]),
        (13, "f = Cast 0 to=9; y mask = Dropout x .3 f seed=1", &[1.0, 2.0, 3.0, 4.0]),
        (
            13,
            "r = Reshape x [0,2,2]; y = Concat r r axis=2",
            &[1.0, 2.0, 1.0, 2.0, 3.0, 4.0, 3.0, 4.0],
        ),
    ] {
        graph(&[N, 4], nodes).opset(opset).gives(&[1.0, 2.0, 3.0, 4.0], expected);
    }
}

#[test]
fn softmax_changed_its_axes_in_opset_13() {
    let softmax = graph(&[N, 2, 1], "y = Softmax x");
    softmax.clone().opset(12).gives(&[1.0, 2.0], &[0.2689414214, 0.7310585786]);
    softmax.opset(13).gives(&[1.0, 2.0], &[1.0, 1.0]);
}

#[test]
fn shape_arithmetic_follows_an_open_or_fixed_batch() {
    let nodes = format!(
        "s = Shape x; n = Gather s 0; u = Unsqueeze n [0]; rest = Shape x start=1; p = ReduceProd rest;
         c = Concat u p axis=0; r = Reshape x c; y = MatMul r {W}"
    );
    for batch in [N, 1, 2, 7] {
        graph(&[batch, 2, 1], &nodes).gives(&[1.0, 2.0], &[7.0, 10.0]);
    }
}

#[test]
fn batch_normalisation_is_folded_into_a_neighbour() {
    // It takes `[7, 10]` to `[2 * 6 / 2 + 1, -8 / 4]`.
    let norm = "BatchNormalization r [2.,-1] [1.,0] [1.,2] [3.,15] epsilon=1. momentum=.9";
    let after = format!("r = MatMul x {W}; n = {norm}; a = Relu n; y = MatMul a {W}");
    let before = format!("h = MatMul x {W}; r = Relu h; n = {norm}; y = MatMul n {W}");
    for (nodes, expected) in [(after, [7.0, 14.0]), (before, [1.0, 6.0])] {
        assert_eq!(graph(&[N, 2], &nodes).gives(&[1.0, 2.0], &expected).layers().len(), 2);
    }
}

#[test]
fn identity_layers_carry_what_has_no_weights_before_it() {
    let nodes = "r = Relu x; n = LayerNormalization r [2.,3] [1.,1] epsilon=5.; y = Abs n";
    let network = graph(&[N, 2], nodes).gives(&[-3.0, 4.0], &[1.0 / 3.0, 3.0]);
    assert_eq!(network.layers().len(), 2);
}

#[test]
fn scaling_and_clipping_at_the_ends_leave_the_weights_alone() {
    let nodes = format!(
        "s = Sub x [10.,20]; d = Div s [2.,-4]; c = Clip d -2. 2.; h = MatMul c {W};
         m = Mul h [8.,-1]; a = Add m .25; y = Min a [50.,0]"
    );
    let network = graph(&[N, 2], &nodes).gives(&[12.0, -80.0], &[50.0, -9.75]);
    assert_eq!(network.layers()[0].weights(), dmatrix![1.0, 3.0; 2.0, 4.0]);
    let scaling = Scaling::new(&[10.0, 20.0], &[2.0, -4.0]).unwrap();
    assert_eq!(
        network.input_scaling(),
        scaling.with_limits(&[6.0, 12.0], &[14.0, 28.0]).ok().as_ref()
    );
    graph(&[N, 2], &format!("m = Mul x [0.,2]; a = Add m 1.; h = MatMul a {W}; y = Mul h [1.,0]"))
        .gives(&[9.0, 0.5], &[7.0, 0.0]);
}

#[test]
fn a_large_mean_costs_no_digits() {
    // Neighbouring floats near the mean are 1/16 apart, so no limit there could stand for 0.7.
    let nodes = "s = Sub x 1000000.; d = Div s .3; c = Clip d -.7 .7; y = MatMul c [3.]@1x1";
    let network = Network::<f32>::from_onnx(&graph(&[N, 1], nodes).bytes()).unwrap();
    for (x, y) in [(1_000_000.0 + 0.125, 1.25), (1_000_009.0, 2.1)] {
        assert!((network.forward(&[x]).unwrap()[0] - y).abs() < 1e-6);
    }
}

#[test]
fn a_slice_of_the_outputs_keeps_only_their_neurons() {
    let nodes = format!("h = Gemm x {W} [-7.,-9.5]; t = Tanh h; mean spread = Split t axis=1");
    let network =
        graph(&[N, 2], &nodes).outputs(&[("spread", FLOAT)]).gives(&[1.0, 2.0], &[0.5f64.tanh()]);
    assert_eq!(network.parameter_count(), 3);
}

#[test]
fn columns_may_be_picked_and_scaled_in_groups() {
    let nodes = format!(
        "a = ai.onnx.ml.ArrayFeatureExtractor x [2]; s = ai.onnx.ml.Scaler a offset=[5.] scale=[.5];
         b = Gather x [0] axis=1; c = Concat s b axis=1; y = MatMul c {W}"
    );
    assert_eq!(graph(&[N, 3], &nodes).gives(&[2.0, 99.0, 7.0], &[7.0, 10.0]).layers().len(), 1);
}

#[test]
fn a_policy_may_clip_part_of_its_outputs_or_append_constants() {
    let head = format!("h = MatMul x {W}; s = Shape x end=1; size = Concat s [1] axis=0");
    for (rest, expected) in [
        ("a b = Split h axis=1; c = Clip b -2. 2.; y = Concat a c axis=1", &[7.0, 2.0][..]),
        ("c = Tile [.5,3]@1x2 size; y = Concat h c axis=1", &[7.0, 10.0, 0.5, 3.0]),
        ("c = ConstantOfShape size value=[4.]; y = Concat c h axis=1", &[4.0, 7.0, 10.0]),
        ("c = Expand [1.,2] size; y = Sub h c", &[6.0, 8.0]),
    ] {
        graph(&[N, 2], &format!("{head}; {rest}")).gives(&[1.0, 2.0], expected);
    }
}

pub fn classifier() -> Graph {
    let nodes = "s = ai.onnx.ml.Scaler x offset=[1.,2] scale=[2.,1]; z = MatMul s [1.,-1]@2x1;
                 p = Sigmoid z; q = Sub 1. p; both = Concat q p axis=1; best = ArgMax both axis=1;
                 map = ai.onnx.ml.ZipMap both; name = ai.onnx.ml.ArrayFeatureExtractor [4,9] best;
                 label = Reshape name [-1]";
    graph(&[N, 2], nodes).outputs(&[("label", INT64), ("map", 0)])
}

#[test]
fn a_classifier_gives_a_probability_for_each_class() {
    for outputs in [&[("label", INT64), ("map", 0)][..], &[("label", INT64)], &[("map", 0)]] {
        let network =
            classifier().outputs(outputs).gives(&[2.0, 3.0], &[0.2689414214, 0.7310585786]);
        assert_eq!(*network.layers()[0].activation(), Softmax.into());
        assert!(network.output_scaling().is_none());
    }
    graph(&[N, 2], "p = Softmax x; label = ArgMax x axis=1")
        .outputs(&[("label", INT64), ("p", FLOAT)])
        .gives(&[1.0, 2.0], &[0.2689414214, 0.7310585786]);
}

#[test]
fn only_what_the_wanted_tensor_needs_is_read() {
    let nodes = format!("y = LSTM r state; r = Relu h; h = MatMul x {W}");
    let model = graph(&[N, 2], &nodes).input("state", FLOAT, &[N]).outputs(&[("y", FLOAT)]);
    let network = OnnxOptions::new().output("r").from_bytes::<f32>(&model.bytes()).unwrap();
    assert_eq!(network.forward(&[1.0, 2.0]).unwrap(), [7.0, 10.0]);
    assert_eq!(
        OnnxOptions::new().output("q").from_bytes::<f32>(&model.bytes()).unwrap_err().to_string(),
        r#"the graph has no tensor called "q"; its outputs are ["y"]"#
    );
}
