//! A loss matched against a network and its data, and the weights of a batch.

use alloc::sync::Arc;

use crate::activation::Function;
use crate::data::{Batch, Dataset, TargetView, check_adds_up};
use crate::error::{Conflict, Error, Result};
use crate::float::Float;
use crate::kernel::view::View;
use crate::loss::{Formula, Loss, Reads, Reduction};
use crate::network::{End, Network};
use crate::op::{Program, Purpose};

/// A loss that is known to fit a network.
#[derive(Clone, Copy)]
pub(crate) struct Objective<'a> {
    pub loss: &'a dyn Loss,
    pub formula: Option<Formula>,
    pub reduction: Reduction,
    pub target_width: usize,
    /// Whether the loss reads the last layer's sums, in place of its activations.
    pub reads_logits: bool,
    /// A weight for each class, or none.
    pub class_weights: &'a [f64],
}

impl<'a> Objective<'a> {
    #[inline]
    pub fn new<T: Float>(loss: &'a dyn Loss, network: &Network<T>) -> Result<Self> {
        let (formula, reads, outputs) = (loss.formula(), loss.reads(), network.outputs());
        loss.check()?;
        let activation = network.last_layer().activation();
        let (softmax, sigmoid) =
            (activation.is_softmax(), activation.function() == Some(Function::Sigmoid));
        let suitable = match reads {
            Reads::SoftmaxLogits => (!softmax).then_some("Softmax, LogSoftmax or Identity"),
            Reads::SigmoidLogits => (!sigmoid).then_some("Sigmoid or Identity"),
            Reads::Logarithms => Some("Identity, since it reads logarithms"),
            Reads::Outputs => None,
        };
        let (name, target_width) = (|| loss.name().into(), loss.target_width(outputs));
        let conflict = match suitable {
            Some(suitable) if activation.function() != Some(Function::Identity) => {
                Conflict::LastActivation {
                    loss: name(),
                    activation: activation.name().into(),
                    suitable,
                }
            }
            _ if reads == Reads::SoftmaxLogits && outputs == 1 => {
                Conflict::OneClass { loss: name() }
            }
            _ if formula
                .is_some_and(|formula| outputs % formula.traits().outputs_per_target != 0) =>
            {
                Conflict::OddOutputs { loss: name(), outputs }
            }
            _ if network.output_scaling().is_some()
                && (!loss.allows_target_scaling() || target_width > outputs) =>
            {
                Conflict::ScaledTargets { loss: name() }
            }
            _ => {
                return Ok(Self {
                    loss,
                    formula,
                    reduction: loss.reduction(),
                    target_width,
                    reads_logits: reads != Reads::Outputs && (softmax || sigmoid),
                    class_weights: &[],
                });
            }
        };
        Err(conflict.into())
    }

    /// The operations up to the values that the loss reads.
    #[inline]
    pub fn program<'n, T: Float>(
        &self,
        network: &'n Network<T>,
        purpose: Purpose,
    ) -> &'n Arc<Program> {
        network.program(if self.reads_logits { End::Logits } else { End::Unscaled }, purpose)
    }

    /// The number of labels that the targets can stand for.
    #[inline]
    pub fn classes(&self) -> usize {
        self.target_width.max(2)
    }

    /// Checks that `data` fits the network, and that its targets mean something to the loss.
    pub fn check<T: Float>(&self, network: &Network<T>, data: &Dataset<'_, T>) -> Result<()> {
        network.check_input_width(data.inputs().rows())?;
        match data.targets() {
            TargetView::Labels(_) if network.output_scaling().is_some() => {
                Err(Conflict::ScaledLabels.into())
            }
            TargetView::Labels(labels) => {
                match data.indices().find(|&sample| labels[sample] >= self.classes()) {
                    Some(sample) => Err(Error::LabelOutOfRange {
                        sample,
                        label: labels[sample],
                        classes: self.classes(),
                    }),
                    None => Ok(()),
                }
            }
            TargetView::Values(view) if view.rows() != self.target_width => {
                Err(Error::TargetWidth {
                    layer: network.layers().len() - 1,
                    expected: self.target_width,
                    found: view.rows(),
                })
            }
            TargetView::Values(_)
                if data.has_missing() && !self.accepts_missing(network.outputs()) =>
            {
                Err(Conflict::MissingTargets { loss: self.loss.name().into() }.into())
            }
            TargetView::Values(view) => self.check_range(view, data),
        }
    }

    fn accepts_missing(&self, outputs: usize) -> bool {
        match self.formula {
            Some(formula) => formula.traits().reads != Reads::SoftmaxLogits,
            None => self.loss.reads() == Reads::Outputs && self.target_width == outputs,
        }
    }

    fn check_range<T: Float>(&self, targets: View<'_, T>, data: &Dataset<'_, T>) -> Result<()> {
        let Some((highest, expected)) = self.formula.and_then(|formula| formula.traits().targets)
        else {
            return Ok(());
        };
        let (highest, is_distribution) =
            (T::of(highest), self.loss.reads() == Reads::SoftmaxLogits);
        let outside = |value: T| (value < T::ZERO) | (value > highest);
        for sample in data.indices() {
            // Without an early exit the common case vectorises.
            let suspect = targets
                .contiguous_column(sample)
                .is_none_or(|values| values.iter().fold(false, |any, &value| any | outside(value)));
            if suspect && let Some(value) = targets.column(sample).find(|&value| outside(value)) {
                return Err(Error::InvalidData {
                    what: "target",
                    sample,
                    expected,
                    value: value.as_double(),
                });
            }
            if is_distribution {
                check_adds_up("sum of the target probabilities", targets, sample)?;
            }
        }
        Ok(())
    }

    /// Whether every sample of `data` has the weight 1.
    pub fn is_unweighted<T: Float>(&self, data: &Dataset<'_, T>) -> bool {
        !data.has_weights() && self.class_weights.is_empty()
    }

    /// The weight of a stored sample, times that of its class.
    #[inline]
    pub fn weight<T: Float>(&self, data: &Dataset<'_, T>, sample: usize) -> f64 {
        data.weight(sample)
            * if self.class_weights.is_empty() {
                1.0
            } else {
                self.class_weights[data.class(sample)]
            }
    }

    /// The total weight of a batch. A sample counts by the share of its targets that are known.
    pub fn total_weight<T: Float>(&self, batch: Batch<'_, T>) -> f64 {
        let data = batch.data;
        if self.is_unweighted(data) && !data.has_missing() {
            return batch.len as f64;
        }
        batch.samples().map(|sample| self.weight(data, sample) * data.known_share(sample)).sum()
    }

    /// What a sum of weighted losses is divided by, given their total weight.
    pub fn divisor(&self, total_weight: f64) -> f64 {
        if self.reduction == Reduction::Mean { total_weight } else { 1.0 }
    }

    /// The divisor for all of `data`, which must have some weight.
    pub fn divisor_of<T: Float>(&self, data: &Dataset<'_, T>) -> Result<f64> {
        let total = self.total_weight(Batch::all(data));
        if total > 0.0 {
            Ok(self.divisor(total))
        } else {
            Err(Error::EmptyData { what: "known targets with a weight above 0" })
        }
    }
}
