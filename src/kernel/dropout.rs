//! Dropout as a pure function of a key, the column's position and the row.

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::PanelMut;
use super::vector::{splat, starts, store};

/// Which values of a panel to drop. The same draw always drops the same ones.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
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

/// Fills `mask` with zeros for a share of its values, and with what keeps their mean for the rest.
#[inline(always)]
pub fn draw_mask<S: Simd, T: Element>(simd: S, dropout: Draw, mut mask: PanelMut<'_, T>) {
    let threshold = (dropout.rate * 4_294_967_296.0) as u32;
    let (rows, scale) = (mask.rows(), T::of(1.0 / (1.0 - dropout.rate)));
    for column in 0..mask.columns() {
        let key = derive_key(dropout.key, (dropout.first_column + column) as u64) as u32;
        let mask = mask.padded_column(column);
        for at in starts::<S, T>(rows) {
            let mut factors = splat(simd, T::ZERO);
            let first = key.wrapping_add((at as u32).wrapping_mul(0x9e37_79b9));
            for (lane, factor) in factors.as_mut_slice().iter_mut().enumerate() {
                let draw = scramble(first.wrapping_add((lane as u32).wrapping_mul(0x9e37_79b9)));
                *factor = if draw < threshold { T::ZERO } else { scale };
            }
            store::<S, T>(factors, mask, at);
        }
    }
}
