//! Files of quantised networks. The fixture must open in every later release, so it is never made again.

use perceptra::format::{FileError, Loader};

use super::*;
use crate::support::random_matrix;

/// Two inputs, scaled by means of 1 and 0 and deviations of 2 and 1, through a ReLU layer with the
/// weights `[1.27, -0.5; -0.2, 2.54]` and the biases `[0.5, -1]`.
pub const FIXTURE: &[u8] = include_bytes!("version-2/quantised.safetensors");

#[test]
fn the_fixture_opens() {
    let model = QuantisedNetwork::from_bytes(FIXTURE).unwrap();
    // The scaled inputs are 2.54 and 1, which lie on the sample's grid.
    let outputs = model.forward(&[6.08, 1.0]).unwrap();
    assert!((outputs[0] - 3.2258).abs() < 1e-5 && (outputs[1] - 1.032).abs() < 1e-5, "{outputs:?}");
    let (header, data) = split(FIXTURE);
    assert!(header.contains(r#""version":"2""#));
    assert_eq!(data[data.len() - 8..][..4], [127, -50, -10, 127].map(i8::cast_unsigned));
    assert_eq!(model.to_bytes().unwrap(), FIXTURE);
}

#[test]
fn a_loaded_model_gives_the_same_bits() {
    let samples = random_matrix(3, 20, 0);
    let (model, _) = rich_network().quantise(&samples).unwrap();
    let folder = tempfile::tempdir().unwrap();
    model.save(folder.path().join("model")).unwrap();
    let loaded = QuantisedNetwork::load(folder.path().join("model")).unwrap();
    assert_eq!(loaded.forward(&samples).unwrap(), model.forward(&samples).unwrap());
}

#[test]
fn an_own_activation_needs_a_loader() {
    struct Square;
    impl Activation for Square {
        fn value(&self, z: f64) -> f64 {
            z * z
        }
        fn derivative(&self, z: f64, _y: f64) -> f64 {
            2.0 * z
        }
    }
    let network = Network::new([Layer::without_bias(dmatrix![3.0], Square).unwrap()]).unwrap();
    let bytes = network.quantise(&[1.0]).unwrap().0.to_bytes().unwrap();
    assert!(matches!(
        QuantisedNetwork::from_bytes(&bytes),
        Err(Error::File(FileError::UnresolvedActivation { .. }))
    ));
    let model: QuantisedNetwork = Loader::new(|_| Some(Square.into())).from_bytes(&bytes).unwrap();
    assert!((model.forward(&[1.0]).unwrap()[0] - 9.0).abs() < 1e-4);
}

#[test]
fn the_file_takes_at_most_three_tenths_of_the_size() {
    let builder = Network::builder(100).layer(100, Relu).layer(10, Identity);
    let network = builder.build(&mut StdRng::seed_from_u64(0)).unwrap();
    let (model, _) = network.quantise(&random_matrix(100, 20, 0)).unwrap();
    assert!(10 * model.to_bytes().unwrap().len() <= 3 * network.to_bytes().unwrap().len());
}

#[test]
fn what_no_quantised_network_holds_is_refused() {
    let refusal = |bytes: &[u8]| QuantisedNetwork::from_bytes(bytes).unwrap_err().to_string();
    assert!(
        refusal(&rich_network::<f32>().to_bytes().unwrap()).contains("not a quantised network")
    );
    let as_network = Network::<f32>::from_bytes(FIXTURE);
    assert!(matches!(as_network, Err(Error::File(FileError::Kind { .. }))));
    assert!(refusal(&edited(FIXTURE, "I8", "U8")).contains("must have the type I8"));
    assert!(refusal(&edited(FIXTURE, "[2,2]", "[4]")).contains("[outputs, inputs]"));
    assert!(refusal(&edited(FIXTURE, "[2,2]", "[4,1]")).contains("must be [4]"));

    let changed = |from_end: usize, new: &[u8]| {
        let mut bytes = FIXTURE.to_vec();
        bytes[FIXTURE.len() - from_end..][..new.len()].copy_from_slice(new);
        refusal(&resealed(bytes))
    };
    assert!(changed(6, &[127, 127]).contains(r#"row 1 of the tensor "layers.0.weight""#));
    assert!(changed(12, &f32::NAN.to_le_bytes()).contains("the scales"));
}
