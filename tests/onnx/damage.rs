//! Damaged and outsized files give an error or a valid network, promptly and in little memory.

use perceptra::{prelude::*, rand::RngExt};

use crate::counting::usage_of;
use crate::graph::*;
use crate::{branches, export, formulas, inputs, linear, operators};

/// What the million values that any file may ask for can take up, with their copies.
const MOST_BYTES: isize = 80 << 20;

fn import(model: &[u8]) -> Result<Network<f32>, Error> {
    let mut outcome: Result<Network<f32>, _> = Err(Error::NoLayers);
    let peak = usage_of(|| outcome = Network::from_onnx(model)).peak;
    assert!(peak < MOST_BYTES, "{peak} bytes were held for a file of {}", model.len());
    if let Ok(network) = &outcome {
        assert!(network.parameters().iter().all(|value| value.is_finite()));
        // Zero is a valid index too.
        network.forward(&vec![0.0; network.inputs()][..]).unwrap();
    }
    outcome
}

fn models() -> Vec<Vec<u8>> {
    let shapes = "s = Shape x; n = Slice s [0] [1] [0] [1]; c = Concat n [2,1,2] axis=0; r = Reshape x c;
                  t = Transpose r perm=[0,1,3,2]; v = Conv t [1.,2,3,4,5,6,7,8]@2x2x2x1 [1.,2];
                  b = BatchNormalization v [1.,2] [0.,1] [1.,1] [2.,3]; q = Squeeze b [2,3];
                  e = Expand q [1,2]; f g = Split e [1,1] axis=1; u = Unsqueeze g [1]; y = Flatten u";
    let spelled = formulas::CASES.iter().map(|case| case.0).chain(formulas::NORMS);
    let graphs = spelled
        .map(|nodes| graph(&[N, 3], nodes))
        .chain([operators::classifier(), graph(&[N, 4], shapes)])
        .chain([inputs::recommender(N), linear::logistic()])
        .chain(branches::BRANCHED.iter().step_by(3).map(|case| branches::branched(case.0)));
    let exported = export::network::<f32>(Gelu.into(), true).to_onnx().unwrap();
    graphs.map(|graph| graph.bytes()).chain([exported]).collect()
}

#[test]
fn a_file_cut_off_at_any_byte_is_an_error() {
    for model in models() {
        import(&model).unwrap();
        (0..model.len()).for_each(|len| assert!(import(&model[..len]).is_err(), "cut at {len}"));
    }
}

#[test]
fn mutated_bytes_give_an_error_or_a_network() {
    let (mut rng, mut accepted) = (StdRng::seed_from_u64(5), 0);
    for model in models() {
        for _ in 0..2 * model.len() {
            let mut mutant = model.clone();
            for _ in 0..rng.random_range(1..4) {
                let (at, other) =
                    (rng.random_range(0..mutant.len()), rng.random_range(0..mutant.len()));
                match rng.random_range(0..5) {
                    0 => mutant[at] = rng.random(),
                    1 => mutant[at] ^= 1 << rng.random_range(0..8),
                    2 => mutant[at] = [0, 1, 0x7f, 0xff][other % 4],
                    3 => mutant.swap(at, other),
                    _ => _ = mutant.remove(at),
                }
            }
            accepted += usize::from(import(&mutant).is_ok());
        }
    }
    assert!(accepted > 100, "only {accepted} mutants got as far as a network");
}

/// Changed bytes seldom get past the decoder, so this draws well-formed nodes with odd operands.
#[test]
fn arbitrary_nodes_give_an_error_or_a_network() {
    let operators = "Gemm:2 Gemm:3 MatMul:2 Conv:2 Add:2 Sub:2 Mul:2 Div:2 Pow:2 Mod:2 Max:2 Min:2 Clip:3
        Where:3 Greater:2 Not:1 Relu:1 Sigmoid:1 Exp:1 Log:1 Sqrt:1 Sin:1 PRelu:2 Softmax:1 Reshape:2
        LayerNormalization:2 BatchNormalization:5 ReduceMean:2 ReduceSum:2 ReduceMax:2 ReduceProd:1 ReduceL2:2 Flatten:1
        Squeeze:1 Squeeze:2 Unsqueeze:2 Transpose:1 Slice:4 Slice:5 Split:2 Gather:2 Concat:2 Expand:2 Tile:2
        RMSNormalization:2 Shape:1 ConstantOfShape:1 CastLike:2 ai.onnx.ml.Scaler:1 ai.onnx.ml.ArrayFeatureExtractor:2";
    let operands =
        "0. 2. inf NaN [1.,2] [1.,2]@2x1 [1.,2,3,4]@2x2 [1.,2,3,4]@2x2x1 0 1 [] [0] [1] [-1] [2]
        [1,0] [-1,2] [0,0,1] [4000,9] [9223372036854775807] [-9223372036854775808] empty";
    let [operators, operands] =
        [operators, operands].map(|list| Vec::from_iter(list.split_whitespace()));
    let shapes: [&[i64]; 8] = [&[N, 2], &[1, 2], &[2, 2], &[2], &[N, 2, 1], &[N, 1], &[2, N], &[]];
    let (mut rng, mut accepted) = (StdRng::seed_from_u64(6), 0);
    for _ in 0..3000 {
        let (shape, mut nodes) = (shapes[rng.random_range(0..8)], "t0 = Identity x".to_owned());
        let mut count = 1;
        for _ in 0..30 {
            let (operator, arity) =
                operators[rng.random_range(0..operators.len())].split_once(':').unwrap();
            let mut longer = format!("{nodes}; t{count} = {operator}");
            for place in 0..arity.parse().unwrap() {
                longer += &match rng.random_range(0..10) {
                    ..7 if place == 0 => format!(" t{}", count - 1),
                    7.. => format!(" t{}", rng.random_range(0..count)),
                    _ => format!(" {}", operands[rng.random_range(0..operands.len())]),
                };
            }
            if operator == "Concat" || rng.random_bool(0.1) {
                longer += &format!(" axis={}", rng.random_range(-2..3));
            }
            let model = graph(shape, &longer).tensor("empty", FLOAT, &[2, 0], Vec::new()).bytes();
            let outcome = std::panic::catch_unwind(|| import(&model).is_ok());
            let imported = outcome.unwrap_or_else(|_| panic!("{shape:?}: {longer}"));
            accepted += usize::from(imported);
            if imported || rng.random_bool(0.05) {
                (nodes, count) = (longer, count + 1);
            }
        }
    }
    assert!(accepted > 1000, "only {accepted} graphs got as far as a network");
}

#[test]
fn declared_sizes_are_not_trusted() {
    let declared =
        |dims: &[i64]| graph(&[N, dims[0]], "y = MatMul x w").tensor("w", FLOAT, dims, Vec::new());
    for (model, cause) in [
        (declared(&[1 << 16, 1 << 16]), "too many values in a tensor"),
        (declared(&[1 << 32, 1 << 32]), "too many values in a tensor"),
        (declared(&[1 << 15, 1 << 15]), "as many values as its shape says"),
        (declared(&[2, -2]), "negative dimension"),
        (declared(&[1; 9]), "too many dimensions"),
        (graph(&[N, 1 << 31], "y = Add x 1."), "model file of this size"),
        (graph(&[N, 1], "y = Expand x [1,2000000000]"), "model file of this size"),
        (
            graph(&[N, 1], "c = ConstantOfShape [1,2000000000]; y = MatMul x c"),
            "model file of this size",
        ),
    ] {
        let mut message = String::new();
        let peak = usage_of(|| message = model.error().to_string()).peak;
        assert!(message.contains(cause) && peak < 100_000, "{message}, {peak} bytes");
    }
}

/// `count` nodes, of which each is `node` with `$` standing for the one before.
fn repeated(width: i64, node: &str, count: usize) -> Graph {
    let link =
        |index: usize| format!("; t{} = {}", index + 1, node.replace('$', &format!("t{index}")));
    graph(
        &[N, width],
        &(0..count).map(link).fold("t0 = Identity x".to_owned(), |all, next| all + &next),
    )
}

#[test]
fn repetition_is_bounded() {
    let shared =
        repeated(100, "MatMul $ w", 5000).tensor("w", FLOAT, &[100, 100], bytes(9, [0; 40_000]));
    let empty_nodes = graph(&[N, 1], "y = Relu x").with(bytes(1, "").repeat(300_000));
    let slices = graph(&[N, 100_000], "s = Softmax x; y = Slice s [-1] [0] [1] [-1]");
    let sums = graph(&[N, 100_000, 2], "y = ReduceSum x [1]");
    let (wide, doubled) = (repeated(50_000, "Tanh $", 100), repeated(2, "Concat $ $ axis=1", 40));
    for model in [shared, empty_nodes, slices, sums, wide, doubled] {
        assert!(matches!(import(&model.bytes()), Err(Error::TooLarge { .. })));
    }
}

#[test]
fn depth_does_not_use_the_stack() {
    repeated(1, "Add $ 1.", 20_000).gives(&[0.5], &[20_000.5]);
    // A node with a subgraph that has a node with a subgraph, and so on.
    let nested = (0..3000).fold(Vec::new(), |inner, _| bytes(1, bytes(5, bytes(6, inner))));
    graph(&[N, 1], "y = Neg x").with(nested).gives(&[1.0], &[-1.0]);
    // Protocol buffers' groups are the other way to nest.
    let groups = graph(&[N, 1], "y = Neg x").with(bytes(1, bytes(5, [0x7b; 100_000])));
    assert!(groups.error().to_string().contains("recursion limit"));
}
