//! The forward product, `W x + b`.

use fearless_simd::prelude::*;

use super::dot::dot;
use super::element::Element;
use super::panel::{Panel, PanelMut};
use super::product::{Finish, Product, Start, multiply};
use super::sweep::finish;
use super::tensor::Tensor;
use super::thresholds::FEWEST_TRANSPOSED_INPUTS;

/// Writes `W x + b`, or its ReLU.
#[inline(always)]
pub fn affine<S: Simd, T: Element>(
    simd: S,
    weights: &Tensor<T>,
    inputs: &Panel<'_, T>,
    bias: Option<&Tensor<T>>,
    with_relu: bool,
    sums: &mut PanelMut<'_, T>,
) {
    let a = if inputs.columns() == 1 { weights.streamed() } else { weights.panel() };
    let (b, bias) = (*inputs, bias.map(Tensor::values));
    if !weights.layout().transposed {
        let finish = if with_relu { Finish::Relu } else { Finish::Store };
        let start = bias.map_or(Start::Zero, Start::Bias);
        return multiply(simd, &Product { a, b, transpose_b: false, start, finish }, sums);
    }
    // A gradient's vectors run along inputs this tall, and would take up their padding.
    if sums.rows() >= FEWEST_TRANSPOSED_INPUTS && !with_relu {
        sums.clear_padding();
    }
    dot(simd, a, b, bias, sums.reborrow());
    if with_relu {
        finish(simd, sums, Finish::Relu);
    }
}
