//! Physics-informed training: a network learns to satisfy equations between its derivatives. See the
//! [manual](crate::manual::physics).

pub use num_dual::{Dual64, DualNum};

pub use crate::derivative::{Derivative, Equation, Equations, ResidualValues};
