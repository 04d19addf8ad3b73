//! The loss's derivative by a value: a share from each part or loss that reads it, added up.

use alloc::{format, string::String, vec, vec::Vec};

use super::{LayerStep, Page, at};
use crate::activation::Softmax;
use crate::explain::parts::scaling_of;
use crate::float::Float;
use crate::loss::{BinaryCrossEntropy, CrossEntropy, Formula, Loss};
use crate::network::Part;
use crate::pass::trace::{LossTerm, LossTrace, Trace};

/// A derivative's arithmetic, if it can be written out, and its value.
pub(super) type Derivative = (Option<String>, f64);

#[derive(Clone)]
pub(super) enum Reader<'a, T> {
    /// A part, and the place of the value among its inputs.
    Part(usize, usize),
    Loss(&'a LossTerm<T>),
}

/// For each part, the readers that send a derivative back to it.
pub(super) struct Readers<'a, T: Float> {
    trace: &'a Trace<T>,
    divisor: f64,
    sample: usize,
    pub of_value: Vec<Vec<Reader<'a, T>>>,
    /// The losses that step over its activation.
    pub of_logits: Vec<Vec<Reader<'a, T>>>,
}

impl<'a, T: Float> Readers<'a, T> {
    pub fn new(trace: &'a Trace<T>, score: &'a LossTrace<T>, sample: usize) -> Self {
        let mut of_value = vec![Vec::new(); trace.parts.len()];
        let mut of_logits = of_value.clone();
        for term in &score.terms {
            let readers = if term.reads_logits { &mut of_logits } else { &mut of_value };
            readers[trace.parts[term.part].source].push(Reader::Loss(term));
        }
        for (part, wired) in trace.network.wiring().parts.iter().enumerate().rev() {
            of_value[part].reverse();
            let is_reached = !(of_value[part].is_empty() && of_logits[part].is_empty());
            if is_reached && !matches!(wired.part, Part::Embedding { .. }) {
                for (side, &input) in wired.inputs.iter().enumerate().rev() {
                    of_value[trace.parts[input].source].push(Reader::Part(part, side));
                }
            }
        }
        Self { trace, divisor: score.divisor, sample, of_value, of_logits }
    }

    /// Says where the shares of a part's derivative come from, unless it is in a chain.
    pub fn introduce(&self, page: &mut Page, part: usize) {
        let readers = &self.of_value[part];
        if readers.is_empty() || self.trace.network.wiring().is_chain() {
            return;
        }
        let names = page.names(readers.len(), |index| match readers[index] {
            Reader::Part(part, _) => format!("v{part}"),
            Reader::Loss(LossTerm { head: Some(name), .. }) => format!("the loss of {name:?}"),
            Reader::Loss(_) => "the loss".into(),
        });
        let sum = if readers.len() > 1 { ", whose shares add up" } else { "" };
        page.line(format!("v{part} goes to {names}{sum}"));
    }

    /// By value `i` of what these `readers` read.
    pub fn total(&self, page: &Page, readers: &[Reader<'a, T>], i: usize) -> Derivative {
        let mut shares = Vec::from_iter(readers.iter().filter_map(|reader| match *reader {
            Reader::Part(part, side) => self.through(page, part, side, i),
            Reader::Loss(term) => Some(self.by_loss(page, term, i)),
        }));
        if shares.len() <= 1 {
            return shares.pop().unwrap_or((None, 0.0));
        }
        let (values, total) = page.sum(shares.len(), |index| [shares[index].1]);
        if page.cuts(shares.len()) {
            return (Some(values), total);
        }
        let terms = Vec::from_iter(shares.iter().map(|share| as_operand(page, share)));
        (Some(terms.join(" + ")), total)
    }

    /// The textbook losses have a multiple of the residual as their gradient. Others give only a value.
    fn by_loss(&self, page: &Page, term: &LossTerm<T>, i: usize) -> Derivative {
        let outputs = self.trace.network.wiring().width(term.part) as f64;
        let (gradient, is_softmax) =
            (at(&term.gradient, i, self.sample), term.activation == Some(Softmax.into()));
        let (times, over) = match term.formula {
            Some(Formula::SumSquaredResiduals(_)) => ("2 * ", 1.0),
            Some(Formula::MeanSquaredError(_)) => ("2 * ", outputs),
            formula if formula == CrossEntropy.formula() && term.reads_logits && is_softmax => {
                ("", 1.0)
            }
            formula if formula == BinaryCrossEntropy.formula() && term.reads_logits => {
                ("", outputs)
            }
            _ => return (None, gradient),
        };
        let (target, divisor) = (at(&term.targets, i, self.sample), over * self.divisor);
        let [a, t] = [self.value(term.part, i), target].map(|value| page.operand(value));
        let divided =
            if divisor == 1.0 { String::new() } else { format!(" / {}", page.number(divisor)) };
        let weight = page.times(term.weight);
        ((!target.is_nan()).then(|| format!("{weight}{times}({a} - {t}){divided}")), gradient)
    }

    /// The share that `part` sends to value `j` of its input on one `side`, if it reads that.
    fn through(&self, page: &Page, part: usize, side: usize, j: usize) -> Option<Derivative> {
        let Self { trace, sample, .. } = *self;
        if let Some(step) = LayerStep::of(trace, part) {
            let delta = |i| at(step.values.deltas.as_ref(), i, sample);
            let Some(weights) = step.layer.map(|layer| layer.weights()) else {
                return Some((None, delta(j)));
            };
            let (terms, total) =
                page.sum(weights.nrows(), |i| [weights[(i, j)].as_double(), delta(i)]);
            return Some((Some(terms), total));
        }
        let wiring = trace.network.wiring();
        let (wired, delta) =
            (&wiring.parts[part], |i| at(trace.parts[part].deltas.as_ref(), i, sample));
        let times = |factor: f64| {
            let (term, product) = page.sum(1, |_| [factor, delta(j)]);
            (Some(term), product)
        };
        Some(match wired.part {
            Part::Add(factors) if factors[side] == 1.0 => (None, delta(j)),
            Part::Add(factors) => times(factors[side]),
            Part::Multiply => times(self.value(wired.inputs[1 - side], j)),
            Part::Slice(ref rows) => rows.contains(&j).then(|| (None, delta(j - rows.start)))?,
            Part::Join => {
                let before: usize = wired.inputs[..side].iter().map(|&it| wiring.width(it)).sum();
                (None, delta(before + j))
            }
            Part::Sum { factor: 1.0, width: 1 } => (None, delta(0)),
            Part::Sum { factor, .. } => {
                let (terms, total) = page.sum(wired.width, |i| [delta(i)]);
                (Some(format!("{}({terms})", page.times(factor))), factor * total)
            }
            Part::Scaling { is_inward } => {
                let (scaling, x) =
                    (scaling_of(&trace.network, part), T::of(self.value(wired.inputs[0], j)));
                let outer = if is_inward {
                    x
                } else {
                    x.mul_add(scaling.deviation()[j], scaling.mean()[j])
                };
                let deviation = scaling.deviation()[j].as_double();
                times(match is_inward {
                    _ if scaling.clips(j, outer) => 0.0,
                    true => 1.0 / deviation,
                    false => deviation,
                })
            }
            // The caller has taken this layer out of the trace.
            _ => (None, f64::NAN),
        })
    }

    fn value(&self, part: usize, i: usize) -> f64 {
        at(self.trace.values.get(part), i, self.sample)
    }
}

/// A derivative in a form that can stand beside an operator.
pub(super) fn as_operand(page: &Page, (arithmetic, value): &Derivative) -> String {
    arithmetic.as_ref().map_or_else(|| page.operand(*value), |text| format!("({text})"))
}
