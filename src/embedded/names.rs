//! Checks of the user's text that goes into generated source.

use crate::error::{Conflict, Result};

/// The strict and the reserved keywords of every edition, and the wildcard.
const KEYWORDS: &str = "_ Self abstract as async await become box break const continue crate do dyn \
    else enum extern false final fn for gen if impl in let loop macro match mod move mut override \
    priv pub ref return self static struct super trait true try type typeof unsafe unsized use \
    virtual where while yield";

fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && KEYWORDS.split(' ').all(|keyword| keyword != text)
}

pub(super) fn check_name(name: &str) -> Result<()> {
    is_identifier(name)
        .then_some(())
        .ok_or_else(|| Conflict::SourceName { name: name.into() }.into())
}

pub(super) fn check_path(path: &str) -> Result<()> {
    let rest = match ["::", "crate::"].iter().find_map(|root| path.strip_prefix(root)) {
        Some(rest) => rest,
        None => path.strip_prefix("self::").unwrap_or(path).trim_start_matches("super::"),
    };
    rest.split("::")
        .all(is_identifier)
        .then_some(())
        .ok_or_else(|| Conflict::SourcePath { path: path.into() }.into())
}
