//! The crate's own files, checkpoints and `state_dict` import.
#![cfg(all(feature = "files", feature = "std"))]

#[cfg(feature = "archives")]
mod archives;
mod checkpoints;
#[path = "../support/counting.rs"]
mod counting;
mod damage;
mod networks;
mod other_formats;
mod quantised;
mod saving;
mod state_dict;
#[path = "../support/mod.rs"]
mod support;
mod version_2;

use perceptra::{Float, prelude::*};
use serde_json::{Map, Value, json};

/// A network with every part that a file can hold.
fn rich_network<T: Float>() -> Network<T> {
    let builder =
        Network::<f32>::builder(3).layer(20, LeakyRelu::new(0.3)).layer_norm().dropout(0.25);
    let builder =
        builder.layer(2, HardClip::new(-0.5, f64::INFINITY)).without_bias().layer(2, Identity);
    let mut network = builder.build(&mut StdRng::seed_from_u64(0)).unwrap();
    let parameters: Vec<f32> =
        (0..network.parameter_count()).map(|index| (index * 37 % 64) as f32 / 32.0 - 1.0).collect();
    network.set_parameters(&parameters).unwrap();
    let limited = Scaling::new(&[1.0, 2.0], &[0.5, -4.0])
        .unwrap()
        .with_limits(&[f32::NEG_INFINITY, -9.0], &[9.0, f32::INFINITY]);
    network
        .set_input_scaling(Some(Scaling::new(&[1.0, 2.0, 3.0], &[2.0, 4.0, 8.0]).unwrap()))
        .unwrap();
    network.set_output_scaling(Some(limited.unwrap())).unwrap();
    network.cast().unwrap()
}

fn with_header(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

/// A safetensors file of `(name, type, shape, bytes)`, written apart from the crate's writer.
fn safetensors(tensors: &[(&str, &str, &[usize], Vec<u8>)]) -> Vec<u8> {
    let (mut header, mut data) = (Map::new(), Vec::new());
    for (name, dtype, shape, bytes) in tensors {
        header.insert(name.to_string(), json!({"dtype": dtype, "shape": shape, "data_offsets": [data.len(), data.len() + bytes.len()]}));
        data.extend(bytes);
    }
    with_header(&Value::Object(header).to_string(), &data)
}

fn singles(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// The header and the data of a file.
fn split(bytes: &[u8]) -> (&str, &[u8]) {
    let (len, rest) = bytes.split_first_chunk().unwrap();
    let (header, data) = rest.split_at(u64::from_le_bytes(*len) as usize);
    (std::str::from_utf8(header).unwrap(), data)
}

/// Gives changed bytes a valid checksum again, so that the checks behind it are reached.
fn resealed(mut bytes: Vec<u8>) -> Vec<u8> {
    let end = bytes.len().saturating_sub(4);
    let mut checksum = flate2::Crc::new();
    checksum.update(&bytes[..end]);
    bytes.splice(end.., checksum.sum().to_le_bytes());
    bytes
}

fn edited(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let (header, data) = split(bytes);
    assert!(header.contains(from), "{header}");
    resealed(with_header(&header.replace(from, to), data))
}
