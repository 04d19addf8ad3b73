//! What a fitted model consists of, and its way through a table.

use alloc::vec::Vec;

use super::encoder::{Encoder, all_or_faults};
use super::inputs::Inputs;
use super::matching::Schema;
use super::scores::{Score, Trial};
use super::spread::Spread;
use super::target::OutputMeaning;
use crate::table::cells::Table;
use crate::table::columns::{ColumnRows, Doubts, Kind, Value, Values, data_rows};
use crate::{Error, Network, Result};

/// An encoder, and networks whose outputs are averaged.
#[derive(Clone, Debug)]
pub(super) struct Ensemble {
    pub encoder: Encoder,
    pub networks: Vec<Network>,
    pub meaning: OutputMeaning,
    pub spread: Spread,
}

/// The target columns of the training table, and the rows that a constant answer learns from.
pub(super) type Learned<'a> = (&'a [&'a Values<'a>], &'a [usize]);

impl Ensemble {
    /// Calls `take` with runs of the rows of data and their mean outputs, in order, and returns
    /// the number of rows.
    pub fn predict(
        &self,
        table: &Table,
        mut take: impl FnMut(&Inputs<'_>, &[usize], &[f32]) -> Result<()>,
    ) -> Result<usize> {
        let rows = self.encoder.rows_to_answer(table)?;
        let inputs = self.encoder.read(table, &rows)?;
        for part in inputs.parts(&rows) {
            take(&inputs, part, &inputs.outputs(&self.networks, part)?)?;
        }
        Ok(rows.len())
    }

    pub fn targets(&self) -> Vec<&str> {
        let Schema { names, targets, .. } = &self.encoder.schema;
        targets.iter().map(|&target| &*names[target]).collect()
    }

    /// The scores of the `outputs` for `rows`, whose right answers are in `truths`.
    pub fn scores(
        &self,
        (inputs, rows, outputs): (&Inputs<'_>, &[usize], &[f32]),
        truths: &[&Values<'_>],
        learned: Learned<'_>,
    ) -> Result<Vec<Score>> {
        let score = |(at, name): (usize, &str)| {
            let trial = Trial { name, truth: truths[at], rows, known: (learned.0[at], learned.1) };
            match &self.meaning {
                OutputMeaning::Classes(labels) => trial.of_classes(labels, outputs),
                OutputMeaning::Values(units) => {
                    let (unit, own) = (&units[at], outputs.iter().skip(at).step_by(units.len()));
                    let value = |(&row, &output)| unit.value(unit.clamp(output), inputs, row);
                    Ok(trial.of_values(rows.iter().zip(own).map(value)))
                }
            }
        };
        self.targets().into_iter().enumerate().map(score).collect()
    }

    /// The scores on a `table` that has the targets too. The constant answer is that of its own rows,
    /// unless the `learned` ones are at hand.
    pub fn scores_on(&self, table: &Table, learned: Option<Learned<'_>>) -> Result<Vec<Score>> {
        let Encoder { schema, spelling, target_notations, .. } = &self.encoder;
        let (rows, mut doubts) = (data_rows(table).0, Doubts::default());
        let truths = schema.locate_targets(table)?.into_iter().enumerate().map(|(at, index)| {
            let source = ColumnRows { table, index, rows: &rows, spelling };
            let notation = target_notations.get(at).cloned().unwrap_or_default();
            match &self.meaning {
                OutputMeaning::Classes(labels) => Ok(source.classes(labels)),
                OutputMeaning::Values(_) => source.quantities(Kind::Number, &notation, &mut doubts),
            }
        });
        let truths = all_or_faults(truths.collect(), doubts)?;
        let truths = Vec::from_iter(&truths);
        let rows = Vec::from_iter(
            rows.iter()
                .copied()
                .filter(|&row| truths.iter().any(|truth| truth.get(row) != Value::Missing)),
        );
        if rows.is_empty() {
            return Err(Error::EmptyData { what: "rows with a target to score on" });
        }
        let inputs = self.encoder.read(table, &rows)?;
        let outputs = inputs.outputs(&self.networks, &rows)?;
        self.scores((&inputs, &rows, &outputs), &truths, learned.unwrap_or((&truths, &rows)))
    }
}
