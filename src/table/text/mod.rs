//! What the text of one cell can mean. Nothing here looks at another cell.

mod dates;
mod numbers;
mod times;
mod words;

pub use dates::DateOrder;
pub(super) use dates::{DEFAULT_FIRST_YEAR, Moment, WrittenDate};
pub use numbers::DecimalMark;
pub(super) use numbers::{Numeral, is_number};
pub(super) use times::WrittenTime;
pub(super) use words::{Spelling, is_placeholder, name_key, yes_or_no};

/// Whether `text` is a date or a time, and could not be a name.
pub(super) fn is_date_or_time(text: &str) -> bool {
    WrittenDate::parse(text, false).is_some() || WrittenTime::parse(text).is_some()
}
