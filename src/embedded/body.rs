//! The tables and statements of a generated function.
//!
//! Operations become a chain of method calls. A value gets a variable only where the chain cannot
//! carry it: if it is read more than once, or as an argument.

use alloc::{format, string::String, vec, vec::Vec};
use core::{any::type_name, mem::take, slice::Iter};

use crate::activation::AnyActivation;
use crate::error::{Conflict, Result, check_length};
use crate::float::Float;
use crate::kernel::{norm::Norm, quantised::weights::Weights, tensor::Tensor};
use crate::network::{Network, Scaling};
use crate::op::{Node, Op, Owner};

/// The parts of the function that grow with the network.
pub(super) struct Body {
    pub tables: String,
    pub statements: String,
}

impl Body {
    /// `paths` are those of the user's activations. `quantised` is empty, or replaces each layer's weights.
    pub fn new<T: Float>(
        network: &Network<T>,
        paths: &[&str],
        quantised: &[&Weights],
    ) -> Result<Self> {
        let (graph, output) = (&network.architecture().graph, network.architecture().output);
        let is_live = graph.sources_of(&[output]);
        let nodes = graph.nodes.iter().filter(|node| is_live[node.output]);
        let (mut is_read, mut needs_name) =
            (vec![false; is_live.len()], vec![false; is_live.len()]);
        for (side, &input) in nodes.clone().flat_map(|node| node.inputs().iter().enumerate()) {
            needs_name[input] |= is_read[input] || side > 0;
            is_read[input] = true;
        }

        let mut writer =
            Writer { network, quantised, tables: String::new(), paths: paths.iter(), layer: 0 };
        let (mut values, mut statements) =
            (vec![Expression::default(); is_live.len()], String::new());
        values[0].text =
            if quantised.is_empty() { "Values::new(simd, input)" } else { "Values::plain(input)" }
                .into();
        for node in nodes {
            let [x, other] = node.inputs;
            let call = writer.call(node, &values[other].text)?;
            let mut value =
                if values[x].is_variable() { values[x].clone() } else { take(&mut values[x]) };
            call.into_iter().for_each(|call| value.then(&call));
            if needs_name[node.output] {
                statements += &value.bind(format!("x{}", node.output));
            }
            values[node.output] = value;
        }
        check_length("the list of paths", paths.len() - writer.paths.len(), paths.len())?;
        values[output].then(&Call::New("to_array()".into()));
        statements += &format!("            {}\n", values[output].text);
        Ok(Self { tables: writer.tables, statements })
    }
}

/// A method of [`Values`](super::Values) with its arguments.
enum Call {
    New(String),
    InPlace(String),
}

#[derive(Clone, Default)]
struct Expression {
    text: String,
    kind: Kind,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Temporary,
    Borrowed,
    Variable,
}

impl Expression {
    fn is_variable(&self) -> bool {
        self.kind == Kind::Variable
    }

    fn then(&mut self, call: &Call) {
        let (method, kind) = match call {
            Call::New(method) => (method, Kind::Temporary),
            Call::InPlace(method) => (method, Kind::Borrowed),
        };
        if self.is_variable() && kind == Kind::Borrowed {
            self.text += ".clone()";
        }
        self.text += &format!("\n                .{method}");
        self.kind = kind;
    }

    /// Becomes a variable, and returns any statement that this takes.
    fn bind(&mut self, name: String) -> String {
        match self.kind {
            Kind::Variable => return String::new(),
            Kind::Borrowed => self.then(&Call::New("clone()".into())),
            Kind::Temporary => {}
        }
        let statement = format!("            let {name} = {};\n", self.text);
        *self = Self { text: name, kind: Kind::Variable };
        statement
    }
}

/// Turns operations into calls, and declares the tables that those read.
struct Writer<'a, T: Float> {
    network: &'a Network<T>,
    quantised: &'a [&'a Weights],
    tables: String,
    paths: Iter<'a, &'a str>,
    /// The latest layer.
    layer: usize,
}

impl<T: Float> Writer<'_, T> {
    /// `other` is the variable that holds any second input. Some operations need no call.
    fn call(&mut self, node: &Node, other: &str) -> Result<Option<Call>> {
        let (network, owner, rows) = (self.network, node.parameters.owner, node.rows);
        let (nodes, tensors) =
            (&network.architecture().graph.nodes, network.tensors_of(&node.parameters));
        let label = match owner {
            Owner::Layer(layer) => {
                self.layer = layer;
                format!("{layer}")
            }
            Owner::InputScaling => "INPUT".into(),
            Owner::OutputScaling => "OUTPUT".into(),
            _ => format!("X{}", node.output),
        };
        Ok(Some(match (&node.op, &nodes[node.inputs[0]].op) {
            (Op::Scale(scale), _) => {
                let scaling = network.scaling_of(owner);
                return Ok(scaling.map(|scaling| self.scale(scale.is_inward, &label, scaling)));
            }
            (Op::Dense(_), _) => match self.quantised.get(self.layer) {
                Some(weights) => self.quantised_dense(&label, weights),
                None => self.dense(&label, tensors),
            },
            (Op::Embed(_), _) => {
                let (view, name) = (tensors[0].view(), format!("EMBEDDING_{label}"));
                let (width, count) = (view.rows(), view.columns());
                let table =
                    self.table(&name, width, (0..count).flat_map(|index| view.column(index)));
                Call::New(format!("embed::<{rows}, {width}, {count}>({table})"))
            }
            (Op::Gain(_), Op::Standardise(norm)) => self.norm(norm.0, &label, tensors),
            (Op::Activate(op), _) if op.activation.is_identity() => return Ok(None),
            (Op::Activate(op), _) => self.activate(&op.activation)?,
            (Op::Softmax(op), _) => {
                Call::InPlace(if op.log { "log_softmax()" } else { "softmax()" }.into())
            }
            (Op::Add(add), _) => {
                Call::InPlace(format!("add(&{other}, [{}])", add.0.map(literal).join(", ")))
            }
            (Op::Multiply(_), _) => Call::InPlace(format!("multiply(&{other})")),
            (Op::Slice(slice), _) => Call::New(format!("slice::<{}, {rows}>()", slice.start)),
            (Op::Join(_), _) => {
                Call::New(format!("join::<{rows}, {}>(&{other})", nodes[node.inputs[1]].rows))
            }
            (Op::Sum(sum), _) => Call::New(format!("sum::<{rows}>({})", literal(sum.0))),
            (Op::Input | Op::Standardise(_) | Op::Dropout(_), _) => return Ok(None),
            (op, _) => unreachable!("no network has {op:?} here"),
        }))
    }

    /// Declares a table of arrays of `len` values, and returns a reference to it.
    fn table(&mut self, name: &str, len: usize, values: impl IntoIterator<Item = T>) -> String {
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

    fn scale(&mut self, is_inward: bool, label: &str, scaling: &Scaling<T>) -> Call {
        let mut pair = |name, (first, second): (&[T], &[T])| {
            self.table(&format!("{label}_{name}"), first.len(), first.iter().chain(second).copied())
        };
        let moments = pair("SCALING", (scaling.mean(), scaling.deviation()));
        let limits = scaling.limits().map(|limits| format!("Some({})", pair("LIMITS", limits)));
        let method = if is_inward { "scale_inputs" } else { "scale_outputs" };
        Call::InPlace(format!("{method}({moments}, {})", limits.as_deref().unwrap_or("None")))
    }

    fn dense(&mut self, label: &str, tensors: &[Tensor<T>]) -> Call {
        let (layout, view, name) =
            (tensors[0].layout(), tensors[0].view(), format!("WEIGHTS_{label}"));
        // The layout reckons with the widest vectors. A lone output wastes even the narrowest.
        let by_rows = layout.transposed || (layout.rows == 1 && layout.columns >= 4);
        let (method, view) =
            if by_rows { ("affine_by_rows", view.transposed()) } else { ("affine", view) };
        let weights = self.table(
            &name,
            view.rows(),
            (0..view.columns()).flat_map(|column| view.column(column)),
        );
        let bias = self.table(&format!("BIAS_{label}"), layout.rows, offsets(tensors));
        Call::New(format!("{method}({weights}, {bias})"))
    }

    /// Its tables are plain arrays, since no vector overhangs them.
    fn quantised_dense(&mut self, label: &str, weights: &Weights) -> Call {
        let (inputs, outputs) = (weights.inputs(), weights.outputs());
        self.tables += &format!("    static WEIGHTS_{label}: [[i8; {inputs}]; {outputs}] = [\n");
        for output in 0..outputs {
            self.tables += &format!("        {:?},\n", Vec::from_iter(weights.row(output)));
        }
        let terms = [Vec::from_iter(weights.scales()), Vec::from_iter(weights.biases())];
        self.tables +=
            &format!("    ];\n    static TERMS_{label}: [[f32; {outputs}]; 2] = {terms:?};\n");
        Call::New(format!("affine_quantised(&WEIGHTS_{label}, &TERMS_{label})"))
    }

    fn norm(&mut self, norm: Norm, label: &str, tensors: &[Tensor<T>]) -> Call {
        let values = tensors[0].flat().chain(offsets(tensors));
        let table = self.table(&format!("NORM_{label}"), tensors[0].layout().rows, values);
        let method = if norm.is_centred { "normalise" } else { "normalise_rms" };
        Call::InPlace(format!("{method}({table}, {})", literal(norm.epsilon)))
    }

    /// Each built-in activation is the method of its name.
    fn activate(&mut self, activation: &AnyActivation) -> Result<Call> {
        let Some(function) = activation.function() else {
            let path = self.paths.next().ok_or_else(|| Conflict::SourceActivation {
                layer: self.layer,
                name: activation.name().into(),
            })?;
            return Ok(Call::InPlace(format!("activate(&{path})")));
        };
        let arguments: Vec<_> = function.parameters().map(|(_, value)| literal(value)).collect();
        Ok(Call::InPlace(format!("{}({})", function.name(), arguments.join(", "))))
    }
}

/// The bias after the weights or the shift after the gain, and zeros if there is none.
fn offsets<T: Float>(tensors: &[Tensor<T>]) -> impl Iterator<Item = T> {
    (0..tensors[0].layout().rows)
        .map(|row| tensors.get(1).map_or(T::ZERO, |offsets| offsets.as_slice()[row]))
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
