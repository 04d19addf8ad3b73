//! Element-wise formulas over panels.

use fearless_simd::prelude::*;

use super::element::Element;
use super::lanes::Lanes;
use super::panel::{Panel, PanelMut};
use super::product::Finish;
use super::vector::{keep_first, lanes, read, splat, starts, write};

/// Sets each element of a matrix by a formula on [`Lanes`], which is given the same element of each
/// operand: `map!(kernel, [a, b] => sum, |[a, b]| a + b)`. An operand of one column serves all columns.
#[cfg(feature = "alloc")]
macro_rules! map {
    ($kernel:expr, [$($from:expr),*] => $to:expr, |$operands:pat_param $(, $old:ident)?| $formula:expr) => {{
        let (from, to) = (&[$($from.panel()),*], &mut $to.panel_mut());
        $crate::kernel::level::at_level!($kernel.level(), |simd| {
            $crate::kernel::sweep::sweep(simd, *from, [to], #[inline(always)] |$operands, [_old]| {
                $(let $old = _old;)?
                [$formula]
            })
        })
    }};
}
#[cfg(feature = "alloc")]
pub(crate) use map;

/// Replaces the elements of the panels `to` by a formula of those of `from` and of their own.
/// The lanes past the last row become zero.
#[inline(always)]
pub fn sweep<S: Simd, T: Element, const I: usize, const O: usize>(
    simd: S,
    from: [Panel<'_, T>; I],
    to: [&mut PanelMut<'_, T>; O],
    formula: impl Fn([Lanes<S, T>; I], [Lanes<S, T>; O]) -> [Lanes<S, T>; O],
) {
    let (rows, columns, stride) = (to[0].rows(), to[0].columns(), to[0].stride());
    let (mut sources, mut targets) = ([(core::ptr::null(), 0); I], [core::ptr::null_mut(); O]);
    let mut is_unbroken = rows.next_multiple_of(lanes::<S, T>()) == stride;
    for i in 0..I {
        let from = from[i].repeated(columns);
        assert!(from.rows() == rows);
        sources[i] = (from.as_ptr(), from.stride());
        is_unbroken &= from.stride() == stride;
    }
    for o in 0..O {
        assert!((to[o].rows(), to[o].columns(), to[o].stride()) == (rows, columns, stride));
        targets[o] = to[o].as_mut_ptr();
    }
    let (runs, len) = if is_unbroken { (1, columns * stride) } else { (columns, rows) };
    let (zero, real) = (Lanes(splat(simd, T::ZERO)), rows % lanes::<S, T>());
    // SAFETY: each vector starts within a padded column of its panel.
    unsafe {
        for run in 0..runs {
            for at in starts::<S, T>(len) {
                let (mut operands, mut old) = ([zero; I], [zero; O]);
                for i in 0..I {
                    operands[i].0 = read(simd, sources[i].0.add(run * sources[i].1 + at));
                }
                for o in 0..O {
                    old[o].0 = read(simd, targets[o].add(run * stride + at));
                }
                let new = formula(operands, old);
                for o in 0..O {
                    write::<S, T>(new[o].0, targets[o].add(run * stride + at));
                }
            }
        }
        // Most formulas are not zero at zero.
        for column in 0..if real > 0 { columns } else { 0 } {
            for o in 0..O {
                let last = targets[o].add(column * stride + rows - real);
                write::<S, T>(keep_first::<S, T>(read(simd, last), real), last);
            }
        }
    }
}

/// Applies a product's ending to values that no product made.
#[inline(always)]
pub fn finish<S: Simd, T: Element>(simd: S, values: &mut PanelMut<'_, T>, finish: Finish<'_, T>) {
    match finish {
        Finish::Store => {}
        Finish::Relu => sweep(
            simd,
            [],
            [values],
            #[inline(always)]
            |[], [z]| [z.at_least(0.0)],
        ),
        Finish::WherePositive(gates) => sweep(
            simd,
            [gates],
            [values],
            #[inline(always)]
            |[gate], [sum]| [gate.if_above(0.0, sum, 0.0)],
        ),
        Finish::Times(slopes) => sweep(
            simd,
            [slopes],
            [values],
            #[inline(always)]
            |[slope], [sum]| [sum.coarse_mul(slope)],
        ),
    }
}
