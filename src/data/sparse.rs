//! Samples that are mostly zeros, by their other values.

use alloc::{vec, vec::Vec};

use crate::error::{Error, Result, check_length, check_size};
use crate::float::{Float, compiled};

/// Samples that are given by the indices of their inputs that are not zero, such as the words of a
/// text or the pieces on a board. They take 8 bytes each, 4 for each index, and room for each value
/// unless all are 1.
///
/// Give them to [`Dataset::from_sparse`](crate::Dataset::from_sparse) or
/// [`Network::forward_sparse`](crate::Network::forward_sparse). The [manual](crate::manual::graphs)
/// says how they are trained on.
///
/// ```
/// use perceptra::prelude::*;
///
/// let mut samples = SparseSamples::new(4);
/// samples.push(&[0, 3])?;
/// samples.push_with_values(&[2], &[0.5])?;
/// let network = Network::new([Layer::without_bias(dmatrix![1.0, 2.0, 4.0, 8.0], Identity)?])?;
/// assert_eq!(network.forward_sparse(&samples)?, dmatrix![9.0, 2.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SparseSamples<T: Float = f32> {
    width: usize,
    /// Where each sample's entries start, and where the last one's end.
    starts: Vec<usize>,
    /// Rising within each sample.
    indices: Vec<u32>,
    /// Empty while all are 1.
    values: Vec<T>,
    /// A sample while it is sorted.
    pending: Vec<(u32, T)>,
}

impl<T: Float> SparseSamples<T> {
    /// No samples yet. Each will have `width` inputs.
    pub fn new(width: usize) -> Self {
        Self {
            width,
            starts: vec![0],
            indices: Vec::new(),
            values: Vec::new(),
            pending: Vec::new(),
        }
    }

    /// Adds a sample whose inputs at `indices` are 1. They may come in any order, and an index
    /// that is repeated counts each time.
    ///
    /// # Errors
    /// An index is not below the width, or not below 2³². Nothing is then added.
    pub fn push(&mut self, indices: &[usize]) -> Result<()> {
        self.add(indices, None)
    }

    /// Like [`push`](Self::push), with a value for each index.
    ///
    /// # Errors
    /// As there, or the lengths differ, or a value is not finite.
    pub fn push_with_values(&mut self, indices: &[usize], values: &[T]) -> Result<()> {
        self.add(indices, Some(values))
    }

    /// Removes all samples, and keeps their memory for the next batch.
    pub fn clear(&mut self) {
        self.starts.truncate(1);
        self.indices.clear();
        self.values.clear();
    }

    /// The number of samples.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether there are no samples.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of inputs in a sample, zeros included.
    pub fn width(&self) -> usize {
        self.width
    }

    fn add(&mut self, indices: &[usize], values: Option<&[T]>) -> Result<()> {
        compiled!(|samples: &mut SparseSamples<T>,
                   indices: &[usize],
                   values: Option<&[T]>|
         -> Result<()> {
            check_entries(samples.len(), samples.width, indices, values)?;
            samples.add_checked(indices, values)
        })(self, indices, values)
    }

    fn add_checked(&mut self, indices: &[usize], values: Option<&[T]>) -> Result<()> {
        let (sample, pending) = (self.len(), &mut self.pending);
        check_size(
            "inputs before an index",
            indices.iter().copied().max().unwrap_or(0) as u64,
            u32::MAX.into(),
        )?;
        pending.clear();
        pending.extend(given_entries(indices, values).map(|(index, value)| (index as u32, value)));
        pending.sort_unstable_by_key(|entry| entry.0);
        pending.dedup_by(|next, first| {
            let is_repeat = next.0 == first.0;
            first.1 += if is_repeat { next.1 } else { T::ZERO };
            is_repeat
        });
        pending.retain(|entry| entry.1 != T::ZERO);
        if let Some(&(index, value)) = pending.iter().find(|entry| !entry.1.is_finite()) {
            return Err(Error::NonFiniteData {
                what: "input",
                sample,
                index: index as usize,
                value: value.as_double(),
            });
        }
        if !self.values.is_empty() || pending.iter().any(|entry| entry.1 != T::ONE) {
            self.values.resize(self.indices.len(), T::ONE);
            self.values.extend(pending.iter().map(|entry| entry.1));
        }
        self.indices.extend(pending.iter().map(|entry| entry.0));
        self.starts.push(self.indices.len());
        Ok(())
    }

    /// One sample's indices and values, in the order of the indices.
    #[inline]
    pub(crate) fn entries(&self, sample: usize) -> impl ExactSizeIterator<Item = (usize, T)> {
        (self.starts[sample]..self.starts[sample + 1])
            .map(|at| (self.indices[at] as usize, self.values.get(at).copied().unwrap_or(T::ONE)))
    }

    pub(crate) fn get(&self, input: usize, sample: usize) -> T {
        let own = &self.indices[self.starts[sample]..self.starts[sample + 1]];
        let found = own.binary_search_by_key(&input, |&index| index as usize).ok();
        found.map_or(T::ZERO, |at| {
            self.values.get(self.starts[sample] + at).copied().unwrap_or(T::ONE)
        })
    }

    pub(crate) fn mean_entries(&self) -> usize {
        self.indices.len() / self.len().max(1)
    }

    /// A copy of some `samples`, whose values are rounded to `U` and may then be infinite.
    pub(super) fn copy<U: Float>(&self, samples: impl Iterator<Item = usize>) -> SparseSamples<U> {
        let mut copy = SparseSamples::new(self.width);
        for sample in samples {
            let own = self.starts[sample]..self.starts[sample + 1];
            copy.values.extend(
                self.values
                    .get(own.clone())
                    .into_iter()
                    .flatten()
                    .map(|value| U::of(value.as_double())),
            );
            copy.indices.extend_from_slice(&self.indices[own]);
            copy.starts.push(copy.indices.len());
        }
        copy
    }

    pub(super) fn check_finite(&self) -> Result<()> {
        let Some(at) = self.values.iter().position(|value| !value.is_finite()) else {
            return Ok(());
        };
        let (sample, value) =
            (self.starts.partition_point(|&start| start <= at) - 1, self.values[at].as_double());
        Err(Error::NonFiniteData { what: "input", sample, index: self.indices[at] as usize, value })
    }
}

#[cfg(feature = "nalgebra-sparse")]
impl<T: Float> SparseSamples<T> {
    /// Copies a matrix with a sample in each column.
    ///
    /// ```
    /// use perceptra::nalgebra_sparse::CscMatrix;
    /// use perceptra::prelude::*;
    ///
    /// let samples = SparseSamples::from_columns(&CscMatrix::from(&dmatrix![0.0, 2.0, 0.0; 3.0, 0.0, 0.0]))?;
    /// assert_eq!((samples.len(), samples.width()), (3, 2));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`push_with_values`](Self::push_with_values).
    pub fn from_columns(matrix: &nalgebra_sparse::CscMatrix<T>) -> Result<Self> {
        let mut samples = Self::new(matrix.nrows());
        matrix.col_iter().try_for_each(|column| {
            samples.push_with_values(column.row_indices(), column.values())
        })?;
        Ok(samples)
    }

    /// Copies a matrix with a sample in each row.
    ///
    /// # Errors
    /// As for [`push_with_values`](Self::push_with_values).
    pub fn from_rows(matrix: &nalgebra_sparse::CsrMatrix<T>) -> Result<Self> {
        let mut samples = Self::new(matrix.ncols());
        matrix
            .row_iter()
            .try_for_each(|row| samples.push_with_values(row.col_indices(), row.values()))?;
        Ok(samples)
    }
}

/// Checks a sample of `width` inputs as a caller gives it.
#[inline]
pub(crate) fn check_entries<T: Float>(
    sample: usize,
    width: usize,
    indices: &[usize],
    values: Option<&[T]>,
) -> Result<()> {
    check_length(
        "the list of a sparse sample's values",
        indices.len(),
        values.map_or(indices.len(), <[T]>::len),
    )?;
    match indices.iter().find(|&&index| index >= width) {
        Some(&index) => Err(Error::SparseIndex { sample, index, width }),
        None => Ok(()),
    }
}

#[inline]
pub(crate) fn given_entries<T: Float>(
    indices: &[usize],
    values: Option<&[T]>,
) -> impl ExactSizeIterator<Item = (usize, T)> {
    indices
        .iter()
        .enumerate()
        .map(move |(at, &index)| (index, values.map_or(T::ONE, |values| values[at])))
}
