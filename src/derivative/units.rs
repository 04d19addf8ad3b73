//! The derivatives of a network's scalings.

use crate::float::Float;
use crate::network::Network;

/// How the scaled input `row` changes with the caller's, which is `outer`.
#[inline]
pub(super) fn input_factor<T: Float>(network: &Network<T>, row: usize, outer: T) -> T {
    network.input_scaling().map_or(T::ONE, |scaling| scaling.by_outer_input(row, outer, T::ONE))
}

/// How the caller's output `row` changes with the last layer's, which is `inner`.
#[inline]
pub(super) fn output_factor<T: Float>(network: &Network<T>, row: usize, inner: T) -> T {
    let Some(scaling) = network.output_scaling() else { return T::ONE };
    let deviation = scaling.deviation()[row];
    if scaling.clips(row, inner * deviation + scaling.mean()[row]) { T::ZERO } else { deviation }
}
