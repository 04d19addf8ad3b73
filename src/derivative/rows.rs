//! The derivatives of one number for each sample by each parameter: rows of a parameter Jacobian.
//!
//! They are the terms of the gradient, not yet summed over the samples. Each term's factors are
//! transposed first, so that vectors run along the samples and are full whatever the widths.

use alloc::vec::Vec;

use crate::float::Float;
use crate::kernel::gradient::Term;
use crate::kernel::matrix::Matrix;
use crate::kernel::pairs::Pairs;
use crate::kernel::tensor::Role;
use crate::network::Network;
use crate::op::Program;
use crate::pass::tape::{Tape, Wanted};
use crate::pass::{backward, gradient_terms};

/// The samples in a block. Their rows are then deep enough for a fast product, and stay in cache.
pub(super) const BLOCK: usize = 120;

#[derive(Debug)]
pub(super) struct JacobianRows<T: Float> {
    /// For each tensor and chosen parameter, the rows of the two factors of its derivative.
    pairs: Vec<Vec<[usize; 2]>>,
    /// Whether each tensor has no chosen parameter.
    frozen: Vec<bool>,
    factors: [Matrix<T>; 2],
}

impl<T: Float> JacobianRows<T> {
    /// For the parameters that are `chosen` by their tensor's number and their index in it, in the public order.
    pub fn new(network: &Network<T>, chosen: impl Fn(usize, usize) -> bool) -> Self {
        let pairs = network.layouts().iter().enumerate().map(|(number, layout)| {
            let mut pairs = Vec::with_capacity(layout.count());
            for column in 0..layout.columns {
                let rows =
                    (0..layout.rows).filter(|&row| chosen(number, layout.index(row, column)));
                pairs.extend(rows.map(|row| {
                    [
                        row,
                        if matches!(layout.role, Role::Weights | Role::Table) {
                            column
                        } else {
                            row
                        },
                    ]
                }));
            }
            pairs.shrink_to_fit();
            pairs
        });
        let pairs: Vec<_> = pairs.collect();
        Self {
            frozen: pairs.iter().map(Vec::is_empty).collect(),
            pairs,
            factors: Default::default(),
        }
    }

    /// The number of chosen parameters.
    pub fn count(&self) -> usize {
        self.pairs.iter().map(Vec::len).sum()
    }

    /// Differentiates a sum of the program's outputs for each sample, after its forward pass. Each of
    /// the `terms` is a factor, after its output, sample and row. Fills the first columns of `to`,
    /// which has a row for each sample.
    pub fn write(
        &mut self,
        network: &Network<T>,
        (program, tape): (&Program, &mut Tape<T>),
        terms: impl Iterator<Item = ([usize; 3], T)> + Clone,
        to: &mut Matrix<T>,
    ) {
        let (kernel, samples, [left, right]) = (tape.kernel, to.rows(), &mut self.factors);
        tape.clear_deltas(program, Wanted { frozen: &self.frozen, ..Wanted::PARAMETERS });
        for (output, &value) in program.outputs.iter().enumerate() {
            let own = terms.clone().filter(|term| term.0[0] == output);
            if own.clone().next().is_some() {
                tape.seed(program, value, samples, |_, delta| {
                    delta.fill_with_zeros();
                    own.for_each(|([_, sample, row], factor)| {
                        delta.column_mut(sample)[row] += factor
                    });
                });
            }
        }
        backward(program, network, tape);

        let transpose = |from: &Matrix<T>, to: &mut Matrix<T>| {
            kernel.transpose(from.panel(), to.resize(samples, from.rows()).panel_mut())
        };
        let (mut first, to) = (0, &mut to.panel_mut());
        for ((number, layout), listed) in network
            .layouts()
            .iter()
            .enumerate()
            .zip(&self.pairs)
            .filter(|(_, pairs)| !pairs.is_empty())
        {
            let (mut to, mut add) = (to.column_range(first..first + listed.len()), false);
            gradient_terms(program, (number, layout.role), [&*tape].into_iter(), |term| {
                match term {
                    Term::Outer(delta, x) | Term::ElementWise(delta, x) => {
                        (transpose(delta, left), transpose(x, right))
                    }
                    Term::Columns(delta, lookup) => {
                        (0..if add { 0 } else { listed.len() })
                            .for_each(|column| to.padded_column(column).fill(T::ZERO));
                        add = true;
                        return lookup.for_each((layout.rows, layout.columns), |reading| {
                            let (delta, first) = (
                                &delta.column(reading.sample)[reading.rows],
                                listed.partition_point(|pair| pair[1] < reading.column),
                            );
                            for (at, pair) in listed
                                .iter()
                                .enumerate()
                                .skip(first)
                                .take_while(|(_, pair)| pair[1] == reading.column)
                            {
                                to.column(at)[reading.sample] += reading.factor * delta[pair[0]];
                            }
                        });
                    }
                    Term::Delta(delta) => (
                        transpose(delta, left),
                        right.resize(samples, delta.rows()).padded_mut().fill(T::ONE),
                    ),
                };
                kernel.multiply_pairs(
                    &Pairs { left: left.panel(), right: right.panel(), listed, add },
                    to.reborrow(),
                );
                add = true;
            });
            (0..if add { 0 } else { listed.len() })
                .for_each(|column| to.padded_column(column).fill(T::ZERO));
            first += listed.len();
        }
    }
}
