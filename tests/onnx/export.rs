//! Exported networks come back unchanged, and are left in `target/tmp/onnx` for `runtime.py`.

use std::{any::type_name, fs, path::Path, path::PathBuf};

use perceptra::{Float, format::onnx::OnnxError, prelude::*};

use crate::in_both_precisions;
use crate::support::{all_activations, pass_through, random_matrix, values};
use crate::wired;

/// `activation` on the last layer and, where it may be, on a hidden one. `full` adds layer
/// normalisation, scaling and limits, and drops a bias.
pub fn network<T: Float>(activation: AnyActivation, full: bool) -> Network<T> {
    let vector = |len, seed| random_matrix::<T>(len, 1, seed).column(0).into_owned();
    let is_last_only = ["softmax", "log_softmax", "exp"].contains(&activation.name());
    let hidden = if is_last_only { Tanh.into() } else { activation.clone() };
    let first = Layer::new(random_matrix(20, 3, 0), vector(20, 1), hidden).unwrap();
    let weights = random_matrix::<T>(2, 20, 2).unscale(nalgebra::convert(4.0));
    if !full {
        return Network::new([first, Layer::new(weights, vector(2, 3), activation).unwrap()])
            .unwrap();
    }
    let first = first.with_layer_norm(vector(20, 4), vector(20, 5), 0.125).unwrap();
    let mut network =
        Network::new([first, Layer::without_bias(weights, activation).unwrap()]).unwrap();
    let scaling = |[mean, deviation, low, high]: [&[f64]; 4]| {
        Scaling::new(&values(mean), &values(deviation))
            .unwrap()
            .with_limits(&values(low), &values(high))
            .ok()
    };
    let open = f64::INFINITY;
    let inputs =
        scaling([&[1.0, -0.5, 0.0], &[2.0, -0.75, 1.5], &[-1.0, -open, -2.0], &[2.0, 1.0, open]]);
    network.set_input_scaling(inputs).unwrap();
    network
        .set_output_scaling(scaling([&[0.5, -1.0], &[2.0, -0.5], &[0.25, -open], &[open, -0.9]]))
        .unwrap();
    network
}

fn double<T: Float>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&it| nalgebra::convert_unchecked(it)).collect()
}

fn outputs<T: Float>(network: &Network<T>, samples: &DMatrix<T>) -> Vec<f64> {
    samples
        .as_slice()
        .chunks(samples.nrows())
        .flat_map(|x| double(&network.forward(x).unwrap()))
        .collect()
}

/// Writes the model, and beside it what ONNX Runtime must make of the `samples`.
fn leave<T: Float>(name: &str, network: &Network<T>, samples: &DMatrix<T>) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("onnx");
    fs::create_dir_all(&folder).unwrap();
    let path = folder.join(format!("{}-{name}.onnx", type_name::<T>()));
    network.save_onnx(&path).unwrap();
    let case = serde_json::json!({
        "inputs": double(samples.as_slice()),
        "outputs": outputs(network, samples),
        "heads": Vec::from_iter(network.heads().map(|(name, rows)| (name, rows.start, rows.end))),
    });
    fs::write(path.with_extension("json"), case.to_string()).unwrap();
    path
}

fn graphs_are_left_for_the_runtime<T: Float>() {
    for (index, network) in wired::networks::<T>().iter().enumerate() {
        leave(&format!("graph-{index}"), network, &wired::samples(12));
    }
}

fn every_activation_round_trips<T: Float>() {
    let with_parameters: [AnyActivation; 4] = [
        LeakyRelu::new(-0.25).into(),
        Elu::new(0.5).into(),
        Sine::new(1.5).into(),
        HardClip::new(-0.5, f64::INFINITY).into(),
    ];
    let samples = random_matrix::<T>(3, 50, 6).scale(nalgebra::convert(4.0));
    for (index, activation) in all_activations().chain(with_parameters).enumerate() {
        for full in [false, true] {
            let network = network::<T>(activation.clone(), full);
            let path = leave(&format!("{}-{index}-{full}", activation.name()), &network, &samples);
            let copy = Network::<T>::load_onnx(&path).unwrap();
            assert_eq!(copy.layers().len(), 2, "{copy}");
            assert_eq!(copy.parameters(), network.parameters(), "{copy}");
            // A clip on the last layer comes back as the limits of the outputs.
            let [found, expected] = [&copy, &network].map(|it| {
                it.layers()[usize::from(activation.name() != "hard_clip")].activation().name()
            });
            assert_eq!(found, expected);

            let [found, expected] = [&copy, &network].map(|it| outputs(it, &samples));
            assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-6), "{copy}");
        }
    }
}

in_both_precisions!(every_activation_round_trips, graphs_are_left_for_the_runtime);

#[test]
fn a_users_own_activation_is_refused_by_name() {
    struct Double;
    impl Activation for Double {
        fn value(&self, z: f64) -> f64 {
            2.0 * z
        }
        fn derivative(&self, _z: f64, _y: f64) -> f64 {
            2.0
        }
    }
    let alone = wired::drawn(Network::builder(2).activation(Double));
    for network in [pass_through::<f32>(2, Double), alone] {
        let error = network.to_onnx().unwrap_err();
        assert!(
            matches!(error, Error::Onnx(OnnxError::CustomActivation { layer: 0, name }) if name == "Double")
        );
    }
}
