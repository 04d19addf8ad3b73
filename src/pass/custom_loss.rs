//! Scoring a block with a user's own loss.

use alloc::vec::Vec;

use crate::float::Float;
use crate::kernel::loss::Scoring;
use crate::loss::Loss;

/// Does what the kernel does for a built-in loss, one sample at a time, through `doubles`.
pub(super) fn score<T: Float>(
    loss: &dyn Loss,
    mut scoring: Scoring<'_, T>,
    doubles: &mut Vec<f64>,
) {
    let rows = scoring.outputs.rows();
    doubles.resize(2 * rows + scoring.targets.rows(), 0.0);
    let (outputs, rest) = doubles.split_at_mut(rows);
    let (gradient, targets) = rest.split_at_mut(rows);
    for (column, weighted) in scoring.losses.iter_mut().enumerate() {
        let (given, deltas) = (scoring.targets.column(column), scoring.gradients.column(column));
        let weight = weighted.as_double();
        if weight == 0.0 {
            deltas.fill(T::ZERO);
            continue;
        }
        let is_missing =
            |row: usize| given.get(row).is_some_and(|target| target.as_double().is_nan());
        outputs
            .iter_mut()
            .zip(scoring.outputs.column(column))
            .for_each(|(double, output)| *double = output.as_double());
        for (row, target) in targets.iter_mut().enumerate() {
            *target = if is_missing(row) { outputs[row] } else { given[row].as_double() };
        }
        gradient.fill(0.0);
        loss.gradient(outputs, targets, gradient);
        *weighted = T::of(weight * loss.value(outputs, targets));
        for (row, delta) in deltas.iter_mut().enumerate() {
            let value = weight * gradient[row];
            *delta = if is_missing(row) || value.abs() < T::TINY.as_double() {
                T::ZERO
            } else {
                T::of(value)
            };
        }
    }
}
