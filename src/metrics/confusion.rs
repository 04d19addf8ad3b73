//! Which classes are taken for which, and the scores that follow from that.

use alloc::{vec, vec::Vec};
use core::fmt;

use nalgebra::DMatrix;

use super::outputs::checked_labels;
use crate::data::Label;
use crate::error::{Result, check_size};

/// Keeps the table of counts within 128 MB.
const MAX_CLASSES: u64 = 4096;

/// How often each class was taken for each other.
///
/// ```
/// use perceptra::{metrics::ConfusionMatrix, prelude::*};
///
/// let confusion = ConfusionMatrix::new(&[0, 1, 1, 1], &[0, 0, 1, 1], 2)?;
/// assert_eq!(confusion.counts(), &dmatrix![1, 1; 0, 2]);
/// let first = confusion.per_class()[0];
/// assert_eq!((first.precision, first.recall), (1.0, 0.5));
/// assert_eq!(confusion.macro_average().recall, 0.75);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfusionMatrix {
    counts: DMatrix<usize>,
    /// The sums of its rows, and of its columns.
    support: Vec<usize>,
    predictions: Vec<usize>,
}

/// The scores of one class, or an average of them. A share of no samples is 0.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClassScores {
    /// The share of the samples predicted as the class that belong to it.
    pub precision: f64,
    /// The share of the samples of the class that were predicted as it.
    pub recall: f64,
    /// The harmonic mean of precision and recall.
    pub f1: f64,
    /// The number of samples of the class. In an average, of all classes.
    pub support: usize,
}

impl ConfusionMatrix {
    /// Counts the pairs of labels, which must be below `classes`.
    ///
    /// # Errors
    /// There are no samples, the lengths differ, a label is too large, or there are more than
    /// 4,096 classes.
    pub fn new(predicted: &[usize], actual: &[impl Label], classes: usize) -> Result<Self> {
        check_size("classes", classes as u64, MAX_CLASSES)?;
        let actual = checked_labels(actual, predicted.len(), classes)?;
        checked_labels(predicted, predicted.len(), classes)?;
        let mut counts = DMatrix::zeros(classes, classes);
        let (mut support, mut predictions) = (vec![0; classes], vec![0; classes]);
        for (&row, &column) in actual.iter().zip(predicted) {
            counts[(row, column)] += 1;
            support[row] += 1;
            predictions[column] += 1;
        }
        Ok(Self { counts, support, predictions })
    }

    /// The counts, with a row for each actual class and a column for each predicted one.
    pub fn counts(&self) -> &DMatrix<usize> {
        &self.counts
    }

    /// The scores of each class, in the order of the labels.
    pub fn per_class(&self) -> Vec<ClassScores> {
        (0..self.counts.nrows()).map(|class| self.scores(class)).collect()
    }

    /// The plain mean of the scores, over the classes that occur or are predicted.
    pub fn macro_average(&self) -> ClassScores {
        self.average(|class| usize::from(self.support[class] + self.predictions[class] > 0))
    }

    /// The mean of the scores, with each class weighted by its number of samples.
    pub fn weighted_average(&self) -> ClassScores {
        self.average(|class| self.support[class])
    }

    fn scores(&self, class: usize) -> ClassScores {
        let (support, predictions) = (self.support[class], self.predictions[class]);
        let hits_per = |samples: usize| self.counts[(class, class)] as f64 / samples.max(1) as f64;
        ClassScores {
            precision: hits_per(predictions),
            recall: hits_per(support),
            f1: 2.0 * hits_per(support + predictions),
            support,
        }
    }

    fn average(&self, weight: impl Fn(usize) -> usize) -> ClassScores {
        let scores = self.per_class();
        let weights: Vec<f64> = (0..scores.len()).map(|class| weight(class) as f64).collect();
        let mean = |score: fn(&ClassScores) -> f64| {
            let terms = scores.iter().zip(&weights).map(|(scores, weight)| score(scores) * weight);
            terms.sum::<f64>() / weights.iter().sum::<f64>()
        };
        ClassScores {
            precision: mean(|scores| scores.precision),
            recall: mean(|scores| scores.recall),
            f1: mean(|scores| scores.f1),
            support: self.support.iter().sum(),
        }
    }
}

/// A line for each actual class, with its counts by predicted class and then its scores.
impl fmt::Display for ConfusionMatrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.counts.max().max(self.counts.nrows()).ilog10() as usize + 2;
        f.write_str("actual")?;
        (0..self.counts.ncols()).try_for_each(|class| write!(f, "{class:width$}"))?;
        f.write_str("  precision  recall     F1")?;
        for (class, ClassScores { precision, recall, f1, .. }) in (0..).zip(self.per_class()) {
            write!(f, "\n{class:6}")?;
            self.counts.row(class).iter().try_for_each(|count| write!(f, "{count:width$}"))?;
            write!(f, "{precision:11.3}{recall:8.3}{f1:7.3}")?;
        }
        Ok(())
    }
}
