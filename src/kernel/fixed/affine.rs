//! `W x + b` for one sample. Lanes past the end of a sample or a result may hold anything.

use fearless_simd::prelude::*;

use super::table::Table;
use crate::kernel::element::Element;
use crate::kernel::vector::{Vector, keep_first, lanes, load, splat, store};

/// Sums in flight: two multiply-add units with a latency of four need eight. Without SIMD, a
/// vector takes four of the 32 registers of a Cortex-M4F, which has no latency to hide.
const SUMS: usize = if cfg!(target_arch = "arm") { 4 } else { 8 };

/// How many chains share a sum of `terms` terms, with room for `room`: a power of two.
const fn chains(terms: usize, room: usize) -> usize {
    let wanted = if terms / 2 < room { terms / 2 } else { room };
    if wanted == 0 { 1 } else { 1 << wanted.ilog2() }
}

/// Adding anything to minus zero leaves it as it is, so the compiler drops that addition.
#[inline(always)]
fn empty_sums<S: Simd, T: Element>(simd: S) -> [Vector<S, T>; SUMS] {
    [splat(simd, -T::ZERO); SUMS]
}

/// Adds up `chains` groups of `vectors` sums, in pairs, and leaves the totals in the first group.
#[inline(always)]
fn join<S: Simd, T: Element>(sums: &mut [Vector<S, T>; SUMS], vectors: usize, chains: usize) {
    for round in 1..SUMS.ilog2() + 1 {
        let half = (chains >> round) * vectors;
        for slot in 0..SUMS / 2 {
            if slot < half {
                sums[slot] += sums[slot + half];
            }
        }
    }
}

/// With an array of weights for each input, so that vectors run along the outputs.
#[inline(always)]
pub fn by_columns<S: Simd, T: Element, const I: usize, const O: usize>(
    simd: S,
    weights: &Table<T, O, I>,
    bias: &Table<T, O>,
    x: &Table<T, I>,
    y: &mut Table<T, O>,
) {
    if const { O == 2 && lanes::<S, T>() == 4 && I.is_multiple_of(2) } {
        return in_pairs(simd, weights, bias, x, y);
    }
    let (vectors, height) = (O.div_ceil(lanes::<S, T>()), SUMS * lanes::<S, T>());
    for index in 0..vectors / SUMS {
        strip::<S, T, I, O, false>(simd, weights, bias, x, y, index * height);
    }
    if const { !O.div_ceil(lanes::<S, T>()).is_multiple_of(SUMS) } {
        strip::<S, T, I, O, true>(simd, weights, bias, x, y, vectors / SUMS * height);
    }
}

/// Two outputs fill half of the narrowest vector, so it takes the terms of two inputs at once.
#[inline(always)]
fn in_pairs<S: Simd, T: Element, const I: usize, const O: usize>(
    simd: S,
    weights: &Table<T, O, I>,
    bias: &Table<T, O>,
    x: &Table<T, I>,
    y: &mut Table<T, O>,
) {
    let mut sums = splat(simd, -T::ZERO);
    for pair in 0..I / 2 {
        let inputs = load(simd, x.onward(0), pair / 2 * 4);
        let doubled = if pair % 2 == 0 { inputs.zip_low(inputs) } else { inputs.zip_high(inputs) };
        sums = load(simd, weights.onward(0), 4 * pair).mul_add(doubled, sums);
    }
    store::<S, T>(sums + load(simd, bias.onward(0), 0) + sums.slide::<2>(sums), y.values_mut(), 0);
}

/// [`SUMS`] vectors of outputs from `row` on or, if `REST`, the fewer that such strips leave.
#[inline(always)]
fn strip<S: Simd, T: Element, const I: usize, const O: usize, const REST: bool>(
    simd: S,
    weights: &Table<T, O, I>,
    bias: &Table<T, O>,
    x: &Table<T, I>,
    y: &mut Table<T, O>,
    row: usize,
) {
    let (vectors, chains) = const {
        let vectors = if REST { (O.div_ceil(lanes::<S, T>()) - 1) % SUMS + 1 } else { SUMS };
        (vectors, chains(I, SUMS / vectors))
    };
    let mut sums = empty_sums::<S, T>(simd);
    for v in 0..vectors {
        sums[v] = load(simd, bias.onward(0), row + v * lanes::<S, T>());
    }
    macro_rules! add_terms {
        ($first:expr, $count:expr) => {
            for slot in 0..$count * vectors {
                let (input, at) = ($first + slot / vectors, row + slot % vectors * lanes::<S, T>());
                sums[slot] = load(simd, weights.onward(0), input * O + at)
                    .mul_add(x.arrays[0][input], sums[slot]);
            }
        };
    }
    for step in 0..I / chains {
        add_terms!(step * chains, chains);
    }
    add_terms!(I / chains * chains, I % chains);
    join::<S, T>(&mut sums, vectors, chains);
    for v in 0..vectors {
        store::<S, T>(sums[v], y.values_mut(), row + v * lanes::<S, T>());
    }
}

/// With an array of weights for each output, so that vectors run along the inputs.
#[inline(always)]
pub fn by_rows<S: Simd, T: Element, const I: usize, const O: usize>(
    simd: S,
    weights: &Table<T, I, O>,
    bias: &Table<T, O>,
    x: &Table<T, I>,
    y: &mut Table<T, O>,
) {
    let (width, whole) = (lanes::<S, T>(), I / lanes::<S, T>());
    let chains = const { chains(I / lanes::<S, T>(), SUMS / 2) };
    for output in 0..O {
        let (weights, x, mut sums) =
            (weights.onward(output), x.onward(0), empty_sums::<S, T>(simd));
        macro_rules! add_terms {
            ($first:expr, $count:expr) => {
                for chain in 0..$count {
                    let at = ($first + chain) * width;
                    sums[chain] = load(simd, weights, at).mul_add(load(simd, x, at), sums[chain]);
                }
            };
        }
        for step in 0..whole / chains {
            add_terms!(step * chains, chains);
        }
        add_terms!(whole / chains * chains, whole % chains);
        if whole * width < I {
            let rest = keep_first::<S, T>(load(simd, x, whole * width), I % width);
            sums[0] = load(simd, weights, whole * width).mul_add(rest, sums[0]);
        }
        join::<S, T>(&mut sums, 1, chains);
        y.arrays[0][output] = sums[0].reduce_sum() + bias.arrays[0][output];
    }
}
