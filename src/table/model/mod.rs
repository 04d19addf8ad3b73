//! From typed columns to a model, and its predictions.

mod answers;
mod calibration;
mod encoder;
mod encoding;
mod file;
mod folds;
mod giveaway;
mod importance;
mod inputs;
mod job;
mod learner;
mod matching;
mod member;
mod predict;
mod recipe;
mod report;
mod standard;
mod target;
mod training;
mod trend;
mod unit;

pub use answers::MAX_CLASSES;
pub use learner::Learner;
pub use predict::{Classifier, Model, Regressor};
pub use report::{Report, Score, Unfamiliar};
