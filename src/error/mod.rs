//! The crate's one error type. There is only one so that `?` works across any mix of calls.

mod conflict;
#[cfg(feature = "files")]
mod file;
#[cfg(feature = "onnx")]
mod onnx;
#[cfg(feature = "table")]
mod table;
mod workers;

use alloc::string::String;
use core::fmt;

pub use conflict::{Conflict, Setting};
#[cfg(feature = "files")]
pub use file::{FileError, FileFormat};
#[cfg(feature = "onnx")]
pub use onnx::OnnxError;
#[cfg(feature = "table")]
pub use table::TableError;
pub use workers::WorkerError;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Why a call was refused. Layers, samples, rows and columns are counted from 0.
///
/// `Debug` gives the same message as `Display`, since that is what `main` and `unwrap` print.
///
/// ```
/// use perceptra::prelude::*;
///
/// let network = Network::new([Layer::without_bias(dmatrix![1.0, 2.0], Identity)?])?;
/// let error = network.forward(&[1.0, 2.0, 3.0]).unwrap_err();
/// assert!(matches!(error, Error::InputWidth { layer: 0, expected: 2, found: 3 }));
/// assert_eq!(error.to_string(), "layer 0 takes 2 inputs, but was given 3");
/// # Ok::<(), Error>(())
/// ```
#[derive(thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    /// A network was given no layers.
    #[error("a network needs at least one layer")]
    NoLayers,

    /// A layer has no inputs or no outputs.
    #[error(
        "a layer cannot have zero width, but this one has {inputs} inputs and {outputs} outputs"
    )]
    ZeroWidth { inputs: usize, outputs: usize },

    /// A size is past a documented limit.
    #[error("too many {what}: {size}, where the limit is {limit}")]
    TooLarge { what: &'static str, size: u64, limit: u64 },

    /// A sample, or the layer before, does not have the width that a layer takes.
    #[error("layer {layer} takes {expected} inputs, but was given {found}{}", if (*layer, *expected) == (0, 1) { MANY_SAMPLES } else { "" })]
    InputWidth { layer: usize, expected: usize, found: usize },

    /// A matrix does not fit as it lies, but its transpose would.
    #[error(
        "the {rows} x {columns} matrix seems to have a sample in each {found}: transpose it, or use {remedy}"
    )]
    Transposed { rows: usize, columns: usize, found: &'static str, remedy: &'static str },

    /// A row of a nested table is longer or shorter than the first.
    #[error("sample {sample} has {found} values, but the first has {expected}")]
    Ragged { sample: usize, expected: usize, found: usize },

    /// The targets do not have the width that the last layer and the loss call for.
    #[error(
        "the outputs of layer {layer} need {expected} targets for each sample, but were given {found}"
    )]
    TargetWidth { layer: usize, expected: usize, found: usize },

    /// The targets have neither width that the losses of the heads call for.
    #[error("the heads need {} targets for each sample, or {} with a probability for each class, but were given {found}", expected[0], expected[1])]
    HeadTargets { expected: [usize; 2], found: usize },

    /// Two things that go sample by sample differ in length.
    #[error("there are {expected} samples, but {what} for {found}")]
    SampleCount { what: &'static str, expected: usize, found: usize },

    /// A matrix has the wrong rows or columns.
    #[error("{what} must be {} x {}, but is {} x {}", expected.0, expected.1, found.0, found.1)]
    Shape { what: &'static str, expected: (usize, usize), found: (usize, usize) },

    /// A vector or slice has the wrong length.
    #[error("{what} must have {expected} values, but has {found}")]
    Length { what: &'static str, expected: usize, found: usize },

    /// A flat slice does not divide into whole samples.
    #[error("{len} {what} do not divide evenly by {divisor}")]
    Indivisible { what: &'static str, len: usize, divisor: usize },

    /// An index names a layer, row, column or sample that does not exist.
    #[error("there is no {what} {index}: the count is {count}")]
    OutOfRange { what: &'static str, index: usize, count: usize },

    /// A layer has no bias or normalisation to set or freeze.
    #[error("the layer has no {part}")]
    NoSuchPart { part: &'static str },

    /// Two networks, or a network and some gradients, differ in more than their values.
    #[error("the architectures differ in their {what}")]
    DifferentArchitecture { what: &'static str },

    /// A layer has something that its place in the network does not allow.
    #[error("layer {layer} has {what}, which is only valid on {valid_on}")]
    Misplaced { layer: usize, what: &'static str, valid_on: &'static str },

    /// The parts of a network break a rule of how they go together.
    #[error("the parts do not make a network: {rule}")]
    Wiring { rule: &'static str },

    /// Values that meet one by one differ in their number.
    #[error("cannot {verb} branches of {first} and {second} values")]
    BranchWidths { verb: &'static str, first: usize, second: usize },

    /// A slice is empty, or reaches past the values that it is given.
    #[error("the slice {start}..{end} must take some of the {width} values before it")]
    Slice { start: usize, end: usize, width: usize },

    /// A network has no head or input of this name.
    #[error("the network has no {what} called {name:?}")]
    UnknownName { what: &'static str, name: String },

    /// Two heads or inputs have one name, or one head has two losses.
    #[error("the {what} {name:?} is given twice")]
    RepeatedName { what: &'static str, name: String },

    /// A sparse sample names an input that does not exist.
    #[error("sample {sample} has the index {index}, but indices must be below the width, {width}")]
    SparseIndex { sample: usize, index: usize, width: usize },

    /// An input of an embedding names none of its columns.
    #[error("input {input} of sample {sample} must be a whole number from 0 to {}, but is {value}", count - 1)]
    InvalidIndex { sample: usize, input: usize, value: f64, count: usize },

    /// A name is not that of a built-in activation.
    #[error("there is no built-in activation called {name:?}")]
    UnknownActivation { name: String },

    /// A weight, bias or other parameter is NaN or infinite.
    #[error("{what} must be finite, but row {row}, column {column} is {value}")]
    NonFiniteParameter { what: &'static str, row: usize, column: usize, value: f64 },

    /// There is nothing to learn from or to score.
    #[error("the data is empty: it has no {what}")]
    EmptyData { what: &'static str },

    /// There are too few samples to split or score as asked.
    #[error(
        "{what} needs at least {needed} samples with a weight and a known target, but there are {found}"
    )]
    TooFewSamples { what: &'static str, needed: usize, found: usize },

    /// An input, target or sample weight is NaN or infinite.
    #[error("{what} {index} of sample {sample} must be finite, but is {value}")]
    NonFiniteData { what: &'static str, sample: usize, index: usize, value: f64 },

    /// A target or sample weight is outside the range in which it has a meaning.
    #[error("the {what} of sample {sample} must be {expected}, but is {value}")]
    InvalidData { what: &'static str, sample: usize, expected: &'static str, value: f64 },

    /// A class label has no output of its own.
    #[error("sample {sample} has label {label}, but labels must be below {classes}")]
    LabelOutOfRange { sample: usize, label: usize, classes: usize },

    /// A rate, size or other setting is outside its range.
    #[error("{name} must be {expected}, but is {value}")]
    InvalidSetting { name: &'static str, expected: &'static str, value: f64 },

    /// A loss or setting has no meaning for this network, data or call.
    #[error(transparent)]
    Incompatible(#[from] Conflict),

    /// A scaling cannot be rounded to a narrower type without changing the outputs.
    #[error(
        "input {input} varies by {deviation} around {value}, which is finer than the new type can tell: keep f64, or subtract the offset from the data"
    )]
    LostPrecision { input: usize, value: f64, deviation: f64 },

    /// A Hessian, or training on Jacobians, met a part of a layer that has no second derivative.
    #[error("layer {layer} has {what}, for which there is no second derivative")]
    NoSecondDerivative { layer: usize, what: String },

    /// Training on second derivatives met an activation that does not give its third.
    #[error(
        "layer {layer} has {what}, which lacks the third derivative that training on second ones needs"
    )]
    NoThirdDerivative { layer: usize, what: String },

    /// Training on second derivatives met an activation such as ReLU.
    #[error(
        "layer {layer} has {what}, whose second derivative is zero and would train nothing; use a smooth activation, such as tanh"
    )]
    NoCurvature { layer: usize, what: String },

    /// The equations of Levenberg-Marquardt would take too much memory and time.
    #[error(
        "Levenberg-Marquardt takes at most {limit} free parameters, but there are {count}: use L-BFGS (`Lbfgs`), or freeze some layers"
    )]
    TooManyParameters { count: usize, limit: usize },

    /// The loss or an update overflowed. The network's weights are still finite.
    #[error(
        "training diverged at step {step}: lower the learning rate, clip the gradient or scale the data"
    )]
    Diverged { step: u64 },

    /// A [`Pass`](crate::Pass) was asked to go back without the values of a forward pass.
    #[error(
        "the pass has not gone forward through this network since its parameters last changed: call `forward` first"
    )]
    NoForwardPass,

    /// A trainer was asked to go on before it had started.
    #[error("the trainer has no run to go on with: fit or restore one first")]
    NoRun,

    /// A run cannot go on with another setting than it had.
    #[error("the run had the {what} {before}, so it cannot go on with {now}")]
    DifferentRun { what: &'static str, before: String, now: String },

    /// The workers of a [data-parallel](crate::Trainer::data_parallel) run cannot go on together.
    #[error(transparent)]
    Workers(#[from] WorkerError),

    /// A model file, checkpoint or `state_dict` is damaged or does not fit.
    #[cfg(feature = "files")]
    #[error(transparent)]
    File(#[from] FileError),

    /// A file could not be read or written. The message has the cause, so `source()` does not repeat it.
    #[cfg(feature = "std")]
    #[error("cannot {action} {}: {}", path.as_deref().map_or("the stream".into(), |path| path.to_string_lossy()), r#source)]
    Io { action: &'static str, path: Option<std::path::PathBuf>, r#source: std::io::Error },

    /// An ONNX model cannot be read or written.
    #[cfg(feature = "onnx")]
    #[error(transparent)]
    Onnx(#[from] OnnxError),

    /// A table cannot be read or used.
    #[cfg(feature = "table")]
    #[error(transparent)]
    Table(#[from] TableError),
}

const MANY_SAMPLES: &str =
    ": if each value is a sample, use `forward_into` or `Dataset::from_slice`";

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error {
    /// For a matrix that was given where samples are columns.
    pub(crate) fn samples_in_rows((rows, columns): (usize, usize)) -> Self {
        let remedy = "`forward_rows` and `Dataset::from_rows`";
        Self::Transposed { rows, columns, found: "row", remedy }
    }

    /// For a matrix that was given where samples are rows.
    pub(crate) fn samples_in_columns((rows, columns): (usize, usize)) -> Self {
        let remedy = "`forward` and `Dataset::from_columns`";
        Self::Transposed { rows, columns, found: "column", remedy }
    }
}

/// The range that a setting must lie in. None of them admits NaN or infinity.
#[derive(Clone, Copy)]
pub(crate) enum Allowed {
    Finite,
    Positive,
    NonNegative,
    /// From 0 up to, but not including, 1.
    BelowOne,
    /// Strictly between 0 and 1.
    Share,
    /// From 0 to 1.
    Unit,
}

impl Allowed {
    #[inline]
    pub(crate) fn check(self, name: &'static str, value: f64) -> Result<()> {
        let (valid, expected) = match self {
            Self::Finite => (true, "finite"),
            Self::Positive => (value > 0.0, "finite and above 0"),
            Self::NonNegative => (value >= 0.0, "finite and at least 0"),
            Self::BelowOne => ((0.0..1.0).contains(&value), "at least 0 and below 1"),
            Self::Share => (value > 0.0 && value < 1.0, "above 0 and below 1"),
            Self::Unit => ((0.0..=1.0).contains(&value), "from 0 to 1"),
        };
        if valid && value.is_finite() {
            Ok(())
        } else {
            Err(Error::InvalidSetting { name, expected, value })
        }
    }
}

#[inline]
pub(crate) fn check_length(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::Length { what, expected, found }) }
}

#[inline]
pub(crate) fn check_index(what: &'static str, index: usize, count: usize) -> Result<()> {
    if index < count { Ok(()) } else { Err(Error::OutOfRange { what, index, count }) }
}

#[inline]
pub(crate) fn check_shape(
    what: &'static str,
    expected: (usize, usize),
    found: (usize, usize),
) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::Shape { what, expected, found }) }
}

#[inline]
pub(crate) fn check_size(what: &'static str, size: u64, limit: u64) -> Result<()> {
    if size <= limit { Ok(()) } else { Err(Error::TooLarge { what, size, limit }) }
}

/// Checks the values of a matrix with `rows` rows, given column by column.
pub(crate) fn check_finite(
    what: &'static str,
    rows: usize,
    values: impl Iterator<Item = f64>,
) -> Result<()> {
    match values.enumerate().find(|(_, value)| !value.is_finite()) {
        Some((at, value)) => {
            Err(Error::NonFiniteParameter { what, row: at % rows, column: at / rows, value })
        }
        None => Ok(()),
    }
}
