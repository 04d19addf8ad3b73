//! How well a model's answers agree with the right ones.

use alloc::{format, string::String, vec, vec::Vec};
use core::fmt;

use nalgebra::DMatrix;

use super::calibration::probabilities;
use crate::Result;
use crate::metrics::{self, ClassScores, ConfusionMatrix};
use crate::table::columns::{Value, Values};

/// The most classes whose scores are printed.
const SHOWN_CLASSES: usize = 30;

/// How well a target is predicted on rows that were not learned from. Each row counts once.
///
/// ```
/// use perceptra::table::{Learner, Table};
///
/// let sizes = |masses: &[i32]| Vec::from_iter(masses.iter().map(|&mass| if mass < 20 { "small" } else { "large" }));
/// let masses = Vec::from_iter(0..40);
/// let table = Table::new().numbers("mass", masses.clone())?.texts("size", sizes(&masses))?;
/// let (model, _) = Learner::new().classify(&table, "size")?;
///
/// let test = Table::new().numbers("mass", [3, 30, 35])?.texts("size", ["small", "small", "large"])?;
/// let score = &model.score(&test)?[0];
/// let (label, small) = &score.classes[1];
/// assert_eq!((label.as_str(), small.precision, small.recall), ("small", 1.0, 0.5));
/// # Ok::<(), perceptra::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// The target's name.
    pub target: String,
    /// `accuracy`, or `RMSE` in the target's units.
    pub metric: &'static str,
    /// The model's score.
    pub value: f64,
    /// The score of always answering the commonest class, or the mean.
    pub baseline: f64,
    /// For a classifier, the [log loss](metrics::log_loss) on the rows whose class it knows.
    pub log_loss: Option<f64>,
    /// For a classifier, the [area under the ROC curve](metrics::roc_auc) on those rows, if they
    /// have two classes or more.
    pub roc_auc: Option<f64>,
    /// For a classifier, each label with its precision and recall.
    pub classes: Vec<(String, ClassScores)>,
    /// For a regressor, the mean absolute error.
    pub mae: Option<f64>,
    /// For a regressor, [R²](metrics::r2).
    pub r2: Option<f64>,
}

/// A target column, with the rows to score and those that the constant answer is taken from.
pub(super) struct Trial<'a> {
    pub name: &'a str,
    pub truth: &'a Values<'a>,
    pub rows: &'a [usize],
    pub known: (&'a Values<'a>, &'a [usize]),
}

impl Trial<'_> {
    fn plain(&self, metric: &'static str, [value, baseline]: [f64; 2]) -> Score {
        let (log_loss, roc_auc, classes, mae, r2) = Default::default();
        Score {
            target: self.name.into(),
            metric,
            value,
            baseline,
            log_loss,
            roc_auc,
            classes,
            mae,
            r2,
        }
    }

    /// Scores the `logits` of each row. A class that is not among the `labels` is never right.
    pub fn of_classes(&self, labels: &[String], logits: &[f32]) -> Result<Score> {
        let class = |value| if let Value::Word(class) = value { Some(class) } else { None };
        let mut counts = vec![0_usize; labels.len() + 1];
        self.known
            .1
            .iter()
            .filter_map(|&row| class(self.known.0.get(row)))
            .for_each(|at| counts[at] += 1);
        let commonest = (0..labels.len()).max_by_key(|&class| counts[class]);

        let (mut actual, mut predicted, mut shares) = (Vec::new(), Vec::new(), Vec::new());
        for (&row, logits) in self.rows.iter().zip(logits.chunks(labels.len())) {
            let Some(class) = class(self.truth.get(row)) else { continue };
            actual.push(class);
            predicted.push(metrics::label(logits)?);
            shares.extend(probabilities(logits).filter(|_| class < labels.len()));
        }
        let confusion = ConfusionMatrix::new(&predicted, &actual, labels.len() + 1)?;
        let constant = vec![commonest.unwrap_or(0); actual.len()];
        let accuracies =
            [metrics::accuracy(&predicted, &actual)?, metrics::accuracy(&constant, &actual)?];
        actual.retain(|&class| class < labels.len());
        let shares = DMatrix::from_vec(labels.len(), actual.len(), shares);
        Ok(Score {
            log_loss: metrics::log_loss(&shares, &actual).ok(),
            roc_auc: metrics::roc_auc(&shares, &actual).ok(),
            classes: labels.iter().cloned().zip(confusion.per_class()).collect(),
            ..self.plain("accuracy", accuracies)
        })
    }

    /// Scores the value that is `predicted` for each row.
    pub fn of_values(&self, predicted: impl Iterator<Item = f64>) -> Score {
        let seen =
            Vec::from_iter(self.known.1.iter().filter_map(|&row| self.known.0.get(row).known()));
        let mean: f64 = seen.iter().map(|value| value / seen.len() as f64).sum();
        let pairs = self.rows.iter().zip(predicted);
        let (actual, predicted): (Vec<f64>, Vec<f64>) =
            pairs.filter_map(|(&row, value)| Some((self.truth.get(row).known()?, value))).unzip();
        // A rare target may have no value among these rows.
        let rmse = |predicted: &[f64]| metrics::rmse(predicted, &actual).unwrap_or(f64::NAN);
        Score {
            mae: metrics::mae(&predicted, &actual).ok(),
            r2: metrics::r2(&predicted, &actual).ok(),
            ..self.plain("RMSE", [rmse(&predicted), rmse(&vec![mean; actual.len()])])
        }
    }
}

fn figure(score: f64) -> String {
    let is_plain = score == 0.0 || (0.01..1e7).contains(&score.abs());
    if is_plain { format!("{score:.4}") } else { format!("{score:.3e}") }
}

/// The main score on the first line, and the others below it.
impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { metric, target, .. } = self;
        let [value, baseline] = [self.value, self.baseline].map(figure);
        write!(f, "{metric} for {target:?}: {value} (baseline, a constant answer: {baseline})")?;
        let others = [
            ("log loss", self.log_loss),
            ("ROC AUC", self.roc_auc),
            ("MAE", self.mae),
            ("R²", self.r2),
        ];
        let others =
            others.iter().filter_map(|&(name, score)| Some(format!("{name} {}", figure(score?))));
        others
            .reduce(|all, next| all + ", " + &next)
            .map_or(Ok(()), |all| write!(f, "\n  {all}"))?;

        let mut classes = Vec::from_iter(self.classes.iter().filter(|class| class.1.support > 0));
        let hidden = classes.len().saturating_sub(SHOWN_CLASSES);
        if hidden > 0 {
            classes.sort_by(|one, other| one.1.recall.total_cmp(&other.1.recall));
        }
        for (label, ClassScores { precision, recall, support, .. }) in
            classes.iter().take(SHOWN_CLASSES)
        {
            write!(
                f,
                "\n  precision {precision:.3}, recall {recall:.3} for {label:?}, in {support} rows"
            )?;
        }
        if hidden > 0 { write!(f, "\n  and {hidden} classes with no worse recall") } else { Ok(()) }
    }
}
