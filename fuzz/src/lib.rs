//! What the targets share: the checks on a loaded value, and mutators that know the formats.

pub mod protobuf;
pub mod safetensors;

use perceptra::table::{Model, Table};
use perceptra::{Float, Network, Result};

/// Any error is a right answer to bad input, if its message can be written.
pub fn accepted<V>(outcome: Result<V>) -> Option<V> {
    outcome.map_err(|error| assert!(!error.to_string().is_empty())).ok()
}

/// A network must predict, and come back unchanged from its own file.
pub fn use_network<T: Float>(network: &Network<T>) {
    assert!(network.parameters().iter().all(|value| value.is_finite()));
    let batch = vec![T::zero(); 3 * network.inputs()];
    assert_eq!(network.forward(&batch[..network.inputs()]).unwrap().len(), network.outputs());
    network.forward_into(&batch, &mut vec![T::zero(); 3 * network.outputs()]).unwrap();
    assert_eq!(&Network::from_bytes(&network.to_bytes().unwrap()).unwrap(), network);
}

/// A model must give one answer for each row, or refuse the table.
pub fn predict(model: &Model, table: &Table) {
    let answers = match model {
        Model::Classifier(model) => {
            accepted(model.write_probabilities(table, std::io::sink()));
            model.predict(table).map(|labels| labels.len())
        }
        Model::Regressor(model) => model.predict(table).map(|values| values.nrows()),
    };
    assert!(accepted(answers).is_none_or(|answers| answers == table.rows()));
}

/// A model must come back unchanged from its own file.
pub fn reload(model: &Model) {
    let bytes = model.to_bytes().unwrap();
    assert!(Model::from_bytes(&bytes).unwrap().to_bytes().unwrap() == bytes);
}

/// libFuzzer's own mutation, on a part of an input.
fn mutate_bytes(bytes: &mut Vec<u8>) {
    let len = bytes.len();
    bytes.resize(len + 32, 0);
    let len = libfuzzer_sys::fuzzer_mutate(bytes, len.max(1), len + 32);
    bytes.truncate(len);
}

/// Puts `mutant` in place of the input. If there is none that fits, libFuzzer makes one.
fn replace(data: &mut [u8], size: usize, max_size: usize, mutant: Option<Vec<u8>>) -> usize {
    match mutant.filter(|mutant| mutant.len() <= max_size) {
        Some(mutant) => {
            data[..mutant.len()].copy_from_slice(&mutant);
            mutant.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}
