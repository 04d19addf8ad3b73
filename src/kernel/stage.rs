//! An affine map, an optional normalisation and an activation, applied to a block of columns.

use alloc::sync::Arc;
use core::fmt;

use fearless_simd::prelude::*;

use super::dot::dot;
use super::element::{Element, stride_for};
use super::function::{Function, activate};
use super::norm::{Norm, NormRecord, normalise};
use super::panel::{Panel, PanelMut};
use super::parameters::{Layout, Parameters, Part};
use super::product::{Finish, Product, Start, multiply, percent_non_zero};
use super::softmax::softmax;
use super::transpose::transpose;
use super::vector::{lanes, outlined, splat, store};

/// A user's activation over a run of values.
pub trait Custom: Send + Sync {
    /// Replaces each sum by its activation, and writes the derivatives to `slopes` if given.
    fn apply(&self, values: &mut [f64], slopes: Option<&mut [f64]>);
}

/// What a stage does to its sums.
#[derive(Clone)]
pub enum Response {
    BuiltIn(Function),
    Softmax { log: bool },
    Custom(Arc<dyn Custom>),
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn(function) => function.fmt(f),
            Self::Softmax { log } => f.write_str(if *log { "LogSoftmax" } else { "Softmax" }),
            Self::Custom(_) => f.write_str("Custom"),
        }
    }
}

/// All that the kernel needs to run a layer.
#[derive(Clone, Debug)]
pub struct Stage<T: Element> {
    pub parameters: Parameters<T>,
    /// Added to the variance, if the layout has a normalisation.
    pub epsilon: f64,
    pub response: Response,
}

/// What a forward pass leaves for the backward pass.
#[derive(Debug, Default)]
pub struct Record<'a, T> {
    /// Receives the derivative of an element-wise activation.
    pub slopes: Option<PanelMut<'a, T>>,
    pub norm: Option<NormRecord<'a, T>>,
    pub until: Until,
}

/// How far a forward pass goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Until {
    Sums,
    /// What the activation would be given: the sums after any normalisation.
    Logits,
    #[default]
    Activations,
}

#[inline(always)]
pub fn forward<S: Simd, T: Element>(
    simd: S,
    stage: &Stage<T>,
    inputs: Panel<'_, T>,
    mut outputs: PanelMut<'_, T>,
    record: Record<'_, T>,
) {
    let (parameters, layout) = (&stage.parameters, stage.parameters.layout());
    let bias = parameters.padded(Part::Bias);
    let fuse_relu = matches!(stage.response, Response::BuiltIn(Function::Relu))
        && record.until == Until::Activations
        && !(layout.transposed || layout.has_norm || record.slopes.is_some());
    if layout.transposed {
        dot(simd, parameters.panel(), inputs, Some(bias), outputs.reborrow());
    } else {
        let finish = if fuse_relu { Finish::Relu } else { Finish::Store };
        let product = Product {
            a: parameters.panel(),
            b: inputs,
            transpose_b: false,
            start: Start::Bias(bias),
            finish,
        };
        multiply(simd, &product, outputs.reborrow());
    }
    if !fuse_relu {
        complete(simd, stage, outputs, record);
    }
}

/// Takes a stage's weighted sums through its normalisation and its activation.
#[inline(always)]
pub fn complete<S: Simd, T: Element>(
    simd: S,
    stage: &Stage<T>,
    mut outputs: PanelMut<'_, T>,
    record: Record<'_, T>,
) {
    let parameters = &stage.parameters;
    if parameters.layout().has_norm && record.until != Until::Sums {
        let norm = Norm {
            gain: parameters.padded(Part::Gain),
            shift: parameters.padded(Part::Shift),
            epsilon: stage.epsilon,
        };
        let outputs = outputs.reborrow();
        outlined(
            simd,
            #[inline(always)]
            move || normalise(simd, norm, outputs, record.norm),
        );
    }
    if record.until == Until::Activations {
        respond(simd, &stage.response, outputs, record.slopes);
    }
}

#[inline(always)]
pub fn respond<S: Simd, T: Element>(
    simd: S,
    response: &Response,
    mut values: PanelMut<'_, T>,
    mut slopes: Option<PanelMut<'_, T>>,
) {
    match response {
        Response::BuiltIn(Function::Identity) if slopes.is_none() => {}
        Response::BuiltIn(function) => activate(simd, function, &mut values, slopes.as_mut()),
        &Response::Softmax { log } => outlined(
            simd,
            #[inline(always)]
            move || softmax(simd, log, values),
        ),
        Response::Custom(custom) => outlined(
            simd,
            #[inline(always)]
            move || call_custom(&**custom, values, slopes),
        ),
    }
}

#[inline(always)]
fn call_custom<T: Element>(
    custom: &dyn Custom,
    mut values: PanelMut<'_, T>,
    mut slopes: Option<PanelMut<'_, T>>,
) {
    const RUN: usize = 64;
    let (mut doubles, mut double_slopes) = ([0.0; RUN], [0.0; RUN]);
    for column in 0..values.columns() {
        for (run, values) in values.column(column).chunks_mut(RUN).enumerate() {
            let (doubles, double_slopes) =
                (&mut doubles[..values.len()], &mut double_slopes[..values.len()]);
            doubles
                .iter_mut()
                .zip(&*values)
                .for_each(|(double, value)| *double = value.as_double());
            custom.apply(doubles, slopes.is_some().then_some(double_slopes));
            values.iter_mut().zip(doubles).for_each(|(value, double)| *value = T::of(*double));
            if let Some(slopes) = &mut slopes {
                let slopes = &mut slopes.column(column)[run * RUN..];
                slopes
                    .iter_mut()
                    .zip(double_slopes)
                    .for_each(|(slope, double)| *slope = T::of(*double));
            }
        }
    }
}

/// The most columns of stored weights whose gradient is computed in one go.
pub const GRADIENT_COLUMNS: usize = 128;

/// The two factors of a weight gradient, block by block.
pub trait Evidence<T> {
    fn blocks(&self) -> usize;
    /// The factor for the stored rows, and that for the wanted columns, each with a column for each sample.
    fn block(&self, index: usize) -> [Panel<'_, T>; 2];
}

/// Room that [`weight_gradient`] needs as `spare`.
pub fn spare_len<T: Element>(layout: &Layout) -> usize {
    stride_for::<T>(GRADIENT_COLUMNS.min(layout.inputs)) * layout.outputs
}

/// Writes the gradient by at most [`GRADIENT_COLUMNS`] columns of the stored weights, summed in
/// sample order.
#[inline(always)]
pub fn weight_gradient<S: Simd, T: Element>(
    simd: S,
    layout: &Layout,
    evidence: &dyn Evidence<T>,
    gradient: &mut [T],
    spare: &mut [T],
) {
    let (rows, stride) = (layout.stored().0, layout.stride());
    // Only the zeros of the broadcast operand can be skipped. If the other has many more, as
    // under a first layer, the transposed gradient is quicker even with its transposition.
    let [long, short] = evidence.block(0);
    let columns = short.rows();
    let swap = !layout.transposed
        && long.columns() >= 32
        && short.rows() > 6 * lanes::<S, T>()
        && 3 * percent_non_zero(simd, long) < 2 * percent_non_zero(simd, short);
    let mut result = PanelMut::new(gradient, rows, columns, stride);
    let mut sums = if swap { PanelMut::packed(spare, columns, rows) } else { result.reborrow() };
    for block in 0..evidence.blocks() {
        let [long, short] = if block == 0 { [long, short] } else { evidence.block(block) };
        let (a, b) = if swap { (short, long) } else { (long, short) };
        let start = if block == 0 { Start::Zero } else { Start::Result };
        multiply(
            simd,
            &Product { a, b, transpose_b: true, start, finish: Finish::Store },
            sums.reborrow(),
        );
    }
    if swap {
        transpose(simd, Panel::packed(spare, columns, rows), result);
    }
    // `gradient` may be scratch that last held another shape.
    for at in (rows.next_multiple_of(lanes::<S, T>())..stride).step_by(lanes::<S, T>()) {
        for column in 0..columns {
            store::<S, T>(splat(simd, T::ZERO), gradient, column * stride + at);
        }
    }
}
