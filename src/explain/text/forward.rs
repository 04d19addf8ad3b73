//! One sample's way from the inputs to the outputs.

use alloc::{format, string::String};

use nalgebra::ComplexField;

use super::{LayerStep, Page, at};
use crate::activation::Kind;
use crate::explain::state::NeuronState;
use crate::float::Float;
use crate::pass::trace::Trace;

pub(super) fn write<T: Float>(page: &mut Page, trace: &Trace<T>, sample: usize) {
    let network = &trace.network;
    page.line(format!(
        "input = {}",
        page.list(network.inputs(), |row| at(&trace.given, row, sample))
    ));
    scale_inputs(page, trace, sample);
    page.each(network.layers().len(), "layers", |page, index| {
        let Some(step) = LayerStep::of(trace, index) else { return };
        page.section(format!("layer {index}: {}", step.layer), |page| layer(page, &step, sample));
    });
    scale_outputs(page, trace, sample);
    page.line(format!(
        "y = {}",
        page.list(network.outputs(), |row| at(&trace.outputs, row, sample))
    ));
}

fn scale_inputs<T: Float>(page: &mut Page, trace: &Trace<T>, sample: usize) {
    let Some(scaling) = trace.network.input_scaling() else { return };
    page.section("input scaling", |page| {
        page.each(scaling.width(), "inputs", |page, i| {
            let given = at(&trace.given, i, sample);
            let input = clipped(page, page.operand(given), scaling.limits(), i);
            let [mean, deviation] =
                [scaling.mean(), scaling.deviation()].map(|all| page.operand(all[i].as_double()));
            page.equation(
                format!("x[{i}] = ({input} - {mean}) / {deviation}"),
                at(&trace.inputs, i, sample),
            );
        });
    });
}

fn scale_outputs<T: Float>(page: &mut Page, trace: &Trace<T>, sample: usize) {
    let Some(scaling) = trace.network.output_scaling() else { return };
    let last = trace.layers.last().map(|last| &last.activations);
    page.section("output scaling", |page| {
        page.each(scaling.width(), "outputs", |page, i| {
            let [a, deviation, mean] = [
                at(last, i, sample),
                scaling.deviation()[i].as_double(),
                scaling.mean()[i].as_double(),
            ]
            .map(|value| page.operand(value));
            let output = clipped(page, format!("{a} * {deviation} + {mean}"), scaling.limits(), i);
            page.equation(format!("y[{i}] = {output}"), at(&trace.outputs, i, sample));
        });
    });
}

fn clipped<T: Float>(
    page: &Page,
    value: String,
    limits: Option<(&[T], &[T])>,
    index: usize,
) -> String {
    let Some((low, high)) = limits else { return value };
    let [low, high] = [low, high].map(|all| page.number(all[index].as_double()));
    format!("clip({value}, {low}, {high})")
}

fn layer<T: Float>(page: &mut Page, step: &LayerStep<'_, T>, sample: usize) {
    let (neurons, activation) = (step.layer.outputs(), step.layer.activation());
    if step.layer.dropout() > 0.0 {
        page.line("dropout applies in training only, so not here");
    }
    // Neurons that depend on each other need all their sums first.
    let sums_first = step.values.norm.is_some() || activation.is_softmax();
    if sums_first {
        page.each(neurons, "neurons", |page, i| sum(page, step, i, sample));
        normalise(page, step, sample);
    }
    if let Kind::Softmax { log } = activation.0 {
        return softmax(page, step, log, sample);
    }
    let state = |i| NeuronState::of(step.values, (i, sample));
    page.each(neurons, "neurons", |page, i| {
        if !sums_first {
            sum(page, step, i, sample);
        }
        let remark = match state(i) {
            NeuronState::Active => "",
            NeuronState::Off => "off",
            NeuronState::Saturated => "saturated",
        };
        let start = format!(
            "a[{i}] = {}({})",
            activation.name(),
            page.number(at(step.logits().0, i, sample))
        );
        page.remarked(start, at(&step.values.activations, i, sample), remark);
    });
    if page.cuts(neurons) {
        let [off, saturated] = [NeuronState::Off, NeuronState::Saturated]
            .map(|wanted| (0..neurons).filter(|&i| state(i) == wanted).count());
        page.line(format!("of {neurons} neurons, {off} off and {saturated} saturated"));
    }
}

fn sum<T: Float>(page: &mut Page, step: &LayerStep<'_, T>, i: usize, sample: usize) {
    let weights = step.layer.weights();
    let (terms, _) =
        page.sum(weights.ncols(), |j| [weights[(i, j)].as_double(), at(step.inputs, j, sample)]);
    let bias = step.layer.bias().map(|bias| format!(" + {}", page.operand(bias[i].as_double())));
    page.equation(
        format!("z[{i}] = {terms}{}", bias.unwrap_or_default()),
        at(&step.values.sums, i, sample),
    );
}

fn normalise<T: Float>(page: &mut Page, step: &LayerStep<'_, T>, sample: usize) {
    let (Some(norm), Some(values)) = (step.layer.layer_norm(), &step.values.norm) else { return };
    let (neurons, z) = (step.layer.outputs(), |i| at(&step.values.sums, i, sample));
    let (terms, total) = page.sum(neurons, |i| [z(i)]);
    let (mean, deviation) = (total / neurons as f64, values.deviation(sample));
    page.equation(format!("mean = ({terms}) / {neurons}"), mean);
    page.equation(format!("deviation = sqrt(variance + {})", page.number(norm.epsilon)), deviation);
    page.each(neurons, "neurons", |page, i| {
        let standardised = at(&values.standardised, i, sample);
        let [z, mean, deviation, s, gain, shift] = [
            z(i),
            mean,
            deviation,
            standardised,
            norm.gain[i].as_double(),
            norm.shift[i].as_double(),
        ]
        .map(|value| page.operand(value));
        page.equation(format!("s[{i}] = ({z} - {mean}) / {deviation}"), standardised);
        page.equation(format!("n[{i}] = {gain} * {s} + {shift}"), at(step.logits().0, i, sample));
    });
}

/// Like the kernel, it subtracts the largest value so that nothing overflows.
fn softmax<T: Float>(page: &mut Page, step: &LayerStep<'_, T>, log: bool, sample: usize) {
    let (neurons, (logits, z)) = (step.layer.outputs(), step.logits());
    let largest = (0..neurons).map(|i| at(logits, i, sample)).fold(f64::NEG_INFINITY, f64::max);
    let (terms, total) =
        page.sum(neurons, |i| [ComplexField::exp(at(logits, i, sample) - largest)]);
    page.equation(format!("total = sum of exp({z} - max {z}) = {terms}"), total);
    page.each(neurons, "neurons", |page, i| {
        let [logit, largest, total] =
            [at(logits, i, sample), largest, total].map(|value| page.operand(value));
        let start = if log {
            format!("a[{i}] = {logit} - {largest} - ln({total})")
        } else {
            format!("a[{i}] = exp({logit} - {largest}) / {total}")
        };
        page.equation(start, at(&step.values.activations, i, sample));
    });
}
