//! Which columns of a new table are those that a model was fitted on.

use alloc::{collections::BTreeSet, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::layout::Header;
use super::{Table, TableError};
use crate::Result;

/// The columns of the training table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Schema {
    pub names: Vec<String>,
    pub header: bool,
    pub targets: Vec<usize>,
    /// The columns up to the last that has a name or a value. Separators at the ends of lines make more.
    pub filled: usize,
}

impl Schema {
    pub fn of(table: &Table, targets: Vec<usize>) -> Self {
        Self {
            names: table.names(),
            header: table.header != Header::Absent,
            targets,
            filled: filled(table),
        }
    }

    /// The place in `table` of each of the training table's `columns`.
    pub fn locate(&self, columns: &[usize], table: &Table) -> Result<Vec<usize>> {
        match (self.header, table.header) {
            (true, Header::Present | Header::Likely) => self.by_name(columns, table),
            (false, Header::Likely) => Err(TableError::AmbiguousHeader.into()),
            _ => self.by_position(columns, table),
        }
    }

    fn by_name(&self, columns: &[usize], table: &Table) -> Result<Vec<usize>> {
        let (index, mut places, mut names) = (table.index(), Vec::new(), Vec::new());
        let known: BTreeSet<_> = self.names.iter().collect();
        for name in columns.iter().map(|&column| &self.names[column]) {
            // If the model knows both "a" and "A", one does not stand in for the other.
            let is_free =
                |&place: &usize| table.name(place) == *name || !known.contains(&table.name(place));
            match index.named(name)?.filter(is_free) {
                Some(place) => places.push(place),
                None => names.push(name.clone()),
            }
        }
        if names.is_empty() { Ok(places) } else { Err(TableError::MissingColumns { names }.into()) }
    }

    fn by_position(&self, columns: &[usize], table: &Table) -> Result<Vec<usize>> {
        let (found, targets) = (table.columns.len(), self.targets.len());
        let fits = |width: usize| (filled(table)..=found).contains(&width);
        // The training file's own form comes first, then that form with more or fewer blank columns.
        let has_targets = match self.names.len().checked_sub(found) {
            Some(0) => true,
            Some(fewer) if fewer == targets => false,
            _ if fits(self.filled) => true,
            _ if fits(self.filled - targets) => false,
            _ => {
                return Err(TableError::ColumnCount {
                    with_targets: self.filled,
                    without_targets: self.filled - targets,
                    found,
                }
                .into());
            }
        };
        let absent_before =
            |column| self.targets.iter().filter(|&&target| !has_targets && target < column).count();
        Ok(columns.iter().map(|&column| column - absent_before(column)).collect())
    }
}

fn filled(table: &Table) -> usize {
    table
        .columns
        .iter()
        .rposition(|column| !column.name.is_empty() || !column.is_blank())
        .map_or(0, |last| last + 1)
}

#[cfg(test)]
mod tests {
    use alloc::{format, string::ToString};

    use crate::table::{Learner, Reader};

    #[test]
    fn reordered_columns_predict_the_same_and_a_missing_one_is_named() {
        let read = |text: &str| Reader::new().read_from(text.as_bytes()).unwrap();
        let rows = "0,0,0\n0,1,1\n1,0,10\n1,1,11\n".repeat(5);
        let (model, _) = Learner::new().regress(&read(&format!("a,b,y\n{rows}")), ["y"]).unwrap();
        let reordered = model.predict(&read("b,a\n0,1")).unwrap();
        assert_eq!(reordered, model.predict(&read("a,b\n1,0")).unwrap());
        assert!((reordered[0] - 10.0).abs() < 1.0, "{reordered}");
        assert_eq!(
            model.predict(&read("a,y\n1,10")).unwrap_err().to_string(),
            "the model needs columns that the table lacks: \"b\""
        );
    }
}
