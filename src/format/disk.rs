//! Reading files, and replacing them atomically.

use core::{cell::RefCell, ops::Range};
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::vec::Vec;

use crate::error::{Error, Result};

/// A temporary file's name is this prefix, random letters and digits, and the suffix.
const TEMPORARY_PREFIX: &str = ".perceptra-";
const TEMPORARY_LETTERS: usize = 8;
const TEMPORARY_SUFFIX: &str = ".tmp";
/// As many links in a row as Linux follows.
const MOST_LINKS: usize = 40;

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
    let path = follow_links(path)?;
    let folder = path.parent().unwrap_or(&path);
    let old = fs::metadata(&path).ok().map(regular).transpose()?;
    // A rename asks for the folder's permission alone, and root is never asked.
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    if old.is_some() {
        File::options().write(true).open(&path)?;
    }
    remove_abandoned(folder);
    let mut new = tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .rand_bytes(TEMPORARY_LETTERS)
        .suffix(TEMPORARY_SUFFIX)
        .make_in(folder, create_locked)?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    write(new.as_file_mut())?;
    new.as_file().sync_all()?;
    new.persist(path).map(drop).map_err(|failure| failure.error)
}

/// The file that `path` leads to, which need not exist.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..=MOST_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path = path.parent().unwrap_or(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::new(io::ErrorKind::InvalidInput, "its links do not end"))
}

/// A temporary file, whose lock marks it as in use for as long as its process lives.
fn create_locked(path: &Path) -> io::Result<File> {
    // `create_new` gives the permissions of any new file, where a temporary file's are private.
    let file = File::create_new(path)?;
    // On a file system without locks, no other save can get one to remove the file either.
    _ = file.lock();
    // Another save may have removed the file before it was locked. This error asks for a new name.
    if path.try_exists()? { Ok(file) } else { Err(io::ErrorKind::AlreadyExists.into()) }
}

/// Removes the temporary files of saves that were killed. A save goes on if this fails.
fn remove_abandoned(folder: &Path) {
    let is_temporary = |name: &str| {
        let random = name.strip_prefix(TEMPORARY_PREFIX);
        random.and_then(|random| random.strip_suffix(TEMPORARY_SUFFIX)).is_some_and(|random| {
            random.len() == TEMPORARY_LETTERS && random.bytes().all(|it| it.is_ascii_alphanumeric())
        })
    };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(is_temporary)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(file) = File::open(entry.path())
            && file.try_lock_shared().is_ok()
        {
            _ = fs::remove_file(entry.path());
        }
    }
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

    #[test]
    fn a_save_leaves_the_temporary_file_of_a_running_one_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model");
        replace_with(&path, |file| {
            replace(&path, b"quick").unwrap();
            file.write_all(b"slow")
        })
        .unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"slow");
    }
}
