//! Vectorised elementary functions. The tests hold each to its stated bound, at every level.

use core::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LOG2_E};

use fearless_simd::prelude::*;

use super::element::Element;
use super::vector::{Vector, at_least, at_most, splat};

/// `1 / n!`, for Taylor series.
const INVERSE_FACTORIALS: [f64; 24] = {
    let (mut table, mut factorial, mut n) = ([1.0; 24], 1.0, 1);
    while n < table.len() {
        factorial *= n as f64;
        table[n] = 1.0 / factorial;
        n += 1;
    }
    table
};

/// Sums `coefficient(k) xᵏ` over `terms` terms. Even and odd powers form separate chains, which
/// halves the latency.
#[inline(always)]
fn polynomial<S: Simd, T: Element>(
    x: Vector<S, T>,
    terms: usize,
    coefficient: impl Fn(usize) -> f64,
) -> Vector<S, T> {
    let (simd, square) = (x.token(), x * x);
    let mut chains = [x; 2];
    for parity in 0..2 {
        let count = (terms + 1 - parity) / 2;
        chains[parity] = splat(simd, T::of(coefficient(2 * (count - 1) + parity)));
        for step in 2..count + 1 {
            chains[parity] =
                chains[parity].mul_add(square, T::of(coefficient(2 * (count - step) + parity)));
        }
    }
    chains[1].mul_add(x, chains[0])
}

/// Adding this rounds a number to an integer and leaves that integer in the low bits.
#[inline(always)]
fn rounder<T: Element>() -> T {
    T::of(1.5 * (1_u64 << T::FRACTION_BITS) as f64)
}

/// ln 2 as a short part, whose multiples are exact, and the rest.
#[inline(always)]
fn ln_2_parts<T: Element>() -> [T; 2] {
    T::pick([0.693359375, -2.1219444005469057e-4], [0.6931471803691238, 1.9082149292705877e-10])
        .map(T::of)
}

/// Splits `eˣ` into `2ⁿ (1 + p)` and returns `(factor 2ⁿ, p)`. `factor` is a power of two.
#[inline(always)]
fn exp_parts<S: Simd, T: Element>(x: Vector<S, T>, factor: f64) -> (Vector<S, T>, Vector<S, T>) {
    let shifted = x.mul_add(T::of(LOG2_E), rounder::<T>());
    let (n, [high, low]) = (shifted - rounder::<T>(), ln_2_parts::<T>());
    let r = n.mul_add(-low, n.mul_add(-high, x));
    let series = polynomial::<S, T>(r, T::pick(6, 12), |k| INVERSE_FACTORIALS[k + 2]);
    let power = (shifted.to_bits() << T::FRACTION_BITS) + splat(x.token(), T::of(factor)).to_bits();
    (Vector::<S, T>::from_bits(power), series.mul_add(r * r, r))
}

/// `eˣ`, within 2 ULP. Results below 1e-37 (`f32`) or 1e-307 (`f64`) may be zero.
#[inline(always)]
pub fn exp<S: Simd, T: Element>(x: Vector<S, T>) -> Vector<S, T> {
    let simd = x.token();
    let [lowest, overflowing] = T::pick([-86.0, 89.0], [-707.0, 710.0]).map(T::of);
    let clamped =
        at_most::<S, T>(at_least::<S, T>(x, splat(simd, lowest)), splat(simd, overflowing));
    // Half the power, since the largest results need a 2ⁿ that is itself too large.
    let (half_power, p) = exp_parts::<S, T>(clamped, 0.5);
    let half = p.mul_add(half_power, half_power);
    x.simd_lt(lowest).select(splat(simd, T::ZERO), half + half)
}

/// `1 + eˣ`, within 2 ULP, in fewer operations than [`exp`]. From `eˣ` = 1e37 (`f32`) or 1e307
/// (`f64`) on it is infinite, so that its reciprocal is never subnormal.
#[inline(always)]
pub fn one_plus_exp<S: Simd, T: Element>(x: Vector<S, T>) -> Vector<S, T> {
    let limit = T::of(T::pick(85.0, 706.0));
    let (power, p) = exp_parts::<S, T>(within::<S, T>(x, limit), 1.0);
    x.simd_gt(limit).select(splat(x.token(), T::INFINITY), p.mul_add(power, power + T::ONE))
}

/// Past this magnitude, `e⁻ˣ` vanishes beside 1 in either precision.
pub const SATURATED: f64 = 40.0;

/// `eˣ - 1` for `x` up to [`SATURATED`], within 3 ULP.
#[inline(always)]
pub fn exp_m1<S: Simd, T: Element>(x: Vector<S, T>) -> Vector<S, T> {
    let (power, p) =
        exp_parts::<S, T>(at_least::<S, T>(x, splat(x.token(), T::of(-SATURATED))), 1.0);
    p.mul_add(power, power - T::ONE)
}

// tanh(x) ≈ x P(x²) / Q(x²) to 2.4e-8 on ±9.1: a minimax fit of the relative error, by Lawson's
// reweighted least squares. Lowest power first.
const TANH_P: [f64; 5] = [1.0, 0.1337750098, 0.003491291936, 2.053411987e-5, 1.324290317e-8];
const TANH_Q: [f64; 5] = [1.0, 0.4671082125, 0.02586091988, 0.000327842357, 7.732480642e-7];

/// The hyperbolic tangent, within 6 ULP (`f32`) or 4 ULP (`f64`), and never beyond ±1.
#[inline(always)]
pub fn tanh<S: Simd, T: Element>(x: Vector<S, T>) -> Vector<S, T> {
    let simd = x.token();
    if T::pick(true, false) {
        // Half the latency of the exponential. Past the fit the ratio rises above 1, and is held there.
        let x = within::<S, T>(x, T::of(10.0));
        // The floor keeps the products with the coefficients from being subnormal.
        let square = x.mul_add(x, T::of(1e-20));
        let (mut p, mut q) = (splat(simd, T::of(TANH_P[4])), splat(simd, T::of(TANH_Q[4])));
        for power in [3, 2, 1, 0] {
            (p, q) =
                (p.mul_add(square, T::of(TANH_P[power])), q.mul_add(square, T::of(TANH_Q[power])));
        }
        return within::<S, T>(x * p / q, T::ONE);
    }
    let doubled = at_most::<S, T>((x + x).abs(), splat(simd, T::of(SATURATED)));
    let (power, p) = exp_parts::<S, T>(doubled, 1.0);
    (p.mul_add(power, power - T::ONE) / p.mul_add(power, power + T::ONE)).copysign(x)
}

/// `x` held between `-limit` and `limit`. NaN stays.
#[inline(always)]
pub fn within<S: Simd, T: Element>(x: Vector<S, T>, limit: T) -> Vector<S, T> {
    at_most::<S, T>(at_least::<S, T>(x, splat(x.token(), -limit)), splat(x.token(), limit))
}

/// `2 atanh(s) = ln((1 + s) / (1 - s))`, by `terms` terms of its series.
#[inline(always)]
fn log_ratio<S: Simd, T: Element>(s: Vector<S, T>, terms: usize) -> Vector<S, T> {
    let square = s * s;
    polynomial::<S, T>(square, terms - 1, |k| 2.0 / (2 * k + 3) as f64).mul_add(s * square, s + s)
}

/// The natural logarithm of a positive normal number, within 3 ULP. NaN and infinity give NaN.
#[inline(always)]
pub fn ln<S: Simd, T: Element>(x: Vector<S, T>) -> Vector<S, T> {
    let simd = x.token();
    let (one, root) = (splat(simd, T::ONE).to_bits(), splat(simd, T::of(FRAC_1_SQRT_2)).to_bits());
    // x = 2ⁿ m, with m between 1/√2 and √2.
    let biased = (x.to_bits() + one - root) >> T::FRACTION_BITS;
    let m = Vector::<S, T>::from_bits(x.to_bits() + one - (biased << T::FRACTION_BITS));
    let shifted = splat(simd, rounder::<T>()).to_bits() + biased - (one >> T::FRACTION_BITS);
    let (n, [high, low]) = (Vector::<S, T>::from_bits(shifted) - rounder::<T>(), ln_2_parts::<T>());
    let ln_m = log_ratio::<S, T>((m - T::ONE) / (m + T::ONE), T::pick(5, 11));
    x.mul_add(T::ZERO, n.mul_add(high, n.mul_add(low, ln_m)))
}

/// `ln(1 + x)` for `x` from 0 to 1, within 3 ULP.
#[inline(always)]
pub fn ln_1p<S: Simd, T: Element>(x: Vector<S, T>) -> Vector<S, T> {
    log_ratio::<S, T>(x / (x + T::of(2.0)), T::pick(8, 17))
}

// The normal tail is Q(x) = exp(-x²/2) t P(2t - 1) with t = 4 / (4 + x). P is mpmath's `chebyfit`
// for x up to 14 (10 terms) and up to 39 (23 terms), lowest power first.
#[rustfmt::skip]
const TAIL_SINGLE: [f64; 10] = [
    0.18882128458069306, 0.1519741545705673, 0.09678417102144314, 0.04663067122749698,
    0.015101672182451318, 0.0018823126757746566, -0.0008815459250975092, -0.00039307946986064075,
    5.0315432571011686e-5, 3.0046100275360904e-5,
];
#[rustfmt::skip]
const TAIL_DOUBLE: [f64; 23] = [
    0.18882128260393788, 0.15197416049297294, 0.09678435018555472, 0.04663046448992354,
    0.015099143722674867, 0.0018850472413982648, -0.0008699230905606333, -0.0004077046104725899,
    3.333606350476228e-5, 5.777370457984405e-5, -4.769666329153394e-7, -8.786045289440243e-6,
    1.7875139898040247e-7, 1.479723182940809e-6, -1.56283026011967e-7, -2.549512129533793e-7,
    6.592062144101906e-8, 3.856580134192769e-8, -1.9095205133726126e-8, -3.644648336759115e-9,
    3.4810059983754273e-9, -1.8173863697566723e-11, -2.413356355057126e-10,
];

/// The standard normal distribution function, and `exp(-x²/2)`. Within `8 + x²` ULP.
#[inline(always)]
pub fn normal_cdf<S: Simd, T: Element>(x: Vector<S, T>) -> (Vector<S, T>, Vector<S, T>) {
    let simd = x.token();
    let bell = exp::<S, T>(x * x * T::of(-0.5));
    let t = splat(simd, T::of(4.0)) / (x.abs() + T::of(4.0));
    let table: &[f64] = T::pick(&TAIL_SINGLE[..], &TAIL_DOUBLE[..]);
    let tail =
        polynomial::<S, T>(t.mul_add(T::of(2.0), -T::ONE), table.len(), |k| table[k]) * t * bell;
    (x.simd_lt(T::ZERO).select(tail, splat(simd, T::ONE) - tail), bell)
}

/// The sine and the cosine, each within 2 ULP of 1.
#[inline(always)]
pub fn sin_cos<S: Simd, T: Element>(x: Vector<S, T>) -> (Vector<S, T>, Vector<S, T>) {
    // π in three parts. Multiples of the first two are exact for arguments up to `REDUCIBLE`.
    const REDUCIBLE: f64 = 8192.0;
    let parts = T::pick(
        [3.140625, 9.675025939941406e-4, 1.5099579909783765e-7],
        [3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21],
    );
    let shifted = x.mul_add(T::of(FRAC_1_PI), rounder::<T>());
    let half_turns = shifted - rounder::<T>();
    let mut r = x;
    for part in parts {
        r = half_turns.mul_add(T::of(-part), r);
    }
    let (minus_square, terms) = (-(r * r), T::pick(6, 11));
    let sine = polynomial::<S, T>(minus_square, terms, |k| INVERSE_FACTORIALS[2 * k + 3])
        .mul_add(r * minus_square, r);
    let cosine = polynomial::<S, T>(minus_square, terms, |k| INVERSE_FACTORIALS[2 * k + 2])
        .mul_add(minus_square, T::ONE);
    let sign = shifted.to_bits() << (T::BITS as u32 - 1);
    let mut sine = Vector::<S, T>::from_bits(sine.to_bits() ^ sign);
    let mut cosine = Vector::<S, T>::from_bits(cosine.to_bits() ^ sign);
    if x.abs().simd_gt(T::of(REDUCIBLE)).any_true() {
        for (lane, x) in x.as_slice().iter().map(|x| x.as_double()).enumerate() {
            if x.abs() > REDUCIBLE {
                let (exact_sine, exact_cosine) = num_traits::Float::sin_cos(x);
                (sine[lane], cosine[lane]) = (T::of(exact_sine), T::of(exact_cosine));
            }
        }
    }
    (sine, cosine)
}
