//! Random graphs, and a naive twin that computes them with plain loops.

use perceptra::{NetworkBuilder, prelude::*, rand::RngExt};

type Builder = NetworkBuilder<f64>;
type Smooth = (&'static str, fn(f64) -> f64);

const SMOOTH: [Smooth; 4] = [
    ("identity", |z| z),
    ("tanh", f64::tanh),
    ("sigmoid", |z| 1.0 / (1.0 + (-z).exp())),
    ("silu", |z| z / (1.0 + (-z).exp())),
];
const RELU: Smooth = ("relu", |z| z.max(0.0));

enum Node {
    Layer { outputs: usize, activation: Smooth, has_bias: bool, has_norm: bool },
    Norm { is_centred: bool },
    Activation(Smooth),
    Softmax,
    Dropout,
    Slice(usize, usize),
    Sum,
    Embedding(usize, usize),
    Residual(Vec<Node>),
    Branches(Vec<Vec<Node>>, Merge),
}

#[derive(Clone, Copy, PartialEq)]
enum Merge {
    Join,
    Add,
    Multiply,
}

/// A network of named inputs, a trunk and perhaps heads.
pub struct RandomGraph {
    /// Each with its width.
    inputs: Vec<(usize, Vec<Node>)>,
    trunk: Vec<Node>,
    heads: Vec<Vec<Node>>,
    pub network: Network<f64>,
}

fn width(rng: &mut StdRng) -> usize {
    [1, 2, 3, 5, 8, 13, 17][rng.random_range(0..7)]
}

fn layer(outputs: usize, rng: &mut StdRng) -> Node {
    let activation = *SMOOTH.get(rng.random_range(0..5)).unwrap_or(&RELU);
    Node::Layer {
        outputs,
        activation,
        has_bias: rng.random_bool(0.8),
        has_norm: outputs > 2 && rng.random_bool(0.2),
    }
}

/// Some parts after `current` values, and the number of values that they leave.
fn nodes(mut current: usize, depth: usize, rng: &mut StdRng) -> (Vec<Node>, usize) {
    let mut list = Vec::new();
    for _ in 0..rng.random_range(0..4) {
        let to_width = |wanted, rng: &mut StdRng| {
            let (mut list, found) = nodes(current, depth - 1, rng);
            list.extend((found != wanted).then(|| layer(wanted, rng)));
            list
        };
        let (node, next) = match rng.random_range(0..if depth > 0 { 13 } else { 9 }) {
            0 if current > 2 => (Node::Norm { is_centred: rng.random() }, current),
            1 => (Node::Activation(SMOOTH[rng.random_range(0..4)]), current),
            2 => (Node::Softmax, current),
            3 => {
                list.push(Node::Dropout);
                (Node::Activation(SMOOTH[1]), current)
            }
            4 => {
                let start = rng.random_range(0..current);
                let end = rng.random_range(start + 1..=current);
                (Node::Slice(start, end), end - start)
            }
            5 if rng.random() => (Node::Sum, 1),
            9 => (Node::Residual(to_width(current, rng)), current),
            10 => {
                let (branches, widths): (Vec<_>, Vec<_>) =
                    (0..rng.random_range(1..4)).map(|_| nodes(current, depth - 1, rng)).unzip();
                (Node::Branches(branches, Merge::Join), widths.iter().sum())
            }
            kind @ (11 | 12) => {
                let wanted = if rng.random() { current } else { width(rng) };
                let branches = (0..rng.random_range(2..4)).map(|_| to_width(wanted, rng)).collect();
                (
                    Node::Branches(branches, if kind == 11 { Merge::Add } else { Merge::Multiply }),
                    wanted,
                )
            }
            _ => {
                let outputs = width(rng);
                (layer(outputs, rng), outputs)
            }
        };
        list.push(node);
        current = next;
    }
    (list, current)
}

fn describe(builder: Builder, nodes: &[Node]) -> Builder {
    let named = |activation: &Smooth| activation.0.parse::<AnyActivation>().unwrap();
    nodes.iter().fold(builder, |builder, node| match node {
        Node::Layer { outputs, activation, has_bias, has_norm } => {
            let builder = builder.layer(*outputs, named(activation));
            let builder = if *has_bias { builder } else { builder.without_bias() };
            if *has_norm { builder.layer_norm() } else { builder }
        }
        Node::Norm { is_centred: true } => builder.block(|block| block.layer_norm()),
        Node::Norm { is_centred: false } => builder.rms_norm(),
        Node::Activation(activation) => builder.activation(named(activation)),
        Node::Softmax => builder.activation(Softmax),
        Node::Dropout => builder.block(|block| block.dropout(0.25)),
        Node::Slice(start, end) => builder.slice(*start..*end),
        Node::Sum => builder.sum(),
        Node::Embedding(count, width) => builder.embedding(*count, *width),
        Node::Residual(nodes) => builder.residual(|block| describe(block, nodes)),
        Node::Branches(branches, merge) => {
            let builder = branches
                .iter()
                .fold(builder, |builder, nodes| builder.branch(|branch| describe(branch, nodes)));
            match merge {
                Merge::Join => builder.join(),
                Merge::Add => builder.add(),
                Merge::Multiply => builder.multiply(),
            }
        }
    })
}

impl RandomGraph {
    pub fn new(seed: u64) -> Self {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (inputs, widths): (Vec<_>, Vec<_>) = (0..rng.random_range(1..4))
            .map(|_| {
                let is_index = rng.random_bool(0.3);
                let (given, each) =
                    if is_index { (rng.random_range(1..4), width(rng)) } else { (width(rng), 1) };
                let (mut list, found) = nodes(given * each, 1, rng);
                list.splice(0..0, is_index.then(|| Node::Embedding(rng.random_range(1..7), each)));
                ((given, list), found)
            })
            .unzip();
        let (mut trunk, mut found) = nodes(widths.iter().sum(), 2, rng);
        if trunk.is_empty() || rng.random() {
            found = width(rng);
            trunk.push(layer(found, rng));
        }
        let heads: Vec<_> = (0..rng.random_range(0..4)).map(|_| nodes(found, 1, rng).0).collect();

        let mut builder = Network::builder(inputs.iter().map(|input| input.0).sum());
        for (index, (width, nodes)) in inputs.iter().enumerate() {
            builder =
                builder.input(&format!("input {index}"), *width, |input| describe(input, nodes));
        }
        builder = describe(builder.join(), &trunk);
        for (index, nodes) in heads.iter().enumerate() {
            builder = builder.head(&format!("head {index}"), |head| describe(head, nodes));
        }
        let mut network = builder.build(rng).unwrap();
        let parameters = network
            .parameters()
            .map(|value| f64::from((value + rng.random_range(-0.3..0.3)) as f32));
        network.set_parameters(parameters.as_slice()).unwrap();
        let mut scaling = |width| {
            let [mean, deviation] = [-1.0, 0.5].map(|low| {
                (0..width)
                    .map(|_| low + f64::from(rng.random_range(0..8)) / 4.0)
                    .collect::<Vec<_>>()
            });
            rng.random_bool(0.3).then(|| Scaling::new(&mean, &deviation).unwrap())
        };
        network.set_input_scaling(scaling(network.inputs())).unwrap();
        network.set_output_scaling(scaling(network.outputs())).unwrap();
        Self { inputs, trunk, heads, network }
    }

    /// For each input, the count that it must stay below if it is an index.
    pub fn counts(&self) -> Vec<Option<usize>> {
        let count = |nodes: &[Node]| {
            if let Some(Node::Embedding(count, _)) = nodes.first() { Some(*count) } else { None }
        };
        self.inputs.iter().flat_map(|(width, nodes)| vec![count(nodes); *width]).collect()
    }

    pub fn samples(&self, count: usize, seed: u64) -> DMatrix<f64> {
        let (rng, counts) = (&mut StdRng::seed_from_u64(seed), self.counts());
        DMatrix::from_fn(counts.len(), count, |input, _| match counts[input] {
            Some(count) => rng.random_range(0..count) as f64,
            None => f64::from(rng.random_range(-1.5..1.5_f32)),
        })
    }

    pub fn twin(&self, sample: &[f64]) -> Vec<f64> {
        let (network, all) = (&self.network, self.network.parameters());
        let in_layers = |layer: &Layer<f64>| {
            layer.weights().len()
                + layer.outputs()
                    * (usize::from(layer.bias().is_some())
                        + 2 * usize::from(layer.layer_norm().is_some()))
        };
        let (layers, extras) =
            all.as_slice().split_at(network.layers().iter().map(in_layers).sum());
        let (twin, counts) = (&mut Twin { layers, extras }, self.counts());
        let mut scaled = sample.iter().enumerate().map(|(at, x)| match network.input_scaling() {
            Some(scaling) if counts[at].is_none() => {
                (x - scaling.mean()[at]) / scaling.deviation()[at]
            }
            _ => *x,
        });
        let joined = self
            .inputs
            .iter()
            .flat_map(|(width, nodes)| twin.run(nodes, scaled.by_ref().take(*width).collect()))
            .collect();
        let mut outputs = twin.run(&self.trunk, joined);
        if !self.heads.is_empty() {
            outputs =
                self.heads.iter().flat_map(|nodes| twin.run(nodes, outputs.clone())).collect();
        }
        let scale = |(at, y): (usize, f64)| {
            network
                .output_scaling()
                .map_or(y, |scaling| y * scaling.deviation()[at] + scaling.mean()[at])
        };
        outputs.into_iter().enumerate().map(scale).collect()
    }
}

/// The parameters that are still to be used.
struct Twin<'a> {
    layers: &'a [f64],
    extras: &'a [f64],
}

fn normalise(x: &[f64], is_centred: bool, parameters: &mut &[f64]) -> Vec<f64> {
    let (len, mean) =
        (x.len(), if is_centred { x.iter().sum::<f64>() / x.len() as f64 } else { 0.0 });
    let deviation = (x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / len as f64 + 1e-5).sqrt();
    let own = parameters.split_off(..if is_centred { 2 * len } else { len }).unwrap();
    (0..len)
        .map(|at| own[at] * (x[at] - mean) / deviation + own.get(len + at).unwrap_or(&0.0))
        .collect()
}

impl Twin<'_> {
    fn run(&mut self, nodes: &[Node], x: Vec<f64>) -> Vec<f64> {
        nodes.iter().fold(x, |x, node| match *node {
            Node::Layer { outputs, activation, has_bias, has_norm } => {
                let weights = self.layers.split_off(..outputs * x.len()).unwrap();
                let bias = self.layers.split_off(..outputs * usize::from(has_bias)).unwrap();
                let sum = |row| {
                    (0..x.len()).map(|at| weights[at * outputs + row] * x[at]).sum::<f64>()
                        + bias.get(row).unwrap_or(&0.0)
                };
                let sums: Vec<_> = (0..outputs).map(sum).collect();
                let sums = if has_norm { normalise(&sums, true, &mut self.layers) } else { sums };
                sums.into_iter().map(activation.1).collect()
            }
            Node::Norm { is_centred } => normalise(&x, is_centred, &mut self.extras),
            Node::Activation(activation) => x.into_iter().map(activation.1).collect(),
            Node::Softmax => x
                .iter()
                .map(|own| 1.0 / x.iter().map(|other| (other - own).exp()).sum::<f64>())
                .collect(),
            Node::Dropout => x,
            Node::Slice(start, end) => x[start..end].into(),
            Node::Sum => vec![x.iter().sum()],
            Node::Embedding(count, width) => {
                let table = self.extras.split_off(..count * width).unwrap();
                x.iter()
                    .flat_map(|&index| table[index as usize * width..][..width].to_vec())
                    .collect()
            }
            Node::Residual(ref nodes) => {
                self.run(nodes, x.clone()).iter().zip(x).map(|(change, x)| x + change).collect()
            }
            Node::Branches(ref branches, merge) => {
                let results = branches.iter().map(|nodes| self.run(nodes, x.clone()));
                let both = |one: Vec<f64>, other: Vec<f64>| match merge {
                    Merge::Join => [one, other].concat(),
                    Merge::Add => one.iter().zip(other).map(|(a, b)| a + b).collect(),
                    Merge::Multiply => one.iter().zip(other).map(|(a, b)| a * b).collect(),
                };
                results.reduce(both).unwrap()
            }
        })
    }
}
