//! One sample on its way through a generated function.

use fearless_simd::{Fallback, prelude::*};

use crate::activation::{Activation, built_in, built_in::with_built_ins};
use crate::kernel::element::{Element, padded};
use crate::kernel::fixed::{affine, table::Table};
use crate::kernel::lanes::Lanes;
use crate::kernel::norm::{Norm, standardise};
use crate::kernel::panel::Panel;
use crate::kernel::quantised::{self, PLAIN};
use crate::kernel::reduce::sum_rows;
use crate::kernel::scale::{inward, outward};
use crate::kernel::softmax::softmax;
use crate::kernel::vector::{lanes, load, store};

/// Whether all `values` are whole numbers from 0 up and below `count`, as an embedding needs.
#[inline(always)]
pub fn are_indices<T: Element>(values: &[T], count: usize) -> bool {
    values.iter().all(|value| value.as_index(count).is_some())
}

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
        let mut sums = self.zeros();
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
        let mut sums = self.zeros();
        affine::by_rows(self.simd, rows, bias, &self.table, &mut sums.table);
        sums
    }

    /// The array of `table` for each value, side by side. A value that is no
    /// [index](are_indices) gives NaN.
    #[inline(always)]
    pub fn embed<const M: usize, const WIDTH: usize, const COUNT: usize>(
        &self,
        table: &Table<T, WIDTH, COUNT>,
    ) -> Values<S, T, M> {
        const { assert!(M == N * WIDTH, "the result must hold an array for each value") };
        let mut vectors = self.zeros();
        for (vector, value) in vectors.table.arrays[0].chunks_exact_mut(WIDTH).zip(self.values()) {
            match value.as_index(COUNT) {
                Some(index) => vector.copy_from_slice(&table.arrays[index]),
                None => vector.fill(T::of(f64::NAN)),
            }
        }
        vectors
    }

    /// The `M` values from `START` on.
    #[inline(always)]
    pub fn slice<const START: usize, const M: usize>(&self) -> Values<S, T, M> {
        const { assert!(START + M <= N, "a slice must lie within the values") };
        let mut slice = self.zeros();
        slice.table.arrays[0].copy_from_slice(&self.values()[START..START + M]);
        slice
    }

    /// These values, then those of `other`.
    #[inline(always)]
    pub fn join<const M: usize, const K: usize>(&self, other: &Values<S, T, K>) -> Values<S, T, M> {
        const { assert!(M == N + K, "the result must hold both") };
        let mut both = self.zeros();
        both.table.arrays[0][..N].copy_from_slice(self.values());
        both.table.arrays[0][N..].copy_from_slice(other.values());
        both
    }

    /// `factor` times the sum of the values, `M` times over.
    #[inline(always)]
    pub fn sum<const M: usize>(&self, factor: f64) -> Values<S, T, M> {
        let (terms, mut sums) =
            (Panel::new(self.table.onward(0), N, 1, padded::<T>(N)), self.zeros());
        sum_rows(self.simd, terms, T::of(factor), sums.table.panel());
        sums
    }

    /// `a * self + b * other`.
    #[inline(always)]
    pub fn add(&mut self, other: &Self, [a, b]: [f64; 2]) -> &mut Self {
        self.each_vector(
            #[inline(always)]
            |x, at| x.mul_add(a, read(x, &other.table, 0, at) * b),
        )
    }

    /// Multiplies by `other`, value by value.
    #[inline(always)]
    pub fn multiply(&mut self, other: &Self) -> &mut Self {
        self.each_vector(
            #[inline(always)]
            |x, at| x * read(x, &other.table, 0, at),
        )
    }

    /// Layer normalisation. `norm` holds the gains, then the shifts.
    #[inline(always)]
    pub fn normalise(&mut self, norm: &Table<T, N, 2>, epsilon: f64) -> &mut Self {
        self.normalise_as(Norm { epsilon, is_centred: true }, norm)
    }

    /// RMS normalisation, with a table as for [`normalise`](Self::normalise).
    #[inline(always)]
    pub fn normalise_rms(&mut self, norm: &Table<T, N, 2>, epsilon: f64) -> &mut Self {
        self.normalise_as(Norm { epsilon, is_centred: false }, norm)
    }

    #[inline(always)]
    fn normalise_as(&mut self, kind: Norm, norm: &Table<T, N, 2>) -> &mut Self {
        standardise(self.simd, kind, self.table.panel(), None);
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

    #[inline(always)]
    fn values(&self) -> &[T; N] {
        &self.table.arrays[0]
    }

    #[inline(always)]
    fn zeros<const M: usize>(&self) -> Values<S, T, M> {
        Values { simd: self.simd, table: Table::zeros() }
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

impl<const N: usize> Values<Fallback, f32, N> {
    /// Takes a sample, for arithmetic that gives the same bits on every CPU. Subnormal values become zero.
    #[inline(always)]
    pub fn plain(sample: &[f32; N]) -> Self {
        Self::new(PLAIN, sample)
    }

    /// `W x + b`, with `x` rounded to 8 bits. `rows` holds an array of integers for each output, and
    /// `terms` their scales, then the biases.
    #[inline(always)]
    pub fn affine_quantised<const M: usize>(
        &self,
        rows: &[[i8; N]; M],
        terms: &[[f32; M]; 2],
    ) -> Values<Fallback, f32, M> {
        let mut sums = self.zeros();
        quantised::fixed::affine(rows, terms, &self.table, &mut sums.table.arrays[0]);
        sums
    }
}

/// The lanes of one of a table's arrays from `at` on, at the level of `like`.
#[inline(always)]
fn read<S: Simd, T: Element, const N: usize, const COUNT: usize>(
    like: Lanes<S, T>,
    table: &Table<T, N, COUNT>,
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
