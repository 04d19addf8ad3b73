//! Files of format version 2. They must open in every later release, so they are never made again.

use perceptra::approx::assert_relative_eq;

use super::*;
use crate::counting::usage_of;

const GRAPH: &[u8] = include_bytes!("version-2/graph.safetensors");

/// A network with every part that the builder offers.
fn graph() -> Network<f64> {
    let mut network = Network::<f64>::builder(3)
        .input("id", 1, |id| id.embedding(3, 2))
        .input("x", 2, |x| x.layer(2, HardSwish))
        .multiply()
        .residual(|block| {
            block.layer_norm().layer(3, Softsign).layer(2, Exp).rms_norm().dropout(0.0)
        })
        .branch(|branch| branch.sum())
        .branch(|branch| branch.slice(1..2))
        .head("class", |head| head.activation(Softmax))
        .head("size", |head| head.layer(1, Identity))
        .build(&mut StdRng::seed_from_u64(0))
        .unwrap();
    let parameters =
        (0..network.parameter_count()).map(|index| (index * 37 % 64) as f64 / 32.0 - 1.0);
    network.set_parameters(&Vec::from_iter(parameters)).unwrap();
    network
}

/// It has one batch and drops nothing, so no random draw matters.
fn run(epochs: usize, checkpoint: Option<Checkpoint<f64>>) -> Checkpoint<f64> {
    let data =
        Dataset::from_rows(&[[2.0, 0.5, -1.0], [0.0, 1.5, 0.25]], &[[1.0, 30.0], [0.0, 50.0]])
            .unwrap();
    let (data, mut network) = (data.with_weights(&[1.0, 3.0]).unwrap(), graph());
    let loss = HeadLosses::new(&network).head("class", CrossEntropy, 1.0).head(
        "size",
        MeanSquaredError,
        0.5,
    );
    let mut trainer = Trainer::new(loss, Adam::new(0.1)).scale_targets().epochs(epochs);
    match checkpoint {
        Some(checkpoint) => {
            network = trainer.restore(checkpoint).unwrap();
            trainer.resume(&mut network, &data).unwrap()
        }
        None => trainer.fit(&mut network, &data).unwrap(),
    };
    trainer.checkpoint(&network).unwrap()
}

#[test]
fn a_graph_opens() {
    assert_eq!(Network::from_bytes(GRAPH).unwrap(), graph());
    assert!(split(&graph().to_bytes().unwrap()).0.contains(r#""version":"2""#));
}

#[test]
fn a_checkpoint_opens_and_goes_on() {
    let stored =
        Checkpoint::from_bytes(include_bytes!("version-2/checkpoint.safetensors")).unwrap();
    assert_eq!(stored.history().len(), 3);
    assert_relative_eq!(run(6, Some(stored)).network(), run(6, None).network(), epsilon = 1e-9);
}

#[test]
fn the_parts_that_only_imports_make_open_as_the_manual_describes_them() {
    let parts = json!([
        [{"scaling": {"inward": true}}, [0]],
        [{"sum": {"factor": 0.5, "width": 2}}, [1]],
        [{"add": [1.0, -1.0]}, [1, 2]],
        [{"scaling": {"inward": false}}, [3]],
    ]);
    let description = json!({"layers": [], "wiring": {"inputs": 2, "named_inputs": [], "heads": [], "parts": parts}});
    let tensors = [
        ("0.mean", [1.0, 2.0]),
        ("0.deviation", [2.0, 4.0]),
        ("3.mean", [10.0, 20.0]),
        ("3.deviation", [3.0, 0.0]),
    ]
    .map(|(name, values)| (format!("parts.{name}"), singles(&values)));
    let tensors =
        tensors.iter().map(|(name, bytes)| (name.as_str(), "F32", &[2][..], bytes.clone()));
    let bytes =
        safetensors(&Vec::from_iter(tensors.chain([("checksum", "U8", &[4][..], vec![0; 4])])));
    let metadata = json!({"format": "perceptra", "version": "2", "kind": "network", "description": description.to_string()});
    let bytes =
        edited(&bytes, r#""checksum":"#, &format!(r#""__metadata__":{metadata},"checksum":"#));
    // The inputs scale to 4 and 2, whose mean is 3.
    assert_eq!(
        Network::<f32>::from_bytes(&bytes).unwrap().forward(&[9.0, 10.0]).unwrap(),
        [13.0, 20.0]
    );
}

#[test]
fn a_wiring_with_any_number_changed_is_refused_or_usable() {
    let (header, data) = split(GRAPH);
    let (mut opened, mut refused) = (0, 0);
    for (at, _) in header.match_indices(|character: char| character.is_ascii_digit()) {
        for number in ["0", "1", "2", "7", "40", "4000000000", "18446744073709551615"] {
            let bytes =
                resealed(with_header(&[&header[..at], number, &header[at + 1..]].concat(), data));
            let usage = usage_of(|| match Network::<f64>::from_bytes(&bytes) {
                Ok(network) => {
                    opened += 1;
                    let inputs = vec![0.0; network.inputs()];
                    assert_eq!(
                        network.predictor().predict(&inputs).unwrap().len(),
                        network.outputs()
                    );
                    network.jacobian(&inputs).unwrap();
                    assert_eq!(Network::from_bytes(&network.to_bytes().unwrap()).unwrap(), network);
                }
                Err(_) => refused += 1,
            });
            assert!(usage.peak < 1 << 22);
        }
    }
    assert!(opened > 0 && refused > opened);
}
