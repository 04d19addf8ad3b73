//! The squared error of a network's Jacobians, and its gradient by the parameters.
//!
//! With the errors `e` of a column of the Jacobian `J` held fixed, their squares have the gradient of
//! `2 eᵀ J v`, where `v` is the column's axis. So `v` is the direction of a tangent, and `2 e` is
//! that tangent's delta. For a row, the two change places.

use alloc::{sync::Arc, vec, vec::Vec};

use super::targets::JacobianTargets;
use crate::data::Batch;
use crate::float::Float;
use crate::kernel::matrix::Matrix;
use crate::network::{Architecture, Gradients, Network};
use crate::op::{Program, Purpose};
use crate::pass::objective::Objective;
use crate::pass::scheduler::workspace::{Request, Workspace};
use crate::pass::tape::{Tape, Wanted};

/// The most tangents, and samples, in one pass. They bound the scratch.
const GROUP: usize = 8;
const PART: usize = 256;
const BACK: Purpose = Purpose::Gradients { with_dropout: false };

/// The scratch for one architecture.
#[derive(Debug)]
pub(crate) struct JacobianLoss<T: Float> {
    architecture: Arc<Architecture>,
    tangents: (Arc<Program>, Workspace<T>),
    /// Where a Jacobian has few rows: what finds those. Its outputs are the two ends of the layers.
    by_rows: Option<(Arc<Program>, Workspace<T>)>,
    /// One of each for each tangent.
    axes: Vec<Matrix<T>>,
    errors: Vec<Matrix<T>>,
}

impl<T: Float> JacobianLoss<T> {
    /// The scratch in `slot`, made anew unless it is for `network`.
    pub fn in_slot<'a>(slot: &'a mut Option<Self>, network: &Network<T>) -> &'a mut Self {
        let architecture = network.architecture();
        slot.take_if(|own| !Arc::ptr_eq(&own.architecture, architecture));
        slot.get_or_insert_with(|| {
            // A column takes three products for each layer, and a row four.
            let by_rows = 3 * network.inputs() > 4 * network.outputs() + 1;
            let lines = if by_rows { network.outputs() } else { network.inputs() };
            let group = lines.div_ceil(lines.div_ceil(GROUP));
            let ends = || Program::new(&architecture.graph, &[architecture.ending.value, 1], BACK);
            Self {
                architecture: architecture.clone(),
                tangents: (Arc::new(tangent_program(network, group)), Workspace::new()),
                by_rows: by_rows.then(|| (Arc::new(ends()), Workspace::new())),
                axes: vec![Matrix::default(); group],
                errors: vec![Matrix::default(); group],
            }
        })
    }

    /// The sum of the weighted squared errors over `batch`, whose targets must have been checked
    /// against the network. Adds a multiple of its gradient to the tensors that are wanted, if given them.
    pub fn run(
        &mut self,
        network: &Network<T>,
        objective: &Objective<'_>,
        (batch, targets): (Batch<'_, T>, &JacobianTargets<T>),
        mut gradient: Option<(f64, &mut Gradients<T>, Wanted<'_>)>,
    ) -> f64 {
        let Self { tangents: (program, workspace), by_rows, axes, errors, .. } = self;
        let (factor, is_by_rows, mut total) =
            (gradient.as_ref().map_or(0.0, |gradient| 2.0 * gradient.0), by_rows.is_some(), 0.0);
        let [lines, len] = if is_by_rows {
            [network.outputs(), network.inputs()]
        } else {
            [network.inputs(), network.outputs()]
        };
        for part in batch.parts(PART) {
            // Scores a line of each sample's Jacobian, which a tape has `found`.
            let mut compare =
                |line: usize, tape: &Tape<T>, found: &Matrix<T>, errors: &mut Matrix<T>| {
                    for column in 0..if line < lines { found.columns() } else { 0 } {
                        let at = tape.placement.position + column;
                        let (sample, errors) = (part.pick.get(at), errors.column_mut(at));
                        let weight = objective.weight(part.data, sample);
                        for (other, &found) in
                            found.column(column).iter().enumerate().filter(|_| weight > 0.0)
                        {
                            let entry = if is_by_rows { (line, other) } else { (other, line) };
                            let error = targets
                                .inner(network, part.data, sample, entry)
                                .map_or(0.0, |target| (found - target).as_double());
                            total += weight * error * error;
                            errors[other] = T::of(factor * weight * error);
                        }
                    }
                };
            by_rows.iter_mut().for_each(|(program, workspace)| {
                workspace.forward(&Request::new(network, program, part.inputs()), &|_, _, _| {})
            });
            for first in (0..lines).step_by(axes.len()) {
                for (line, (axis, errors)) in (first..).zip(axes.iter_mut().zip(&mut *errors)) {
                    write_axis(line, axis.resize(lines, part.len));
                    errors.resize(len, part.len).fill_with_zeros();
                    let Some((ends, workspace)) = by_rows else { continue };
                    go_back(
                        network,
                        (ends, workspace),
                        core::slice::from_ref(axis),
                        Wanted::INPUTS,
                    );
                    workspace.tapes().for_each(|tape| {
                        _ = tape
                            .delta(ends.outputs[1])
                            .map(|found| compare(line, tape, found, errors))
                    });
                }
                if is_by_rows && gradient.is_none() {
                    continue;
                }
                let directions = if is_by_rows { &*errors } else { &*axes };
                workspace.forward(
                    &Request { directions, ..Request::new(network, program, part.inputs()) },
                    &|_, _, _| {},
                );
                for ((line, &output), errors) in
                    (first..).zip(&program.outputs).zip(&mut *errors).filter(|_| !is_by_rows)
                {
                    workspace
                        .tapes()
                        .for_each(|tape| compare(line, tape, tape.value(output), errors));
                }
                if let Some((_, gradients, wanted)) = &mut gradient {
                    go_back(
                        network,
                        (program, workspace),
                        if is_by_rows { axes } else { errors },
                        *wanted,
                    );
                    workspace.add_gradients(gradients, *wanted);
                }
            }
        }
        total
    }
}

/// The backward pass from `seeds`, which are the deltas of the program's first outputs.
fn go_back<T: Float>(
    network: &Network<T>,
    (program, workspace): (&Program, &mut Workspace<T>),
    seeds: &[Matrix<T>],
    wanted: Wanted<'_>,
) {
    workspace.backward(network, wanted, &|tape, _, samples| {
        for (&output, seed) in program.outputs.iter().zip(seeds) {
            tape.seed(program, output, samples.len(), |_, delta| {
                _ = delta.copy_columns(seed, samples.clone())
            });
        }
    });
}

/// Computes the tangents along `count` directions, which are its further inputs, inside any scalings.
pub(super) fn tangent_program<T: Float>(network: &Network<T>, count: usize) -> Program {
    let (mut graph, output) =
        (network.architecture().graph.clone(), network.architecture().ending.value);
    let tangent = |_| {
        let direction = graph.input(network.inputs());
        graph.tangent(output, 1, direction)
    };
    let tangents: Vec<_> = (0..count).map(tangent).collect();
    Program::new(&graph, &tangents, BACK)
}

/// Makes each column the unit vector along `axis`, or zero if there is no such row.
pub(super) fn write_axis<T: Float>(axis: usize, to: &mut Matrix<T>) {
    to.fill_with_zeros();
    (0..to.columns())
        .for_each(|column| _ = to.column_mut(column).get_mut(axis).map(|value| *value = T::ONE));
}
