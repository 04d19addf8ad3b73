//! Runs the Rust snippets of the pages under `docs/` as doctests.

#[doc = include_str!("../docs/model-files.md")]
#[cfg(all(feature = "std", feature = "serde"))]
struct ModelFiles;

#[doc = include_str!("../docs/scientific-fitting.md")]
#[cfg(feature = "alloc")]
struct ScientificFitting;
