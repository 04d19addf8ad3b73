//! From a CSV file to a classifier or a regressor, with no tuning. See the [manual](crate::manual::tables).

mod calibration;
mod columns;
mod dates;
mod encoding;
mod file;
mod importance;
mod layout;
mod learner;
mod matching;
mod member;
mod model;
mod numbers;
mod read;
mod recipe;
mod report;
mod target;
mod text;
mod tidy;
mod training;
mod typing;

pub use columns::Table;
pub use dates::DateOrder;
pub use learner::Learner;
pub use model::{Classifier, Model, Regressor};
pub use numbers::DecimalMark;
pub use read::Reader;
pub use report::{ColumnReport, Report, Role, Score};
pub use typing::Kind;

pub use crate::error::TableError;

/// The most columns in a table.
pub const MAX_COLUMNS: usize = 10_000;
/// The most bytes in one cell of a file.
pub const MAX_CELL_BYTES: usize = 1 << 16;
/// The most classes in a classifier's target.
pub const MAX_CLASSES: usize = 1000;
