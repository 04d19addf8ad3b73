//! Looking inside a network: passes as text, the health of each layer, and plots.
//!
//! # A pass as text
//!
//! A [`Trace`](crate::Trace) prints as the arithmetic of its pass.
//!
//! ```
//! use perceptra::prelude::*;
//!
//! let network = Network::new([Layer::new(dmatrix![0.5, -0.3], dvector![0.1], Relu)?])?;
//! let text = network.trace_backward(&[2.0, 3.0], &[1.0], &SumSquaredResiduals)?.to_string();
//! assert!(text.contains("z[0] = 0.5 * 2 + (-0.3) * 3 + 0.1 = 0.2"));
//! assert!(text.contains("dL/dW[0,1] = dL/dz[0] * x[1] = (-1.6) * 3 = -4.8"));
//! # Ok::<(), Error>(())
//! ```
//!
//! | symbol | meaning |
//! |---|---|
//! | `x`, `z`, `a` | a layer's inputs, weighted sums and activations |
//! | `W[i,j]`, `b[i]` | the weight into neuron `i` from input `j`, and the neuron's bias |
//! | `s`, `n` | with layer norm: the standardised sums, and those after gain and shift |
//! | `v0`, `v1`, … | beyond a chain: the inputs, and each part's result, as a printed network numbers them |
//! | `E[i,k]` | value `i` of an embedding's vector for index `k` |
//! | `y`, `t`, `L` | the network's outputs, the targets and the loss |
//! | `(off)` | the activation and its slope are 0, so nothing passes either way |
//! | `(saturated)` | the neuron is not off, but its slope is below 0.01 in size |
//!
//! An activation or a norm outside a layer calls its input `z`, and its result `a` or `n`.
//!
//! Numbers have five significant digits, and `{:.9}` asks for nine. Lists of more than six
//! neurons, terms, layers or samples, or of more than 32 parts, are cut to three, and
//! `{:#}` writes them out in full.
//!
//! # Diagnostics and plots
//!
//! [`diagnose`] measures each layer over a dataset. With the feature `plot`, a `Plot` draws
//! losses, fits and networks as SVG.

mod diagnostics;
mod number;
mod parts;
#[cfg(feature = "plot")]
mod plot;
mod state;
mod text;

pub use diagnostics::{Diagnostics, LayerDiagnostics, Magnitude, PartDiagnostics, diagnose};
#[cfg(feature = "plot")]
pub use plot::Plot;
