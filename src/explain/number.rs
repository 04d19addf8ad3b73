//! Numbers as a person would write them.

use alloc::{format, string::String};

/// Enough to tell any two `f64` values apart.
const MOST_DIGITS: usize = 17;

/// `value` to `digits` significant digits, without trailing zeros or the sign of a zero.
pub(super) fn rounded(value: f64, digits: usize) -> String {
    let decimals = digits.clamp(1, MOST_DIGITS) - 1;
    // Read back, the rounded text is the shortest for its value. Only the largest values overflow.
    let text = format!("{value:.decimals$e}");
    match text.parse::<f64>() {
        Ok(0.0) => "0".into(),
        Ok(short) if (1e-4..1e7).contains(&short.abs()) => format!("{short}"),
        Ok(short) if short.is_finite() => format!("{short:e}"),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_to_the_shortest_text() {
        let cases = [
            (0.1 + 0.2, "0.3"),
            (-0.0, "0"),
            (99_999.9, "100000"),
            (-1.234_567e-9, "-1.2346e-9"),
            (f64::MAX, "1.7977e308"),
            (f64::NEG_INFINITY, "-inf"),
            (f64::NAN, "NaN"),
        ];
        for (value, text) in cases {
            assert_eq!(rounded(value, 5), text);
        }
    }
}
