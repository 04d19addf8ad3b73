//! Copies between the caller's data and padded panels.

use fearless_simd::prelude::*;

use super::element::Element;
use super::panel::{Panel, PanelMut};
use super::vector::{flush, lanes, load_partial, outlined, read, starts, store_partial, write};
use super::view::View;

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

/// Fills `to` with picked columns of `from`. Subnormal values become zero.
#[inline(always)]
pub fn gather<S: Simd, T: Element>(
    simd: S,
    from: &View<'_, T>,
    pick: &Pick<'_>,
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

/// Writes the columns of `from` one after another.
#[inline(always)]
pub fn scatter<S: Simd, T: Element>(simd: S, from: Panel<'_, T>, to: &mut [T]) {
    let rows = from.rows();
    let to = &mut to[..rows * from.columns()];
    if rows == 1 {
        for (position, to) in to.iter_mut().enumerate() {
            // SAFETY: the panel has this column.
            *to = unsafe { *from.as_ptr().add(position * from.stride()) };
        }
        return;
    }
    for position in 0..from.columns() {
        for at in starts::<S, T>(rows) {
            // SAFETY: the vector starts within a padded column.
            let values = unsafe { read(simd, from.as_ptr().add(position * from.stride() + at)) };
            // Lanes past the column's end are overwritten by the next one.
            match to[position * rows + at..].get_mut(..lanes::<S, T>()) {
                Some(to) => values.store_slice(to),
                None => store_partial::<S, T>(values, &mut to[position * rows + at..]),
            }
        }
    }
}
