//! Whether a full-batch method that can take no further step was halted by the scale of the data.
//!
//! Far from the scale of 1, activations saturate and valleys grow too narrow for the arithmetic.
//! The gradient then vanishes, or no step is seen to gain, anywhere on the way to the optimum.

use alloc::vec::Vec;

use nalgebra::{ComplexField, DMatrixViewMut};

use super::free_parameters::FreeParameters;
use super::task::Task;
use crate::activation::Identity;
use crate::data::Spread;
use crate::float::Float;
use crate::network::{Network, Scaling};
use crate::solver::{Point, Problem};

/// How far from 1 an input's scale may be. A sum of this size saturates `tanh` in `f32`.
const INPUT_SCALE: f64 = 10.0;
/// The same for a target, which only makes the last layer's weights large or small.
const TARGET_SCALE: f64 = 1e3;
/// The share of the targets' variance that a perfect fit may leave.
const PERFECT: f64 = 1e-6;
/// The share of the loss that a step must gain to show that the halt was early.
const GAIN: f64 = 1e-3;

/// `network` has the weights at `point`.
pub(super) fn is_halted_by_scale<T: Float>(
    fit: &mut FreeParameters<'_, T>,
    task: &Task<'_, T>,
    network: &Network<T>,
    point: &Point,
) -> bool {
    let moments = task.examples.moments();
    let mut inputs = as_seen(&moments.inputs, network.input_scaling());
    // An index has no scale.
    for input in network.architecture().indices.iter().flat_map(|(inputs, _)| inputs.clone()) {
        inputs[input] = Variable { mean: 0.0, deviation: 1.0 };
    }
    let targets = as_seen(&moments.targets, network.output_scaling());
    let is_off = |columns: &[Variable], limit: f64| {
        columns.iter().any(|&Variable { mean, deviation }| {
            mean.abs() + deviation > limit || deviation > 0.0 && deviation < 1.0 / limit
        })
    };
    let variance = match targets.len() {
        0 => 1.0,
        len => {
            targets.iter().map(|column| column.deviation * column.deviation).sum::<f64>()
                / len as f64
        }
    };
    let mean_loss = point.loss * task.divisors[0] / task.totals[0];
    let is_perfect = point.loss == 0.0 || (0.0..=PERFECT * variance).contains(&mean_loss);
    if is_perfect || !(is_off(&inputs, INPUT_SCALE) || is_off(&targets, TARGET_SCALE)) {
        return false;
    }
    // A linear model has one optimum, so a trial step can tell whether this is it.
    let is_linear = matches!(network.layers(), [layer] if network.architecture().is_plain_chain
        && (task.objective.reads_logits || *layer.activation() == Identity.into())
        && (layer.bias().is_some() && point.variables.len() == network.parameter_count()));
    let has_digits = inputs.iter().all(|&Variable { mean, deviation }| {
        deviation == 0.0 || mean.abs() * ComplexField::sqrt(T::PRECISION) < deviation
    });
    !(is_linear && has_digits) || gains_when_standardised(fit, point, &inputs)
}

/// One input or target in the network's units.
struct Variable {
    mean: f64,
    deviation: f64,
}

fn as_seen<T: Float>(spreads: &[Spread], scaling: Option<&Scaling<T>>) -> Vec<Variable> {
    let column = |(row, spread): (usize, &Spread)| {
        let [offset, unit] = scaling.map_or([0.0, 1.0], |scaling| {
            [scaling.mean()[row], scaling.deviation()[row]].map(T::as_double)
        });
        Variable { mean: (spread.mean - offset) / unit, deviation: spread.deviation / unit.abs() }
    };
    spreads.iter().enumerate().map(column).collect()
}

/// Whether a linear model gains by the step that steepest descent would take on standardised inputs.
fn gains_when_standardised<T: Float>(
    fit: &mut FreeParameters<'_, T>,
    point: &Point,
    inputs: &[Variable],
) -> bool {
    let mut trial = point.clone();
    fit.evaluate(&mut trial, true);
    let mut direction = -&trial.gradient;
    let outputs = direction.len() / (inputs.len() + 1);
    let mut by_neuron =
        DMatrixViewMut::from_slice(direction.as_mut_slice(), outputs, inputs.len() + 1);
    for mut neuron in by_neuron.row_iter_mut() {
        let by_bias = neuron[inputs.len()];
        for (input, &Variable { mean, deviation }) in inputs.iter().enumerate() {
            let centred = neuron[input] - mean * by_bias;
            neuron[input] = if deviation > 0.0 { centred / deviation / deviation } else { 0.0 };
            neuron[inputs.len()] -= mean * neuron[input];
        }
    }
    (-20..=20).any(|power| {
        trial.variables = &point.variables + &direction * ComplexField::powi(4.0, power);
        fit.evaluate(&mut trial, false);
        trial.value < point.value - GAIN * point.value.abs()
    })
}
