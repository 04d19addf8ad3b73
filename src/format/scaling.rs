//! A scaling as tensors. The names here are part of the file format.

use alloc::format;

use super::container::{Tensors, Writer};
use crate::error::Result;
use crate::float::Float;
use crate::kernel::view::View;
use crate::network::Scaling;

pub(super) fn write_scaling<T: Float>(
    scaling: Option<&Scaling<T>>,
    prefix: &str,
    writer: &mut Writer,
) {
    let Some(scaling) = scaling else { return };
    let limits =
        scaling.limits().into_iter().flat_map(|(low, high)| [("low", low), ("high", high)]);
    for (name, values) in
        [("mean", scaling.mean()), ("deviation", scaling.deviation())].into_iter().chain(limits)
    {
        writer.tensor(
            format!("{prefix}{name}"),
            &[values.len()],
            View::of_slice(values, values.len(), 1),
        );
    }
}

pub(super) fn read_scaling<T: Float>(
    prefix: &str,
    width: usize,
    allows_zero: bool,
    tensors: &mut Tensors<'_>,
) -> Result<Option<Scaling<T>>> {
    let [has_mean, has_limits] =
        ["mean", "low"].map(|name| tensors.has(&format!("{prefix}{name}")));
    if !has_mean {
        return Ok(None);
    }
    let mut vector = |name| tensors.values::<T>(&format!("{prefix}{name}"), &[width]);
    let new = if allows_zero { Scaling::with_any_deviation } else { Scaling::new };
    let scaling = new(&vector("mean")?, &vector("deviation")?)?;
    Ok(Some(if has_limits {
        scaling.with_limits(&vector("low")?, &vector("high")?)?
    } else {
        scaling
    }))
}
