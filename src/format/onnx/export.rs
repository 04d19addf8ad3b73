//! Writes a network as an ONNX graph.

use core::f64::consts::SQRT_2;
use core::marker::PhantomData;
use std::{format, string::String, vec, vec::Vec};

use prost::Message;

use super::file::proto::*;
use super::limits;
use crate::activation::Function;
use crate::activation::built_in::{GELU_CUBIC, SQRT_2_OVER_PI};
use crate::error::{OnnxError, Result, check_size};
use crate::float::Float;
use crate::format::tensor;
use crate::kernel::tensor::Tensor;
use crate::kernel::view::View;
use crate::network::{Network, Scaling};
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
        scope: "input".into(),
        float: PhantomData,
    };
    let (nodes, mut names) = (&network.architecture().graph.nodes, Vec::<String>::new());
    for node in nodes {
        let owner = node.parameters.owner;
        writer.scope = match owner {
            Owner::Layer(layer) => format!("layer{layer}"),
            Owner::OutputScaling => "output".into(),
            _ => "input".into(),
        };
        let name = writer.operation(
            network,
            node,
            names.get(node.inputs[0]).map_or("input", String::as_str),
        )?;
        let ends_layer = matches!(owner, Owner::Layer(_))
            && nodes.get(node.output + 1).is_none_or(|next| next.parameters.owner != owner);
        names.push(if ends_layer {
            writer.name_result(format!("{}.output", writer.scope))
        } else {
            name
        });
    }
    let output = writer.name_result("output".into());
    let model = ModelProto {
        ir_version: IR_VERSION,
        producer_name: env!("CARGO_PKG_NAME").into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: Some(GraphProto {
            name: "network".into(),
            input: vec![batch_of::<T>("input".into(), network.inputs())],
            output: vec![batch_of::<T>(output, network.outputs())],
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

/// Adds nodes and tensors to a graph. Each method returns the name of its result.
struct GraphWriter<T> {
    graph: GraphProto,
    /// Starts every name.
    scope: String,
    float: PhantomData<T>,
}

impl<T: Float> GraphWriter<T> {
    fn operation(&mut self, network: &Network<T>, node: &Node, x: &str) -> Result<String> {
        let tensors = network.tensors_of(&node.parameters);
        Ok(match (&node.op, &network.architecture().graph.nodes[node.inputs[0]].op) {
            (Op::Scale(scale), _) if scale.is_inward => {
                let x = self.limit(x, network.input_scaling());
                let centred = self.with_vector("Sub", &x, "mean", tensors[0].as_slice());
                self.with_vector("Div", &centred, "deviation", tensors[1].as_slice())
            }
            (Op::Scale(_), _) => {
                let spread = self.with_vector("Mul", x, "deviation", tensors[1].as_slice());
                let outer = self.with_vector("Add", &spread, "mean", tensors[0].as_slice());
                self.limit(&outer, network.output_scaling())
            }
            (Op::Dense(_), _) => {
                // Column-major outputs by inputs is row-major inputs by outputs.
                let weights = self.tensor(
                    "weights",
                    &[tensors[0].layout().columns, node.rows],
                    tensors[0].view(),
                );
                match tensors.get(1).map(|bias| self.vector("bias", bias)) {
                    Some(bias) => self.node("Gemm", &[x, &weights, &bias]),
                    None => self.node("MatMul", &[x, &weights]),
                }
            }
            (Op::Gain(_), Op::Standardise(norm)) => {
                let (gain, shift) =
                    (self.vector("gain", &tensors[0]), self.vector("shift", &tensors[1]));
                self.node_with("LayerNormalization", &[x, &gain, &shift], "epsilon", norm.0.epsilon)
            }
            (Op::Activate(op), _) => {
                let layer = if let Owner::Layer(layer) = node.parameters.owner { layer } else { 0 };
                self.activation(
                    op.activation.function().ok_or_else(|| OnnxError::CustomActivation {
                        layer,
                        name: op.activation.name().into(),
                    })?,
                    x,
                )
            }
            (Op::Softmax(op), _) => self.node(if op.log { "LogSoftmax" } else { "Softmax" }, &[x]),
            (Op::Input | Op::Standardise(_) | Op::Dropout(_), _) => x.into(),
            (op, _) => unreachable!("no network has {op:?} here"),
        })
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

    fn tensor(&mut self, name: &str, dims: &[usize], values: View<'_, T>) -> String {
        let name = format!("{}.{name}", self.scope);
        let mut raw_data = Vec::new();
        tensor::encode(values, &mut raw_data);
        let (dims, data_type) = (dims.iter().map(|&dim| dim as i64).collect(), data_type_of::<T>());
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
        let (name, i, r#type) = ("to".into(), Some(to.into()), attribute_type::INT);
        self.push(
            "Cast",
            &[x],
            Some(AttributeProto { name, i, r#type, ..AttributeProto::default() }),
        )
    }

    fn push(
        &mut self,
        operator: &str,
        inputs: &[&str],
        attribute: Option<AttributeProto>,
    ) -> String {
        let name = format!("{}.{operator}{}", self.scope, self.graph.node.len());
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

    /// Renames the result of the last node.
    fn name_result(&mut self, name: String) -> String {
        if let Some(last) = self.graph.node.last_mut() {
            last.output = vec![name.clone()];
        }
        name
    }
}
