//! A `state_dict` in a zip archive, as `torch.save` and NumPy's `savez` write it.
//!
//! Its tensors are unpacked to the layout of safetensors, so one set of rules reads every format.

mod allowance;
mod nesting;
mod numpy;
mod pickle;
mod pytorch;
mod strided;
mod zip;

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

use self::{allowance::Allowance, strided::Strided, zip::Zip};
use super::safetensors::{Entry, MAX_FILE_BYTES};
use super::source::Source;
use crate::error::{Error, FileError, FileFormat, Result, check_size};

/// Room for tens of thousands of layers, as in a safetensors header.
const MAX_TENSORS: u64 = 1 << 16;
/// NumPy's own limit.
const MAX_AXES: u64 = 64;

/// An archive's tensors, each of them little-endian and row-major.
pub(super) struct Unpacked {
    pub entries: BTreeMap<String, Entry>,
    pub data: Vec<u8>,
    allowance: Allowance,
}

/// `None` if the file has another format.
pub(super) fn unpack(source: &Source<'_>) -> Result<Option<Unpacked>> {
    let read = match source.format()? {
        Some(FileFormat::PyTorch) => pytorch::read,
        Some(FileFormat::NumPy) => numpy::read,
        _ => return Ok(None),
    };
    check_size("bytes in the file", source.len(), MAX_FILE_BYTES)?;
    let allowance = Allowance::for_file("bytes of tensors for a file of this size", source.len());
    let mut unpacked = Unpacked { entries: BTreeMap::new(), data: Vec::new(), allowance };
    read(&mut Zip::open(source.read(0..source.len(), &mut Vec::new())?)?, &mut unpacked)?;
    Ok(Some(unpacked))
}

impl Unpacked {
    /// Adds the tensor that `view` picks from `storage`.
    fn add(&mut self, name: &str, view: &Strided, storage: &[u8]) -> Result<()> {
        let start = self.data.len() as u64;
        // A tensor of another type keeps its name and shape, and is an error only if it is used.
        if let Ok(precision) = view.precision {
            self.allowance.spend(view.len().saturating_mul(precision.size() as u64))?;
            view.gather(storage, precision.size(), &mut self.data)
                .ok_or_else(|| invalid(format!("the tensor {name:?} reaches past its data")))?;
        }
        let (precision, shape) = (view.precision.clone(), view.shape.clone());
        let entry = Entry { precision, shape, bytes: start..self.data.len() as u64 };
        match self.entries.insert(name.into(), entry) {
            Some(_) => Err(invalid(format!("two tensors are called {name:?}"))),
            None => check_size("tensors", self.entries.len() as u64, MAX_TENSORS),
        }
    }
}

fn invalid(reason: impl Into<String>) -> Error {
    FileError::Archive { reason: reason.into() }.into()
}

/// Enough of a name from the file for a message.
fn shortened(name: &str) -> String {
    name.chars().take(100).collect()
}
