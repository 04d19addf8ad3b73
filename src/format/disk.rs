//! Reading files, and replacing them atomically.

use core::{cell::RefCell, ops::Range};
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::vec::Vec;

use crate::error::{Error, Result};

pub(crate) fn failure<'a>(
    action: &'static str,
    path: Option<&'a Path>,
) -> impl Fn(io::Error) -> Error + Copy + 'a {
    move |source| Error::Io { action, path: path.map(Path::to_path_buf), source }
}

/// A regular file, open for reading.
pub struct OpenFile {
    path: PathBuf,
    pub(super) len: u64,
    /// With its position.
    reader: RefCell<(BufReader<File>, u64)>,
}

impl OpenFile {
    pub(super) fn open(path: &Path) -> Result<Self> {
        // Opening a pipe would wait for a writer, so the kind of file is checked first too.
        let opened = fs::metadata(path).and_then(regular).and_then(|_| File::open(path));
        let (metadata, file) = opened
            .and_then(|file| Ok((file.metadata()?, file)))
            .map_err(failure("read", Some(path)))?;
        Ok(Self {
            path: path.into(),
            len: metadata.len(),
            reader: RefCell::new((BufReader::new(file), 0)),
        })
    }

    pub(super) fn read<'s>(&self, range: Range<u64>, scratch: &'s mut Vec<u8>) -> Result<&'s [u8]> {
        let (failed, (reader, position)) =
            (failure("read", Some(&self.path)), &mut *self.reader.borrow_mut());
        let len =
            usize::try_from(range.end - range.start).map_err(io::Error::other).map_err(failed)?;
        if scratch.len() < len {
            scratch.resize(len, 0);
        }
        if range.start != *position {
            reader.seek_relative(range.start as i64 - *position as i64).map_err(failed)?;
        }
        reader.read_exact(&mut scratch[..len]).map_err(failed)?;
        *position = range.end;
        Ok(&scratch[..len])
    }
}

/// Writes `bytes` beside `path` and then renames them, so a failure leaves any old file whole.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    replace_with(path, |file| file.write_all(bytes)).map_err(failure("write", Some(path)))
}

fn replace_with(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    // Through a link, it is the linked file that is replaced.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let old = fs::metadata(&path).ok().map(regular).transpose()?;
    // `create_new` gives the permissions of any new file, where a temporary file's are private.
    let mut new = tempfile::Builder::new()
        .make_in(path.parent().unwrap_or(&path), |path| File::create_new(path))?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    write(new.as_file_mut())?;
    new.as_file().sync_all()?;
    new.persist(path).map(drop).map_err(|failure| failure.error)
}

/// A device may never end, and must not be renamed over.
fn regular(metadata: fs::Metadata) -> io::Result<fs::Metadata> {
    if metadata.is_file() {
        Ok(metadata)
    } else {
        Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_fails_half_way_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model");
        replace(&path, b"old and whole").unwrap();
        let outcome = replace_with(&path, |file| {
            file.write_all(b"new and").and(Err(io::ErrorKind::StorageFull.into()))
        });
        assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::StorageFull);
        assert_eq!(fs::read(&path).unwrap(), b"old and whole");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
