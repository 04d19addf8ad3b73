//! K-fold cross-validation.

use alloc::vec::Vec;

use super::prepare::is_classification;
use super::run::Stream;
use super::score::{Scorer, Task, check_examples};
use super::{Report, Trainer};
use crate::derivative::{Examples, TrainingData};
use crate::error::Result;
use crate::float::Float;
use crate::network::Network;
use crate::pass::{EVALUATION_PART, Objective};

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
    pub loss: f64,
}

impl<T: Float> Trainer<'_, T> {
    /// Trains a copy of `network` for each of `folds` [folds](crate::Dataset::folds), on all the others.
    ///
    /// The held-out fold plays no part in training: scalings and any validation split come from
    /// the other folds alone. Folds are stratified for classification.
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
        self.check_loss()?;
        let objective = Objective::new(&*self.loss, network)?;
        let examples = data.examples();
        let data = examples.data;
        check_examples(&objective, network, examples)?;
        let folds = data.folds_by(
            folds,
            Stream::Split.key(self.settings.seed, 1),
            is_classification(&objective, data),
        )?;
        folds
            .map(|(rest, fold)| {
                let mut network = network.clone();
                let report = self.fit(&mut network, &Examples { data: &rest, ..examples })?;
                let task = Task::new(
                    Objective::new(&*self.loss, &network)?,
                    Examples { data: &fold, ..examples },
                )?;
                let loss = Scorer::new().loss(&network, &task, EVALUATION_PART)?;
                Ok(Fold { network, report, held_out: fold.indices().collect(), loss })
            })
            .collect()
    }
}
