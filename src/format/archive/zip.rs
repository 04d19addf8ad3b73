//! The files in a zip archive, checked against their declared sizes and checksums.

use alloc::{borrow::Cow, collections::BTreeMap, format, vec::Vec};

use miniz_oxide::inflate::decompress_to_vec_with_limit;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder, ZipSliceArchive};

use super::{Allowance, invalid};
use crate::error::{Error, FileError, Result};

#[derive(Clone, Copy)]
struct Member {
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    checksum: u32,
}

pub(super) struct Zip<'a> {
    archive: ZipSliceArchive<&'a [u8]>,
    members: BTreeMap<Vec<u8>, Member>,
    /// Every read counts, since members can overlap.
    allowance: Allowance,
}

fn damaged(error: rawzip::Error) -> Error {
    invalid(format!("it is cut off or damaged ({error})"))
}

impl<'a> Zip<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let archive = ZipArchive::from_slice(bytes).map_err(damaged)?;
        let (mut members, mut records) = (BTreeMap::new(), archive.entries());
        while let Some(record) = records.next_entry().map_err(damaged)? {
            let (place, method) = (record.wayfinder(), record.compression_method());
            let member = Member { place, method, checksum: record.crc32() };
            let name = record.file_path().as_bytes().to_vec();
            // The checksums do not cover the names, and a changed one could lose a bias.
            let local = archive.get_entry(place).map_err(damaged)?.local_header();
            if local.file_path().as_bytes() != name || members.insert(name, member).is_some() {
                return Err(invalid("the names of its files are damaged or repeated"));
            }
        }
        if members.len() as u64 != archive.entries_hint() {
            return Err(invalid("its list of files is damaged"));
        }
        let what = "unpacked bytes for a file of this size";
        Ok(Self { archive, members, allowance: Allowance::for_file(what, bytes.len() as u64) })
    }

    /// The size of the whole archive.
    pub fn len(&self) -> u64 {
        self.archive.get_ref().len() as u64
    }

    pub fn names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.members.keys().map(|name| alloc::string::String::from_utf8_lossy(name))
    }

    /// The unpacked size of a member, if it is there.
    pub fn size_of(&self, name: &str) -> Option<u64> {
        Some(self.members.get(name.as_bytes())?.place.uncompressed_size_hint())
    }

    pub fn read(&mut self, name: &str) -> Result<Cow<'a, [u8]>> {
        let member = self.members.get(name.as_bytes());
        let Member { place, method, checksum } =
            *member.ok_or_else(|| invalid(format!("it has no file {name:?}")))?;
        let size = place.uncompressed_size_hint();
        self.allowance.spend(size.max(place.compressed_size_hint()))?;
        let (start, end) = self.archive.get_entry(place).map_err(damaged)?.compressed_data_range();
        let packed = self.archive.get_ref().get(start as usize..end as usize);
        let bytes = match method {
            CompressionMethod::STORE => packed.map(Cow::from),
            CompressionMethod::DEFLATE => packed
                .and_then(|packed| decompress_to_vec_with_limit(packed, size as usize).ok())
                .map(Cow::from),
            _ => return Err(invalid(format!("{name:?} is not compressed with deflate"))),
        };
        let bytes = bytes
            .filter(|bytes| bytes.len() as u64 == size)
            .ok_or_else(|| invalid(format!("{name:?} does not unpack to its {size} bytes")))?;
        let computed = crc32fast::hash(&bytes);
        // PyTorch writes zero when its checksums are turned off.
        if checksum != computed && checksum != 0 {
            return Err(FileError::Checksum { stored: checksum, computed }.into());
        }
        Ok(bytes)
    }
}
