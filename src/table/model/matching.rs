//! Which columns of a new table are those that a model was fitted on.

use alloc::{collections::BTreeMap, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use crate::error::{Result, TableError};
use crate::table::cells::{Header, Table};

/// The columns of the training table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Schema {
    pub names: Vec<String>,
    pub header: bool,
    pub targets: Vec<usize>,
    /// The columns up to the last that has a name or a value. Separators at the ends of lines make more.
    pub filled: usize,
    /// The file's encoding, if it was not Unicode.
    #[serde(default)]
    pub encoding: Option<String>,
    /// The cells of the rows that added to the header, such as one of units.
    #[serde(default)]
    pub second_headers: Vec<Vec<String>>,
}

impl Schema {
    pub fn of(table: &Table, targets: Vec<usize>, second_headers: usize) -> Self {
        let cells = |row| table.columns.iter().map(|column| column.text(row).into()).collect();
        Self {
            names: table.names(),
            header: table.origin.header != Header::Absent,
            targets,
            filled: filled(table),
            encoding: table.origin.encoding.map(String::from),
            second_headers: (0..second_headers).map(cells).collect(),
        }
    }

    /// The place in `table` of each of the training table's `columns`.
    pub fn locate(&self, columns: &[usize], table: &Table) -> Result<Vec<usize>> {
        match (self.header, table.origin.header) {
            (true, Header::Present | Header::Likely) => self.by_name(columns, table),
            (false, Header::Likely) => Err(TableError::AmbiguousHeader.into()),
            _ => self.by_position(columns, table),
        }
    }

    /// The places of the targets in `table`, which must have them.
    pub fn locate_targets(&self, table: &Table) -> Result<Vec<usize>> {
        let goes_by_name = self.header && table.origin.header != Header::Absent;
        if !goes_by_name && !self.has_targets(table)? {
            let names = self.targets.iter().map(|&target| self.names[target].clone()).collect();
            return Err(TableError::MissingColumns { names }.into());
        }
        self.locate(&self.targets, table)
    }

    fn by_name(&self, columns: &[usize], table: &Table) -> Result<Vec<usize>> {
        let (index, mut places, mut names) = (table.index(), Vec::new(), Vec::new());
        let mut known = BTreeMap::<_, Vec<_>>::new();
        self.names
            .iter()
            .zip(0..)
            .for_each(|(name, column)| known.entry(name).or_default().push(column));
        for &column in columns {
            let name = &self.names[column];
            // Columns that share a name match in their order, if both tables have as many.
            let place = match (index.all_named(name), &known[name]) {
                (found, own) if found.len() == own.len() => {
                    Some(found[own.partition_point(|&other| other < column)])
                }
                (found, own) if found.len() < own.len() => None,
                _ => index.named(name)?,
            };
            // If the model knows both "a" and "A", one does not stand in for the other.
            match place.filter(|&place| {
                table.name(place) == *name || !known.contains_key(&table.name(place))
            }) {
                Some(place) => places.push(place),
                None => names.push(name.clone()),
            }
        }
        if names.is_empty() { Ok(places) } else { Err(TableError::MissingColumns { names }.into()) }
    }

    fn by_position(&self, columns: &[usize], table: &Table) -> Result<Vec<usize>> {
        let absent = if self.has_targets(table)? { &[][..] } else { &self.targets };
        let before = |column| absent.iter().filter(|&&target| target < column).count();
        Ok(columns.iter().map(|&column| column - before(column)).collect())
    }

    /// Whether the number of columns in `table` is that with the targets, or that without.
    fn has_targets(&self, table: &Table) -> Result<bool> {
        let (found, targets) = (table.columns.len(), self.targets.len());
        let fits = |width: usize| (filled(table)..=found).contains(&width);
        let (with_targets, without_targets) = (self.filled, self.filled - targets);
        // The training file's own form comes first, then that form with more or fewer blank columns.
        match self.names.len().checked_sub(found) {
            Some(0) => Ok(true),
            Some(fewer) if fewer == targets => Ok(false),
            _ if fits(with_targets) => Ok(true),
            _ if fits(without_targets) => Ok(false),
            _ => Err(TableError::ColumnCount { with_targets, without_targets, found }.into()),
        }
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
