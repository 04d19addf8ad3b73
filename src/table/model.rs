//! Fitted models, and their predictions.

use alloc::{
    borrow::Cow,
    format,
    string::{String, ToString},
    vec,
    vec::Vec,
};
use std::io::{self, Write};

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::calibration::probabilities;
use super::encoding::{Feature, Inputs};
use super::matching::Schema;
use super::numbers::is_number;
use super::target::{Outputs, Unit};
use super::text::Spelling;
use super::typing::Source;
use super::{Reader, Table};
use crate::format::disk::failure;
use crate::{Network, Result, metrics};

/// All that turns a table into the networks' inputs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Encoder {
    pub schema: Schema,
    pub spelling: Spelling,
    pub features: Vec<Feature>,
}

impl Encoder {
    /// Finds the features' columns in `table`, and checks their cells in `rows`.
    pub fn read<'a>(&'a self, table: &'a Table, rows: &'a [usize]) -> Result<Inputs<'a>> {
        let columns: Vec<_> = self.features.iter().map(|feature| feature.column).collect();
        let places = self.schema.locate(&columns, table)?;
        let sources =
            places.into_iter().map(|index| Source { table, index, rows, spelling: &self.spelling });
        Inputs::new(self.features.iter().zip(sources))
    }
}

/// The outputs of `network` for samples that lie one after another.
pub(super) fn outputs(network: &Network, samples: &[f32]) -> Result<Vec<f32>> {
    let mut outputs = vec![0.0; samples.len() / network.inputs() * network.outputs()];
    network.forward_into(samples, &mut outputs).map(|()| outputs)
}

/// An encoder, and networks whose outputs are averaged.
#[derive(Clone, Debug)]
pub(super) struct Ensemble {
    pub encoder: Encoder,
    pub networks: Vec<Network>,
}

impl Ensemble {
    /// Calls `take` with the mean outputs for each row, in order.
    fn predict(&self, table: &Table, mut take: impl FnMut(&[f32]) -> Result<()>) -> Result<()> {
        let rows: Vec<_> = (0..table.rows()).collect();
        let (inputs, width) = (self.encoder.read(table, &rows)?, self.networks[0].outputs());
        for rows in inputs.parts(&rows) {
            let (samples, mut means) = (inputs.of(rows), vec![0.0; rows.len() * width]);
            for network in &self.networks {
                let shares = outputs(network, &samples)?
                    .into_iter()
                    .map(|output| output / self.networks.len() as f32);
                means.iter_mut().zip(shares).for_each(|(mean, share)| *mean += share);
            }
            means.chunks(width).try_for_each(&mut take)?;
        }
        Ok(())
    }

    fn reader(&self) -> Reader {
        let Encoder { schema, features, .. } = &self.encoder;
        let names = features
            .iter()
            .filter(|_| schema.header)
            .map(|feature| schema.names[feature.column].clone());
        let mut reader = Reader::new();
        reader.expected = Some(names.collect());
        reader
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
    /// The table lacks a column that the model needs, or a cell does not fit its column's kind.
    pub fn predict(&self, table: &Table) -> Result<Vec<&str>> {
        let mut labels = Vec::with_capacity(table.rows());
        self.ensemble.predict(table, |logits| {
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
        self.ensemble.predict(table, |logits| {
            values.extend(probabilities(logits));
            Ok(())
        })?;
        Ok(DMatrix::from_row_slice(table.rows(), self.classes.len(), &values))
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
    /// Values are in the targets' own units, and within the range that they had in training.
    ///
    /// # Errors
    /// The table lacks a column that the model needs, or a cell does not fit its column's kind.
    pub fn predict(&self, table: &Table) -> Result<DMatrix<f64>> {
        let mut values = Vec::new();
        self.ensemble.predict(table, |outputs| {
            values.extend(self.units.iter().zip(outputs).map(|(unit, &output)| unit.value(output)));
            Ok(())
        })?;
        Ok(DMatrix::from_row_slice(table.rows(), self.units.len(), &values))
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
    pub(super) fn new(ensemble: Ensemble, outputs: Outputs) -> Self {
        match outputs {
            Outputs::Classes(classes) => Self::Classifier(Classifier { ensemble, classes }),
            Outputs::Values(units) => Self::Regressor(Regressor { ensemble, units }),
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
                $ensemble.reader()
            }
        }
    )*};
}

shared_methods!(Classifier: model => model.ensemble, Regressor: model => model.ensemble, Model: model => model.ensemble());
