//! Bytes that can be read in any order, from memory or from a file.

use alloc::{borrow::Cow, vec::Vec};
use core::ops::Range;

use crate::error::Result;
#[cfg(any(feature = "archives", feature = "onnx"))]
use {super::signature, crate::error::FileFormat};

/// A model's bytes.
pub enum Source<'a> {
    /// All of them at once.
    Memory(Cow<'a, [u8]>),
    /// Weights go from here to their layers in pieces, so the file is never all in memory.
    #[cfg(feature = "std")]
    File(super::disk::OpenFile),
}

impl Source<'_> {
    #[cfg(feature = "std")]
    pub(crate) fn open(path: &std::path::Path) -> Result<Self> {
        // Up to this size, one call that reads everything is quicker than a call for each tensor.
        const READ_AT_ONCE: u64 = 1 << 16;
        let (file, mut bytes) = (super::disk::OpenFile::open(path)?, Vec::new());
        if file.len > READ_AT_ONCE {
            return Ok(Self::File(file));
        }
        file.read(0..file.len, &mut bytes)?;
        Ok(Self::Memory(bytes.into()))
    }

    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            #[cfg(feature = "std")]
            Self::File(file) => file.len,
        }
    }

    #[cfg(any(feature = "archives", feature = "onnx"))]
    pub(crate) fn format(&self) -> Result<Option<FileFormat>> {
        let start = 0..self.len().min(signature::SIGNATURE_BYTES);
        Ok(signature::identify(self.read(start, &mut Vec::new())?))
    }

    /// The bytes in `range`, which must end by [`len`](Self::len). A file's pass through `scratch`.
    #[cfg_attr(not(feature = "std"), allow(unused_variables, clippy::ptr_arg))]
    pub(crate) fn read<'s>(
        &'s self,
        range: Range<u64>,
        scratch: &'s mut Vec<u8>,
    ) -> Result<&'s [u8]> {
        match self {
            Self::Memory(bytes) => Ok(&bytes[range.start as usize..range.end as usize]),
            #[cfg(feature = "std")]
            Self::File(file) => file.read(range, scratch),
        }
    }
}
