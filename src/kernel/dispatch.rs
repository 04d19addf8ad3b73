//! The kernel's entry points, as one trait object for each number type and SIMD level.

use alloc::boxed::Box;

use fearless_simd::{Level, prelude::*};

use super::chain::{self, Chain};
use super::dropout::{self, Dropout};
use super::element::Element;
use super::function::Function;
use super::level::baseline;
use super::loss::{self, Formula, Scoring};
use super::pairs::{self, Pairs};
use super::panel::{Panel, PanelMut};
use super::product::{self, Finish, Product};
use super::stage::{self, Record, Stage};
use super::transfer::{self, Pick, Scale};
use super::update::{self, Rule, Run, Terms};
use super::view::View;
use super::{curvature, dot, norm, softmax, sweep, transpose};

/// The kernel at one SIMD level. Each method is documented at the function that it calls.
#[derive(Clone, Copy, Debug)]
pub struct Kernel<T: Element>(&'static dyn Entries<T>);

macro_rules! entry_points {
    ($($name:ident $(<$life:lifetime>)? ($($argument:ident: $kind:ty),*) $(-> $result:ty)? = $function:path;)*) => {
        /// Arguments stay where the caller wrote them. Copying them would read narrow stores back
        /// with wide loads, which stalls the CPU for a tenth of a small network's step.
        trait Entries<T: Element>: Send + Sync + core::fmt::Debug {
            $(fn $name $(<$life>)? (&self, arguments: &mut Option<($($kind,)*)>) $(-> $result)?;)*
        }

        impl<S: Simd, T: Element> Entries<T> for S {
            $(fn $name $(<$life>)? (&self, arguments: &mut Option<($($kind,)*)>) $(-> $result)? {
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
            pub fn $name $(<$life>)? (self, $($argument: $kind),*) $(-> $result)? {
                self.0.$name(&mut Some(($($argument,)*)))
            })*
        }
    };
}

entry_points! {
    run_chain<'a>(chain: &'a mut Chain<T>, input: &[T], scales: Option<&[Option<Scale<'_, T>>; 2]>) -> &'a [T] = chain::run;
    run_once(stages: &mut dyn Iterator<Item = &Stage<T>>, widest: usize, input: &[T], scales: Option<&[Option<Scale<'_, T>>; 2]>, output: &mut [T]) = chain::run_once;
    gather(from: &View<'_, T>, pick: &Pick<'_>, scale: Option<&Scale<'_, T>>, to: &mut PanelMut<'_, T>) = transfer::gather;
    scatter(from: Panel<'_, T>, scale: Option<&Scale<'_, T>>, to: &mut [T]) = transfer::scatter;
    forward(stage: &Stage<T>, inputs: Panel<'_, T>, outputs: &mut PanelMut<'_, T>, record: &mut Record<'_, T>) = stage::forward;
    respond(response: &stage::Response, values: &mut PanelMut<'_, T>, slopes: Option<&mut PanelMut<'_, T>>) = stage::respond;
    curvatures(function: &Function, sums: Panel<'_, T>, to: PanelMut<'_, T>) = curvature::curvatures;
    multiply_pairs(pairs: &Pairs<'_, T>, to: PanelMut<'_, T>) = pairs::multiply_pairs;
    complete(stage: &Stage<T>, sums: &mut PanelMut<'_, T>, record: &mut Record<'_, T>) = stage::complete;
    add_up(terms: &mut dyn Iterator<Item = &[T]>, total: &mut [T]) = sweep::add_up;
    drop_out(dropout: Dropout, values: PanelMut<'_, T>, slopes: PanelMut<'_, T>) = dropout::drop_out;
    score(formula: &Formula, scoring: Scoring<'_, T>) = loss::score;
    multiply(product: &Product<'_, T>, result: &mut PanelMut<'_, T>) = product::multiply;
    is_quicker_transposed(a: Panel<'_, T>, b: Panel<'_, T>, depth: usize) -> bool = product::is_quicker_transposed;
    dot(a: Panel<'_, T>, b: Panel<'_, T>, bias: Option<&[T]>, result: PanelMut<'_, T>) = dot::dot;
    transpose(from: Panel<'_, T>, to: PanelMut<'_, T>) = transpose::transpose;
    softmax_backward(log: bool, outputs: Panel<'_, T>, deltas: PanelMut<'_, T>) = softmax::softmax_backward;
    normalise_backward(gain: &[T], standardised: Panel<'_, T>, inverses: &[T], deltas: PanelMut<'_, T>, outer: PanelMut<'_, T>) = norm::normalise_backward;
    finish(values: PanelMut<'_, T>, finish: Finish<'_, T>) = sweep::finish;
    add_columns(terms: Panel<'_, T>, factors: Option<Panel<'_, T>>, totals: &mut [T]) = sweep::add_columns;
    update(rule: &Rule, terms: &Terms, run: &mut Run<'_, T>) -> bool = update::update;
    blend(values: &mut [T], keep: T, other: &[T], add: T) = sweep::blend;
    interpolate(values: &mut [T], other: &[T], rate: f64) = sweep::interpolate;
    sum_of_squares(values: &[T], unit: T) -> f64 = sweep::sum_of_squares;
    all_finite(values: &[T]) -> bool = sweep::all_finite;
}

/// A number type whose kernel is compiled in this crate. The entry is not generic, so the SIMD
/// code is built once, with this crate's optimisation level.
pub trait Compiled: Element {
    /// The kernel for `level`, which proves that the CPU can run it.
    fn kernel_at(level: Level) -> Kernel<Self>;

    /// The fastest kernel that the CPU can run.
    #[inline]
    fn kernel() -> Kernel<Self> {
        Self::kernel_at(best_level())
    }
}

impl Compiled for f32 {
    #[inline(never)]
    fn kernel_at(level: Level) -> Kernel<Self> {
        select(level)
    }
}

impl Compiled for f64 {
    #[inline(never)]
    fn kernel_at(level: Level) -> Kernel<Self> {
        select(level)
    }
}

#[inline]
fn best_level() -> Level {
    #[cfg(all(test, feature = "std"))]
    if let Some(level) = FORCED.get() {
        return level;
    }
    Level::try_detect().unwrap_or(Level::baseline())
}

/// SSE4.2 adds nothing that the kernel needs, so it shares the code of SSE2.
fn select<T: Element>(level: Level) -> Kernel<T> {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    {
        #[cfg(not(disable_dispatch_avx512))]
        if let Some(avx512) = level.as_avx512() {
            return forever(avx512);
        }
        if let Some(avx2) = level.as_avx2() {
            return forever(avx2);
        }
    }
    _ = level;
    forever(baseline())
}

/// A level's token has no size, so this allocates nothing.
fn forever<S: Simd, T: Element>(simd: S) -> Kernel<T> {
    const { assert!(size_of::<S>() == 0) };
    Kernel(Box::leak(Box::new(simd)))
}

/// Every level that this machine can run.
#[cfg(all(test, feature = "std"))]
pub fn levels() -> alloc::vec::Vec<Level> {
    let best = best_level();
    #[cfg(target_arch = "x86_64")]
    return [
        best.as_sse2().map(Level::Sse2),
        best.as_avx2().map(Level::Avx2),
        best.as_avx512().map(Level::Avx512),
    ]
    .into_iter()
    .flatten()
    .collect();
    #[cfg(not(target_arch = "x86_64"))]
    alloc::vec![best]
}

#[cfg(all(test, feature = "std"))]
std::thread_local! {
    static FORCED: core::cell::Cell<Option<Level>> = const { core::cell::Cell::new(None) };
}

/// Runs `test` once at each level, as if the CPU had no better one.
#[cfg(all(test, feature = "std"))]
pub fn at_each_level(mut test: impl FnMut(Level)) {
    for level in levels() {
        FORCED.set(Some(level));
        test(level);
    }
    FORCED.set(None);
}
