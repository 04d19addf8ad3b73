//! The first layer's sums as shares, one for each run of inputs. See [`Exchange::PartialSums`].
//!
//! [`Exchange::PartialSums`]: super::plan::Exchange::PartialSums

use alloc::{vec, vec::Vec};
use core::ops::Range;

use super::plan::Plan;
use super::threads;
use crate::data::{Inputs, Picked};
use crate::float::Float;
use crate::kernel::dispatch::Kernel;
use crate::kernel::gradient::{GradientSum, Term};
use crate::kernel::matrix::Matrix;
use crate::kernel::product::{Finish, Product, Start};
use crate::kernel::scale::inward;
use crate::kernel::sweep::map;
use crate::kernel::tensor::Tensor;
use crate::kernel::thresholds::PIECE_COLUMNS;
use crate::network::Network;
use crate::op::{Node, Op};
use crate::pass::tape::Tape;

/// A run of inputs for some blocks of samples, and their product with the weights.
#[derive(Clone, Debug, Default)]
struct Share<T: Float> {
    rows: Range<usize>,
    samples: Range<usize>,
    inputs: Matrix<T>,
    sums: Matrix<T>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct WideInput<T: Float> {
    shares: Vec<Share<T>>,
    /// The deltas of the sums for the whole batch. One block's are too few to skip zeros well, and
    /// reading them would make them slow for its thread to write again.
    pub deltas: Matrix<T>,
}

impl<T: Float> WideInput<T> {
    /// Computes the shares of `first`, which must be the network's first dense operation.
    pub fn multiply(
        &mut self,
        kernel: Kernel<T>,
        network: &Network<T>,
        first: &Node,
        inputs: Picked<'_, T>,
        plan: &Plan,
    ) {
        let Inputs::Dense(view) = inputs.from else {
            unreachable!("sparse samples go to no dense operation")
        };
        let (parameters, width) = (network.tensors_of(&first.parameters), view.rows());
        // Each run is more to exchange, so it takes about three whole pieces of the weights.
        let pieces = width / PIECE_COLUMNS;
        let runs = (pieces / 3).next_multiple_of(2).max(2);
        let start = |run: usize| {
            if run == runs { width } else { (run * pieces).div_ceil(runs) * PIECE_COLUMNS }
        };
        // Threads beyond one for each run divide the samples.
        let len = plan.block_len * plan.blocks().div_ceil(plan.threads.div_ceil(runs));
        self.shares.resize_with(runs * inputs.len.div_ceil(len), Share::default);
        self.deltas.resize(first.rows, inputs.len);
        let seats = &mut vec![(); plan.threads.min(self.shares.len())];
        threads::for_each(self.shares.iter_mut().enumerate(), seats, |(index, share), ()| {
            let (run, group) = (index % runs, index / runs);
            (share.rows, share.samples) =
                (start(run)..start(run + 1), group * len..inputs.len.min((group + 1) * len));
            let (rows, x) = (&share.rows, &mut share.inputs);
            Picked { from: Inputs::Dense(view.row_range(rows.clone())), ..inputs }
                .range(share.samples.clone())
                .load(kernel, x);
            if let Some(scaling) = network.input_scaling() {
                let with = scaling
                    .vectors()
                    .each_ref()
                    .map(|vector| vector.panel().row_range(rows.clone()));
                map!(kernel, [with[0], with[1], with[2], with[3]] => x, |with, x| inward(x, with));
            }
            let start = parameters
                .get(1)
                .filter(|_| run == 0)
                .map(Tensor::values)
                .map_or(Start::Zero, Start::Bias);
            let (a, b) = (parameters[0].panel().column_range(rows.clone()), x.panel());
            let sums = &mut share.sums.resize(first.rows, b.columns()).panel_mut();
            kernel.multiply(
                &Product { a, b, transpose_b: false, start, finish: Finish::Store },
                sums,
            );
        });
    }

    /// Writes the value of `first` for a block of `samples`.
    pub fn add_up(&self, first: &Node, samples: Range<usize>, tape: &mut Tape<T>) {
        let (kernel, (value, kept)) = (tape.kernel, tape.value_and_kept_mut(first.output));
        let shares = self.shares.iter().filter(|share| share.samples.contains(&samples.start));
        let mut terms = shares.map(|share| {
            &share.sums.padded()
                [(samples.start - share.samples.start) * share.sums.panel().stride()..]
        });
        kernel.add_up(&mut terms, value.resize(first.rows, samples.len()).padded_mut());
        if let Op::Fused(fused) = &first.op {
            fused.activate(kernel, value, Some(kept));
        }
    }

    /// The first input of the run that has this `input`.
    pub fn start_of(&self, input: usize) -> usize {
        self.shares
            .iter()
            .find(|share| share.rows.contains(&input))
            .map_or(0, |share| share.rows.start)
    }

    /// Adds the terms for weights whose columns are counted from the run that begins at `start`.
    pub fn add_weight_terms(&self, start: usize, sum: &mut GradientSum<'_, T>) {
        for share in self.shares.iter().filter(|share| share.rows.start == start) {
            sum.add_outer(
                self.deltas.panel().column_range(share.samples.clone()),
                share.inputs.panel(),
            );
        }
    }

    pub fn bias_term(&self) -> Term<'_, T> {
        Term::Delta(&self.deltas)
    }
}
