//! A network inside the caller's own serialised structs, as the bytes of its file.
//!
//! Bytes keep every bit in any data format, where text formats may round a number, and they bring
//! the file's version, checksum and checks along.

use alloc::vec::Vec;
use core::fmt;

use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};
use serde::ser::{self, Serialize, Serializer};

use crate::float::Float;
use crate::network::Network;

/// As the bytes of [`Network::to_bytes`]. Needs the `serde` feature.
impl<T: Float> Serialize for Network<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.to_bytes().map_err(ser::Error::custom)?)
    }
}

/// With all the checks of [`Network::from_bytes`]. Needs the `serde` feature.
impl<'de, T: Float> Deserialize<'de> for Network<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(&deserializer.deserialize_byte_buf(Bytes)?).map_err(de::Error::custom)
    }
}

struct Bytes;

impl<'de> Visitor<'de> for Bytes {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the bytes of a perceptra network")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, bytes: A) -> Result<Vec<u8>, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(bytes))
    }
}
