//! Each parameter's gradient: a product of chain-rule factors for each sample, added up.

use alloc::{collections::BTreeMap, format, vec::Vec};

use super::{LayerStep, Page, at, looked_up, sections};
use crate::explain::parts::{layer_of, parameters_of};
use crate::float::Float;
use crate::network::{Gradients, LayerGradients, Part};
use crate::pass::trace::Trace;

pub(super) fn write<T: Float>(page: &mut Page, trace: &Trace<T>) {
    let Some(gradients) = &trace.gradients else { return };
    let samples = trace.given.ncols();
    let over = if samples > 1 { format!(", summed over {samples} samples") } else { "".into() };
    let (network, parts) = (&trace.network, &trace.network.wiring().parts);
    let learning = (0..parts.len()).filter(|&part| {
        matches!(parts[part].part, Part::Layer { .. } | Part::Norm { .. } | Part::Embedding { .. })
    });
    if network.parameter_count() == 0 {
        return;
    }
    page.section(format!("gradients{over}"), |page| {
        sections(page, network, (learning, false), |page, part| {
            if let Part::Embedding { width, .. } = parts[part].part {
                return embedding(page, trace, gradients, part, width);
            }
            let Some(step) = LayerStep::of(trace, part) else { return };
            let own = layer_of(network, part).and_then(|layer| gradients.layers().get(layer));
            page.each(step.neurons, "neurons", |page, i| {
                own.inspect(|own| weights(page, &step, own, i, samples));
                norm(page, &step, gradients, i, samples);
            });
        });
    });
}

fn weights<T: Float>(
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
}

fn norm<T: Float>(
    page: &mut Page,
    step: &LayerStep<'_, T>,
    gradients: &Gradients<T>,
    i: usize,
    samples: usize,
) {
    let Some(norm) = &step.values.norm else { return };
    let by_n = |sample| at(step.by_logits(), i, sample);
    let mut own = norm.parameters.numbers.clone().map(|number| gradient(gradients, number, (i, 0)));
    if let Some(gain) = own.next() {
        let (terms, _) =
            page.sum(samples, |sample| [by_n(sample), at(&norm.standardised, i, sample)]);
        page.equation(format!("dL/dgain[{i}] = dL/dn[{i}] * s[{i}] = {terms}"), gain);
    }
    if let Some(shift) = own.next() {
        let (terms, _) = page.sum(samples, |sample| [by_n(sample), 1.0]);
        page.equation(format!("dL/dshift[{i}] = dL/dn[{i}] * 1 = {terms}"), shift);
    }
}

/// A vector of the table gets the deltas of every place where it was looked up.
fn embedding<T: Float>(
    page: &mut Page,
    trace: &Trace<T>,
    gradients: &Gradients<T>,
    part: usize,
    width: usize,
) {
    let Some(deltas) = &trace.parts[part].deltas else { return page.line("dL/dE = 0") };
    let mut uses = BTreeMap::<_, Vec<_>>::new();
    for sample in 0..deltas.ncols() {
        for start in (0..deltas.nrows()).step_by(width) {
            uses.entry(looked_up(trace, part, start, sample).0).or_default().push((start, sample));
        }
    }
    let (uses, table) = (Vec::from_iter(uses), parameters_of(&trace.network, part).numbers.start);
    page.each(uses.len(), "indices", |page, used| {
        let (index, places) = &uses[used];
        page.each(width, "values", |page, i| {
            let (terms, _) = page.sum(places.len(), |k| [at(deltas, places[k].0 + i, places[k].1)]);
            let start = format!("dL/dE[{i},{index}] = dL/dv{part} where it was read = {terms}");
            page.equation(start, gradient(gradients, table, (i, *index)));
        });
    });
    page.line("any other index gets 0");
}

/// One value of tensor `number`, or NaN if the caller has put other gradients into the trace.
fn gradient<T: Float>(gradients: &Gradients<T>, number: usize, at: (usize, usize)) -> f64 {
    let tensor = gradients.tensors().nth(number);
    tensor.and_then(|tensor| tensor.matrix().get(at).copied()).map_or(f64::NAN, T::as_double)
}
