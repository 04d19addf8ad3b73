//! One sample's way from the loss back to the inputs, by the chain rule.

use alloc::{format, string::String, vec::Vec};

use nalgebra::ComplexField;

use super::readers::{Derivative, Readers, as_operand};
use super::{LayerStep, Page, at, input_symbol, sections};
use crate::activation::Kind;
use crate::explain::state::NeuronState;
use crate::float::Float;
use crate::pass::trace::{LossTrace, Trace};

pub(super) fn write<T: Float>(
    page: &mut Page,
    trace: &Trace<T>,
    score: &LossTrace<T>,
    sample: usize,
) {
    let network = &trace.network;
    let units = match network.output_scaling() {
        Some(_) if network.wiring().is_chain() => "  (in the units of a)",
        Some(_) => "  (in the units before the output scaling)",
        None => "",
    };
    page.each(score.terms.len(), "heads", |page, index| {
        let term = &score.terms[index];
        let of = term.head.as_ref().map(|name| format!(" of {name:?}")).unwrap_or_default();
        let targets = page.list(term.targets.nrows(), |row| at(&term.targets, row, sample));
        page.line(format!("t{of} = {targets}{units}"));
    });
    let over = if trace.given.ncols() > 1 { " of all samples" } else { "" };
    page.equation(format!("L = {}{over}", score.name), trace.loss.unwrap_or(f64::NAN));

    let readers = Readers::new(trace, score, sample);
    sections(page, network, ((1..trace.parts.len()).rev(), false), |page, index| {
        part(page, trace, &readers, index, sample)
    });
    page.section("input", |page| to_inputs(page, trace, &readers, sample));
}

fn part<T: Float>(
    page: &mut Page,
    trace: &Trace<T>,
    readers: &Readers<'_, T>,
    part: usize,
    sample: usize,
) {
    let (of_value, of_logits) = (&readers.of_value[part], &readers.of_logits[part]);
    let (source, width) = (trace.parts[part].source, trace.network.wiring().width(part));
    if source != part {
        return page
            .line(format!("v{part} is v{source}, so its readers count as those of v{source}"));
    }
    if of_value.is_empty() && of_logits.is_empty() {
        return page.line("no derivative passes through here");
    }
    readers.introduce(page, part);
    let incoming = |page: &Page, i| readers.total(page, of_value, i);
    let Some(step) = LayerStep::of(trace, part) else {
        return page.each(width, "values", |page, i| {
            let total = at(trace.parts[part].deltas.as_ref(), i, sample);
            derivative(page, format!("dL/dv{part}[{i}]"), (incoming(page, i).0, total));
        });
    };
    let (z, from_loss) = (step.logits().1, |page: &Page, i| readers.total(page, of_logits, i));
    // What a loss that reads the logits adds to a rule, in symbols and in numbers.
    let direct = |page: &Page, i| match of_logits.is_empty() {
        true => ("", String::new()),
        false => (" + the loss's share", format!(" + {}", as_operand(page, &from_loss(page, i)))),
    };
    match step.activation {
        None => derivatives(page, z, width, incoming),
        Some(activation) if of_value.is_empty() => {
            page.line(format!("the loss reads {z}, so its derivative includes the {activation}"));
            derivatives(page, z, width, from_loss);
        }
        Some(activation) => match activation.0 {
            Kind::Softmax { log } => through_softmax(page, &step, log, sample, incoming, direct),
            _ => through_activation(page, &step, activation.name(), sample, incoming, direct),
        },
    }
    through_norm(page, &step, sample);
}

fn derivative(page: &mut Page, name: String, (arithmetic, value): Derivative) {
    page.equation(arithmetic.map_or(name.clone(), |text| format!("{name} = {text}")), value);
}

fn derivatives(
    page: &mut Page,
    symbol: char,
    neurons: usize,
    of: impl Fn(&Page, usize) -> Derivative,
) {
    page.each(neurons, "neurons", |page, i| {
        derivative(page, format!("dL/d{symbol}[{i}]"), of(page, i))
    });
}

fn through_activation<T: Float>(
    page: &mut Page,
    step: &LayerStep<'_, T>,
    name: &str,
    sample: usize,
    incoming: impl Fn(&Page, usize) -> Derivative,
    direct: impl Fn(&Page, usize) -> (&'static str, String),
) {
    let z = step.logits().1;
    page.each(step.neurons, "neurons", |page, i| {
        let incoming = incoming(page, i);
        let [by_a, slope] = [incoming.1, at(step.values.slopes.as_ref(), i, sample)]
            .map(|value| page.operand(value));
        derivative(page, format!("dL/da[{i}]"), incoming);
        let is_off = NeuronState::of(step.values, (i, sample)) == NeuronState::Off;
        let (plus, share) = direct(page, i);
        page.remarked(
            format!(
                "dL/d{z}[{i}] = dL/da[{i}] * {name}'({z}[{i}]){plus} = {by_a} * {slope}{share}"
            ),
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
    direct: impl Fn(&Page, usize) -> (&'static str, String),
) {
    let (neurons, z) = (step.neurons, step.logits().1);
    let all: Vec<_> = (0..neurons).map(|i| incoming(page, i)).collect();
    derivatives(page, 'a', neurons, |_, i| all[i].clone());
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
        let (plus, share) = direct(page, i);
        let rule = if log {
            format!("dL/da[{i}] - exp(a[{i}]) * shared{plus} = {by_a} - {p} * {shared}{share}")
        } else {
            format!("a[{i}] * (dL/da[{i}] - shared){plus} = {p} * ({by_a} - {shared}){share}")
        };
        page.equation(format!("dL/d{z}[{i}] = {rule}"), at(step.by_logits(), i, sample));
    });
}

/// Each sum also moves the mean and the deviation, which gives the terms that are subtracted.
fn through_norm<T: Float>(page: &mut Page, step: &LayerStep<'_, T>, sample: usize) {
    let Some(values) = &step.values.norm else { return };
    let (neurons, s) = (step.neurons, |i| at(&values.standardised, i, sample));
    let factors = |i: usize| [at(step.by_logits(), i, sample), step.gain_and_shift(i).0];
    let by_s = |i| factors(i).iter().product::<f64>();
    page.each(neurons, "neurons", |page, i| {
        let [by_n, gain] = factors(i).map(|value| page.operand(value));
        page.equation(format!("dL/ds[{i}] = dL/dn[{i}] * gain[{i}] = {by_n} * {gain}"), by_s(i));
    });
    let mean = |page: &mut Page, name: &str, (terms, total): (String, f64)| {
        let mean = total / neurons as f64;
        page.equation(format!("{name} = ({terms}) / {neurons}"), mean);
        page.operand(mean)
    };
    let (mut less_p, mut p) = ("", String::new());
    if values.norm.is_centred {
        let sum = page.sum(neurons, |i| [by_s(i)]);
        (less_p, p) = (" - p", format!(" - {}", mean(page, "p = mean of dL/ds", sum)));
    }
    let sum = page.sum(neurons, |i| [by_s(i), s(i)]);
    let q = mean(page, "q = mean of dL/ds * s", sum);
    page.each(neurons, "neurons", |page, i| {
        let [by_s, s, deviation] =
            [by_s(i), s(i), values.deviation(sample)].map(|value| page.operand(value));
        let rule = format!("(dL/ds[{i}]{less_p} - s[{i}] * q) / deviation");
        page.equation(
            format!("dL/dz[{i}] = {rule} = ({by_s}{p} - {s} * {q}) / {deviation}"),
            at(step.values.deltas.as_ref(), i, sample),
        );
    });
}

fn to_inputs<T: Float>(page: &mut Page, trace: &Trace<T>, readers: &Readers<'_, T>, sample: usize) {
    readers.introduce(page, 0);
    let x = input_symbol(&trace.network);
    let by_inputs = trace.gradients.as_ref().map(|gradients| gradients.inputs());
    page.each(trace.network.inputs(), "inputs", |page, j| {
        let ((terms, by_x), by_input) =
            (readers.total(page, &readers.of_value[0], j), at(by_inputs, j, sample));
        let Some(scaling) = trace.network.input_scaling() else {
            return derivative(page, format!("dL/d{x}[{j}]"), (terms, by_input));
        };
        derivative(page, format!("dL/d{x}[{j}]"), (terms, by_x));
        if scaling.clips(j, trace.given[(j, sample)]) {
            page.remarked(format!("dL/dinput[{j}]"), by_input, "clipped");
        } else {
            let [by_x, deviation] =
                [by_x, scaling.deviation()[j].as_double()].map(|value| page.operand(value));
            page.equation(format!("dL/dinput[{j}] = {by_x} / {deviation}"), by_input);
        }
    });
}
