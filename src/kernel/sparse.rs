//! Columns of a tensor that are chosen by index: for embeddings, and for sparse samples.
//!
//! A block of sparse samples is a matrix of *entries*. Each column holds the count of its sample's
//! entries, and then the index and the value of each. Counts and indices are stored as bits.

use core::ops::Range;

use fearless_simd::prelude::*;

use super::element::Element;
use super::matrix::Matrix;
use super::tensor::Tensor;
use super::vector::{lanes, load, load_partial, prefetch, read, splat, starts, store, write};

/// The column that an input stands for. Callers have checked that it is whole and below `count`.
#[inline(always)]
pub fn index_in<T: Element>(count: usize, input: T) -> usize {
    (input.as_double() as usize).min(count - 1)
}

/// Makes room for `samples` of up to `most` entries each.
#[inline]
pub fn reserve_entries<T: Element>(block: &mut Matrix<T>, most: usize, samples: usize) {
    // Rounding up spares an allocation whenever a batch has a slightly longer sample.
    block.resize(2 * (most + 1).next_power_of_two(), samples);
}

/// Subnormal values become zero.
#[inline]
pub fn write_entries<T: Element>(
    block: &mut Matrix<T>,
    sample: usize,
    entries: impl ExactSizeIterator<Item = (usize, T)>,
) {
    let (count, pairs) = block.column_mut(sample).split_at_mut(1);
    count[0] = T::of_raw_bits(entries.len() as u64);
    for (pair, (index, value)) in pairs.as_chunks_mut().0.iter_mut().zip(entries) {
        let is_subnormal = -T::SMALLEST < value && value < T::SMALLEST;
        *pair = [T::of_raw_bits(index as u64), if is_subnormal { T::ZERO } else { value }];
    }
}

/// A sample's entries for the `len` inputs from `start` on, with their indices counted from there.
#[inline(always)]
pub fn entries<T: Element>(
    block: &Matrix<T>,
    sample: usize,
    start: usize,
    len: usize,
) -> impl Iterator<Item = (usize, T)> + Clone {
    let column = block.column(sample);
    let pairs = &column[1..].as_chunks().0[..column[0].raw_bits() as usize];
    let shifted = pairs
        .iter()
        .map(move |&[index, value]| ((index.raw_bits() as usize).wrapping_sub(start), value));
    shifted.filter(move |entry| entry.0 < len)
}

/// Which columns of a tensor an operation has read.
#[derive(Clone, Copy)]
pub enum Lookup<'a, T: Element> {
    /// One for each row, with the results side by side.
    Indices(&'a Matrix<T>),
    /// Those of the [`entries`] from a start and for a length, with the results added up.
    Entries(&'a Matrix<T>, usize, usize),
}

/// One reading of a column, which adds `factor` times some `rows` of a sample's delta to its gradient.
#[derive(Clone, Debug)]
pub struct Reading<T> {
    pub column: usize,
    pub factor: T,
    pub sample: usize,
    pub rows: Range<usize>,
}

impl<T: Element> Lookup<'_, T> {
    /// In the order of the samples, for a tensor of this shape.
    #[inline]
    pub fn for_each(self, (rows, columns): (usize, usize), mut take: impl FnMut(Reading<T>)) {
        let (Self::Indices(block) | Self::Entries(block, ..)) = self;
        for sample in 0..block.columns() {
            match self {
                Self::Indices(_) => {
                    block.column(sample).iter().enumerate().for_each(|(slot, &index)| {
                        take(Reading {
                            column: index_in(columns, index),
                            factor: T::ONE,
                            sample,
                            rows: slot * rows..(slot + 1) * rows,
                        })
                    })
                }
                Self::Entries(_, start, len) => {
                    entries(block, sample, start, len).for_each(|(column, factor)| {
                        take(Reading { column, factor, sample, rows: 0..rows })
                    })
                }
            }
        }
    }
}

/// Writes `W x + b`, where `x` is the run of each sample's inputs from `start` on.
#[inline(always)]
pub fn sum_columns<S: Simd, T: Element>(
    simd: S,
    weights: &Tensor<T>,
    block: &Matrix<T>,
    start: usize,
    bias: Option<&Tensor<T>>,
    sums: &mut Matrix<T>,
) {
    let (layout, bias, mut sums) = (weights.layout(), bias.map(Tensor::values), sums.panel_mut());
    assert!(layout.rows == sums.rows());
    let terms = |sample| entries(block, sample, start, layout.columns);
    for sample in 0..block.columns() {
        let sums = sums.padded_column(sample);
        if layout.transposed {
            sums.fill(T::ZERO);
            for row in 0..layout.rows {
                let (weights, mut sum) = (
                    weights.panel().column(row),
                    splat(simd, bias.map_or(T::ZERO, |bias| bias[row])),
                );
                for (column, value) in terms(sample) {
                    sum = splat(simd, weights[column]).mul_add(value, sum);
                }
                sums[row] = sum[0];
            }
            continue;
        }
        let mut row = 0;
        while row < layout.rows {
            // SAFETY: the strip's vectors start within the rows, and the terms within the columns.
            row += unsafe {
                match (layout.rows - row).div_ceil(lanes::<S, T>()) {
                    8.. => strip::<S, T, 8>(simd, weights, terms(sample), bias, sums, row),
                    4.. => strip::<S, T, 4>(simd, weights, terms(sample), bias, sums, row),
                    2.. => strip::<S, T, 2>(simd, weights, terms(sample), bias, sums, row),
                    _ => strip::<S, T, 1>(simd, weights, terms(sample), bias, sums, row),
                }
            };
        }
    }
}

/// Computes `V` vectors of sums from `row` on, and returns their rows.
///
/// # Safety
/// The vectors must start within the rows of `weights` and of `sums`, and each term name a stored column.
#[inline(always)]
unsafe fn strip<S: Simd, T: Element, const V: usize>(
    simd: S,
    weights: &Tensor<T>,
    terms: impl Iterator<Item = (usize, T)>,
    bias: Option<&[T]>,
    sums: &mut [T],
    row: usize,
) -> usize {
    let (weights, width, mut totals) =
        (weights.panel(), lanes::<S, T>(), [splat(simd, T::ZERO); V]);
    if let Some(bias) = bias {
        for v in 0..V {
            totals[v] = load(simd, bias, row + v * width);
        }
    }
    for (column, value) in terms {
        for v in 0..V {
            // SAFETY: the caller's promise.
            let weights = unsafe {
                read(simd, weights.as_ptr().add(column * weights.stride() + row + v * width))
            };
            totals[v] = weights.mul_add(value, totals[v]);
        }
    }
    for v in 0..V {
        // SAFETY: the caller's promise.
        unsafe { write::<S, T>(totals[v], sums.as_mut_ptr().add(row + v * width)) };
    }
    V * width
}

/// Fills the front of the padded `total` with the sum of `terms`, each a factor and its values.
#[inline(always)]
pub fn add_up_scaled<S: Simd, T: Element>(
    simd: S,
    terms: &mut dyn Iterator<Item = (T, &[T])>,
    total: &mut [T],
) {
    for (index, (factor, values)) in terms.enumerate() {
        for at in starts::<S, T>(values.len()) {
            let sum = if index == 0 { splat(simd, T::ZERO) } else { load(simd, total, at) };
            store::<S, T>(load_partial(simd, &values[at..]).mul_add(factor, sum), total, at);
        }
    }
}

/// Asks for `values`, which the CPU cannot foresee since they were chosen by an index.
#[inline(always)]
pub fn fetch<T: Element>(values: &[T]) {
    values.chunks(T::LINE).for_each(|line| prefetch(line.as_ptr()));
}
