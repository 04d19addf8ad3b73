//! Graphs that are not chains, against values worked out by hand or by the formulas' definitions.

use perceptra::{prelude::*, rand::RngExt};

use crate::graph::*;

/// Takes `[1, 2]` to `[7, 10]`.
const W: &str = "[1.,2,3,4]@2x2";

pub const BRANCHED: &[(&str, &[f64])] = &[
    ("r = Relu h; y = Add r x", &[8.0, 12.0]),
    ("y = Sub x h", &[-6.0, -8.0]),
    ("a = Mul h .5; b = Mul x 3.; y = Sum a b x", &[7.5, 13.0]),
    ("y = Mul h x", &[7.0, 20.0]),
    ("y = Pow h 3.", &[343.0, 1000.0]),
    ("y = Gemm x [1.,0,0,1]@2x2 h beta=2.", &[15.0, 22.0]),
    ("y = Concat h [5.]@1x1 x h axis=1", &[7.0, 10.0, 5.0, 1.0, 2.0, 7.0, 10.0]),
    ("a b = Split h axis=1; y = Mul a b", &[70.0]),
    ("c = Concat h x axis=1; y = Gather c [3,0,1,1] axis=1", &[2.0, 7.0, 10.0, 10.0]),
    ("y = ReduceSum h [1] keepdims=0", &[17.0]),
    ("m = ReduceMean h [1]; y = Sub h m", &[-1.5, 1.5]),
    ("m = ReduceMean h [1]; y = Mul m x", &[8.5, 17.0]),
    ("m = ReduceSum h [1]; y = Tile m [1,3]", &[17.0; 3]),
    ("v = MatMul x [1.,1]@2x1; a = Add v h; m = ReduceMean h [1]; y = Sub a m", &[1.5, 4.5]),
    ("c = Concat h x axis=1; r = Reshape c [0,2,2]; y = ReduceMean r [1]", &[4.0, 6.0]),
    ("c = Concat h x axis=1; r = Reshape c [0,2,2]; y = ReduceSum r [2]", &[17.0, 3.0]),
    ("m = Mul h [0.,2]; c = Min m [1.,15]; a = Add c x; y = Max a [2.,3]", &[2.0, 17.0]),
    ("a = Unsqueeze h [1]; b = Unsqueeze x [2]; y = MatMul a b", &[27.0]),
    (
        "c = Concat h x axis=1; r = Reshape c [0,2,2]; y = Softmax r",
        &[0.0474258732, 0.9525741268, 0.2689414214, 0.7310585786],
    ),
    (
        "c = Concat h x axis=1; r = Reshape c [0,2,2]; y = Softmax r axis=1",
        &[0.9975273768, 0.9996646499, 0.0024726232, 0.0003353501],
    ),
    (
        "c = Concat h h axis=1; r = Reshape c [0,2,2]; y = LayerNormalization r [2.,4] epsilon=6.75",
        &[-1.0, 2.0, -1.0, 2.0],
    ),
    ("n = Neg h; y = PRelu n [.5,.25]", &[-3.5, -2.5]),
    ("s = Softmax x; y = MatMul s [1.,2]@2x1", &[1.7310585786]),
    ("s = Softmax h; y = Gather s 1 axis=1", &[0.9525741268]),
    ("s = LogSoftmax h; y = MatMul s [1.,-1]@2x1", &[-3.0]),
    (
        "a = Softmax h; b = Softmax x; y = Concat a b axis=1",
        &[0.0474258732, 0.9525741268, 0.2689414214, 0.7310585786],
    ),
    ("n = LayerNormalization h [2.,4] [1.,0] epsilon=6.75; y = Add n h", &[7.0, 12.0]),
    // The mean square of `h` is 74.5.
    ("y = RMSNormalization h [1.,2] epsilon=25.5", &[0.7, 2.0]),
    ("p = Pow h 2.; m = ReduceMean p [1]; e = Add m 25.5; r = Sqrt e; y = Div h r", &[0.7, 1.0]),
    (
        "p = Mul h h; s = ReduceSum p [1]; m = Mul s .5; e = Add m 25.5; r = Sqrt e;
         w = Expand r [1,2]; d = Div h w; y = Add d h",
        &[7.7, 11.0],
    ),
    (
        "v = Gather h [0] axis=1; p = Mul v v; m = ReduceMean p [1]; e = Add m 51.; r = Sqrt e;
         y = Div v r",
        &[0.7],
    ),
    // The centred values are used twice, so the norm that follows is not centred again.
    (
        "m = ReduceMean h [1]; c = Sub h m; p = Mul c c; v = ReduceMean p [1]; e = Add v 6.75;
         r = Sqrt e; d = Div c r; y = Add d c",
        &[-2.0, 2.0],
    ),
];

pub fn branched(nodes: &str) -> Graph {
    graph(&[N, 2], &format!("h = MatMul x {W}; {nodes}")).opset(23)
}

#[test]
fn paths_part_and_meet() {
    for (nodes, expected) in BRANCHED {
        println!("{nodes}");
        branched(nodes).gives(&[1.0, 2.0], expected);
    }
}

#[test]
fn a_fixed_batch_size_may_be_spelled_out() {
    graph(&[4, 2], "m = ReduceMean x [1]; e = Expand m [4,2]; y = Mul e x")
        .gives(&[1.0, 2.0], &[1.5, 3.0]);
}

#[test]
fn a_residual_block_gets_no_weights_that_the_graph_lacks() {
    let nodes = format!(
        "n = LayerNormalization h [2.,4] [1.,0] epsilon=6.75; f = MatMul n {W}; r = Relu f;
         a = Add h r; y = Abs a"
    );
    let network = branched(&nodes).gives(&[1.0, 2.0], &[13.0, 18.0]);
    assert_eq!((network.layers().len(), network.parameter_count()), (2, 12));
}

#[test]
fn a_constant_that_is_joined_to_the_inputs_becomes_a_bias() {
    let network = graph(&[N, 2], "c = Concat x [3.]@1x1 axis=1; y = MatMul c [1.,2,4]@3x1")
        .gives(&[1.0, 2.0], &[17.0]);
    assert_eq!(network.parameters(), dvector![1.0, 2.0, 12.0]);
}

#[test]
fn identity_weights_that_would_be_too_large_are_left_out() {
    let network = graph(&[N, 20_000], "y = Relu x").gives(&[-1.0; 20_000], &[0.0; 20_000]);
    assert_eq!(network.parameter_count(), 0);
}

/// Each tensor is worked out beside its node. Many paths that meet look nearly like a formula.
#[test]
fn random_graphs_follow_the_definitions() {
    let mut rng = StdRng::seed_from_u64(7);
    for _ in 0..1500 {
        let (mut nodes, mut tensors) = ("t0 = Identity x".to_owned(), vec![vec![0.5, -1.25, 0.75]]);
        for index in 1..rng.random_range(2..14) {
            let (a, b) = (index - rng.random_range(1..=index.min(2)), rng.random_range(0..index));
            let (call, values) = random_node(&mut rng, [a, b], &tensors);
            nodes += &format!("; t{index} = {call}");
            tensors.push(values);
        }
        if tensors.iter().flatten().all(|value| value.abs() < 20.0) {
            let network = Network::<f64>::from_onnx(&graph(&[N, 3], &nodes).opset(23).bytes());
            let found = network.expect(&nodes).forward(&tensors[0][..]).unwrap();
            let expected = tensors.last().unwrap();
            let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9);
            assert!(close && found.len() == expected.len(), "{nodes}: {found:?}, not {expected:?}");
        }
    }
}

fn random_node(rng: &mut StdRng, [a, b]: [usize; 2], tensors: &[Vec<f64>]) -> (String, Vec<f64>) {
    let (x, y, width) = (&tensors[a], &tensors[b], tensors[a].len());
    let map = |f: &dyn Fn(f64) -> f64| x.iter().copied().map(f).collect::<Vec<_>>();
    let zip = |y: &[f64], f: fn(f64, f64) -> f64| -> Vec<f64> {
        (0..width.max(y.len())).map(|at| f(x[at % width], y[at % y.len()])).collect()
    };
    let mean = |values: &[f64]| values.iter().sum::<f64>() / width as f64;
    let row: Vec<f64> = (0..width).map(|_| f64::from(rng.random_range(-3..4)) / 2.0).collect();
    let (text, fits) = (format!("{row:?}").replace(' ', ""), [1, width].contains(&y.len()));
    let normalised = |centre: f64| {
        let deviation = (mean(&map(&|z| (z - centre).powi(2))) + 0.5).sqrt();
        x.iter().zip(&row).map(|(z, g)| (z - centre) / deviation * g).collect()
    };
    match rng.random_range(0..21) {
        0 | 1 if fits => (format!("Add t{a} t{b}"), zip(y, |a, b| a + b)),
        2 if fits => (format!("Sub t{a} t{b}"), zip(y, |a, b| a - b)),
        3 | 4 if fits => (format!("Mul t{a} t{b}"), zip(y, |a, b| a * b)),
        0..=5 => (format!("Concat t{a} t{b} axis=1"), [&x[..], y].concat()),
        6 => (format!("Concat {text}@1x{width} t{a} axis=1"), [&row[..], x].concat()),
        7 | 8 => {
            let picks =
                Vec::from_iter((0..rng.random_range(1..4)).map(|_| rng.random_range(0..width)));
            let list = format!("{picks:?}").replace(' ', "");
            (format!("Gather t{a} {list} axis=1"), picks.iter().map(|&at| x[at]).collect())
        }
        9 => (format!("Add t{a} {text}"), zip(&row, |a, b| a + b)),
        10 => (format!("Mul t{a} {text}"), zip(&row, |a, b| a * b)),
        11 => (format!("Max t{a} {text}"), zip(&row, f64::max)),
        12 => (format!("Neg t{a}"), map(&|z| -z)),
        13 => (format!("Relu t{a}"), map(&|z| z.max(0.0))),
        14 => (format!("Sigmoid t{a}"), map(&|z| 1.0 / (1.0 + (-z).exp()))),
        15 => (format!("Exp t{a}"), map(&f64::exp)),
        16 => (format!("ReduceMean t{a} [1]"), vec![mean(x)]),
        17 => {
            let sum: f64 = map(&f64::exp).iter().sum();
            (format!("Softmax t{a}"), map(&|z| z.exp() / sum))
        }
        18 => (format!("LayerNormalization t{a} {text} epsilon=.5"), normalised(mean(x))),
        19 => (format!("RMSNormalization t{a} {text} epsilon=.5"), normalised(0.0)),
        _ => (format!("MatMul t{a} {text}@{width}x1"), vec![zip(&row, |a, b| a * b).iter().sum()]),
    }
}
