//! One sample's way from the loss back to the inputs, by the chain rule.

use alloc::{format, string::String, vec::Vec};

use nalgebra::ComplexField;

use super::{LayerStep, Page, at};
use crate::activation::Kind;
use crate::explain::state::NeuronState;
use crate::float::Float;
use crate::loss::{BinaryCrossEntropy, CrossEntropy, Formula, Loss};
use crate::pass::trace::{LossTrace, Trace};

/// A derivative's arithmetic, if it can be written out, and its value.
type Derivative = (Option<String>, f64);

pub(super) fn write<T: Float>(
    page: &mut Page,
    trace: &Trace<T>,
    score: &LossTrace<T>,
    sample: usize,
) {
    let targets = page.list(score.targets.nrows(), |row| at(&score.targets, row, sample));
    let units = if trace.network.output_scaling().is_some() { "  (in the units of a)" } else { "" };
    page.line(format!("t = {targets}{units}"));
    let over = if trace.given.ncols() > 1 { " of all samples" } else { "" };
    page.equation(format!("L = {}{over}", score.name), trace.loss.unwrap_or(f64::NAN));

    let count = trace.network.layers().len();
    page.each(count, "layers", |page, from_last| {
        let index = count - 1 - from_last;
        let Some(step) = LayerStep::of(trace, index) else { return };
        let above = LayerStep::of(trace, index + 1);
        let incoming = |page: &Page, i| match &above {
            Some(above) => through_weights(page, above, i, sample),
            None => from_loss(page, score, &step, i, sample),
        };
        page.section(format!("layer {index}"), |page| {
            if from_last == 0 && score.reads_logits {
                past_activation(page, &step, incoming);
            } else if let Kind::Softmax { log } = step.layer.activation().0 {
                through_softmax(page, &step, log, sample, incoming);
            } else {
                through_activation(page, &step, sample, incoming);
            }
            through_norm(page, &step, sample);
        });
    });
    page.section("input", |page| to_inputs(page, trace, sample));
}

fn derivative(page: &mut Page, name: String, (arithmetic, value): Derivative) {
    page.equation(arithmetic.map_or(name.clone(), |text| format!("{name} = {text}")), value);
}

/// The textbook losses have a multiple of the residual as their gradient. Others give only a value.
fn from_loss<T: Float>(
    page: &Page,
    score: &LossTrace<T>,
    last: &LayerStep<'_, T>,
    i: usize,
    sample: usize,
) -> Derivative {
    let (outputs, name) = (last.layer.outputs() as f64, last.layer.activation().name());
    let (times, over) = match score.formula {
        Some(Formula::SumSquaredResiduals(_)) => ("2 * ", 1.0),
        Some(Formula::MeanSquaredError(_)) => ("2 * ", outputs),
        formula if formula == CrossEntropy.formula() && score.reads_logits && name == "softmax" => {
            ("", 1.0)
        }
        formula if formula == BinaryCrossEntropy.formula() && score.reads_logits => ("", outputs),
        _ => return (None, at(&score.gradient, i, sample)),
    };
    let (target, divisor) = (at(&score.targets, i, sample), over * score.divisor);
    let [a, t] = [at(&last.values.activations, i, sample), target].map(|value| page.operand(value));
    let divided =
        if divisor == 1.0 { String::new() } else { format!(" / {}", page.number(divisor)) };
    let arithmetic = (!target.is_nan()).then(|| format!("{times}({a} - {t}){divided}"));
    (arithmetic, at(&score.gradient, i, sample))
}

/// By input `j` of `step`: each weight from it, times the delta of the neuron that it feeds.
fn through_weights<T: Float>(
    page: &Page,
    step: &LayerStep<'_, T>,
    j: usize,
    sample: usize,
) -> Derivative {
    let (weights, deltas) = (step.layer.weights(), step.values.deltas.as_ref());
    let (terms, total) =
        page.sum(weights.nrows(), |i| [weights[(i, j)].as_double(), at(deltas, i, sample)]);
    (Some(terms), total)
}

fn past_activation<T: Float>(
    page: &mut Page,
    step: &LayerStep<'_, T>,
    incoming: impl Fn(&Page, usize) -> Derivative,
) {
    let (z, activation) = (step.logits().1, step.layer.activation());
    page.line(format!("the loss reads {z}, so its derivative includes the {activation}"));
    page.each(step.layer.outputs(), "neurons", |page, i| {
        let incoming = incoming(page, i);
        derivative(page, format!("dL/d{z}[{i}]"), incoming);
    });
}

fn through_activation<T: Float>(
    page: &mut Page,
    step: &LayerStep<'_, T>,
    sample: usize,
    incoming: impl Fn(&Page, usize) -> Derivative,
) {
    let (z, name) = (step.logits().1, step.layer.activation().name());
    page.each(step.layer.outputs(), "neurons", |page, i| {
        let incoming = incoming(page, i);
        let [by_a, slope] = [incoming.1, at(step.values.slopes.as_ref(), i, sample)]
            .map(|value| page.operand(value));
        derivative(page, format!("dL/da[{i}]"), incoming);
        let is_off = NeuronState::of(step.values, (i, sample)) == NeuronState::Off;
        page.remarked(
            format!("dL/d{z}[{i}] = dL/da[{i}] * {name}'({z}[{i}]) = {by_a} * {slope}"),
            at(step.by_logits(), i, sample),
            if is_off { "off" } else { "" },
        );
    });
}

/// Every output of a softmax depends on every sum, so all neurons share one term.
fn through_softmax<T: Float>(
    page: &mut Page,
    step: &LayerStep<'_, T>,
    log: bool,
    sample: usize,
    incoming: impl Fn(&Page, usize) -> Derivative,
) {
    let (neurons, z) = (step.layer.outputs(), step.logits().1);
    let all: Vec<_> = (0..neurons).map(|i| incoming(page, i)).collect();
    page.each(neurons, "neurons", |page, i| {
        derivative(page, format!("dL/da[{i}]"), all[i].clone())
    });
    let a = |i| at(&step.values.activations, i, sample);
    let (of, (terms, shared)) = if log {
        ("dL/da", page.sum(neurons, |i| [all[i].1]))
    } else {
        ("dL/da * a", page.sum(neurons, |i| [all[i].1, a(i)]))
    };
    page.equation(format!("shared = sum of {of} = {terms}"), shared);
    page.each(neurons, "neurons", |page, i| {
        let probability = if log { ComplexField::exp(a(i)) } else { a(i) };
        let [p, by_a, shared] = [probability, all[i].1, shared].map(|value| page.operand(value));
        let rule = if log {
            format!("dL/da[{i}] - exp(a[{i}]) * shared = {by_a} - {p} * {shared}")
        } else {
            format!("a[{i}] * (dL/da[{i}] - shared) = {p} * ({by_a} - {shared})")
        };
        page.equation(format!("dL/d{z}[{i}] = {rule}"), at(step.by_logits(), i, sample));
    });
}

/// Each sum also moves the mean and the deviation, which gives the two terms that are subtracted.
fn through_norm<T: Float>(page: &mut Page, step: &LayerStep<'_, T>, sample: usize) {
    let (Some(norm), Some(values)) = (step.layer.layer_norm(), &step.values.norm) else { return };
    let (neurons, s) = (step.layer.outputs(), |i| at(&values.standardised, i, sample));
    let factors = |i: usize| [at(step.by_logits(), i, sample), norm.gain[i].as_double()];
    let by_s = |i| factors(i).iter().product::<f64>();
    page.each(neurons, "neurons", |page, i| {
        let [by_n, gain] = factors(i).map(|value| page.operand(value));
        page.equation(format!("dL/ds[{i}] = dL/dn[{i}] * gain[{i}] = {by_n} * {gain}"), by_s(i));
    });
    let sums = [
        ("p = mean of dL/ds", page.sum(neurons, |i| [by_s(i)])),
        ("q = mean of dL/ds * s", page.sum(neurons, |i| [by_s(i), s(i)])),
    ];
    let [p, q] = sums.map(|(name, (terms, total))| {
        let mean = total / neurons as f64;
        page.equation(format!("{name} = ({terms}) / {neurons}"), mean);
        page.operand(mean)
    });
    page.each(neurons, "neurons", |page, i| {
        let [by_s, s, deviation] =
            [by_s(i), s(i), values.deviation(sample)].map(|value| page.operand(value));
        let rule = format!("(dL/ds[{i}] - p - s[{i}] * q) / deviation");
        page.equation(
            format!("dL/dz[{i}] = {rule} = ({by_s} - {p} - {s} * {q}) / {deviation}"),
            at(step.values.deltas.as_ref(), i, sample),
        );
    });
}

fn to_inputs<T: Float>(page: &mut Page, trace: &Trace<T>, sample: usize) {
    let Some(first) = LayerStep::of(trace, 0) else { return };
    let by_inputs = trace.gradients.as_ref().map(|gradients| gradients.inputs());
    page.each(trace.network.inputs(), "inputs", |page, j| {
        let ((terms, by_x), by_input) =
            (through_weights(page, &first, j, sample), at(by_inputs, j, sample));
        let Some(scaling) = trace.network.input_scaling() else {
            return derivative(page, format!("dL/dx[{j}]"), (terms, by_input));
        };
        derivative(page, format!("dL/dx[{j}]"), (terms, by_x));
        if scaling.clips(j, trace.given[(j, sample)]) {
            page.remarked(format!("dL/dinput[{j}]"), by_input, "clipped");
        } else {
            let [by_x, deviation] =
                [by_x, scaling.deviation()[j].as_double()].map(|value| page.operand(value));
            page.equation(format!("dL/dinput[{j}] = {by_x} / {deviation}"), by_input);
        }
    });
}
