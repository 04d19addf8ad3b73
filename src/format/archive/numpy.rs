//! NumPy's `.npz`: a `.npy` file for each array, which is a short header and then the values.
//!
//! The npyz crate is not used because it allocates whatever length a header claims.

use alloc::{borrow::Cow, format, string::String, vec::Vec};

use super::{MAX_AXES, Strided, Unpacked, Zip, invalid, shortened};
use crate::error::{FileError, Result};
use crate::format::tensor::Precision;

const OBJECTS: &str = "|O";

pub(super) fn read(zip: &mut Zip<'_>, unpacked: &mut Unpacked) -> Result<()> {
    for file in zip.names().map(Cow::into_owned).collect::<Vec<_>>() {
        let bytes = zip.read(&file)?;
        let (view, values) =
            parse(&bytes).ok_or_else(|| invalid(format!("{file:?} is not a NumPy array")))?;
        let name = file.strip_suffix(".npy").unwrap_or(&file);
        if view.precision.as_ref().is_err_and(|found| found == OBJECTS) {
            return Err(FileError::PickledArray { name: name.into() }.into());
        }
        unpacked.add(name, &view, values)?;
    }
    Ok(())
}

/// A header reads `{'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }`.
fn parse(bytes: &[u8]) -> Option<(Strided, &[u8])> {
    let (len, rest) = match *bytes.strip_prefix(b"\x93NUMPY")? {
        [1, 0, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [2 | 3, 0, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return None,
    };
    let (header, values) = rest.split_at_checked(len as usize)?;
    let header = String::from_utf8_lossy(header);
    let field = |key| Some(header.rsplit_once(key)?.1.trim_start().strip_prefix(':')?.trim_start());

    // The type of a record is a list.
    let dtype = match field("'descr'")?.strip_prefix('\'') {
        Some(quoted) => quoted.split_once('\'')?.0,
        None => "record",
    };
    let precision = match dtype.strip_prefix(['<', '>']) {
        Some("f8") => Ok(Precision::F64),
        Some("f4") => Ok(Precision::F32),
        Some("f2") => Ok(Precision::F16),
        _ => Err(shortened(dtype)),
    };
    let axes = field("'shape'")?.strip_prefix('(')?.split_once(')')?.0.trim().split_terminator(',');
    // Python 2 wrote an `L` after a long integer.
    let axes = axes.map(|axis| axis.trim().trim_end_matches('L').parse().ok());
    let shape: Vec<usize> = axes.take(MAX_AXES as usize + 1).collect::<Option<_>>()?;
    if shape.len() as u64 > MAX_AXES {
        return None;
    }
    let product = |axes: &[usize]| axes.iter().fold(1, |len, &axis| axis.saturating_mul(len));
    let strides = match field("'fortran_order'")?.split([',', '}', ' ']).next()? {
        "True" => (0..shape.len()).map(|axis| product(&shape[..axis])).collect(),
        "False" => (0..shape.len()).map(|axis| product(&shape[axis + 1..])).collect(),
        _ => return None,
    };
    let big_endian = dtype.starts_with('>');
    Some((Strided { precision, big_endian, offset: 0, shape, strides }, values))
}
