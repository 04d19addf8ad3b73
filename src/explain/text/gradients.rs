//! Each parameter's gradient: a product of chain-rule factors for each sample, added up.

use alloc::format;

use super::{LayerStep, Page, at};
use crate::float::Float;
use crate::network::LayerGradients;
use crate::pass::trace::Trace;

pub(super) fn write<T: Float>(page: &mut Page, trace: &Trace<T>) {
    let Some(gradients) = &trace.gradients else { return };
    let samples = trace.given.ncols();
    let over = if samples > 1 { format!(", summed over {samples} samples") } else { "".into() };
    page.section(format!("gradients{over}"), |page| {
        page.each(gradients.layers().len(), "layers", |page, index| {
            let (Some(step), own) = (LayerStep::of(trace, index), &gradients.layers()[index])
            else {
                return;
            };
            page.section(format!("layer {index}"), |page| {
                page.each(own.weights().nrows(), "neurons", |page, i| {
                    neuron(page, &step, own, i, samples)
                });
            });
        });
    });
}

fn neuron<T: Float>(
    page: &mut Page,
    step: &LayerStep<'_, T>,
    gradients: &LayerGradients<T>,
    i: usize,
    samples: usize,
) {
    let (weights, delta) =
        (gradients.weights(), |sample| at(step.values.deltas.as_ref(), i, sample));
    page.each(weights.ncols(), "weights", |page, j| {
        let (terms, _) = page.sum(samples, |sample| [delta(sample), at(step.inputs, j, sample)]);
        page.equation(
            format!("dL/dW[{i},{j}] = dL/dz[{i}] * x[{j}] = {terms}"),
            weights[(i, j)].as_double(),
        );
    });
    if let Some(bias) = gradients.bias() {
        let (terms, _) = page.sum(samples, |sample| [delta(sample), 1.0]);
        page.equation(format!("dL/db[{i}] = dL/dz[{i}] * 1 = {terms}"), bias[i].as_double());
    }
    if let (Some(gain), Some(shift), Some(norm)) =
        (gradients.gain(), gradients.shift(), &step.values.norm)
    {
        let by_n = |sample| at(step.by_logits(), i, sample);
        let (terms, _) =
            page.sum(samples, |sample| [by_n(sample), at(&norm.standardised, i, sample)]);
        page.equation(
            format!("dL/dgain[{i}] = dL/dn[{i}] * s[{i}] = {terms}"),
            gain[i].as_double(),
        );
        let (terms, _) = page.sum(samples, |sample| [by_n(sample), 1.0]);
        page.equation(format!("dL/dshift[{i}] = dL/dn[{i}] * 1 = {terms}"), shift[i].as_double());
    }
}
