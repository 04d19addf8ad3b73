//! A line search for the strong Wolfe conditions, by bracketing and cubic interpolation.

use nalgebra::ComplexField;

/// The share of the fall that the first slope promises which a step must deliver.
const DECREASE: f64 = 1e-4;
/// The share of the first slope that may be left after a step.
const CURVATURE: f64 = 0.9;
const MAX_PROBES: usize = 30;

/// The function at some distance along the line.
#[derive(Clone, Copy, Debug)]
struct Probe {
    length: f64,
    value: f64,
    slope: f64,
}

/// Searches a function that gives a value and a slope for each length, starting with `length`.
///
/// Returns a length that meets both conditions or, failing that, the best that meets the first.
/// The function's last call was for that length.
pub(super) fn search(
    (value, slope): (f64, f64),
    mut length: f64,
    mut function: impl FnMut(f64) -> (f64, f64),
) -> Option<f64> {
    let start = Probe { length: 0.0, value, slope };
    // Once there is an `other`, an acceptable length lies between it and `best`.
    let (mut best, mut other) = (start, None::<Probe>);
    for _ in 0..MAX_PROBES {
        let (value, slope) = function(length);
        let probe = Probe { length, value, slope };
        let falls = value <= start.value + DECREASE * length * start.slope && value < best.value;
        if !(falls && value.is_finite() && slope.is_finite()) {
            other = Some(probe);
        } else if slope.abs() <= -CURVATURE * start.slope {
            return Some(length);
        } else {
            if slope * other.map_or(1.0, |other| other.length - best.length) >= 0.0 {
                other = Some(best);
            }
            best = probe;
        }
        length = other.map_or(4.0 * length, |other| interpolate(best, other));
    }
    (best.length > 0.0).then(|| {
        function(best.length);
        best.length
    })
}

/// The minimum of the cubic through two probes, kept away from both so that the bracket shrinks.
fn interpolate(best: Probe, other: Probe) -> f64 {
    let width = other.length - best.length;
    let (near, far) = (best.slope * width, other.slope * width);
    let bend = near + far - 3.0 * (other.value - best.value);
    let root = ComplexField::sqrt(bend * bend - near * far);
    let share = 1.0 - (far + root - bend) / (far - near + 2.0 * root);
    // After an overflow there is no cubic, and a long way to go back.
    let otherwise = if other.value.is_finite() { 0.5 } else { 0.1 };
    best.length + width * if share.is_nan() { otherwise } else { share.clamp(0.1, 0.9) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_conditions_hold_from_any_first_length() {
        let functions: [fn(f64) -> (f64, f64); 3] = [
            |t| (-t / (t * t + 2.0), (t * t - 2.0) / ((t * t + 2.0) * (t * t + 2.0))),
            |t| (libm::exp(t) - 9.0 * t, libm::exp(t) - 9.0),
            |t| (libm::pow(t - 0.3, 4.0), 4.0 * libm::pow(t - 0.3, 3.0)),
        ];
        for function in functions {
            for first in [1e-6, 1e-2, 1.0, 1e2, 1e6] {
                let (start, length) =
                    (function(0.0), search(function(0.0), first, function).unwrap());
                let (value, slope) = function(length);
                assert!(
                    value <= start.0 + 1e-4 * length * start.1 && slope.abs() <= -0.9 * start.1
                );
            }
        }
    }

    #[test]
    fn a_parabola_is_interpolated_exactly() {
        let found = search((9.0, -6.0), 10.0, |t| ((t - 3.0) * (t - 3.0), 2.0 * (t - 3.0)));
        assert!((found.unwrap() - 3.0).abs() < 1e-12);
    }
}
