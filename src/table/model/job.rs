//! Fitting a model to some rows of typed columns, and scoring it on others.

use alloc::{string::String, vec::Vec};

use super::answers::Answers;
use super::encoder::{Encoder, all_or_faults};
use super::encoding::Feature;
use super::folds::Groups;
use super::inputs::Inputs;
use super::matching::Schema;
use super::predict::Ensemble;
use super::recipe::{Allowance, Recipe};
use super::report::Score;
use super::target::{OutputMeaning, Target};
use super::{importance, training};
use crate::error::{Result, TableError};
use crate::table::cells::Table;
use crate::table::columns::{ColumnReport, ColumnRows, Doubts, Kind, Typed, Values, find_asides};
use crate::table::text::Spelling;

/// The fewest rows for which the latest fifth is scored apart.
const MIN_DATED_ROWS: usize = 50;
/// The networks of the model that is only made to be scored.
const TRIAL_MEMBERS: usize = 2;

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
        let allowance = Allowance::new(rows.len(), filled.count(), self.answers.are_classes());
        let features = self
            .columns
            .iter()
            .filter_map(|typed| Feature::learn(typed, rows, allowance))
            .collect();
        Encoder { schema: self.schema.clone(), spelling: self.spelling.clone(), features }
    }

    /// Trains up to `members` networks on `rows`, and scores each on the rows that it held out.
    pub fn fit(
        &self,
        encoder: Encoder,
        rows: &[usize],
        members: usize,
        progress: &dyn Fn(f64),
        reports: Option<&mut [ColumnReport]>,
    ) -> Result<(Ensemble, OutputMeaning, Vec<Score>)> {
        let mut inputs = encoder.read(self.table, rows)?;
        let target = Target::learn(self.answers, &inputs, rows);
        let recipe = Recipe::new(target.rows.len(), target.is_classes());
        let folds =
            self.groups.folds(self.answers, &target.rows, [recipe.folds, members], self.seed);
        if folds.is_empty() {
            return Err(TableError::TooFewRows {
                column: self.answers.columns[0].report.name.clone(),
                found: 1,
            }
            .into());
        }
        inputs.keep(self.table.rows());
        let members = training::train(&inputs, &target, (&recipe, folds), self.seed, progress)?;
        if let Some(reports) = reports {
            for (typed, wild) in self.answers.columns.iter().zip(&target.wild) {
                reports[typed.index].wild_lines =
                    wild.iter().map(|&row| self.table.lines[row]).collect();
            }
            if self.importance {
                let rises = importance::of_features(&members, &inputs, &target, self.seed)?;
                encoder
                    .features
                    .iter()
                    .zip(rises)
                    .for_each(|(feature, rise)| reports[feature.column].importance = Some(rise));
            }
        }
        let (held_out, pooled) = training::pool(&members);
        let truths = self.answers.columns.iter().map(|typed| &typed.values);
        let scores =
            self.scores(&target.outputs, &target.rows, truths, (&inputs, &held_out), &pooled);
        let networks = members.into_iter().map(|member| member.network).collect();
        Ok((Ensemble { encoder, networks }, target.outputs, scores))
    }

    /// The scores of the networks' outputs for `rows`, for a model that has `learned` from other rows.
    fn scores<'v>(
        &self,
        meaning: &OutputMeaning,
        learned: &[usize],
        truths: impl Iterator<Item = &'v Values<'v>>,
        (inputs, rows): (&Inputs<'_>, &[usize]),
        outputs: &[f32],
    ) -> Vec<Score> {
        let score = |(index, truth)| {
            self.answers.score(
                index,
                learned,
                (truth, rows),
                &meaning.answers(index, inputs, rows, outputs),
            )
        };
        truths.enumerate().map(score).collect()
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
        let (ensemble, meaning, _) = self.fit(encoder, &earlier, TRIAL_MEMBERS, &|_| (), None)?;
        let inputs = ensemble.encoder.read(self.table, &latest)?;
        let truths = self.answers.columns.iter().map(|typed| &typed.values);
        let scores = self.scores(
            &meaning,
            &earlier,
            truths,
            (&inputs, &latest),
            &ensemble.outputs(&inputs, &latest)?,
        );
        Ok(Some((typed.report.name.clone(), scores)))
    }

    /// The scores of the finished model on another `table`, which has the targets too.
    pub fn scores_on(
        &self,
        table: &Table,
        ensemble: &Ensemble,
        meaning: &OutputMeaning,
    ) -> Result<Vec<Score>> {
        let asides = find_asides(table);
        let rows: Vec<_> = (0..table.rows())
            .filter(|row| asides.binary_search_by_key(row, |aside| aside.0).is_err())
            .collect();
        let (places, mut doubts) = (self.schema.locate_targets(table)?, Doubts::default());
        let truths = self.answers.columns.iter().zip(places).map(|(typed, index)| {
            let source = ColumnRows { table, index, rows: &rows, spelling: self.spelling };
            match typed.kind {
                Kind::Category => Ok(source.categories(&typed.keys, &typed.notation)),
                kind => source.quantities(kind, &typed.notation, &mut doubts),
            }
        });
        let truths = all_or_faults(truths.collect(), doubts)?;
        if rows.is_empty() {
            return Err(crate::Error::EmptyData { what: "rows to validate on" });
        }
        let inputs = ensemble.encoder.read(table, &rows)?;
        Ok(self.scores(
            meaning,
            &self.answers.rows,
            truths.iter(),
            (&inputs, &rows),
            &ensemble.outputs(&inputs, &rows)?,
        ))
    }
}
