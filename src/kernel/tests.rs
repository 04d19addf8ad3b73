//! Holds the vector functions to their stated bounds, and the products to a triple loop, at every
//! SIMD level of this machine.

use std::{vec, vec::Vec};

use fearless_simd::prelude::*;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::buffer::Buffer;
use super::dispatch::Compiled;
use super::element::{Element, stride_for};
use super::lanes::Lanes;
use super::level::{Level, at_each_level, at_level};
use super::math;
use super::product::{Finish, Product, Start};
use super::vector::splat;
use crate::activation::Function;

#[derive(Clone, Copy, Debug)]
enum Subject {
    ExpM1,
    Ln,
    Ln1p,
    Cosine,
    Activation(Function),
}

fn compute<T: Element>(level: Level, subject: Subject, x: T) -> T {
    #[inline(always)]
    fn with<S: Simd, T: Element>(simd: S, subject: Subject, x: T) -> T {
        let x = splat(simd, x);
        (match subject {
            Subject::ExpM1 => math::exp_m1::<S, T>(x),
            Subject::Ln => math::ln::<S, T>(x),
            Subject::Ln1p => math::ln_1p::<S, T>(x),
            Subject::Cosine => math::sin_cos::<S, T>(x).1,
            Subject::Activation(function) => function.evaluate::<S, T>(Lanes(x))[0].0,
        })[0]
    }
    at_level!(level, |simd| with(simd, subject, x))
}

/// A function, its value by the standard library, its range and its bound in ULP.
type Case = (Subject, fn(f64) -> f64, [f64; 2], fn(f64) -> f64);

fn cases<T: Element>() -> Vec<Case> {
    use {Function::*, Subject::*};
    fn softplus(x: f64) -> f64 {
        x.max(0.0) + (-x.abs()).exp().ln_1p()
    }
    fn elu(x: f64, alpha: f64) -> f64 {
        if x > 0.0 { x } else { alpha * x.exp_m1() }
    }
    fn gelu_tanh(x: f64) -> f64 {
        x / (1.0 + (-(8.0 / core::f64::consts::PI).sqrt() * (x + 0.044715 * x * x * x)).exp())
    }
    vec![
        (Activation(Exp), f64::exp, T::pick([-85.0, 88.7], [-706.0, 709.7]), |_| 2.0),
        (ExpM1, f64::exp_m1, [-100.0, 40.0], |_| 3.0),
        (Ln, f64::ln, [1e-30, 1e30], |_| 3.0),
        (Ln, f64::ln, [0.25, 4.0], |_| 3.0),
        (Ln1p, f64::ln_1p, [0.0, 1.0], |_| 3.0),
        (Activation(Tanh), f64::tanh, [-12.0, 12.0], |_| 6.0),
        (Activation(Sigmoid), |x| 1.0 / (1.0 + (-x).exp()), [-80.0, 80.0], |_| 4.0),
        (Activation(Softplus), softplus, [-80.0, 800.0], |_| 5.0),
        (Activation(Elu { alpha: 0.75 }), |x| elu(x, 0.75), [-100.0, 100.0], |_| 4.0),
        (
            Activation(Selu),
            |x| 1.0507009873554805 * elu(x, 1.6732632423543772),
            [-100.0, 100.0],
            |_| 4.0,
        ),
        (
            Activation(Gelu),
            |x| x * libm::erfc(-x / 2_f64.sqrt()) / 2.0,
            T::pick([-12.0, 50.0], [-36.0, 50.0]),
            |x| 8.0 + 2.0 * x * x,
        ),
        (Activation(GeluTanh), gelu_tanh, [-9.0, 50.0], |x| 8.0 + x.abs().powi(3)),
        (Activation(Silu), |x| x / (1.0 + (-x).exp()), [-80.0, 80.0], |_| 5.0),
        (Activation(Mish), |x| x * softplus(x).tanh(), [-80.0, 80.0], |_| 8.0),
        (Activation(Sine { frequency: 1.0 }), f64::sin, [-20000.0, 20000.0], |_| 2.0),
        (Activation(Softsign), |x| x / (1.0 + x.abs()), [-1e6, 1e6], |_| 2.0),
        (Activation(HardSwish), |x| x * (x + 3.0).clamp(0.0, 6.0) / 6.0, [-2.9, 8.0], |_| 4.0),
        (Cosine, f64::cos, [-20000.0, 20000.0], |_| 2.0),
    ]
}

fn holds_bounds<T: Element>() {
    let mut rng = StdRng::seed_from_u64(0);
    for (level, (subject, exact, [low, high], bound)) in
        Level::available().flat_map(|level| cases::<T>().into_iter().map(move |case| (level, case)))
    {
        for draw in 0..20_000 {
            // Half the draws crowd towards zero, where relative errors are hardest to keep.
            let shrink = if draw % 2 == 0 { 1.0 } else { 10_f64.powf(rng.random_range(-9.0..0.0)) };
            let x = T::of((rng.random_range(low..high) * shrink).clamp(low, high)).as_double();
            let (found, expected) = (compute(level, subject, T::of(x)).as_double(), exact(x));
            let periodic =
                matches!(subject, Subject::Cosine | Subject::Activation(Function::Sine { .. }));
            let ulp =
                if periodic { 1.0 } else { expected.abs().log2().floor().exp2() } * T::PRECISION;
            // In `f64` the reference has an error of its own.
            let allowed = bound(x) + T::pick(0.0, 1.0);
            assert!(
                (found - expected).abs() <= allowed * ulp,
                "{subject:?}({x:e}) at {level:?} is {} ULP off",
                (found - expected) / ulp
            );
        }
        assert!(
            compute(level, subject, T::of(f64::NAN)).as_double().is_nan(),
            "{subject:?} at {level:?} swallows NaN"
        );
    }
}

#[test]
fn functions_hold_their_bounds() {
    holds_bounds::<f32>();
    holds_bounds::<f64>();
}

#[test]
fn functions_have_their_limits_at_infinity() {
    use {Function::*, Subject::*};
    const INFINITY: f64 = f64::INFINITY;
    let rectifiers = [Relu, Softplus, Gelu, GeluTanh, Silu, Mish, HardSwish]
        .map(|function| (Activation(function), [0.0, INFINITY]));
    let others = [
        (Activation(Softsign), [-1.0, 1.0]),
        (Activation(Exp), [0.0, INFINITY]),
        (Activation(Tanh), [-1.0, 1.0]),
        (Activation(Sigmoid), [0.0, 1.0]),
        (Activation(Elu { alpha: 2.0 }), [-2.0, INFINITY]),
    ];
    for level in Level::available() {
        for (subject, limits) in rectifiers.into_iter().chain(others) {
            assert_eq!(
                [-INFINITY, INFINITY].map(|x| compute(level, subject, x)),
                limits,
                "{subject:?}"
            );
            assert_eq!(
                [-INFINITY, INFINITY].map(|x| f64::from(compute(level, subject, x as f32))),
                limits,
                "{subject:?}"
            );
        }
    }
}

/// Small integers, so that every sum is exact and any difference is a fault.
fn integers<T: Element>(rows: usize, columns: usize, density: f64, rng: &mut StdRng) -> Buffer<T> {
    let mut buffer = Buffer::zeros(stride_for::<T>(rows) * columns);
    for column in 0..columns {
        let draw = || {
            if rng.random_bool(density) {
                T::of(f64::from(rng.random_range(-4..=4)))
            } else {
                T::ZERO
            }
        };
        buffer.panel_mut(rows, columns).column(column).fill_with(draw);
    }
    buffer
}

fn products_are_exact<T: Compiled>() {
    const SIZES: [usize; 22] =
        [1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 15, 16, 17, 33, 63, 64, 65, 127, 129, 177, 256, 270];
    let mut rng = StdRng::seed_from_u64(1);
    at_each_level(|_| {
        let kernel = T::kernel();
        let mut draw = || {
            let shape = [(); 3].map(|()| SIZES[rng.random_range(0..SIZES.len())]);
            (shape, [0.0, 0.05, 0.5, 1.0][rng.random_range(0..4)], rng.random_bool(0.5))
        };
        let drawn: Vec<_> = (0..400).map(|_| draw()).collect();
        // Every height of strip, alone and in groups of columns, and terms in several rounds.
        let heights = (1..=34 * T::LINE).step_by(T::LINE / 4).flat_map(|rows| {
            [(1, false), (7, false), (7, true)]
                .map(|(columns, flip)| ([rows, 70, columns], 0.15, flip))
        });
        let deep = [false, true].map(|flip| ([70, 1100, 13], 1.0, flip));
        for ([rows, depth, columns], density, transpose_b) in
            drawn.into_iter().chain(heights).chain(deep)
        {
            let (a, bias) =
                (integers::<T>(rows, depth, 1.0, &mut rng), integers::<T>(rows, 1, 1.0, &mut rng));
            let b = integers::<T>(depth, columns, density, &mut rng);
            let (a, b) = (a.panel(rows, depth), b.panel(depth, columns));
            let [mut a_flipped, mut b_flipped, mut product, mut dots] =
                [(depth, rows), (columns, depth), (rows, columns), (rows, columns)]
                    .map(|(rows, columns)| integers::<T>(rows, columns, 1.0, &mut rng));
            kernel.transpose(a, a_flipped.panel_mut(depth, rows));
            kernel.transpose(b, b_flipped.panel_mut(columns, depth));

            let given = if transpose_b { b_flipped.panel(columns, depth) } else { b };
            let operands = Product {
                a,
                b: given,
                transpose_b,
                start: Start::Bias(&bias),
                finish: Finish::Relu,
            };
            kernel.multiply(&operands, &mut product.panel_mut(rows, columns));
            kernel.dot(a_flipped.panel(depth, rows), b, Some(&bias), dots.panel_mut(rows, columns));
            for (row, column) in
                (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column)))
            {
                let sum = (0..depth).fold(bias[row], |sum, term| {
                    sum + a.column(term)[row] * b.column(column)[term]
                });
                let found = [&product, &dots]
                    .map(|result| result.panel(rows, columns).column(column)[row].as_double());
                assert_eq!(
                    found,
                    [sum.as_double().max(0.0), sum.as_double()],
                    "{kernel:?}: {rows} x {depth} x {columns}, density {density}, transposed {transpose_b}"
                );
            }
        }
    });
}

#[test]
fn products_agree_with_a_triple_loop() {
    products_are_exact::<f32>();
    products_are_exact::<f64>();
}
