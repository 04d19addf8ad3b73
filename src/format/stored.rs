//! Saving and loading by path, by bytes and by stream, the same for all that the crate stores.

use alloc::vec::Vec;
use core::fmt;

use super::container::Writer;
use super::source::Source;
use crate::activation::AnyActivation;
use crate::error::Result;

pub(crate) type Resolver<'a> = &'a dyn Fn(&str, &[f64]) -> Option<AnyActivation>;

/// What a [`Loader`] can load: a [`Network`](crate::Network), a [`Checkpoint`](crate::Checkpoint),
/// a [`QuantisedNetwork`](crate::QuantisedNetwork) or a table model. The trait is sealed.
pub trait Stored: Sized {
    #[doc(hidden)]
    fn write(&self, writer: Writer) -> Result<Vec<u8>>;

    #[doc(hidden)]
    fn read(source: &Source<'_>, resolver: Resolver<'_>) -> Result<Self>;
}

/// Loads files that use your own activations.
///
/// A file keeps the [name](crate::Activation::name) and the
/// [parameters](crate::Activation::parameters) of such an activation. It also keeps some of its
/// values, and an activation that gives others is refused.
///
/// ```
/// use perceptra::{format::Loader, prelude::*};
///
/// struct Square;
///
/// impl Activation for Square {
///     fn value(&self, z: f64) -> f64 {
///         z * z
///     }
///     fn derivative(&self, z: f64, _y: f64) -> f64 {
///         2.0 * z
///     }
/// }
///
/// let bytes = Network::new([Layer::without_bias(dmatrix![3.0_f32], Square)?])?.to_bytes()?;
/// let loader = Loader::new(|name| (name == "Square").then(|| Square.into()));
/// let network: Network = loader.from_bytes(&bytes)?;
/// assert_eq!(network.forward(&[1.0])?, [9.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Loader<R>(R);

impl Loader<()> {
    /// `resolver` turns the name of an activation that is not built in into the activation.
    pub fn new<F: Fn(&str) -> Option<AnyActivation>>(
        resolver: F,
    ) -> Loader<impl Fn(&str, &[f64]) -> Option<AnyActivation>> {
        Loader(move |name: &str, _: &[f64]| resolver(name))
    }
}

impl<R: Fn(&str, &[f64]) -> Option<AnyActivation>> Loader<R> {
    /// Like [`new`](Loader::new), with a `resolver` that is also given the activation's parameters.
    pub fn with_parameters(resolver: R) -> Self {
        Self(resolver)
    }

    /// Like [`Network::from_bytes`](crate::Network::from_bytes).
    ///
    /// # Errors
    /// As there, or the resolver does not give the activation that was saved.
    pub fn from_bytes<S: Stored>(&self, bytes: &[u8]) -> Result<S> {
        S::read(&Source::Memory(bytes.into()), &self.0)
    }

    /// Like [`Network::load`](crate::Network::load).
    ///
    /// # Errors
    /// As there, or the resolver does not give the activation that was saved.
    #[cfg(feature = "std")]
    pub fn load<S: Stored>(&self, path: impl AsRef<std::path::Path>) -> Result<S> {
        S::read(&Source::open(path.as_ref())?, &self.0)
    }

    /// Like [`Network::read_from`](crate::Network::read_from).
    ///
    /// # Errors
    /// As there, or the resolver does not give the activation that was saved.
    #[cfg(feature = "std")]
    pub fn read_from<S: Stored>(&self, reader: impl std::io::Read) -> Result<S> {
        self.from_bytes(&super::safetensors::read_stream(reader)?)
    }
}

impl<R> fmt::Debug for Loader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader").finish_non_exhaustive()
    }
}

/// The public methods of a type that is [`Stored`]. They are inherent, so users import nothing.
macro_rules! file_methods {
    () => {
        /// Saves it, exactly, in the crate's own format. A save that fails leaves any old file whole.
        ///
        /// # Errors
        /// The file cannot be written, or would be past the format's limits.
        #[cfg(feature = "std")]
        pub fn save(&self, path: impl AsRef<std::path::Path>) -> $crate::Result<()> {
            $crate::format::disk::replace(path.as_ref(), &self.to_bytes()?)
        }

        /// Loads what [`save`](Self::save) wrote.
        ///
        /// # Errors
        /// The file cannot be read, or as for [`from_bytes`](Self::from_bytes).
        #[cfg(feature = "std")]
        pub fn load(path: impl AsRef<std::path::Path>) -> $crate::Result<Self> {
            $crate::format::Loader::new(|_| None).load(path)
        }

        /// The bytes of its file.
        ///
        /// # Errors
        /// The file would be past the format's limits.
        pub fn to_bytes(&self) -> $crate::Result<alloc::vec::Vec<u8>> {
            $crate::format::Stored::write(self, Default::default())
        }

        /// Loads it from the bytes of its file, such as those of `include_bytes!`. Values stored
        /// as `f32` also load as `f64`.
        ///
        /// # Errors
        /// The file is damaged, holds something else, holds `f64` values where `f32` is asked for,
        /// or has an activation that needs a [`Loader`](crate::format::Loader).
        pub fn from_bytes(bytes: &[u8]) -> $crate::Result<Self> {
            $crate::format::Loader::new(|_| None).from_bytes(bytes)
        }

        /// Writes the bytes of its file to a stream, and flushes it.
        ///
        /// # Errors
        /// The stream fails, or the file would be past the format's limits.
        #[cfg(feature = "std")]
        pub fn write_to(&self, mut writer: impl std::io::Write) -> $crate::Result<()> {
            let written = writer.write_all(&self.to_bytes()?).and_then(|()| writer.flush());
            written.map_err($crate::format::disk::failure("write", None))
        }

        /// Reads the bytes of its file from a stream, and leaves whatever follows them.
        ///
        /// # Errors
        /// The stream fails, or as for [`from_bytes`](Self::from_bytes).
        #[cfg(feature = "std")]
        pub fn read_from(reader: impl std::io::Read) -> $crate::Result<Self> {
            $crate::format::Loader::new(|_| None).read_from(reader)
        }
    };
}
pub(crate) use file_methods;
