//! The supported operators. Each folds constants, and records what it does to a sample.

mod activation;
mod arithmetic;
mod broadcast;
mod constant;
mod dense;
mod groups;
mod linear;
mod normalise;
mod reduce;
mod reshape;
mod select;

use super::file::proto::NodeProto;
use super::file::{ML_DOMAIN, is_standard};
use super::node::NodeView;
use super::origin::Origin;
use super::value::GraphValue;
use crate::error::Result;

type Operator = for<'a> fn(&NodeView<'_, 'a>) -> Result<GraphValue<'a>>;

pub fn find(index: usize, node: &NodeProto) -> Result<Operator> {
    let found = match node.op_type.as_str() {
        name if is_standard(&node.domain) => standard(name),
        name if node.domain == ML_DOMAIN => classical(name),
        _ => None,
    };
    found.ok_or_else(|| Origin(Some((index, node))).unknown())
}

fn classical(name: &str) -> Option<Operator> {
    Some(match name {
        "Scaler" => normalise::scaler,
        "Normalizer" => normalise::shares,
        "ArrayFeatureExtractor" => select::features,
        "LinearClassifier" => linear::classifier,
        "LinearRegressor" => linear::regressor,
        _ => return None,
    })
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
        // The simplified one is ONNX Runtime's name for RMS normalisation.
        "LayerNormalization" | "RMSNormalization" | "SimplifiedLayerNormalization" => {
            normalise::layer
        }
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

pub fn run<'a>(operator: Operator, node: &NodeView<'_, 'a>) -> Result<GraphValue<'a>> {
    if node.output > 0 && !matches!(node.operator(), "Split" | "LinearClassifier") {
        return Err(node.unsupported("is needed for an output other than its first"));
    }
    if node.opset() == 0 && is_standard(&node.proto.domain) {
        return Err(node.invalid("is a standard operator in a model that names no opset for those"));
    }
    if node.opset() < 6 {
        node.ignore(&["consumed_inputs"]);
    }
    let value = operator(node)?;
    node.check_all_read()?;
    Ok(value)
}
