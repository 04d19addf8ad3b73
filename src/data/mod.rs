//! Inputs with their targets, checked once.

mod batch;
mod checks;
mod columns;
mod conversion;
mod copy;
mod inputs;
mod moments;
#[cfg(feature = "ndarray")]
pub(crate) mod ndarray;
mod rows;
mod samples;
mod sparse;
mod split;
mod targets;

use alloc::vec::Vec;
use core::hint::select_unpredictable;

pub(crate) use batch::Batch;
use checks::check_weights;
pub(crate) use checks::{
    PROBABILITY_SLACK, check_adds_up, check_sample_shape, check_values, check_view, checked_len,
    divide, flat_samples,
};
pub(crate) use columns::{Columns, List};
pub(crate) use copy::{copy_columns, reshape, to_matrix};
use inputs::StoredInputs;
pub(crate) use inputs::{Inputs, Picked};
pub use moments::Moments;
pub(crate) use moments::Spread;
pub use rows::Rows;
pub(crate) use rows::for_nested_tables;
pub use samples::Samples;
pub use sparse::SparseSamples;
pub(crate) use sparse::{check_entries, given_entries};
pub(crate) use split::Strata;
pub(crate) use targets::Given;
pub use targets::{Label, Targets, WithMissing};

use crate::error::{Conflict, Error, Result, check_index, check_size};
use crate::float::Float;
use crate::kernel::transfer::Pick;
use crate::kernel::view::View;

#[derive(Clone, Debug)]
enum StoredTargets<'a, T> {
    Values(Columns<'a, T>),
    Labels(List<'a, usize>),
}

/// A dataset's targets, for the passes.
#[derive(Clone, Copy)]
pub(crate) enum TargetView<'a, T> {
    Values(View<'a, T>),
    Labels(&'a [usize]),
}

/// Samples to train on or to score: inputs, [`Targets`] and optional weights.
///
/// A dataset borrows its values, unless it is made to [own them](Self::into_owned), and holds up to
/// 2³² - 1 samples. All values are checked to be finite when it is made. The constructor says how the samples lie, so that is never guessed.
///
/// ```
/// use perceptra::prelude::*;
///
/// let inputs = dmatrix![0.0, 0.0; 0.0, 1.0; 1.0, 0.0; 1.0, 1.0];
/// let data = Dataset::from_rows(&inputs, &[0, 1, 1, 0])?;
/// assert_eq!(data.len(), 4);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dataset<'a, T: Float = f32> {
    inputs: StoredInputs<'a, T>,
    targets: StoredTargets<'a, T>,
    has_missing: bool,
    /// One for each stored sample.
    weights: Option<List<'a, T>>,
    /// The stored samples that a subset consists of.
    selection: Option<Vec<u32>>,
}

impl<'a, T: Float> Dataset<'a, T> {
    /// From a matrix with a sample in each column, which is borrowed.
    ///
    /// # Errors
    /// There are no samples, the inputs and targets differ in their number of samples, or a value
    /// is not finite.
    pub fn from_columns(
        inputs: &'a (impl Samples<T> + ?Sized),
        targets: &'a (impl Targets<T> + ?Sized),
    ) -> Result<Self> {
        let (view, data) = (inputs.as_view(), Self::of_columns(inputs, targets));
        data.map_err(|error| match fits_transposed(&error, view) {
            true => Error::samples_in_rows((view.rows(), view.columns())),
            false => error,
        })
    }

    /// From a table with a sample in each row: a matrix, a `Vec` of rows or any other [`Rows`].
    /// It is copied once, unless its rows already lie one after another.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let rows = vec![vec![0.0, 1.0], vec![2.0, 3.0], vec![4.0, 5.0]];
    /// let data = Dataset::from_rows(&rows, &[0_u8, 1, 1])?;
    /// assert_eq!(data.to_inputs(), dmatrix![0.0, 2.0, 4.0; 1.0, 3.0, 5.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// The rows differ in length, or as for [`from_columns`](Self::from_columns).
    pub fn from_rows(
        inputs: &'a (impl Rows<T> + ?Sized),
        targets: &'a (impl Targets<T> + ?Sized),
    ) -> Result<Self> {
        let given = match targets.as_targets()? {
            Given::Matrix(view) => Given::Matrix(view.transposed()),
            other => other,
        };
        let inputs = inputs.to_columns()?;
        let data = Self::new(StoredInputs::Dense(inputs.clone()), given, targets.may_be_missing());
        let view = inputs.view();
        data.map_err(|error| match fits_transposed(&error, view) {
            true => Error::samples_in_columns((view.columns(), view.rows())),
            false => error,
        })
    }

    /// From a slice, which is borrowed, that holds samples of `width` values one after another.
    /// A matrix of targets has a sample in each column.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let points = [[0.0, 1.0], [2.0, 3.0], [4.0, 5.0]];
    /// assert_eq!(Dataset::from_slice(points.as_flattened(), 2, &[1.0, 5.0, 9.0])?.len(), 3);
    /// assert!(Dataset::from_slice(points.as_flattened(), 4, &[1.0]).is_err());
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// The slice does not divide into whole samples, or as for [`from_columns`](Self::from_columns).
    pub fn from_slice(
        inputs: &'a [T],
        width: usize,
        targets: &'a (impl Targets<T> + ?Sized),
    ) -> Result<Self> {
        let view = View::of_slice(inputs, width, divide("inputs", inputs.len(), width)?);
        Self::new(
            StoredInputs::Dense(Columns::Borrowed(view)),
            targets.as_targets()?,
            targets.may_be_missing(),
        )
    }

    /// From sparse samples, which are borrowed. A matrix of targets has a sample in each column.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let mut words = SparseSamples::new(1000);
    /// words.push(&[7, 512])?;
    /// words.push(&[7, 31, 999])?;
    /// let mut network = Network::<f32>::builder(1000).layer(1, Sigmoid).build(&mut StdRng::seed_from_u64(7))?;
    /// Trainer::new(BinaryCrossEntropy, Adam::new(0.1)).fit(&mut network, &Dataset::from_sparse(&words, &[0, 1])?)?;
    /// assert!(network.predictor().predict_indices(&[31])?[0] > 0.9);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`from_columns`](Self::from_columns).
    pub fn from_sparse(
        inputs: &'a SparseSamples<T>,
        targets: &'a (impl Targets<T> + ?Sized),
    ) -> Result<Self> {
        Self::new(StoredInputs::Sparse(inputs), targets.as_targets()?, targets.may_be_missing())
    }

    /// For inputs that are known to lie the right way.
    pub(crate) fn of_columns(
        inputs: &'a (impl Samples<T> + ?Sized),
        targets: &'a (impl Targets<T> + ?Sized),
    ) -> Result<Self> {
        Self::new(
            StoredInputs::Dense(Columns::Borrowed(inputs.as_view())),
            targets.as_targets()?,
            targets.may_be_missing(),
        )
    }

    fn new(
        inputs: StoredInputs<'a, T>,
        targets: Given<'a, T>,
        may_be_missing: bool,
    ) -> Result<Self> {
        let samples = inputs.view().columns();
        if samples == 0 {
            return Err(Error::EmptyData { what: "samples" });
        }
        check_size("samples", samples as u64, u32::MAX.into())?;
        let targets = match targets {
            Given::Matrix(view) => StoredTargets::Values(Columns::contiguous(view)?),
            Given::Samples(columns) => StoredTargets::Values(columns),
            Given::Flat(values) => {
                let width = divide("targets", values.len(), samples)?;
                StoredTargets::Values(Columns::Borrowed(View::of_slice(values, width, samples)))
            }
            Given::Labels(labels) => StoredTargets::Labels(labels),
        };
        let found = match &targets {
            StoredTargets::Values(values) => values.view().columns(),
            StoredTargets::Labels(labels) => labels.len(),
        };
        if found != samples {
            return Err(Error::SampleCount { what: "targets", expected: samples, found });
        }
        if let Inputs::Dense(view) = inputs.view() {
            check_values("input", view, false)?;
        }
        let has_missing = match &targets {
            StoredTargets::Values(values) => check_values("target", values.view(), may_be_missing)?,
            StoredTargets::Labels(_) => false,
        };
        Ok(Self { inputs, targets, has_missing, weights: None, selection: None })
    }

    /// Gives each sample a weight. In a loss, a weight of 2 counts like the sample given twice.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let data = Dataset::from_slice(&[1.0, 5.0], 1, &[0.0, 0.0])?.with_weights(&[3.0, 1.0])?;
    /// let network = Network::new([Layer::without_bias(dmatrix![1.0], Identity)?])?;
    /// assert_eq!(network.loss(&data, &MeanAbsoluteError)?, 2.0);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// There is not one weight for each sample, a weight is negative, their total is zero or not
    /// finite, or the dataset is a subset. Weigh the whole, and its subsets keep the weights.
    pub fn with_weights(self, weights: &'a [T]) -> Result<Self> {
        if self.selection.is_some() {
            return Err(Conflict::Subset { what: "weights" }.into());
        }
        if weights.len() != self.len() {
            return Err(Error::SampleCount {
                what: "weights",
                expected: self.len(),
                found: weights.len(),
            });
        }
        check_weights(weights)?;
        Ok(Self { weights: Some(List::Borrowed(weights)), ..self })
    }

    /// The number of samples, which is never zero.
    #[expect(clippy::len_without_is_empty, reason = "a dataset is never empty")]
    pub fn len(&self) -> usize {
        self.selection.as_ref().map_or(self.inputs.view().columns(), Vec::len)
    }

    /// The samples at `indices`, which may repeat. Only the indices are copied.
    ///
    /// # Errors
    /// There are no indices, or one is out of range.
    pub fn subset(&self, indices: &[usize]) -> Result<Self> {
        if indices.is_empty() {
            return Err(Error::EmptyData { what: "samples" });
        }
        indices.iter().try_for_each(|&index| check_index("sample", index, self.len()))?;
        Ok(self.select(indices.iter().map(|&index| self.pick().get(index) as u32).collect()))
    }

    /// The index of each sample in the values that the dataset was made from. For a subset or one
    /// side of a split, this tells which samples it has.
    pub fn indices(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        (0..self.len()).map(|position| self.pick().get(position))
    }

    /// The dataset of these stored samples.
    fn select(&self, selection: Vec<u32>) -> Self {
        Self {
            inputs: self.inputs.clone(),
            targets: self.targets.clone(),
            has_missing: self.has_missing,
            weights: self.weights.clone(),
            selection: Some(selection),
        }
    }

    /// The stored samples that the dataset consists of.
    #[inline]
    pub(crate) fn pick(&self) -> Pick<'_> {
        self.selection.as_deref().map_or(Pick::From(0), Pick::Listed)
    }

    /// All stored inputs, also those outside a subset.
    #[inline]
    pub(crate) fn inputs(&self) -> Inputs<'_, T> {
        self.inputs.view()
    }

    /// All stored targets, also those outside a subset.
    #[inline]
    pub(crate) fn targets(&self) -> TargetView<'_, T> {
        match &self.targets {
            StoredTargets::Values(values) => TargetView::Values(values.view()),
            StoredTargets::Labels(labels) => TargetView::Labels(labels),
        }
    }

    pub(crate) fn has_missing(&self) -> bool {
        self.has_missing
    }

    pub(crate) fn has_weights(&self) -> bool {
        self.weights.is_some()
    }

    #[inline]
    pub(crate) fn weight(&self, sample: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[sample].as_double())
    }

    /// The share of a stored sample's targets that are not missing.
    pub(crate) fn known_share(&self, sample: usize) -> f64 {
        match self.targets() {
            TargetView::Values(view) if self.has_missing => {
                view.column(sample).filter(|value| !value.as_double().is_nan()).count() as f64
                    / view.rows() as f64
            }
            _ => 1.0,
        }
    }

    /// The class of a stored sample: its label, or the class that its targets stand for.
    pub(crate) fn class(&self, sample: usize) -> usize {
        match self.targets() {
            TargetView::Labels(labels) => labels[sample],
            TargetView::Values(view) => class_of(view, sample),
        }
    }
}

/// Whether targets that do not fit the samples of `inputs` would fit its rows.
fn fits_transposed<T: Float>(error: &Error, inputs: View<'_, T>) -> bool {
    let (Error::SampleCount { found: count, .. } | Error::Indivisible { len: count, .. }) = *error
    else {
        return false;
    };
    count == inputs.rows()
}

/// The class that a column stands for: its one value rounded, or its first largest value.
pub(crate) fn class_of<T: Float>(view: View<'_, T>, column: usize) -> usize {
    match view.rows() {
        0 => return 0,
        1 => return usize::from(view.get(0, column) >= T::of(0.5)),
        _ => {}
    }
    // Where the largest lies is close to random, so a branch would be mispredicted.
    let best = (1..view.rows()).fold((0, view.get(0, column)), |(best, largest), row| {
        let value = view.get(row, column);
        (
            select_unpredictable(value > largest, row, best),
            if value > largest { value } else { largest },
        )
    });
    best.0
}
