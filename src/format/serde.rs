//! A network inside the caller's own serialised structs, as the bytes of its file.
//!
//! Bytes keep every bit in any data format, where text formats may round a number, and they bring
//! the file's version, checksum and checks along.

use serde::de::{self, Deserialize, Deserializer};
use serde::ser::{self, Serialize, Serializer};
use serde_bytes::ByteBuf;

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
        Self::from_bytes(&ByteBuf::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
