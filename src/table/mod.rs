//! Models for tables.

pub use crate::error::TableError;
