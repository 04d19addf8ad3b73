//! Random starting weights.

use nalgebra::{ComplexField, DMatrix};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::activation::{AnyActivation, Function, Suits};
use crate::error::{Allowed, Result};

/// How a layer's first weights are drawn. Biases start at zero.
///
/// Unless told otherwise, a layer gets [`He`](Self::He) for ReLU and its relatives,
/// [`LeCun`](Self::LeCun) for SELU, [`Siren`](Self::Siren) for the sine and for a last layer that
/// follows one, and [`Glorot`](Self::Glorot) for everything else.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Init {
    /// Normal, with mean 0.
    Normal {
        /// The standard deviation.
        deviation: f64,
    },
    /// Normal, with variance `2 / inputs`.
    He,
    /// Normal, with variance `1 / inputs`.
    LeCun,
    /// Uniform, with variance `2 / (inputs + outputs)`.
    Glorot,
    /// Uniform, with variance `2 / inputs`, divided by the sine's frequency in all layers but the
    /// first. There the bound is `1 / inputs` if that gives larger weights. A layer without a sine
    /// takes the frequency of the layer before it.
    Siren,
    /// Orthonormal rows or columns, whichever are fewer.
    Orthogonal {
        /// What the whole matrix is multiplied by.
        gain: f64,
    },
}

/// A layer's activation, and where the layer stands.
#[derive(Clone, Copy)]
pub(super) struct Position<'a> {
    pub activation: &'a AnyActivation,
    pub before: Option<&'a AnyActivation>,
    pub is_last: bool,
}

/// The frequency of a sine, as far as it calls for smaller weights.
fn frequency(activation: &AnyActivation) -> Option<f64> {
    let Function::Sine { frequency } = activation.function()? else { return None };
    Some(frequency.abs().max(1.0))
}

impl Init {
    pub(super) fn suited_to(Position { activation, before, is_last }: Position<'_>) -> Self {
        match activation.function().map_or(Suits::Glorot, Function::suits) {
            _ if is_last && before.and_then(frequency).is_some() => Self::Siren,
            Suits::He => Self::He,
            Suits::LeCun => Self::LeCun,
            Suits::Glorot => Self::Glorot,
            Suits::Siren => Self::Siren,
        }
    }

    /// Draws in `f64`, so that a seed gives the same network in either precision.
    pub(super) fn draw(
        self,
        (outputs, inputs): (usize, usize),
        Position { activation, before, .. }: Position<'_>,
        rng: &mut impl Rng,
    ) -> Result<DMatrix<f64>> {
        let fan_in = inputs as f64;
        Ok(match self {
            Self::Normal { deviation } => {
                Allowed::NonNegative.check("the initial deviation", deviation)?;
                normal(outputs, inputs, rng) * deviation
            }
            Self::He => normal(outputs, inputs, rng) * ComplexField::sqrt(2.0 / fan_in),
            Self::LeCun => normal(outputs, inputs, rng) * ComplexField::sqrt(1.0 / fan_in),
            Self::Glorot | Self::Siren => {
                let frequency = frequency(activation).or(before.and_then(frequency)).unwrap_or(1.0);
                let siren = ComplexField::sqrt(6.0 / fan_in) / frequency;
                let bound = match self {
                    Self::Glorot => ComplexField::sqrt(6.0 / (fan_in + outputs as f64)),
                    _ if before.is_none() => siren.max(1.0 / fan_in),
                    _ => siren,
                };
                DMatrix::from_fn(outputs, inputs, |_, _| rng.random_range(-1.0..1.0) * bound)
            }
            Self::Orthogonal { gain } => {
                Allowed::Finite.check("the orthogonal gain", gain)?;
                // nalgebra's R has a non-negative diagonal, which makes Q uniformly distributed.
                let tall = normal(outputs.max(inputs), outputs.min(inputs), rng).qr().q() * gain;
                if outputs >= inputs { tall } else { tall.transpose() }
            }
        })
    }
}

fn normal(rows: usize, columns: usize, rng: &mut impl Rng) -> DMatrix<f64> {
    DMatrix::from_fn(rows, columns, |_, _| rng.sample(StandardNormal))
}
