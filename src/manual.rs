//! The manual: the pages under `docs/`, starting with the [`tutorial`].

/// Where the pages' links lead in rustdoc. These definitions win over those at the foot of a page,
/// which serve readers of the Markdown.
macro_rules! links {
    () => {
        "[architecture]: crate::manual::architecture
[devices]: crate::manual::devices
[graphs]: crate::manual::graphs
[inside]: crate::manual::inside
[model-files]: crate::manual::model_files
[names]: crate::manual::names
[onnx]: crate::manual::onnx
[parallel]: crate::manual::parallel
[performance]: crate::manual::performance
[physics]: crate::manual::physics
[scientific-fitting]: crate::manual::scientific_fitting
[tables]: crate::manual::tables
[training]: crate::manual::training
[tutorial]: crate::manual::tutorial
[curve-fit]: data:image/svg+xml,%3Csvg%20xmlns='http://www.w3.org/2000/svg'%20height='0'/%3E
"
    };
}

/// A page's picture follows its text, since rustdoc copies no files.
macro_rules! pages {
    ($($module:ident = $($file:literal)+,)*) => {$(
        #[doc = links!()]
        $(#[doc = include_str!(concat!("../docs/", $file))])+
        pub mod $module {}
    )*};
}

pages! {
    architecture = "architecture.md",
    devices = "devices.md",
    graphs = "graphs.md",
    inside = "inside.md" "curve-fit.svg",
    model_files = "model-files.md",
    names = "names.md",
    onnx = "onnx.md",
    parallel = "parallel.md",
    performance = "performance.md",
    physics = "physics.md",
    scientific_fitting = "scientific-fitting.md",
    tables = "tables.md",
    training = "training.md",
    tutorial = "tutorial.md",
}
