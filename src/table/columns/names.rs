//! What a column's name says about its cells.

use alloc::{string::String, vec::Vec};

const CODES: &str = "id uuid guid key code zip zipcode postcode postalcode plz fips sku isbn ean";
/// These also end the names of quantities, such as `week_no`.
const NUMBERS: &str = "no nr number";
const ROWS: &str = "index idx no row rownames rownumber unnamed0";
/// What is usually numbered in no order, with or without `id` after it.
const THINGS: &str =
    "store shop branch station customer user client product item movie account employee patient";
const DATES: &str = "date datetime timestamp dt ts epoch dob birthday datum fecha yyyymmdd yyyymm";
const TIMES: &str = "time day month period at on";

/// The words of a name in lower case, as `order_id`, `Order ID` and `OrderId` all have them.
pub(super) struct Name(Vec<String>);

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

impl Name {
    pub fn new(name: &str) -> Self {
        let letters: Vec<_> = name.chars().collect();
        let words = letters.chunk_by(|one, next| {
            one.is_alphanumeric()
                && next.is_alphanumeric()
                && !(one.is_lowercase() && next.is_uppercase())
        });
        Self(
            words
                .filter(|word| word[0].is_alphanumeric())
                .map(|word| String::from_iter(word).to_lowercase())
                .collect(),
        )
    }

    fn ends_with(&self, list: &str) -> bool {
        // `lines_of_code` counts something.
        self.0.last().is_some_and(|word| is_among(word, list))
            && !self.0.iter().any(|word| is_among(word, "of per"))
    }

    /// Whether its numbers are codes, and never quantities.
    pub fn says_code(&self) -> bool {
        let is_glued =
            |word: &String| word.strip_suffix("id").is_some_and(|thing| is_among(thing, THINGS));
        self.ends_with(CODES)
            || self.0.first().is_some_and(|word| word == "id")
            || self.0.last().is_some_and(is_glued)
    }

    /// Whether its numbers are codes, if they repeat.
    pub fn may_say_code(&self) -> bool {
        self.says_code() || self.ends_with(NUMBERS) || is_among(&self.0.concat(), THINGS)
    }

    pub fn says_row_number(&self) -> bool {
        is_among(&self.0.concat(), ROWS)
    }

    pub fn says_date(&self) -> bool {
        let is_glued = |word: &str| {
            word.starts_with("date")
                || word.ends_with("date") && !is_among(word, "update candidate mandate validate")
        };
        self.0
            .iter()
            .any(|word| is_among(word, DATES) || is_glued(word) || word.contains("timestamp"))
    }

    /// Whether it could stand above dates, but also above durations or counts.
    pub fn may_say_date(&self) -> bool {
        self.says_date()
            || self.ends_with(TIMES)
            || self.0.last().is_some_and(|word| word.ends_with("time"))
    }
}
