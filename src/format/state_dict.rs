//! PyTorch's `state_dict`, saved as safetensors, by `torch.save` or by NumPy.

use alloc::{format, string::String, vec::Vec};

use super::container::{CHECKSUM, is_own};
use super::left_out::{self, Linear, is_within};
use super::safetensors::Tensors;
use super::source::Source;
use crate::activation::AnyActivation;
use crate::error::{FileError, FileFormat, Result};
use crate::float::{Float, compiled};
use crate::network::Network;

/// Loads the `Linear` layers of a PyTorch `state_dict` in `f64`, `f32`, `f16` or `bf16`.
///
/// The file is safetensors or, with the feature `archives`, from `torch.save` (`.pt`, `.pth`) or
/// NumPy's `savez` (`.npz`). Its bytes tell which, and nothing in it is ever run. A checkpoint may
/// hold the `state_dict` under any key.
///
/// The file holds no activations, so you give one for each layer. Unless you list the
/// [`layers`](Self::layers), their names must differ in one number alone, as `0`, `2`, `10` and
/// `fc1`, `fc2` do, and every tensor must belong to one of them. A model with a normalisation goes
/// through ONNX, since the file holds neither its epsilon nor its place.
///
/// ```no_run
/// use perceptra::{format::StateDict, prelude::*};
///
/// // safetensors.torch.save_file(model.state_dict(), "policy.safetensors")
/// let actor: Network = StateDict::new([Tanh.into(), Tanh.into(), Identity.into()])
///     .layers(["mlp_extractor.policy_net.0", "mlp_extractor.policy_net.2", "action_net"])
///     .load("policy.safetensors")?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct StateDict {
    activations: Vec<AnyActivation>,
    layers: Option<Vec<String>>,
    ignored: Vec<String>,
}

impl StateDict {
    /// Takes each layer's activation, first to last.
    pub fn new(activations: impl IntoIterator<Item = AnyActivation>) -> Self {
        Self { activations: activations.into_iter().collect(), layers: None, ignored: Vec::new() }
    }

    /// Names the layers, first to last, without `.weight`.
    ///
    /// Other heads are then left out. A module that may act on these layers is refused, such as a
    /// normalisation or a layer between them.
    pub fn layers(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { layers: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Leaves out these modules or tensors, on your word that the outputs do not depend on them.
    ///
    /// ```no_run
    /// use perceptra::{format::StateDict, prelude::*};
    ///
    /// let actor: Network = StateDict::new([Tanh.into(), Identity.into()])
    ///     .layers(["fc1", "action"])
    ///     .ignore(["value_norm", "steps_done"])
    ///     .load("agent.safetensors")?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn ignore(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.ignored.extend(names.into_iter().map(Into::into));
        self
    }

    /// Loads the network from a file.
    ///
    /// # Errors
    /// The file cannot be read, or as for [`from_bytes`](Self::from_bytes).
    #[cfg(feature = "std")]
    pub fn load<T: Float>(&self, path: impl AsRef<std::path::Path>) -> Result<Network<T>> {
        self.read(&Source::open(path.as_ref())?)
    }

    /// Loads the network from the bytes of a file.
    ///
    /// # Errors
    /// The file is damaged or has another format, the order of its layers is unclear, a tensor is
    /// missing, one that may change the outputs is left unused, the layers do not make a network,
    /// or it holds `f64` values where `f32` is asked for. An archive holds Python objects other than
    /// tensors and plain data, or would unpack to far more than its size.
    pub fn from_bytes<T: Float>(&self, bytes: &[u8]) -> Result<Network<T>> {
        self.read(&Source::Memory(bytes.into()))
    }

    fn read<T: Float>(&self, source: &Source<'_>) -> Result<Network<T>> {
        compiled!(|options: &StateDict, source: &Source<'_>| -> Result<Network<T>> {
            options.import(source)
        })(self, source)
    }

    fn import<T: Float>(&self, source: &Source<'_>) -> Result<Network<T>> {
        #[cfg(feature = "archives")]
        if let Some(unpacked) = super::archive::unpack(source)? {
            let data = Source::Memory(unpacked.data.into());
            return self.assemble(Tensors::unpacked(unpacked.entries, &data));
        }
        self.assemble(Tensors::parse(source)?)
    }

    fn assemble<T: Float>(&self, mut tensors: Tensors<'_>) -> Result<Network<T>> {
        let names = match &self.layers {
            Some(names) => names.clone(),
            None if is_own(&tensors) => {
                return Err(FileError::OtherFormat { found: FileFormat::Perceptra }.into());
            }
            None => infer_order(self.unused(&tensors))?,
        };
        if names.len() != self.activations.len() {
            return Err(FileError::ActivationCount {
                layers: names,
                activations: self.activations.len(),
            }
            .into());
        }
        let layers = names.iter().zip(&self.activations).map(|(name, activation)| {
            let prefix = if name.is_empty() { String::new() } else { format!("{name}.") };
            tensors.linear(&prefix, activation.clone())
        });
        let layers = layers.collect::<Result<Vec<_>>>()?;
        if self.layers.is_some() {
            let listed = names.iter().zip(&layers).map(|(name, layer)| Linear {
                name,
                inputs: layer.inputs(),
                outputs: layer.outputs(),
            });
            left_out::check(&listed.collect::<Vec<_>>(), self.unused(&tensors))?;
        } else if let Some((name, _)) = self.unused(&tensors).next() {
            return Err(FileError::UnusedTensor { name: name.into() }.into());
        }
        Network::new(layers)
    }

    /// The names and shapes of the tensors that are neither loaded nor ignored.
    fn unused<'t>(&self, tensors: &'t Tensors<'_>) -> impl Iterator<Item = (&'t str, &'t [usize])> {
        tensors.left().filter(|&(name, _)| {
            name != CHECKSUM && !self.ignored.iter().any(|ignored| is_within(name, ignored))
        })
    }
}

/// The modules that have a weight matrix, sorted by the one number in which their names differ.
fn infer_order<'t>(tensors: impl Iterator<Item = (&'t str, &'t [usize])>) -> Result<Vec<String>> {
    let matrices = tensors.filter(|(_, shape)| shape.len() == 2);
    let mut names: Vec<&str> = matrices
        .filter_map(
            |(name, _)| if name == "weight" { Some("") } else { name.strip_suffix(".weight") },
        )
        .collect();
    // Among numbers without leading zeros, the shorter is the smaller.
    names.sort_by_key(|name| (name.len(), *name));
    let mut varying = None;
    for pair in names.windows(2) {
        let [one, other] = [pair[0], pair[1]]
            .map(|name| name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()));
        let mut differences =
            one.clone().zip(other.clone()).enumerate().filter(|(_, (one, other))| one != other);
        let number = |digits| core::str::from_utf8(digits).ok()?.parse::<u64>().ok();
        let rises = differences.next().is_some_and(|(place, (one, other))| {
            *varying.get_or_insert(place) == place
                && number(one).zip(number(other)).is_some_and(|(one, other)| one < other)
        });
        if !rises || differences.next().is_some() || one.count() != other.count() {
            return Err(FileError::LayerOrder { one: pair[0].into(), other: pair[1].into() }.into());
        }
    }
    Ok(names.into_iter().map(String::from).collect())
}
