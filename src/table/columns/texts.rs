//! Cells as free text, which is known by the hashes of its words.

use alloc::{string::String, vec, vec::Vec};
use std::collections::HashMap;

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::ColumnRows;
use super::notation::Sample;
use super::values::{Value, Values};

/// Cells with fewer words than this, on average, are names or codes.
const MIN_WORDS: usize = 3;

/// Chinese and Japanese put no spaces between words, so each of their characters counts as one.
fn is_ideographic(letter: char) -> bool {
    matches!(letter, '\u{3040}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}

/// The CRC-32 of each different word. A word is a run of letters and digits, or one other sign.
///
/// All digits count as 0, so that prices and telephone numbers are known by their form.
fn hashes(text: &str) -> Vec<u32> {
    let (mut hashes, mut word) = (Vec::new(), String::new());
    let mut end = |word: &mut String| {
        hashes.extend((!word.is_empty()).then(|| crc32fast::hash(word.as_bytes())));
        word.clear();
    };
    for letter in text.to_lowercase().nfc() {
        if (letter.is_alphanumeric() || is_combining_mark(letter)) && !is_ideographic(letter) {
            word.push(if letter.is_ascii_digit() { '0' } else { letter });
            continue;
        }
        end(&mut word);
        word.extend((!letter.is_whitespace()).then_some(letter));
        end(&mut word);
    }
    end(&mut word);
    hashes.sort_unstable();
    hashes.dedup();
    hashes
}

impl<'a> ColumnRows<'a> {
    /// Whether the cells have several words each, and repeat too seldom to be categories.
    pub(super) fn has_sentences(&self, sample: &Sample) -> bool {
        let texts = sample.texts.iter().step_by(sample.texts.len().div_ceil(200).max(1));
        let words = |&(row, _): &(usize, usize)| {
            let text = self.column().text(row);
            // A Chinese name has as many characters as three words would.
            text.split_whitespace().count() + text.matches(is_ideographic).count() / 3
        };
        2 * sample.texts.len() > sample.cells()
            && texts.clone().map(words).sum::<usize>() >= MIN_WORDS * texts.len()
    }

    /// The cells as indices of different texts, with the [words](Values::words) of each.
    pub fn texts(&self) -> Values<'a> {
        let (column, mut known, mut texts) = (self.column(), HashMap::new(), Vec::new());
        let mut values = vec![Value::Missing.packed(); column.len()];
        for &row in self.rows {
            let text = column.text(row);
            if !self.spelling.is_missing(&text) {
                let index = *known.entry(column.identity(row)).or_insert_with(|| {
                    texts.push(hashes(&text));
                    texts.len() - 1
                });
                values[row] = Value::Word(index).packed();
            }
        }
        Values::of_texts(values, texts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_its_different_words_and_signs() {
        // From Python's `zlib.crc32`.
        assert_eq!(hashes("Hello HELLO"), [907_060_870]);
        assert_eq!(hashes("Win £150!! Cafe\u{301}"), hashes("café ! 999 £ win"));
        assert_eq!(hashes("東京 tower").len(), 3);
        assert!(hashes(" ").is_empty());
    }
}
