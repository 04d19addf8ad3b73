//! Columns that predict a target so well on their own that they are likely to be made from it.

use alloc::vec::Vec;

use super::answers::Answers;
use crate::table::columns::{Kind, Typed, Value};

const MAX_ROWS: usize = 3000;
/// Among fewer rows, or fewer changes of the target, a column can be right by chance.
const MIN_ROWS: usize = 30;
/// The share of a blind guess's error that such a column leaves.
const LEFT: f64 = 0.01;

/// The indices of such columns. A column that is the only input is meant to predict alone.
pub(super) fn columns(columns: &[Typed<'_>], answers: &Answers<'_>) -> Vec<usize> {
    let rows: Vec<_> =
        answers.rows.iter().copied().step_by(answers.rows.len().div_ceil(MAX_ROWS)).collect();
    let targets: Vec<_> = answers.columns.iter().map(|target| ranks(target, &rows)).collect();
    let gives_away = |typed: &&Typed<'_>| {
        targets.iter().any(|ranks| neighbours_agree(typed, ranks, answers.are_classes()))
    };
    columns
        .iter()
        .filter(|_| columns.len() > 1)
        .filter(gives_away)
        .map(|typed| typed.index)
        .collect()
}

/// An order for values, in which words and missing cells come last.
fn order(value: Value) -> (usize, f64) {
    match value {
        Value::Known(number) => (0, number),
        Value::Word(index) => (1 + index, 0.0),
        Value::Missing => (usize::MAX, 0.0),
    }
}

fn sort<V>(items: &mut [V], value: impl Fn(&V) -> Value) {
    items.sort_by(|one, other| {
        order(value(one)).partial_cmp(&order(value(other))).expect("values are finite")
    });
}

/// The rows that have a target, each with its rank. Ranks make a copy on another scale as plain as an exact one.
fn ranks(target: &Typed<'_>, rows: &[usize]) -> Vec<(usize, f64)> {
    let mut rows: Vec<_> =
        rows.iter().copied().filter(|&row| target.values.get(row) != Value::Missing).collect();
    sort(&mut rows, |&row| target.values.get(row));
    let mut ranked = Vec::with_capacity(rows.len());
    for tied in rows.chunk_by(|&one, &other| target.values.get(one) == target.values.get(other)) {
        let rank = ranked.len() as f64 + tied.len() as f64 / 2.0;
        ranked.extend(tied.iter().map(|&row| (row, rank)));
    }
    // In a table that is sorted by its target, ties in any column would have agreeing neighbours.
    ranked.sort_by_key(|&(row, _)| crate::kernel::dropout::derive_key(0, row as u64));
    ranked
}

/// Whether rows that are next to each other by this column have nearly the same target.
fn neighbours_agree(typed: &Typed<'_>, shuffled: &[(usize, f64)], are_classes: bool) -> bool {
    let miss = |pair: &[(usize, f64)]| {
        if are_classes {
            f64::from(pair[0].1 != pair[1].1)
        } else {
            (pair[0].1 - pair[1].1).powi(2)
        }
    };
    let mut sorted = shuffled.to_vec();
    sort(&mut sorted, |&(row, _)| typed.values.get(row));
    let is_tie =
        |pair: &&[(usize, f64)]| typed.values.get(pair[0].0) == typed.values.get(pair[1].0);
    // Categories have no neighbours but their own kind. Nor have numbers that take few values.
    let ties = sorted.windows(2).filter(is_tie).count();
    let needs_ties =
        matches!(typed.kind, Kind::Category | Kind::Text) || 10 * ties > 9 * sorted.len();
    let pairs: Vec<_> =
        sorted.windows(2).filter(|pair| !needs_ties || is_tie(pair)).map(miss).collect();
    let changes = shuffled.windows(2).filter(|pair| pair[0].1 != pair[1].1).count();
    let blind = shuffled.windows(2).map(miss).sum::<f64>() / shuffled.len() as f64;
    // A threshold between two classes costs one pair.
    let misses = pairs.iter().sum::<f64>() - f64::from(are_classes && !needs_ties);
    changes >= MIN_ROWS / 2
        && pairs.len() >= MIN_ROWS.max(4 * sorted.len() / 5)
        && misses <= LEFT * blind * pairs.len() as f64
}
