//! K-fold cross-validation.

use alloc::{borrow::Cow, vec::Vec};
use core::ops::Range;

use super::class_weights::strata;
use super::report::Report;
use super::run_state::Stream;
use super::scorer::Scorer;
use super::task::{Task, check_examples};
use super::trainer::{Trainer, required};
use crate::data::Moments;
use crate::derivative::{Examples, TrainingData};
use crate::error::Result;
use crate::float::{Float, compiled};
use crate::network::{Draft, Network, Scaling, Wiring};
use crate::pass::backpropagation::EVALUATION_PART;
use crate::pass::objective::Objective;

/// One round of [`Trainer::cross_validate`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fold<T: Float = f32> {
    /// The network trained on the other folds.
    pub network: Network<T>,
    /// How its training went.
    pub report: Report,
    /// The samples that it never saw, as [`Dataset::indices`](crate::Dataset::indices) gives them.
    pub held_out: Vec<usize>,
    /// Its [loss](Network::loss) on those samples, with that on any Jacobian targets.
    ///
    /// All folds are scored in the same units: where the trainer fits scalings, in those that it
    /// would fit to all the data. The losses in the report are in the fold's own.
    pub loss: f64,
}

impl<T: Float> Trainer<'_, T> {
    /// Trains a copy of `network` for each of `folds` [folds](crate::Dataset::folds), on all the others.
    ///
    /// The held-out fold plays no part in training: scalings and any validation split come from
    /// the other folds alone. Folds are stratified for classification. The trainer's own run is left as it was.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let x: Vec<f64> = (0..20).map(|i| f64::from(i) / 20.0).collect();
    /// let network = Network::new([Layer::without_bias(dmatrix![0.0], Identity)?])?;
    /// let mut trainer = Trainer::new(MeanSquaredError, Sgd::new(0.5));
    /// let folds = trainer.cross_validate(&network, &Dataset::from_slice(&x, 1, &x)?, 4)?;
    /// assert!(folds.iter().all(|fold| fold.held_out.len() == 5 && fold.loss < 1e-9));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Dataset::folds`](crate::Dataset::folds) and [`fit`](Self::fit).
    pub fn cross_validate(
        &mut self,
        network: &Network<T>,
        data: &impl TrainingData<T>,
        folds: usize,
    ) -> Result<Vec<Fold<T>>> {
        compiled!(|trainer: &mut Trainer<'_, T>,
                   network: &Network<T>,
                   examples: Examples<'_, T>,
                   folds: usize|
         -> Result<Vec<Fold<T>>> { trainer.fit_folds(network, examples, folds) })(
            self,
            network,
            data.examples(),
            folds,
        )
    }

    fn fit_folds(
        &mut self,
        network: &Network<T>,
        examples: Examples<'_, T>,
        folds: usize,
    ) -> Result<Vec<Fold<T>>> {
        self.team.check_alone("`cross_validate`", "call `fit` for each of your shard's `folds`")?;
        let objective = Objective::new(required(self.loss.as_deref())?, network)?;
        let data = examples.data;
        check_examples(&objective, network, examples)?;
        let folds = data.folds_by(
            folds,
            Stream::Split.key(self.settings.seed, 1),
            strata(&self.settings.class_weights, &objective, examples),
        )?;
        let mut whole = network.clone();
        self.settings
            .fit_scalings(&mut whole, objective.loss, || Ok(Cow::Owned(Moments::of(data))))?;
        let own_run = self.run.take();
        let folds = folds
            .map(|(rest, fold)| {
                let mut network = network.clone();
                let report = self.fit(&mut network, &Examples { data: &rest, ..examples })?;
                let scored = in_units_of(&whole, &network)?;
                let objective = Objective::new(required(self.loss.as_deref())?, &scored)?;
                let task = Task::new(objective, Examples { data: &fold, ..examples })?;
                let loss = Scorer::new().loss(&scored, &task, EVALUATION_PART);
                Ok(Fold { network, report, held_out: fold.indices().collect(), loss })
            })
            .collect();
        self.run = own_run;
        folds
    }
}

/// The same function as `network`, but one whose losses are in the units of `reference`. Scalings
/// that differ between the two were fitted, and so have no limits.
fn in_units_of<T: Float>(reference: &Network<T>, network: &Network<T>) -> Result<Network<T>> {
    let mut draft = Draft::new(Wiring::new(network.inputs()));
    let (mut input, mut input_scaling) = (0, network.input_scaling().cloned());
    // Of the inputs, only the deviations reach a loss: that on Jacobians.
    if let Some((own, new)) = differing(network.input_scaling(), reference.input_scaling()) {
        input_scaling = Some(Scaling::new(own.mean(), new.deviation())?);
        let back = conversion(input_scaling.as_ref().unwrap_or(new), own, 0..network.inputs())?;
        input = back.map_or(Ok(0), |back| draft.scaling(back, false, 0))?;
    }
    let (mut ends, mut start) = (draft.graft(network, input, |_| None)?, 0);
    for end in &mut ends {
        let rows = start..start + draft.wiring.width(*end);
        start = rows.end;
        if let Some((own, new)) = differing(network.output_scaling(), reference.output_scaling())
            && let Some(scaling) = conversion(own, new, rows)?
        {
            *end = draft.scaling(scaling, false, *end)?;
        }
    }
    let heads: Vec<_> = network.heads().map(|head| head.0).zip(ends).collect();
    if !heads.is_empty() {
        draft.wiring.join_heads(&heads)?;
    }
    let mut rescaled = draft.finish()?;
    rescaled.set_input_scaling(input_scaling)?;
    rescaled.set_output_scaling(reference.output_scaling().cloned())?;
    Ok(rescaled)
}

/// What takes some `rows` from the inner units of one scaling to those of another, unless they are the same.
fn conversion<T: Float>(
    from: &Scaling<T>,
    to: &Scaling<T>,
    rows: Range<usize>,
) -> Result<Option<Scaling<T>>> {
    let (shifts, ratios): (Vec<_>, Vec<_>) = rows
        .map(|row| {
            (
                (from.mean()[row] - to.mean()[row]) / to.deviation()[row],
                from.deviation()[row] / to.deviation()[row],
            )
        })
        .unzip();
    let is_same =
        shifts.iter().all(|&shift| shift == T::ZERO) && ratios.iter().all(|&ratio| ratio == T::ONE);
    (!is_same).then(|| Scaling::new(&shifts, &ratios)).transpose()
}

fn differing<V: PartialEq>(one: Option<V>, other: Option<V>) -> Option<(V, V)> {
    one.zip(other).filter(|(one, other)| one != other)
}
