//! Bounds on the time and memory that a file can ask for. `docs/onnx.md` states them.

use core::cell::Cell;

use crate::error::{Result, check_size};

/// Protocol buffers end here. External data is not counted.
pub const MODEL_BYTES: u64 = i32::MAX as u64;
/// Fields in the model, its graph, its nodes and its stored tensors. A node has about ten.
pub const FIELDS: u64 = 1 << 18;
pub const RANK: u64 = 8;
/// Values in one tensor.
pub const TENSOR_VALUES: u64 = u32::MAX as u64;
/// Elementary operations in one spelled-out activation or normalisation.
pub const FORMULA_TERMS: usize = 64;
/// Labels that one output joins, for it to stand for their scores.
pub const DECISIONS: usize = 64;
/// What a part of a network counts for, besides the values that it makes.
pub const PART_VALUES: usize = 64;
/// The newest opset whose specification the operators were written from.
pub const OPSET: i64 = 29;

/// Values that any file may ask for: an identity layer of width 1000.
const FREE_VALUES: u64 = 1 << 20;
const VALUES_PER_BYTE: u64 = 4;

/// Counts the values that an import computes, since broadcasts, identity layers and shared weights
/// all make many values from few bytes.
#[derive(Clone)]
pub struct Budget {
    spent: Cell<u64>,
    limit: u64,
}

impl Budget {
    pub fn for_bytes(bytes: u64) -> Self {
        let limit = bytes.saturating_mul(VALUES_PER_BYTE).saturating_add(FREE_VALUES);
        Self { spent: Cell::new(0), limit }
    }

    /// To be called before the values are allocated.
    pub fn spend(&self, values: usize) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(values as u64));
        check_size("values for a model file of this size", self.spent.get(), self.limit)
    }
}
