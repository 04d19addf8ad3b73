//! ONNX import and export.
//!
//! The [manual](crate::manual::onnx) lists what is understood.

// An import goes down this list. `file` finds the nodes and tensors in the bytes. `output` chooses
// what is wanted, and `graph` picks what that needs. `walk` runs `operators` over it from the
// `inputs` on, which folds constants and records what happens to a sample as `term`s. `assembly`
// makes a network's parts of the terms.
mod assembly;
mod export;
mod file;
mod graph;
mod inputs;
mod limits;
mod node;
mod operators;
mod origin;
mod output;
mod row;
mod term;
mod value;
mod walk;

use std::{path::Path, string::String, vec::Vec};

pub use crate::error::OnnxError;
use crate::error::Result;
use crate::float::{Float, compiled};
use crate::format::disk;
use crate::network::Network;
use file::{ModelFile, Source};
use graph::FixedInputs;

/// Chooses what to import from a graph.
///
/// ```
/// use perceptra::format::onnx::OnnxOptions;
/// use perceptra::prelude::*;
///
/// let network = Network::<f32>::new([
///     Layer::new(dmatrix![1.0; -1.0], dvector![0.5, 0.5], Relu)?,
///     Layer::without_bias(dmatrix![3.0, 4.0], Identity)?,
/// ])?;
/// let hidden = OnnxOptions::new().output("layer0.output").from_bytes::<f32>(&network.to_onnx()?)?;
/// assert_eq!(hidden.forward(&[2.0])?, [2.5, 0.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct OnnxOptions {
    output: Option<String>,
    fixed: FixedInputs,
}

impl OnnxOptions {
    /// Asks for the first output that depends on an input and draws no random numbers or, if that
    /// is a label, for its probabilities or scores.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks for the output or inner tensor called `name`. Nodes that it does not need are not read.
    /// The label that an `ArgMax` picks stands for the scores that it picks from.
    #[must_use]
    pub fn output(mut self, name: impl Into<String>) -> Self {
        self.output = Some(name.into());
        self
    }

    /// Makes the input called `name` a constant, so that the network does not take it. `values` are
    /// those of one sample, or a single one for all.
    ///
    /// ```no_run
    /// use perceptra::format::onnx::OnnxOptions;
    ///
    /// let policy = OnnxOptions::new().fix_input("action_masks", [1.0]).load::<f32>("agent.onnx")?;
    /// # Ok::<(), perceptra::Error>(())
    /// ```
    #[must_use]
    pub fn fix_input(mut self, name: impl Into<String>, values: impl Into<Vec<f64>>) -> Self {
        self.fixed.insert(name.into(), values.into());
        self
    }

    /// Imports the model at `path`, with any external data from its folder.
    ///
    /// # Errors
    /// As for [`Network::load_onnx`], or a chosen name or fixed value does not suit the graph.
    pub fn load<T: Float>(&self, path: impl AsRef<Path>) -> Result<Network<T>> {
        let path = path.as_ref();
        self.import(&ModelFile::read(Source::open(path)?, Some(path))?)
    }

    /// Imports a model from memory.
    ///
    /// # Errors
    /// As for [`Network::from_onnx`], or a chosen name or fixed value does not suit the graph.
    pub fn from_bytes<T: Float>(&self, bytes: &[u8]) -> Result<Network<T>> {
        self.import(&ModelFile::read(Source::Memory(bytes.into()), None)?)
    }

    fn import<T: Float>(&self, model: &ModelFile<'_>) -> Result<Network<T>> {
        compiled!(|options: &OnnxOptions, model: &ModelFile<'_>| -> Result<Network<T>> {
            walk::import(model, options.output.as_deref(), &options.fixed)
        })(self, model)
    }
}

impl<T: Float> Network<T> {
    /// Imports the ONNX graph of a dense network. [`format::onnx`](self) says what it may hold.
    ///
    /// ```no_run
    /// let network = perceptra::Network::<f32>::load_onnx("policy.onnx")?;
    /// println!("{network}");
    /// # Ok::<(), perceptra::Error>(())
    /// ```
    ///
    /// # Errors
    /// A file cannot be read, a limit is passed, a parameter is not finite in `T`, or the model is
    /// damaged or is no such network (an [`OnnxError`]).
    pub fn load_onnx(path: impl AsRef<Path>) -> Result<Self> {
        OnnxOptions::new().load(path)
    }

    /// Imports an ONNX model from memory. See [`to_onnx`](Self::to_onnx) for an example.
    ///
    /// # Errors
    /// As for [`load_onnx`](Self::load_onnx), or the model has external data.
    pub fn from_onnx(bytes: &[u8]) -> Result<Self> {
        OnnxOptions::new().from_bytes(bytes)
    }

    /// The network as an ONNX model, from `input` to `output`, with a row for each sample.
    /// Each head is a further output, under its name.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let network = Network::<f32>::new([Layer::new(dmatrix![2.0, 1.0], dvector![0.5], Silu)?])?;
    /// let copy = Network::<f32>::from_onnx(&network.to_onnx()?)?;
    /// assert_eq!(copy.forward(&[1.0, 3.0])?, network.forward(&[1.0, 3.0])?);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// An activation is not built in, or the model would pass ONNX's limit of 2 GiB.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        compiled!(|network: &Network<T>| -> Result<Vec<u8>> { export::encode(network) })(self)
    }

    /// Writes [`to_onnx`](Self::to_onnx) to `path`. A failure leaves any old file as it was.
    ///
    /// # Errors
    /// As for [`to_onnx`](Self::to_onnx), or the file cannot be written.
    pub fn save_onnx(&self, path: impl AsRef<Path>) -> Result<()> {
        disk::replace(path.as_ref(), &self.to_onnx()?)
    }
}
