//! Some samples of a dataset, and their copies for a pass.

use alloc::vec::Vec;
use core::ops::Range;

use super::{Dataset, Inputs, Picked, TargetView};
use crate::float::Float;
use crate::kernel::dispatch::Kernel;
use crate::kernel::matrix::Matrix;
use crate::kernel::transfer::Pick;

/// Some samples of a dataset, in order.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a, T: Float> {
    pub data: &'a Dataset<'a, T>,
    pub pick: Pick<'a>,
    pub len: usize,
}

impl<'a, T: Float> Batch<'a, T> {
    #[inline]
    pub fn all(data: &'a Dataset<'a, T>) -> Self {
        Self { data, pick: data.pick(), len: data.len() }
    }

    #[inline]
    pub fn range(self, range: Range<usize>) -> Self {
        Self { pick: self.pick.skip(range.start), len: range.len(), ..self }
    }

    /// Part `index`, when the batch is cut into parts of `len` samples.
    #[inline]
    pub fn part(self, index: usize, len: usize) -> Self {
        self.range(index * len..self.len.min((index + 1) * len))
    }

    pub fn parts(self, len: usize) -> impl Iterator<Item = Self> {
        (0..self.len.div_ceil(len)).map(move |index| self.part(index, len))
    }

    /// Gives `work` the samples that are `chosen`, in order and at most `len` at a time. `list` is scratch.
    pub fn for_each_part_of(
        self,
        chosen: impl Fn(usize) -> bool,
        (len, list): (usize, &mut Vec<u32>),
        mut work: impl FnMut(Batch<'_, T>),
    ) {
        let mut samples = self.samples().filter(|&sample| chosen(sample)).peekable();
        while samples.peek().is_some() {
            list.clear();
            list.extend(samples.by_ref().take(len).map(|sample| sample as u32));
            work(Batch { pick: Pick::Listed(list), len: list.len(), ..self });
        }
    }

    /// The stored samples.
    #[inline]
    pub fn samples(self) -> impl Iterator<Item = usize> {
        (0..self.len).map(move |position| self.pick.get(position))
    }

    #[inline]
    pub fn inputs(self) -> Picked<'a, T> {
        Picked { from: self.data.inputs(), pick: self.pick, len: self.len }
    }

    /// Writes `width` targets for each sample. A label becomes its number if the width is 1, and
    /// otherwise a 1 in its row.
    #[inline]
    pub fn load_targets(self, kernel: Kernel<T>, width: usize, to: &mut Matrix<T>) {
        match self.data.targets() {
            TargetView::Values(view) => {
                Picked { from: Inputs::Dense(view), ..self.inputs() }.load(kernel, to)
            }
            TargetView::Labels(labels) => {
                to.resize(width, self.len).fill_with_zeros();
                for (column, label) in self.samples().map(|sample| labels[sample]).enumerate() {
                    let (row, value) =
                        if width == 1 { (0, T::of(label as f64)) } else { (label, T::ONE) };
                    to.column_mut(column)[row] = value;
                }
            }
        }
    }
}
