//! A loss matched against a network and its data, and the weights of a batch.

use alloc::{sync::Arc, vec, vec::Vec};

use crate::activation::{AnyActivation, Function};
use crate::data::{Batch, Dataset, TargetView, check_adds_up};
use crate::error::{Conflict, Error, Result};
use crate::float::Float;
use crate::kernel::view::View;
use crate::loss::{Formula, HeadLoss, Loss, Reads, Reduction, target_rows};
use crate::network::{End, Ending, Network};
use crate::op::{Program, Purpose};

/// A loss that is known to fit a network, or one of its heads.
#[derive(Clone, Copy)]
pub(crate) struct Objective<'a> {
    pub loss: &'a dyn Loss,
    pub formula: Option<Formula>,
    pub reads: Reads,
    pub reduction: Reduction,
    pub target_width: usize,
    /// Whether the loss reads the last layer's sums, in place of its activations.
    pub reads_logits: bool,
    /// A weight for each class, or none.
    pub class_weights: &'a [f64],
    /// The losses that this one is the sum of, if the heads have their own.
    pub heads: &'a [HeadLoss<'a>],
}

impl<'a> Objective<'a> {
    #[inline]
    pub fn new<T: Float>(loss: &'a dyn Loss, network: &Network<T>) -> Result<Self> {
        loss.check()?;
        let (architecture, scaling) = (network.architecture(), network.output_scaling());
        let objective = Self::unchecked(loss, &architecture.ending, network.outputs());
        if objective.heads.is_empty() {
            objective.check_fit(&architecture.ending, network.outputs(), scaling.is_some())?;
        }
        for head in objective.heads {
            if network.wiring().heads.get(head.index) != Some(&head.span) {
                return Err(Error::DifferentArchitecture { what: "heads" });
            }
            let is_scaled = scaling
                .is_some_and(|scaling| head.span.rows.clone().any(|row| !scaling.keeps(row)));
            Self::of_head(head, network).check_fit(
                &architecture.heads[head.index],
                head.span.rows.len(),
                is_scaled,
            )?;
        }
        Ok(objective)
    }

    /// For one of the [`heads`](Self::heads).
    pub fn of_head<T: Float>(head: &'a HeadLoss<'a>, network: &Network<T>) -> Self {
        Self::unchecked(
            &*head.loss,
            &network.architecture().heads[head.index],
            head.span.rows.len(),
        )
    }

    #[inline]
    fn unchecked(loss: &'a dyn Loss, ending: &Ending, outputs: usize) -> Self {
        // A built-in tells all in one call, which counts in the step of a tiny network.
        let formula = loss.formula();
        let (reads, reduction, target_width, heads) = match formula.map(Formula::traits) {
            Some(traits) => {
                (traits.reads, traits.reduction, outputs / traits.outputs_per_target, &[][..])
            }
            None => (loss.reads(), loss.reduction(), loss.target_width(outputs), loss.heads()),
        };
        let reads_logits = ending.logits != ending.value && reads != Reads::Outputs;
        Self {
            loss,
            formula,
            reads,
            reduction,
            target_width,
            reads_logits,
            class_weights: &[],
            heads,
        }
    }

    #[inline]
    fn check_fit(&self, ending: &Ending, outputs: usize, is_scaled: bool) -> Result<()> {
        let (loss, reads, activation) = (self.loss, self.reads, ending.activation.as_ref());
        let function = activation.and_then(AnyActivation::function);
        let suitable = match reads {
            Reads::Outputs => None,
            _ if function == Some(Function::Identity) => None,
            _ if activation.is_none() => Some("Identity on each, or heads with `HeadLosses`"),
            Reads::SoftmaxLogits => (!activation.is_some_and(AnyActivation::is_softmax))
                .then_some("Softmax, LogSoftmax or Identity"),
            Reads::SigmoidLogits => {
                (function != Some(Function::Sigmoid)).then_some("Sigmoid or Identity")
            }
            Reads::Logarithms => Some("Identity, since it reads logarithms"),
        };
        let name = || loss.name().into();
        let conflict = match suitable {
            Some(suitable) => {
                let activation =
                    activation.map_or("joined or sliced activations", AnyActivation::name).into();
                Conflict::LastActivation { loss: name(), activation, suitable }
            }
            _ if reads == Reads::SoftmaxLogits && outputs == 1 => {
                Conflict::OneClass { loss: name() }
            }
            _ if self.formula.is_some_and(|formula| {
                !outputs.is_multiple_of(formula.traits().outputs_per_target)
            }) =>
            {
                Conflict::OddOutputs { loss: name(), outputs }
            }
            _ if is_scaled && (!loss.allows_target_scaling() || self.target_width > outputs) => {
                Conflict::ScaledTargets { loss: name() }
            }
            _ => return Ok(()),
        };
        Err(conflict.into())
    }

    /// The operations up to the values that the loss reads.
    #[inline]
    pub fn program<'n, T: Float>(
        &self,
        network: &'n Network<T>,
        purpose: Purpose,
        is_sparse: bool,
    ) -> &'n Arc<Program> {
        let end = match self.heads {
            [] if self.reads_logits => End::Logits,
            [] => End::Unscaled,
            _ => End::Heads,
        };
        network.architecture().program(end, purpose, is_sparse)
    }

    /// The values in a sample's targets, as `data` has them or once its labels are spelt out.
    #[inline]
    pub fn given_width<T: Float>(&self, data: &Dataset<'_, T>) -> usize {
        if let TargetView::Values(view) = data.targets() { view.rows() } else { self.target_width }
    }

    /// For a sum of squared errors, what each output's square is multiplied by.
    pub fn square_factors<T: Float>(&self, network: &Network<T>) -> Option<Vec<f64>> {
        let factors = |formula, outputs: usize, weight: f64| match formula {
            Some(Formula::MeanSquaredError(_)) => Some(vec![weight / outputs as f64; outputs]),
            Some(Formula::SumSquaredResiduals(_)) => Some(vec![weight; outputs]),
            _ => None,
        };
        if self.heads.is_empty() {
            return factors(self.formula, network.outputs(), 1.0);
        }
        let heads = self
            .heads
            .iter()
            .map(|head| factors(head.loss.formula(), head.span.rows.len(), head.weight));
        Some(heads.collect::<Option<Vec<_>>>()?.concat())
            .filter(|factors| factors.len() == network.outputs())
    }

    /// The number of labels that the targets can stand for.
    #[inline]
    pub fn classes(&self) -> usize {
        self.target_width.max(2)
    }

    /// Checks that `data` fits the network, and that its targets mean something to the loss.
    pub fn check<T: Float>(&self, network: &Network<T>, data: &Dataset<'_, T>) -> Result<()> {
        check_inputs(network, data)?;
        match data.targets() {
            TargetView::Values(view) if !self.heads.is_empty() => {
                self.check_heads(network, view, data)
            }
            TargetView::Labels(_) if self.heads.len() > 1 => {
                Err(self.target_width_error(network, 1))
            }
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
                Err(self.target_width_error(network, view.rows()))
            }
            TargetView::Values(_)
                if data.has_missing() && !self.accepts_missing(network.outputs()) =>
            {
                Err(Conflict::MissingTargets { loss: self.loss.name().into() }.into())
            }
            TargetView::Values(view) => self.check_range(view, data),
        }
    }

    pub fn target_width_error<T: Float>(&self, network: &Network<T>, found: usize) -> Error {
        if !self.heads.is_empty() {
            let numbered = self.heads.iter().map(|head| head.target_width(true)).sum();
            return Error::HeadTargets { expected: [numbered, self.target_width], found };
        }
        Error::TargetWidth {
            layer: network.layers().len().saturating_sub(1),
            expected: self.target_width,
            found,
        }
    }

    fn check_heads<T: Float>(
        &self,
        network: &Network<T>,
        targets: View<'_, T>,
        data: &Dataset<'_, T>,
    ) -> Result<()> {
        let heads = target_rows(self.heads, targets.rows())
            .ok_or_else(|| self.target_width_error(network, targets.rows()))?;
        for (head, rows) in heads {
            let objective = Self::of_head(head, network);
            if rows.len() == objective.target_width {
                objective.check_range(targets.row_range(rows), data)?;
                continue;
            }
            for sample in data.indices() {
                let (value, classes) =
                    (targets.get(rows.start, sample).as_double(), objective.target_width);
                if !value.is_nan() && (value as usize) as f64 != value {
                    return Err(Error::InvalidData {
                        what: "class",
                        sample,
                        expected: "a whole number from 0 up",
                        value,
                    });
                }
                if value as usize >= classes {
                    return Err(Error::LabelOutOfRange { sample, label: value as usize, classes });
                }
            }
        }
        Ok(())
    }

    pub fn accepts_missing(&self, outputs: usize) -> bool {
        match self.formula {
            Some(formula) => formula.traits().reads != Reads::SoftmaxLogits,
            None => self.reads == Reads::Outputs && self.target_width == outputs,
        }
    }

    fn check_range<T: Float>(&self, targets: View<'_, T>, data: &Dataset<'_, T>) -> Result<()> {
        let Some((highest, expected)) = self.formula.and_then(|formula| formula.traits().targets)
        else {
            return Ok(());
        };
        let (highest, is_distribution) = (T::of(highest), self.reads == Reads::SoftmaxLogits);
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

    /// The total weight of a batch. A sample counts by the share of its targets that are known or, where
    /// heads have their own losses, in full: what one head lacks must not change the others' losses.
    pub fn total_weight<T: Float>(&self, batch: Batch<'_, T>) -> f64 {
        let data = batch.data;
        if self.is_unweighted(data) && !data.has_missing() {
            return batch.len as f64;
        }
        let share = |known: f64| if self.heads.len() > 1 && known > 0.0 { 1.0 } else { known };
        batch
            .samples()
            .map(|sample| self.weight(data, sample) * share(data.known_share(sample)))
            .sum()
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

/// Checks that `network` takes the inputs of `data`.
#[inline]
pub(crate) fn check_inputs<T: Float>(network: &Network<T>, data: &Dataset<'_, T>) -> Result<()> {
    network.check_input_width(data.inputs().rows())?;
    if !network.architecture().indices.is_empty() {
        data.indices().try_for_each(|sample| {
            network.check_indices(sample, |input| data.inputs().get(input, sample))
        })?;
    }
    Ok(())
}
