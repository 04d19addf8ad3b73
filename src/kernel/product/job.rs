//! A product as raw pointers, checked once, and the loads and stores that both paths share.

use core::{marker::PhantomData, ptr};

use fearless_simd::prelude::*;

use super::{Finish, Product, Start, vectors_in};
use crate::kernel::element::{Element, padded};
use crate::kernel::panel::PanelMut;
use crate::kernel::thresholds::LARGE_RESULT_BYTES;
use crate::kernel::vector::{
    Vector, at_least, coarse_product, lanes, prefetch, read, splat, write,
};

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Store,
    Relu,
    WherePositive,
    Times,
}

/// A product whose pointers are valid for `vectors` vectors of rows, `depth` and `columns`.
#[derive(Clone, Copy)]
pub struct Job<'a, T> {
    pub vectors: usize,
    pub depth: usize,
    pub columns: usize,
    pub a: *const T,
    pub a_step: usize,
    /// `B[k, j]` is at `b + k * b_depth_step + j * b_column_step`. Along the step that is 1, it
    /// is padded to whole lines.
    pub b: *const T,
    pub b_depth_step: usize,
    pub b_column_step: usize,
    c: *mut T,
    c_step: usize,
    is_large: bool,
    /// Null for zeros.
    start: *const T,
    start_step: usize,
    ending: Ending,
    /// The panel that the ending reads, laid out like `C`.
    factors: *const T,
    borrow: PhantomData<&'a mut T>,
}

impl<'a, T: Element> Job<'a, T> {
    #[inline(always)]
    pub fn new<S: Simd>(product: &Product<'a, T>, c: &'a mut PanelMut<'_, T>) -> Self {
        let Product { a, b, transpose_b, start, finish } = *product;
        let (depth, columns, b_depth_step, b_column_step) = if transpose_b {
            (b.columns(), b.rows(), b.stride(), 1)
        } else {
            (b.rows(), b.columns(), 1, b.stride())
        };
        assert!(
            a.rows() == c.rows() && a.columns() == depth && c.columns() == columns && depth > 0
        );
        let (c_step, result) = (c.stride(), c.as_mut_ptr());
        let (start, start_step) = match start {
            Start::Zero => (ptr::null(), 0),
            Start::Bias(bias) => (bias[..padded::<T>(a.rows())].as_ptr(), 0),
            Start::Result => (result.cast_const(), c_step),
        };
        let (ending, factors) = match finish {
            Finish::Store => (Ending::Store, None),
            Finish::Relu => (Ending::Relu, None),
            Finish::WherePositive(panel) => (Ending::WherePositive, Some(panel)),
            Finish::Times(panel) => (Ending::Times, Some(panel)),
        };
        let factors = factors.map_or(ptr::null(), |panel| {
            assert!((panel.rows(), panel.columns(), panel.stride()) == (a.rows(), columns, c_step));
            panel.as_ptr()
        });
        Self {
            vectors: vectors_in::<S, T>(a.rows()),
            depth,
            columns,
            a: a.as_ptr(),
            a_step: a.stride(),
            b: b.as_ptr(),
            b_depth_step,
            b_column_step,
            c: result,
            c_step,
            is_large: columns.wrapping_mul(c_step) > LARGE_RESULT_BYTES / size_of::<T>(),
            start,
            start_step,
            ending,
            factors,
            borrow: PhantomData,
        }
    }

    /// The part that adds `len` terms from `first` on. Run in order, such parts make the whole.
    #[inline(always)]
    pub fn terms(&self, first: usize, len: usize) -> Self {
        debug_assert!(first + len <= self.depth);
        let (start, start_step) = if first == 0 {
            (self.start, self.start_step)
        } else {
            (self.c.cast_const(), self.c_step)
        };
        Self {
            depth: len,
            a: self.a.wrapping_add(first * self.a_step),
            b: self.b.wrapping_add(first * self.b_depth_step),
            start,
            start_step,
            ending: if first + len == self.depth { self.ending } else { Ending::Store },
            ..*self
        }
    }

    /// A copy for which the compiler knows that the terms of `B` are adjacent, as they must be.
    #[inline(always)]
    pub fn with_adjacent_terms(&self) -> Self {
        assert!(self.b_depth_step == 1);
        Self { b_depth_step: 1, ..*self }
    }

    /// If the result is large, asks for `V` vectors from `row` on in `count` columns from `first` on.
    /// They need not lie within the job.
    #[inline(always)]
    pub fn fetch_result<S: Simd, const V: usize>(&self, row: usize, first: usize, count: usize) {
        if self.is_large {
            for column in first..first + count {
                let at = column.wrapping_mul(self.c_step).wrapping_add(row);
                for v in 0..V {
                    prefetch(self.c.wrapping_add(at).wrapping_add(v * lanes::<S, T>()));
                }
            }
        }
    }

    /// The sums that `V` vectors from `row` on start from, in `C` columns from `column` on.
    ///
    /// # Safety
    /// The rows and columns must lie within the job.
    #[inline(always)]
    pub unsafe fn begin<S: Simd, const V: usize, const C: usize>(
        &self,
        simd: S,
        row: usize,
        column: usize,
    ) -> [[Vector<S, T>; V]; C] {
        let mut sums = [[splat(simd, T::ZERO); V]; C];
        if !self.start.is_null() {
            let mut first = self.start.wrapping_add(column.wrapping_mul(self.start_step) + row);
            for c in 0..C {
                for v in 0..V {
                    // SAFETY: the caller's promise.
                    sums[c][v] = unsafe { read(simd, first.add(v * lanes::<S, T>())) };
                }
                first = first.wrapping_add(self.start_step);
            }
        }
        sums
    }

    /// Applies the ending and stores the sums.
    ///
    /// # Safety
    /// The rows and columns must lie within the job.
    #[inline(always)]
    pub unsafe fn end<S: Simd, const V: usize, const C: usize>(
        &self,
        simd: S,
        row: usize,
        column: usize,
        sums: [[Vector<S, T>; V]; C],
    ) {
        let (zero, first) = (splat(simd, T::ZERO), column.wrapping_mul(self.c_step) + row);
        let (mut to, mut factors) = (self.c.wrapping_add(first), self.factors.wrapping_add(first));
        // A macro, so that the choice of ending stays outside the unrolled loops.
        macro_rules! store_each {
            (|$sum:ident, $factor:pat_param| $value:expr) => {
                for c in 0..C {
                    for v in 0..V {
                        let at = v * lanes::<S, T>();
                        let ($sum, $factor) = (sums[c][v], factors.wrapping_add(at));
                        // SAFETY: the caller's promise. Endings that read factors have them.
                        unsafe { write::<S, T>($value, to.add(at)) };
                    }
                    (to, factors) =
                        (to.wrapping_add(self.c_step), factors.wrapping_add(self.c_step));
                }
            };
        }
        match self.ending {
            Ending::Store => store_each!(|sum, _| sum),
            Ending::Relu => store_each!(|sum, _| at_least::<S, T>(sum, zero)),
            Ending::WherePositive => {
                store_each!(|sum, gate| read(simd, gate).simd_gt(zero).select(sum, zero))
            }
            Ending::Times => {
                store_each!(|sum, slope| coarse_product::<S, T>(sum, read(simd, slope)))
            }
        }
    }
}
