//! Checks of the sizes and values that callers pass.

use crate::error::{Error, Result, check_length, check_size};
use crate::float::{Float, compiled};
use crate::kernel::view::View;

/// How far a sample's probabilities may be from adding up to 1. Rounded ones still pass.
pub(crate) const PROBABILITY_SLACK: f64 = 0.02;

/// The most values in a matrix that the crate makes: 16 GiB of `f32`, or what a pointer can span.
const MAX_VALUES: u64 = if usize::BITS >= 64 { 1 << 32 } else { 1 << 27 };

/// The most values in a view that repeats its memory, which no allocation has had to hold.
const MAX_REPEATED: u64 = 1 << 26;

/// The number of values in a new matrix, unless that is past the limit.
#[inline]
pub(crate) fn checked_len(what: &'static str, rows: usize, columns: usize) -> Result<usize> {
    check_size(what, (rows as u64).saturating_mul(columns as u64), MAX_VALUES)?;
    Ok(rows * columns)
}

/// Refuses a view whose strides make a few values pass for a huge matrix.
#[inline]
pub(crate) fn check_view<T: Float>(view: View<'_, T>) -> Result<()> {
    let len = (view.rows() as u64).saturating_mul(view.columns() as u64);
    if len > MAX_REPEATED && len > view.span() as u64 {
        return check_size("values in a view that repeats them", len, MAX_REPEATED);
    }
    Ok(())
}

/// Checks that a matrix has a sample of `width` values in each column.
#[inline]
pub(crate) fn check_sample_shape<T: Float>(samples: View<'_, T>, width: usize) -> Result<()> {
    match (samples.rows(), samples.columns()) {
        (rows, _) if rows == width => check_view(samples),
        (rows, columns) if columns > 1 && columns == width => {
            Err(Error::samples_in_rows((rows, columns)))
        }
        (found, _) => Err(Error::InputWidth { layer: 0, expected: width, found }),
    }
}

/// Views `inputs` as samples of `width` values, and checks that `outputs` holds `results` for each.
#[inline]
pub(crate) fn flat_samples<'a, T: Float>(
    inputs: &'a [T],
    width: usize,
    outputs: &[T],
    results: usize,
) -> Result<View<'a, T>> {
    let samples = if inputs.len() == width { 1 } else { divide("inputs", inputs.len(), width)? };
    check_length("the output slice", samples.saturating_mul(results), outputs.len())?;
    Ok(View::of_slice(inputs, width, samples))
}

/// Refuses a sample whose probabilities do not add up to 1.
pub(crate) fn check_adds_up<T: Float>(
    what: &'static str,
    view: View<'_, T>,
    sample: usize,
) -> Result<()> {
    let value: f64 = view.column(sample).map(T::as_double).sum();
    if (value - 1.0).abs() > PROBABILITY_SLACK {
        return Err(Error::InvalidData { what, sample, expected: "1", value });
    }
    Ok(())
}

/// How many times `divisor` goes into `len`, which it must do evenly.
pub(crate) fn divide(what: &'static str, len: usize, divisor: usize) -> Result<usize> {
    match len.checked_rem(divisor) {
        Some(0) => Ok(len / divisor),
        _ => Err(Error::Indivisible { what, len, divisor }),
    }
}

/// Refuses values that are not finite, except NaN if `may_be_missing`. Returns whether there is one.
pub(crate) fn check_values<T: Float>(
    what: &'static str,
    view: View<'_, T>,
    may_be_missing: bool,
) -> Result<bool> {
    check_view(view)?;
    if view.as_slice().is_some_and(|values| T::kernel().all_finite(values)) {
        return Ok(false);
    }
    compiled!(|what: &'static str, view: View<'_, T>, may_be_missing: bool| -> Result<bool> {
        check_each_value(what, view, may_be_missing)
    })(what, view, may_be_missing)
}

fn check_each_value<T: Float>(
    what: &'static str,
    view: View<'_, T>,
    may_be_missing: bool,
) -> Result<bool> {
    let (kernel, mut has_missing) = (T::kernel(), false);
    for sample in 0..view.columns() {
        if view.contiguous_column(sample).is_some_and(|values| kernel.all_finite(values)) {
            continue;
        }
        for (index, value) in view.column(sample).map(T::as_double).enumerate() {
            if may_be_missing && value.is_nan() {
                has_missing = true;
            } else if !value.is_finite() {
                return Err(Error::NonFiniteData { what, sample, index, value });
            }
        }
    }
    Ok(has_missing)
}

/// Refuses sample weights that are negative, or whose total is zero or not finite.
pub(super) fn check_weights<T: Float>(weights: &[T]) -> Result<()> {
    let mut total = 0.0;
    for (sample, value) in weights.iter().map(|weight| weight.as_double()).enumerate() {
        total += value;
        let expected = if !(0.0..f64::INFINITY).contains(&value) {
            "finite and at least 0"
        } else if total == f64::INFINITY {
            // A mean over an infinite total would be zero, and nothing would be learned.
            "small enough for a finite total"
        } else {
            continue;
        };
        return Err(Error::InvalidData { what: "weight", sample, expected, value });
    }
    if total == 0.0 {
        return Err(Error::EmptyData { what: "samples with a weight above 0" });
    }
    Ok(())
}
