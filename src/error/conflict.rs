//! The ways in which a loss, a setting, a network and its data can fail to go together.

use alloc::string::String;

/// The cause of an [`Error::Incompatible`](crate::Error::Incompatible). Each message has the remedy.
///
/// ```
/// use perceptra::{Conflict, prelude::*};
///
/// let network = Network::new([Layer::without_bias(dmatrix![1.0], Softplus)?])?;
/// let error = network.backward(&[1.0], &[20.0], &Poisson).unwrap_err();
/// assert!(matches!(error, Error::Incompatible(Conflict::LastActivation { .. })));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Conflict {
    /// The loss would take the last layer's outputs for something that they are not.
    #[error("{loss} cannot be used with {activation} on the last layer: use {suitable}")]
    LastActivation { loss: String, activation: String, suitable: &'static str },

    /// A softmax over one class is always 1.
    #[error("{loss} needs an output for each class: for one output, use BinaryCrossEntropy")]
    OneClass { loss: String },

    /// The Gaussian likelihood takes outputs in pairs.
    #[error("{loss} needs a mean and a variance for each target, but there are {outputs} outputs")]
    OddOutputs { loss: String, outputs: usize },

    /// The loss changes its meaning when targets are shifted and scaled.
    #[error("{loss} cannot be used with scaled targets")]
    ScaledTargets { loss: String },

    /// Taking off a mean would leave no zeros.
    #[error(
        "`scale_inputs` cannot be used with sparse samples: leave it out, and give values of about 1 in size"
    )]
    ScaledSparse,

    /// Class labels have no units to scale.
    #[error("class labels cannot be used with scaled targets")]
    ScaledLabels,

    /// The last activation cannot reach all the standardised targets.
    #[error(
        "scaled targets lie on both sides of 0, where {activation} on the last layer cannot reach them all: use Identity"
    )]
    BoundedOutputs { activation: String },

    /// The loss cannot leave out a target.
    #[error("{loss} cannot be used with missing targets")]
    MissingTargets { loss: String },

    /// A sum of the heads' losses has no terms, or both terms that are summed and terms that are averaged.
    #[error(
        "`HeadLosses` needs at least one head, and losses that are all averaged or all summed over the samples"
    )]
    HeadLosses,

    /// Class weights were set for a regression, or for several questions at once.
    #[error(
        "class weights need targets that are one class for each sample: otherwise weigh the samples"
    )]
    NoClasses,

    /// A trainer without a loss was given data.
    #[error(
        "a trainer without a loss cannot be used with data: give it a loss, or give `apply` the gradients"
    )]
    NoLoss,

    /// A setting would have no effect, or a wrong one, in this call or with this method.
    #[error("{call} cannot be used with {setting}: {remedy}")]
    Setting { call: &'static str, setting: Setting, remedy: &'static str },

    /// A full-batch method was given a batch, a shard or a gradient.
    #[error("{method} needs all the data at once: use `fit` and `resume`")]
    FullBatchOnly { method: &'static str },

    /// Levenberg-Marquardt was given a loss that is no sum of squares.
    #[error("Levenberg-Marquardt needs squared errors, not {loss}: use L-BFGS (`Lbfgs`)")]
    NotLeastSquares { loss: String },

    /// The objective must be the same function in every pass.
    #[error("{with} cannot be used with dropout")]
    Dropout { with: &'static str },

    /// Values that go sample by sample were given to a subset.
    #[error("{what} cannot be given to a subset: give them to the whole dataset first")]
    Subset { what: &'static str },

    /// A score of predicted values was given class labels.
    #[error("a score of predicted values cannot be used with class labels")]
    ScoredLabels,

    /// The RMSE of one sample is only its absolute error.
    #[error("one column is one sample, which has no RMSE: give its values as a slice")]
    OneSample,

    /// A curve has one input and one output.
    #[error("a fitted curve cannot show a network of {inputs} inputs and {outputs} outputs")]
    NotACurve { inputs: usize, outputs: usize },

    /// Only a chain of layers can be quantised.
    #[error("a network with {part} cannot be quantised: use a chain of layers, or stay with f32")]
    Quantisation { part: &'static str },

    /// A generated function cannot have this name.
    #[error("the name {name:?} must be an ASCII identifier, and no keyword")]
    SourceName { name: String },

    /// Generated source cannot refer to this path.
    #[error("the path {path:?} must be ASCII identifiers joined by `::`")]
    SourcePath { path: String },

    /// Generated source has no path for a user's own activation.
    #[error("the activation {name:?} of layer {layer} needs `to_rust_source_with` and its path")]
    SourceActivation { layer: usize, name: String },
}

/// A setting of a [`Trainer`](crate::Trainer), in a [`Conflict::Setting`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is named after its setter")]
pub enum Setting {
    #[error("the limit that `epochs` sets")]
    Epochs,
    #[error("a batch size")]
    BatchSize,
    #[error("a choice of shuffling")]
    Shuffle,
    #[error("this learning-rate schedule")]
    Schedule,
    #[error("an L1 penalty")]
    L1,
    #[error("gradient clipping")]
    ClipNorm,
    #[error("an average of the weights")]
    AverageWeights,
    #[error("class weights")]
    ClassWeights,
    #[error("balanced classes")]
    BalanceClasses,
    #[error("`scale_inputs` before the scaling is fitted")]
    ScaleInputs,
    #[error("`scale_targets` before the scaling is fitted")]
    ScaleTargets,
    #[error("validation data")]
    Validation,
    #[error("a validation split")]
    ValidationSplit,
    #[error("early stopping")]
    EarlyStopping,
    #[error("a time budget")]
    TimeBudget,
    #[error("`on_epoch` or a progress bar")]
    OnEpoch,
    #[error("`data_parallel`")]
    DataParallel,
}
