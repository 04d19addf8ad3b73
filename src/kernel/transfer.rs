//! Copies between the caller's data and padded panels, scaling on the way.

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::{Panel, PanelMut};
use super::vector::{
    Vector, at_least, at_most, flush, keep_first, lanes, load, load_partial, read, starts, store,
    store_partial, write,
};
use super::view::View;

/// A scaling's vectors, each padded. The padding of `deviation` is one.
#[derive(Clone, Copy, Debug)]
pub struct Scale<'a, T> {
    pub mean: &'a [T],
    pub deviation: &'a [T],
    /// Lower and upper limits, in the caller's units.
    pub limits: Option<[&'a [T]; 2]>,
}

impl<T: Element> Scale<'_, T> {
    #[inline(always)]
    fn clip<S: Simd>(&self, simd: S, outer: Vector<S, T>, at: usize) -> Vector<S, T> {
        match self.limits {
            Some([low, high]) => {
                at_most::<S, T>(at_least::<S, T>(outer, load(simd, low, at)), load(simd, high, at))
            }
            None => outer,
        }
    }

    #[inline(always)]
    pub fn inward<S: Simd>(&self, simd: S, outer: Vector<S, T>, at: usize) -> Vector<S, T> {
        (self.clip(simd, outer, at) - load(simd, self.mean, at)) / load(simd, self.deviation, at)
    }

    #[inline(always)]
    pub fn outward<S: Simd>(&self, simd: S, inner: Vector<S, T>, at: usize) -> Vector<S, T> {
        self.clip(
            simd,
            inner.mul_add(load(simd, self.deviation, at), load(simd, self.mean, at)),
            at,
        )
    }
}

/// Which columns of a view to read.
#[derive(Clone, Copy, Debug)]
pub enum Pick<'a> {
    /// Consecutive ones, from this one on.
    From(usize),
    Listed(&'a [u32]),
}

impl Pick<'_> {
    #[inline(always)]
    pub fn get(self, position: usize) -> usize {
        match self {
            Self::From(first) => first + position,
            Self::Listed(list) => list[position] as usize,
        }
    }

    /// The pick without its first `count` columns.
    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        match self {
            Self::From(first) => Self::From(first + count),
            Self::Listed(list) => Self::Listed(&list[count..]),
        }
    }
}

/// How many samples ahead a shuffled read asks for its data.
const LOOKAHEAD: usize = 16;

/// Fills `to` with picked columns of `from`, scaled inward. Subnormal values become zero.
#[inline(always)]
pub fn gather<S: Simd, T: Element>(
    simd: S,
    from: View<'_, T>,
    pick: Pick<'_>,
    scale: Option<&Scale<'_, T>>,
    mut to: PanelMut<'_, T>,
) {
    let rows = to.rows();
    assert!(from.rows() == rows);
    for position in 0..to.columns() {
        if let Pick::Listed(list) = pick
            && let Some(&ahead) = list.get(position + LOOKAHEAD)
        {
            from.prefetch_column(ahead as usize);
        }
        let (index, column) = (pick.get(position), to.padded_column(position));
        match from.contiguous_column(index) {
            Some(values) => copy_in(simd, values, column),
            None => {
                for at in starts::<S, T>(rows) {
                    let values = Vector::<S, T>::from_fn(simd, |lane| {
                        if at + lane < rows { from.get(at + lane, index) } else { T::ZERO }
                    });
                    store::<S, T>(flush(values, T::SMALLEST), column, at);
                }
            }
        }
        if let Some(scale) = scale {
            scale_inward(simd, scale, column, rows);
        }
    }
}

/// Copies one sample into a padded column. Subnormal values become zero.
#[inline(always)]
pub fn copy_in<S: Simd, T: Element>(simd: S, values: &[T], column: &mut [T]) {
    let width = lanes::<S, T>();
    assert!(values.len().next_multiple_of(width) <= column.len());
    let mut at = 0;
    // SAFETY: each vector lies within `values`, or is the last and partial, and fits `column`.
    unsafe {
        while values.len() - at > width {
            write::<S, T>(
                flush(read(simd, values.as_ptr().add(at)), T::SMALLEST),
                column.as_mut_ptr().add(at),
            );
            at += width;
        }
        if !values.is_empty() {
            write::<S, T>(
                flush(load_partial(simd, values.get_unchecked(at..)), T::SMALLEST),
                column.as_mut_ptr().add(at),
            );
        }
    }
}

#[inline(always)]
pub fn scale_inward<S: Simd, T: Element>(
    simd: S,
    scale: &Scale<'_, T>,
    column: &mut [T],
    rows: usize,
) {
    for at in starts::<S, T>(rows) {
        let inner = flush(scale.inward(simd, load(simd, column, at), at), T::SMALLEST);
        store::<S, T>(keep_first::<S, T>(inner, rows - at), column, at);
    }
}

/// Writes the columns of `from` one after another, scaled outward.
#[inline(always)]
pub fn scatter<S: Simd, T: Element>(
    simd: S,
    from: Panel<'_, T>,
    scale: Option<&Scale<'_, T>>,
    to: &mut [T],
) {
    let rows = from.rows();
    for position in 0..from.columns() {
        let (column, to) = (from.padded_column(position), &mut to[position * rows..][..rows]);
        for at in starts::<S, T>(rows) {
            let mut values = load(simd, column, at);
            if let Some(scale) = scale {
                values = scale.outward(simd, values, at);
            }
            store_partial::<S, T>(values, &mut to[at..]);
        }
    }
}
