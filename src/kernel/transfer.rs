//! Copies between the caller's data and padded panels, scaling on the way.

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::{Panel, PanelMut};
use super::vector::{
    Vector, at_least, at_most, flush, keep_first, lanes, load, load_partial, outlined, read,
    starts, store, store_partial, write,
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
    /// The scaling without its first `count` values.
    pub fn skip(self, count: usize) -> Self {
        Self {
            mean: &self.mean[count..],
            deviation: &self.deviation[count..],
            limits: self.limits.map(|limits| limits.map(|limit| &limit[count..])),
        }
    }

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
    from: &View<'_, T>,
    pick: &Pick<'_>,
    scale: Option<&Scale<'_, T>>,
    to: &mut PanelMut<'_, T>,
) {
    let rows = to.rows();
    assert!(from.rows() == rows);
    if rows == 0 || to.columns() == 0 {
        return;
    }
    match from.contiguous_column(0) {
        // The same loop twice, so that the one for narrow samples is compiled without an inner one.
        Some(_) if rows <= lanes::<S, T>() => gather_contiguous::<S, T, true>(simd, from, pick, to),
        Some(_) => gather_contiguous::<S, T, false>(simd, from, pick, to),
        None => {
            for position in 0..to.columns() {
                let column = to.padded_column(position);
                column[(rows - 1) / T::LINE * T::LINE..].fill(T::ZERO);
                for (to, value) in column.iter_mut().zip(from.column(pick.get(position))) {
                    *to = if -T::SMALLEST < value && value < T::SMALLEST { T::ZERO } else { value };
                }
            }
        }
    }
    if let Some(scale) = scale {
        for position in 0..to.columns() {
            scale_inward(simd, scale, to.padded_column(position), rows);
        }
    }
}

#[inline(always)]
fn gather_contiguous<S: Simd, T: Element, const NARROW: bool>(
    simd: S,
    from: &View<'_, T>,
    pick: &Pick<'_>,
    to: &mut PanelMut<'_, T>,
) {
    outlined(
        simd,
        #[inline(always)]
        move || {
            let (from, count, stride, mut to) = (*from, to.columns(), to.stride(), to.as_mut_ptr());
            assert!(
                from.contiguous_column(0).is_some() && NARROW == (from.rows() <= lanes::<S, T>())
            );
            macro_rules! copy {
                ($column:expr) => {
                    // SAFETY: the panel's column has the view's rows, padded.
                    unsafe { copy_to(simd, $column.unwrap_or_default(), to) };
                    to = to.wrapping_add(stride);
                };
            }
            match *pick {
                Pick::From(first) => {
                    let from = from.column_range(first..first + count);
                    for position in 0..from.columns() {
                        copy!(from.contiguous_column(position));
                    }
                }
                Pick::Listed(list) => {
                    for (position, &index) in list[..count].iter().enumerate() {
                        if let Some(&ahead) = list.get(position + LOOKAHEAD) {
                            from.prefetch_column(ahead as usize);
                        }
                        copy!(from.contiguous_column(index as usize));
                    }
                }
            }
        },
    );
}

/// Copies one sample into a padded column. Subnormal values become zero.
///
/// # Safety
/// `to` must have room for `values`, rounded up to whole vectors.
#[inline(always)]
pub unsafe fn copy_to<S: Simd, T: Element>(simd: S, values: &[T], to: *mut T) {
    let Some(last) = values.len().checked_sub(1) else { return };
    let last = last / lanes::<S, T>() * lanes::<S, T>();
    // SAFETY: the caller's promise, and only the last vector can reach past `values`.
    unsafe {
        for at in starts::<S, T>(last) {
            write::<S, T>(flush::<S, T>(read(simd, values.as_ptr().add(at))), to.add(at));
        }
        write::<S, T>(flush::<S, T>(load_partial(simd, &values[last..])), to.add(last));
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
        let inner = flush::<S, T>(scale.inward(simd, load(simd, column, at), at));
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
    let to = &mut to[..rows * from.columns()];
    if rows == 1 && scale.is_none() {
        for (position, to) in to.iter_mut().enumerate() {
            // SAFETY: the panel has this column.
            *to = unsafe { *from.as_ptr().add(position * from.stride()) };
        }
        return;
    }
    for position in 0..from.columns() {
        for at in starts::<S, T>(rows) {
            // SAFETY: the vector starts within a padded column.
            let mut values =
                unsafe { read(simd, from.as_ptr().add(position * from.stride() + at)) };
            if let Some(scale) = scale {
                values = scale.outward(simd, values, at);
            }
            // Lanes past the column's end are overwritten by the next one.
            match to[position * rows + at..].get_mut(..lanes::<S, T>()) {
                Some(to) => values.store_slice(to),
                None => store_partial::<S, T>(values, &mut to[position * rows + at..]),
            }
        }
    }
}
