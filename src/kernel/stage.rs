//! An affine map, an optional normalisation and an activation, applied to a block of columns.

use alloc::sync::Arc;
use core::fmt;

use fearless_simd::prelude::*;

use super::dot::dot;
use super::element::Element;
use super::function::{Function, activate};
use super::norm::{Norm, NormRecord, normalise};
use super::panel::{Panel, PanelMut};
use super::parameters::{Parameters, Part};
use super::product::{Finish, Product, Start, multiply};
use super::softmax::softmax;
use super::vector::outlined;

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
    outputs: &mut PanelMut<'_, T>,
    record: &mut Record<'_, T>,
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
            claim: None,
        };
        multiply(simd, &product, outputs);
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
    outputs: &mut PanelMut<'_, T>,
    record: &mut Record<'_, T>,
) {
    let parameters = &stage.parameters;
    if parameters.layout().has_norm && record.until != Until::Sums {
        let norm = Norm {
            gain: parameters.padded(Part::Gain),
            shift: parameters.padded(Part::Shift),
            epsilon: stage.epsilon,
        };
        let (outputs, record) = (&mut *outputs, &mut record.norm);
        outlined(
            simd,
            #[inline(always)]
            move || normalise(simd, norm, outputs.reborrow(), record.take()),
        );
    }
    if record.until == Until::Activations {
        respond(simd, &stage.response, outputs, record.slopes.as_mut());
    }
}

#[inline(always)]
pub fn respond<S: Simd, T: Element>(
    simd: S,
    response: &Response,
    values: &mut PanelMut<'_, T>,
    slopes: Option<&mut PanelMut<'_, T>>,
) {
    match response {
        Response::BuiltIn(Function::Identity) if slopes.is_none() => {}
        Response::BuiltIn(function) => activate(simd, function, values, slopes),
        &Response::Softmax { log } => outlined(
            simd,
            #[inline(always)]
            move || softmax(simd, log, values.reborrow()),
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
    values: &mut PanelMut<'_, T>,
    mut slopes: Option<&mut PanelMut<'_, T>>,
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
