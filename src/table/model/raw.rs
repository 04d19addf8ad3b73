//! What a model's one network takes in place of a row of a table.

use alloc::{string::String, vec, vec::Vec};
use core::ops::Range;

use nalgebra::DMatrix;

use super::encoder::Encoder;
use super::encoding::{Feature, Form};
use super::quantity::{Part, Quantity};
use crate::Result;
use crate::error::TableError;
use crate::table::cells::Table;
use crate::table::columns::{Kind, Value};

/// One input of a model's [network](super::Model::to_network), or the run of them for a free text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NetworkInput {
    /// The name of the column that it comes from.
    pub column: String,
    /// Where it lies in a sample.
    pub rows: Range<usize>,
    /// What to put there.
    pub content: Content,
}

/// What a [`NetworkInput`] holds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Content {
    /// The number without its unit, where `12%` is 0.12. A time is in seconds.
    Number,
    /// The seconds from this Unix time to the date.
    SecondsSince(f64),
    /// The whole days from 1970 to the date on its own clock, modulo 365.2425.
    DayOfYear,
    /// From 0 for Monday to 6 for Sunday.
    Weekday,
    /// The seconds since midnight.
    TimeOfDay,
    /// The cell's place among these categories, which are in lower case unless case counts. The next
    /// index is for any other value, and the one after it for a missing cell.
    ///
    /// It also follows a number or a date that had gaps or words in training. A number is then
    /// "any other value". For the other indices, the number is not read.
    Index(Vec<String>),
    /// A free text of `n` different words. Each adds `1 / √n` to the input that its CRC-32, modulo
    /// the number of inputs, picks. The [manual](crate::manual::tables#columns) says what a word is.
    Words,
}

/// Where a feature lies among the raw inputs: its quantities, and then any index.
pub(super) struct RawFeature {
    pub rows: Range<usize>,
    pub index: Option<usize>,
}

/// The inputs follow the columns of the training table.
pub(super) fn layout(features: &[Feature]) -> Vec<RawFeature> {
    let mut order = Vec::from_iter(0..features.len());
    order.sort_by_key(|&at| features[at].column);
    let mut raws = Vec::from_iter(features.iter().map(|_| RawFeature { rows: 0..0, index: None }));
    let mut start = 0;
    for at in order {
        let feature = &features[at];
        let (count, has_index) = match feature.form() {
            Form::Words => (feature.width(), false),
            _ => (feature.quantities().len(), feature.has_gaps() || !feature.keys().is_empty()),
        };
        let end = start + count + usize::from(has_index);
        raws[at] = RawFeature { rows: start..end, index: has_index.then(|| end - 1) };
        start = end;
    }
    raws
}

/// The inputs in a sample of this layout.
pub(super) fn width(raws: &[RawFeature]) -> usize {
    raws.iter().map(|raw| raw.rows.len()).sum()
}

/// What a raw value is measured from. `f32` would round a Unix time to two minutes.
pub(super) fn origin(feature: &Feature, quantity: &Quantity) -> f64 {
    let is_instant = feature.kind() == Kind::Date && quantity.part == Part::Whole;
    if is_instant { quantity.standard.undo(0.0).round() } else { 0.0 }
}

impl Encoder {
    pub fn network_inputs(&self) -> Vec<NetworkInput> {
        let mut all = Vec::new();
        for (feature, raw) in self.features.iter().zip(layout(&self.features)) {
            let mut add = |rows, content| {
                all.push(NetworkInput {
                    column: self.schema.names[feature.column].clone(),
                    rows,
                    content,
                })
            };
            for (quantity, row) in feature.quantities().iter().zip(raw.rows.clone()) {
                let content = match (quantity.part, feature.kind()) {
                    (Part::Whole, Kind::Date) => Content::SecondsSince(origin(feature, quantity)),
                    (Part::Whole, _) => Content::Number,
                    (Part::DayOfYear, _) => Content::DayOfYear,
                    (Part::Weekday, _) => Content::Weekday,
                    (Part::TimeOfDay, _) => Content::TimeOfDay,
                };
                add(row..row + 1, content);
            }
            match raw.index {
                Some(row) => add(row..row + 1, Content::Index(feature.keys().to_vec())),
                None if feature.form() == Form::Words => add(raw.rows, Content::Words),
                None => {}
            }
        }
        all.sort_by_key(|input| input.rows.start);
        all
    }

    /// The raw inputs of each row of `table`, as a column.
    pub fn network_samples(&self, table: &Table) -> Result<DMatrix<f64>> {
        let (rows, raws) = (self.rows_to_answer(table)?, layout(&self.features));
        let inputs = self.read(table, &rows)?;
        let width = width(&raws);
        let mut samples = vec![0.0; width * rows.len()];
        for (&row, sample) in rows.iter().zip(samples.chunks_mut(width)) {
            for ((feature, values), raw) in inputs.columns().zip(&raws) {
                let (value, own) = (values.get(row), &mut sample[raw.rows.clone()]);
                if feature.form() == Form::Words {
                    feature
                        .entries(values.words(row))
                        .for_each(|(at, value)| own[at] += f64::from(value));
                } else if value == Value::Missing
                    && !feature.has_gaps()
                    && feature.kind() != Kind::Category
                {
                    let (line, column) =
                        (table.lines[row], self.schema.names[feature.column].clone());
                    return Err(TableError::NewGap { line, column }.into());
                }
                for (quantity, input) in feature.quantities().iter().zip(own) {
                    let part = |value| quantity.part.of(value, values.offset(row));
                    *input =
                        value.known().map_or(0.0, |value| part(value) - origin(feature, quantity));
                }
                raw.index.into_iter().for_each(|at| sample[at] = feature.index(value) as f64);
            }
        }
        Ok(DMatrix::from_vec(width, rows.len(), samples))
    }
}
