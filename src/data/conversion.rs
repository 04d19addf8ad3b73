//! Copies of a dataset, or of its inputs or targets.

use alloc::{sync::Arc, vec::Vec};

use nalgebra::DMatrix;

use super::checks::{check_values, check_weights};
use super::inputs::{Inputs, StoredInputs};
use super::{Columns, Dataset, List, StoredTargets, TargetView};
use crate::error::Result;
use crate::float::{Float, compiled};
use crate::kernel::view::View;

impl<T: Float> Dataset<'_, T> {
    /// A copy of the inputs, zeros included, with a sample in each column. With [`to_labels`](Self::to_labels) or
    /// [`to_targets`](Self::to_targets), it scores one side of a split.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let data = Dataset::from_slice(&[1.0, 2.0, 3.0], 1, &[0, 1, 0])?;
    /// let test = data.subset(&[2, 1])?;
    /// assert_eq!(test.to_inputs(), dmatrix![3.0, 2.0]);
    /// assert_eq!((test.to_labels(), test.to_targets()), (Some(vec![0, 1]), None));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn to_inputs(&self) -> DMatrix<T> {
        compiled!(|data: &Dataset<'_, T>| -> DMatrix<T> { data.dense_inputs() })(self)
    }

    fn dense_inputs(&self) -> DMatrix<T> {
        let samples = match self.inputs() {
            Inputs::Dense(view) => return self.copy_of(view),
            Inputs::Sparse(samples) => samples,
        };
        let mut matrix = DMatrix::zeros(samples.width(), self.len());
        for (column, sample) in self.indices().enumerate() {
            samples.entries(sample).for_each(|(row, value)| matrix[(row, column)] = value);
        }
        matrix
    }

    /// A copy of the targets, with a sample in each column, unless they are labels.
    pub fn to_targets(&self) -> Option<DMatrix<T>> {
        let TargetView::Values(view) = self.targets() else { return None };
        Some(self.copy_of(view))
    }

    /// A copy of the labels, if the targets are labels.
    pub fn to_labels(&self) -> Option<Vec<usize>> {
        self.has_labels().then(|| self.indices().map(|sample| self.class(sample)).collect())
    }

    /// A dataset of the same samples that borrows nothing, such as for a function to return.
    /// Its [`indices`](Self::indices) count from 0.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// fn squares(count: u8) -> Result<Dataset<'static>, Error> {
    ///     let x: Vec<f32> = (0..count).map(f32::from).collect();
    ///     let y: Vec<f32> = x.iter().map(|x| x * x).collect();
    ///     Ok(Dataset::from_slice(&x, 1, &y)?.into_owned())
    /// }
    /// assert_eq!(squares(3)?.to_targets(), Some(dmatrix![0.0, 1.0, 4.0]));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn into_owned(self) -> Dataset<'static, T> {
        self.copy()
    }

    /// A copy in another precision, such as to train an `f32` network on `f64` data. Like
    /// [`into_owned`](Self::into_owned), it borrows nothing.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let data = Dataset::from_slice(&[0.1_f64], 1, &[0])?.cast::<f32>()?;
    /// assert_eq!(data.to_inputs(), dmatrix![0.1_f32]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// A value or a weight is too large for `U`.
    pub fn cast<U: Float>(&self) -> Result<Dataset<'static, U>> {
        let copy = self.copy();
        match copy.inputs() {
            Inputs::Dense(view) => check_values("input", view, false).map(drop)?,
            Inputs::Sparse(samples) => samples.check_finite()?,
        }
        if let TargetView::Values(view) = copy.targets() {
            check_values("target", view, true)?;
        }
        copy.weights.as_deref().map(check_weights).transpose()?;
        Ok(copy)
    }

    fn copy<U: Float>(&self) -> Dataset<'static, U> {
        let shared = |view| Columns::Shared(Arc::new(self.copy_of(view)));
        let weights = || self.indices().map(|sample| U::of(self.weight(sample))).collect();
        let targets = match self.targets() {
            TargetView::Values(view) => StoredTargets::Values(shared(view)),
            TargetView::Labels(labels) => StoredTargets::Labels(List::Shared(
                self.indices().map(|sample| labels[sample]).collect(),
            )),
        };
        Dataset {
            inputs: match self.inputs() {
                Inputs::Dense(view) => StoredInputs::Dense(shared(view)),
                Inputs::Sparse(samples) => {
                    StoredInputs::SharedSparse(Arc::new(samples.copy(self.indices())))
                }
            },
            targets,
            has_missing: self.has_missing,
            weights: self.has_weights().then(|| List::Shared(weights())),
            selection: None,
        }
    }

    fn copy_of<U: Float>(&self, view: View<'_, T>) -> DMatrix<U> {
        let mut values = Vec::with_capacity(view.rows() * self.len());
        let convert = |value: T| U::of(value.as_double());
        for sample in self.indices() {
            match view.contiguous_column(sample) {
                Some(column) => values.extend(column.iter().copied().map(convert)),
                None => values.extend(view.column(sample).map(convert)),
            }
        }
        DMatrix::from_vec(view.rows(), self.len(), values)
    }
}
