//! One sample on its way through a generated function.

use fearless_simd::Simd;

use crate::activation::Activation;
use crate::kernel::element::Element;
use crate::kernel::fixed::{affine, table::Table};
use crate::kernel::norm::{Norm, normalise};
use crate::kernel::transfer::{Scale, scale_inward};
use crate::kernel::vector::{Vector, lanes, load, store};
use crate::kernel::{function, softmax::softmax};

/// `N` values on the stack, with a method for each thing that a network can do to them.
#[derive(Clone, Debug)]
pub struct Values<S, T, const N: usize> {
    simd: S,
    table: Table<T, N>,
}

/// A method for each formula, so that a program holds only those that it names.
macro_rules! activations {
    ($($name:ident($($parameter:ident),*) $kind:ident,)*) => {$(
        #[doc = concat!("Applies [`", stringify!($kind), "`](crate::activation::", stringify!($kind), ").")]
        #[inline(always)]
        pub fn $name(&mut self $(, $parameter: f64)*) -> &mut Self {
            self.each_vector(#[inline(always)] |z, _| function::$name::<S, T>(z $(, $parameter)*).0)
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
        let norm = Norm { gain: norm.onward(0), shift: norm.onward(1), epsilon };
        normalise(self.simd, norm, self.table.panel(), None);
        self
    }

    /// `(clip(x) - mean) / deviation`. `scaling` holds the means, then the deviations, and
    /// `limits` the lower limits, then the upper.
    #[inline(always)]
    pub fn scale_inputs(
        &mut self,
        scaling: &Table<T, N, 2>,
        limits: Option<&Table<T, N, 2>>,
    ) -> &mut Self {
        scale_inward(self.simd, &scale(scaling, limits), self.table.values_mut(), N);
        self
    }

    /// `clip(y * deviation + mean)`, with tables as for [`scale_inputs`](Self::scale_inputs).
    #[inline(always)]
    pub fn scale_outputs(
        &mut self,
        scaling: &Table<T, N, 2>,
        limits: Option<&Table<T, N, 2>>,
    ) -> &mut Self {
        let (simd, scale) = (self.simd, scale(scaling, limits));
        self.each_vector(
            #[inline(always)]
            |inner, at| scale.outward(simd, inner, at),
        )
    }

    activations! {
        relu() Relu,
        leaky_relu(slope) LeakyRelu,
        sigmoid() Sigmoid,
        tanh() Tanh,
        softplus() Softplus,
        elu(alpha) Elu,
        selu() Selu,
        gelu() Gelu,
        gelu_tanh() GeluTanh,
        silu() Silu,
        mish() Mish,
        sine(frequency) Sine,
        hard_clip(low, high) HardClip,
    }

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
    fn each_vector(&mut self, map: impl Fn(Vector<S, T>, usize) -> Vector<S, T>) -> &mut Self {
        let values = self.table.values_mut();
        for index in 0..N.div_ceil(lanes::<S, T>()) {
            let at = index * lanes::<S, T>();
            store::<S, T>(map(load(self.simd, values, at), at), values, at);
        }
        self
    }
}

#[inline(always)]
fn scale<'a, T: Element, const N: usize>(
    scaling: &'a Table<T, N, 2>,
    limits: Option<&'a Table<T, N, 2>>,
) -> Scale<'a, T> {
    let limits = limits.map(|limits| [limits.onward(0), limits.onward(1)]);
    Scale { mean: scaling.onward(0), deviation: scaling.onward(1), limits }
}
