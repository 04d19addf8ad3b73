//! The trainer and its setters.

use alloc::{boxed::Box, vec::Vec};
use core::{fmt, ops::ControlFlow};

use super::checkpoint::Keeper;
use super::frozen::{Freeze, Selection};
use super::method::{Engine, Method};
use super::parallel::Team;
use super::report::Epoch;
use super::run_state::Run;
use super::settings::{ClassWeights, Settings, Validation};
use crate::derivative::TrainingData;
use crate::error::{Conflict, Result};
use crate::float::Float;
use crate::loss::Loss;
use crate::network::Network;
use crate::optim::{Optimizer, Schedule};

/// The loss of a trainer that has been given data.
pub(super) fn required(loss: Option<&dyn Loss>) -> Result<&dyn Loss> {
    loss.ok_or_else(|| Conflict::NoLoss.into())
}

type Callback<'a, T> = Box<dyn FnMut(&Epoch, &Network<T>) -> ControlFlow<()> + Send + 'a>;

/// Trains networks with a loss and a [`Method`], such as an [`Optimizer`].
///
/// Setters chain and never fail: [`fit`](Self::fit) checks everything before it changes the
/// network. With the same seed, a run gives the same bits at any number of threads.
///
/// | setting | default | range |
/// |---|---|---|
/// | [`epochs`](Self::epochs) | 100 | at least 1 |
/// | [`batch_size`](Self::batch_size) | 32 | at least 1 |
/// | [`seed`](Self::seed) | 0 | any |
/// | [`shuffle`](Self::shuffle) | on | |
/// | [`schedule`](Self::schedule) | constant | |
/// | [`l1`](Self::l1), [`l2`](Self::l2) | 0 | at least 0 |
/// | [`clip_norm`](Self::clip_norm) | off | above 0 |
/// | [`average_weights`](Self::average_weights) | off | at least 0, below 1 |
/// | [`class_weights`](Self::class_weights), [`balance_classes`](Self::balance_classes) | off | at least 0 |
/// | [`scale_inputs`](Self::scale_inputs), [`scale_targets`](Self::scale_targets) | off | |
/// | [`validation`](Self::validation), [`validation_split`](Self::validation_split) | none | above 0, below 1 |
/// | [`early_stopping`](Self::early_stopping) | off | at least 1 |
/// | `time_budget` | none | any |
/// | [`freeze`](Self::freeze), [`train_only`](Self::train_only) | none | parameters of the network |
/// | [`data_parallel`](Self::data_parallel) | off | a number below the count of workers |
///
/// ```
/// use perceptra::prelude::*;
///
/// let inputs = dmatrix![0.0, 0.0; 0.0, 1.0; 1.0, 0.0; 1.0, 1.0];
/// let xor = Dataset::from_rows(&inputs, &[0, 1, 1, 0])?;
/// let mut network = Network::<f32>::builder(2).layer(8, Tanh).layer(1, Sigmoid).build(&mut StdRng::seed_from_u64(1))?;
/// let report = Trainer::new(BinaryCrossEntropy, Adam::new(0.05)).epochs(300).fit(&mut network, &xor)?;
/// assert!(report.loss().unwrap() < 0.01);
/// assert!(network.forward(&[1.0, 0.0])?[0] > 0.95);
/// # Ok::<(), Error>(())
/// ```
#[must_use]
pub struct Trainer<'a, T: Float = f32> {
    pub(super) loss: Option<Box<dyn Loss + 'a>>,
    pub(super) engine: Engine<'a, T>,
    pub(super) settings: Settings<'a, T>,
    pub(super) callbacks: Vec<Callback<'a, T>>,
    pub(super) keeper: Option<Keeper<'a, T>>,
    pub(super) team: Team<'a>,
    /// The run that the last call belonged to.
    pub(super) run: Option<Run<T>>,
}

impl<'a, T: Float> Trainer<'a, T> {
    /// A trainer with the default settings.
    pub fn new(loss: impl Loss + 'a, method: impl Method<'a>) -> Self {
        let heads: Vec<_> = loss.heads().iter().map(|head| head.index).collect();
        let mut trainer = Self::with(Some(Box::new(loss)), Engine::new(method));
        trainer.settings.frozen.extend((!heads.is_empty()).then_some(Freeze::BesideHeads(heads)));
        trainer
    }

    /// A trainer for [`apply`](Self::apply) alone. The calls that take data refuse it.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let mut network = Network::new([Layer::without_bias(dmatrix![1.0], Identity)?])?;
    /// let gradients = network.backward_from(&[2.0], &[3.0])?;
    /// Trainer::without_loss(Sgd::new(0.5)).apply(&mut network, &gradients)?;
    /// assert_eq!(network.parameters(), dvector![-2.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn without_loss(optimizer: impl Optimizer + 'a) -> Self {
        Self::with(None, Engine::new(optimizer))
    }

    fn with(loss: Option<Box<dyn Loss + 'a>>, engine: Engine<'a, T>) -> Self {
        Self {
            loss,
            engine,
            settings: Settings::default(),
            callbacks: Vec::new(),
            keeper: None,
            team: Team::default(),
            run: None,
        }
    }

    /// The most passes over the data.
    pub fn epochs(mut self, epochs: usize) -> Self {
        self.settings.epochs = Some(epochs);
        self
    }

    /// The samples in each step. Any size from that of the data up, such as `usize::MAX`, gives full batches.
    pub fn batch_size(mut self, samples: usize) -> Self {
        self.settings.batch_size = Some(samples);
        self
    }

    /// What the shuffles, the dropout and the validation split are drawn from.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// Whether each epoch takes the samples in a new random order.
    pub fn shuffle(mut self, shuffle: bool) -> Self {
        self.settings.shuffle = Some(shuffle);
        self
    }

    /// How the learning rate changes during the run.
    pub fn schedule(mut self, schedule: Schedule) -> Self {
        self.settings.schedule = schedule;
        self
    }

    /// Penalises `strength * Σ |w|`. Biases and normalisations are left alone, and reported
    /// losses leave the penalty out.
    pub fn l1(mut self, strength: f64) -> Self {
        self.settings.penalties[0] = strength;
        self
    }

    /// Penalises `strength / 2 * Σ w²`, which adds `strength * w` to each weight's gradient.
    /// Biases and normalisations are left alone, and reported losses leave the penalty out.
    pub fn l2(mut self, strength: f64) -> Self {
        self.settings.penalties[1] = strength;
        self
    }

    /// Shortens the loss's gradient, over all free parameters, to this Euclidean norm when it is longer.
    pub fn clip_norm(mut self, norm: f64) -> Self {
        self.settings.clip_norm = Some(norm);
        self
    }

    /// Multiplies each sample's weight by that of its class, in training and in validation.
    /// Targets given as probabilities count for their likeliest class.
    pub fn class_weights(mut self, weights: &[f64]) -> Self {
        self.settings.class_weights = ClassWeights::Given(weights.into());
        self
    }

    /// Sets [class weights](Self::class_weights) that give each class of the training data the same total weight.
    pub fn balance_classes(mut self) -> Self {
        self.settings.class_weights = ClassWeights::Balanced;
        self
    }

    /// Standardises each input by its mean and deviation over the training samples.
    ///
    /// The [`Scaling`](crate::Scaling) is stored in the network, which goes on taking your units.
    /// A network that already has one keeps it. For a stream, see [`fit_scalings`](Self::fit_scalings).
    pub fn scale_inputs(mut self) -> Self {
        self.settings.scale_inputs = true;
        self
    }

    /// Does for the targets what [`scale_inputs`](Self::scale_inputs) does for the inputs. The
    /// network returns your units, and losses are in standardised ones.
    ///
    /// It is refused for class labels, a last activation that cannot reach the standardised
    /// targets, and losses that do not [allow it](Loss::allows_target_scaling).
    pub fn scale_targets(mut self) -> Self {
        self.settings.scale_targets = true;
        self
    }

    /// Keeps an average of the parameters, in which each step's weight shrinks by the factor `decay`
    /// with each later step. It smooths out the noise of batches. `decay` is at least 0 and below 1,
    /// and 0.99 spans about a hundred steps. Until there are that many, all count alike.
    ///
    /// Validation, early stopping and callbacks see the average, and [`fit`](Self::fit) leaves the
    /// network with it. [`resume`](Self::resume) and checkpoints go on from the last step's own
    /// weights. In a loop that you drive, the network keeps those, and [`average`](Self::average)
    /// has the average. Every parameter is averaged in every step, also on sparse samples.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// // Each step moves the weight all the way to its target.
    /// let mut network = Network::new([Layer::without_bias(dmatrix![0.0], Identity)?])?;
    /// let mut trainer = Trainer::new(MeanSquaredError, Sgd::new(0.5)).average_weights(0.9);
    /// for target in [2.0, 6.0] {
    ///     trainer.step(&mut network, &Dataset::from_slice(&[1.0], 1, &[target])?)?;
    /// }
    /// assert_eq!(network.parameters(), dvector![6.0]);
    /// assert_eq!(trainer.average().unwrap().parameters(), dvector![4.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn average_weights(mut self, decay: f64) -> Self {
        self.settings.averaging = Some(decay);
        self
    }

    /// The network with the [averaged](Self::average_weights) parameters, once there has been a step.
    pub fn average(&self) -> Option<&Network<T>> {
        Some(&self.run.as_ref()?.average.as_ref()?.network)
    }

    /// Scores `data` after each epoch.
    pub fn validation(mut self, data: &'a impl TrainingData<T>) -> Self {
        self.settings.validation = Validation::Data(data.examples());
        self
    }

    /// Holds out this share of the data and scores it after each epoch. The
    /// [split](crate::Dataset::split) is shuffled, and stratified for classification.
    pub fn validation_split(mut self, share: f64) -> Self {
        self.settings.validation = Validation::Split(share);
        self
    }

    /// Stops after `patience` epochs in a row without a new best validation loss.
    ///
    /// Whatever ends the run, the network is left with the weights of its best epoch. If no
    /// validation is set, a tenth of the data is held out.
    pub fn early_stopping(mut self, patience: usize) -> Self {
        self.settings.patience = Some(patience);
        self
    }

    /// Stops after the first step that ends past this much time. It needs a clock, so it is absent
    /// without `std` and on `wasm32-unknown-unknown`.
    #[cfg(all(feature = "std", not(all(target_family = "wasm", target_os = "unknown"))))]
    pub fn time_budget(mut self, budget: core::time::Duration) -> Self {
        self.settings.time_budget = Some(budget);
        self
    }

    /// Calls `callback` after each epoch. It stops the run by returning `ControlFlow::Break(())`.
    /// Several callbacks run in the order given.
    pub fn on_epoch(
        mut self,
        callback: impl FnMut(&Epoch, &Network<T>) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.callbacks.push(Box::new(callback));
        self
    }

    /// Keeps these parameters as they are. A layer that is frozen whole costs no gradient work.
    pub fn freeze(mut self, selections: impl IntoIterator<Item = Selection>) -> Self {
        self.settings.frozen.push(Freeze::These(selections.into_iter().collect()));
        self
    }

    /// [Freezes](Self::freeze) all parameters but these. Nothing is ever thawed, so give them all
    /// in one call.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let mut line = Network::new([Layer::new(dmatrix![2.0], dvector![0.0], Identity)?])?;
    /// Trainer::new(MeanSquaredError, Sgd::new(0.5))
    ///     .train_only([Selection::Bias { layer: 0, output: 0 }])
    ///     .fit(&mut line, &Dataset::from_slice(&[1.0], 1, &[5.0])?)?;
    /// assert_eq!(line.parameters(), dvector![2.0, 3.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn train_only(mut self, selections: impl IntoIterator<Item = Selection>) -> Self {
        self.settings.frozen.push(Freeze::AllBut(selections.into_iter().collect()));
        self
    }
}

impl<T: Float> fmt::Debug for Trainer<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Trainer");
        fields
            .field("loss", &self.loss.as_deref().map(Loss::name))
            .field("method", &self.engine.name());
        fields.field("settings", &self.settings).finish_non_exhaustive()
    }
}
