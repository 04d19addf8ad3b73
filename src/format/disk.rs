//! Reading whole files, and replacing them atomically.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::vec::Vec;

use crate::error::{Error, Result};

pub(crate) fn failure<'a>(
    action: &'static str,
    path: Option<&'a Path>,
) -> impl Fn(io::Error) -> Error + Copy + 'a {
    move |source| Error::Io { action, path: path.map(Path::to_path_buf), source }
}

/// Reads a regular file of at most `limit` bytes.
pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let failed = failure("read", Some(path));
    let size = fs::metadata(path).and_then(regular).map_err(failed)?.len();
    if size > limit {
        return Err(Error::TooLarge { what: "bytes in the file", size, limit });
    }
    let mut bytes = Vec::new();
    bytes
        .try_reserve_exact(usize::try_from(size).unwrap_or(usize::MAX))
        .map_err(|error| failed(error.into()))?;
    File::open(path).and_then(|file| file.take(size).read_to_end(&mut bytes)).map_err(failed)?;
    Ok(bytes)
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
