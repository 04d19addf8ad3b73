//! A matrix of constant size that is padded once, at its end.

use fearless_simd::prelude::*;

use crate::kernel::element::{Element, padded};
use crate::kernel::panel::PanelMut;
use crate::kernel::transfer::copy_to;
use crate::kernel::vector::MAX_LANES;

/// `COUNT` arrays of `LEN` parameters, for a `static`. It adds at most 127 bytes to them in
/// `f32`, whatever its shape.
#[derive(Clone, Debug)]
#[repr(C, align(64))]
pub struct Table<T, const LEN: usize, const COUNT: usize = 1> {
    pub(crate) arrays: [[T; LEN]; COUNT],
    /// A vector that overhangs an array reads the next one, or after the last one these.
    slack: [T; MAX_LANES],
}

impl<T: Element, const LEN: usize, const COUNT: usize> Table<T, LEN, COUNT> {
    const VALUES: usize = LEN * COUNT + MAX_LANES;

    /// A table of these arrays.
    #[inline(always)]
    pub const fn new(arrays: [[T; LEN]; COUNT]) -> Self {
        const { assert!(LEN > 0 && COUNT > 0, "a table cannot be empty") };
        Self { arrays, slack: [T::ZERO; MAX_LANES] }
    }

    /// Every value from the start of array `index` on, which is at least its padded length.
    #[inline(always)]
    pub(crate) fn onward(&self, index: usize) -> &[T] {
        // SAFETY: `repr(C)` puts the two fields, both arrays of `T`, first and with no gap.
        let all = unsafe { core::slice::from_raw_parts((&raw const *self).cast(), Self::VALUES) };
        &all[index * LEN..]
    }

    #[inline(always)]
    pub(crate) fn values_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `onward`.
        unsafe { core::slice::from_raw_parts_mut((&raw mut *self).cast(), Self::VALUES) }
    }
}

impl<T: Element, const LEN: usize> Table<T, LEN> {
    #[inline(always)]
    pub(crate) fn zeros() -> Self {
        Self::new([[T::ZERO; LEN]])
    }

    /// A copy of `sample`, with zeros for its subnormal values.
    #[inline(always)]
    pub(crate) fn flushed<S: Simd>(simd: S, sample: &[T; LEN]) -> Self {
        let mut table = Self::zeros();
        // SAFETY: the slack makes room for whole vectors.
        unsafe { copy_to(simd, sample, table.values_mut().as_mut_ptr()) };
        table
    }

    #[inline(always)]
    pub(crate) fn panel(&mut self) -> PanelMut<'_, T> {
        PanelMut::new(self.values_mut(), LEN, 1, padded::<T>(LEN))
    }
}
