//! PyTorch's `state_dict`, saved as safetensors.

use alloc::{format, string::String, vec::Vec};

use super::safetensors::Tensors;
use super::source::Source;
use crate::activation::AnyActivation;
use crate::error::{FileError, Result};
use crate::float::Float;
use crate::network::Network;

/// Loads the `Linear` layers of a PyTorch `state_dict` in `f64`, `f32`, `f16` or `bf16`.
///
/// The file holds no activations, so you give one for each layer. Unless you list the
/// [`layers`](Self::layers), their names must differ in one number alone, as `0`, `2`, `10` and
/// `fc1`, `fc2` do, and every tensor must belong to one of them.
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
}

impl StateDict {
    /// Takes each layer's activation, first to last.
    pub fn new(activations: impl IntoIterator<Item = AnyActivation>) -> Self {
        Self { activations: activations.into_iter().collect(), layers: None }
    }

    /// Names the layers, first to last, without `.weight`. Tensors of other modules are then ignored.
    pub fn layers(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { layers: Some(names.into_iter().map(Into::into).collect()), ..self }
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
    /// The file is damaged, the order of its layers is unclear, a tensor is missing or left
    /// unused, the layers do not make a network, or it holds `f64` values where `f32` is asked for.
    pub fn from_bytes<T: Float>(&self, bytes: &[u8]) -> Result<Network<T>> {
        self.read(&Source::Memory(bytes.into()))
    }

    fn read<T: Float>(&self, source: &Source<'_>) -> Result<Network<T>> {
        let mut tensors = Tensors::parse(source)?;
        let names = self.layers.clone().map_or_else(|| infer_order(&tensors), Ok)?;
        if names.len() != self.activations.len() {
            return Err(FileError::ActivationCount {
                layers: names,
                activations: self.activations.len(),
            }
            .into());
        }
        let prefixes: Vec<_> = names
            .iter()
            .map(|name| if name.is_empty() { String::new() } else { format!("{name}.") })
            .collect();
        let layers = prefixes
            .iter()
            .zip(&self.activations)
            .map(|(prefix, activation)| tensors.linear(prefix, activation.clone()));
        let layers = layers.collect::<Result<Vec<_>>>()?;
        // Even in a listed layer, a further tensor such as a pruning mask would change the result.
        let matters = |name: &str| {
            self.layers.is_none() || prefixes.iter().any(|prefix| name.starts_with(prefix))
        };
        match tensors.left().find(|(name, _)| matters(name)) {
            Some((name, _)) => Err(FileError::UnusedTensor { name: name.into() }.into()),
            None => Network::new(layers),
        }
    }
}

/// The modules that have a weight matrix, sorted by the one number in which their names differ.
fn infer_order(tensors: &Tensors<'_>) -> Result<Vec<String>> {
    let matrices = tensors.left().filter(|(_, shape)| shape.len() == 2);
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
