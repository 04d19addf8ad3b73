//! A network as text.

use core::fmt;

use super::Network;
use super::wiring::{Part, Span, Wired};
use crate::float::Float;

impl<T: Float> fmt::Debug for Network<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Network");
        fields.field("layers", &self.layers).field("input_scaling", &self.input_scaling);
        fields.field("output_scaling", &self.output_scaling);
        if !self.wiring().is_chain() {
            fields.field("wiring", self.wiring());
        }
        fields.finish()
    }
}

/// A summary, then a line for each layer. In a network that is more than a chain, each part has a
/// line that numbers its values and names those that it reads. The inputs are `v0`.
impl<T: Float> fmt::Display for Network<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scaled = |scaling: &Option<_>| if scaling.is_some() { "scaled " } else { "" };
        write!(f, "{} {}inputs, ", self.inputs(), scaled(&self.input_scaling))?;
        write!(f, "{} {}outputs, ", self.outputs(), scaled(&self.output_scaling))?;
        write!(f, "{} parameters", self.parameter_count())?;
        let (wiring, mut layers) = (self.wiring(), self.layers.iter().enumerate());
        let (is_chain, spans) =
            (wiring.is_chain(), |f: &mut fmt::Formatter<'_>, what, spans: &[Span]| {
                spans
                    .iter()
                    .try_for_each(|Span { name, rows }| write!(f, "\n  {what} {name:?}: {rows:?}"))
            });
        spans(f, "input", &wiring.named_inputs)?;
        for (value, Wired { part, inputs, .. }) in wiring.parts.iter().enumerate().skip(1) {
            write!(f, "\n  ")?;
            if !is_chain {
                inputs.iter().try_for_each(|input| write!(f, "v{input} "))?;
                write!(f, "-> v{value}, ")?;
            }
            match matches!(part, Part::Layer { .. }).then(|| layers.next()).flatten() {
                Some((index, layer)) => write!(f, "layer {index}: {layer}")?,
                None => write!(f, "{part}")?,
            }
        }
        spans(f, "head", &wiring.heads)
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input => write!(f, "inputs"),
            Self::Layer { .. } => write!(f, "layer"),
            Self::Norm { norm, .. } => {
                write!(f, "{} norm", if norm.is_centred { "layer" } else { "RMS" })
            }
            Self::Embedding { count, width } => write!(f, "embedding of {count} x {width}"),
            Self::Scaling { .. } => write!(f, "scaling"),
            Self::Activation(activation) => write!(f, "{activation}"),
            Self::Dropout(rate) => write!(f, "dropout {rate}"),
            Self::Add([1.0, 1.0]) => write!(f, "add"),
            Self::Add([a, b]) => write!(f, "add, times {a} and {b}"),
            Self::Multiply => write!(f, "multiply"),
            Self::Slice(rows) => write!(f, "slice {rows:?}"),
            Self::Join => write!(f, "join"),
            Self::Sum { factor: 1.0, width: 1 } => write!(f, "sum"),
            Self::Sum { factor, width } => write!(f, "sum times {factor}, in {width} values"),
        }
    }
}
