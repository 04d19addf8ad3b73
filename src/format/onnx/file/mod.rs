//! A model as its file holds it. Weights are located here, and read only when a layer needs them.

mod external;
pub mod proto;
mod tensor;
mod wire;

use core::ops::Range;
use std::{path::Path, rc::Rc, vec::Vec};

use super::limits;
use crate::error::{Error, FileError, FileFormat, OnnxError, Result, check_size};
pub use crate::format::source::Source;
use external::Folder;
use proto::{NodeProto, OperatorSetIdProto, TensorProto, ValueInfoProto, data_type};
use wire::{Field, Wire};

/// The domain of the operators that scikit-learn's exporter adds to the standard ones.
pub const ML_DOMAIN: &str = "ai.onnx.ml";

pub struct ModelFile<'a> {
    /// The version of the standard operators, or 0 if the model names none.
    pub opset: i64,
    pub nodes: Vec<NodeProto>,
    pub initializers: Vec<Initializer>,
    pub inputs: Vec<ValueInfoProto>,
    pub outputs: Vec<ValueInfoProto>,
    source: Rc<Source<'a>>,
    folder: Folder<'a>,
}

/// A stored tensor.
pub struct Initializer {
    pub tensor: TensorProto,
    /// Where the model's own file has its little-endian values, if they were left there.
    bytes: Option<Range<u64>>,
}

impl<'a> ModelFile<'a> {
    /// External data is looked for beside the model's `path`, and refused if there is none.
    pub fn read(source: Source<'a>, path: Option<&'a Path>) -> Result<Self> {
        if let Some(found) = source.format()?.filter(|&found| found != FileFormat::Onnx) {
            return Err(FileError::OtherFormat { found }.into());
        }
        check_size("bytes in the model", source.len(), limits::MODEL_BYTES)?;
        let source = Rc::new(source);
        let (mut wire, mut rest) = (Wire::new(&source), 0..source.len());
        let (mut graphs, mut opsets) = (Vec::new(), Vec::<OperatorSetIdProto>::new());
        while let Some(field) = wire.next(&mut rest)? {
            match (field.tag, field.payload) {
                (7, Some(graph)) => graphs.push(graph),
                (8, Some(opset)) => opsets.push(wire.decode(opset)?),
                _ => {}
            }
        }
        let [graph] = graphs.as_mut_slice() else {
            return Err(malformed("it must have exactly one graph"));
        };
        let mut model = Self {
            opset: standard_opset(&opsets)?,
            nodes: Vec::new(),
            initializers: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            source: source.clone(),
            folder: Folder::of(path),
        };
        while let Some(field) = wire.next(graph)? {
            match (field.tag, field.payload) {
                (1, Some(node)) => model.nodes.push(wire.decode(node)?),
                (5, Some(tensor)) => model.initializers.push(initializer(&mut wire, tensor)?),
                (11, Some(input)) => model.inputs.push(wire.decode(input)?),
                (12, Some(output)) => model.outputs.push(wire.decode(output)?),
                _ => {}
            }
        }
        Ok(model)
    }

    /// The size of the model, and of the external files that have been opened.
    pub fn bytes(&self) -> u64 {
        self.source.len().saturating_add(self.folder.bytes())
    }
}

pub fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

pub fn malformed(reason: &str) -> Error {
    OnnxError::Malformed { reason: reason.into() }.into()
}

fn standard_opset(opsets: &[OperatorSetIdProto]) -> Result<i64> {
    let versions = opsets.iter().filter(|opset| is_standard(&opset.domain));
    match versions.map(|opset| opset.version).max() {
        Some(version @ 1..=limits::OPSET) => Ok(version),
        Some(version) => Err(OnnxError::UnknownOpset { version, newest: limits::OPSET }.into()),
        // A linear model needs no standard operator. `operators` refuses any that it has.
        None if opsets.iter().any(|opset| opset.domain == ML_DOMAIN) => Ok(0),
        None => Err(malformed("it names no opset")),
    }
}

fn initializer(wire: &mut Wire<'_>, mut rest: Range<u64>) -> Result<Initializer> {
    let (mut tensor, mut data) = (TensorProto::default(), Vec::new());
    while let Some(field) = wire.next(&mut rest)? {
        match field.tag {
            4 | 9 | 10 => data.push(field),
            _ => wire.merge(&mut tensor, field.whole)?,
        }
    }
    // Packed `float_data` and `double_data` have the same bytes as `raw_data` would.
    if let [Field { tag, payload: Some(bytes), .. }] = data.as_slice()
        && let (9, _) | (4, data_type::FLOAT) | (10, data_type::DOUBLE) = (tag, tensor.data_type)
    {
        return Ok(Initializer { tensor, bytes: Some(bytes.clone()) });
    }
    data.into_iter().try_for_each(|field| wire.merge(&mut tensor, field.whole))?;
    Ok(Initializer { tensor, bytes: None })
}
