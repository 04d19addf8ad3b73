//! Writes a network as an ONNX graph.

use core::f64::consts::SQRT_2;
use core::marker::PhantomData;
use core::ops::Range;
use std::{collections::BTreeSet, format, string::String, vec, vec::Vec};

use prost::Message;

use super::file::proto::*;
use super::limits;
use crate::activation::Function;
use crate::activation::built_in::{GELU_CUBIC, SQRT_2_OVER_PI};
use crate::error::{OnnxError, Result, check_size};
use crate::float::Float;
use crate::format::tensor;
use crate::kernel::norm::Norm;
use crate::kernel::tensor::Tensor;
use crate::kernel::view::View;
use crate::network::{Network, Scaling, Span};
use crate::op::{Node, Op, Owner};

/// The first opset with `LayerNormalization`, and the file version that came with it.
const OPSET: i64 = 17;
const IR_VERSION: i64 = 8;
/// ONNX Runtime cannot load a graph that has one of these in `f64`.
const SINGLE_PRECISION_ONLY: [&str; 6] =
    ["Elu", "Erf", "HardSwish", "Selu", "Softplus", "Softsign"];

pub fn encode<T: Float>(network: &Network<T>) -> Result<Vec<u8>> {
    let mut writer = GraphWriter::<T> {
        graph: GraphProto::default(),
        scope: String::new(),
        layer: 0,
        // An empty name stands for a tensor that is left out.
        taken: ["", "input", "output"].map(String::from).into(),
        float: PhantomData,
    };
    let heads = &network.wiring().heads;
    let head_names = writer.claim_heads(heads);
    writer.network(network)?;
    let mut outputs = vec![batch_of::<T>("output".into(), network.outputs())];
    for (name, Span { rows, .. }) in head_names.into_iter().zip(heads) {
        // Only the flat output has passed through any scaling.
        writer.slice("output", rows.clone());
        outputs.push(batch_of::<T>(writer.name_result(name), rows.len()));
    }
    let model = ModelProto {
        ir_version: IR_VERSION,
        producer_name: env!("CARGO_PKG_NAME").into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: Some(GraphProto {
            name: "network".into(),
            input: vec![batch_of::<T>("input".into(), network.inputs())],
            output: outputs,
            ..writer.graph
        }),
        opset_import: vec![OperatorSetIdProto { domain: String::new(), version: OPSET }],
    };
    check_size("bytes in the model", model.encoded_len() as u64, limits::MODEL_BYTES)?;
    Ok(model.encode_to_vec())
}

fn data_type_of<T: Float>() -> i32 {
    T::pick(data_type::FLOAT, data_type::DOUBLE)
}

fn batch_of<T: Float>(name: String, width: usize) -> ValueInfoProto {
    let dim = vec![
        DimensionProto { dim_value: None, dim_param: Some("batch".into()) },
        DimensionProto { dim_value: Some(width as i64), dim_param: None },
    ];
    let tensor =
        TensorTypeProto { elem_type: data_type_of::<T>(), shape: Some(TensorShapeProto { dim }) };
    ValueInfoProto { name, r#type: Some(TypeProto { tensor_type: Some(tensor) }) }
}

fn integer(name: &str, value: i64) -> AttributeProto {
    let (name, i, r#type) = (name.into(), Some(value), attribute_type::INT);
    AttributeProto { name, i, r#type, ..AttributeProto::default() }
}

/// Adds nodes and tensors to a graph. Each method returns the name of its result.
struct GraphWriter<T> {
    graph: GraphProto,
    /// Starts every name.
    scope: String,
    /// The latest layer, which places an error.
    layer: usize,
    taken: BTreeSet<String>,
    float: PhantomData<T>,
}

impl<T: Float> GraphWriter<T> {
    /// Writes the operations that lead from `input` to `output`.
    fn network(&mut self, network: &Network<T>) -> Result<()> {
        let architecture = network.architecture();
        let (nodes, is_live) =
            (&architecture.graph.nodes, architecture.graph.sources_of(&[architecture.output]));
        let (mut names, mut part) = (vec![String::from("input"); nodes.len()], 0);
        for node in nodes.iter().filter(|node| is_live[node.output]) {
            part += architecture.values[part..].iter().take_while(|&&at| at < node.output).count();
            let owner = node.parameters.owner;
            self.scope = match owner {
                Owner::Layer(layer) => {
                    self.layer = layer;
                    format!("layer{layer}")
                }
                Owner::InputScaling => "input".into(),
                Owner::OutputScaling => "output".into(),
                _ => format!("v{part}"),
            };
            names[node.output] =
                self.operation(network, node, node.inputs.map(|input| &*names[input]))?;
            if matches!(owner, Owner::Layer(_)) && architecture.values[part] == node.output {
                let name = self.claim(format!("{}.output", self.scope));
                names[node.output] = self.name_result(name);
            }
        }
        self.scope = "output".into();
        if self.graph.node.is_empty() {
            self.node("Identity", &["input"]);
        }
        self.name_result("output".into());
        Ok(())
    }

    fn operation(
        &mut self,
        network: &Network<T>,
        node: &Node,
        [x, other]: [&str; 2],
    ) -> Result<String> {
        let (tensors, scaling) =
            (network.tensors_of(&node.parameters), network.scaling_of(node.parameters.owner));
        Ok(match (&node.op, &network.architecture().graph.nodes[node.inputs[0]].op) {
            (Op::Scale(scale), _) if scale.is_inward => {
                let x = self.limit(x, scaling);
                let centred = self.with_vector("Sub", &x, "mean", tensors[0].as_slice());
                self.with_vector("Div", &centred, "deviation", tensors[1].as_slice())
            }
            (Op::Scale(_), _) => {
                let spread = self.with_vector("Mul", x, "deviation", tensors[1].as_slice());
                let outer = self.with_vector("Add", &spread, "mean", tensors[0].as_slice());
                self.limit(&outer, scaling)
            }
            (Op::Dense(_), _) => {
                let weights = self.matrix("weights", &tensors[0]);
                match tensors.get(1).map(|bias| self.vector("bias", bias)) {
                    Some(bias) => self.node("Gemm", &[x, &weights, &bias]),
                    None => self.node("MatMul", &[x, &weights]),
                }
            }
            (Op::Embed(_), _) => {
                let (table, indices) =
                    (self.matrix("table", &tensors[0]), self.cast(x, data_type::INT64));
                let vectors = self.node("Gather", &[&table, &indices]);
                self.node("Flatten", &[&vectors])
            }
            (Op::Gain(_), Op::Standardise(norm)) => self.norm(norm.0, tensors, x),
            (Op::Activate(op), _) => {
                let function = op.activation.function().ok_or_else(|| {
                    let name = op.activation.name().into();
                    OnnxError::CustomActivation { layer: self.layer, name }
                })?;
                self.activation(function, x)
            }
            (Op::Softmax(op), _) => self.node(if op.log { "LogSoftmax" } else { "Softmax" }, &[x]),
            (Op::Add(add), _) => {
                let (first, second) = (self.times(x, add.0[0]), self.times(other, add.0[1]));
                self.node("Add", &[&first, &second])
            }
            (Op::Multiply(_), _) => self.node("Mul", &[x, other]),
            (Op::Slice(slice), _) => self.slice(x, slice.start..slice.start + node.rows),
            (Op::Join(_), _) => self.push("Concat", &[x, other], Some(integer("axis", 1))),
            (Op::Sum(sum), _) => self.sum(x, sum.0, node.rows),
            (Op::Input | Op::Standardise(_) | Op::Dropout(_), _) => x.into(),
            (op, _) => unreachable!("no network has {op:?} here"),
        })
    }

    /// `tensors` are the gain and any shift.
    fn norm(&mut self, norm: Norm, tensors: &[Tensor<T>], x: &str) -> String {
        let gain = self.vector("gain", &tensors[0]);
        let shift = tensors.get(1).map(|shift| self.vector("shift", shift));
        if norm.is_centred {
            let inputs = Vec::from_iter([x, &gain].into_iter().chain(shift.as_deref()));
            return self.node_with("LayerNormalization", &inputs, "epsilon", norm.epsilon);
        }
        // This opset has no operator for an RMS norm.
        let (name, ints, r#type) = ("axes".into(), vec![-1], attribute_type::INTS);
        let axes = AttributeProto { name, ints, r#type, ..AttributeProto::default() };
        let squares = self.with_scalar("Pow", x, 2.0);
        let mean = self.push("ReduceMean", &[&squares], Some(axes));
        let raised = self.with_scalar("Add", &mean, norm.epsilon);
        let root = self.node("Sqrt", &[&raised]);
        let standardised = self.node("Div", &[x, &root]);
        let scaled = self.node("Mul", &[&standardised, &gain]);
        shift.map(|shift| self.node("Add", &[&scaled, &shift])).unwrap_or(scaled)
    }

    fn slice(&mut self, x: &str, columns: Range<usize>) -> String {
        let [start, end, axis] = [columns.start, columns.end, 1].map(|at| self.integers(&[at]));
        self.node("Slice", &[x, &start, &end, &axis])
    }

    fn sum(&mut self, x: &str, factor: f64, width: usize) -> String {
        let axis = self.integers(&[1]);
        let total = self.node("ReduceSum", &[x, &axis]);
        let scaled = self.times(&total, factor);
        if width == 1 {
            return scaled;
        }
        let shape = self.integers(&[1, width]);
        self.node("Expand", &[&scaled, &shape])
    }

    fn times(&mut self, x: &str, factor: f64) -> String {
        if factor == 1.0 { x.into() } else { self.with_scalar("Mul", x, factor) }
    }

    /// Column-major rows by columns is row-major columns by rows.
    fn matrix(&mut self, name: &str, values: &Tensor<T>) -> String {
        self.tensor(name, &[values.layout().columns, values.layout().rows], values.view())
    }

    fn vector(&mut self, name: &str, values: &Tensor<T>) -> String {
        self.tensor(name, &[values.layout().rows], values.view())
    }

    fn activation(&mut self, function: Function, z: &str) -> String {
        let gate = match function {
            Function::Identity => return z.into(),
            Function::Relu => return self.node("Relu", &[z]),
            Function::LeakyRelu { slope } => {
                return self.node_with("LeakyRelu", &[z], "alpha", slope);
            }
            Function::Sigmoid => return self.node("Sigmoid", &[z]),
            Function::Tanh => return self.node("Tanh", &[z]),
            Function::Softplus => return self.node("Softplus", &[z]),
            Function::Elu { alpha } => return self.node_with("Elu", &[z], "alpha", alpha),
            Function::Softsign => return self.node("Softsign", &[z]),
            Function::Exp => return self.node("Exp", &[z]),
            Function::HardSwish => return self.node("HardSwish", &[z]),
            Function::Selu => return self.node("Selu", &[z]),
            Function::Sine { frequency } => {
                let angle = self.with_scalar("Mul", z, frequency);
                return self.node("Sin", &[&angle]);
            }
            Function::HardClip { low, high } => {
                let (low, high) = (self.scalar(low), self.scalar(high));
                return self.node("Clip", &[z, &low, &high]);
            }
            // The rest have no operator in this opset. Each is `z` times a gate.
            Function::Silu => self.node("Sigmoid", &[z]),
            Function::Mish => {
                let softplus = self.node("Softplus", &[z]);
                self.node("Tanh", &[&softplus])
            }
            Function::Gelu => {
                let scaled = self.with_scalar("Div", z, SQRT_2);
                self.unit_gate("Erf", &scaled)
            }
            Function::GeluTanh => {
                let cube = self.with_scalar("Pow", z, 3.0);
                let cubic = self.with_scalar("Mul", &cube, GELU_CUBIC);
                let sum = self.node("Add", &[z, &cubic]);
                let scaled = self.with_scalar("Mul", &sum, SQRT_2_OVER_PI);
                self.unit_gate("Tanh", &scaled)
            }
        };
        self.node("Mul", &[z, &gate])
    }

    /// `(operator(x) + 1) / 2`.
    fn unit_gate(&mut self, operator: &str, x: &str) -> String {
        let signed = self.node(operator, &[x]);
        let raised = self.with_scalar("Add", &signed, 1.0);
        self.with_scalar("Mul", &raised, 0.5)
    }

    /// `Clip` takes one pair of limits only.
    fn limit(&mut self, x: &str, scaling: Option<&Scaling<T>>) -> String {
        let Some((low, high)) = scaling.and_then(Scaling::limits) else { return x.into() };
        let raised = self.with_vector("Max", x, "low", low);
        self.with_vector("Min", &raised, "high", high)
    }

    fn with_vector(&mut self, operator: &str, x: &str, name: &str, values: &[T]) -> String {
        let vector = self.tensor(name, &[values.len()], View::of_slice(values, values.len(), 1));
        self.node(operator, &[x, &vector])
    }

    fn with_scalar(&mut self, operator: &str, x: &str, value: f64) -> String {
        let scalar = self.scalar(value);
        self.node(operator, &[x, &scalar])
    }

    fn scalar(&mut self, value: f64) -> String {
        self.tensor(
            &format!("constant{}", self.graph.initializer.len()),
            &[],
            View::of_slice(&[T::of(value)], 1, 1),
        )
    }

    fn integers(&mut self, values: &[usize]) -> String {
        let bytes = values.iter().flat_map(|&value| (value as i64).to_le_bytes()).collect();
        let name = format!("constant{}", self.graph.initializer.len());
        self.initializer(&name, &[values.len()], data_type::INT64, bytes)
    }

    fn tensor(&mut self, name: &str, dims: &[usize], values: View<'_, T>) -> String {
        let mut bytes = Vec::new();
        tensor::encode(values, &mut bytes);
        self.initializer(name, dims, data_type_of::<T>(), bytes)
    }

    fn initializer(
        &mut self,
        name: &str,
        dims: &[usize],
        data_type: i32,
        raw_data: Vec<u8>,
    ) -> String {
        let name = self.claim(format!("{}.{name}", self.scope));
        let dims = dims.iter().map(|&dim| dim as i64).collect();
        self.graph.initializer.push(TensorProto {
            name: name.clone(),
            dims,
            data_type,
            raw_data,
            ..TensorProto::default()
        });
        name
    }

    fn node(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.add(operator, inputs, None)
    }

    /// A node with one attribute, which ONNX holds as an `f32` in a graph of any precision.
    fn node_with(&mut self, operator: &str, inputs: &[&str], name: &str, value: f64) -> String {
        let (name, f, r#type) = (name.into(), Some(value as f32), attribute_type::FLOAT);
        self.add(
            operator,
            inputs,
            Some(AttributeProto { name, f, r#type, ..AttributeProto::default() }),
        )
    }

    fn add(
        &mut self,
        operator: &str,
        inputs: &[&str],
        attribute: Option<AttributeProto>,
    ) -> String {
        if data_type_of::<T>() == data_type::FLOAT || !SINGLE_PRECISION_ONLY.contains(&operator) {
            return self.push(operator, inputs, attribute);
        }
        let narrow = self.cast(inputs[0], data_type::FLOAT);
        let result = self.push(operator, &[&narrow], attribute);
        self.cast(&result, data_type::DOUBLE)
    }

    fn cast(&mut self, x: &str, to: i32) -> String {
        self.push("Cast", &[x], Some(integer("to", to.into())))
    }

    fn push(
        &mut self,
        operator: &str,
        inputs: &[&str],
        attribute: Option<AttributeProto>,
    ) -> String {
        let name = self.claim(format!("{}.{operator}{}", self.scope, self.graph.node.len()));
        self.graph.node.push(NodeProto {
            input: inputs.iter().map(|&input| input.into()).collect(),
            output: vec![name.clone()],
            name: name.clone(),
            op_type: operator.into(),
            attribute: attribute.into_iter().collect(),
            domain: String::new(),
        });
        name
    }

    /// `name`, with as many underscores after it as make it new.
    fn claim(&mut self, mut name: String) -> String {
        while !self.taken.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    /// The heads choose first, and those whose names are free go before the others.
    fn claim_heads(&mut self, heads: &[Span]) -> Vec<String> {
        let are_free =
            Vec::from_iter(heads.iter().map(|head| self.taken.insert(head.name.clone())));
        let names = heads.iter().map(|head| head.name.clone()).zip(are_free);
        names.map(|(name, is_free)| if is_free { name } else { self.claim(name) }).collect()
    }

    /// Renames the result of the last node.
    fn name_result(&mut self, name: String) -> String {
        if let Some(last) = self.graph.node.last_mut() {
            last.output = vec![name.clone()];
        }
        name
    }
}
