//! A `state_dict` from `torch.save` or NumPy. `archives/record.py` writes the files that are read.

use std::io::Write;

use flate2::{Compression, Crc, write::DeflateEncoder};
use perceptra::format::{FileError, StateDict};
use perceptra::{Result, prelude::*};

use crate::{counting::usage_of, singles};

fn recorded(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/files/archives/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn two_layers() -> StateDict {
    StateDict::new([Relu.into(), Identity.into()])
}

/// The network of `record.py`, whose parameters count up in quarters.
fn expected() -> Network<f64> {
    let first =
        Layer::new(dmatrix![0.25, 0.5; 0.75, 1.0; 1.25, 1.5], dvector![1.75, 2.0, 2.25], Relu);
    let second =
        Layer::new(dmatrix![2.5, 2.75, 3.0; 3.25, 3.5, 3.75], dvector![4.0, 4.25], Identity);
    Network::new([first.unwrap(), second.unwrap()]).unwrap()
}

fn load(state_dict: StateDict, name: &str) -> Result<Network<f64>> {
    state_dict.from_bytes(&recorded(name))
}

fn one_layer(bytes: &[u8]) -> Result<Network<f32>> {
    StateDict::new([Identity.into()]).from_bytes(bytes)
}

/// A compressed zip archive, written apart from the crate's reader.
fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let (mut bytes, mut list) = (Vec::new(), Vec::new());
    let long = |number: usize| (number as u32).to_le_bytes();
    for (name, contents) in files {
        let (mut encoder, mut crc) =
            (DeflateEncoder::new(Vec::new(), Compression::fast()), Crc::new());
        encoder.write_all(contents).unwrap();
        crc.update(contents);
        let (packed, name) = (encoder.finish().unwrap(), name.as_bytes());
        let sizes = [crc.sum() as usize, packed.len(), contents.len(), name.len()].map(long);
        let header = [b"\x14\0\0\0\x08\0\0\0\0\0", sizes.as_flattened()].concat();
        list.extend([b"PK\x01\x02\x14\0", &*header, &[0; 10], &long(bytes.len()), name].concat());
        bytes.extend([b"PK\x03\x04", &*header, name, &packed].concat());
    }
    let end = [0, files.len() * 0x10001, list.len(), bytes.len()].map(long);
    [&*bytes, &list, b"PK\x05\x06", end.as_flattened(), &[0; 2]].concat()
}

/// PyTorch's archive, with a storage of 1, 2 and 3. The padding leaves room for a long pickle.
fn torch(pickle: &[u8]) -> Vec<u8> {
    let mut padding = vec![0_u8; pickle.len() / 8];
    perceptra::rand::Rng::fill_bytes(&mut StdRng::seed_from_u64(0), &mut padding);
    zip(&[("m/data.pkl", pickle), ("m/data/0", &singles(&[1.0, 2.0, 3.0])), ("m/pad", &padding)])
}

/// The pickle of `{"weight": tensor}`.
fn weight(offset: i64, shape: &[i64], strides: &[i64]) -> Vec<u8> {
    let int = |number: &i64| [b"\x8a\x08", &number.to_le_bytes()[..]].concat();
    let tuple =
        |axes: &[i64]| [vec![b'('], axes.iter().flat_map(int).collect(), vec![b't']].concat();
    let start = b"\x80\x02}\x8c\x06weightctorch._utils\n_rebuild_tensor_v2\n\
        ((\x8c\x07storagectorch\nFloatStorage\n\x8c\x010\x8c\x03cpuK\x03tQ";
    [start, &*int(&offset), &tuple(shape), &tuple(strides), b"\x89}tRs."].concat()
}

fn array(shape: &str, values: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x02\0", &(header.len() as u32).to_le_bytes()[..], header.as_bytes(), values]
        .concat()
}

#[test]
fn every_layout_gives_the_same_network() {
    let names =
        "shared.pt parameters.pt strided.pt unchecked.pt checkpoint.pt plain.npz fortran.npz";
    for name in names.split(' ') {
        assert_eq!(load(two_layers(), name).unwrap(), expected(), "{name}");
        assert_eq!(load(two_layers().layers(["0", "2"]), name).unwrap(), expected(), "{name}");
        let network: Network<f32> = two_layers().from_bytes(&recorded(name)).unwrap();
        assert_eq!(network, expected().cast().unwrap(), "{name}");
    }
    let repeated = one_layer(&torch(&weight(1, &[2, 2], &[0, 1]))).unwrap();
    assert_eq!(repeated.layers()[0].weights(), dmatrix![2.0, 3.0; 2.0, 3.0]);
    let pickle = weight(0, &[1, 1], &[1, 1]);
    let big_endian =
        zip(&[("m/data.pkl", &pickle), ("m/byteorder", b"big"), ("m/data/0", b"\x3f\xc0\0\0")]);
    assert_eq!(one_layer(&big_endian).unwrap().layers()[0].weights(), dmatrix![1.5]);
}

#[test]
fn a_large_file_is_told_by_its_bytes() {
    let values: Vec<f32> = (0..90_000).map(|index| (index as f32).sin()).collect();
    let file = tempfile::NamedTempFile::with_suffix(".safetensors").unwrap();
    std::fs::write(&file, zip(&[("weight.npy", &array("300, 300", &singles(&values)))])).unwrap();
    let network: Network = StateDict::new([Identity.into()]).load(&file).unwrap();
    assert_eq!(network.layers()[0].weights().transpose().as_slice(), values);
}

#[test]
fn the_rules_of_safetensors_hold() {
    for name in ["double.pt", "double.npz"] {
        assert_eq!(load(two_layers(), name).unwrap(), expected());
        let narrowed = two_layers().from_bytes::<f32>(&recorded(name));
        assert!(matches!(narrowed, Err(Error::File(FileError::Narrowing))));
    }
    for name in ["integers.pt", "integers.npz", "scaled.pt"] {
        let outcome = load(two_layers(), name);
        assert!(matches!(outcome, Err(Error::File(FileError::UnusedTensor { .. }))), "{name}");
        assert_eq!(load(two_layers().ignore(["steps", "mask", "mean"]), name).unwrap(), expected());
    }
    let negated = one_layer(&recorded("negated.pt"));
    assert!(matches!(negated, Err(Error::File(FileError::TensorType { .. }))));
}

#[test]
fn several_models_go_by_their_keys() {
    let load = |state_dict| load(state_dict, "two_models.pt");
    assert!(matches!(load(two_layers()), Err(Error::File(FileError::LayerOrder { .. }))));
    assert_eq!(load(two_layers().layers(["actor.0", "actor.2"])).unwrap(), expected());
    assert_eq!(load(two_layers().ignore(["critic"])).unwrap(), expected());
}

#[test]
fn python_objects_are_refused_with_cause_and_remedy() {
    for (bytes, cause, remedy) in [
        (recorded("module.pt"), "torch.nn.modules.container.Sequential", "model.state_dict()"),
        (recorded("namespace.pt"), "argparse.Namespace", "model.state_dict()"),
        (torch(b"\x80\x04\x8c\x08builtins\x8c\x05print\x93)R."), "builtins.print", "ONNX"),
        (torch(b"\x80\x02]."), "no state_dict", "model.state_dict()"),
        (recorded("objects.npz"), "\"arr_0\" holds pickled", "numpy.savez"),
    ] {
        let message = one_layer(&bytes).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains(remedy), "{message}");
    }
}

#[test]
fn declared_sizes_are_not_trusted() {
    let numpy = |shape| zip(&[("weight.npy", &array(shape, &[0; 4]))]);
    let bomb = zip(&[("weight.npy", &vec![0; 48 << 20])]);
    let mut understated = bomb.clone();
    let size = understated.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap() + 24;
    understated[size..size + 4].copy_from_slice(&[100, 0, 0, 0]);
    // Each list holds the one before it twice.
    let doubling = [b"]q\0", &*b"h\0\x86q\0".repeat(30), b"."].concat();
    for (bytes, cause) in [
        (recorded("expanded.pt"), "too many bytes of tensors"),
        (torch(&weight(0, &[1 << 62, 1 << 62], &[0, 0])), "too many bytes of tensors"),
        (torch(&weight(0, &[1000, 1000], &[1000, 1])), "reaches past"),
        (torch(&weight(0, &[5, 5], &[i64::MAX, i64::MAX])), "reaches past"),
        (torch(&weight(3, &[1, 1], &[1, 1])), "reaches past"),
        (torch(&weight(2, &[1, 2], &[1, -1])), "damaged"),
        (torch(&weight(0, &[1, 2], &[1])), "damaged"),
        (torch(&weight(0, &[1; 65], &[1; 65])), "damaged"),
        (torch(b"X\xff\xff\xff\xff"), "damaged at byte 0"),
        (torch(&[b"]", &[0x85; 5000][..], b"."].concat()), "levels of nesting"),
        (torch(b"]q\0h\0a."), "levels of nesting"),
        (torch(&doubling), "too many items"),
        (zip(&[("m/data.pkl", &vec![b']'; 1 << 20])]), "too many bytes in the pickle"),
        (numpy("4294967295, 4294967295"), "too many bytes of tensors"),
        (numpy("1000, 1000"), "reaches past"),
        (zip(&[("weight.npy", b"\x93NUMPY\x02\0\xff\xff\xff\xff{")]), "not a NumPy array"),
        (zip(&[("weight.npy", b""), ("weight.npy", b"")]), "repeated"),
        (bomb, "too many unpacked bytes"),
        (understated, "does not unpack"),
    ] {
        let usage = usage_of(|| {
            let message = one_layer(&bytes).unwrap_err().to_string();
            assert!(message.contains(cause), "{cause}: {message}");
        });
        assert!(usage.peak < 1 << 20, "{cause}: {usage:?}");
    }
}

#[test]
fn damage_never_gives_another_network() {
    for name in ["strided.pt", "fortran.npz"] {
        let bytes = recorded(name);
        for at in 0..bytes.len() {
            assert!(two_layers().from_bytes::<f64>(&bytes[..at]).is_err(), "{name} cut at {at}");
            for bits in [1, 0x80, 0xff] {
                let mut changed = bytes.clone();
                changed[at] ^= bits;
                let network = two_layers().from_bytes(&changed).ok();
                assert!(network.is_none_or(|it| it == expected()), "{name} changed at {at}");
            }
        }
    }
}

#[test]
fn changes_behind_a_valid_checksum_never_panic() {
    let storage = singles(&[1.0, 2.0, 3.0]);
    let files =
        [("m/data.pkl", weight(1, &[1, 2], &[2, 1])), ("weight.npy", array("1, 3", &storage))];
    for (name, bytes) in files {
        for at in 0..bytes.len() {
            for &byte in b"\0\xff9,'()]}abehqstuKQR.\x85\x87\x93\x94" {
                let mut changed = bytes.clone();
                changed[at] = byte;
                let files = [(name, &*changed), ("m/data/0", &storage)];
                _ = one_layer(&zip(&files[..if name == "weight.npy" { 1 } else { 2 }]));
            }
        }
    }
}
