//! Scores of predicted values.

use alloc::vec::Vec;

use nalgebra::ComplexField;

use super::outputs::{Outputs, checked};
use crate::data::{Given, Targets, check_values};
use crate::error::{Conflict, Error, Result, check_length, check_shape};
use crate::float::{Float, compiled};
use crate::kernel::view::View;

/// The root of the mean squared error. With several outputs, the mean of each one's.
///
/// Here and in [`mae`] and [`r2`], [missing](crate::WithMissing) targets are left out.
///
/// ```
/// assert_eq!(perceptra::metrics::rmse(&[1.0, 7.0], &[0.0, 0.0])?, 5.0);
/// # Ok::<(), perceptra::Error>(())
/// ```
///
/// # Errors
/// The shapes differ, a value is not finite, the targets are labels, or an output has no known
/// target. A single column of several outputs, such as a `DVector`, is refused too: it is one
/// sample, whose score would be the absolute error. Give such values as a slice.
pub fn rmse<T: Float>(
    outputs: &(impl Outputs<T> + ?Sized),
    targets: &(impl Targets<T> + ?Sized),
) -> Result<f64> {
    let outputs = checked(outputs)?;
    let outputs = outputs.view();
    let score = mean_over_outputs(outputs, targets, rmse_of)?;
    if outputs.columns() == 1 && outputs.rows() > 1 {
        return Err(Conflict::OneSample.into());
    }
    Ok(score)
}

/// The mean absolute error. With several outputs, the mean of each one's.
///
/// ```
/// assert_eq!(perceptra::metrics::mae(&[1.0, 7.0], &[0.0, 0.0])?, 4.0);
/// # Ok::<(), perceptra::Error>(())
/// ```
///
/// # Errors
/// The shapes differ, a value is not finite, the targets are labels, or an output has no known target.
pub fn mae<T: Float>(
    outputs: &(impl Outputs<T> + ?Sized),
    targets: &(impl Targets<T> + ?Sized),
) -> Result<f64> {
    mean_over_outputs(checked(outputs)?.view(), targets, mae_of)
}

/// R², the share of the targets' variance that the outputs explain: 1 if they are exact, 0 if they
/// are the targets' mean, and negative if they are worse. With several outputs, the mean of each one's.
///
/// Constant targets give 1 if the outputs are exact, and otherwise 0.
///
/// ```
/// assert_eq!(perceptra::metrics::r2(&[1.0, 3.0], &[0.0, 4.0])?, 0.75);
/// # Ok::<(), perceptra::Error>(())
/// ```
///
/// # Errors
/// As for [`mae`]. Also, an output has fewer than two known targets.
pub fn r2<T: Float>(
    outputs: &(impl Outputs<T> + ?Sized),
    targets: &(impl Targets<T> + ?Sized),
) -> Result<f64> {
    mean_over_outputs(checked(outputs)?.view(), targets, r2_of)
}

// These are not generic, so a debug build of the caller finds them optimised.
fn rmse_of(pairs: &[Pair]) -> Result<f64> {
    Ok(root_mean_square(residuals(pairs)))
}

fn mae_of(pairs: &[Pair]) -> Result<f64> {
    Ok(mean(residuals(pairs).map(f64::abs)))
}

fn r2_of(pairs: &[Pair]) -> Result<f64> {
    if pairs.len() < 2 {
        return Err(Error::TooFewSamples { what: "R²", needed: 2, found: pairs.len() });
    }
    // Measured from the first target, constant targets have a deviation of exactly zero.
    let offsets = pairs.iter().map(|pair| pair.target - pairs[0].target);
    let centre = mean(offsets.clone());
    let deviation = root_mean_square(offsets.map(|offset| offset - centre));
    let error = root_mean_square(residuals(pairs));
    Ok(if deviation == 0.0 {
        f64::from(error == 0.0)
    } else {
        1.0 - (error / deviation) * (error / deviation)
    })
}

struct Pair {
    output: f64,
    target: f64,
}

type Score = fn(&[Pair]) -> Result<f64>;

/// Scores each output on its known targets, and averages the scores.
fn mean_over_outputs<T: Float>(
    outputs: View<'_, T>,
    targets: &(impl Targets<T> + ?Sized),
    score: Score,
) -> Result<f64> {
    let (rows, samples) = (outputs.rows(), outputs.columns());
    let given = targets.as_targets()?;
    let values = match given {
        Given::Matrix(view) => view,
        Given::Samples(ref columns) => columns.view(),
        Given::Flat(values) => {
            check_length("the targets", rows * samples, values.len())?;
            View::of_slice(values, rows, samples)
        }
        Given::Labels(_) => return Err(Conflict::ScoredLabels.into()),
    };
    check_shape("the target matrix", (rows, samples), (values.rows(), values.columns()))?;
    let has_missing = check_values("target", values, targets.may_be_missing())?;
    compiled!(|outputs: View<'_, T>,
               values: View<'_, T>,
               has_missing: bool,
               score: Score|
     -> Result<f64> { mean_score(outputs, values, has_missing, score) })(
        outputs,
        values,
        has_missing,
        score,
    )
}

fn mean_score<T: Float>(
    outputs: View<'_, T>,
    values: View<'_, T>,
    has_missing: bool,
    score: Score,
) -> Result<f64> {
    let (rows, samples) = (outputs.rows(), outputs.columns());
    let mut known = Vec::with_capacity(samples);
    let scores = (0..rows).map(|row| {
        known.clear();
        known.extend((0..samples).map(|sample| Pair {
            output: outputs.get(row, sample).as_double(),
            target: values.get(row, sample).as_double(),
        }));
        if has_missing {
            known.retain(|pair| !pair.target.is_nan());
        }
        if known.is_empty() {
            return Err(Error::EmptyData { what: "known targets for one of the outputs" });
        }
        score(&known)
    });
    Ok(scores.sum::<Result<f64>>()? / rows as f64)
}

fn residuals(pairs: &[Pair]) -> impl ExactSizeIterator<Item = f64> + Clone {
    pairs.iter().map(|pair| pair.output - pair.target)
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

/// Computed in units of the largest value, so that no square overflows or vanishes.
pub(crate) fn root_mean_square(values: impl ExactSizeIterator<Item = f64> + Clone) -> f64 {
    // `f64::max` would put its test for NaN into the chain from one value to the next.
    let sizes = values.clone().map(f64::abs);
    let largest = sizes.fold(0.0, |largest, size| if size > largest { size } else { largest });
    // A power of two and its inverse scale without rounding.
    let unit = f64::from_bits(largest.clamp(f64::MIN_POSITIVE, f64::MAX).to_bits() >> 52 << 52);
    let scaled = values.map(|value| value * (1.0 / unit));
    unit * ComplexField::sqrt(mean(scaled.map(|value| value * value)))
}
