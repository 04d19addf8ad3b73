//! The settings of a fit, and its steps from a table to a model.

use alloc::{
    boxed::Box,
    string::{String, ToString},
    vec,
    vec::Vec,
};
use core::fmt;

use super::encoding::Feature;
use super::layout::Header;
use super::matching::Schema;
use super::model::{Encoder, Ensemble};
use super::recipe::Allowance;
use super::target::{Outputs, Target};
use super::text::{Spelling, name_key};
use super::typing::Source;
use super::{
    Classifier, ColumnReport, Kind, Model, Regressor, Report, Role, Table, TableError, importance,
    training,
};
use crate::Result;

/// Fits models to tables. It needs no settings, and those that it has are about the data.
///
/// A column is given by its name or by its number, counted from 1. The same table and seed give
/// the same model at any number of threads.
///
/// ```
/// use perceptra::table::{Kind, Learner, Role, Table};
///
/// let table = Table::new()
///     .numbers("zip", [1010, 8020, 5020].repeat(10))?
///     .texts("note", ["new", "-", "old"].repeat(10))?
///     .numbers("rent", [900, 600, 750].repeat(10))?;
/// let (_, report) = Learner::new().kind("zip", Kind::Category).ignore(2).regress(&table, ["rent"])?;
/// assert_eq!(report.columns[0].categories, 3);
/// assert_eq!(report.columns[1].role, Role::Ignored);
/// # Ok::<(), perceptra::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Learner<'a> {
    /// Columns with their kinds. One with no kind is ignored.
    overrides: Vec<(String, Option<Kind>)>,
    spelling: Spelling,
    seed: u64,
    importance: bool,
    progress: Option<Box<dyn Fn(f64) + Send + Sync + 'a>>,
}

impl<'a> Learner<'a> {
    /// A learner with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Leaves a column out. Its cells are not checked, and a table with a header need not have it later.
    pub fn ignore(mut self, column: impl ToString) -> Self {
        self.overrides.push((column.to_string(), None));
        self
    }

    /// Reads an input column as `kind`, and keeps it even if it looks like an identifier.
    pub fn kind(mut self, column: impl ToString, kind: Kind) -> Self {
        self.overrides.push((column.to_string(), Some(kind)));
        self
    }

    /// What marks a missing cell, in place of `NA`, `N/A`, `#N/A`, `?`, `NaN` and `null`. Letter
    /// case does not matter, and an empty cell is always missing.
    pub fn missing(mut self, marks: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.spelling.missing = marks.into_iter().map(|mark| mark.as_ref().trim().into()).collect();
        self
    }

    /// Takes `a` and `A` for different categories and classes.
    pub fn case_sensitive(mut self) -> Self {
        self.spelling.case_sensitive = true;
        self
    }

    /// What the folds, the first weights and the shuffles are drawn from. By default, 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Also measures the [importance](ColumnReport::importance) of each input column.
    pub fn importance(self) -> Self {
        Self { importance: true, ..self }
    }

    /// Calls `callback` now and then with the share of the training that is done. It rises to 1.
    pub fn on_progress(self, callback: impl Fn(f64) + Send + Sync + 'a) -> Self {
        Self { progress: Some(Box::new(callback)), ..self }
    }

    /// Learns to predict the class in the column `target`.
    ///
    /// # Errors
    /// A column is unknown, a cell is ambiguous or does not fit its column, no input is left, or
    /// the target has too few rows, or too few or too many classes.
    pub fn classify(&self, table: &Table, target: impl ToString) -> Result<(Classifier, Report)> {
        match self.learn(table, &[target.to_string()], |sources| Target::classes(sources[0]))? {
            (ensemble, Outputs::Classes(classes), report) => {
                Ok((Classifier { ensemble, classes }, report))
            }
            _ => unreachable!("the target is one of classes"),
        }
    }

    /// Learns to predict the numbers in the columns `targets`. A row may lack some of them.
    ///
    /// # Errors
    /// A column is unknown, a cell is ambiguous or does not fit its column, no input is left, or
    /// a target has too few rows.
    pub fn regress(
        &self,
        table: &Table,
        targets: impl IntoIterator<Item = impl ToString>,
    ) -> Result<(Regressor, Report)> {
        let targets: Vec<_> = targets.into_iter().map(|target| target.to_string()).collect();
        match self.learn(table, &targets, Target::values)? {
            (ensemble, Outputs::Values(units), report) => {
                Ok((Regressor { ensemble, units }, report))
            }
            _ => unreachable!("the target is one of values"),
        }
    }

    /// Classifies if `target` holds text or at most ten different whole numbers, and otherwise regresses.
    ///
    /// # Errors
    /// As for [`classify`](Self::classify) and [`regress`](Self::regress).
    pub fn fit(&self, table: &Table, target: impl ToString) -> Result<(Model, Report)> {
        let (ensemble, outputs, report) = self.learn(table, &[target.to_string()], |sources| {
            if Target::suggests_classes(sources[0])? {
                Target::classes(sources[0])
            } else {
                Target::values(sources)
            }
        })?;
        Ok((Model::new(ensemble, outputs), report))
    }

    fn learn(
        &self,
        table: &Table,
        targets: &[String],
        read_target: fn(&[Source<'_>]) -> Result<Target>,
    ) -> Result<(Ensemble, Outputs, Report)> {
        let names = table.index();
        let targets =
            targets.iter().map(|target| names.find(target)).collect::<Result<Vec<_>>>()?;
        let all: Vec<_> = (0..table.rows()).collect();
        let sources: Vec<_> = targets
            .iter()
            .map(|&index| Source { table, index, rows: &all, spelling: &self.spelling })
            .collect();
        let target = read_target(&sources)?;
        let (features, mut columns) = self.learn_features(table, &targets, &target)?;
        let encoder = Encoder {
            schema: Schema::of(table, targets),
            spelling: self.spelling.clone(),
            features,
        };

        let mut inputs = encoder.read(table, &target.rows)?;
        inputs.keep(table.rows());
        let members = training::train(
            &inputs,
            &target,
            self.seed,
            self.progress.as_deref().unwrap_or(&|_| ()),
        )?;
        if self.importance {
            let importances = importance::of_features(&members, &inputs, &target, self.seed)?;
            encoder
                .features
                .iter()
                .zip(importances)
                .for_each(|(feature, rise)| columns[feature.column].importance = Some(rise));
        }
        let (held_out, outputs) = training::pool(&members);
        let report = Report {
            rows: target.rows.len(),
            rows_without_target: table.rows() - target.rows.len(),
            header: table.header != Header::Absent,
            title_lines: table.title.clone(),
            columns,
            scores: target.scores(&held_out, &outputs)?,
        };
        let networks = members.into_iter().map(|member| member.network).collect();
        Ok((Ensemble { encoder, networks }, target.outputs, report))
    }

    /// Learns from the rows that have a target, and reports on every column.
    fn learn_features(
        &self,
        table: &Table,
        targets: &[usize],
        target: &Target,
    ) -> Result<(Vec<Feature>, Vec<ColumnReport>)> {
        let mut reports = vec![None; table.columns.len()];
        let mut kinds = vec![None; table.columns.len()];
        let reused =
            |index, role| Err(TableError::TargetReused { column: table.name(index), role }.into());
        for (&index, report) in targets.iter().zip(&target.reports) {
            if reports[index].replace(report.clone()).is_some() {
                return reused(index, "a second target");
            }
        }
        let names = table.index();
        for (column, kind) in &self.overrides {
            let index = names.find(column)?;
            if targets.contains(&index) {
                return reused(
                    index,
                    if kind.is_some() { "given a kind: the task sets that" } else { "ignored" },
                );
            }
            kinds[index] = *kind;
            reports[index] =
                kind.is_none().then(|| ColumnReport::new(table.name(index), Role::Ignored));
        }
        // Blank columns must not change the model.
        let candidates = table
            .columns
            .iter()
            .zip(&reports)
            .filter(|(column, report)| report.is_none() && !column.is_blank());
        let allowance = Allowance::new(target.rows.len(), candidates.count(), target.is_classes());
        let mut features = Vec::new();
        for (index, report) in reports.iter_mut().enumerate().filter(|(_, report)| report.is_none())
        {
            let source = Source { table, index, rows: &target.rows, spelling: &self.spelling };
            let (feature, column) = Feature::learn(source, kinds[index], allowance)?;
            features.extend(feature);
            *report = Some(column);
        }
        if features.is_empty() {
            return Err(TableError::NoInputs.into());
        }
        // In the order of their names, so that the order of the columns does not change the model.
        features.sort_by_cached_key(|feature| name_key(&table.columns[feature.column].name));
        Ok((features, reports.into_iter().flatten().collect()))
    }
}

impl fmt::Debug for Learner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Learner");
        fields.field("overrides", &self.overrides).field("spelling", &self.spelling);
        fields
            .field("seed", &self.seed)
            .field("importance", &self.importance)
            .finish_non_exhaustive()
    }
}
