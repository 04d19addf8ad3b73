//! Steps through the fields of a protocol buffer without reading their contents.
//!
//! prost decodes whole messages from memory. Going a field at a time lets weights stay in the file,
//! and stops a file of countless empty messages before they are allocated.

use core::ops::Range;
use std::{string::ToString, vec::Vec};

use prost::Message;

use super::{Source, malformed};
use crate::error::{Result, check_size};
use crate::format::onnx::limits;

/// A key and a length, each a varint of at most ten bytes.
const LONGEST_HEADER: u64 = 20;

pub struct Field {
    pub tag: u64,
    /// With the key.
    pub whole: Range<u64>,
    /// The contents, if this is a message, a string or packed numbers.
    pub payload: Option<Range<u64>>,
}

pub struct Wire<'s> {
    source: &'s Source<'s>,
    scratch: Vec<u8>,
    fields: u64,
}

impl<'s> Wire<'s> {
    pub fn new(source: &'s Source<'s>) -> Self {
        Self { source, scratch: Vec::new(), fields: 0 }
    }

    /// Takes a field off the front of `rest`.
    pub fn next(&mut self, rest: &mut Range<u64>) -> Result<Option<Field>> {
        if rest.is_empty() {
            return Ok(None);
        }
        self.fields += 1;
        check_size("fields in the model", self.fields, limits::FIELDS)?;
        let header = rest.start..rest.end.min(rest.start + LONGEST_HEADER);
        let mut unread = self.source.read(header.clone(), &mut self.scratch)?;
        let key = varint(&mut unread)?;
        let (len, delimited) = match key & 7 {
            0 => varint(&mut unread).map(|_| (0, false))?,
            1 => (8, false),
            2 => (varint(&mut unread)?, true),
            5 => (4, false),
            _ => return Err(malformed("a field has an unknown wire type")),
        };
        let start = header.end - unread.len() as u64;
        if len > rest.end - start {
            return Err(malformed("a field runs past the end of what holds it"));
        }
        let whole = rest.start..start + len;
        rest.start = whole.end;
        Ok(Some(Field { tag: key >> 3, whole, payload: delimited.then_some(start..start + len) }))
    }

    /// Decodes the fields in `range` into `message`.
    pub fn merge(&mut self, message: &mut impl Message, range: Range<u64>) -> Result<()> {
        let bytes = self.source.read(range, &mut self.scratch)?;
        message.merge(bytes).map_err(|error| malformed(&error.to_string()))
    }

    /// Decodes a message, once its fields are known to be within the limit.
    pub fn decode<M: Message + Default>(&mut self, range: Range<u64>) -> Result<M> {
        let (mut message, mut rest) = (M::default(), range.clone());
        while self.next(&mut rest)?.is_some() {}
        self.merge(&mut message, range)?;
        Ok(message)
    }
}

fn varint(bytes: &mut &[u8]) -> Result<u64> {
    let last = bytes.iter().take(10).position(|byte| byte & 0x80 == 0);
    let (digits, rest) =
        bytes.split_at(last.ok_or_else(|| malformed("a number does not end"))? + 1);
    *bytes = rest;
    Ok(digits.iter().rev().fold(0, |value, digit| value << 7 | u64::from(digit & 0x7f)))
}
