//! Writes a quantised network as Rust source.

use alloc::{format, string::String, vec::Vec};

use super::body::Body;
use super::names::{check_name, check_path};
use crate::error::Result;
use crate::quantised::QuantisedNetwork;

impl QuantisedNetwork {
    /// Rust source for `pub fn name(input: &[f32; INPUTS]) -> [f32; OUTPUTS]`, which gives the same
    /// bits as [`forward`](Self::forward), with no heap. It builds against this crate with no features.
    ///
    /// A layer's tables take one byte for each weight, and eight for each output.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let network = Network::new([Layer::new(dmatrix![2.0, -2.0], dvector![0.5], Relu)?])?;
    /// let source = network.quantise(&[1.0, 3.0])?.0.to_rust_source("model")?;
    /// assert!(source.contains("pub fn model(input: &[f32; 2]) -> [f32; 1]"));
    /// assert!(source.contains("[127, -127]"));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Network::to_rust_source`](crate::Network::to_rust_source).
    pub fn to_rust_source(&self, name: &str) -> Result<String> {
        self.to_rust_source_with(name, &[])
    }

    /// As [`to_rust_source`](Self::to_rust_source), with the `paths` of your own activations.
    ///
    /// # Errors
    /// As for [`Network::to_rust_source_with`](crate::Network::to_rust_source_with).
    pub fn to_rust_source_with(&self, name: &str, paths: &[&str]) -> Result<String> {
        check_name(name)?;
        paths.iter().try_for_each(|path| check_path(path))?;
        let (outline, weights) = (self.outline()?, Vec::from_iter(self.weights()));
        let Body { tables, statements } = Body::new(&outline, paths, &weights)?;
        let table = if tables.contains("Table") { "{Table, Values}" } else { "Values" };
        Ok(format!(
            "\
/// A quantised network of {count} parameters, written by perceptra {version}.
#[rustfmt::skip]
#[allow(clippy::approx_constant, clippy::excessive_precision, clippy::unreadable_literal)]
pub fn {name}(input: &[f32; {inputs}]) -> [f32; {outputs}] {{
    use perceptra::embedded::{table};

{tables}
    {statements}}}
",
            count = outline.parameter_count(),
            version = env!("CARGO_PKG_VERSION"),
            inputs = self.inputs(),
            outputs = self.outputs(),
            // The statements are indented for a method, which is two levels deeper.
            statements = statements.trim_start().replace("\n        ", "\n"),
        ))
    }
}
