//! Fitting a model to some rows of typed columns, and scoring it on others.

use alloc::{string::String, vec::Vec};

use super::answers::Answers;
use super::blend::blend;
use super::encoder::Encoder;
use super::encoding::Feature;
use super::ensemble::Ensemble;
use super::folds::Groups;
use super::importance;
use super::matching::Schema;
use super::recipe::{self, Effort, Recipe};
use super::scores::Score;
use super::spread::Spread;
use super::target::Target;
use super::training::{checked_rows, train};
use crate::error::{Result, TableError};
use crate::table::cells::Table;
use crate::table::columns::{ColumnReport, Kind, Typed, Values};
use crate::table::text::Spelling;

/// The fewest rows for which the latest fifth is scored apart.
const MIN_DATED_ROWS: usize = 50;

/// A training table with all that is settled about it.
pub(super) struct TrainingTable<'a> {
    pub table: &'a Table,
    pub schema: Schema,
    pub spelling: &'a Spelling,
    /// The input columns, in the order of their features.
    pub columns: &'a [Typed<'a>],
    pub answers: &'a Answers<'a>,
    pub groups: Groups,
    pub seed: u64,
    pub importance: bool,
}

impl TrainingTable<'_> {
    pub fn encoder(&self, rows: &[usize]) -> Encoder {
        // Blank columns must not change the model.
        let filled =
            self.columns.iter().filter(|typed| typed.report.missing < self.answers.rows.len());
        let bins = recipe::bins(rows.len(), filled.count(), self.answers.are_classes());
        let features = self.columns.iter().filter_map(|typed| Feature::learn(typed, rows, bins));
        let quantities = self.answers.columns.iter().filter(|typed| typed.kind == Kind::Number);
        Encoder {
            schema: self.schema.clone(),
            spelling: self.spelling.clone(),
            features: features.collect(),
            target_notations: quantities.map(|typed| typed.notation.clone()).collect(),
        }
    }

    pub fn truths(&self) -> Vec<&Values<'_>> {
        self.answers.columns.iter().map(|typed| &typed.values).collect()
    }

    /// Trains networks on `rows`, and scores them on the rows that they held out. A model without
    /// `reports` to fill in is only made to be scored.
    pub fn fit(
        &self,
        encoder: &Encoder,
        (rows, effort): (&[usize], Effort),
        progress: &dyn Fn(f64),
        reports: Option<&mut [ColumnReport]>,
    ) -> Result<(Ensemble, Vec<Score>)> {
        let Self { table, answers, ref groups, seed, .. } = *self;
        let mut inputs = encoder.read(table, rows)?;
        let (target, meaning, wild) = Target::learn(answers, &inputs, rows);
        let folds = groups.folds(answers, &target.rows, effort.folds(target.rows.len()), seed);
        if folds.is_empty() {
            let column = answers.columns[0].report.name.clone();
            return Err(TableError::TooFewRows { column, found: 1 }.into());
        }
        inputs.keep(table.rows());
        let recipes = Recipe::all(target.rows.len(), target.is_classes(), effort);
        let teams = train(&inputs, &target, (&recipes, &folds), seed, progress)?;
        let checked = checked_rows(&folds);
        let team = blend(teams, &target, &checked)?;

        let mut spread = Spread::default();
        if let Some(reports) = reports {
            for (typed, wild) in answers.columns.iter().zip(wild) {
                reports[typed.index].wild_lines =
                    wild.iter().map(|&row| table.lines[row]).collect();
            }
            if self.importance {
                let rises =
                    importance::of_features((&team.networks, &folds), &inputs, &target, seed)?;
                let pairs = encoder.features.iter().zip(rises);
                pairs.for_each(|(feature, rise)| reports[feature.column].importance = Some(rise));
            }
            if !target.is_classes() {
                let model = (&inputs, &target, meaning.units());
                spread = Spread::learn((answers, groups), model, (&checked, &team.outputs), seed)?;
            }
        }
        let ensemble =
            Ensemble { encoder: encoder.clone(), networks: team.networks, meaning, spread };
        let held_out = &checked[..folds.iter().map(|fold| fold.held_out.len()).sum()];
        let truths = self.truths();
        let scores = ensemble.scores(
            (&inputs, held_out, &team.outputs),
            &truths,
            (&truths, &target.rows),
        )?;
        Ok((ensemble, scores))
    }

    /// By the date with the most different values: the scores on the latest fifth of the rows, of
    /// a model of the earlier ones.
    pub fn latest_scores(&self) -> Result<Option<(String, Vec<Score>)>> {
        let instants = |typed: &Typed<'_>| {
            let mut instants: Vec<_> =
                self.answers.rows.iter().filter_map(|&row| typed.values.get(row).known()).collect();
            instants.sort_unstable_by(f64::total_cmp);
            instants
        };
        let dates = self
            .columns
            .iter()
            .filter(|typed| typed.kind == Kind::Date)
            .map(|typed| (typed, instants(typed)));
        let fullest =
            dates.max_by_key(|(_, instants)| instants.chunk_by(|one, other| one == other).count());
        let Some((typed, instants)) =
            fullest.filter(|(_, instants)| instants.len() >= MIN_DATED_ROWS)
        else {
            return Ok(None);
        };
        let (cut, dated) = (
            instants[4 * instants.len() / 5],
            self.answers.rows.iter().filter(|&&row| typed.values.get(row).known().is_some()),
        );
        let (earlier, latest): (Vec<usize>, Vec<usize>) =
            dated.partition(|&&row| typed.values.get(row).known() < Some(cut));
        let encoder = self.encoder(&earlier);
        if encoder.features.is_empty()
            || self.groups.folds(self.answers, &earlier, [MIN_DATED_ROWS / 2; 2], 0).len()
                < MIN_DATED_ROWS / 10
        {
            return Ok(None);
        }
        let (ensemble, _) = self.fit(&encoder, (&earlier, Effort::Quick), &|_| (), None)?;
        let (inputs, truths) = (encoder.read(self.table, &latest)?, self.truths());
        let outputs = inputs.outputs(&ensemble.networks, &latest)?;
        let scores = ensemble.scores((&inputs, &latest, &outputs), &truths, (&truths, &earlier))?;
        Ok(Some((typed.report.name.clone(), scores)))
    }
}
