//! A trace written out as arithmetic.
//!
//! Sums, activations, slopes, deltas and gradients are those that the passes computed. Only the
//! subtotals that the kernel never stores are added up here, from the passes' own factors.

mod backward;
mod forward;
mod gradients;
mod page;
mod readers;

use alloc::{format, string::String, vec::Vec};
use core::fmt;

use nalgebra::DMatrix;

use super::parts::{describe, layer_of};
use crate::activation::AnyActivation;
use crate::float::Float;
use crate::network::{Layer, Network, Part};
use crate::pass::trace::{LayerTrace, Trace};
use page::Page;

/// The pass as arithmetic, in the notation of [`explain`](crate::explain). `{:.9}` gives nine
/// significant digits, and `{:#}` leaves nothing out.
impl<T: Float> fmt::Display for Trace<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut page, samples) = (Page::new(f), self.given.ncols());
        if samples == 0 {
            page.line("no samples");
        }
        page.each(samples, "samples", |page, sample| {
            let which = if samples == 1 { "".into() } else { format!(", sample {sample}") };
            page.section(format!("forward{which}"), |page| forward::write(page, self, sample));
            if let Some(score) = &self.score {
                page.section(format!("backward{which}"), |page| {
                    backward::write(page, self, score, sample)
                });
            }
        });
        gradients::write(&mut page, self);
        f.write_str(page.text())
    }
}

/// Writes a section for each of these `parts`. A chain's sections are its layers, and give their
/// shapes only if `in_detail`.
fn sections<T: Float>(
    page: &mut Page,
    network: &Network<T>,
    (parts, in_detail): (impl Iterator<Item = usize>, bool),
    body: impl Fn(&mut Page, usize),
) {
    let (wiring, parts) = (network.wiring(), Vec::from_iter(parts));
    let is_chain = wiring.is_chain();
    let section = |page: &mut Page, index: usize| {
        let (part, mut title) = (parts[index], String::new());
        if !is_chain {
            let inputs = &wiring.parts[part].inputs;
            let inputs = page.names(inputs.len(), |side| format!("v{}", inputs[side]));
            title = format!("{inputs} -> v{part}, ");
        }
        title += &match layer_of(network, part) {
            Some(layer) if !in_detail => format!("layer {layer}"),
            _ => describe(network, part),
        };
        page.section(title, |page| body(page, part));
    };
    if is_chain {
        page.each(parts.len(), "layers", section)
    } else {
        page.each_part(parts.len(), section)
    }
}

/// The symbol of the inputs after any scaling.
fn input_symbol<T: Float>(network: &Network<T>) -> &'static str {
    if network.wiring().is_chain() { "x" } else { "v0" }
}

/// The column of its table that the embedding `part` took its value `i` from, and the row there.
fn looked_up<T: Float>(trace: &Trace<T>, part: usize, i: usize, sample: usize) -> (usize, usize) {
    let wiring = trace.network.wiring();
    let inputs = wiring.input_rows(wiring.parts[part].inputs[0]).expect("the wiring checked it");
    let width = wiring.width(part) / inputs.len();
    (at(&trace.given, inputs.start + i / width, sample) as usize, i % width)
}

/// A part that has neurons: a layer, or an activation or a norm of its own.
struct LayerStep<'a, T: Float> {
    network: &'a Network<T>,
    layer: Option<&'a Layer<T>>,
    activation: Option<&'a AnyActivation>,
    neurons: usize,
    inputs: Option<&'a DMatrix<T>>,
    values: &'a LayerTrace<T>,
}

impl<'a, T: Float> LayerStep<'a, T> {
    /// There is none for other parts, or if the caller has taken layers out of the trace.
    fn of(trace: &'a Trace<T>, part: usize) -> Option<Self> {
        let (network, wired) = (&trace.network, &trace.network.wiring().parts[part]);
        let (layer, values) = match layer_of(network, part) {
            Some(index) => (Some(&network.layers()[index]), trace.layers.get(index)?),
            None => (None, trace.parts[part].neurons.as_ref()?),
        };
        let activation = match &wired.part {
            Part::Activation(activation) => Some(activation),
            _ => layer.map(Layer::activation),
        };
        let inputs = trace.values.get(wired.inputs[0]);
        Some(Self { network, layer, activation, neurons: wired.width, inputs, values })
    }

    /// The gain of the norm's neuron `i`, and any shift.
    fn gain_and_shift(&self, i: usize) -> (f64, Option<f64>) {
        let tensors = self
            .values
            .norm
            .as_ref()
            .map_or(&[][..], |norm| self.network.tensors_of(&norm.parameters));
        let mut values = tensors.iter().map(|tensor| tensor.as_slice()[i].as_double());
        (values.next().unwrap_or(f64::NAN), values.next())
    }

    /// What the activation is given, and its symbol.
    fn logits(&self) -> (&'a DMatrix<T>, char) {
        self.values.normalised.as_ref().map_or((&self.values.sums, 'z'), |values| (values, 'n'))
    }

    /// The loss's derivative by what the activation is given.
    fn by_logits(&self) -> Option<&'a DMatrix<T>> {
        self.values.norm.as_ref().map_or(&self.values.deltas, |norm| &norm.deltas).as_ref()
    }
}

/// One value. A trace's fields are public, so one that was removed reads as NaN.
fn at<'a, T: Float>(matrix: impl Into<Option<&'a DMatrix<T>>>, row: usize, column: usize) -> f64 {
    matrix
        .into()
        .and_then(|matrix| matrix.get((row, column)))
        .map_or(f64::NAN, |value| value.as_double())
}
