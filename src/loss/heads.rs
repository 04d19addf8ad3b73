//! A loss for each head of a network.

use alloc::{boxed::Box, format, string::String, vec, vec::Vec};
use core::{fmt, ops::Range};

use nalgebra::ComplexField;

use super::{Loss, Reads, Reduction};
use crate::activation::{AnyActivation, Sigmoid, Softmax};
use crate::error::{Allowed, Conflict, Error, Result};
use crate::float::Float;
use crate::network::{Network, Span};

/// The weighted sum of a loss for each [head](crate::NetworkBuilder::head). A head that is given
/// none is not trained, and takes no targets.
///
/// A sample's targets are those of the heads side by side, in the network's order. A head with a
/// softmax loss takes either the number of its class or a probability for each class, and all such
/// heads take the same form. A [missing](crate::WithMissing) class leaves the sample out for that
/// head alone. [`scale_targets`](crate::Trainer::scale_targets) scales the heads whose losses allow it.
///
/// ```
/// use perceptra::prelude::*;
///
/// let mut network = Network::<f32>::builder(1)
///     .layer(8, Tanh)
///     .head("side", |head| head.layer(2, Softmax))
///     .head("height", |head| head.layer(1, Identity))
///     .build(&mut StdRng::seed_from_u64(7))?;
/// let loss = HeadLosses::new(&network).head("side", CrossEntropy, 1.0).head("height", MeanSquaredError, 0.5);
/// let targets = [[0.0, 300.0], [1.0, 500.0]];
/// let data = Dataset::from_rows(&[[-1.0], [1.0]], &targets)?;
/// Trainer::new(loss, Adam::new(0.05)).scale_targets().epochs(200).fit(&mut network, &data)?;
/// let outputs = network.forward(&[1.0])?;
/// assert!(outputs[1] > 0.99 && (outputs[2] - 500.0).abs() < 1.0);
/// # Ok::<(), Error>(())
/// ```
#[must_use]
pub struct HeadLosses<'a> {
    /// The network's heads, each with its last activation.
    known: Vec<(Span, Option<AnyActivation>)>,
    /// In the network's order.
    terms: Vec<HeadLoss<'a>>,
    unknown: Option<String>,
    name: String,
}

#[allow(missing_docs, reason = "it is not exported")]
pub struct HeadLoss<'a> {
    /// The head's place among the network's.
    pub index: usize,
    pub span: Span,
    pub loss: Box<dyn Loss + 'a>,
    pub weight: f64,
}

impl HeadLoss<'_> {
    /// The targets that it takes, by whether classes are given as numbers.
    pub(crate) fn target_width(&self, has_numbers: bool) -> usize {
        match self.loss.reads() {
            Reads::SoftmaxLogits if has_numbers => 1,
            _ => self.loss.target_width(self.span.rows.len()),
        }
    }
}

impl<'a> HeadLosses<'a> {
    /// No losses yet, for networks with the heads of `network`.
    pub fn new<T: Float>(network: &Network<T>) -> Self {
        let activations =
            network.architecture().heads.iter().map(|ending| ending.activation.clone());
        let known = network.wiring().heads.iter().cloned().zip(activations).collect();
        Self { known, terms: Vec::new(), unknown: None, name: String::new() }
    }

    /// Adds `weight` times `loss` on the head of this `name`. Whatever uses the sum refuses an
    /// unknown or repeated name, and a weight below 0.
    pub fn head(mut self, name: &str, loss: impl Loss + 'a, weight: f64) -> Self {
        let Some(index) = self.known.iter().position(|(span, _)| span.name == name) else {
            return Self { unknown: Some(name.into()), ..self };
        };
        let term =
            HeadLoss { index, span: self.known[index].0.clone(), loss: Box::new(loss), weight };
        self.terms.insert(self.terms.partition_point(|term| term.index < index), term);
        let names: Vec<_> = self
            .terms
            .iter()
            .map(|term| format!("{} {}({})", term.weight, term.loss.name(), term.span.name))
            .collect();
        Self { name: names.join(" + "), ..self }
    }

    /// The loss as a function of the network's outputs, for callers and wrappers. A trainer
    /// reads logits from the network, and has no need to recover them.
    fn score(&self, outputs: &[f64], targets: &[f64], gradient: &mut [f64]) -> Option<f64> {
        let width = self.known.last()?.0.rows.end;
        (self.check().is_ok() && outputs.len() == width && gradient.len() == width).then_some(())?;
        let mut total = 0.0;
        for (HeadLoss { index, span, loss, weight }, rows) in
            target_rows(&self.terms, targets.len())?
        {
            let activation =
                self.known[*index].1.as_ref().filter(|_| loss.reads() != Reads::Outputs);
            let [is_softmax, is_sigmoid] =
                [Softmax.into(), Sigmoid.into()].map(|other| activation == Some(&other));
            let logit_and_slope = |&p: &f64| match (is_softmax, is_sigmoid) {
                (true, _) => (ComplexField::ln(p), 1.0 / p),
                (_, true) => (ComplexField::ln(p / (1.0 - p)), 1.0 / (p * (1.0 - p))),
                _ => (p, 1.0),
            };
            let (read, slopes): (Vec<_>, Vec<_>) =
                outputs[span.rows.clone()].iter().map(logit_and_slope).unzip();
            let targets: Vec<_> = match loss.target_width(read.len()) {
                width if width == rows.len() => targets[rows].into(),
                classes => (0..classes)
                    .map(|class| f64::from(class as f64 == targets[rows.start]))
                    .collect(),
            };
            let gradient = &mut gradient[span.rows.clone()];
            loss.gradient(&read, &targets, gradient);
            gradient
                .iter_mut()
                .zip(slopes)
                .for_each(|(by_output, slope)| *by_output *= weight * slope);
            total += weight * loss.value(&read, &targets);
        }
        Some(total)
    }
}

/// Each head with its rows among a sample's `width` targets, unless no form of them has that width.
pub(crate) fn target_rows<'h, 'a>(
    heads: &'h [HeadLoss<'a>],
    width: usize,
) -> Option<impl Iterator<Item = (&'h HeadLoss<'a>, Range<usize>)>> {
    let has_numbers = [false, true]
        .into_iter()
        .find(|&form| heads.iter().map(|head| head.target_width(form)).sum::<usize>() == width)?;
    Some(heads.iter().scan(0, move |end, head| {
        let start = core::mem::replace(end, *end + head.target_width(has_numbers));
        Some((head, start..*end))
    }))
}

impl Loss for HeadLosses<'_> {
    fn value(&self, outputs: &[f64], targets: &[f64]) -> f64 {
        self.score(outputs, targets, &mut vec![0.0; outputs.len()]).unwrap_or(f64::NAN)
    }

    fn gradient(&self, outputs: &[f64], targets: &[f64], gradient: &mut [f64]) {
        if self.score(outputs, targets, gradient).is_none() {
            gradient.fill(f64::NAN);
        }
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn reduction(&self) -> Reduction {
        self.terms.first().map_or(Reduction::Mean, |term| term.loss.reduction())
    }

    fn target_width(&self, _outputs: usize) -> usize {
        self.terms.iter().map(|term| term.target_width(false)).sum()
    }

    fn allows_target_scaling(&self) -> bool {
        self.terms.iter().all(|term| term.loss.allows_target_scaling())
    }

    fn check(&self) -> Result<()> {
        if let Some(name) = &self.unknown {
            return Err(Error::UnknownName { what: "head", name: name.clone() });
        }
        if let Some(pair) = self.terms.windows(2).find(|pair| pair[0].index == pair[1].index) {
            return Err(Error::RepeatedName { what: "head", name: pair[0].span.name.clone() });
        }
        let differs = |term: &HeadLoss<'_>| term.loss.reduction() != self.reduction();
        if self.terms.is_empty() || self.terms.iter().any(differs) {
            return Err(Conflict::HeadLosses.into());
        }
        self.terms.iter().try_for_each(|term| {
            Allowed::NonNegative.check("a head's weight", term.weight)?;
            term.loss.check()
        })
    }

    fn heads(&self) -> &[HeadLoss<'_>] {
        &self.terms
    }
}

impl fmt::Debug for HeadLosses<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HeadLosses({})", self.name)
    }
}
