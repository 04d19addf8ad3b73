//! Dropout as a pure function of a key, the column's position and the row.

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::PanelMut;
use super::vector::{load, starts, store};

/// Which values of a panel to drop.
#[derive(Clone, Copy, Debug)]
pub struct Dropout {
    pub rate: f64,
    pub key: u64,
    /// The position in the batch of the panel's first column.
    pub first_column: usize,
}

/// Derives an unrelated key from `key` and `index`, with the SplitMix64 finaliser.
#[inline(always)]
pub fn derive_key(key: u64, index: u64) -> u64 {
    let x = key.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// MurmurHash3's 32-bit finaliser.
#[inline(always)]
fn scramble(x: u32) -> u32 {
    let x = (x ^ (x >> 16)).wrapping_mul(0x85eb_ca6b);
    let x = (x ^ (x >> 13)).wrapping_mul(0xc2b2_ae35);
    x ^ (x >> 16)
}

/// Zeroes a share of the values and scales the rest to keep their mean. Slopes follow their values.
#[inline(always)]
pub fn drop_out<S: Simd, T: Element>(
    simd: S,
    dropout: Dropout,
    mut values: PanelMut<'_, T>,
    mut slopes: PanelMut<'_, T>,
) {
    let threshold = (dropout.rate * 4_294_967_296.0) as u32;
    let (rows, scale) = (values.rows(), T::of(1.0 / (1.0 - dropout.rate)));
    for column in 0..values.columns() {
        let key = derive_key(dropout.key, (dropout.first_column + column) as u64) as u32;
        let (values, slopes) = (values.padded_column(column), slopes.padded_column(column));
        for at in starts::<S, T>(rows) {
            let mut factors = load(simd, values, at);
            let first = key.wrapping_add((at as u32).wrapping_mul(0x9e37_79b9));
            for (lane, factor) in factors.as_mut_slice().iter_mut().enumerate() {
                let draw = scramble(first.wrapping_add((lane as u32).wrapping_mul(0x9e37_79b9)));
                *factor = if draw < threshold { T::ZERO } else { scale };
            }
            store::<S, T>(load(simd, values, at) * factors, values, at);
            store::<S, T>(load(simd, slopes, at) * factors, slopes, at);
        }
    }
}
