//! Rows that lie among the data but are none: a second header, and totals.

use alloc::{collections::BTreeSet, vec::Vec};

use crate::table::cells::{Cell, Column, Header, Table};
use crate::table::text::{Spelling, is_date_or_time, is_placeholder, name_key};

const TOTALS: [&str; 7] = ["total", "totals", "grandtotal", "sum", "summe", "gesamt", "totaal"];
/// These can be values too, so they only count at the foot of a table.
const SUMMARIES: [&str; 7] = ["average", "avg", "mean", "median", "overall", "min", "max"];
/// The rows at either end that may be something else than data.
const ENDS: usize = 3;
/// Among fewer rows, a word that occurs once is not remarkable.
const MIN_ROWS: usize = 6;

/// Why a line of a file was not learned from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aside {
    /// It repeats the header, or adds to it, as a row of units does.
    Header,
    /// It sums up other rows.
    Totals,
    /// It is a note below the table.
    Note,
}

/// The rows of data, and the others, each in order.
pub fn data_rows(table: &Table) -> (Vec<usize>, Vec<(usize, Aside)>) {
    let asides = find_asides(table);
    let is_data = |row: &usize| asides.binary_search_by_key(row, |aside| aside.0).is_err();
    ((0..table.rows()).filter(is_data).collect(), asides)
}

fn find_asides(table: &Table) -> Vec<(usize, Aside)> {
    let rows = table.rows();
    if rows < MIN_ROWS {
        return Vec::new();
    }
    let has_header = table.origin.header != Header::Absent;
    let headers = (0..ENDS).take_while(|&row| has_header && is_second_header(table, row)).count();
    let mut totals = labelled_totals(table);
    for row in [headers].into_iter().chain(rows - ENDS..rows) {
        // Only the rows above a total at the foot are in it.
        let end = if row == headers { rows } else { row };
        if sums_up(
            table,
            row,
            (headers..end)
                .filter(|other| *other != row && totals.binary_search(other).is_err())
                .collect(),
        ) {
            totals.push(row);
            totals.sort_unstable();
        }
    }
    totals.dedup();
    let totals = totals.into_iter().filter(|&row| row >= headers).map(|row| (row, Aside::Totals));
    (0..headers).map(|row| (row, Aside::Header)).chain(totals).collect()
}

fn is_unique(column: &Column, row: usize) -> bool {
    (0..column.len()).all(|other| other == row || column.identity(other) != column.identity(row))
}

/// Whether `row` holds only words, which occur nowhere else and stand above numbers or a few categories.
fn is_second_header(table: &Table, row: usize) -> bool {
    let (spelling, mut above_numbers, mut above_categories, mut unique) =
        (Spelling::default(), 0, 0, 0);
    for column in &table.columns {
        let text = column.text(row);
        if column.numeral(row).is_some() || is_date_or_time(&text) {
            return false;
        }
        if spelling.is_missing(&text) || is_placeholder(&text) && text != "%" {
            continue;
        }
        if !is_unique(column, row) {
            return false;
        }
        let below = (row + 1..column.len()).take(50).filter(|&row| !column.text(row).is_empty());
        let is_typed =
            |&row: &usize| column.numeral(row).is_some() || is_date_or_time(&column.text(row));
        let (count, different) = (
            below.clone().count(),
            below.clone().map(|row| column.identity(row)).collect::<BTreeSet<_>>(),
        );
        above_numbers += usize::from(2 * below.filter(is_typed).count() > count);
        above_categories += usize::from(count >= 8 * different.len().max(3));
        unique += 1;
    }
    above_numbers >= 1 && (unique >= 2 || table.columns.len() == 2) || above_categories >= 3
}

/// The rows with a word for a total in one of their first cells.
fn labelled_totals(table: &Table) -> Vec<usize> {
    let mut totals = Vec::new();
    for column in table.columns.iter().take(3) {
        for word in
            (0..column.word_count()).filter(|&word| (3..16).contains(&column.word(word).len()))
        {
            // Most words are ruled out here, before the slow comparison.
            if !column
                .word(word)
                .starts_with(['T', 't', 'S', 's', 'G', 'g', 'A', 'a', 'M', 'm', 'O', 'o'])
            {
                continue;
            }
            let key = name_key(column.word(word).trim_matches([':', '*']));
            let rows = || {
                (0..column.len())
                    .filter(|&row| matches!(column.cell(row), Cell::Word(own) if own == word))
            };
            let is_total = match &*key {
                "subtotal" => true,
                key if TOTALS.contains(&key) => rows().count() == 1,
                key => {
                    SUMMARIES.contains(&key)
                        && rows().all(|row| row + ENDS >= column.len())
                        && rows().count() == 1
                }
            };
            if is_total {
                totals.extend(rows());
            }
        }
    }
    totals.sort_unstable();
    totals
}

/// Whether `row` holds the sums of `others`, in more columns than chance explains.
fn sums_up(table: &Table, row: usize, others: Vec<usize>) -> bool {
    let terms_of_sum = |column: &Column| {
        let numeral = column.numeral(row)?;
        (0..2).filter(|&mark| mark == 0 || numeral.values[0] != numeral.values[1]).find_map(
            |mark| {
                let total = numeral.values[mark]?;
                let (mut sum, mut count) = (0.0, 0);
                for numeral in others.iter().filter_map(|&row| column.numeral(row)) {
                    let term = numeral.values[mark].or(numeral.values[1 - mark])?;
                    // A series that doubles is the sum of its past too.
                    (2.5 * term.abs() <= total.abs()).then_some(())?;
                    (sum, count) = (sum + term, count + usize::from(term != 0.0));
                }
                (count >= 4 && (sum - total).abs() <= 2e-3 * total.abs()).then_some(count)
            },
        )
    };
    let sums: Vec<_> = table.columns.iter().filter_map(terms_of_sum).collect();
    let has_gap = || table.columns.iter().any(|column| column.text(row).is_empty());
    sums.len() >= 2 || sums.first().is_some_and(|&terms| terms >= 20 || has_gap())
}
