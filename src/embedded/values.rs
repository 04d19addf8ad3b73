//! One sample on its way through a generated function.

use fearless_simd::prelude::*;

use crate::activation::{Activation, built_in, built_in::with_built_ins};
use crate::kernel::element::Element;
use crate::kernel::fixed::{affine, table::Table};
use crate::kernel::lanes::Lanes;
use crate::kernel::norm::{Norm, standardise};
use crate::kernel::scale::{inward, outward};
use crate::kernel::softmax::softmax;
use crate::kernel::vector::{lanes, load, store};

/// `N` values on the stack, with a method for each thing that a network can do to them.
#[derive(Clone, Debug)]
pub struct Values<S, T, const N: usize> {
    simd: S,
    table: Table<T, N>,
}

/// A method for each formula, so that a program holds only those that it names.
macro_rules! activations {
    ($($kind:ident $name:ident($($parameter:ident),*),)*) => {$(
        #[doc = concat!("Applies [`", stringify!($kind), "`](crate::activation::", stringify!($kind), ").")]
        #[inline(always)]
        pub fn $name(&mut self $(, $parameter: f64)*) -> &mut Self {
            self.each_vector(#[inline(always)] |z, _| built_in::$name(z $(, $parameter)*)[0])
        }
    )*};
}

impl<S: Simd, T: Element, const N: usize> Values<S, T, N> {
    /// Takes a sample. Subnormal values become zero.
    #[inline(always)]
    pub fn new(simd: S, sample: &[T; N]) -> Self {
        Self { simd, table: Table::flushed(simd, sample) }
    }

    /// The values.
    #[inline(always)]
    pub fn to_array(&self) -> [T; N] {
        self.table.arrays[0]
    }

    /// `W x + b`, where `columns` holds an array of weights for each input.
    #[inline(always)]
    pub fn affine<const M: usize>(
        &self,
        columns: &Table<T, M, N>,
        bias: &Table<T, M>,
    ) -> Values<S, T, M> {
        let mut sums = Values { simd: self.simd, table: Table::zeros() };
        affine::by_columns(self.simd, columns, bias, &self.table, &mut sums.table);
        sums
    }

    /// `W x + b`, where `rows` holds an array of weights for each output. It suits few outputs.
    #[inline(always)]
    pub fn affine_by_rows<const M: usize>(
        &self,
        rows: &Table<T, N, M>,
        bias: &Table<T, M>,
    ) -> Values<S, T, M> {
        let mut sums = Values { simd: self.simd, table: Table::zeros() };
        affine::by_rows(self.simd, rows, bias, &self.table, &mut sums.table);
        sums
    }

    /// Layer normalisation. `norm` holds the gains, then the shifts.
    #[inline(always)]
    pub fn normalise(&mut self, norm: &Table<T, N, 2>, epsilon: f64) -> &mut Self {
        standardise(self.simd, Norm { epsilon, is_centred: true }, self.table.panel(), None);
        self.each_vector(
            #[inline(always)]
            |x, at| x.mul_add(read(x, norm, 0, at), read(x, norm, 1, at)),
        )
    }

    /// `(clip(x) - mean) / deviation`. `scaling` holds the means, then the deviations, and
    /// `limits` the lower limits, then the upper.
    #[inline(always)]
    pub fn scale_inputs(
        &mut self,
        scaling: &Table<T, N, 2>,
        limits: Option<&Table<T, N, 2>>,
    ) -> &mut Self {
        self.each_vector(
            #[inline(always)]
            |x, at| inward(x, read_scaling(x, scaling, limits, at)),
        )
    }

    /// `clip(y * deviation + mean)`, with tables as for [`scale_inputs`](Self::scale_inputs).
    #[inline(always)]
    pub fn scale_outputs(
        &mut self,
        scaling: &Table<T, N, 2>,
        limits: Option<&Table<T, N, 2>>,
    ) -> &mut Self {
        self.each_vector(
            #[inline(always)]
            |y, at| outward(y, read_scaling(y, scaling, limits, at)),
        )
    }

    with_built_ins!(activations);

    /// Turns the values into probabilities that add up to 1.
    #[inline(always)]
    pub fn softmax(&mut self) -> &mut Self {
        softmax(self.simd, false, self.table.panel());
        self
    }

    /// The logarithm of [`softmax`](Self::softmax).
    #[inline(always)]
    pub fn log_softmax(&mut self) -> &mut Self {
        softmax(self.simd, true, self.table.panel());
        self
    }

    /// Applies your own activation, in `f64` as a network does.
    #[inline(always)]
    pub fn activate(&mut self, activation: &impl Activation) -> &mut Self {
        for value in &mut self.table.arrays[0] {
            *value = T::of(activation.value(value.as_double()));
        }
        self
    }

    /// `map` is given each vector and where it starts.
    #[inline(always)]
    fn each_vector(&mut self, map: impl Fn(Lanes<S, T>, usize) -> Lanes<S, T>) -> &mut Self {
        let values = self.table.values_mut();
        for index in 0..N.div_ceil(lanes::<S, T>()) {
            let at = index * lanes::<S, T>();
            store::<S, T>(map(Lanes(load(self.simd, values, at)), at).0, values, at);
        }
        self
    }
}

/// The lanes of one of a table's arrays from `at` on, at the level of `like`.
#[inline(always)]
fn read<S: Simd, T: Element, const N: usize>(
    like: Lanes<S, T>,
    table: &Table<T, N, 2>,
    array: usize,
    at: usize,
) -> Lanes<S, T> {
    Lanes(load(like.0.token(), table.onward(array), at))
}

#[inline(always)]
fn read_scaling<S: Simd, T: Element, const N: usize>(
    like: Lanes<S, T>,
    scaling: &Table<T, N, 2>,
    limits: Option<&Table<T, N, 2>>,
    at: usize,
) -> [Lanes<S, T>; 4] {
    let [low, high] = match limits {
        Some(limits) => [read(like, limits, 0, at), read(like, limits, 1, at)],
        None => [like.like(f64::NEG_INFINITY), like.like(f64::INFINITY)],
    };
    [read(like, scaling, 0, at), read(like, scaling, 1, at), low, high]
}
