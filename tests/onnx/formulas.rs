//! Activations and normalisations, as single operators and spelled out.

use perceptra::prelude::*;

use crate::graph::*;

const SAMPLE: [f64; 7] = [-30.0, -2.5, -0.3, 0.0, 0.4, 1.7, 25.0];

fn sigmoid(z: f64) -> f64 {
    1.0 / (1.0 + (-z).exp())
}

fn softplus(z: f64) -> f64 {
    z.exp().ln_1p()
}

fn elu(z: f64, alpha: f64) -> f64 {
    if z > 0.0 { z } else { alpha * z.exp_m1() }
}

fn gelu(z: f64) -> f64 {
    z * (1.0 + libm::erf(z / 2f64.sqrt())) / 2.0
}

fn gelu_tanh(z: f64) -> f64 {
    z * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (z + 0.044715 * z.powi(3))).tanh()) / 2.0
}

/// Nodes, the activation that they are, and their formula.
type Case = (&'static str, &'static str, fn(f64) -> f64);

pub const CASES: &[Case] = &[
    ("y = LeakyRelu x", "leaky_relu", |z| z.max(0.01 * z)),
    ("y = PRelu x [.25]", "leaky_relu", |z| z.max(0.25 * z)),
    ("y = Elu x alpha=.5", "elu", |z| elu(z, 0.5)),
    ("y = Celu x alpha=2.", "elu", |z| 2.0 * elu(z / 2.0, 1.0)),
    ("y = Selu x", "selu", |z| 1.05070099 * elu(z, 1.67326324)),
    ("y = Selu x alpha=2. gamma=3.", "elu", |z| 3.0 * elu(z, 2.0)),
    ("y = Gelu x", "gelu", gelu),
    ("y = Gelu x approximate=tanh", "gelu_tanh", gelu_tanh),
    ("y = Swish x alpha=2.", "silu", |z| z * sigmoid(2.0 * z)),
    ("y = HardSigmoid x", "identity", |z| (0.2 * z + 0.5).clamp(0.0, 1.0)),
    ("a = Abs x; d = Add a 1.; y = Div x d", "softsign", |z| z / (1.0 + z.abs())),
    ("y = Cos x", "sine", f64::cos),
    ("s = Sigmoid x; y = Mul s x", "silu", |z| z * sigmoid(z)),
    ("k = Mul x 1.702; s = Sigmoid k; y = Mul x s", "silu", |z| z * sigmoid(1.702 * z)),
    ("n = Neg x; e = Exp n; d = Add e 1.; y = Div x d", "silu", |z| z * sigmoid(z)),
    ("n = Neg x; e = Exp n; d = Add e 1.; y = Div 1. d", "sigmoid", sigmoid),
    ("d = Div x 1.4142135; e = Erf d; a = Add e 1.; m = Mul x a; y = Mul m .5", "gelu", gelu),
    ("h = Mul .5 x; n = Mul x -.70710678; e = Erfc n; y = Mul h e", "gelu", gelu),
    (
        "p = Pow x 3.; c = Mul p .044715; s = Add x c; k = Mul s .79788456; t = Tanh k;
         h = Mul x .5; m = Mul h t; y = Add h m",
        "gelu_tanh",
        gelu_tanh,
    ),
    ("s = Softplus x; t = Tanh s; y = Mul x t", "mish", |z| z * softplus(z).tanh()),
    ("e = Exp x; a = Add 1. e; y = Log a", "softplus", softplus),
    ("s = Sigmoid x; y = Log s", "softplus", |z| -softplus(-z)),
    (
        "k = Mul x 2.; s = Softplus k; d = Div s 2.; g = Greater k 20.; y = Where g x d",
        "softplus",
        |z| softplus(2.0 * z) / 2.0,
    ),
    ("a = Abs x; n = Neg a; e = Exp n; l = Log1p e; r = Relu x; y = Add r l", "softplus", softplus),
    ("m = Mul x .2; y = Max x m", "leaky_relu", |z| z.max(0.2 * z)),
    ("r = Relu x; n = Neg x; s = Relu n; m = Mul s .2; y = Sub r m", "leaky_relu", |z| {
        z.max(0.2 * z)
    }),
    ("l = Less x 0.; g = Not l; y = Where g x 0.", "relu", |z| z.max(0.0)),
    ("g = Greater x 0.; e = Exp x; s = Sub e 1.; m = Mul s .5; y = Where g x m", "elu", |z| {
        elu(z, 0.5)
    }),
    (
        "g = Greater x 0.; n = Not g; p = Cast g to=1; q = Cast n to=1; e = Elu x; h = Mul e .5;
         a = Mul p e; b = Mul h q; y = Add a b",
        "elu",
        |z| elu(z, 0.5),
    ),
    ("n = Min x 0.; e = Expm1 n; p = Max x 0.; y = Add p e", "elu", |z| elu(z, 1.0)),
];

#[test]
fn activations_are_recognised_however_they_are_written() {
    for &(nodes, name, formula) in CASES {
        let network = graph(&[N, 7], nodes).opset(24).gives(&SAMPLE, &SAMPLE.map(formula));
        let names: Vec<_> =
            network.layers().iter().map(|layer| layer.activation().name()).collect();
        assert_eq!(names, [name], "{nodes}");
    }
}

#[test]
fn near_misses_are_refused() {
    for nodes in [
        "d = Div x 1.4141; y = Erf d; a = Add y 1.; z = Mul x a",
        "d = Div x 1.4142135; y = Erf d; a = Add y 1.001; z = Mul x a",
        "s = Softplus x; g = Greater x 5.; y = Where g x s",
        "s = Softplus x; g = Less x 20.; y = Where g x s",
        "g = Greater x .5; y = Where g x 0.",
        "g = Greater x 0.; l = Less x 0.; w = Where l x 5.; y = Where g x w",
        "m = Mul x [.1,.2]; y = Max x m",
        "s = Abs x; m = ReduceMean s [1]; a = Add m 1.; y = Sqrt a; z = Div x y",
    ] {
        let message = graph(&[N, 2], nodes).error().to_string();
        assert!(message.starts_with(r#"node "y""#), "{nodes}: {message}");
    }
}

#[test]
fn near_misses_that_a_network_can_compute_are_taken_literally() {
    graph(&[N, 7], "a = Add x .01; s = Sigmoid a; y = Mul x s")
        .gives(&SAMPLE, &SAMPLE.map(|z| z * sigmoid(z + 0.01)));
}

/// Layer normalisation with epsilon 0.5 and gain `[2, 3, 4]`: as PyTorch, Keras, Flax and tf2onnx write it.
pub const NORMS: [&str; 5] = [
    "m = ReduceMean x [-1]; c = Sub x m; p = Pow c 2.; v = ReduceMean p [-1]; e = Add v .5;
     s = Sqrt e; d = Div c s; y = Mul d [2.,3,4]",
    "m = ReduceMean x [1]; c = Sub x m; p = Mul c c; v = ReduceMean p [1]; e = Add v .5; s = Sqrt e;
     r = Reciprocal s; g = Mul r [2.,3,4]; n = Neg m; a = Mul n g; b = Mul x g; y = Add b a",
    "m = ReduceMean x [1]; p = Mul x x; t = ReduceSum p [1]; q = Div t 3.; mm = Mul m m; v = Sub q mm;
     w = Max 0. v; e = Add w .5; r = Pow e -.5; g = Mul r [2.,3,4]; c = Sub x m; y = Mul c g",
    "u = Unsqueeze x [1]; m = GlobalAveragePool u; c = Sub u m; p = Mul c c; v = GlobalAveragePool p;
     e = Add v .5; s = Sqrt e; d = Div c s; y = Mul d [2.,3,4]",
"y = LayerNormalization x [2.,3,4] epsilon=.5 axis=1 stash_type=1",
];

#[test]
fn layer_normalisation_is_recognised() {
    // The mean is 3 and the variance 14/3.
    let expected = [-4.0, -3.0, 12.0].map(|centred| centred / (14.0f64 / 3.0 + 0.5).sqrt());
    for nodes in NORMS {
        let network = graph(&[N, 3], nodes).gives(&[1.0, 2.0, 6.0], &expected);
        assert_eq!(network.layers()[0].layer_norm().unwrap().gain, dvector![2.0, 3.0, 4.0]);
    }
}

#[test]
fn softmax_is_recognised() {
    let probabilities = [0.0900305732f64, 0.2447284711, 0.6652409558];
    let spelled = "m = ReduceMax x [1]; d = Sub x m; e = Exp d; s = ReduceSum e [1]; p = Div e s";
    for (nodes, expected) in [
        (spelled, probabilities),
        (&format!("{spelled}; y = Log p"), probabilities.map(f64::ln)),
        ("l = ReduceLogSumExp x [1]; y = Sub x l", probabilities.map(f64::ln)),
        ("l = ReduceLogSumExp x [1]; d = Sub x l; y = Softmax d", probabilities),
    ] {
        graph(&[N, 3], nodes).gives(&[1000.0, 1001.0, 1002.0], &expected);
    }
}
