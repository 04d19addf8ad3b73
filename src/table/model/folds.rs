//! Which rows each network holds out. Rows that would give each other away stay together.

use alloc::{vec, vec::Vec};
use std::collections::{HashMap, HashSet};

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

use super::answers::Answers;
use crate::error::{Result, TableError};
use crate::kernel::dropout::derive_key;
use crate::table::cells::Table;
use crate::table::columns::{Kind, Typed};

/// A column of numbers with more different values than this is a measurement, not a setting.
const FEW_VALUES: usize = 32;

/// The rows of one network.
pub(super) struct FoldRows {
    pub training: Vec<usize>,
    pub held_out: Vec<usize>,
    /// Training rows that occur again, in the proportion to the held-out ones in which new rows will
    /// repeat old ones. They count in choosing when to stop, and never in a score.
    pub twins: Vec<usize>,
}

/// A group for each row of a table.
pub(super) struct Groups {
    of_row: Vec<usize>,
    /// The rows that are grouped because they repeat an earlier one.
    pub repeated_rows: usize,
}

impl Groups {
    /// By the `stated` columns if there are any, and otherwise by repetition.
    pub fn new(
        table: &Table,
        stated: &[usize],
        columns: &[Typed<'_>],
        answers: &Answers<'_>,
    ) -> Result<Self> {
        let rows = &answers.rows;
        if let Some(&first) = stated.first() {
            let (of_row, count) = number(
                table,
                rows,
                stated.iter().map(|&index| move |row| table.columns[index].identity(row)),
            );
            return match count {
                2.. => Ok(Self { of_row, repeated_rows: 0 }),
                _ => Err(TableError::OneGroup { column: table.name(first) }.into()),
            };
        }
        let by = |columns: &[&Typed<'_>]| {
            number(table, rows, columns.iter().map(|typed| |row| typed.values.identity(row)))
        };
        let repeated_rows =
            rows.len() - by(&columns.iter().chain(&answers.columns).collect::<Vec<_>>()).1;
        // The inputs alone make a group. Otherwise a held-out row would only meet its opposites.
        let by_inputs = (repeated_rows > 0).then(|| by(&columns.iter().collect::<Vec<_>>()));
        Ok(
            match by_inputs
                .filter(|&(_, count)| count > 1 && !repeat_naturally(columns, rows, count))
            {
                Some((of_row, _)) => Self { of_row, repeated_rows },
                None => Self { of_row: (0..table.rows()).collect(), repeated_rows: 0 },
            },
        )
    }

    /// For each of up to `members` networks, one of `count` folds, over
    /// which each class is spread evenly. There are none for a single group.
    pub fn folds(
        &self,
        answers: &Answers<'_>,
        rows: &[usize],
        [count, members]: [usize; 2],
        seed: u64,
    ) -> Vec<FoldRows> {
        let mut sizes = vec![0; self.of_row.len()];
        let mut leaders: Vec<_> = rows
            .iter()
            .copied()
            .filter(|&row| {
                sizes[self.of_row[row]] += 1;
                sizes[self.of_row[row]] == 1
            })
            .collect();
        leaders.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        leaders.sort_by_key(|&row| answers.class(row));
        let (mut loads, mut fold_of) = (vec![0; count.min(leaders.len())], vec![0; sizes.len()]);
        for group in leaders.into_iter().map(|row| self.of_row[row]) {
            let lightest = (0..loads.len()).min_by_key(|&fold| loads[fold]).unwrap_or(0);
            (fold_of[group], loads[lightest]) = (lightest, loads[lightest] + sizes[group]);
        }
        let has_twin = |row: &usize| self.repeated_rows > 0 && sizes[self.of_row[*row]] > 1;
        let with_twin = rows.iter().copied().filter(has_twin).count();
        let fold = |fold| {
            let (training, held_out): (Vec<_>, Vec<_>) =
                rows.iter().partition(|&&row| fold_of[self.of_row[row]] != fold);
            // If most rows repeat, they were copied, and new ones will not be.
            let wanted = if 2 * with_twin < rows.len() {
                held_out.len() * with_twin / (rows.len() - with_twin)
            } else {
                0
            };
            let twins = training
                .iter()
                .copied()
                .filter(has_twin)
                .step_by((with_twin / wanted.max(1)).saturating_sub(1).max(1))
                .take(wanted)
                .collect();
            FoldRows { training, held_out, twins }
        };
        (0..loads.len().min(members)).map(fold).filter(|fold| !fold.training.is_empty()).collect()
    }
}

/// Gives the same number to the rows that agree in all `columns`, and returns how many numbers that took.
fn number(
    table: &Table,
    rows: &[usize],
    columns: impl Iterator<Item: Fn(usize) -> u64>,
) -> (Vec<usize>, usize) {
    let mut hashes = vec![0; rows.len()];
    for identity in columns {
        hashes
            .iter_mut()
            .zip(rows)
            .for_each(|(hash, &row)| *hash = derive_key(*hash, identity(row)));
    }
    let (mut numbers, mut of_row) = (HashMap::with_capacity(rows.len()), vec![0; table.rows()]);
    for (hash, &row) in hashes.into_iter().zip(rows) {
        let next = numbers.len();
        of_row[row] = *numbers.entry(hash).or_insert(next);
    }
    (of_row, numbers.len())
}

/// Whether the inputs have so few combinations that new rows will repeat these too, as in a price
/// list. Holding out all copies of one would then hide what the model is meant to know.
fn repeat_naturally(columns: &[Typed<'_>], rows: &[usize], combinations: usize) -> bool {
    let (mut possible, mut most) = (1_usize, 0);
    for typed in columns {
        let values =
            rows.iter().map(|&row| typed.values.identity(row)).collect::<HashSet<_>>().len();
        if typed.kind != Kind::Category && values > FEW_VALUES {
            return false;
        }
        (possible, most) = (possible.saturating_mul(values), most.max(values));
    }
    possible <= 4 * rows.len() || combinations <= 2 * most
}
