//! Networks that are more than chains, for the tests of what exports or explains them.
#![allow(dead_code, reason = "each test file uses a part")]

use perceptra::{Float, NetworkBuilder, prelude::*};

use crate::support::{random_matrix, values};

/// With random parameters throughout, since the builder's zeros and ones would hide a lost one.
pub fn drawn<T: Float>(builder: NetworkBuilder<T>) -> Network<T> {
    let mut network = builder.build(&mut StdRng::seed_from_u64(0)).unwrap();
    network.set_parameters(random_matrix(network.parameter_count(), 1, 3).as_slice()).unwrap();
    network
}

/// Five inputs for each sample, of which the first two are indices below 4.
pub fn samples<T: Float>(count: usize) -> DMatrix<T> {
    let mut samples = random_matrix(5, count, 4);
    for (sample, mut inputs) in samples.column_iter_mut().enumerate() {
        inputs
            .rows_mut(0, 2)
            .copy_from_slice(&values(&[sample % 4, sample / 2 % 3].map(|it| it as f64)));
    }
    samples
}

/// An embedding, two residual blocks, and the heads "move" and "value".
pub fn player<T: Float>() -> Network<T> {
    drawn(
        Network::builder(5)
            .input("pieces", 2, |pieces| pieces.embedding(4, 3))
            .input("clock", 3, |clock| clock)
            .layer(4, Identity)
            .residual(|block| block.rms_norm().layer(19, Tanh).layer(4, Identity))
            .residual(|block| block.layer_norm().activation(Relu).dropout(0.5).layer(4, Identity))
            .head("move", |head| head.layer(3, Softmax))
            .head("value", |head| head.layer(1, Identity)),
    )
}

/// Networks for the [`samples`], which together have every kind of part.
pub fn networks<T: Float>() -> Vec<Network<T>> {
    let scaling = |width| {
        let [mean, deviation] = [0.25, 1.5].map(|first| {
            values::<T>(&Vec::from_iter((0..width).map(|i| first + 0.125 * i as f64)))
        });
        let [low, high] = [-0.5, 0.75].map(|limit| values(&vec![limit; width]));
        Scaling::new(&mean, &deviation).unwrap().with_limits(&low, &high).ok()
    };
    let mut scaled = player();
    scaled.set_input_scaling(scaling(5)).unwrap();
    scaled.set_output_scaling(scaling(4)).unwrap();
    let start = || Network::builder(5);
    let builders = [
        // A gate, a softmax within, and a value that is multiplied by itself.
        start()
            .branch(|value| value.layer(17, Identity).layer_norm())
            .branch(|gate| gate.layer(17, Tanh).activation(Softmax))
            .multiply()
            .branch(|same| same)
            .branch(|same| same.activation(Identity))
            .multiply()
            .layer(2, Tanh),
        // No layers.
        start()
            .branch(|first| first.slice(0..1).embedding(4, 3))
            .branch(|second| second.slice(1..2).embedding(4, 3))
            .multiply()
            .sum(),
        // No parameters.
        start()
            .branch(|all| all.activation(LogSoftmax))
            .branch(|some| some.slice(1..4).activation(Tanh))
            .branch(|all| all.sum()),
        // Nothing to compute.
        start().activation(Identity),
        // Heads that share their value, with names that an exporter has its own uses for.
        ["output", "output_", "", "input", "layer0.output", "layer0.weights", "*/ \"\n</text>"]
            .into_iter()
            .fold(start().layer(2, Tanh), |trunk, name| trunk.head(name, |head| head)),
    ];
    let mut networks = Vec::from_iter([player(), scaled].into_iter().chain(builders.map(drawn)));
    #[cfg(feature = "files")]
    networks.push(from_a_file());
    networks
}

/// What the builder cannot describe: factors, inner scalings, other norms and an unused part.
#[cfg(feature = "files")]
fn from_a_file<T: Float>() -> Network<T> {
    use serde_json::json;

    let parts = json!([
        [{ "scaling": { "inward": true } }, [0]],
        [{ "norm": { "epsilon": 0.25, "centred": true } }, [1]],
        [{ "norm": { "epsilon": 0.5, "centred": false } }, [1]],
        [{ "add": [0.5, -2.0] }, [2, 3]],
        ["multiply", [4, 4]],
        [{ "sum": { "factor": -0.2, "width": 5 } }, [4]],
        [{ "add": [1.0, 3.0] }, [6, 0]],
        [{ "scaling": { "inward": false } }, [7]],
        ["join", [8]],
    ]);
    let wiring = json!({ "inputs": 5, "named_inputs": [], "parts": parts, "heads": [] });
    let description = json!({ "layers": [], "wiring": wiring }).to_string();
    let mut header = json!({ "__metadata__":
        { "format": "perceptra", "version": "2", "kind": "network", "description": description }
    });
    let names =
        "0.mean 0.deviation 0.low 0.high 1.weight 2.weight 2.bias 7.mean 7.deviation 7.low 7.high";
    let mut data = Vec::new();
    for (seed, name) in (0..).zip(names.split(' ')) {
        let (start, offset) = (
            data.len(),
            match &name[2..] {
                "low" => -1.0,
                "high" | "deviation" => 1.0,
                _ => 0.0,
            },
        );
        data.extend(
            random_matrix::<f32>(5, 1, seed)
                .iter()
                .flat_map(|it| (it / 2.0 + offset).to_le_bytes()),
        );
        header[format!("parts.{name}")] =
            json!({ "dtype": "F32", "shape": [5], "data_offsets": [start, data.len()] });
    }
    header["checksum"] =
        json!({ "dtype": "U8", "shape": [4], "data_offsets": [data.len(), data.len() + 4] });
    let header = header.to_string();
    let mut bytes = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    Network::from_bytes(&bytes).unwrap()
}
