//! A SIMD vector with the arithmetic of a number, so that a formula reads as it does on paper.
//!
//! Any operand may be an `f64`, which then stands in every lane.

use core::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::prelude::*;

use super::element::Element;
use super::level::{Baseline, baseline};
use super::math;
use super::vector::{self, Vector, splat};

/// As many values as fit a register.
#[derive(Clone, Copy)]
pub struct Lanes<S: Simd, T: Element>(pub Vector<S, T>);

/// [`Lanes`], or one `f64` for all of them.
pub trait Operand<S: Simd, T: Element>: Copy {
    fn vector(self, simd: S) -> Vector<S, T>;
}

impl<S: Simd, T: Element> Operand<S, T> for Lanes<S, T> {
    #[inline(always)]
    fn vector(self, _: S) -> Vector<S, T> {
        self.0
    }
}

impl<S: Simd, T: Element> Operand<S, T> for f64 {
    #[inline(always)]
    fn vector(self, simd: S) -> Vector<S, T> {
        splat(simd, T::of(self))
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd, T: Element, O: Operand<S, T>> $operator<O> for Lanes<S, T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: O) -> Self {
                Self(self.0.$method(self.like(other).0))
            }
        }

        impl<S: Simd, T: Element> $operator<Lanes<S, T>> for f64 {
            type Output = Lanes<S, T>;

            #[inline(always)]
            fn $method(self, other: Lanes<S, T>) -> Lanes<S, T> {
                other.like(self).$method(other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd, T: Element> Neg for Lanes<S, T> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

/// Declares methods by what they do to the vectors of their operands.
macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($x:ident $(, $operand:ident)*) = $vector:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self $(, $operand: impl Operand<S, T>)*) -> Self {
            let $x = self.0;
            $(let $operand = self.like($operand).0;)*
            Self($vector)
        }
    )*};
}

impl<S: Simd, T: Element> Lanes<S, T> {
    /// `value` as lanes of the same type as these.
    #[inline(always)]
    pub fn like(self, value: impl Operand<S, T>) -> Self {
        Self(value.vector(self.0.token()))
    }

    methods! {
        /// `self * factor + term`, rounded once where the CPU can.
        mul_add(x, factor, term) = x.mul_add(factor, term);
        /// A product that is zero or far from subnormal, for deltas.
        coarse_mul(x, factor) = vector::coarse_product::<S, T>(x, factor);
        /// With zeros for subnormal values.
        flushed(x) = vector::flush::<S, T>(x);
        abs(x) = x.abs();
        sqrt(x) = x.sqrt();
        recip(x) = x.recip();
        /// NaN stays.
        at_least(x, floor) = vector::at_least::<S, T>(x, floor);
        /// NaN stays.
        at_most(x, ceiling) = vector::at_most::<S, T>(x, ceiling);
        /// `yes` where `self > bound`, and otherwise `no`.
        if_above(x, bound, yes, no) = x.simd_gt(bound).select(yes, no);
        if_below(x, bound, yes, no) = x.simd_lt(bound).select(yes, no);
        if_zero(x, yes, no) = x.simd_eq(T::ZERO).select(yes, no);
        exp(x) = math::exp::<S, T>(x);
        /// `eˣ - 1`, for `x` up to [`SATURATED`].
        exp_m1(x) = math::exp_m1::<S, T>(x);
        /// `ln(1 + x)`, for `x` from 0 to 1.
        ln_1p(x) = math::ln_1p::<S, T>(x);
        sigmoid(x) = math::one_plus_exp::<S, T>(-x).recip();
        tanh(x) = math::tanh::<S, T>(x);
    }

    /// Held between `-limit` and `limit`. NaN stays.
    #[inline(always)]
    pub fn within(self, limit: f64) -> Self {
        self.at_least(-limit).at_most(limit)
    }

    #[inline(always)]
    pub fn sin_cos(self) -> (Self, Self) {
        let (sine, cosine) = math::sin_cos::<S, T>(self.0);
        (Self(sine), Self(cosine))
    }

    /// The standard normal distribution function, and `exp(-x²/2)`.
    #[inline(always)]
    pub fn normal_cdf(self) -> (Self, Self) {
        let (share, bell) = math::normal_cdf::<S, T>(self.0);
        (Self(share), Self(bell))
    }
}

pub use math::SATURATED;

/// One value, so that the plug-in traits need no second copy of a formula.
pub type Single = Lanes<Baseline, f64>;

impl Single {
    pub fn new(value: f64) -> Self {
        Self(splat(baseline(), value))
    }

    pub fn get(self) -> f64 {
        self.0[0]
    }
}
