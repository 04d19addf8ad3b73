//! Writes small models from text, with a protocol buffer encoder that is not the crate's.
//!
//! Nodes are separated by `;` and read `y = Gemm x w transB=1`. The input is `x`, and a node is
//! named after its first output. An operand may be a literal: `2` and `[1,2]` are integers, `2.`
//! and `[1.,2]` are floats, and `[1.,2,3,4]@2x2` has a shape.

use perceptra::{Float, prelude::*};

use crate::support::values;

pub const FLOAT: i64 = 1;
pub const INT64: i64 = 7;
pub const BOOL: i64 = 9;
pub const DOUBLE: i64 = 11;
/// A dimension of any size.
pub const N: i64 = -1;

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

pub fn int(tag: u64, value: i64) -> Vec<u8> {
    [varint(tag << 3), varint(value as u64)].concat()
}

pub fn bytes(tag: u64, contents: impl AsRef<[u8]>) -> Vec<u8> {
    let contents = contents.as_ref();
    [&varint(tag << 3 | 2), &varint(contents.len() as u64), contents].concat()
}

pub fn float(tag: u64, value: f32) -> Vec<u8> {
    [varint(tag << 3 | 5), value.to_le_bytes().to_vec()].concat()
}

pub fn raw(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn tensor(name: &str, data_type: i64, dims: &[i64], data: Vec<u8>) -> Vec<u8> {
    let dims = dims.iter().flat_map(|&dim| int(1, dim)).collect();
    [dims, int(2, data_type), bytes(8, name), data].concat()
}

fn items<T: std::str::FromStr>(list: &str, separator: char) -> Option<Vec<T>> {
    let items = list.trim_matches(['[', ']']).split(separator).filter(|item| !item.is_empty());
    items.map(|item| item.parse().ok()).collect()
}

fn literal(text: &str) -> Option<Vec<u8>> {
    let (list, shape) = text.split_once('@').unwrap_or((text, ""));
    let floats: Vec<f32> = items(list, ',').filter(|_| !list.is_empty())?;
    let mut dims = items(shape, 'x')?;
    if dims.is_empty() && list.starts_with('[') {
        dims.push(floats.len() as i64);
    }
    Some(match items::<i64>(list, ',') {
        Some(whole) => {
            tensor(text, INT64, &dims, whole.iter().flat_map(|&it| int(7, it)).collect())
        }
        None => tensor(text, FLOAT, &dims, bytes(9, raw(&floats))),
    })
}

fn attribute(name: &str, text: &str) -> Vec<u8> {
    let (kind, value) = match (text.starts_with('['), items::<i64>(text, ','), items(text, ',')) {
        _ if name == "value" => (4, bytes(5, literal(text).unwrap())),
        (false, Some(whole), _) => (2, int(3, whole[0])),
        (true, Some(whole), _) => (7, whole.iter().flat_map(|&it| int(8, it)).collect()),
        (false, _, Some(floats)) => (1, float(2, floats[0])),
        (true, _, Some(floats)) => (6, floats.iter().flat_map(|&it| float(7, it)).collect()),
        _ => (3, bytes(4, text)),
    };
    [bytes(1, name), value, int(20, kind)].concat()
}

fn value_info(name: &str, data_type: i64, dims: &[i64]) -> Vec<u8> {
    let dim = |&dim: &i64| bytes(1, if dim == N { bytes(2, "n") } else { int(1, dim) });
    let shape = bytes(2, dims.iter().flat_map(dim).collect::<Vec<_>>());
    [bytes(1, name), bytes(2, bytes(1, [int(1, data_type), shape].concat()))].concat()
}

/// The tests' graphs cover every operator, so the fuzzer starts from them. See `fuzz/README.md`.
fn keep_as_seed(model: &[u8]) {
    if let Some(folder) = std::env::var_os("ONNX_SEEDS").filter(|_| model.len() <= 4096) {
        let mut checksum = flate2::Crc::new();
        checksum.update(model);
        let name = format!("{:08x}.onnx", checksum.sum());
        std::fs::write(std::path::Path::new(&folder).join(name), model).unwrap();
    }
}

#[derive(Clone)]
pub struct Graph {
    fields: Vec<u8>,
    /// Each with its type. By default, the result of the last node.
    outputs: Vec<(String, i64)>,
    opset: i64,
}

/// `nodes` on an input of `f32` with these dimensions, in opset 21.
pub fn graph(dims: &[i64], nodes: &str) -> Graph {
    typed_graph(FLOAT, dims, nodes)
}

pub fn typed_graph(data_type: i64, dims: &[i64], nodes: &str) -> Graph {
    let (mut fields, mut literals, mut last) = (Vec::new(), std::collections::BTreeMap::new(), "x");
    for node in nodes.split(';') {
        let (outputs, call) = node.split_once(" = ").unwrap();
        let mut words = call.split_whitespace();
        let operator = words.next().unwrap();
        let (domain, operator) = operator.rsplit_once('.').unwrap_or(("", operator));
        last = outputs.split_whitespace().next().unwrap();
        let mut node = [bytes(3, last), bytes(4, operator), bytes(7, domain)].concat();
        node.extend(outputs.split_whitespace().flat_map(|output| bytes(2, output)));
        for word in words {
            node.extend(match word.split_once('=') {
                Some((name, value)) => bytes(5, attribute(name, value)),
                None if word == "_" => bytes(1, ""),
                None => {
                    literals.extend(literal(word).map(|tensor| (word, tensor)));
                    bytes(1, word)
                }
            });
        }
        fields.extend(bytes(1, node));
    }
    fields.extend(literals.values().flat_map(|tensor| bytes(5, tensor)));
    Graph { fields, outputs: vec![(last.into(), FLOAT)], opset: 21 }.input("x", data_type, dims)
}

impl Graph {
    pub fn opset(self, opset: i64) -> Self {
        Self { opset, ..self }
    }

    pub fn input(self, name: &str, data_type: i64, dims: &[i64]) -> Self {
        self.with(bytes(11, value_info(name, data_type, dims)))
    }

    pub fn outputs(self, outputs: &[(&str, i64)]) -> Self {
        Self { outputs: outputs.iter().map(|&(name, kind)| (name.into(), kind)).collect(), ..self }
    }

    /// `data` is the encoded fields that hold or locate the values.
    pub fn tensor(self, name: &str, data_type: i64, dims: &[i64], data: Vec<u8>) -> Self {
        self.with(bytes(5, tensor(name, data_type, dims, data)))
    }

    pub fn with(mut self, fields: Vec<u8>) -> Self {
        self.fields.extend(fields);
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        let outputs =
            self.outputs.iter().flat_map(|(name, kind)| bytes(12, value_info(name, *kind, &[])));
        let graph: Vec<u8> = self.fields.iter().copied().chain(outputs).collect();
        let model = [int(1, 8), bytes(7, graph), bytes(8, int(2, self.opset))].concat();
        keep_as_seed(&model);
        model
    }

    #[track_caller]
    pub fn network(&self) -> Network<f64> {
        Network::from_onnx(&self.bytes()).unwrap()
    }

    #[track_caller]
    pub fn error(&self) -> Error {
        Network::<f32>::from_onnx(&self.bytes()).unwrap_err()
    }

    /// Checks one sample in both precisions, and returns the network in `f64`.
    #[track_caller]
    pub fn gives(&self, sample: &[f64], expected: &[f64]) -> Network<f64> {
        self.gives_in::<f32>(sample, expected, 1e-5);
        // The graph's constants are `f32`, which bounds the precision in `f64`.
        self.gives_in(sample, expected, 1e-6)
    }

    #[track_caller]
    fn gives_in<T: Float>(&self, sample: &[f64], expected: &[f64], tolerance: f64) -> Network<T> {
        let network = Network::<T>::from_onnx(&self.bytes()).unwrap();
        let found = network.forward(&values::<T>(sample)[..]).unwrap();
        let close = |(&a, b): (&T, &f64)| {
            (nalgebra::convert_unchecked::<T, f64>(a) - b).abs() <= tolerance * b.abs().max(1.0)
        };
        assert!(
            found.len() == expected.len() && found.iter().zip(expected).all(close),
            "found {found:?}, expected {expected:?} in {} from {network}",
            std::any::type_name::<T>()
        );
        network
    }
}
