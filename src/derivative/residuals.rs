//! A squared-error loss as residuals with their derivatives by the parameters, block by block.

use nalgebra::ComplexField;

use super::jacobian_loss::{tangent_program, write_axis};
use super::rows::{BLOCK, JacobianRows};
use super::targets::Examples;
use crate::data::Batch;
use crate::float::Float;
use crate::kernel::matrix::Matrix;
use crate::network::{End, Network};
use crate::op::{Program, Purpose};
use crate::pass::forward;
use crate::pass::objective::Objective;
use crate::pass::scores::Scores;
use crate::pass::tape::Tape;

/// The scratch for one architecture and one choice of its parameters.
#[derive(Debug)]
pub(crate) struct Residuals<T: Float> {
    /// For the network that is differentiated, and for any other that the residuals are taken at.
    tapes: [Tape<T>; 2],
    tangent: Option<Program>,
    scores: Scores<T>,
    rows: JacobianRows<T>,
    block: Matrix<T>,
}

impl<T: Float> Residuals<T> {
    /// For the parameters that are `chosen` by their tensor's number and their index in it.
    pub fn new(network: &Network<T>, chosen: impl Fn(usize, usize) -> bool) -> Self {
        let (tapes, rows) =
            ([(); 2].map(|()| Tape::new(T::kernel())), JacobianRows::new(network, chosen));
        Self { tapes, tangent: None, scores: Scores::default(), rows, block: Matrix::default() }
    }

    /// Hands all rows of `[J r]` to `take`, some at a time.
    ///
    /// The square of each residual `r` includes its sample's weight, and the first of `factors` for a
    /// value or the second for an entry of a Jacobian. `J` is that of the first of `networks`, and `r`
    /// that of the last.
    pub fn for_each_block(
        &mut self,
        networks: &[&Network<T>],
        objective: &Objective<'_>,
        Examples { data, jacobians }: Examples<'_, T>,
        factors: [f64; 2],
        mut take: impl FnMut(&Matrix<T>),
    ) {
        let (Self { tapes, tangent, scores, rows, block }, network) = (self, networks[0]);
        let values = network.program(End::Unscaled, Purpose::Gradients { with_dropout: false });
        let squares = objective.square_factors(network).expect("the trainer checked the loss");
        for batch in Batch::all(data).parts(BLOCK) {
            scores.load(tapes[0].kernel, network, objective, batch, 1.0);
            // Each pass is for the values, or for their tangents along one input.
            for input in [None]
                .into_iter()
                .chain(jacobians.into_iter().flat_map(|_| (0..network.inputs()).map(Some)))
            {
                let program = if input.is_some() {
                    tangent.get_or_insert_with(|| tangent_program(network, 1))
                } else {
                    &**values
                };
                for (network, tape) in networks.iter().zip(&mut *tapes) {
                    tape.start_on(program, batch.inputs());
                    input.inspect(|&input| {
                        write_axis(input, tape.value_mut(1).resize(network.inputs(), batch.len))
                    });
                    forward(program.operations(), network, tape);
                }
                for (output, square) in squares.iter().enumerate() {
                    let (found, roots) = (
                        tapes[networks.len() - 1].value(program.outputs[0]),
                        &mut [T::ZERO; BLOCK],
                    );
                    block
                        .resize(batch.len, rows.count() + 1)
                        .panel_mut()
                        .padded_column(rows.count())
                        .fill(T::ZERO);
                    let residuals = block.column_mut(rows.count());
                    for (at, sample) in batch.samples().enumerate() {
                        let target = match jacobians.zip(input) {
                            Some((jacobians, input)) => {
                                jacobians.inner(network, data, sample, (output, input))
                            }
                            None => Some(scores.targets.column(at)[output])
                                .filter(|target| !target.as_double().is_nan()),
                        };
                        let weight = if input.is_some() { factors[1] } else { factors[0] * square }
                            * objective.weight(data, sample);
                        if let Some(target) = target.filter(|_| weight > 0.0) {
                            roots[at] = T::of(ComplexField::sqrt(weight));
                            residuals[at] = roots[at] * (found.column(at)[output] - target);
                        }
                    }
                    if roots.iter().any(|&root| root != T::ZERO) {
                        rows.write(
                            network,
                            (program, &mut tapes[0]),
                            |at| (output, roots[at]),
                            block,
                        );
                        take(block);
                    }
                }
            }
        }
    }
}
