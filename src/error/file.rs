//! What can be wrong with a model's file.

use alloc::{string::String, vec::Vec};

/// What is wrong with a model file, a checkpoint or a `state_dict`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum FileError {
    /// The file is shorter or longer than its header says.
    #[error(
        "the file should have {expected} bytes, but has {found}: it is cut off, damaged, or not in the safetensors format"
    )]
    Length { expected: u64, found: u64 },

    /// The file has a format that this loader does not read.
    #[error("the file is {}", found.name_and_remedy())]
    OtherFormat { found: FileFormat },

    /// The header cannot be read, or says something impossible.
    #[error("the file's header is not valid: {reason}")]
    Header { reason: String },

    /// A `.pt`, `.pth` or `.npz` file cannot be read, or says something impossible.
    #[error("the archive is not valid: {reason}")]
    Archive { reason: String },

    /// A file from `torch.save` names a class or a function that only Python could run.
    #[error(
        "the file needs Python's {name:?}, so it holds a whole model or another object, and no code in a file is run: save the weights alone with `torch.save(model.state_dict(), path)`, or export the model to ONNX"
    )]
    PythonObject { name: String },

    /// An array in an `.npz` file holds Python objects.
    #[error(
        "the array {name:?} holds pickled Python objects, and no code in a file is run: save each tensor under its name with `numpy.savez(path, **state_dict)`"
    )]
    PickledArray { name: String },

    /// A file from `torch.save` has no dictionary of weights.
    #[error(
        "the file holds no state_dict, since no tensor is named as a weight: save one with `torch.save(model.state_dict(), path)`"
    )]
    NoStateDict,

    /// The contents have changed since they were saved.
    #[error(
        "the file is damaged: its checksum is {stored:08x}, but its contents give {computed:08x}"
    )]
    Checksum { stored: u32, computed: u32 },

    /// It is a safetensors file from elsewhere.
    #[error(
        "this safetensors file was not saved by perceptra: load a PyTorch state_dict with `StateDict`"
    )]
    Foreign,

    /// A later release wrote it.
    #[error("the file has format version {found}, but this release reads versions 1 to {newest}")]
    Version { found: String, newest: u32 },

    /// It holds something else than was asked for.
    #[error("the file holds a {found}, not a {expected}")]
    Kind { expected: &'static str, found: String },

    /// A tensor is not there.
    #[error("the file has no tensor {name:?}")]
    MissingTensor { name: String },

    /// A tensor belongs to no layer, so the network might not be the one that was saved.
    #[error(
        "the tensor {name:?} is not the weight or bias of a dense layer, and may change the outputs: export the model to ONNX or, only if the outputs do not depend on it, pass it to `StateDict::ignore`"
    )]
    UnusedTensor { name: String },

    /// A `state_dict`'s list of layers leaves one out.
    #[error(
        "{name:?} seems to lie between the layers {after:?} and {before:?}: list it too or, if it belongs to another head, pass it to `StateDict::ignore`"
    )]
    SkippedLayer { name: String, after: String, before: String },

    /// A tensor does not fit its place.
    #[error("the tensor {name:?} has the shape {found:?}, but must be {expected}")]
    TensorShape { name: String, expected: String, found: Vec<usize> },

    /// A tensor does not hold floating-point numbers.
    #[error("the tensor {name:?} has the type {found}, but must be F64, F32, F16 or BF16")]
    TensorType { name: String, found: String },

    /// A quantised layer's integers are past the limits that keep its sums exact.
    #[error("row {row} of the tensor {name:?} has weights so large that their sums could overflow")]
    IntegerRange { name: String, row: usize },

    /// Loading would round the stored values.
    #[error("the file holds f64 values: load it as f64, then use `cast` to get f32")]
    Narrowing,

    /// A user's own activation was not resolved.
    #[error(
        "the file uses the activation {name:?}, which is not built in: load it with a `Loader` that resolves it"
    )]
    UnresolvedActivation { name: String },

    /// The resolver gave another function than the one that was saved.
    #[error(
        "the activation {name:?} gives other values than when it was saved with the parameters {parameters:?}: implement `Activation::parameters`, and resolve it with `Loader::with_parameters`"
    )]
    DifferentActivation { name: String, parameters: Vec<f64> },

    /// The names of a `state_dict` do not tell the order of its layers.
    #[error(
        "the layers {one:?} and {other:?} differ in more than one number: list the layers in order"
    )]
    LayerOrder { one: String, other: String },

    /// A `state_dict` needs one activation for each layer.
    #[error("the file has {} layers {layers:?}, but {activations} activations were given", layers.len())]
    ActivationCount { layers: Vec<String>, activations: usize },
}

/// The format of a file that a loader has refused, as told by its first bytes.
///
/// ```
/// use perceptra::format::{FileError, FileFormat};
/// use perceptra::prelude::*;
///
/// let error = Network::<f32>::from_bytes(b"\x89HDF\r\n\x1a\n").unwrap_err();
/// assert!(matches!(error, Error::File(FileError::OtherFormat { found: FileFormat::Hdf5 })));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileFormat {
    /// The crate's own file.
    Perceptra,
    /// Safetensors, which may be the crate's own file or a `state_dict`.
    Safetensors,
    /// An ONNX model.
    Onnx,
    /// `.pt` or `.pth`, from `torch.save` or TorchScript.
    PyTorch,
    /// `.pt` or `.pth` as PyTorch wrote them before version 1.6, which is not a zip archive.
    OldPyTorch,
    /// `.keras`.
    Keras,
    /// `.h5`, Keras's older format.
    Hdf5,
    /// `.tflite`.
    TensorFlowLite,
    /// `.npz`.
    NumPy,
    /// `.npy`.
    NumPyArray,
    /// A Python pickle, as from `joblib`.
    Pickle,
    /// Any other zip archive.
    Zip,
    /// The few lines that stand for a large file in a Git repository.
    GitLfsPointer,
}

impl FileFormat {
    fn name_and_remedy(self) -> &'static str {
        match self {
            Self::Perceptra => "perceptra's own: load it with `Network::load`",
            Self::Safetensors => {
                "safetensors: load it with `Network::load` or, if it is from PyTorch, with `StateDict`"
            }
            Self::Onnx => "an ONNX model: load it with `Network::load_onnx` (feature `onnx`)",
            Self::PyTorch => {
                "PyTorch's own format (.pt, .pth): load a state_dict with `StateDict` (feature `archives`), or convert the model with `torch.onnx.export`"
            }
            Self::OldPyTorch => {
                "in PyTorch's format from before version 1.6: save it again with `torch.save(torch.load(old, weights_only=True), new)`, and load that with `StateDict` (feature `archives`)"
            }
            Self::Keras => {
                "a Keras model (.keras): convert it to ONNX with `model.export(path, format=\"onnx\")`"
            }
            Self::Hdf5 => {
                "HDF5 (.h5): load it in Keras, and convert it to ONNX with `model.export(path, format=\"onnx\")`"
            }
            Self::TensorFlowLite => "a TensorFlow Lite model: convert it to ONNX with `tf2onnx`",
            Self::NumPy => {
                "NumPy's archive (.npz): load arrays that have PyTorch's names with `StateDict` (feature `archives`)"
            }
            Self::NumPyArray => {
                "a single NumPy array (.npy): save all arrays under PyTorch's names with `numpy.savez`, and load them with `StateDict` (feature `archives`)"
            }
            Self::Pickle => {
                "a Python pickle: convert the model to ONNX, with `skl2onnx` for scikit-learn or `torch.onnx.export` for PyTorch"
            }
            Self::Zip => {
                "a zip archive: unpack it or, if PyTorch, Keras or NumPy wrote it, convert it there to ONNX or safetensors"
            }
            Self::GitLfsPointer => "a Git LFS pointer: fetch the model with `git lfs pull`",
        }
    }
}
