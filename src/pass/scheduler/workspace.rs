//! The tapes of a batch's blocks, and the two phases over them.

use alloc::{sync::Arc, vec::Vec};
use core::{mem, ops::Range};

use nalgebra::DMatrix;

use super::lookups::Lookups;
use super::pieces::{ColumnScratch, Piece, Pieces};
use super::plan::{Exchange, Plan, Sizes};
use super::threads;
use super::wide_input::WideInput;
use crate::data::{Picked, reshape};
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Kernel;
use crate::kernel::gradient::{GradientScratch, GradientSum};
use crate::kernel::matrix::Matrix;
use crate::kernel::panel::{Panel, PanelMut};
use crate::kernel::sweep::map;
use crate::kernel::tensor::{Layout, Role, Tensor};
use crate::network::{Gradients, Layouts, Network};
use crate::op::{Program, Purpose, Scratch};
use crate::pass::scores::Scores;
use crate::pass::tape::{Placement, Tape, Wanted};
use crate::pass::{backward, forward, gradient_terms};

/// A forward pass to make.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a, T: Float> {
    pub network: &'a Network<T>,
    pub program: &'a Arc<Program>,
    pub inputs: Picked<'a, T>,
    /// The program's further inputs, with a column for each sample.
    pub directions: &'a [Matrix<T>],
    pub dropout_key: u64,
    /// The place of the first sample in a batch that several workers share.
    pub offset: usize,
}

impl<'a, T: Float> Request<'a, T> {
    #[inline]
    pub fn new(network: &'a Network<T>, program: &'a Arc<Program>, inputs: Picked<'a, T>) -> Self {
        Self { network, program, inputs, directions: &[], dropout_key: 0, offset: 0 }
    }
}

/// What happens to a block between the way forward and the way back, given its samples' places in the batch.
pub(crate) type Turn<'a, T> = &'a (dyn Fn(&mut Tape<T>, &mut Scores<T>, Range<usize>) + Sync);

/// The scratch of a batch. It grows to fit, and is reused without allocating.
#[derive(Clone, Debug)]
pub(crate) struct Workspace<T: Float> {
    pub most_threads: usize,
    record: Record<T>,
    sizes: Sizes,
    seats: Vec<Seat<T>>,
}

/// What the first phase leaves for the second.
#[derive(Clone, Debug)]
struct Record<T: Float> {
    kernel: Kernel<T>,
    program: Option<Arc<Program>>,
    plan: Plan,
    /// The plan uses the first `used`.
    blocks: Vec<Block<T>>,
    used: usize,
    wide_input: WideInput<T>,
    /// For each tensor, if the program reads any by index.
    lookups: Vec<Lookups<T>>,
}

#[derive(Clone, Debug)]
struct Block<T: Float> {
    tape: Tape<T>,
    scores: Scores<T>,
    /// Where gradients are exchanged: that of this block alone.
    gradients: Option<Gradients<T>>,
}

/// One thread's scratch.
#[derive(Clone, Debug, Default)]
struct Seat<T: Float> {
    backward: Scratch<T>,
    sum: GradientScratch<T>,
    piece: Buffer<T>,
    column: ColumnScratch<T>,
}

impl<T: Float> Workspace<T> {
    pub fn new() -> Self {
        let record = Record {
            kernel: T::kernel(),
            program: None,
            plan: Plan::default(),
            blocks: Vec::new(),
            used: 0,
            wide_input: WideInput::default(),
            lookups: Vec::new(),
        };
        Self { most_threads: usize::MAX, record, sizes: Sizes::default(), seats: Vec::new() }
    }

    #[inline]
    pub fn kernel(&self) -> Kernel<T> {
        self.record.kernel
    }

    #[inline]
    pub fn plan(&self) -> Plan {
        self.record.plan
    }

    #[inline]
    pub fn has_run(&self, program: &Arc<Program>) -> bool {
        self.record.program.as_ref().is_some_and(|own| Arc::ptr_eq(own, program))
    }

    pub fn forward(&mut self, request: &Request<'_, T>, turn: Turn<'_, T>) {
        self.prepare(request, false);
        self.run_blocks(request.network, Some(request), turn, None);
    }

    /// Goes back through the last forward pass, from the deltas that `turn` seeds.
    pub fn backward(&mut self, network: &Network<T>, wanted: Wanted<'_>, turn: Turn<'_, T>) {
        self.run_blocks(network, None, turn, Some(wanted));
    }

    /// Both at once, so that a block goes back while it is still in the cache.
    pub fn forward_and_backward(
        &mut self,
        request: &Request<'_, T>,
        wanted: Wanted<'_>,
        turn: Turn<'_, T>,
    ) {
        self.prepare(request, wanted.tensor(0) && !wanted.inputs);
        self.run_blocks(request.network, Some(request), turn, Some(wanted));
    }

    fn prepare(
        &mut self,
        &Request { network, program, inputs, .. }: &Request<'_, T>,
        trains_first: bool,
    ) {
        if !self.has_run(program) {
            (self.record.program, self.sizes) =
                (Some(program.clone()), Sizes::of_program::<T>(network.architecture(), program));
        }
        let Record { kernel, plan, blocks, used, .. } = &mut self.record;
        let sizes = self.sizes.with_entries(inputs.from.mean_entries());
        *plan = match program.purpose {
            Purpose::Prediction => sizes.forward_plan(inputs.len),
            _ => sizes.backward_plan(inputs.len, trains_first, self.most_threads),
        };
        *used = plan.blocks();
        while blocks.len() < *used {
            blocks.push(Block {
                tape: Tape::new(*kernel),
                scores: Scores::default(),
                gradients: None,
            });
        }
        if self.seats.len() < plan.threads {
            self.seats.resize_with(plan.threads, Seat::default);
        }
    }

    /// The first phase: each block goes forward if there is a `request`, and back if anything is `wanted`.
    fn run_blocks(
        &mut self,
        network: &Network<T>,
        request: Option<&Request<'_, T>>,
        turn: Turn<'_, T>,
        wanted: Option<Wanted<'_>>,
    ) {
        let Record { kernel, program: Some(program), plan, blocks, used, wide_input, .. } =
            &mut self.record
        else {
            return;
        };
        let wide_layer = program.first_dense().filter(|_| plan.exchange == Exchange::PartialSums);
        if let Some((first, request)) = wide_layer.zip(request) {
            wide_input.multiply(
                *kernel,
                network,
                &program.operations()[first],
                request.inputs,
                plan,
            );
        }
        let run = |index: usize,
                   Block { tape, scores, gradients }: &mut Block<T>,
                   seat: &mut Seat<T>,
                   wide_input: &WideInput<T>| {
            let samples = plan.samples_of(index);
            if let Some(request) = request {
                tape.start(
                    program,
                    Placement {
                        position: request.offset + samples.start,
                        batch_len: plan.samples,
                        dropout_key: request.dropout_key,
                    },
                );
                match wide_layer {
                    Some(first) => {
                        wide_input.add_up(&program.operations()[first], samples.clone(), tape)
                    }
                    None => load(request, samples.clone(), tape),
                }
                forward(
                    &program.operations()[wide_layer.map_or(0, |first| first + 1)..],
                    network,
                    tape,
                );
            }
            let Some(wanted) = wanted else { return turn(tape, scores, samples) };
            tape.clear_deltas(program, wanted);
            turn(tape, scores, samples);
            // A thread's scratch is in its cache, whichever block it takes.
            mem::swap(&mut tape.scratch, &mut seat.backward);
            backward(program, network, tape);
            mem::swap(&mut tape.scratch, &mut seat.backward);
            if plan.exchange == Exchange::Gradients {
                let pieces =
                    Pieces::new(Gradients::in_slot(gradients, network).tensors_mut(), wanted);
                pieces.for_each(
                    &Plan::on(1),
                    |_| false,
                    core::slice::from_mut(seat),
                    |Piece { number, layout, columns, values, .. }, seat| {
                        let mut sum = GradientSum::new(
                            *kernel,
                            layout,
                            columns,
                            plan.block_len,
                            values,
                            &mut seat.sum,
                        );
                        gradient_terms(
                            program,
                            (number, layout.role),
                            [&*tape].into_iter(),
                            |term| sum.add(term),
                        );
                        sum.finish();
                    },
                );
            }
        };
        let (blocks, seats) =
            (blocks[..*used].iter_mut().enumerate(), &mut self.seats[..plan.threads.min(*used)]);
        let Some(first) = wide_layer.map(|first| program.operations()[first].output) else {
            return threads::for_each(blocks, seats, |(index, block), seat| {
                run(index, block, seat, wide_input)
            });
        };
        let mut deltas = mem::take(&mut wide_input.deltas);
        let len = deltas.panel().stride() * plan.block_len;
        threads::for_each(
            blocks.zip(deltas.padded_mut().chunks_mut(len)),
            seats,
            |((index, block), copy), seat| {
                run(index, block, seat, wide_input);
                block.tape.delta(first).inspect(|delta| copy.copy_from_slice(delta.padded()));
            },
        );
        wide_input.deltas = deltas;
    }

    /// Adds the last pass's weighted losses to `total`, in order.
    pub fn add_losses(&self, total: f64) -> f64 {
        let add = |total, block: &Block<T>| {
            block.scores.losses.iter().fold(total, |total, loss| total + loss.as_double())
        };
        self.record.blocks().iter().fold(total, add)
    }

    pub fn tapes(&self) -> impl Iterator<Item = &Tape<T>> + Clone {
        self.record.tapes()
    }

    pub fn write_outputs(&self, to: &mut DMatrix<T>) {
        let Some(program) = &self.record.program else { return };
        let output = program.outputs[0];
        self.join(program.nodes()[output].rows, self.tapes().map(|tape| tape.value(output)), to);
    }

    /// If they were not wanted, `to` is left with no columns.
    pub fn write_input_deltas(&self, to: &mut DMatrix<T>) {
        let Some(program) = &self.record.program else { return };
        self.join(program.nodes()[0].rows, self.tapes().filter_map(|tape| tape.delta(0)), to);
    }

    /// Puts the blocks' `parts` side by side, in the storage that `to` has.
    fn join<'a>(
        &self,
        rows: usize,
        parts: impl Iterator<Item = &'a Matrix<T>> + Clone,
        to: &mut DMatrix<T>,
    ) {
        reshape(to, rows, parts.clone().map(Matrix::columns).sum());
        let targets = to.as_mut_slice().chunks_mut(rows * self.record.plan.block_len);
        parts.zip(targets).for_each(|(part, to)| self.kernel().scatter(part.panel(), to));
    }

    /// The second phase: gives `work` each of the `pieces` with its gradient, while that is in the
    /// cache. Of a tensor that is read by index, it is given just the columns that were read.
    #[inline]
    pub fn for_each_gradient<'a>(
        &mut self,
        layouts: &Layouts,
        pieces: Pieces<'a, T, impl Iterator<Item = &'a mut Tensor<T>>>,
        work: impl Fn(Piece<'_, T>, &[T]) + Sync,
    ) {
        self.record.collect_lookups(layouts, pieces.wanted);
        let Self { record, seats, .. } = self;
        let is_sparse = |number| record.lookups_of(number).is_some();
        pieces.for_each(
            &record.plan,
            is_sparse,
            &mut seats[..record.plan.threads],
            |piece, Seat { sum, piece: gradient, column, .. }| {
                if let Some(lookups) = record.lookups_of(piece.number) {
                    return lookups.for_each_column(
                        record.kernel,
                        |block| &record.blocks[block].tape,
                        piece,
                        column,
                        &work,
                    );
                }
                gradient.reserve(piece.values.len());
                let gradient = &mut gradient[..piece.values.len()];
                record.gradient((piece.number, piece.layout), piece.columns.clone(), gradient, sum);
                work(piece, gradient);
            },
        );
    }

    /// The second phase, for the tensors of `gradients` that are `wanted`.
    pub fn write_gradients(&mut self, gradients: &mut Gradients<T>, wanted: Wanted<'_>) {
        self.record.collect_lookups(gradients.layouts(), wanted);
        let Self { record, seats, .. } = self;
        let tensors = gradients.overwrite(|number| {
            wanted.tensor(number).then(|| record.lookups_of(number).map(|lookups| &lookups.columns))
        });
        let is_sparse = |number| record.lookups_of(number).is_some();
        Pieces::new(tensors, wanted).for_each(
            &record.plan,
            is_sparse,
            &mut seats[..record.plan.threads],
            |piece, seat| match record.lookups_of(piece.number) {
                Some(lookups) => lookups.for_each_column(
                    record.kernel,
                    |block| &record.blocks[block].tape,
                    piece,
                    &mut seat.column,
                    |column, gradient| column.values.copy_from_slice(gradient),
                ),
                None => record.gradient(
                    (piece.number, piece.layout),
                    piece.columns,
                    piece.values,
                    &mut seat.sum,
                ),
            },
        );
    }

    /// Like [`write_gradients`](Self::write_gradients), but adds to what they hold.
    pub fn add_gradients(&mut self, gradients: &mut Gradients<T>, wanted: Wanted<'_>) {
        let (kernel, layouts) = (self.kernel(), gradients.layouts().clone());
        self.for_each_gradient(&layouts, Pieces::new(gradients.tensors_mut(), wanted), |piece, gradient| {
            let ((rows, _), columns, stride) = (piece.layout.stored(), piece.columns.len(), piece.layout.stride());
            let mut totals = PanelMut::new(piece.values, rows, columns, stride);
            map!(kernel, [Panel::new(gradient, rows, columns, stride)] => totals, |[term], total| total + term);
        });
    }
}

impl<T: Float> Record<T> {
    #[inline]
    fn blocks(&self) -> &[Block<T>] {
        &self.blocks[..self.used]
    }

    #[inline]
    fn tapes(&self) -> impl Iterator<Item = &Tape<T>> + Clone {
        self.blocks().iter().map(|block| &block.tape)
    }

    #[inline]
    fn lookups_of(&self, number: usize) -> Option<&Lookups<T>> {
        self.lookups
            .get(number)
            .filter(|_| self.program.as_ref().is_some_and(|program| program.is_looked_up[number]))
    }

    #[inline]
    fn collect_lookups(&mut self, layouts: &Layouts, wanted: Wanted<'_>) {
        let Self { program: Some(program), blocks, used, lookups, .. } = self else { return };
        lookups.resize_with(program.is_looked_up.len(), Lookups::default);
        for (number, (lookups, layout)) in lookups.iter_mut().zip(layouts.iter()).enumerate() {
            if program.is_looked_up[number] && wanted.tensor(number) {
                lookups.collect(
                    program,
                    (number, layout),
                    blocks[..*used].iter().map(|block| &block.tape),
                );
            }
        }
    }

    /// Writes the gradient by some stored `columns` of a tensor, summed in the order of the samples.
    fn gradient(
        &self,
        (number, layout): (usize, &Layout),
        columns: Range<usize>,
        gradient: &mut [T],
        scratch: &mut GradientScratch<T>,
    ) {
        let Self { kernel, program: Some(program), plan, wide_input, .. } = self else { return };
        if plan.exchange == Exchange::Gradients {
            let own = self.blocks().iter().flat_map(|block| &block.gradients);
            return kernel.add_up(
                &mut own.map(|own| &own.tensor(number).values()[layout.span(&columns)]),
                gradient,
            );
        }
        let is_wide = plan.exchange == Exchange::PartialSums
            && program.first_dense().is_some_and(|first| {
                program.operations()[first].parameters.numbers.contains(&number)
            });
        let start = if is_wide { wide_input.start_of(columns.start) } else { 0 };
        let mut sum = GradientSum::new(
            *kernel,
            layout,
            columns.start - start..columns.end - start,
            plan.samples,
            gradient,
            scratch,
        );
        match (is_wide, layout.role) {
            (false, role) => {
                gradient_terms(program, (number, role), self.tapes(), |term| sum.add(term))
            }
            (true, Role::Weights) => wide_input.add_weight_terms(start, &mut sum),
            (true, _) => sum.add(wide_input.bias_term()),
        }
        sum.finish();
    }
}

/// Writes a block's inputs on its tape.
#[inline(always)]
fn load<T: Float>(request: &Request<'_, T>, samples: Range<usize>, tape: &mut Tape<T>) {
    request.inputs.range(samples.clone()).load_as(
        request.program.takes_entries,
        tape.kernel,
        tape.value_mut(0),
    );
    for (input, direction) in (1..).zip(request.directions) {
        tape.value_mut(input).copy_columns(direction, samples.clone());
    }
}
