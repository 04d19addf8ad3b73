//! Element-wise products of pairs of columns.

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::{Panel, PanelMut};
use super::vector::{coarse_product, lanes, load};

/// The operands of [`multiply_pairs`]. Both have as many rows as the result.
#[derive(Clone, Copy, Debug)]
pub struct Pairs<'a, T> {
    pub left: Panel<'a, T>,
    pub right: Panel<'a, T>,
    /// The left and the right column for each column of the result.
    pub listed: &'a [[usize; 2]],
    /// Whether the products are added to what the result holds.
    pub add: bool,
}

#[inline(always)]
pub fn multiply_pairs<S: Simd, T: Element>(simd: S, pairs: &Pairs<'_, T>, mut to: PanelMut<'_, T>) {
    let Pairs { left, right, listed, add } = *pairs;
    assert!(left.rows() == to.rows() && right.rows() == to.rows());
    let width = lanes::<S, T>();
    let len = to.rows().next_multiple_of(width);
    for (column, &[one, other]) in listed.iter().enumerate() {
        let factors = left.padded_column(one).chunks_exact(width);
        let factors = factors.zip(right.padded_column(other).chunks_exact(width));
        for (to, (one, other)) in
            to.padded_column(column)[..len].chunks_exact_mut(width).zip(factors)
        {
            let product = coarse_product::<S, T>(load(simd, one, 0), load(simd, other, 0));
            (if add { product + load(simd, to, 0) } else { product }).store_slice(to);
        }
    }
}
