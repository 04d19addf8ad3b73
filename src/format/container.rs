//! The crate's own files: safetensors with a kind, a version and a description in the metadata,
//! and a checksum as the last tensor.

use alloc::{
    collections::BTreeMap,
    format,
    string::{String, ToString},
    vec::Vec,
};

use safetensors::{Dtype, tensor::TensorInfo};
use serde::{Serialize, de::DeserializeOwned};

pub use super::safetensors::Tensors;
use super::safetensors::{MAX_FILE_BYTES, MAX_HEADER_BYTES, PREFIX_BYTES, invalid_header};
use super::source::Source;
use super::tensor::encode;
use crate::error::{FileError, Result, check_size};
use crate::float::Float;
use crate::kernel::view::View;

const FORMAT: &str = "perceptra";
const NEWEST_VERSION: u32 = 3;
pub(super) const CHECKSUM: &str = "checksum";
const CHECKSUM_BYTES: usize = 4;

/// Collects the tensors of a file.
#[derive(Default)]
pub struct Writer {
    tensors: BTreeMap<String, TensorInfo>,
    data: Vec<u8>,
    version: u32,
}

impl Writer {
    /// A file has the lowest version that can hold its contents, so that older releases open it.
    pub(crate) fn require_version(&mut self, version: u32) {
        self.version = self.version.max(version);
    }

    /// Adds a tensor whose values, row by row, are the columns of `values`. Add `f64` tensors
    /// before `f32` ones, to keep all aligned.
    pub(crate) fn tensor<T: Float>(&mut self, name: String, shape: &[usize], values: View<'_, T>) {
        let start = self.data.len();
        encode(values, &mut self.data);
        self.declare(name, T::pick(Dtype::F32, Dtype::F64), shape, start);
    }

    /// Adds a tensor of bytes, row by row. Add these last, to keep the others aligned.
    pub(super) fn integers(
        &mut self,
        name: String,
        shape: &[usize],
        values: impl Iterator<Item = i8>,
    ) {
        let start = self.data.len();
        self.data.extend(values.map(i8::cast_unsigned));
        self.declare(name, Dtype::I8, shape, start);
    }

    /// Names the data from `start` on.
    fn declare(&mut self, name: String, dtype: Dtype, shape: &[usize], start: usize) {
        let data_offsets = (start, self.data.len());
        self.tensors.insert(name, TensorInfo { dtype, shape: shape.into(), data_offsets });
    }

    /// The whole file. The same contents always give the same bytes.
    pub(crate) fn finish(mut self, kind: &str, description: &impl Serialize) -> Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Header<'a> {
            __metadata__: BTreeMap<&'a str, &'a str>,
            #[serde(flatten)]
            tensors: BTreeMap<String, TensorInfo>,
        }
        let data_offsets = (self.data.len(), self.data.len() + CHECKSUM_BYTES);
        self.tensors.insert(
            CHECKSUM.into(),
            TensorInfo { dtype: Dtype::U8, shape: [CHECKSUM_BYTES].into(), data_offsets },
        );
        let (version, description) = (
            self.version.max(1).to_string(),
            serde_json::to_string(description).map_err(invalid_header)?,
        );
        let metadata = [
            ("format", FORMAT),
            ("version", &version),
            ("kind", kind),
            ("description", &description),
        ];
        let mut header =
            serde_json::to_vec(&Header { __metadata__: metadata.into(), tensors: self.tensors })
                .map_err(invalid_header)?;
        header.resize(header.len().next_multiple_of(PREFIX_BYTES), b' ');
        // What could not be loaded again is not saved.
        check_size("bytes in the file's header", header.len() as u64, MAX_HEADER_BYTES)?;
        check_size(
            "bytes in the file",
            (PREFIX_BYTES + header.len() + data_offsets.1) as u64,
            MAX_FILE_BYTES,
        )?;

        let mut bytes = self.data;
        bytes.reserve_exact(PREFIX_BYTES + header.len() + CHECKSUM_BYTES);
        bytes.splice(0..0, (header.len() as u64).to_le_bytes().into_iter().chain(header));
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }
}

pub(super) fn is_own(tensors: &Tensors<'_>) -> bool {
    tensors.metadata("format") == Some(FORMAT)
}

/// Checks a file of this `kind`, and gives its description and tensors to `read`, which must use them all.
pub(crate) fn open<D: DeserializeOwned, V>(
    source: &Source<'_>,
    kind: &'static str,
    read: impl FnOnce(D, &mut Tensors<'_>) -> Result<V>,
) -> Result<V> {
    let mut tensors = Tensors::parse(source)?;
    if !is_own(&tensors) {
        return Err(FileError::Foreign.into());
    }
    check_sum(source)?;
    let field =
        |key| tensors.metadata(key).ok_or_else(|| invalid_header(format!("it has no {key}")));
    if !matches!(field("version")?.parse(), Ok(1..=NEWEST_VERSION)) {
        return Err(
            FileError::Version { found: field("version")?.into(), newest: NEWEST_VERSION }.into()
        );
    }
    if field("kind")? != kind {
        return Err(FileError::Kind { expected: kind, found: field("kind")?.into() }.into());
    }
    let description = serde_json::from_str(field("description")?).map_err(invalid_header)?;
    let value = read(description, &mut tensors)?;
    match tensors.left().find(|(name, _)| *name != CHECKSUM) {
        Some((name, _)) => {
            Err(invalid_header(format!("its description leaves out the tensor {name:?}")))
        }
        None => Ok(value),
    }
}

/// `source` must be longer than a checksum, as anything with a header is.
fn check_sum(source: &Source<'_>) -> Result<()> {
    const RUN: u64 = 1 << 16;
    let (end, mut hasher, scratch) =
        (source.len() - CHECKSUM_BYTES as u64, crc32fast::Hasher::new(), &mut Vec::new());
    for start in (0..end).step_by(RUN as usize) {
        hasher.update(source.read(start..end.min(start + RUN), scratch)?);
    }
    let stored = source
        .read(end..source.len(), scratch)?
        .first_chunk()
        .map_or(0, |&bytes| u32::from_le_bytes(bytes));
    let computed = hasher.finalize();
    if stored == computed { Ok(()) } else { Err(FileError::Checksum { stored, computed }.into()) }
}
