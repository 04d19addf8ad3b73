//! The tensors of a safetensors file: a header's length, the JSON header, then the data.

use alloc::{
    collections::BTreeSet,
    format,
    string::{String, ToString},
    vec::Vec,
};

use core::ops::Range;

use nalgebra::DVector;
use safetensors::{Dtype, tensor::Metadata};

use super::signature::{SIGNATURE_BYTES, identify};
use super::source::Source;
use super::tensor::{Precision, read_weights};
use crate::activation::AnyActivation;
use crate::error::{Error, FileError, FileFormat, Result, check_size};
use crate::float::Float;
use crate::network::Layer;

/// Room for an `f64` checkpoint of the largest network that the builder allows.
pub(super) const MAX_FILE_BYTES: u64 = 16 << 30;
/// Room for tens of thousands of layers, or for a table's categories.
pub(super) const MAX_HEADER_BYTES: u64 = 16 << 20;
pub(super) const PREFIX_BYTES: usize = 8;

pub(super) fn invalid_header(reason: impl ToString) -> Error {
    FileError::Header { reason: reason.to_string() }.into()
}

/// Where the header ends, from the first bytes of a file.
fn header_end(bytes: &[u8]) -> Result<usize> {
    let prefix = bytes
        .first_chunk()
        .ok_or(FileError::Length { expected: PREFIX_BYTES as u64, found: bytes.len() as u64 })?;
    match u64::from_le_bytes(*prefix) {
        len @ ..=MAX_HEADER_BYTES => Ok(PREFIX_BYTES + len as usize),
        len => Err(match identify(bytes) {
            Some(FileFormat::Safetensors) => invalid_header(format!(
                "it claims {len} bytes where the limit is {MAX_HEADER_BYTES}"
            )),
            Some(found) => FileError::OtherFormat { found }.into(),
            None => invalid_header("this is not a safetensors file"),
        }),
    }
}

/// The header, where it ends, and where the file should end. `SafeTensors::deserialize` is not
/// used because it adds the sizes of a header without checking for overflow.
fn read_header(bytes: &[u8]) -> Result<(Metadata, usize, u64)> {
    let end = header_end(bytes)?;
    let text = bytes
        .get(PREFIX_BYTES..end)
        .ok_or(FileError::Length { expected: end as u64, found: bytes.len() as u64 })?;
    let header: Metadata = serde_json::from_slice(text).map_err(invalid_header)?;
    let size = (header.data_len() as u64).saturating_add(end as u64);
    check_size("bytes in the file", size, MAX_FILE_BYTES)?;
    Ok((header, end, size))
}

/// Reads one file's bytes from a stream, and no more. Memory grows only as bytes arrive.
#[cfg(feature = "std")]
pub(super) fn read_stream(mut reader: impl std::io::Read) -> Result<Vec<u8>> {
    use std::io::Read;
    let mut bytes = Vec::new();
    let mut read_up_to = |end: u64, bytes: &mut Vec<u8>| {
        reader
            .by_ref()
            .take(end - bytes.len() as u64)
            .read_to_end(bytes)
            .map_err(super::disk::failure("read", None))
    };
    read_up_to(PREFIX_BYTES as u64, &mut bytes)?;
    // Where no header starts, the bytes that follow tell which other format this is.
    read_up_to(header_end(&bytes).map_or(SIGNATURE_BYTES, |end| end as u64), &mut bytes)?;
    read_up_to(read_header(&bytes)?.2, &mut bytes)?;
    Ok(bytes)
}

/// One tensor of floating-point numbers.
pub(super) struct Tensor {
    pub precision: Precision,
    pub shape: Vec<usize>,
    pub bytes: Range<u64>,
}

/// A file whose header agrees with its length. Each tensor can be taken once, so a header cannot
/// multiply the memory that the file needs.
pub struct Tensors<'a> {
    header: Metadata,
    source: &'a Source<'a>,
    data_start: u64,
    left: BTreeSet<String>,
}

impl<'a> Tensors<'a> {
    pub(super) fn parse(source: &'a Source<'a>) -> Result<Self> {
        let (found, scratch) = (source.len(), &mut Vec::new());
        let end = header_end(source.read(0..found.min(SIGNATURE_BYTES), scratch)?)?;
        let (header, end, expected) = read_header(source.read(0..found.min(end as u64), scratch)?)?;
        if found != expected {
            return Err(FileError::Length { expected, found }.into());
        }
        Ok(Self {
            left: header.offset_keys().into_iter().collect(),
            header,
            source,
            data_start: end as u64,
        })
    }

    pub(super) fn metadata(&self, key: &str) -> Option<&str> {
        self.header.metadata().as_ref()?.get(key).map(String::as_str)
    }

    /// The names and shapes of the tensors not yet taken.
    pub(super) fn left(&self) -> impl Iterator<Item = (&str, &[usize])> {
        self.left
            .iter()
            .filter_map(|name| Some((name.as_str(), self.header.info(name)?.shape.as_slice())))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.left.contains(name)
    }

    pub(super) fn take(&mut self, name: &str) -> Result<Tensor> {
        let info = self.header.info(name).filter(|_| self.left.remove(name));
        let info = info.ok_or_else(|| FileError::MissingTensor { name: name.into() })?;
        let precision = match info.dtype {
            Dtype::F64 => Precision::F64,
            Dtype::F32 => Precision::F32,
            Dtype::F16 => Precision::F16,
            Dtype::BF16 => Precision::BF16,
            other => {
                return Err(
                    FileError::TensorType { name: name.into(), found: other.to_string() }.into()
                );
            }
        };
        Ok(Tensor {
            precision,
            shape: info.shape.clone(),
            bytes: self.data_start + info.data_offsets.0 as u64
                ..self.data_start + info.data_offsets.1 as u64,
        })
    }

    fn take_exactly<T: Float>(&mut self, name: &str) -> Result<Tensor> {
        let tensor = self.take(name)?;
        if tensor.precision.size() > size_of::<T>() {
            Err(FileError::Narrowing.into())
        } else {
            Ok(tensor)
        }
    }

    /// The values of a tensor that must have `shape`, and that `T` holds without rounding.
    pub(crate) fn values<T: Float>(&mut self, name: &str, shape: &[usize]) -> Result<Vec<T>> {
        let tensor = self.take_exactly::<T>(name)?;
        if tensor.shape != shape {
            return Err(FileError::TensorShape {
                name: name.into(),
                expected: format!("{shape:?}"),
                found: tensor.shape,
            }
            .into());
        }
        Ok(tensor.precision.decode(self.source.read(tensor.bytes, &mut Vec::new())?))
    }

    /// The layer of `{prefix}weight` and, if it is there, `{prefix}bias`, as PyTorch's `Linear` stores them.
    pub(super) fn linear<T: Float>(
        &mut self,
        prefix: &str,
        activation: AnyActivation,
    ) -> Result<Layer<T>> {
        let (name, bias) = (format!("{prefix}weight"), format!("{prefix}bias"));
        let Tensor { precision, shape, bytes } = self.take_exactly::<T>(&name)?;
        let [outputs, inputs] = shape[..] else {
            return Err(FileError::TensorShape {
                name,
                expected: "[outputs, inputs]".into(),
                found: shape,
            }
            .into());
        };
        let mut layer = Layer::zeros(inputs, outputs, self.has(&bias), activation)?;
        read_weights(&mut layer.tensors_mut()[0], (self.source, bytes.start, precision), true)?;
        layer.tensors()[0].check_finite("the weights")?;
        if self.has(&bias) {
            layer.set_bias(DVector::from_vec(self.values(&bias, &[outputs])?))?;
        }
        Ok(layer)
    }
}
