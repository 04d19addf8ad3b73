//! Writes a network as Rust source.

use alloc::{format, string::String, vec::Vec};
use core::any::type_name;

use super::names::{check_name, check_path};
use crate::activation::AnyActivation;
use crate::error::{Conflict, Result, check_length};
use crate::float::Float;
use crate::kernel::tensor::Tensor;
use crate::network::{Layer, Network, Scaling};
use crate::op::{Op, Owner, activation::Activate};

impl<T: Float> Network<T> {
    /// Rust source for `pub fn name(input: &[T; INPUTS]) -> [T; OUTPUTS]`, which predicts as this
    /// network does, with no heap. It builds against this crate with no features.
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
    /// `name` is a keyword or no ASCII identifier, or a layer has an activation of your own, which
    /// needs [`to_rust_source_with`](Self::to_rust_source_with).
    pub fn to_rust_source(&self, name: &str) -> Result<String> {
        self.to_rust_source_with(name, &[])
    }

    /// As [`to_rust_source`](Self::to_rust_source), for a network with your own activations.
    ///
    /// `paths` has an entry for each layer that has one, first to last. It names a unit struct, a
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
        let (mut body, mut unused) = (Body::default(), paths.iter());
        let nodes = &self.architecture().graph.nodes;
        for node in nodes {
            let (tensors, layer) = (
                self.tensors_of(&node.parameters),
                if let Owner::Layer(layer) = node.parameters.owner { layer } else { 0 },
            );
            match (&node.op, &nodes[node.inputs[0]].op) {
                (Op::Scale(scale), _) if scale.is_inward => {
                    body.scale("scale_inputs", "INPUT", self.input_scaling())
                }
                (Op::Scale(_), _) => body.scale("scale_outputs", "OUTPUT", self.output_scaling()),
                (Op::Dense(_), _) => body.dense(layer, tensors),
                (Op::Gain(_), Op::Standardise(norm)) => {
                    let table = body.table(
                        &format!("NORM_{layer}"),
                        node.rows,
                        tensors.iter().flat_map(Tensor::flat),
                    );
                    body.step(&format!("normalise({table}, {})", literal(norm.0.epsilon)));
                }
                (Op::Activate(Activate { activation, .. }), _) if activation.custom().is_some() => {
                    let path = unused.next().ok_or_else(|| Conflict::SourceActivation {
                        layer,
                        name: activation.name().into(),
                    })?;
                    body.step(&format!("activate(&{path})"));
                }
                (Op::Activate(op), _) => body.activate(&op.activation),
                (Op::Softmax(op), _) => {
                    body.step(if op.log { "log_softmax()" } else { "softmax()" })
                }
                (Op::Input | Op::Standardise(_) | Op::Dropout(_), _) => {}
                (op, _) => unreachable!("no network has {op:?} here"),
            }
        }
        check_length("the list of paths", paths.len() - unused.len(), paths.len())?;

        let widest = self.architecture().widest;
        let [input, output, widest] = [self.inputs(), self.outputs(), widest]
            .map(|width| format!("[{}; {width}]", type_name::<T>()));
        let (Body { tables, steps }, version) = (body, env!("CARGO_PKG_VERSION"));
        Ok(format!(
            "\
/// A network of {count} parameters, written by perceptra {version}.
#[rustfmt::skip]
#[allow(clippy::approx_constant, clippy::excessive_precision, clippy::unreadable_literal)]
pub fn {name}(input: &{input}) -> {output} {{
    use perceptra::embedded::{{Simd, Steps, Table, Values}};

    struct Generated;
    impl Steps<{input}, {output}> for Generated {{
        const WIDEST: usize = core::mem::size_of::<{widest}>();
        const LIGHT: bool = {light};

        #[inline(always)]
        fn with<S: Simd>(simd: S, input: &{input}) -> {output} {{
            Values::new(simd, input)
{steps}                .to_array()
        }}
    }}

{tables}
    Generated::run(input)
}}
",
            count = self.parameter_count(),
            light = is_light(self),
        ))
    }
}

/// Finding the CPU's level and calling its code costs about as much as a dozen narrow vector
/// operations: some fifty parameters, or less than one smooth activation.
fn is_light<T: Float>(network: &Network<T>) -> bool {
    let straight = |layer: &Layer<T>| layer.activation().is_piecewise_linear();
    network.parameter_count() * size_of::<T>() <= 200 && network.layers().iter().all(straight)
}

/// The parts of the function that grow with the network.
#[derive(Default)]
struct Body {
    tables: String,
    steps: String,
}

impl Body {
    fn step(&mut self, call: &str) {
        self.steps += &format!("                .{call}\n");
    }

    /// Declares a table of arrays of `len` values, and returns a reference to it.
    fn table<T: Float>(
        &mut self,
        name: &str,
        len: usize,
        values: impl IntoIterator<Item = T>,
    ) -> String {
        let values: Vec<_> = values.into_iter().map(literal).collect();
        let (kind, count) = (type_name::<T>(), values.len() / len);
        self.tables +=
            &format!("    static {name}: Table<{kind}, {len}, {count}> = Table::new([\n");
        for array in values.chunks(len) {
            self.tables += &format!("        [{}],\n", array.join(", "));
        }
        self.tables += "    ]);\n";
        format!("&{name}")
    }

    fn scale<T: Float>(&mut self, method: &str, side: &str, scaling: Option<&Scaling<T>>) {
        let Some(scaling) = scaling else { return };
        let mut pair = |name, (first, second): (&[T], &[T])| {
            self.table(&format!("{side}_{name}"), first.len(), first.iter().chain(second).copied())
        };
        let moments = pair("SCALING", (scaling.mean(), scaling.deviation()));
        let limits = scaling.limits().map(|limits| format!("Some({})", pair("LIMITS", limits)));
        self.step(&format!("{method}({moments}, {})", limits.as_deref().unwrap_or("None")));
    }

    fn dense<T: Float>(&mut self, layer: usize, tensors: &[Tensor<T>]) {
        let (layout, view, name) =
            (tensors[0].layout(), tensors[0].view(), format!("WEIGHTS_{layer}"));
        // The layout reckons with the widest vectors. A lone output wastes even the narrowest.
        let by_rows = layout.transposed || (layout.rows == 1 && layout.columns >= 4);
        let (method, view) =
            if by_rows { ("affine_by_rows", view.transposed()) } else { ("affine", view) };
        let weights = self.table(
            &name,
            view.rows(),
            (0..view.columns()).flat_map(|column| view.column(column)),
        );
        let bias =
            (0..layout.rows).map(|row| tensors.get(1).map_or(T::ZERO, |bias| bias.as_slice()[row]));
        let bias = self.table(&format!("BIAS_{layer}"), layout.rows, bias);
        self.step(&format!("{method}({weights}, {bias})"));
    }

    /// Each built-in activation is the method of its name.
    fn activate(&mut self, activation: &AnyActivation) {
        if let Some(function) = activation.function().filter(|_| !activation.is_identity()) {
            let arguments: Vec<_> =
                function.parameters().map(|(_, value)| literal(value)).collect();
            self.step(&format!("{}({})", function.name(), arguments.join(", ")));
        }
    }
}

/// The shortest text that reads back to the same bits. Limits can be infinite; nothing is NaN.
fn literal<T: Float>(value: T) -> String {
    let sign = if value < T::ZERO { "-" } else { "" };
    if value.is_finite() {
        format!("{value:?}")
    } else {
        format!("{sign}{}::INFINITY", type_name::<T>())
    }
}
