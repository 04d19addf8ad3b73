//! A squared-error loss as residuals with their derivatives by the parameters, block by block.

use alloc::vec::Vec;

use nalgebra::ComplexField;

use super::conditions::{Conditions, Site};
use super::rows::{BLOCK, JacobianRows};
use super::streams::{BACK, Tangents, write_axis};
use crate::data::{Batch, Dataset};
use crate::float::Float;
use crate::kernel::matrix::Matrix;
use crate::network::{End, Network};
use crate::op::Program;
use crate::pass::forward;
use crate::pass::objective::Objective;
use crate::pass::scores::Scores;
use crate::pass::tape::Tape;

/// The scratch for one architecture, one choice of its parameters and one set of conditions.
///
/// Both methods hand the rows of `[J r]` to `take`, some at a time. The square of each residual `r`
/// includes its weight and the `factor`. `J` is that of the first of `networks`, and `r` that of the last.
#[derive(Debug)]
pub(crate) struct Residuals<T: Float> {
    /// For the network that is differentiated, and for any other that the residuals are taken at.
    tapes: [Tape<T>; 2],
    /// One for each condition.
    tangents: Vec<Tangents>,
    scores: Scores<T>,
    rows: JacobianRows<T>,
    block: Matrix<T>,
    samples: Vec<u32>,
    found: Vec<T>,
    /// For each residual of a sample, what is known of it in the block.
    lines: Vec<Line<T>>,
}

/// One residual at each sample of a block, times the root of its weight.
#[derive(Debug, Default)]
struct Line<T> {
    values: Vec<T>,
    /// Its slopes by the program's outputs, each after the output, the sample and the row.
    slopes: Vec<([usize; 3], T)>,
}

impl<T: Float> Residuals<T> {
    /// For the parameters that are `chosen` by their tensor's number and their index in it.
    pub fn new(network: &Network<T>, chosen: impl Fn(usize, usize) -> bool) -> Self {
        let (tapes, rows) =
            ([(); 2].map(|()| Tape::new(T::kernel())), JacobianRows::new(network, chosen));
        let (tangents, scores, block, samples, found, lines) = Default::default();
        Self { tapes, tangents, scores, rows, block, samples, found, lines }
    }

    /// The errors of the outputs.
    pub fn of_values(
        &mut self,
        networks: &[&Network<T>],
        (objective, data): (&Objective<'_>, &Dataset<'_, T>),
        factor: f64,
        take: &mut dyn FnMut(&Matrix<T>),
    ) {
        let Self { tapes, scores, rows, block, samples, lines, .. } = self;
        let (network, last) = (networks[0], networks.len() - 1);
        let program = network.program(End::Unscaled, BACK);
        let squares = objective.square_factors(network).expect("the trainer checked the loss");
        lines.resize_with(1, Line::default);
        let counts = |sample| objective.weight(data, sample) > 0.0;
        Batch::all(data).for_each_part_of(counts, (BLOCK, samples), |batch| {
            scores.load(tapes[0].kernel, network, objective, batch, 1.0);
            go_forward(networks, (program, &[]), batch, tapes);
            for (output, square) in squares.iter().enumerate() {
                let line = lines[0].start(batch.len);
                for (at, sample) in batch.samples().enumerate() {
                    let (target, weight) =
                        (scores.targets.column(at)[output], objective.weight(data, sample));
                    if !target.as_double().is_nan() {
                        let root = T::of(ComplexField::sqrt(factor * square * weight));
                        line.values[at] = root
                            * (tapes[last].value(program.outputs[0]).column(at)[output] - target);
                        line.slopes.push(([0, at, output], root));
                    }
                }
                line.write(network, (program, &mut tapes[0]), rows, block)
                    .inspect(|block| take(block));
            }
        });
    }

    /// The residuals of the `conditions`.
    pub fn of_conditions(
        &mut self,
        networks: &[&Network<T>],
        (objective, data, conditions): (&Objective<'_>, &Dataset<'_, T>, &dyn Conditions<T>),
        factor: f64,
        take: &mut dyn FnMut(&Matrix<T>),
    ) {
        let Self { tapes, tangents, rows, block, samples, found, lines, .. } = self;
        let new = |wanted: &Vec<_>| Tangents::new(networks[0], wanted, conditions.is_inner(), BACK);
        tangents.extend(conditions.derivatives()[tangents.len()..].iter().map(new));
        for (condition, Tangents { program, axes, places }) in tangents.iter().enumerate() {
            let is_own = |sample| conditions.condition_of(sample) == Some(condition);
            Batch::all(data).for_each_part_of(is_own, (BLOCK, samples), |batch| {
                go_forward(networks, (program, axes), batch, tapes);
                lines.iter_mut().for_each(|line| _ = line.start(batch.len));
                for (number, (&network, tape)) in networks.iter().zip(&*tapes).enumerate() {
                    for (at, sample) in batch.samples().enumerate() {
                        let value = |&(stream, row): &(usize, usize)| {
                            tape.value(program.outputs[stream]).column(at)[row]
                        };
                        found.clear();
                        found.extend(places.iter().map(value));
                        let mut count = 0;
                        conditions.residuals(
                            Site { network, objective, data },
                            sample,
                            found,
                            &mut |residual| {
                                if count == lines.len() {
                                    lines.push(Line::default());
                                    lines[count].start(batch.len);
                                }
                                let (line, root) = (
                                    &mut lines[count],
                                    ComplexField::sqrt(factor * residual.weight),
                                );
                                line.values[at] = T::of(root * residual.value);
                                let slopes = residual
                                    .slopes
                                    .iter()
                                    .filter(|own| number == 0 && own.1 != 0.0);
                                line.slopes.extend(slopes.map(|&(place, slope)| {
                                    ([places[place].0, at, places[place].1], T::of(root * slope))
                                }));
                                count += 1;
                            },
                        );
                    }
                }
                for line in &*lines {
                    line.write(networks[0], (program, &mut tapes[0]), rows, block)
                        .inspect(|block| take(block));
                }
            });
        }
    }
}

/// Runs `program` for each network on a tape of its own, with directions along the inputs `axes`.
fn go_forward<T: Float>(
    networks: &[&Network<T>],
    (program, axes): (&Program, &[usize]),
    batch: Batch<'_, T>,
    tapes: &mut [Tape<T>],
) {
    for (network, tape) in networks.iter().zip(tapes) {
        tape.start_on(program, batch.inputs());
        for (input, &axis) in (1..).zip(axes) {
            write_axis(axis, tape.value_mut(input).resize(network.inputs(), batch.len));
        }
        forward(program.operations(), network, tape);
    }
}

impl<T: Float> Line<T> {
    fn start(&mut self, samples: usize) -> &mut Self {
        self.values.clear();
        self.values.resize(samples, T::ZERO);
        self.slopes.clear();
        self
    }

    /// Its rows of `[J r]`, unless no parameter can change it.
    fn write<'b>(
        &self,
        network: &Network<T>,
        (program, tape): (&Program, &mut Tape<T>),
        rows: &mut JacobianRows<T>,
        block: &'b mut Matrix<T>,
    ) -> Option<&'b Matrix<T>> {
        self.slopes.first()?;
        block
            .resize(self.values.len(), rows.count() + 1)
            .panel_mut()
            .padded_column(rows.count())
            .fill(T::ZERO);
        block.column_mut(rows.count()).copy_from_slice(&self.values);
        rows.write(network, (program, tape), self.slopes.iter().copied(), block);
        Some(block)
    }
}
