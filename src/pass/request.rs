//! What a pass is asked to compute.

use super::objective::Objective;

/// Where the gradient starts.
#[derive(Clone, Copy)]
pub(crate) enum Seed<'a> {
    /// At a loss. Each sample's weight is divided by `divisor`.
    Loss { objective: &'a Objective<'a>, divisor: f64 },
    /// At the outputs. The dataset's targets are the gradient there.
    OutputGradient,
}

/// How far back the deltas go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Not at all: only the loss is wanted.
    Loss,
    /// Down to this layer.
    Layer(usize),
    Inputs,
}

impl Depth {
    /// Whether deltas go on through the weights of `layer`.
    pub(super) fn passes_below(self, layer: usize) -> bool {
        match self {
            Self::Loss => false,
            Self::Layer(lowest) => layer > lowest,
            Self::Inputs => true,
        }
    }
}

/// What a pass is to compute.
pub(crate) struct Request<'a> {
    pub seed: Seed<'a>,
    pub depth: Depth,
    /// Whether each layer's gradient will not be asked for. It may be cut short.
    pub frozen: &'a [bool],
    /// Turns dropout on.
    pub dropout_key: Option<u64>,
}

impl Request<'_> {
    pub(super) fn reads_logits(&self) -> bool {
        matches!(self.seed, Seed::Loss { objective, .. } if objective.reads_logits)
    }
}
