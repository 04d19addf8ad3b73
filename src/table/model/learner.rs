//! The settings of a fit, and its steps from a table to a model.

use alloc::{
    boxed::Box,
    string::{String, ToString},
    vec,
    vec::Vec,
};
use core::fmt;

use super::answers::Answers;
use super::encoder::all_or_faults;
use super::ensemble::Ensemble;
use super::folds::Groups;
use super::giveaway;
use super::job::TrainingTable;
use super::matching::Schema;
use super::predict::{Classifier, Model, Regressor};
use super::recipe::Effort;
use super::report::Report;
use super::weights::Weighting;
use crate::error::{Result, TableError};
use crate::table::cells::{Header, Table};
use crate::table::columns::{
    Aside, ColumnReport, ColumnRows, Doubts, Hints, Kind, Role, data_rows,
};
use crate::table::text::{Spelling, name_key};

/// What the user said about a column.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Override {
    Ignore,
    Group,
    Weight,
    Read(Kind),
}

/// Fits models to tables. It needs no settings. Beside its [effort](Self::effort), they are about the data.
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
    overrides: Vec<(String, Override)>,
    validation: Option<&'a Table>,
    spelling: Spelling,
    weighting: Weighting,
    effort: Effort,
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
        self.overrides.push((column.to_string(), Override::Ignore));
        self
    }

    /// Reads an input column as `kind`, and keeps it even if it looks like an identifier.
    pub fn kind(mut self, column: impl ToString, kind: Kind) -> Self {
        self.overrides.push((column.to_string(), Override::Read(kind)));
        self
    }

    /// What marks a missing cell, besides `NA`, `N/A`, `#N/A`, `?`, `NaN` and `null`. Letter
    /// case does not matter, and an empty cell is always missing.
    pub fn missing(mut self, marks: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.spelling.missing.extend(marks.into_iter().map(|mark| mark.as_ref().trim().into()));
        self
    }

    /// Takes these marks for values, such as the `NA` that stands for Namibia.
    pub fn not_missing(mut self, marks: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for mark in marks {
            self.spelling.missing.retain(|own| !own.eq_ignore_ascii_case(mark.as_ref().trim()));
        }
        self
    }

    /// Holds out together the rows that share a value of this column, such as those of one patient.
    /// The score is then that on new groups, and the column is no input.
    pub fn group(mut self, column: impl ToString) -> Self {
        self.overrides.push((column.to_string(), Override::Group));
        self
    }

    /// Makes each row count by its number in this column, which is then no input. A row with a weight
    /// of 0 is left out.
    pub fn weights(mut self, column: impl ToString) -> Self {
        self.overrides.push((column.to_string(), Override::Weight));
        self
    }

    /// Makes each row of the class `label` count `weight` times. The probabilities are then those of
    /// a table with that many more such rows, which trades the class's precision for its recall.
    pub fn class_weight(mut self, label: impl ToString, weight: f64) -> Self {
        self.weighting.by_class.push((label.to_string(), weight));
        self
    }

    /// Makes all classes count the same, however few rows they have.
    pub fn balance_classes(mut self) -> Self {
        self.weighting.is_balanced = true;
        self
    }

    /// Trades time and the model's size for accuracy. By default, [`Effort::Normal`].
    pub fn effort(self, effort: Effort) -> Self {
        Self { effort, ..self }
    }

    /// Scores the finished model on `table`, which has the targets too, in place of held-out rows.
    pub fn validation(self, table: &'a Table) -> Self {
        Self { validation: Some(table), ..self }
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
    /// A column is unknown, a cell is ambiguous or does not fit its column, no input is left, a
    /// weight is not valid, or the target has too few rows, or too few or too many classes.
    pub fn classify(&self, table: &Table, target: impl ToString) -> Result<(Classifier, Report)> {
        let (ensemble, report) = self.learn(table, &[target.to_string()], Some(true))?;
        Ok((Classifier { ensemble }, report))
    }

    /// Learns to predict the numbers in the columns `targets`. A row may lack some of them.
    ///
    /// # Errors
    /// A column is unknown, a cell is ambiguous or does not fit its column, no input is left, a
    /// weight is not valid, or a target has too few rows.
    pub fn regress(
        &self,
        table: &Table,
        targets: impl IntoIterator<Item = impl ToString>,
    ) -> Result<(Regressor, Report)> {
        let targets: Vec<_> = targets.into_iter().map(|target| target.to_string()).collect();
        let (ensemble, report) = self.learn(table, &targets, Some(false))?;
        Ok((Regressor { ensemble }, report))
    }

    /// Classifies if `target` holds text or at most ten different whole numbers, and otherwise regresses.
    ///
    /// # Errors
    /// As for [`classify`](Self::classify) and [`regress`](Self::regress).
    pub fn fit(&self, table: &Table, target: impl ToString) -> Result<(Model, Report)> {
        let (ensemble, report) = self.learn(table, &[target.to_string()], None)?;
        Ok((Model::new(ensemble), report))
    }

    fn learn(
        &self,
        table: &Table,
        targets: &[String],
        classify: Option<bool>,
    ) -> Result<(Ensemble, Report)> {
        let (names, hints, (data, asides)) = (table.index(), Hints::of(table), data_rows(table));
        let targets =
            targets.iter().map(|target| names.find(target)).collect::<Result<Vec<_>>>()?;
        let overrides = self.overrides_by_column(table, &targets)?;
        let named = |wanted| {
            Vec::from_iter((0..overrides.len()).filter(|&at| overrides[at] == Some(wanted)))
        };
        let (grouping, weighing) = (named(Override::Group), named(Override::Weight));
        let source = |index, rows| ColumnRows { table, index, rows, spelling: &self.spelling };
        let mut doubts = Doubts::default();
        let typed =
            targets.iter().map(|&index| source(index, &data).target(classify, hints, &mut doubts));
        let mut answers = Answers::new(all_or_faults(typed.collect(), Doubts::default())?, &data)?;
        self.weighting.apply(&mut answers, (table, &self.spelling, hints), &weighing)?;

        let mut reports: Vec<_> =
            table.names().into_iter().map(|name| ColumnReport::new(name, Role::Ignored)).collect();
        let typed = overrides.iter().enumerate().filter_map(|(index, own)| match *own {
            None if !targets.contains(&index) => Some((index, None)),
            Some(Override::Read(kind)) => Some((index, Some(kind))),
            _ => None,
        });
        let typed = typed
            .map(|(index, kind)| source(index, &answers.rows).input(kind, hints, &mut doubts))
            .collect();
        let mut columns = all_or_faults(typed, doubts)?;
        columns
            .iter()
            .chain(&answers.columns)
            .for_each(|typed| reports[typed.index] = typed.report.clone());
        // Blank columns must not change the model, nor must the order of the columns.
        columns.retain(|typed| typed.report.role == Role::Input);
        columns.sort_by_cached_key(|typed| name_key(&table.columns[typed.index].name));
        weighing.iter().for_each(|&index| reports[index].role = Role::Weight);
        grouping.iter().for_each(|&index| reports[index].role = Role::Group);

        let second_headers = asides.iter().filter(|aside| aside.1 == Aside::Header).count();
        let job = TrainingTable {
            table,
            schema: Schema::of(table, targets, second_headers),
            groups: Groups::new(table, &grouping, &columns, &answers)?,
            columns: &columns,
            answers: &answers,
            spelling: &self.spelling,
            seed: self.seed,
            importance: self.importance,
        };
        let encoder = job.encoder(&answers.rows);
        encoder.annotate(table, &columns, &answers.rows, &mut reports);
        if encoder.features.is_empty() {
            let reasons =
                reports.into_iter().map(|report| (report.name.clone(), report.to_string()));
            return Err(TableError::NoInputs { columns: reasons.collect() }.into());
        }
        for index in giveaway::columns(&columns, &answers) {
            reports[index].gives_target_away = true;
        }
        let latest_scores = job.latest_scores()?;
        let progress = self.progress.as_deref().unwrap_or(&|_| ());
        let (ensemble, held_out_scores) =
            job.fit(&encoder, (&answers.rows, self.effort), progress, Some(&mut reports))?;
        let scores = match self.validation {
            Some(table) => ensemble.scores_on(table, Some((&job.truths(), &answers.rows)))?,
            None => held_out_scores,
        };

        let origin = &table.origin;
        let mut left_out_lines: Vec<_> =
            asides.iter().map(|&(row, aside)| (table.lines[row], aside)).collect();
        left_out_lines.extend(origin.repeated_headers.iter().map(|&line| (line, Aside::Header)));
        left_out_lines.extend(origin.notes.iter().map(|&line| (line, Aside::Note)));
        left_out_lines.sort_unstable_by_key(|&(line, _)| line);
        let report = Report {
            rows: answers.rows.len(),
            rows_without_target: data.len() - answers.rows.len(),
            header: origin.header != Header::Absent,
            title_lines: origin.title.clone(),
            left_out_lines,
            encoding: origin.encoding,
            repeated_rows: job.groups.repeated_rows,
            columns: reports,
            scores,
            latest_scores,
        };
        Ok((ensemble, report))
    }

    /// The last thing said about each column, none of which may be about a target.
    fn overrides_by_column(
        &self,
        table: &Table,
        targets: &[usize],
    ) -> Result<Vec<Option<Override>>> {
        let reused =
            |index, role| Err(TableError::TargetReused { column: table.name(index), role }.into());
        if let Some(at) = (1..targets.len()).find(|&at| targets[..at].contains(&targets[at])) {
            return reused(targets[at], "a second target");
        }
        let (names, mut overrides) = (table.index(), vec![None; table.columns.len()]);
        for &(ref column, own) in &self.overrides {
            let index = names.find(column)?;
            overrides[index] = match own {
                _ if !targets.contains(&index) => Some(own),
                Override::Ignore => return reused(index, "ignored"),
                Override::Group => return reused(index, "a group"),
                Override::Weight => return reused(index, "a weight"),
                Override::Read(_) => return reused(index, "given a kind: the task sets that"),
            };
        }
        Ok(overrides)
    }
}

impl fmt::Debug for Learner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Learner");
        fields.field("overrides", &self.overrides).field("spelling", &self.spelling);
        fields
            .field("weighting", &self.weighting)
            .field("effort", &self.effort)
            .field("seed", &self.seed)
            .field("importance", &self.importance)
            .finish_non_exhaustive()
    }
}
