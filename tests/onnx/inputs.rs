//! Several inputs, inputs that are fixed, and indices into embeddings.

use perceptra::{format::onnx::OnnxOptions, prelude::*};

use crate::graph::*;

/// Row `i` is `[2i + 1, 2i + 2]`.
const TABLE: &str = "[1.,2,3,4,5,6]@3x2";

#[test]
fn inputs_are_joined_in_the_graphs_order() {
    for batch in [N, 1, 4] {
        let nodes = "f = Flatten a; c = Concat f x axis=1; y = MatMul c [1.,10,100]@3x1";
        let model = graph(&[batch, 1], nodes).input("unused", FLOAT, &[batch, 5]).input(
            "a",
            FLOAT,
            &[batch, 2, 1],
        );
        let network = model.gives(&[1.0, 2.0, 3.0], &[132.0]);
        assert_eq!(network.parameters(), dvector![100.0, 1.0, 10.0]);
        assert!(network.named_inputs().eq([("x", 0..1), ("a", 1..3)]));
    }
}

#[test]
fn an_input_that_gives_only_its_shape_is_left_out() {
    graph(&[N, 2], "s = Shape x; e = Expand a s; y = Neg e")
        .input("a", FLOAT, &[N, 1])
        .gives(&[3.0], &[-3.0, -3.0]);
}

#[test]
fn an_input_may_be_fixed() {
    let masked = "k = Mul x mask; n = Sub 1. mask; b = Mul n 1e8; y = Sub k b";
    let chosen = "flags = Cast mask to=9; y = Where flags x -9.";
    for batch in [N, 1, 4] {
        for (nodes, kind, mask, expected) in [
            (masked, FLOAT, &[1.0][..], [3.0, 4.0]),
            (masked, FLOAT, &[0.0, 1.0], [-1e8, 4.0]),
            (chosen, BOOL, &[1.0], [3.0, 4.0]),
            (chosen, INT64, &[1.0, 0.0], [3.0, -9.0]),
        ] {
            let model = graph(&[batch, 2], nodes).input("mask", kind, &[batch, 2]).bytes();
            let network = OnnxOptions::new().fix_input("mask", mask).from_bytes::<f32>(&model);
            assert_eq!(network.unwrap().forward(&[3.0, 4.0]).unwrap(), expected);
        }
    }
}

#[test]
fn a_fixed_input_must_suit_the_graph() {
    let model = graph(&[N, 2], "m = Cast mask to=1; y = Mul x m").input("mask", INT64, &[N, 2]);
    for (name, values, cause) in [
        ("m", &[1.0][..], r#"tensor "m" cannot be fixed"#),
        ("mask", &[], "one sample's values"),
        ("mask", &[1.0; 3], "one sample's values"),
        ("mask", &[0.5], "cannot hold"),
        ("x", &[f64::NAN], "cannot hold"),
    ] {
        let error = OnnxOptions::new().fix_input(name, values).from_bytes::<f32>(&model.bytes());
        let message = error.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

pub fn recommender(batch: i64) -> Graph {
    let nodes = format!(
        "u = Gather {TABLE} x; v = Gather [1.,0,0,-1]@2x2 item; p = Mul u v;
         s = ReduceSum p [1]; y = Gemm u [1.,1]@2x1 s"
    );
    typed_graph(INT64, &[batch], &nodes).input("item", INT64, &[batch])
}

#[test]
fn integer_inputs_name_rows_of_a_table() {
    for batch in [N, 1, 4] {
        let network = recommender(batch).gives(&[2.0, 1.0], &[5.0]);
        // ONNX would count -1 from the end.
        for index in [3.0, -1.0, 0.5, f64::NAN] {
            assert!(network.forward(&[index, 1.0]).is_err(), "{index}");
        }
    }
    let bag = format!("e = Gather {TABLE} x; y = ReduceMean e [1]");
    typed_graph(INT64, &[N, 2], &bag).gives(&[0.0, 2.0], &[3.0, 4.0]);
}

#[test]
fn columns_of_floats_may_be_indices() {
    let nodes = format!(
        "c = Gather x [2,0] axis=1; i = Cast c to=6; e = Gather {TABLE} i; f = Flatten e;
         s = Sub x 10.; n = Slice s [1] [2] [1]; y = Concat f n axis=1"
    );
    graph(&[N, 3], &nodes).gives(&[1.0, 10.5, 2.0], &[5.0, 6.0, 3.0, 4.0, 0.5]);
}

#[test]
fn indices_that_are_computed_are_refused() {
    for nodes in ["c = Add x 1.", "c = Relu x", "c = Cast x to=10"] {
        let nodes = format!("{nodes}; i = Cast c to=7; y = Gather {TABLE} i");
        let message = graph(&[N, 1], &nodes).error().to_string();
        assert!(message.starts_with(r#"node "y""#) && message.contains("computed"), "{message}");
    }
}
