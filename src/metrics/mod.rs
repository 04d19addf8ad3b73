//! Scores of predictions, defined as in scikit-learn.
//!
//! Each takes the predictions first and the truth second, and computes in `f64`.
//!
//! | predictions | scores |
//! |---|---|
//! | class labels, from [`labels`] or [`labels_from_logits`] | [`accuracy`], and [`ConfusionMatrix`] for precision, recall and F1 |
//! | probabilities | [`roc_auc`], [`log_loss`] |
//! | values | [`rmse`], [`mae`], [`r2`] |
//!
//! ```
//! use perceptra::prelude::*;
//!
//! let network = Network::new([Layer::without_bias(dmatrix![-1.0; 1.0], Softmax)?])?;
//! let probabilities = network.forward(&dmatrix![-2.0, 1.0, 3.0, 4.0])?;
//! let actual = [0, 0, 1, 1];
//! assert_eq!(metrics::accuracy(&metrics::labels(&probabilities)?, &actual)?, 0.75);
//! assert_eq!(metrics::roc_auc(&probabilities, &actual)?, 1.0);
//! # Ok::<(), Error>(())
//! ```

mod confusion;
mod labels;
mod outputs;
mod probabilities;
mod regression;

pub use confusion::{ClassScores, ConfusionMatrix};
pub use labels::{accuracy, label, labels, labels_from_logits};
pub use outputs::Outputs;
pub use probabilities::{log_loss, roc_auc};
pub(crate) use regression::root_mean_square;
pub use regression::{mae, r2, rmse};
