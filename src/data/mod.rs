//! Inputs with their targets, checked once and borrowed.

mod copy;
mod samples;
mod split;

use alloc::vec::Vec;
use core::hint::select_unpredictable;

use nalgebra::{DMatrix, Dim, Matrix, RawStorage};

pub(crate) use copy::{copy_columns, to_matrix};
pub(crate) use samples::Given;
pub use samples::{Samples, Targets, WithMissing};

use crate::error::{Error, Result, check_index, check_size};
use crate::float::Float;
use crate::kernel::transfer::Pick;
use crate::kernel::view::View;

/// How far a sample's probabilities may be from adding up to 1. Rounded ones still pass.
const PROBABILITY_SLACK: f64 = 0.02;

/// Values with a sample in each column.
#[derive(Clone, Debug)]
enum Columns<'a, T> {
    Borrowed(View<'a, T>),
    Owned(DMatrix<T>),
}

impl<'a, T: Float> Columns<'a, T> {
    /// Training reads whole samples in random order, which is slow unless each is contiguous.
    fn contiguous(view: View<'a, T>) -> Self {
        if view.columns() == 0 || view.contiguous_column(0).is_some() {
            return Self::Borrowed(view);
        }
        Self::Owned(DMatrix::from_fn(view.rows(), view.columns(), |row, column| {
            view.get(row, column)
        }))
    }

    #[inline]
    fn view(&self) -> View<'_, T> {
        match self {
            Self::Borrowed(view) => *view,
            Self::Owned(matrix) => View::of_matrix(matrix),
        }
    }
}

#[derive(Clone, Debug)]
enum Stored<'a, T> {
    Values(Columns<'a, T>),
    Labels(&'a [usize]),
}

/// A dataset's targets, for the passes.
#[derive(Clone, Copy)]
pub(crate) enum TargetView<'a, T> {
    Values(View<'a, T>),
    Labels(&'a [usize]),
}

/// Samples to train on or to score: inputs, [`Targets`] and optional weights.
///
/// A dataset borrows its values and holds up to 2³² - 1 samples. All values are checked to be
/// finite when it is made. The constructor says how the samples lie, so that is never guessed.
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
    inputs: Columns<'a, T>,
    targets: Stored<'a, T>,
    has_missing: bool,
    /// One for each stored sample.
    weights: Option<&'a [T]>,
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
        Self::new(
            Columns::Borrowed(inputs.as_view()),
            targets.as_targets(),
            targets.may_be_missing(),
        )
    }

    /// From a matrix with a sample in each row, as in a table. nalgebra stores matrices by
    /// columns, so this makes one transposed copy.
    ///
    /// # Errors
    /// As for [`from_columns`](Self::from_columns).
    pub fn from_rows<R: Dim, C: Dim>(
        inputs: &'a Matrix<T, R, C, impl RawStorage<T, R, C>>,
        targets: &'a (impl Targets<T> + ?Sized),
    ) -> Result<Self> {
        let given = match targets.as_targets() {
            Given::Matrix(view) => Given::Matrix(view.transposed()),
            other => other,
        };
        Self::new(
            Columns::contiguous(View::of_matrix(inputs).transposed()),
            given,
            targets.may_be_missing(),
        )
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
        Self::new(Columns::Borrowed(view), targets.as_targets(), targets.may_be_missing())
    }

    /// With gradients by a network's outputs in place of the targets.
    pub(crate) fn of_gradients(inputs: View<'a, T>, gradients: View<'a, T>) -> Result<Self> {
        check_values("output gradient", gradients, false)?;
        Self::new(Columns::Borrowed(inputs), Given::Matrix(gradients), false)
    }

    fn new(inputs: Columns<'a, T>, targets: Given<'a, T>, may_be_missing: bool) -> Result<Self> {
        let samples = inputs.view().columns();
        if samples == 0 {
            return Err(Error::EmptyData { what: "samples" });
        }
        check_size("samples", samples as u64, u32::MAX.into())?;
        let targets = match targets {
            Given::Matrix(view) => Stored::Values(Columns::contiguous(view)),
            Given::Flat(values) => {
                let width = divide("targets", values.len(), samples)?;
                Stored::Values(Columns::Borrowed(View::of_slice(values, width, samples)))
            }
            Given::Labels(labels) => Stored::Labels(labels),
        };
        let found = match &targets {
            Stored::Values(values) => values.view().columns(),
            Stored::Labels(labels) => labels.len(),
        };
        if found != samples {
            return Err(Error::SampleCount { what: "targets", expected: samples, found });
        }
        check_values("input", inputs.view(), false)?;
        let has_missing = match &targets {
            Stored::Values(values) => check_values("target", values.view(), may_be_missing)?,
            Stored::Labels(_) => false,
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
            return Err(Error::Incompatible {
                what: "with_weights".into(),
                with: "a subset: weigh the whole dataset first",
            });
        }
        if weights.len() != self.len() {
            return Err(Error::SampleCount {
                what: "weights",
                expected: self.len(),
                found: weights.len(),
            });
        }
        let mut total = 0.0;
        for (sample, value) in weights.iter().map(|weight| weight.as_double()).enumerate() {
            total += value;
            let expected = if !(0.0..f64::INFINITY).contains(&value) {
                "finite and at least 0"
            } else if total == f64::INFINITY {
                // A mean over an infinite total would be zero, and nothing would be learned.
                "small enough for a finite total"
            } else {
                continue;
            };
            return Err(Error::InvalidData { what: "weight", sample, expected, value });
        }
        if total == 0.0 {
            return Err(Error::EmptyData { what: "samples with a weight above 0" });
        }
        Ok(Self { weights: Some(weights), ..self })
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
    pub fn subset(&self, indices: &[usize]) -> Result<Dataset<'_, T>> {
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

    /// A copy of the inputs, with a sample in each column. With [`to_labels`](Self::to_labels) or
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
        self.copy_of(self.inputs())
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

    fn copy_of(&self, view: View<'_, T>) -> DMatrix<T> {
        let mut values = Vec::with_capacity(view.rows() * self.len());
        for sample in self.indices() {
            match view.contiguous_column(sample) {
                Some(column) => values.extend_from_slice(column),
                None => values.extend(view.column(sample)),
            }
        }
        DMatrix::from_vec(view.rows(), self.len(), values)
    }

    /// The dataset of these stored samples.
    fn select(&self, selection: Vec<u32>) -> Dataset<'_, T> {
        let targets = match self.targets() {
            TargetView::Values(view) => Stored::Values(Columns::Borrowed(view)),
            TargetView::Labels(labels) => Stored::Labels(labels),
        };
        Dataset {
            inputs: Columns::Borrowed(self.inputs()),
            targets,
            has_missing: self.has_missing,
            weights: self.weights,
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
    pub(crate) fn inputs(&self) -> View<'_, T> {
        self.inputs.view()
    }

    /// All stored targets, also those outside a subset.
    #[inline]
    pub(crate) fn targets(&self) -> TargetView<'_, T> {
        match &self.targets {
            Stored::Values(values) => TargetView::Values(values.view()),
            Stored::Labels(labels) => TargetView::Labels(labels),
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
        self.weights.map_or(1.0, |weights| weights[sample].as_double())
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

/// Refuses a sample whose probabilities do not add up to 1.
pub(crate) fn check_adds_up<T: Float>(
    what: &'static str,
    view: View<'_, T>,
    sample: usize,
) -> Result<()> {
    let value: f64 = view.column(sample).map(T::as_double).sum();
    if (value - 1.0).abs() > PROBABILITY_SLACK {
        return Err(Error::InvalidData { what, sample, expected: "1", value });
    }
    Ok(())
}

/// How many times `divisor` goes into `len`, which it must do evenly.
pub(crate) fn divide(what: &'static str, len: usize, divisor: usize) -> Result<usize> {
    match len.checked_rem(divisor) {
        Some(0) => Ok(len / divisor),
        _ => Err(Error::Indivisible { what, len, divisor }),
    }
}

/// Refuses values that are not finite, except NaN if `may_be_missing`. Returns whether there is one.
pub(crate) fn check_values<T: Float>(
    what: &'static str,
    view: View<'_, T>,
    may_be_missing: bool,
) -> Result<bool> {
    let kernel = T::kernel();
    if view.as_slice().is_some_and(|values| kernel.all_finite(values)) {
        return Ok(false);
    }
    let mut has_missing = false;
    for sample in 0..view.columns() {
        if view.contiguous_column(sample).is_some_and(|values| kernel.all_finite(values)) {
            continue;
        }
        for (index, value) in view.column(sample).map(T::as_double).enumerate() {
            if may_be_missing && value.is_nan() {
                has_missing = true;
            } else if !value.is_finite() {
                return Err(Error::NonFiniteData { what, sample, index, value });
            }
        }
    }
    Ok(has_missing)
}
