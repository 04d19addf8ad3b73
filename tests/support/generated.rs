//! The assertion of the programs that `devices.rs` writes.

use super::counting::usage_of;

pub fn check<T: Copy + Into<f64>, R: Into<Option<[T; M]>>, const N: usize, const M: usize>(
    function: fn(&[T; N]) -> R,
    input: &[T; N],
    expected: [T; M],
    tolerance: f64,
    label: &str,
) {
    let mut found = None;
    assert_eq!(usage_of(|| found = function(input).into()).calls, 0, "{label}");
    let [found, expected] = [found.unwrap(), expected].map(|outputs| outputs.map(T::into));
    let close = found.iter().zip(expected).all(|(a, b)| {
        if b.is_nan() { a.is_nan() } else { (a - b).abs() <= tolerance * b.abs().max(1.0) }
    });
    assert!(close, "{label}\nfound {found:?}, expected {expected:?}");
}
