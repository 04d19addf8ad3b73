//! The supported operators. Each folds constants, and records what it does to a sample.

mod activation;
mod arithmetic;
mod broadcast;
mod constant;
mod dense;
mod normalise;
mod reduce;
mod reshape;
mod select;

use super::file::proto::NodeProto;
use super::file::{ML_DOMAIN, is_standard};
use super::node::Node;
use super::origin::Origin;
use super::value::Value;
use crate::error::Result;

type Operator = for<'a> fn(&Node<'_, 'a>) -> Result<Value<'a>>;

pub fn find(index: usize, node: &NodeProto) -> Result<Operator> {
    let found = match node.op_type.as_str() {
        name if is_standard(&node.domain) => standard(name),
        "Scaler" if node.domain == ML_DOMAIN => Some(normalise::scaler as Operator),
        "ArrayFeatureExtractor" if node.domain == ML_DOMAIN => Some(select::features as Operator),
        _ => None,
    };
    found.ok_or_else(|| Origin(Some((index, node))).unknown())
}

fn standard(name: &str) -> Option<Operator> {
    Some(match name {
        "Gemm" => dense::gemm,
        "MatMul" => dense::mat_mul,
        "Conv" => dense::conv,

        "Add" | "Sub" | "Mul" | "Div" | "Mod" | "Pow" | "Equal" | "Greater" | "GreaterOrEqual"
        | "Less" | "LessOrEqual" => arithmetic::binary,
        "Sum" | "Max" | "Min" => arithmetic::variadic,
        "Clip" => arithmetic::clip,
        "Where" => arithmetic::choose,
        // `Erfc`, `Expm1` and `Log1p` are TensorFlow's, which tf2onnx passes on unconverted.
        "Neg" | "Abs" | "Sqrt" | "Reciprocal" | "Exp" | "Expm1" | "Log" | "Log1p" | "Erf"
        | "Erfc" | "Not" | "Relu" | "Sigmoid" | "Tanh" | "Softplus" | "Mish" | "Sin" | "Cos"
        | "LeakyRelu" | "PRelu" | "Elu" | "Celu" | "Selu" | "Gelu" | "Swish" | "HardSigmoid"
        | "HardSwish" | "Softsign" => activation::element_wise,

        "Softmax" | "LogSoftmax" => normalise::softmax,
        "BatchNormalization" => normalise::batch,
        "LayerNormalization" => normalise::layer,
        "ReduceMean" | "ReduceSum" | "ReduceMax" | "ReduceLogSumExp" | "ReduceProd"
        | "ReduceL2" | "GlobalAveragePool" => reduce::reduce,
        "Dropout" => normalise::dropout,

        "Identity" => |node| node.input(0).cloned(),
        "Reshape" => reshape::reshape,
        "Flatten" => reshape::flatten,
        "Squeeze" => reshape::squeeze,
        "Unsqueeze" => reshape::unsqueeze,

        "Transpose" => select::transpose,
        "Slice" => select::slice,
        "Split" => select::split,
        "Gather" => select::gather,
        "Concat" => select::concat,
        "Expand" => select::expand,
        "Tile" => select::tile,

        "Constant" => constant::constant,
        "ConstantOfShape" => constant::filled,
        "Shape" => constant::shape,
        "Cast" | "CastLike" => constant::cast,
        _ => return None,
    })
}

pub fn run<'a>(operator: Operator, node: &Node<'_, 'a>) -> Result<Value<'a>> {
    if node.output > 0 && node.operator() != "Split" {
        return Err(node.unsupported("is needed for an output other than its first"));
    }
    if node.opset() < 6 {
        node.ignore(&["consumed_inputs"]);
    }
    let value = operator(node)?;
    node.check_all_read()?;
    Ok(value)
}
