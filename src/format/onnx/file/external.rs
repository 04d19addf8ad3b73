//! Tensors whose values are in other files, which must be inside the model's folder.

use core::{cell::RefCell, ops::Range};
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::{fs, rc::Rc};

use super::{Source, proto::TensorProto};
use crate::error::{Error, FileFormat, OnnxError, Result};
use crate::format::disk;

pub struct Folder<'a> {
    model: Option<&'a Path>,
    opened: RefCell<BTreeMap<PathBuf, Rc<Source<'static>>>>,
}

impl<'a> Folder<'a> {
    pub fn of(model: Option<&'a Path>) -> Self {
        Self { model, opened: RefCell::default() }
    }

    pub fn bytes(&self) -> u64 {
        self.opened.borrow().values().map(|source| source.len()).fold(0, u64::saturating_add)
    }

    /// The file that `tensor` names, and the place of its `len` bytes there.
    pub fn find(
        &self,
        tensor: &TensorProto,
        len: u64,
    ) -> Result<(Rc<Source<'static>>, Range<u64>)> {
        let entry = |key: &str| {
            tensor.external_data.iter().rfind(|entry| entry.key == key).map(|entry| &*entry.value)
        };
        let location = entry("location").unwrap_or_default();
        let refuse = |problem| -> Error {
            let (tensor, location) = (tensor.name.clone(), location.into());
            OnnxError::ExternalData { tensor, location, problem }.into()
        };
        let model = self.model.ok_or_else(|| refuse("needs the model to be loaded by its path"))?;
        let path = beside(model, Path::new(location))?
            .ok_or_else(|| refuse("is not inside the model's folder"))?;
        let mut opened = self.opened.borrow_mut();
        let source = match opened.get(&path) {
            Some(source) => source.clone(),
            None => Rc::new(Source::open(&path)?),
        };
        opened.insert(path, source.clone());
        if source.format()? == Some(FileFormat::GitLfsPointer) {
            return Err(refuse("is a Git LFS pointer: fetch the file with `git lfs pull`"));
        }

        let number = |key, default| entry(key).map_or(Some(default), |text| text.parse().ok());
        let offset = number("offset", 0).filter(|_| number("length", len) == Some(len));
        match offset.and_then(|start| Some(start..start.checked_add(len)?)) {
            Some(range) if range.end <= source.len() => Ok((source, range)),
            _ => Err(refuse("does not hold the tensor at the stated offset and length")),
        }
    }
}

/// The real path of `location`, unless it leaves the model's folder by its spelling or by a link.
fn beside(model: &Path, location: &Path) -> Result<Option<PathBuf>> {
    if !location.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Ok(None);
    }
    let real = |path: &Path| fs::canonicalize(path).map_err(disk::failure("read", Some(path)));
    let folder = model.with_file_name(".");
    let data = real(&folder.join(location))?;
    // A cache, such as Hugging Face's, keeps all files in one folder and hands out links to them.
    let allowed = data.starts_with(real(&folder)?) || data.parent() == real(model)?.parent();
    Ok(allowed.then_some(data))
}
