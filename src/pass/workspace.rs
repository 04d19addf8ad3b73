//! A batch's pass in two phases: activations and deltas by blocks of samples, then gradients by
//! pieces of the parameters.

use alloc::vec::Vec;
use core::{mem, ops::Range, slice};

use super::block::{Block, Context, keeps_slopes};
use super::first_sums::FirstSums;
use super::gradient::{GradientScratch, Source};
use super::objective::{Batch, Objective};
use super::pieces::{PIECE_COLUMNS, Pieces};
use super::plan::{Exchange, Plan};
use super::request::{Depth, Request, Seed};
use super::threads;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Kernel;
use crate::kernel::element::stride_for;
use crate::kernel::parameters::Layout;
use crate::kernel::product::Claim;
use crate::network::{Gradients, Network};

/// The scratch of a pass. It grows to fit, and is reused without allocating.
#[derive(Debug)]
pub(crate) struct Workspace<T: Float> {
    kernel: Kernel<T>,
    /// What the scratch was made for: each layer's layout, and whether it keeps slopes.
    shape: Vec<(Layout, bool)>,
    /// The last pass's plan, and how many blocks it used.
    plan: Plan,
    used: usize,
    blocks: Vec<Block<T>>,
    first_sums: FirstSums<T>,
    /// One for each block, where gradients are exchanged.
    locals: Vec<Gradients<T>>,
    team: Vec<Scratch<T>>,
}

/// One thread's scratch for the first phase.
#[derive(Debug, Default)]
struct Scratch<T> {
    band: Buffer<T>,
    gradient: GradientScratch<T>,
}

impl<T: Float> Workspace<T> {
    pub fn new(kernel: Kernel<T>) -> Self {
        Self {
            kernel,
            shape: Vec::new(),
            plan: Plan { threads: 1, block_len: 1, exchange: Exchange::Activations },
            used: 0,
            blocks: Vec::new(),
            first_sums: FirstSums::default(),
            locals: Vec::new(),
            team: Vec::new(),
        }
    }

    pub fn kernel(&self) -> Kernel<T> {
        self.kernel
    }

    /// The first phase. The batch must have been checked against the network and the seed.
    pub fn run(&mut self, network: &Network<T>, batch: Batch<'_, T>, request: &Request<'_>) {
        self.run_on(usize::MAX, network, batch, request);
    }

    /// Like [`run`](Self::run). A pass that goes back uses at most `most_threads`, in both phases.
    pub fn run_on(
        &mut self,
        most_threads: usize,
        network: &Network<T>,
        batch: Batch<'_, T>,
        request: &Request<'_>,
    ) {
        let plan = match request.depth {
            Depth::Loss => Plan::forward::<T>(network.layouts(), batch.len),
            depth => Plan::backward::<T>(
                network.layouts(),
                batch.len,
                depth == Depth::Layer(0),
                most_threads,
            ),
        };
        self.prepare(network, plan, batch.len);
        let (kernel, Plan { threads, block_len, exchange }) = (self.kernel, plan);
        let (blocks, team) = (
            self.blocks[..self.used].iter_mut().enumerate(),
            &mut self.team[..threads.min(self.used)],
        );
        let context = Context { kernel, network, request, batch_len: batch.len, first_sums: None };
        if exchange == Exchange::Gradients {
            let blocks = blocks.zip(&mut self.locals);
            return threads::for_each(blocks, team, |((index, block), local), own| {
                block.run(&context, batch.part(index, block_len), index * block_len, &mut own.band);
                take_gradient(kernel, block, request, local, &mut own.gradient);
            });
        }
        if exchange == Exchange::Activations {
            return threads::for_each(blocks, team, |(index, block), own| {
                block.run(&context, batch.part(index, block_len), index * block_len, &mut own.band)
            });
        }
        self.first_sums.compute(kernel, network, batch, threads);
        let (mut deltas, stride) = (
            mem::take(&mut self.first_sums.deltas),
            stride_for::<T>(network.layers()[0].outputs()),
        );
        let context = Context { first_sums: Some(&self.first_sums), ..context };
        let parts = deltas[..stride * batch.len].chunks_mut(stride * block_len);
        threads::for_each(blocks.zip(parts), team, |((index, block), part), own| {
            block.run(&context, batch.part(index, block_len), index * block_len, &mut own.band);
            part.copy_from_slice(&block.levels[1].deltas[..part.len()]);
        });
        self.first_sums.deltas = deltas;
    }

    fn prepare(&mut self, network: &Network<T>, plan: Plan, samples: usize) {
        let shape = network.layers().iter().map(|layer| (*layer.layout(), keeps_slopes(layer)));
        if !shape.clone().eq(self.shape.iter().copied()) {
            *self = Self { shape: shape.collect(), ..Self::new(self.kernel) };
        }
        (self.plan, self.used) = (plan, samples.div_ceil(plan.block_len));
        for index in 0..self.used {
            match self.blocks.get_mut(index) {
                Some(block) if block.losses.len() >= plan.block_len => {}
                Some(block) => *block = Block::new(network, plan.block_len),
                None => self.blocks.push(Block::new(network, plan.block_len)),
            }
        }
        while plan.exchange == Exchange::Gradients && self.locals.len() < self.used {
            self.locals.push(Gradients::zeros(network));
        }
        if self.team.len() < plan.threads {
            self.team.resize_with(plan.threads, Scratch::default);
        }
    }

    /// Adds the last pass's weighted losses to `total`, in order.
    pub fn add_losses(&self, total: f64) -> f64 {
        let losses = self.blocks().iter().flat_map(|block| &block.losses[..block.len]);
        losses.fold(total, |total, loss| total + loss.as_double())
    }

    /// The loss over all of `batch`, scored `part_len` samples at a time. The result does not
    /// depend on `part_len`.
    pub fn evaluate(
        &mut self,
        network: &Network<T>,
        objective: &Objective<'_>,
        batch: Batch<'_, T>,
        part_len: usize,
    ) -> f64 {
        // Dividing by the mean weight keeps huge and tiny weights within the range of `T`.
        let total_weight = objective.total_weight(batch);
        let unit = total_weight / batch.len as f64;
        let request = Request {
            seed: Seed::Loss { objective, divisor: unit },
            depth: Depth::Loss,
            frozen: &[],
            dropout_key: None,
        };
        let total = (0..batch.len.div_ceil(part_len)).fold(0.0, |total, index| {
            self.run(network, batch.part(index, part_len), &request);
            self.add_losses(total)
        });
        total * unit / objective.divisor(total_weight)
    }

    pub(super) fn blocks(&self) -> &[Block<T>] {
        &self.blocks[..self.used]
    }

    /// The threads that the second phase should use.
    pub fn threads(&self) -> usize {
        self.plan.threads
    }

    /// The columns of stored weights in a piece. Small layers are cut finer to give each thread some.
    pub fn piece_columns(&self, layout: &Layout) -> usize {
        if self.plan.threads == 1 || self.plan.exchange == Exchange::FirstSums {
            return PIECE_COLUMNS;
        }
        (layout.stored().1 / (2 * self.plan.threads)).next_multiple_of(16).clamp(16, PIECE_COLUMNS)
    }

    /// The second phase for one piece: writes the gradient by `range` of the layer's buffer.
    pub fn gradient(
        &self,
        layer: usize,
        range: Range<usize>,
        gradient: &mut [T],
        scratch: &mut GradientScratch<T>,
        claim: Option<&Claim>,
    ) {
        if self.plan.exchange == Exchange::Gradients {
            let mut shares = self.locals[..self.used]
                .iter()
                .map(|local| &local.layer(layer).values()[range.clone()]);
            return self.kernel.add_up(&mut shares, gradient);
        }
        let first_sums =
            (layer == 0 && self.plan.exchange == Exchange::FirstSums).then_some(&self.first_sums);
        let source = Source {
            blocks: self.blocks(),
            first_sums,
            layer,
            layout: &self.shape[layer].0,
            // No other thread reads the weights of a share.
            claim: claim.filter(|_| first_sums.is_none()),
        };
        source.gradient(self.kernel, range, gradient, scratch);
    }

    /// The second phase for the layers that are `wanted`. `scratch` has an element for each thread.
    pub fn gradients(
        &self,
        gradients: &mut Gradients<T>,
        wanted: impl Fn(usize) -> bool + Sync,
        scratch: &mut [impl AsMut<GradientScratch<T>> + Send],
    ) {
        let layers = gradients.by_layer_mut().enumerate().filter(|(layer, _)| wanted(*layer));
        let pieces = layers.flat_map(|(layer, values)| {
            let columns = self.piece_columns(values.layout());
            Pieces::new(layer, values, &mut [], 0, columns)
        });
        threads::for_each(pieces, scratch, |piece, scratch| {
            self.gradient(piece.layer, piece.range, piece.values, scratch.as_mut(), None)
        });
    }
}

/// Writes the gradient of one block alone.
fn take_gradient<T: Float>(
    kernel: Kernel<T>,
    block: &Block<T>,
    request: &Request<'_>,
    gradients: &mut Gradients<T>,
    scratch: &mut GradientScratch<T>,
) {
    let layers = gradients
        .by_layer_mut()
        .enumerate()
        .filter(|(layer, _)| request.frozen.get(*layer) != Some(&true));
    for piece in
        layers.flat_map(|(layer, values)| Pieces::new(layer, values, &mut [], 0, PIECE_COLUMNS))
    {
        let source = Source {
            blocks: slice::from_ref(block),
            first_sums: None,
            layer: piece.layer,
            layout: piece.layout,
            claim: None,
        };
        source.gradient(kernel, piece.range, piece.values, scratch);
    }
}
