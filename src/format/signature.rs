//! Tells a file's format from its first bytes, so that a refusal can name it.

use crate::error::FileFormat;

/// Enough for any signature, and for the name of a zip archive's first file.
pub(super) const SIGNATURE_BYTES: u64 = 512;

pub(super) fn identify(start: &[u8]) -> Option<FileFormat> {
    Some(match start {
        // A header's length can begin like any signature, so this comes first.
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => FileFormat::Safetensors,
        [0x89, b'H', b'D', b'F', ..] => FileFormat::Hdf5,
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => FileFormat::NumPyArray,
        [b'P', b'K', 3, 4, ..] => identify_archive(start).unwrap_or(FileFormat::Zip),
        // Before version 1.6, `torch.save` began by pickling a number of its own.
        [0x80, 2, 0x8a, 0x0a, 0x6c, 0xfc, ..] => FileFormat::OldPyTorch,
        [0x80, 2..=5, ..] => FileFormat::Pickle,
        [_, _, _, _, b'T', b'F', b'L', b'3', ..] => FileFormat::TensorFlowLite,
        // The field `ir_version`, and the key of a field that can follow it. TensorFlow's graphs
        // start alike, with version 1.
        [0x08, 3..=0x7f, 0x12 | 0x1a | 0x22 | 0x28 | 0x32 | 0x3a | 0x42, ..] => FileFormat::Onnx,
        _ if start.starts_with(b"version https://git-lfs") => FileFormat::GitLfsPointer,
        _ => return None,
    })
}

/// Goes by the name of the first file, which a zip archive has at byte 30, and its length at 26.
fn identify_archive(start: &[u8]) -> Option<FileFormat> {
    let len = u16::from_le_bytes(*start.get(26..)?.first_chunk()?);
    match core::str::from_utf8(start.get(30..30 + usize::from(len))?).ok()? {
        "metadata.json" | "config.json" | "model.weights.h5" => Some(FileFormat::Keras),
        name if name.ends_with(".npy") => Some(FileFormat::NumPy),
        name if name.ends_with("/data.pkl") || name.contains("/data/") => Some(FileFormat::PyTorch),
        _ => None,
    }
}
