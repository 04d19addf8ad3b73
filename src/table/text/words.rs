//! When two texts mean the same, and which of them mean nothing.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

const MISSING: [&str; 6] = ["NA", "N/A", "#N/A", "?", "NaN", "null"];

/// In lower case, and with only their letters.
const PLACEHOLDERS: &str = "missing na nan nat nd nil nodata none notapplicable notavailable \
    notreported null tbd undefined unk unknown";

/// Without differences in spacing or Unicode form.
fn normalise(text: &str) -> String {
    text.nfkc().collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What is left of a column's name without letter case and the marks between words.
pub fn name_key(name: &str) -> String {
    normalise(name).to_lowercase().replace([' ', '_', '-', '.'], "")
}

/// Whether `text` stands where a number or a date is not known: a dash, a word such as `None`,
/// or a spreadsheet's error.
pub fn is_placeholder(text: &str) -> bool {
    let letters = || text.chars().filter(|sign| sign.is_alphanumeric());
    letters().next().is_none()
        || text == r"\N"
        || text.starts_with('#') && text.ends_with(['!', '?'])
        || PLACEHOLDERS
            .split(' ')
            .any(|word| word.chars().eq(letters().map(|sign| sign.to_ascii_lowercase())))
}

/// The answer that `text` spells, if it is one.
pub fn yes_or_no(text: &str) -> Option<bool> {
    let is_among =
        |spellings: [&str; 6]| spellings.iter().any(|word| word.eq_ignore_ascii_case(text));
    let is_yes = is_among(["yes", "y", "true", "t", "1", "1.0"]);
    (is_yes || is_among(["no", "n", "false", "f", "0", "0.0"])).then_some(is_yes)
}

/// How cells are compared. It is saved with a model.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spelling {
    /// What marks a missing cell, besides being empty.
    pub missing: Vec<String>,
    pub case_sensitive: bool,
}

impl Default for Spelling {
    fn default() -> Self {
        Self { missing: MISSING.map(String::from).into(), case_sensitive: false }
    }
}

impl Spelling {
    pub fn is_missing(&self, text: &str) -> bool {
        text.is_empty() || self.missing.iter().any(|mark| mark.eq_ignore_ascii_case(text))
    }

    /// The same for all spellings of one category.
    pub fn key(&self, text: &str) -> String {
        let text = normalise(text.strip_suffix('.').unwrap_or(text));
        if self.case_sensitive { text } else { text.to_lowercase() }
    }
}
