//! When two texts mean the same.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

const MISSING: [&str; 6] = ["NA", "N/A", "#N/A", "?", "NaN", "null"];

/// Without differences in spacing or Unicode form.
fn normalise(text: &str) -> String {
    text.nfkc().collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What is left of a column's name without letter case and the marks between words.
pub(super) fn name_key(name: &str) -> String {
    normalise(name).to_lowercase().replace([' ', '_', '-', '.'], "")
}

/// How cells are compared. It is saved with a model.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Spelling {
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
