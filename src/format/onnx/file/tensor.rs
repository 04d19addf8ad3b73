//! From the several ways in which a file can hold a tensor to one constant.

use core::ops::Range;
use std::{rc::Rc, vec::Vec};

use super::proto::{NodeProto, TensorProto, data_type};
use super::{Initializer, ModelFile, Source};
use crate::error::{Error, OnnxError, Result};
use crate::format::onnx::value::{Content, Data, ElementType, GraphValue, TensorShape};
use crate::format::tensor::Precision;

impl ModelFile<'_> {
    pub fn initializer<'a>(&'a self, stored: &'a Initializer) -> Result<GraphValue<'a>> {
        self.constant(&stored.tensor, stored.bytes.clone())
    }

    /// Opens the files that `node`'s attributes name, so that [`bytes`](Self::bytes) counts them.
    pub fn open_external_data(&self, node: &NodeProto) -> Result<()> {
        let tensors = node.attribute.iter().filter_map(|attribute| attribute.t.as_deref());
        let mut external = tensors.filter(|tensor| tensor.data_location != 0);
        external.try_for_each(|tensor| self.constant(tensor, None).map(drop))
    }

    /// `bytes` are in the model's own file. Without them, `tensor` has or names its values.
    pub fn constant<'a>(
        &'a self,
        tensor: &'a TensorProto,
        bytes: Option<Range<u64>>,
    ) -> Result<GraphValue<'a>> {
        let invalid = |problem| -> Error {
            OnnxError::InvalidTensor { tensor: tensor.name.clone(), problem }.into()
        };
        let kind =
            ElementType::of(tensor.data_type).ok_or_else(|| invalid("has an unsupported type"))?;
        let dims: Result<_, _> = tensor.dims.iter().map(|&dim| usize::try_from(dim)).collect();
        let shape = TensorShape::new(dims.map_err(|_| invalid("has a negative dimension"))?, None)?;
        let len = shape.len() as u64 * kind.size() as u64;
        let in_memory = |source: Source<'a>| (0..source.len(), Rc::new(source));
        let (range, source) = match bytes {
            _ if tensor.data_location != 0 => {
                self.folder.find(tensor, len).map(|(source, range)| (range, source))?
            }
            Some(range) => (range, self.source.clone()),
            None if tensor.raw_data.is_empty() => {
                in_memory(Source::Memory(typed_fields(tensor, kind).into()))
            }
            None => in_memory(Source::Memory(tensor.raw_data.as_slice().into())),
        };
        if range.end - range.start != len {
            return Err(invalid("does not have as many values as its shape says"));
        }
        let data = Data::Stored { source, range, kind, transposed: false };
        Ok(GraphValue { shape, kind, content: Content::Constant(data) })
    }
}

/// The `raw_data` that says the same as the typed field.
fn typed_fields(tensor: &TensorProto, kind: ElementType) -> Vec<u8> {
    match kind {
        ElementType::Float(Precision::F32) => {
            tensor.float_data.iter().flat_map(|x| x.to_le_bytes()).collect()
        }
        ElementType::Float(Precision::F64) => {
            tensor.double_data.iter().flat_map(|x| x.to_le_bytes()).collect()
        }
        _ if tensor.data_type == data_type::INT64 => {
            tensor.int64_data.iter().flat_map(|x| x.to_le_bytes()).collect()
        }
        // Narrower types, the bits of half-precision floats among them, each fill an `int32`.
        _ => tensor
            .int32_data
            .iter()
            .flat_map(|x| x.to_le_bytes().into_iter().take(kind.size()))
            .collect(),
    }
}
