//! Runs the Rust snippets of the pages under `docs/` as doctests.

#[doc = include_str!("../docs/devices.md")]
#[cfg(all(feature = "std", feature = "files"))]
struct Devices;

#[doc = include_str!("../docs/inside.md")]
#[cfg(feature = "plot")]
struct Inside;

#[doc = include_str!("../docs/model-files.md")]
#[cfg(all(feature = "std", feature = "serde"))]
struct ModelFiles;

#[doc = include_str!("../docs/names.md")]
#[cfg(feature = "alloc")]
struct Names;

#[doc = include_str!("../docs/onnx.md")]
#[cfg(feature = "onnx")]
struct Onnx;

#[doc = include_str!("../docs/scientific-fitting.md")]
#[cfg(feature = "alloc")]
struct ScientificFitting;

#[doc = include_str!("../docs/training.md")]
#[cfg(feature = "std")]
struct Training;

#[doc = include_str!("../docs/tutorial.md")]
#[cfg(all(feature = "std", feature = "files"))]
struct Tutorial;
