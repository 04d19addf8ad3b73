//! From a CSV file to a classifier or a regressor, with no tuning. See the [manual](crate::manual::tables).

// Imports point one way: from `model` through `columns` or `read` to `cells`, and on to `text`.
mod cells;
mod columns;
mod model;
mod read;
mod text;

pub use cells::{MAX_CELL_BYTES, MAX_COLUMNS, Table};
pub use columns::{Aside, ColumnReport, Kind, Role};
pub use model::{
    Classifier, Content, Effort, Learner, MAX_CLASSES, Model, NetworkInput, Regressor, Report,
    Score, Unfamiliar,
};
pub use read::Reader;
pub use text::{DateOrder, DecimalMark};

pub use crate::error::TableError;
