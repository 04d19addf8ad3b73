//! Errors that name the node which caused them.

use std::{format, string::String};

use super::file::is_standard;
use super::file::proto::NodeProto;
use crate::error::{Error, OnnxError};

/// The node to blame. The graph's input has none.
#[derive(Clone, Copy, Default)]
pub struct Origin<'a>(pub Option<(usize, &'a NodeProto)>);

impl<'a> Origin<'a> {
    pub fn operator(self) -> &'a str {
        self.0.map_or("", |(_, node)| &node.op_type)
    }

    fn blame(self, error: impl FnOnce(String, String) -> OnnxError) -> Error {
        let Some((index, node)) = self.0 else {
            return error("input".into(), "input".into()).into();
        };
        let name = if node.name.is_empty() { format!("#{index}") } else { node.name.clone() };
        let domain = if is_standard(&node.domain) { "" } else { &format!("{}.", node.domain) };
        error(name, format!("{domain}{}", node.op_type)).into()
    }

    pub fn unknown(self) -> Error {
        self.blame(|node, operator| OnnxError::UnsupportedOperator { node, operator })
    }

    pub fn bad_attribute(self, name: &str) -> Error {
        let attribute = name.into();
        self.blame(|node, operator| OnnxError::UnsupportedAttribute { node, operator, attribute })
    }

    pub fn branch(self) -> Error {
        self.blame(|node, operator| OnnxError::Branch { node, operator })
    }

    pub fn unsupported(self, problem: &'static str) -> Error {
        self.blame(|node, operator| OnnxError::UnsupportedUse { node, operator, problem })
    }

    pub fn invalid(self, problem: &'static str) -> Error {
        self.blame(|node, operator| OnnxError::InvalidNode { node, operator, problem })
    }

    pub fn mixes_samples(self) -> Error {
        self.unsupported("works across the samples of a batch")
    }

    pub fn misfit(self) -> Error {
        self.invalid("has shapes that do not fit together")
    }
}
