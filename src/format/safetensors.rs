//! The tensors of a safetensors file: a header's length, the JSON header, then the data.

use alloc::{
    collections::BTreeMap,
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

fn matrix_shape(name: &str, shape: Vec<usize>) -> Result<[usize; 2]> {
    shape.try_into().map_err(|found| {
        FileError::TensorShape { name: name.into(), expected: "[outputs, inputs]".into(), found }
            .into()
    })
}

/// One tensor of floating-point numbers.
pub(super) struct Tensor {
    pub precision: Precision,
    pub shape: Vec<usize>,
    pub bytes: Range<u64>,
}

/// A tensor of any type, not yet taken.
pub(super) struct Entry {
    /// Or the name of a type that is not read.
    pub precision: Result<Precision, String>,
    pub shape: Vec<usize>,
    pub bytes: Range<u64>,
}

/// A file whose header agrees with its length. Each tensor can be taken once, so a header cannot
/// multiply the memory that the file needs.
pub struct Tensors<'a> {
    header: Option<Metadata>,
    source: &'a Source<'a>,
    left: BTreeMap<String, Entry>,
}

impl<'a> Tensors<'a> {
    pub(super) fn parse(source: &'a Source<'a>) -> Result<Self> {
        let (found, scratch) = (source.len(), &mut Vec::new());
        let end = header_end(source.read(0..found.min(SIGNATURE_BYTES), scratch)?)?;
        let (header, end, expected) = read_header(source.read(0..found.min(end as u64), scratch)?)?;
        if found != expected {
            return Err(FileError::Length { expected, found }.into());
        }
        let entries = header.tensors().into_iter().map(|(name, info)| {
            let precision = match info.dtype {
                Dtype::F64 => Ok(Precision::F64),
                Dtype::F32 => Ok(Precision::F32),
                Dtype::F16 => Ok(Precision::F16),
                Dtype::BF16 => Ok(Precision::BF16),
                other => Err(other.to_string()),
            };
            let bytes =
                end as u64 + info.data_offsets.0 as u64..end as u64 + info.data_offsets.1 as u64;
            (name, Entry { precision, shape: info.shape.clone(), bytes })
        });
        Ok(Self { left: entries.collect(), header: Some(header), source })
    }

    /// The tensors of another format, once they are laid out in `source` as safetensors has them.
    #[cfg(feature = "archives")]
    pub(super) fn unpacked(entries: BTreeMap<String, Entry>, source: &'a Source<'a>) -> Self {
        Self { header: None, source, left: entries }
    }

    pub(super) fn metadata(&self, key: &str) -> Option<&str> {
        self.header.as_ref()?.metadata().as_ref()?.get(key).map(String::as_str)
    }

    /// The names and shapes of the tensors not yet taken.
    pub(super) fn left(&self) -> impl Iterator<Item = (&str, &[usize])> {
        self.left.iter().map(|(name, entry)| (name.as_str(), entry.shape.as_slice()))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.left.contains_key(name)
    }

    fn take_entry(&mut self, name: &str) -> Result<Entry> {
        Ok(self.left.remove(name).ok_or_else(|| FileError::MissingTensor { name: name.into() })?)
    }

    pub(super) fn take(&mut self, name: &str) -> Result<Tensor> {
        let Entry { precision, shape, bytes } = self.take_entry(name)?;
        let precision =
            precision.map_err(|found| FileError::TensorType { name: name.into(), found })?;
        Ok(Tensor { precision, shape, bytes })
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

    /// The shape and the values of a matrix of 8-bit weights.
    pub(super) fn integers(&mut self, name: &str) -> Result<([usize; 2], Vec<i8>)> {
        let Entry { precision, shape, bytes } = self.take_entry(name)?;
        if precision != Err(Dtype::I8.to_string()) {
            return Err(invalid_header(format!("the tensor {name:?} must have the type I8")));
        }
        let (shape, scratch) = (matrix_shape(name, shape)?, &mut Vec::new());
        Ok((
            shape,
            self.source.read(bytes, scratch)?.iter().map(|byte| byte.cast_signed()).collect(),
        ))
    }

    /// The layer of `{prefix}weight` and, if it is there, `{prefix}bias`, as PyTorch's `Linear` stores them.
    pub(super) fn linear<T: Float>(
        &mut self,
        prefix: &str,
        activation: AnyActivation,
    ) -> Result<Layer<T>> {
        let (name, bias) = (format!("{prefix}weight"), format!("{prefix}bias"));
        let Tensor { precision, shape, bytes } = self.take_exactly::<T>(&name)?;
        let [outputs, inputs] = matrix_shape(&name, shape)?;
        let mut layer = Layer::zeros(inputs, outputs, self.has(&bias), activation)?;
        read_weights(&mut layer.tensors_mut()[0], (self.source, bytes.start, precision), true)?;
        layer.tensors()[0].check_finite("the weights")?;
        if self.has(&bias) {
            layer.set_bias(DVector::from_vec(self.values(&bias, &[outputs])?))?;
        }
        Ok(layer)
    }
}
