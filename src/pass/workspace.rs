//! A batch's pass in two phases: activations and deltas by blocks of samples, then gradients by
//! pieces of the parameters. Each gradient is summed in sample order, whatever the threads do.

use alloc::vec::Vec;
use core::ops::Range;

use super::block::{Block, Context, keeps_slopes, repays_transposing};
use super::objective::{Batch, Objective};
use super::pieces::Pieces;
use super::plan::Plan;
use super::threads;
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Kernel;
use crate::kernel::element::stride_for;
use crate::kernel::panel::{Panel, PanelMut};
use crate::kernel::parameters::{Layout, Part};
use crate::kernel::stage::{Evidence, GRADIENT_COLUMNS, spare_len};
use crate::network::{Gradients, Network};

/// Where the gradient starts.
#[derive(Clone, Copy)]
pub(crate) enum Seed<'a> {
    /// At a loss. Each sample's weight is divided by `divisor`.
    Loss { objective: &'a Objective<'a>, divisor: f64 },
    /// At the outputs. The dataset's targets are the gradient there.
    OutputGradient,
}

/// How far back the deltas go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Not at all: only the loss is wanted.
    Loss,
    /// Down to this layer.
    Layer(usize),
    Inputs,
}

impl Depth {
    /// Whether deltas go on through the weights of `layer`.
    pub(super) fn passes_below(self, layer: usize) -> bool {
        match self {
            Self::Loss => false,
            Self::Layer(lowest) => layer > lowest,
            Self::Inputs => true,
        }
    }
}

/// What a pass is to compute.
pub(crate) struct Request<'a> {
    pub seed: Seed<'a>,
    pub depth: Depth,
    /// Turns dropout on.
    pub dropout_key: Option<u64>,
}

impl Request<'_> {
    pub(super) fn reads_logits(&self) -> bool {
        matches!(self.seed, Seed::Loss { objective, .. } if objective.reads_logits)
    }
}

/// One thread's scratch for the second phase.
#[derive(Debug, Default)]
pub(crate) struct GradientScratch<T> {
    spare: Buffer<T>,
}

impl<T> AsMut<Self> for GradientScratch<T> {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

/// The scratch of a pass. It grows to fit, and is reused without allocating.
#[derive(Debug)]
pub(crate) struct Workspace<T: Float> {
    kernel: &'static dyn Kernel<T>,
    /// What the blocks were made for: each layer's layout, and whether it keeps slopes.
    shape: Vec<(Layout, bool)>,
    capacity: usize,
    blocks: Vec<Block<T>>,
    /// How many blocks, and how many threads, the last pass used.
    used: usize,
    threads: usize,
    transposed: Vec<Option<Buffer<T>>>,
}

impl<T: Float> Workspace<T> {
    pub fn new(kernel: &'static dyn Kernel<T>) -> Self {
        Self {
            kernel,
            shape: Vec::new(),
            capacity: 0,
            blocks: Vec::new(),
            used: 0,
            threads: 1,
            transposed: Vec::new(),
        }
    }

    pub fn kernel(&self) -> &'static dyn Kernel<T> {
        self.kernel
    }

    /// The first phase. The batch must have been checked against the network and the seed.
    pub fn run(&mut self, network: &Network<T>, batch: Batch<'_, T>, request: &Request<'_>) {
        let passes = if request.depth == Depth::Loss { 1 } else { 3 };
        let Plan { threads, block_len } = Plan::new::<T>(network.layouts(), batch.len, passes);
        (self.used, self.threads) = (batch.len.div_ceil(block_len), threads);
        self.fit_to(network, block_len);
        for (index, (layer, transposed)) in
            network.layers().iter().zip(&mut self.transposed).enumerate()
        {
            if request.depth.passes_below(index) && repays_transposing(layer, batch.len) {
                let (rows, columns) = (layer.inputs(), layer.outputs());
                let transposed = transposed
                    .get_or_insert_with(|| Buffer::zeros(stride_for::<T>(rows) * columns));
                let (weights, band) = (
                    layer.parameters().panel(),
                    columns.div_ceil(threads).next_multiple_of(T::LINE),
                );
                let bands = transposed.chunks_mut(band * stride_for::<T>(rows)).enumerate();
                threads::for_each(bands, &mut alloc::vec![(); threads], |(index, to), ()| {
                    let from = weights.row_range(index * band..columns.min((index + 1) * band));
                    self.kernel.transpose(from, PanelMut::packed(to, rows, from.rows()));
                });
            }
        }
        let context = Context {
            kernel: self.kernel,
            network,
            request,
            transposed: &self.transposed,
            batch_len: batch.len,
        };
        let blocks = self.blocks[..self.used].iter_mut().enumerate();
        threads::for_each(
            blocks,
            &mut alloc::vec![(); threads.min(self.used)],
            |(index, block), ()| {
                block.run(&context, batch.part(index, block_len), index * block_len);
            },
        );
    }

    fn fit_to(&mut self, network: &Network<T>, block_len: usize) {
        let shape = network.layers().iter().map(|layer| (*layer.layout(), keeps_slopes(layer)));
        if !shape.clone().eq(self.shape.iter().copied()) {
            self.shape = shape.collect();
            self.transposed = self.shape.iter().map(|_| None).collect();
            self.capacity = 0;
        }
        if self.capacity < block_len {
            self.blocks.clear();
            self.capacity = block_len;
        }
        while self.blocks.len() < self.used {
            self.blocks.push(Block::new(network, self.capacity));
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
        self.threads
    }

    /// The columns of stored weights in a piece. Small layers are cut finer to give each thread some.
    pub fn piece_columns(&self, layout: &Layout) -> usize {
        if self.threads == 1 {
            GRADIENT_COLUMNS
        } else {
            (layout.stored().1 / (2 * self.threads))
                .next_multiple_of(16)
                .clamp(16, GRADIENT_COLUMNS)
        }
    }

    /// The second phase for one piece: writes the gradient by `range` of the layer's buffer.
    pub fn gradient(
        &self,
        layer: usize,
        range: Range<usize>,
        gradient: &mut [T],
        scratch: &mut GradientScratch<T>,
    ) {
        let layout = &self.shape[layer].0;
        let weights_end = range.end.min(layout.weights_len());
        let (by_weights, by_vectors) = gradient.split_at_mut(weights_end - range.start);
        let columns = range.start / layout.stride()..weights_end / layout.stride();
        scratch.spare.reserve(spare_len::<T>(layout));
        let evidence = LayerEvidence { blocks: self.blocks(), layer };
        self.kernel.weight_gradient(layout, columns, &evidence, by_weights, &mut scratch.spare);
        if by_vectors.is_empty() {
            return;
        }
        by_vectors.fill(T::ZERO);
        for part in layout.parts() {
            let totals = &mut by_vectors[layout.range(part).start - weights_end..];
            for block in self.blocks() {
                let values = &block.levels[layer + 1];
                let (terms, factors) = match (part, &values.norm) {
                    (Part::Gain, Some(norm)) => (&norm.deltas, Some(&norm.standardised)),
                    (Part::Shift, Some(norm)) => (&norm.deltas, None),
                    _ => (&values.deltas, None),
                };
                let factors = factors.map(|factors| factors.panel(values.rows, block.len));
                self.kernel.add_columns(terms.panel(values.rows, block.len), factors, totals);
            }
        }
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
            self.gradient(piece.layer, piece.range, piece.values, scratch.as_mut())
        });
    }
}

struct LayerEvidence<'a, T> {
    blocks: &'a [Block<T>],
    layer: usize,
}

impl<T: Float> Evidence<T> for LayerEvidence<'_, T> {
    fn blocks(&self) -> usize {
        self.blocks.len()
    }

    fn block(&self, index: usize) -> (Panel<'_, T>, Panel<'_, T>) {
        let block = &self.blocks[index];
        let (below, own) = (&block.levels[self.layer], &block.levels[self.layer + 1]);
        (below.activations.panel(below.rows, block.len), own.deltas.panel(own.rows, block.len))
    }
}
