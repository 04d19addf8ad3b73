//! The kernel's entry points, as one trait object for each number type and SIMD level.

use alloc::boxed::Box;

use fearless_simd::prelude::*;

use super::dropout::{self, Draw};
use super::element::Element;
use super::level::{Level, at_level};
use super::matrix::Matrix;
use super::norm::{self, Norm};
use super::pairs::{self, Pairs};
use super::panel::{Panel, PanelMut};
use super::product::{self, Finish, Product};
use super::tensor::Tensor;
use super::transfer::{self, Pick};
use super::view::View;
use super::{affine, dot, reduce, softmax, sparse, sweep, transpose};

/// The kernel at one SIMD level. Each method is documented at the function that it calls.
#[derive(Clone, Copy, Debug)]
pub struct Kernel<T: Element>(&'static dyn Entries<T>, Level);

macro_rules! entry_points {
    ($($name:ident ($($argument:ident: $kind:ty),*) $(-> $result:ty)? = $function:path;)*) => {
        /// Arguments stay where the caller wrote them. Copying them would read narrow stores back
        /// with wide loads, which stalls the CPU for a tenth of a small network's step.
        trait Entries<T: Element>: Send + Sync + core::fmt::Debug {
            $(fn $name (&self, arguments: &mut Option<($($kind,)*)>) $(-> $result)?;)*
        }

        impl<S: Simd, T: Element> Entries<T> for S {
            $(fn $name (&self, arguments: &mut Option<($($kind,)*)>) $(-> $result)? {
                let simd = *self;
                simd.vectorize(
                    #[inline(always)]
                    move || {
                        let ($($argument,)*) = arguments.take().expect("just given");
                        $function(simd, $($argument),*)
                    },
                )
            })*
        }

        impl<T: Element> Kernel<T> {
            $(#[inline(always)]
            pub fn $name (self, $($argument: $kind),*) $(-> $result)? {
                self.0.$name(&mut Some(($($argument,)*)))
            })*
        }
    };
}

entry_points! {
    gather(from: &View<'_, T>, pick: &Pick<'_>, to: &mut PanelMut<'_, T>) = transfer::gather;
    scatter(from: Panel<'_, T>, to: &mut [T]) = transfer::scatter;
    affine_panels(weights: &Tensor<T>, inputs: &Panel<'_, T>, bias: Option<&Tensor<T>>, with_relu: bool, sums: &mut PanelMut<'_, T>) = affine::affine;
    multiply(product: &Product<'_, T>, result: &mut PanelMut<'_, T>) = product::multiply;
    is_quicker_transposed(a: Panel<'_, T>, b: Panel<'_, T>, depth: usize) -> bool = product::is_quicker_transposed;
    dot(a: Panel<'_, T>, b: Panel<'_, T>, bias: Option<&[T]>, result: PanelMut<'_, T>) = dot::dot;
    transpose(from: Panel<'_, T>, to: PanelMut<'_, T>) = transpose::transpose;
    finish(values: &mut PanelMut<'_, T>, finish: Finish<'_, T>) = sweep::finish;
    multiply_pairs(pairs: &Pairs<'_, T>, to: PanelMut<'_, T>) = pairs::multiply_pairs;
    softmax(log: bool, values: PanelMut<'_, T>) = softmax::softmax;
    softmax_backward(log: bool, outputs: Panel<'_, T>, deltas: PanelMut<'_, T>) = softmax::softmax_backward;
    standardise(norm: Norm, values: PanelMut<'_, T>, inverses: Option<PanelMut<'_, T>>) = norm::standardise;
    standardise_backward(norm: Norm, outputs: Panel<'_, T>, inverses: Panel<'_, T>, deltas: PanelMut<'_, T>) = norm::standardise_backward;
    draw_mask(draw: Draw, mask: PanelMut<'_, T>) = dropout::draw_mask;
    sum_rows(from: Panel<'_, T>, factor: T, to: PanelMut<'_, T>) = reduce::sum_rows;
    add_columns(terms: &Panel<'_, T>, factors: Option<&Panel<'_, T>>, is_first: bool, totals: &mut [T]) = reduce::add_columns;
    add_up(terms: &mut dyn Iterator<Item = &[T]>, total: &mut [T]) = reduce::add_up;
    sum_columns(weights: &Tensor<T>, entries: &Matrix<T>, start: usize, bias: Option<&Tensor<T>>, sums: &mut Matrix<T>) = sparse::sum_columns;
    add_up_scaled(terms: &mut dyn Iterator<Item = (T, &[T])>, total: &mut [T]) = sparse::add_up_scaled;
    blend(values: &mut [T], keep: T, other: &[T], add: T) = reduce::blend;
    interpolate(values: &mut [T], other: &[T], rate: f64) = reduce::interpolate;
    sum_of_squares(values: &[T], unit: T) -> f64 = reduce::sum_of_squares;
    all_finite(values: &[T]) -> bool = reduce::all_finite;
}

impl<T: Element> Kernel<T> {
    /// Writes `W x + b` for each column `x` of `inputs`.
    #[inline(always)]
    pub fn affine(
        self,
        weights: &Tensor<T>,
        inputs: &Matrix<T>,
        bias: Option<&Tensor<T>>,
        sums: &mut Matrix<T>,
    ) {
        self.affine_panels(weights, &inputs.panel(), bias, false, &mut sums.panel_mut());
    }

    #[inline(always)]
    pub fn level(self) -> Level {
        self.1
    }

    fn best() -> Self {
        let level = Level::best();
        Self(at_level!(level, |simd| forever(simd) as &dyn Entries<T>), level)
    }
}

/// A level's token has no size, so this allocates nothing.
#[inline(always)]
pub(super) fn forever<S: Simd>(simd: S) -> &'static S {
    const { assert!(size_of::<S>() == 0) };
    Box::leak(Box::new(simd))
}

/// A number type whose kernel is compiled in this crate. The entry is not generic, so the SIMD
/// code is built once, with this crate's optimisation level.
pub trait Compiled: Element {
    /// The fastest kernel that the CPU can run.
    fn kernel() -> Kernel<Self>;
}

impl Compiled for f32 {
    #[inline(never)]
    fn kernel() -> Kernel<Self> {
        Kernel::best()
    }
}

impl Compiled for f64 {
    #[inline(never)]
    fn kernel() -> Kernel<Self> {
        Kernel::best()
    }
}
