//! Fitted models, and their predictions.

use alloc::{
    borrow::Cow,
    format,
    string::{String, ToString},
    vec::Vec,
};
use std::io::{self, Write};

use nalgebra::DMatrix;

use super::calibration::probabilities;
use super::ensemble::Ensemble;
use super::export;
use super::raw::NetworkInput;
use super::report::Unfamiliar;
use super::scores::Score;
use super::target::OutputMeaning;
use crate::error::{Allowed, TableError};
use crate::format::disk::failure;
use crate::table::cells::Table;
use crate::table::read::Reader;
use crate::table::text::is_number;
use crate::{Float, Network, Result, metrics};

/// Predicts the class of each row of a table. It comes from [`Learner::classify`](super::Learner::classify).
///
/// ```
/// use perceptra::table::{Learner, Table};
///
/// let sizes = (0..40).map(|mass| if mass < 20 { "small" } else { "large" });
/// let table = Table::new().numbers("mass", 0..40)?.texts("size", sizes)?;
/// let (model, _) = Learner::new().classify(&table, "size")?;
///
/// let new = Table::new().numbers("mass", [3, 35])?;
/// assert_eq!(model.predict(&new)?, ["small", "large"]);
/// assert_eq!(model.classes(), ["large", "small"]);
/// assert!(model.probabilities(&new)?[(0, 1)] > 0.9);
/// # Ok::<(), perceptra::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Classifier {
    pub(super) ensemble: Ensemble,
}

impl Classifier {
    /// The labels as the training table spells them, in sorted order.
    pub fn classes(&self) -> &[String] {
        self.ensemble.meaning.classes()
    }

    /// The likeliest label for each row.
    ///
    /// # Errors
    /// The table lacks a column that the model needs, a cell does not fit its column, or a row
    /// of empty cells lies between others.
    pub fn predict(&self, table: &Table) -> Result<Vec<&str>> {
        let mut labels = Vec::with_capacity(table.rows());
        self.ensemble.predict(table, |_, _, logits| {
            let mut each = logits.chunks(self.classes().len()).map(metrics::label);
            each.try_for_each(|label| label.map(|label| labels.push(&*self.classes()[label])))
        })?;
        Ok(labels)
    }

    /// A row for each of the table's, with a column for each of the [classes](Self::classes).
    ///
    /// # Errors
    /// As for [`predict`](Self::predict).
    pub fn probabilities(&self, table: &Table) -> Result<DMatrix<f64>> {
        let mut values = Vec::new();
        let rows = self.ensemble.predict(table, |_, _, logits| {
            values.extend(logits.chunks(self.classes().len()).flat_map(probabilities));
            Ok(())
        })?;
        Ok(DMatrix::from_row_slice(rows, self.classes().len(), &values))
    }

    /// Writes the [probabilities](Self::probabilities) as CSV, under a header of the classes.
    ///
    /// A label that a spreadsheet would run as a formula gets a `'` in front.
    ///
    /// # Errors
    /// Writing fails, or as for [`predict`](Self::predict).
    pub fn write_probabilities(&self, table: &Table, output: impl Write) -> Result<()> {
        let probabilities = self.probabilities(table)?;
        let mut writer = csv::Writer::from_writer(output);
        let mut write = || {
            writer.write_record(self.classes().iter().map(|class| as_text(class).into_owned()))?;
            for row in probabilities.row_iter() {
                writer.write_record(row.iter().map(|&share| (share as f32).to_string()))?;
            }
            writer.flush()
        };
        write().map_err(|error: io::Error| failure("write", None)(error))
    }
}

/// A sign on its own, or before a number, is no formula.
fn as_text(label: &str) -> Cow<'_, str> {
    let is_formula =
        label.starts_with(['=', '+', '-', '@']) && label.len() > 1 && !is_number(label);
    if is_formula { format!("'{label}").into() } else { label.into() }
}

/// Predicts one or more quantities for each row of a table. It comes from [`Learner::regress`](super::Learner::regress).
///
/// ```
/// use perceptra::table::{Learner, Table};
///
/// let table = Table::new().numbers("area", 20..120)?.numbers("rent", (20..120).map(|area| 12 * area))?;
/// let (model, _) = Learner::new().regress(&table, ["rent"])?;
/// let rents = model.predict(&Table::new().numbers("area", [50.5])?)?;
/// assert!((rents[0] - 606.0).abs() < 10.0);
/// # Ok::<(), perceptra::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Regressor {
    pub(super) ensemble: Ensemble,
}

impl Regressor {
    /// A row for each of the table's, with a column for each of the [targets](Self::targets).
    ///
    /// Values are in the targets' own units. Past the range of an input, they follow its linear trend.
    ///
    /// # Errors
    /// The table lacks a column that the model needs, a cell does not fit its column, or a row
    /// of empty cells lies between others.
    pub fn predict(&self, table: &Table) -> Result<DMatrix<f64>> {
        let (units, mut values) = (self.ensemble.meaning.units(), Vec::new());
        let rows = self.ensemble.predict(table, |inputs, rows, outputs| {
            for (&row, outputs) in rows.iter().zip(outputs.chunks(units.len())) {
                let own = units.iter().zip(outputs);
                values
                    .extend(own.map(|(unit, &output)| unit.value(unit.clamp(output), inputs, row)));
            }
            Ok(())
        })?;
        Ok(DMatrix::from_row_slice(rows, units.len(), &values))
    }

    /// The lower and the upper ends of intervals that hold the truth for the share `coverage` of rows
    /// like the training ones. Each matrix is like that of [`predict`](Self::predict).
    ///
    /// They are wider where the held-out rows showed larger errors.
    ///
    /// ```
    /// use perceptra::table::{Learner, Table};
    ///
    /// // Rents stray from 12 a square metre by up to a tenth.
    /// let rent = |at: i32| f64::from(12 * (at / 4)) * (1.0 + f64::from(at * 37 % 21 - 10) / 100.0);
    /// let table = Table::new().numbers("area", (80..800).map(|at| at / 4))?.numbers("rent", (80..800).map(rent))?;
    /// let (model, _) = Learner::new().regress(&table, ["rent"])?;
    /// let [low, high] = model.intervals(&Table::new().numbers("area", [30, 180])?, 0.9)?;
    /// assert!(low[1] < 2160.0 && 2160.0 < high[1]);
    /// assert!(high[1] - low[1] > 2.0 * (high[0] - low[0]));
    /// # Ok::<(), perceptra::Error>(())
    /// ```
    ///
    /// # Errors
    /// `coverage` is not between 0 and 1, the model was saved before format version 3, or as for
    /// [`predict`](Self::predict).
    pub fn intervals(&self, table: &Table, coverage: f64) -> Result<[DMatrix<f64>; 2]> {
        let Ensemble { meaning, spread, .. } = &self.ensemble;
        Allowed::Share.check("the coverage", coverage)?;
        if spread.quantiles.is_empty() {
            return Err(TableError::NoIntervals.into());
        }
        let (units, mut ends) = (meaning.units(), [Vec::new(), Vec::new()]);
        let rows = self.ensemble.predict(table, |inputs, rows, outputs| {
            let reaches = spread.reaches(inputs, rows, coverage)?;
            for (at, (&output, reach)) in outputs.iter().zip(reaches).enumerate() {
                let (unit, row) = (&units[at % units.len()], rows[at / units.len()]);
                for (end, reach) in ends.iter_mut().zip(reach) {
                    end.push(unit.value(unit.clamp(output) + reach, inputs, row));
                }
            }
            Ok(())
        })?;
        Ok(ends.map(|values| DMatrix::from_row_slice(rows, units.len(), &values)))
    }
}

/// Either kind of model, for programs that learn the task from a table or a file.
#[derive(Clone, Debug)]
pub enum Model {
    /// It predicts classes.
    Classifier(Classifier),
    /// It predicts quantities.
    Regressor(Regressor),
}

impl Model {
    pub(super) fn new(ensemble: Ensemble) -> Self {
        match ensemble.meaning {
            OutputMeaning::Classes(_) => Self::Classifier(Classifier { ensemble }),
            OutputMeaning::Values(_) => Self::Regressor(Regressor { ensemble }),
        }
    }

    pub(super) fn ensemble(&self) -> &Ensemble {
        match self {
            Self::Classifier(Classifier { ensemble }) | Self::Regressor(Regressor { ensemble }) => {
                ensemble
            }
        }
    }
}

macro_rules! shared_methods {
    ($($model:ident: $this:ident => $ensemble:expr),*) => {$(
        impl $model {
            /// The names of the columns that it predicts.
            pub fn targets(&self) -> Vec<&str> {
                let $this = self;
                $ensemble.targets()
            }

            /// The networks whose outputs are averaged, which gives logits or standardised values.
            pub fn networks(&self) -> &[Network] {
                let $this = self;
                &$ensemble.networks
            }

            /// A score for each target on a `table` that has them too. The baseline is the best
            /// constant answer for that table.
            ///
            /// # Errors
            /// The table lacks a target, no row has one, or as for `predict`.
            pub fn score(&self, table: &Table) -> Result<Vec<Score>> {
                let $this = self;
                $ensemble.scores_on(table, None)
            }

            /// The whole model as one network, from the [raw inputs](Self::network_inputs) to the
            /// probabilities of the classes, or to the targets in their own units. See the
            /// [manual](crate::manual::tables#deployment).
            ///
            /// # Errors
            /// `T` cannot hold a column's values, or tell them apart.
            pub fn to_network<T: Float>(&self) -> Result<Network<T>> {
                let $this = self;
                export::network(&$ensemble)?.cast()
            }

            /// What [that network](Self::to_network) takes, in the order of the training table's columns.
            pub fn network_inputs(&self) -> Vec<NetworkInput> {
                let $this = self;
                $ensemble.encoder.network_inputs()
            }

            /// The rows of `table` as samples for [that network](Self::to_network), one in each column.
            ///
            /// # Errors
            /// A number or a date is missing in a column that had no gaps in training, or as for `predict`.
            pub fn network_samples(&self, table: &Table) -> Result<DMatrix<f64>> {
                let $this = self;
                $ensemble.encoder.network_samples(table)
            }

            /// A reader that knows the model's columns, and so can tell a header from data even
            /// in a file of one row.
            pub fn reader(&self) -> Reader {
                let $this = self;
                $ensemble.encoder.reader()
            }

            /// The columns of `table` with cells unlike any in training. Answers for their rows
            /// deserve less trust.
            ///
            /// # Errors
            /// As for `predict`.
            pub fn unfamiliar(&self, table: &Table) -> Result<Vec<Unfamiliar>> {
                let $this = self;
                $ensemble.encoder.unfamiliar(table)
            }
        }
    )*};
}

shared_methods!(Classifier: model => model.ensemble, Regressor: model => model.ensemble, Model: model => model.ensemble());
