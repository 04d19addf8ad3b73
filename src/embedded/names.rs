//! Checks of the user's text that goes into generated source.

use alloc::format;

use crate::error::{Error, Result};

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
    is_identifier(name).then_some(()).ok_or_else(|| Error::Incompatible {
        what: format!("the name {name:?}"),
        with: "generated source: it must be an ASCII identifier, and no keyword",
    })
}

pub(super) fn check_path(path: &str) -> Result<()> {
    let rest = match ["::", "crate::"].iter().find_map(|root| path.strip_prefix(root)) {
        Some(rest) => rest,
        None => path.strip_prefix("self::").unwrap_or(path).trim_start_matches("super::"),
    };
    rest.split("::").all(is_identifier).then_some(()).ok_or_else(|| Error::Incompatible {
        what: format!("the path {path:?}"),
        with: "generated source: it must be ASCII identifiers joined by `::`",
    })
}
