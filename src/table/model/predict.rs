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
use super::encoder::Encoder;
use super::inputs::{Inputs, outputs};
use super::matching::Schema;
use super::report::Unfamiliar;
use super::target::OutputMeaning;
use super::unit::Unit;
use crate::format::disk::failure;
use crate::table::cells::Table;
use crate::table::read::Reader;
use crate::table::text::is_number;
use crate::{Network, Result, metrics};

/// An encoder, and networks whose outputs are averaged.
#[derive(Clone, Debug)]
pub(super) struct Ensemble {
    pub encoder: Encoder,
    pub networks: Vec<Network>,
}

impl Ensemble {
    /// The mean outputs for `rows`, one after another.
    pub fn outputs(&self, inputs: &Inputs<'_>, rows: &[usize]) -> Result<Vec<f32>> {
        let mut all = Vec::with_capacity(rows.len() * self.networks[0].outputs());
        for rows in inputs.parts(rows) {
            let (samples, start) = (inputs.of(rows), all.len());
            all.resize(start + rows.len() * self.networks[0].outputs(), 0.0);
            for network in &self.networks {
                let shares = outputs(network, &samples)?
                    .into_iter()
                    .map(|output| output / self.networks.len() as f32);
                all[start..].iter_mut().zip(shares).for_each(|(mean, share)| *mean += share);
            }
        }
        Ok(all)
    }

    /// Calls `take` with each row of data and its mean outputs, in order, and returns their number.
    fn predict(
        &self,
        table: &Table,
        mut take: impl FnMut(&Inputs<'_>, usize, &[f32]) -> Result<()>,
    ) -> Result<usize> {
        let rows = self.encoder.rows_to_answer(table)?;
        let inputs = self.encoder.read(table, &rows)?;
        for part in inputs.parts(&rows) {
            let outputs = self.outputs(&inputs, part)?;
            let mut each = part.iter().zip(outputs.chunks(self.networks[0].outputs()));
            each.try_for_each(|(&row, outputs)| take(&inputs, row, outputs))?;
        }
        Ok(rows.len())
    }

    fn targets(&self) -> Vec<&str> {
        let Schema { names, targets, .. } = &self.encoder.schema;
        targets.iter().map(|&target| &*names[target]).collect()
    }
}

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
    pub(super) classes: Vec<String>,
}

impl Classifier {
    /// The labels as the training table spells them, in sorted order.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The likeliest label for each row.
    ///
    /// # Errors
    /// The table lacks a column that the model needs, a cell does not fit its column, or a row
    /// of empty cells lies between others.
    pub fn predict(&self, table: &Table) -> Result<Vec<&str>> {
        let mut labels = Vec::with_capacity(table.rows());
        self.ensemble.predict(table, |_, _, logits| {
            metrics::label(logits).map(|label| labels.push(&*self.classes[label]))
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
            values.extend(probabilities(logits));
            Ok(())
        })?;
        Ok(DMatrix::from_row_slice(rows, self.classes.len(), &values))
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
            writer.write_record(self.classes.iter().map(|class| as_text(class).into_owned()))?;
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
    pub(super) units: Vec<Unit>,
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
        let mut values = Vec::new();
        let rows = self.ensemble.predict(table, |inputs, row, outputs| {
            values.extend(
                self.units
                    .iter()
                    .zip(outputs)
                    .map(|(unit, &output)| unit.value(output, inputs, row)),
            );
            Ok(())
        })?;
        Ok(DMatrix::from_row_slice(rows, self.units.len(), &values))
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
    pub(super) fn new(ensemble: Ensemble, outputs: OutputMeaning) -> Self {
        match outputs {
            OutputMeaning::Classes(classes) => Self::Classifier(Classifier { ensemble, classes }),
            OutputMeaning::Values(units) => Self::Regressor(Regressor { ensemble, units }),
        }
    }

    fn ensemble(&self) -> &Ensemble {
        match self {
            Self::Classifier(Classifier { ensemble, .. })
            | Self::Regressor(Regressor { ensemble, .. }) => ensemble,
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

            /// The networks whose outputs are averaged: logits, or standardised values.
            pub fn networks(&self) -> &[Network] {
                let $this = self;
                &$ensemble.networks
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
