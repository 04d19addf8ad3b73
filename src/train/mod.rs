//! Training: settings, the loop over epochs, and its report.

mod average;
mod bad_scaling;
mod checkpoint;
mod class_weights;
mod cross_validation;
mod descent;
mod epochs;
mod fit;
mod free_parameters;
mod frozen;
mod full_batch;
mod history;
mod matrices;
mod method;
mod mini_batch;
mod parallel;
mod pausing;
#[cfg(feature = "progress")]
mod progress;
mod refusals;
mod report;
mod run_state;
mod scalings;
mod scorer;
mod settings;
mod single_steps;
mod task;
mod trainer;

pub use checkpoint::Checkpoint;
pub use cross_validation::Fold;
pub use frozen::Selection;
pub use method::Method;
pub use report::{Epoch, Report, Stop};
pub use trainer::Trainer;
#[cfg(feature = "files")]
pub(crate) use {
    average::Average,
    checkpoint::TrainerSetup,
    run_state::{Batching, Best, MeanWeight, OpenEpoch, Run},
};
