//! Bytes that can be read in any order, from memory or from a file.

use core::{cell::RefCell, ops::Range};
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::vec::Vec;

use crate::error::{Error, Result};
use crate::format::disk;

/// Up to this size, one call that reads everything is quicker than a call for each tensor.
const READ_AT_ONCE: u64 = 1 << 16;

pub enum Source<'a> {
    Memory(Cow<'a, [u8]>),
    /// Weights go from here to their layers in pieces, so the file is never all in memory.
    File {
        path: PathBuf,
        len: u64,
        cursor: RefCell<Cursor>,
    },
}

pub struct Cursor {
    reader: BufReader<File>,
    position: u64,
}

impl Source<'_> {
    pub fn open(path: &Path) -> Result<Self> {
        match disk::read(path, READ_AT_ONCE) {
            Err(Error::TooLarge { size: len, .. }) => {
                let file = File::open(path).map_err(disk::failure("read", Some(path)))?;
                let cursor = RefCell::new(Cursor { reader: BufReader::new(file), position: 0 });
                Ok(Self::File { path: path.into(), len, cursor })
            }
            small => Ok(Self::Memory(small?.into())),
        }
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File { len, .. } => *len,
        }
    }

    /// The bytes in `range`, which must end by [`len`](Self::len). A file's pass through `scratch`.
    pub fn read<'s>(&'s self, range: Range<u64>, scratch: &'s mut Vec<u8>) -> Result<&'s [u8]> {
        match self {
            Self::Memory(bytes) => Ok(&bytes[range.start as usize..range.end as usize]),
            Self::File { path, cursor, .. } => {
                cursor.borrow_mut().read(range, scratch).map_err(disk::failure("read", Some(path)))
            }
        }
    }
}

impl Cursor {
    fn read<'s>(&mut self, range: Range<u64>, scratch: &'s mut Vec<u8>) -> io::Result<&'s [u8]> {
        let len = usize::try_from(range.end - range.start).map_err(io::Error::other)?;
        if scratch.len() < len {
            scratch.resize(len, 0);
        }
        if range.start != self.position {
            self.reader.seek_relative(range.start as i64 - self.position as i64)?;
        }
        self.reader.read_exact(&mut scratch[..len])?;
        self.position = range.end;
        Ok(&scratch[..len])
    }
}
