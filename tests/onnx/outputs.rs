//! Which tensor is imported for a label, or when the caller names none.

use perceptra::format::onnx::OnnxOptions;

use crate::graph::*;

const SAMPLE: [f64; 2] = [1.0, 2.0];
const SCORES: [f64; 2] = [2.0, 3.0];
const PROBABILITIES: [f64; 2] = [0.2689414214, 0.7310585786];

/// `nodes`, beside `h`, which takes `SAMPLE` to `SCORES`, and a second head `g`.
fn two_heads(nodes: &str, outputs: &[(&str, i64)]) -> Graph {
    let heads = "h = Gemm x [1.,0,0,1]@2x2 [1.,1]; g = MatMul x [1.,2,3,4]@2x2";
    graph(&[N, 2], &format!("{heads}; {nodes}")).outputs(outputs)
}

/// The outputs are a label and then `p`, under a name that promises probabilities.
fn labelled(nodes: &str) -> Graph {
    two_heads(
        &format!("{nodes}; stop_probability = Identity p"),
        &[("label", INT64), ("stop_probability", FLOAT)],
    )
}

#[test]
fn probabilities_of_another_head_are_not_taken_for_the_labels() {
    for other in [
        "p = Sigmoid g",
        "p = Softmax g",
        "n = MatMul h [1.,2,3,4]@2x2; p = Softmax n",
        "n = Neg h; p = Softmax n",
        "d = Sub h g; p = Softmax d",
        "s = Softmax h; p = Gather s [1] axis=1",
        "p = LogSoftmax h",
    ] {
        labelled(&format!("label = ArgMax h axis=1; {other}")).gives(&SAMPLE, &SCORES);
    }
    labelled("c = Add x 1.; a b = Split c axis=1; label = ArgMax a axis=1; p = Sigmoid b")
        .gives(&SAMPLE, &SCORES[..1]);
    let threshold = labelled("t = Greater h 0.; label = Cast t to=7; p = Sigmoid g").error();
    assert!(threshold.to_string().starts_with(r#"node "label""#), "{threshold}");
}

#[test]
fn probabilities_of_the_labels_own_head_are_found() {
    for nodes in [
        "label = ArgMax h axis=1; s = Softmax h; p = Identity s",
        "l = LogSoftmax h; label = ArgMax l axis=1; p = Exp l",
        "a = ArgMax h axis=1; label = Add a 1; p = Softmax h",
        "top label = TopK h [1]; p = Softmax h",
        "label = ArgMax h axis=1; t = Div h 1.; p = Softmax t",
        "label = ArgMax h axis=1; m = ReduceMax h [1]; d = Sub h m; e = Exp d;
         s = ReduceSum e [1]; p = Div e s",
    ] {
        let outputs = [("label", INT64), ("other", FLOAT), ("gate", FLOAT), ("p", FLOAT)];
        two_heads(&format!("{nodes}; other = Softmax g; gate = Sigmoid h"), &outputs)
            .gives(&SAMPLE, &PROBABILITIES);
    }
    labelled("p = Sigmoid h; t = Greater p .5; label = Cast t to=7")
        .gives(&SAMPLE, &[0.8807970780, 0.9525741268]);
}

#[test]
fn constant_and_random_outputs_are_passed_over() {
    let nodes = "version = Identity [3.]; size = Shape x; spread = Expand [.5] size;
                 noise = RandomNormalLike h; action = Add h noise; drawn = Multinomial g;
                 best = ArgMax h axis=1; choice = Concat best axis=1";
    let skipped = [
        ("version", FLOAT),
        ("stored", FLOAT),
        ("size", INT64),
        ("spread", FLOAT),
        ("action", FLOAT),
        ("drawn", INT64),
    ];
    let policy = |more: &[(&str, i64)]| {
        two_heads(nodes, &[&skipped, more].concat())
            .tensor("stored", FLOAT, &[1], bytes(9, raw(&[0.0])))
            .input("stored", FLOAT, &[1])
    };
    policy(&[("h", FLOAT), ("g", FLOAT)]).gives(&SAMPLE, &SCORES);
    policy(&[("choice", INT64), ("g", FLOAT)]).gives(&SAMPLE, &SCORES);
    assert!(policy(&[]).error().to_string().contains("RandomNormalLike"));
}

#[test]
fn an_output_that_cannot_be_read_is_not_passed_over() {
    let subgraph = bytes(5, [bytes(1, "then_branch"), bytes(6, ""), int(20, 5)].concat());
    let branch = [bytes(1, "flag"), bytes(2, "first"), bytes(4, "If"), subgraph].concat();
    let outputs = [("first", FLOAT), ("g", FLOAT)];
    for (model, cause) in [
        (two_heads("first = Sinh h", &outputs), "Sinh"),
        (two_heads("first = Relu nothing", &outputs), "does not have"),
        (two_heads("flag = Cast 1 to=9", &outputs).with(bytes(1, branch)), "(If)"),
    ] {
        assert!(model.error().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn a_named_label_gives_its_scores() {
    let nodes = "a = ArgMax h axis=1; b = ArgMax g axis=1; cast = Cast b to=1;
                 both = Concat a b axis=1; p = Softmax h";
    let model = two_heads(nodes, &[("p", FLOAT), ("both", INT64)]).bytes();
    for (name, expected) in
        [("a", &SCORES[..]), ("cast", &[7.0, 10.0]), ("both", &[2.0, 3.0, 7.0, 10.0])]
    {
        let network = OnnxOptions::new().output(name).from_bytes::<f64>(&model).unwrap();
        assert_eq!(network.forward(&SAMPLE).unwrap(), expected);
    }
}
