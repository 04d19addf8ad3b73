//! Writes a network as Rust source.

use alloc::{format, string::String, vec::Vec};
use core::any::type_name;

use super::body::Body;
use super::names::{check_name, check_path};
use crate::error::Result;
use crate::float::Float;
use crate::network::Network;
use crate::op::{Node, Op};

impl<T: Float> Network<T> {
    /// Rust source for `pub fn name(input: &[T; INPUTS]) -> [T; OUTPUTS]`, which predicts as this
    /// network does, with no heap. It builds against this crate with no features.
    ///
    /// With [embeddings](crate::NetworkBuilder::embedding) it returns `Option<[T; OUTPUTS]>`, which
    /// is `None` if an index is out of range or not whole.
    ///
    /// The parameters and scaling are exact, in `static` arrays. Sums are added in another order
    /// than by [`forward`](Self::forward), so the results agree to rounding, not to the bit.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let network = Network::<f32>::new([Layer::new(dmatrix![2.0, 1.0], dvector![0.5], Relu)?])?;
    /// let source = network.to_rust_source("model")?;
    /// assert!(source.contains("pub fn model(input: &[f32; 2]) -> [f32; 1]"));
    /// assert!(network.to_rust_source("my model").is_err());
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// `name` is a keyword or no ASCII identifier, or the network has an activation of your own, which
    /// needs [`to_rust_source_with`](Self::to_rust_source_with).
    pub fn to_rust_source(&self, name: &str) -> Result<String> {
        self.to_rust_source_with(name, &[])
    }

    /// As [`to_rust_source`](Self::to_rust_source), for a network with your own activations.
    ///
    /// `paths` has an entry for each layer or other part that has one, first to last. It names a unit struct, a
    /// `const` or a `static`, as seen from where the source will stand.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// struct Square;
    /// # impl Activation for Square {
    /// #     fn value(&self, z: f64) -> f64 { z * z }
    /// #     fn derivative(&self, z: f64, _y: f64) -> f64 { 2.0 * z }
    /// # }
    ///
    /// let network = Network::new([Layer::without_bias(dmatrix![1.5], Square)?])?;
    /// let source = network.to_rust_source_with("model", &["crate::Square"])?;
    /// assert!(source.contains(".activate(&crate::Square)"));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// `name` is a keyword or no ASCII identifier, a path is not made of such identifiers, or
    /// there are too few or too many paths.
    pub fn to_rust_source_with(&self, name: &str, paths: &[&str]) -> Result<String> {
        check_name(name)?;
        paths.iter().try_for_each(|path| check_path(path))?;
        let Body { tables, statements } = Body::new(self, paths, &[])?;
        let widest = self.architecture().widest;
        let [input, output, widest] = [self.inputs(), self.outputs(), widest]
            .map(|width| format!("[{}; {width}]", type_name::<T>()));
        let table = if tables.is_empty() { "" } else { "Table, " };
        let (note, result, call) = match index_checks(self) {
            Some(checks) => (
                "\n/// It gives `None` if an index is out of range or not whole.",
                format!("Option<{output}>"),
                format!("({checks})\n        .then(|| Generated::run(input))"),
            ),
            None => ("", output.clone(), "Generated::run(input)".into()),
        };
        Ok(format!(
            "\
/// A network of {count} parameters, written by perceptra {version}.{note}
#[rustfmt::skip]
#[allow(clippy::approx_constant, clippy::excessive_precision, clippy::unreadable_literal)]
pub fn {name}(input: &{input}) -> {result} {{
    use perceptra::embedded::{{Simd, Steps, {table}Values}};

    struct Generated;
    impl Steps<{input}, {output}> for Generated {{
        const WIDEST: usize = core::mem::size_of::<{widest}>();
        const LIGHT: bool = {light};

        #[inline(always)]
        fn with<S: Simd>(simd: S, input: &{input}) -> {output} {{
{statements}        }}
    }}

{tables}
    {call}
}}
",
            count = self.parameter_count(),
            version = env!("CARGO_PKG_VERSION"),
            light = is_light(self),
        ))
    }
}

/// The condition that all indices are valid, if there are any.
fn index_checks<T: Float>(network: &Network<T>) -> Option<String> {
    let checks = network.architecture().indices.iter().map(|(inputs, count)| {
        format!("perceptra::embedded::are_indices(&input[{inputs:?}], {count})")
    });
    Some(Vec::from_iter(checks).join("\n        && ")).filter(|checks| !checks.is_empty())
}

/// Finding the CPU's level and calling its code costs about as much as a dozen narrow vector
/// operations: some fifty parameters, or less than one smooth activation.
fn is_light<T: Float>(network: &Network<T>) -> bool {
    let straight = |node: &Node| match &node.op {
        Op::Activate(op) => op.activation.is_piecewise_linear(),
        op => !matches!(op, Op::Softmax(_)),
    };
    network.parameter_count() * size_of::<T>() <= 200
        && network.architecture().graph.nodes.iter().all(straight)
}
