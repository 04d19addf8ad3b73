//! A running total with a limit, so that a small file cannot ask for much memory or time.

use crate::error::{Result, check_size};
use crate::format::safetensors::MAX_FILE_BYTES;

/// Room for a small network of constants, which packs to almost nothing.
const FREE_BYTES: u64 = 16 << 20;
/// Trained weights hardly compress. This leaves room for pruned and for shared ones.
const MAX_GROWTH: u64 = 64;

pub(super) struct Allowance {
    what: &'static str,
    spent: u64,
    limit: u64,
}

impl Allowance {
    pub fn new(what: &'static str, limit: u64) -> Self {
        Self { what, spent: 0, limit }
    }

    /// The bytes to which a file of `len` bytes may unpack. They fit a `Vec` on any target.
    pub fn for_file(what: &'static str, len: u64) -> Self {
        let limit = len.saturating_mul(MAX_GROWTH).saturating_add(FREE_BYTES);
        Self::new(what, limit.min(MAX_FILE_BYTES).min(isize::MAX as u64 / 2))
    }

    pub fn spend(&mut self, amount: u64) -> Result<()> {
        self.spent = self.spent.saturating_add(amount);
        check_size(self.what, self.spent, self.limit)
    }
}
