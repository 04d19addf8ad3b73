//! Sums over rows and columns, and arithmetic on whole tensors.

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::{Panel, PanelMut};
use super::vector::{keep_first, lanes, load, load_partial, read, splat, starts, store};

/// `values = keep * values + add * other`, over whole lines.
#[inline(always)]
pub fn blend<S: Simd, T: Element>(simd: S, values: &mut [T], keep: T, other: &[T], add: T) {
    let width = lanes::<S, T>();
    for (values, other) in values.chunks_exact_mut(width).zip(other.chunks_exact(width)) {
        load(simd, other, 0).mul_add(add, load(simd, values, 0) * keep).store_slice(values);
    }
}

/// Moves `values` the share `rate` of the way to `other`, over whole lines. Equal values stay as
/// they are, and the rates 0 and 1 are exact.
#[inline(always)]
pub fn interpolate<S: Simd, T: Element>(simd: S, values: &mut [T], other: &[T], rate: f64) {
    let width = lanes::<S, T>();
    let (from_other, share) = (rate > 0.5, T::of(2.0 * rate.min(1.0 - rate)));
    for (values, other) in values.chunks_exact_mut(width).zip(other.chunks_exact(width)) {
        let (own, other) = (load(simd, values, 0), load(simd, other, 0));
        let (near, far) = if from_other { (other, own) } else { (own, other) };
        // The difference of the halves cannot overflow.
        (far * T::of(0.5) - near * T::of(0.5)).mul_add(share, near).store_slice(values);
    }
}

/// Fills `total` with the sum of `terms`, in order, over whole lines.
#[inline(always)]
pub fn add_up<S: Simd, T: Element>(
    simd: S,
    terms: &mut dyn Iterator<Item = &[T]>,
    total: &mut [T],
) {
    total.copy_from_slice(&terms.next().expect("at least one term")[..total.len()]);
    for term in terms {
        blend(simd, total, T::ONE, term, T::ONE);
    }
}

/// The sum of the squares of `values / unit`, over whole lines.
#[inline(always)]
pub fn sum_of_squares<S: Simd, T: Element>(simd: S, values: &[T], unit: T) -> f64 {
    let mut total = 0.0;
    // Short runs keep the rounding of `f32` sums small, and overlap their latencies.
    for run in values.chunks(16 * T::LINE) {
        let mut sum = splat(simd, T::ZERO);
        for vector in run.chunks_exact(lanes::<S, T>()) {
            let vector = load(simd, vector, 0) * (T::ONE / unit);
            sum = vector.mul_add(vector, sum);
        }
        total += sum.reduce_sum().as_double();
    }
    total
}

/// Whether every value is finite.
#[inline(always)]
pub fn all_finite<S: Simd, T: Element>(simd: S, values: &[T]) -> bool {
    let vectors = values.chunks_exact(lanes::<S, T>());
    let mut finite = load_partial(simd, vectors.remainder()).is_finite();
    for vector in vectors {
        finite &= load(simd, vector, 0).is_finite();
    }
    finite.all_true()
}

/// Adds the columns of `terms`, each times that of `factors` if given, to `totals`, in order. If
/// they are the first terms, the totals start from zero.
#[inline(always)]
pub fn add_columns<S: Simd, T: Element>(
    simd: S,
    terms: &Panel<'_, T>,
    factors: Option<&Panel<'_, T>>,
    is_first: bool,
    totals: &mut [T],
) {
    let (width, terms, factors) = (lanes::<S, T>(), *terms, factors.copied());
    let mut row = 0;
    while row < terms.rows() {
        row += match factors {
            None if row + 3 * width < terms.rows() => {
                add_strip::<S, T, 4>(simd, terms, None, is_first, totals, row)
            }
            _ => add_strip::<S, T, 1>(simd, terms, factors, is_first, totals, row),
        };
    }
}

#[inline(always)]
fn add_strip<S: Simd, T: Element, const V: usize>(
    simd: S,
    terms: Panel<'_, T>,
    factors: Option<Panel<'_, T>>,
    is_first: bool,
    totals: &mut [T],
    row: usize,
) -> usize {
    let width = lanes::<S, T>();
    assert!(row + (V - 1) * width < terms.rows());
    let mut sums = [splat(simd, T::ZERO); V];
    for v in 0..if is_first { 0 } else { V } {
        sums[v] = load(simd, totals, row + v * width);
    }
    for column in 0..terms.columns() {
        for v in 0..V {
            let at = row + v * width;
            // SAFETY: the vector starts within a padded column, as asserted.
            let term = unsafe { read(simd, terms.as_ptr().add(column * terms.stride() + at)) };
            sums[v] = match factors {
                Some(factors) => {
                    term.mul_add(load(simd, factors.padded_column(column), at), sums[v])
                }
                None => sums[v] + term,
            };
        }
    }
    for v in 0..V {
        store::<S, T>(sums[v], totals, row + v * width);
    }
    V * width
}

/// Fills each column of `to` with `factor` times the sum of that column of `from`.
#[inline(always)]
pub fn sum_rows<S: Simd, T: Element>(
    simd: S,
    from: Panel<'_, T>,
    factor: T,
    mut to: PanelMut<'_, T>,
) {
    for column in 0..to.columns() {
        let mut sum = splat(simd, T::ZERO);
        for at in starts::<S, T>(from.rows()) {
            sum += keep_first::<S, T>(load(simd, from.padded_column(column), at), from.rows() - at);
        }
        let (total, rows) = (splat(simd, sum.reduce_sum() * factor), to.rows());
        for at in starts::<S, T>(rows) {
            store::<S, T>(keep_first::<S, T>(total, rows - at), to.padded_column(column), at);
        }
    }
}
