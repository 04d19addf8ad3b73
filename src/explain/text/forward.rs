//! One sample's way from the inputs to the outputs.

use alloc::{format, string::String};

use nalgebra::ComplexField;

use super::{LayerStep, Page, at, input_symbol, looked_up, sections};
use crate::activation::Kind;
use crate::explain::parts::scaling_of;
use crate::explain::state::NeuronState;
use crate::float::Float;
use crate::network::{Layer, Part, Scaling, Span};
use crate::pass::trace::Trace;

const NO_DROPOUT: &str = "dropout applies in training only, so not here";

pub(super) fn write<T: Float>(page: &mut Page, trace: &Trace<T>, sample: usize) {
    let (network, wiring) = (&trace.network, trace.network.wiring());
    let (given, output) = (|i| at(&trace.given, i, sample), |i| at(&trace.outputs, i, sample));
    page.line(format!("input = {}", page.list(network.inputs(), given)));
    spans(page, "input", &wiring.named_inputs, given);
    if let Some(scaling) = network.input_scaling() {
        page.section("input scaling", |page| {
            page.each(scaling.width(), "inputs", |page, i| {
                let start = format!(
                    "{}[{i}] = {}",
                    input_symbol(network),
                    inward(page, scaling, i, given(i))
                );
                page.equation(start, at(&trace.inputs, i, sample));
            });
        });
    } else if !wiring.is_chain() {
        page.line("v0 = input");
    }
    sections(page, network, (1..wiring.parts.len(), true), |page, part| {
        match LayerStep::of(trace, part) {
            Some(step) => neurons(page, &step, sample),
            None => other_part(page, trace, part, sample),
        }
    });
    if let Some(scaling) = network.output_scaling() {
        page.section("output scaling", |page| {
            page.each(scaling.width(), "outputs", |page, i| {
                let last = at(trace.values.get(wiring.output()), i, sample);
                page.equation(format!("y[{i}] = {}", outward(page, scaling, i, last)), output(i));
            });
        });
    }
    page.line(format!("y = {}", page.list(network.outputs(), output)));
    spans(page, "head", &wiring.heads, output);
}

fn spans(page: &mut Page, what: &str, spans: &[Span], value: impl Fn(usize) -> f64) {
    page.each(spans.len(), &format!("{what}s"), |page, index| {
        let Span { name, rows } = &spans[index];
        page.line(format!(
            "{what} {name:?} = {}",
            page.list(rows.len(), |i| value(rows.start + i))
        ));
    });
}

/// A part without neurons.
fn other_part<T: Float>(page: &mut Page, trace: &Trace<T>, part: usize, sample: usize) {
    let (network, wiring) = (&trace.network, trace.network.wiring());
    let (wired, value) = (&wiring.parts[part], |part, i| at(trace.values.get(part), i, sample));
    let (x, other) = (wired.inputs[0], wired.inputs[wired.inputs.len() - 1]);
    if trace.parts[part].source != part {
        if matches!(wired.part, Part::Dropout(_)) {
            page.line(NO_DROPOUT);
        }
        return page.line(format!("v{part} = v{x}"));
    }
    if matches!(wired.part, Part::Slice(_) | Part::Join) {
        return page.line(format!("v{part} = {}", page.list(wired.width, |i| value(part, i))));
    }
    page.each(wired.width, "values", |page, i| {
        let operands = || [x, other].map(|input| page.operand(value(input, i)));
        let arithmetic = match wired.part {
            Part::Add(factors) => {
                let ([a, b], [first, second]) = (factors.map(|it| page.times(it)), operands());
                format!("{a}{first} + {b}{second}")
            }
            Part::Multiply => operands().join(" * "),
            Part::Sum { factor, .. } => {
                format!(
                    "{}({})",
                    page.times(factor),
                    page.sum(wiring.width(x), |j| [value(x, j)]).0
                )
            }
            Part::Embedding { .. } => {
                let (index, row) = looked_up(trace, part, i, sample);
                format!("E[{row},{index}]")
            }
            Part::Scaling { is_inward: true } => {
                inward(page, scaling_of(network, part), i, value(x, i))
            }
            Part::Scaling { .. } => outward(page, scaling_of(network, part), i, value(x, i)),
            _ => return,
        };
        page.equation(format!("v{part}[{i}] = {arithmetic}"), value(part, i));
    });
}

fn inward<T: Float>(page: &Page, scaling: &Scaling<T>, i: usize, x: f64) -> String {
    let ([mean, deviation], x) = (moments(page, scaling, i), page.operand(x));
    format!("({} - {mean}) / {deviation}", clipped(page, x, scaling.limits(), i))
}

fn outward<T: Float>(page: &Page, scaling: &Scaling<T>, i: usize, x: f64) -> String {
    let ([mean, deviation], x) = (moments(page, scaling, i), page.operand(x));
    clipped(page, format!("{x} * {deviation} + {mean}"), scaling.limits(), i)
}

fn moments<T: Float>(page: &Page, scaling: &Scaling<T>, i: usize) -> [String; 2] {
    [scaling.mean(), scaling.deviation()].map(|all| page.operand(all[i].as_double()))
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

fn neurons<T: Float>(page: &mut Page, step: &LayerStep<'_, T>, sample: usize) {
    let neurons = step.neurons;
    if step.layer.is_some_and(|layer| layer.dropout() > 0.0) {
        page.line(NO_DROPOUT);
    }
    // Neurons that depend on each other need all their sums first.
    let sums_first =
        step.values.norm.is_some() || step.activation.is_some_and(|it| it.is_softmax());
    if let Some(layer) = step.layer.filter(|_| sums_first) {
        page.each(neurons, "neurons", |page, i| sum(page, step, layer, i, sample));
    }
    normalise(page, step, sample);
    let Some(activation) = step.activation else { return };
    if let Kind::Softmax { log } = activation.0 {
        return softmax(page, step, log, sample);
    }
    let state = |i| NeuronState::of(step.values, (i, sample));
    page.each(neurons, "neurons", |page, i| {
        if let Some(layer) = step.layer.filter(|_| !sums_first) {
            sum(page, step, layer, i, sample);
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

fn sum<T: Float>(
    page: &mut Page,
    step: &LayerStep<'_, T>,
    layer: &Layer<T>,
    i: usize,
    sample: usize,
) {
    let weights = layer.weights();
    let (terms, _) =
        page.sum(weights.ncols(), |j| [weights[(i, j)].as_double(), at(step.inputs, j, sample)]);
    let bias = layer.bias().map(|bias| format!(" + {}", page.operand(bias[i].as_double())));
    page.equation(
        format!("z[{i}] = {terms}{}", bias.unwrap_or_default()),
        at(&step.values.sums, i, sample),
    );
}

fn normalise<T: Float>(page: &mut Page, step: &LayerStep<'_, T>, sample: usize) {
    let Some(values) = &step.values.norm else { return };
    let (neurons, z) = (step.neurons, |i| at(&step.values.sums, i, sample));
    let (mut less_mean, mut spread) = (String::new(), "mean square");
    if values.norm.is_centred {
        let (terms, total) = page.sum(neurons, |i| [z(i)]);
        let mean = total / neurons as f64;
        page.equation(format!("mean = ({terms}) / {neurons}"), mean);
        (less_mean, spread) = (format!(" - {}", page.operand(mean)), "variance");
    }
    let (deviation, epsilon) = (values.deviation(sample), page.number(values.norm.epsilon));
    page.equation(format!("deviation = sqrt({spread} + {epsilon})"), deviation);
    page.each(neurons, "neurons", |page, i| {
        let (standardised, (gain, shift)) =
            (at(&values.standardised, i, sample), step.gain_and_shift(i));
        let [z, deviation, s, gain] =
            [z(i), deviation, standardised, gain].map(|value| page.operand(value));
        let centred = if less_mean.is_empty() { z } else { format!("({z}{less_mean})") };
        let shift = shift.map(|shift| format!(" + {}", page.operand(shift))).unwrap_or_default();
        page.equation(format!("s[{i}] = {centred} / {deviation}"), standardised);
        page.equation(format!("n[{i}] = {gain} * {s}{shift}"), at(step.logits().0, i, sample));
    });
}

/// Like the kernel, it subtracts the largest value so that nothing overflows.
fn softmax<T: Float>(page: &mut Page, step: &LayerStep<'_, T>, log: bool, sample: usize) {
    let (neurons, (logits, z)) = (step.neurons, step.logits());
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
