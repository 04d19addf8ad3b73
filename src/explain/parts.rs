//! What the text, the table and the diagram call the parts of a network.

use alloc::{format, string::String};

use crate::float::Float;
use crate::network::{Network, Part, Scaling};
use crate::op::{Owner, Parameters};

/// Where the tensors of a part's last operation are.
pub(super) fn parameters_of<T: Float>(network: &Network<T>, part: usize) -> &Parameters {
    let architecture = network.architecture();
    &architecture.graph.nodes[architecture.values[part]].parameters
}

/// The number among the layers of a part that is one.
pub(super) fn layer_of<T: Float>(network: &Network<T>, part: usize) -> Option<usize> {
    match (&network.wiring().parts[part].part, parameters_of(network, part).owner) {
        (Part::Layer { .. }, Owner::Layer(layer)) => Some(layer),
        _ => None,
    }
}

pub(super) fn scaling_of<T: Float>(network: &Network<T>, part: usize) -> &Scaling<T> {
    network.scaling_of(parameters_of(network, part).owner).expect("the part is a scaling")
}

/// Such as `layer 2: 8 -> 4, relu` or `RMS norm`.
pub(super) fn describe<T: Float>(network: &Network<T>, part: usize) -> String {
    match layer_of(network, part) {
        Some(layer) => format!("layer {layer}: {}", network.layers()[layer]),
        None => format!("{}", network.wiring().parts[part].part),
    }
}
