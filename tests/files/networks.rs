use std::io::Cursor;

use perceptra::format::{FileError, Loader};
use perceptra::prelude::*;

use crate::support::{all_activations, random_matrix, random_network};
use crate::{edited, rich_network, singles, split};

#[test]
fn every_bit_survives() {
    let awkward = [0.30000000000000004, 1.0000000000000002, 5e-324, -0.0, 1.7976931348623157e308];
    let layer = Layer::new(
        DMatrix::from_column_slice(5, 1, &awkward),
        DVector::from_row_slice(&awkward),
        LeakyRelu::new(awkward[0]),
    );
    let network = Network::new([layer.unwrap()]).unwrap();
    let loaded = Network::<f64>::from_bytes(&network.to_bytes().unwrap()).unwrap();
    assert_eq!(
        loaded.parameters().map(f64::to_bits).as_slice(),
        [awkward.map(f64::to_bits); 2].concat()
    );
    assert_eq!(loaded.forward(&[-2.0]).unwrap(), network.forward(&[-2.0]).unwrap());
    assert_eq!(loaded, network);
}

#[test]
fn every_part_shape_and_activation_survives() {
    let shapes = [[1, 1, 1], [17, 33, 1], [300, 256, 7], [40, 3, 50]]
        .map(|widths| random_network(&widths, Tanh, 0));
    let activations = all_activations().map(|activation| {
        Network::new([Layer::without_bias(random_matrix(2, 3, 0), activation).unwrap()]).unwrap()
    });
    for network in shapes.into_iter().chain(activations).chain([rich_network::<f32>()]) {
        let bytes = network.to_bytes().unwrap();
        assert_eq!(Network::<f32>::from_bytes(&bytes).unwrap(), network);
        assert_eq!(Network::<f64>::from_bytes(&bytes).unwrap(), network.cast().unwrap());
        assert_eq!(network.clone().to_bytes().unwrap(), bytes);
    }
}

#[test]
fn weights_are_stored_as_pytorch_stores_them() {
    let network =
        Network::new([
            Layer::without_bias(dmatrix![1.0_f32, 2.0, 3.0; 4.0, 5.0, 6.0], Relu).unwrap()
        ])
        .unwrap();
    let bytes = network.to_bytes().unwrap();
    let (header, data) = split(&bytes);
    assert!(
        header.contains(r#""layers.0.weight":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]}"#),
        "{header}"
    );
    assert_eq!(data[..24], singles(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]));
}

#[test]
fn version_1_opens() {
    assert_eq!(
        Network::<f32>::from_bytes(include_bytes!("version-1/network.safetensors")).unwrap(),
        rich_network()
    );
}

#[test]
fn what_does_not_fit_is_named() {
    let bytes = rich_network::<f64>().to_bytes().unwrap();
    assert!(matches!(Network::<f32>::from_bytes(&bytes), Err(Error::File(FileError::Narrowing))));
    assert_eq!(
        Checkpoint::<f64>::from_bytes(&bytes).unwrap_err().to_string(),
        "the file holds a network, not a checkpoint"
    );
    let message =
        |from, to| Network::<f64>::from_bytes(&edited(&bytes, from, to)).unwrap_err().to_string();
    assert_eq!(
        message(r#""version":"1""#, r#""version":"99""#),
        "the file has format version 99, but this release reads versions 1 to 3"
    );
    assert_eq!(
        message("layers.2.weight", "layers.3.weight"),
        "the file has no tensor \"layers.2.weight\""
    );
    assert!(
        message("layers.2.bias", "layers.2.base")
            .contains("leaves out the tensor \"layers.2.base\"")
    );
    assert!(message(r#""format":"perceptra""#, r#""format":"pt""#).contains("StateDict"));
}

struct Scaled(f64, String);

impl Activation for Scaled {
    fn value(&self, z: f64) -> f64 {
        self.0 * z
    }
    fn derivative(&self, _z: f64, _y: f64) -> f64 {
        self.0
    }
    fn name(&self) -> &str {
        &self.1
    }
}

#[test]
fn own_activations_need_a_resolver_even_with_a_built_in_name() {
    for name in ["relu", "\"times\" 3 \\ <é>"] {
        let bytes =
            Network::new([
                Layer::without_bias(dmatrix![1.0_f32], Scaled(3.0, name.into())).unwrap()
            ])
            .unwrap()
            .to_bytes()
            .unwrap();
        assert!(
            matches!(Network::<f32>::from_bytes(&bytes), Err(Error::File(FileError::UnresolvedActivation { name: found })) if found == name)
        );
        let loaded: Network =
            Loader::new(|name| Some(Scaled(3.0, name.into()).into())).from_bytes(&bytes).unwrap();
        assert_eq!(loaded.forward(&[-2.0]).unwrap(), [-6.0]);
    }
}

#[test]
fn a_stream_can_hold_several_files() {
    let (networks, mut stream) =
        ([rich_network::<f32>(), random_network(&[2, 2], Relu, 0)], Vec::new());
    networks.iter().for_each(|network| network.write_to(&mut stream).unwrap());
    let mut reader = Cursor::new(stream);
    assert_eq!([(); 2].map(|()| Network::read_from(&mut reader).unwrap()), networks);
    assert!(Network::<f32>::read_from(&mut reader).is_err());
    assert!(Network::<f32>::read_from(std::io::repeat(0)).is_err());
    assert!(matches!(networks[0].write_to([0; 100].as_mut_slice()), Err(Error::Io { .. })));
}

#[test]
fn paths() {
    let folder = tempfile::tempdir().unwrap();
    let (path, network) = (folder.path().join("model"), rich_network::<f32>());
    assert!(
        Network::<f32>::load(&path)
            .unwrap_err()
            .to_string()
            .starts_with(&format!("cannot read {}: ", path.display()))
    );
    // Large enough to be read in pieces.
    let large = random_network::<f32>(&[600, 500, 3], Relu, 0);
    large.save(&path).unwrap();
    assert!(Network::load(&path).unwrap() == large);
    network.save(&path).unwrap();
    assert_eq!(Network::load(&path).unwrap(), network);
    for unwritable in [folder.path().to_path_buf(), folder.path().join("absent/model")] {
        assert!(matches!(network.save(unwritable), Err(Error::Io { .. })));
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn saving_keeps_links_and_permissions() {
    use std::{fs, os::unix::fs::PermissionsExt};
    let folder = tempfile::tempdir().unwrap();
    let [model, link, plain] = ["model", "link", "plain"].map(|name| folder.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    fs::write(&plain, "").unwrap();
    random_network::<f32>(&[2, 2], Relu, 0).save(&model).unwrap();
    assert_eq!(mode(&model), mode(&plain));

    fs::set_permissions(&model, fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink(&model, &link).unwrap();
    rich_network::<f32>().save(&link).unwrap();
    assert!(link.is_symlink());
    assert_eq!((Network::load(&model).unwrap(), mode(&model)), (rich_network::<f32>(), 0o640));
}

#[cfg(feature = "serde")]
#[test]
fn a_network_is_checked_inside_a_users_struct() {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Robot {
        name: String,
        policy: Network<f64>,
    }
    let robot = Robot { name: "arm".into(), policy: rich_network() };
    let mut json = serde_json::to_value(&robot).unwrap();
    assert_eq!(serde_json::from_str::<Robot>(&json.to_string()).unwrap(), robot);
    *json["policy"].as_array_mut().unwrap().iter_mut().nth_back(9).unwrap() = 77.into();
    assert!(serde_json::from_value::<Robot>(json).unwrap_err().to_string().contains("checksum"));
}

/// `z * sigmoid(beta * z)`, which may or may not declare its parameter.
struct Swish {
    beta: f64,
    declares: bool,
}

impl Activation for Swish {
    fn value(&self, z: f64) -> f64 {
        z / (1.0 + (-self.beta * z).exp())
    }
    fn derivative(&self, z: f64, y: f64) -> f64 {
        self.beta * y + (1.0 - self.beta * y) / (1.0 + (-self.beta * z).exp())
    }
    fn parameters(&self) -> Vec<f64> {
        Vec::from_iter(self.declares.then_some(self.beta))
    }
}

#[test]
fn an_activations_own_parameters_are_never_lost() {
    let swish = |beta, declares| AnyActivation::from(Swish { beta, declares });
    let network = |beta, declares| {
        Network::new([Layer::without_bias(dmatrix![1.0_f64], swish(beta, declares)).unwrap()])
            .unwrap()
    };
    for declares in [false, true] {
        let (mild, sharp) = (network(1.0, declares), network(5.0, declares));
        for outcome in [mild.predictor().update(&sharp), mild.differentiator().update(&sharp)] {
            assert!(matches!(outcome, Err(Error::DifferentArchitecture { what: "activations" })));
        }
        mild.predictor().update(&network(1.0, declares)).unwrap();
        let load = |beta| {
            Loader::new(|_| Some(swish(beta, declares)))
                .from_bytes::<Network<f64>>(&sharp.to_bytes().unwrap())
        };
        assert!(matches!(load(1.0), Err(Error::File(FileError::DifferentActivation { .. }))));
        assert_eq!(load(5.0).unwrap(), sharp);
    }
    let loader = Loader::with_parameters(|_, parameters| Some(swish(parameters[0], true)));
    let loaded: Network<f64> = loader.from_bytes(&network(5.0, true).to_bytes().unwrap()).unwrap();
    assert_eq!(loaded.forward(&[1.0]).unwrap(), [1.0 / (1.0 + (-5.0_f64).exp())]);
}
