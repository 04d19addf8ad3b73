//! From typed columns to a model, and its predictions.

mod answers;
mod blend;
mod calibration;
mod encoder;
mod encoding;
mod ensemble;
mod export;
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
mod quantity;
mod raw;
mod recipe;
mod report;
mod scores;
mod spread;
mod standard;
mod target;
mod training;
mod trend;
mod unit;
mod weights;

pub use answers::MAX_CLASSES;
pub use learner::Learner;
pub use predict::{Classifier, Model, Regressor};
pub use raw::{Content, NetworkInput};
pub use recipe::Effort;
pub use report::{Report, Unfamiliar};
pub use scores::Score;
