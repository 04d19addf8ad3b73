//! A block of samples carried through a network, with what its derivatives need.
//!
//! With sums `z = W x + b` and activations `y = f(z)`, a layer takes part in three sweeps:
//!
//! | sweep | carries | rule |
//! |---|---|---|
//! | [`push`](Tape::push) | a tangent, up | `ż = W ẋ`, `ẏ = f' ż` |
//! | [`pull`](Tape::pull) | an adjoint, down | `δ = f' g`, `g below = Wᵀ δ` |
//! | [`pull_tangent`](Tape::pull_tangent) | how `pull` changes along `push` | `δ̇ = f' ġ + f'' ż g`, `ġ below = Wᵀ δ̇` |
//!
//! A sweep can carry several *copies* of the block at once, one after another in the columns, each
//! with its own seed. All values are in the network's units, inside its scalings.

use alloc::{vec, vec::Vec};

use nalgebra::ComplexField;

use crate::error::{Error, Result};
use crate::float::Float;
use crate::kernel::buffer::Buffer;
use crate::kernel::dispatch::Kernel;
use crate::kernel::element::{LINE_BYTES, stride_for};
use crate::kernel::norm::NormRecord;
use crate::kernel::pairs::Pairs;
use crate::kernel::panel::{Panel, PanelMut};
use crate::kernel::parameters::Part;
use crate::kernel::product::{Finish, Product, Start};
use crate::kernel::stage::{Record, Response, Until};
use crate::kernel::transfer::Pick;
use crate::kernel::view::View;
use crate::network::{Layer, Network};

/// The highest derivative of the activations that is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    First,
    Second,
}

/// Room for up to some number of columns of one height.
#[derive(Clone, Debug)]
pub(super) struct Sheet<T: Float> {
    rows: usize,
    values: Buffer<T>,
}

impl<T: Float> Sheet<T> {
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { rows, values: Buffer::zeros(stride_for::<T>(rows) * columns) }
    }

    #[inline]
    pub fn first(&self, columns: usize) -> Panel<'_, T> {
        self.values.panel(self.rows, columns)
    }

    #[inline]
    pub fn first_mut(&mut self, columns: usize) -> PanelMut<'_, T> {
        self.values.panel_mut(self.rows, columns)
    }

    /// The first columns, set to zero.
    #[inline]
    pub fn cleared(&mut self, columns: usize) -> PanelMut<'_, T> {
        self.values[..stride_for::<T>(self.rows) * columns].fill(T::ZERO);
        self.first_mut(columns)
    }

    /// Copy `index` of a block of `len` samples.
    fn copy_mut(&mut self, index: usize, len: usize) -> PanelMut<'_, T> {
        let start = index * len * stride_for::<T>(self.rows);
        PanelMut::packed(&mut self.values[start..], self.rows, len)
    }

    pub fn take_from(&mut self, other: &Self, columns: usize) {
        let len = stride_for::<T>(self.rows) * columns;
        self.values[..len].copy_from_slice(&other.values[..len]);
    }
}

/// One quantity on either side of a layer's activation and normalisation.
#[derive(Clone, Debug)]
pub(super) struct Sides<T: Float> {
    pub sums: Sheet<T>,
    pub activations: Sheet<T>,
}

#[derive(Clone, Debug)]
pub(super) struct NormLevel<T: Float> {
    pub standardised: Sheet<T>,
    /// The adjoints of the normalised sums.
    pub adjoints: Sheet<T>,
    inverse_deviations: Vec<T>,
    ones: Buffer<T>,
}

/// The scaled inputs, or what one layer makes of them.
#[derive(Clone, Debug)]
pub(super) struct Level<T: Float> {
    pub values: Sheet<T>,
    slopes: Sheet<T>,
    curvatures: Sheet<T>,
    pub norm: Option<NormLevel<T>>,
    pub tangents: Sides<T>,
    pub adjoints: Sides<T>,
    pub adjoint_tangents: Sides<T>,
    /// How the slopes change along the tangents.
    bends: Sheet<T>,
    /// The weights, inputs by outputs, unless the layer stores them so.
    transposed: Option<Sheet<T>>,
}

#[derive(Clone, Debug)]
pub(super) struct Tape<T: Float> {
    pub kernel: Kernel<T>,
    /// The inputs, then each layer.
    pub levels: Vec<Level<T>>,
    /// The samples that were last recorded.
    pub len: usize,
}

impl<T: Float> Tape<T> {
    /// Room for `copies` of a block of up to `samples`, with the weights that `network` has now.
    pub fn new(network: &Network<T>, samples: usize, copies: usize) -> Self {
        let level = |rows, layer: Option<&Layer<T>>| {
            let (single, wide) =
                (|| Sheet::new(rows, samples), || Sheet::new(rows, samples * copies));
            let sides = || Sides { sums: wide(), activations: wide() };
            let layout = layer.map(Layer::layout);
            let norm = layout.filter(|layout| layout.has_norm).map(|_| {
                let mut ones = Buffer::zeros(stride_for::<T>(rows));
                ones[..rows].fill(T::ONE);
                let inverse_deviations = vec![T::ZERO; samples];
                NormLevel { standardised: single(), adjoints: single(), inverse_deviations, ones }
            });
            Level {
                values: single(),
                slopes: single(),
                curvatures: single(),
                norm,
                tangents: sides(),
                adjoints: sides(),
                adjoint_tangents: sides(),
                bends: wide(),
                transposed: layout
                    .filter(|layout| !layout.transposed)
                    .map(|layout| Sheet::new(layout.inputs, rows)),
            }
        };
        let layers = network.layers().iter().map(|layer| level(layer.outputs(), Some(layer)));
        let levels = core::iter::once(level(network.inputs(), None)).chain(layers).collect();
        let mut tape = Self { kernel: T::kernel(), levels, len: 0 };
        tape.take_weights(network);
        tape
    }

    /// Must follow any change to the network's weights.
    pub fn take_weights(&mut self, network: &Network<T>) {
        for (layer, level) in network.layers().iter().zip(&mut self.levels[1..]) {
            if let Some(transposed) = &mut level.transposed {
                let to = transposed.first_mut(layer.outputs());
                self.kernel.transpose(layer.parameters().panel(), to);
            }
        }
    }

    #[inline]
    pub fn top(&self) -> &Level<T> {
        &self.levels[self.levels.len() - 1]
    }

    #[inline]
    pub fn top_mut(&mut self) -> &mut Level<T> {
        let top = self.levels.len() - 1;
        &mut self.levels[top]
    }

    /// Zeroed tangents of the inputs, to be seeded for [`push`](Self::push).
    #[inline]
    pub fn input_tangents(&mut self, copies: usize) -> PanelMut<'_, T> {
        self.levels[0].tangents.activations.cleared(copies * self.len)
    }

    /// Zeroed adjoints of the outputs, to be seeded for [`pull`](Self::pull).
    #[inline]
    pub fn output_adjoints(&mut self, copies: usize) -> PanelMut<'_, T> {
        let width = copies * self.len;
        self.top_mut().adjoints.activations.cleared(width)
    }

    /// The forward pass for `len` picked samples. It only fails for [`Order::Second`].
    pub fn record(
        &mut self,
        network: &Network<T>,
        (inputs, pick, len): (View<'_, T>, Pick<'_>, usize),
        order: Order,
    ) -> Result<()> {
        let (kernel, [scale, _]) = (self.kernel, network.scales());
        self.len = len;
        kernel.gather(&inputs, &pick, scale.as_ref(), &mut self.levels[0].values.first_mut(len));
        for (index, layer) in network.layers().iter().enumerate() {
            let (below, own) = around(&mut self.levels, index);
            let (stage, inputs) = (layer.stage(), below.values.first(len));
            let mut slopes = Some(own.slopes.first_mut(len));
            if order == Order::First {
                let norm = own.norm.as_mut().map(|norm| NormRecord {
                    standardised: norm.standardised.first_mut(len),
                    inverse_deviations: &mut norm.inverse_deviations,
                });
                let record = &mut Record { slopes, norm, ..Record::default() };
                kernel.forward(stage, inputs, &mut own.values.first_mut(len), record);
                continue;
            }
            let record = &mut Record { until: Until::Sums, ..Record::default() };
            kernel.forward(stage, inputs, &mut own.values.first_mut(len), record);
            curve(kernel, (index, layer), own.values.first(len), own.curvatures.first_mut(len))?;
            kernel.respond(&stage.response, &mut own.values.first_mut(len), slopes.as_mut());
        }
        Ok(())
    }

    /// Carries the tangents of the inputs up to the outputs.
    pub fn push(&mut self, network: &Network<T>, copies: usize) {
        let (kernel, len, width) = (self.kernel, self.len, copies * self.len);
        for (index, layer) in network.layers().iter().enumerate() {
            let (below, own) = around(&mut self.levels, index);
            let Sides { sums, activations } = &mut own.tangents;
            let (weights, from) =
                (layer.parameters().panel(), below.tangents.activations.first(width));
            if layer.layout().transposed {
                kernel.dot(weights, from, None, sums.first_mut(width));
            } else {
                product(kernel, weights, from, sums.first_mut(width));
            }
            if let Some(norm) = &mut own.norm {
                // Standardising has a symmetric Jacobian, so its backward rule also serves here.
                activations.take_from(sums, width);
                norm.carry(kernel, None, activations, len, copies);
                let gain = layer.parameters().padded(Part::Gain);
                let gain = Panel::new(gain, layer.outputs(), 1, gain.len());
                scale(kernel, activations.first(width), gain, false, sums.first_mut(width));
            }
            match layer.stage().response {
                Response::Softmax { log } => {
                    activations.take_from(sums, width);
                    for copy in 0..copies {
                        let (outputs, tangents) =
                            (own.values.first(len), activations.copy_mut(copy, len));
                        push_softmax(kernel, log, outputs, tangents);
                    }
                }
                _ => scale(
                    kernel,
                    sums.first(width),
                    own.slopes.first(len),
                    false,
                    activations.first_mut(width),
                ),
            }
        }
    }

    /// Pushes a unit change of one `input`, for each sample.
    pub fn push_input(&mut self, network: &Network<T>, input: usize) {
        let mut seeds = self.input_tangents(1);
        (0..seeds.columns()).for_each(|at| seeds.column(at)[input] = T::ONE);
        self.push(network, 1);
    }

    /// Carries the adjoints of the outputs down to level `floor`, where 0 is the inputs.
    pub fn pull(&mut self, network: &Network<T>, copies: usize, floor: usize) {
        let (kernel, len, width) = (self.kernel, self.len, copies * self.len);
        for (index, layer) in
            network.layers().iter().enumerate().skip(floor.saturating_sub(1)).rev()
        {
            let (below, own) = around(&mut self.levels, index);
            let Sides { sums, activations } = &mut own.adjoints;
            match layer.stage().response {
                Response::Softmax { log } => {
                    sums.take_from(activations, width);
                    for copy in 0..copies {
                        kernel.softmax_backward(
                            log,
                            own.values.first(len),
                            sums.copy_mut(copy, len),
                        );
                    }
                }
                _ => scale(
                    kernel,
                    activations.first(width),
                    own.slopes.first(len),
                    false,
                    sums.first_mut(width),
                ),
            }
            if let Some(norm) = &mut own.norm {
                norm.carry(kernel, Some(layer.parameters().padded(Part::Gain)), sums, len, copies);
            }
            if index >= floor {
                let to = below.adjoints.activations.first_mut(width);
                product(kernel, own.backward_weights(layer), own.adjoints.sums.first(width), to);
            }
        }
    }

    /// Pulls one `output`, with a factor for each sample.
    pub fn pull_output(
        &mut self,
        network: &Network<T>,
        output: usize,
        factors: &[T],
        floor: usize,
    ) {
        let mut seeds = self.output_adjoints(1);
        factors.iter().enumerate().for_each(|(at, &factor)| seeds.column(at)[output] = factor);
        self.pull(network, 1, floor);
    }

    /// After a second-order record, a `push` of `copies` and a `pull` of one: how the adjoints
    /// change along each tangent, down to level `floor`.
    pub fn pull_tangent(&mut self, network: &Network<T>, copies: usize, floor: usize) {
        let (kernel, len, width) = (self.kernel, self.len, copies * self.len);
        for (index, layer) in
            network.layers().iter().enumerate().skip(floor.saturating_sub(1)).rev()
        {
            let (below, own) = around(&mut self.levels, index);
            let Sides { sums, activations } = &mut own.adjoint_tangents;
            let (tangents, adjoints) =
                (own.tangents.sums.first(width), own.adjoints.activations.first(len));
            scale(kernel, tangents, own.curvatures.first(len), false, own.bends.first_mut(width));
            scale(kernel, own.bends.first(width), adjoints, false, sums.first_mut(width));
            // The seed at the outputs is constant.
            if index + 1 < network.layers().len() {
                scale(
                    kernel,
                    activations.first(width),
                    own.slopes.first(len),
                    true,
                    sums.first_mut(width),
                );
            }
            if index >= floor {
                let to = below.adjoint_tangents.activations.first_mut(width);
                product(
                    kernel,
                    own.backward_weights(layer),
                    own.adjoint_tangents.sums.first(width),
                    to,
                );
            }
        }
    }
}

impl<T: Float> Level<T> {
    fn backward_weights<'a>(&'a self, layer: &'a Layer<T>) -> Panel<'a, T> {
        match &self.transposed {
            Some(transposed) => transposed.first(layer.outputs()),
            None => layer.parameters().panel(),
        }
    }
}

impl<T: Float> NormLevel<T> {
    /// Takes each copy in `sheet` back through the normalisation, with or without its gain.
    fn carry(
        &mut self,
        kernel: Kernel<T>,
        gain: Option<&[T]>,
        sheet: &mut Sheet<T>,
        len: usize,
        copies: usize,
    ) {
        for copy in 0..copies {
            kernel.normalise_backward(
                gain.unwrap_or(&self.ones),
                self.standardised.first(len),
                &self.inverse_deviations,
                sheet.copy_mut(copy, len),
                self.adjoints.first_mut(len),
            );
        }
    }
}

/// The level that feeds layer `index`, and the layer's own.
#[inline]
fn around<T: Float>(levels: &mut [Level<T>], index: usize) -> (&mut Level<T>, &mut Level<T>) {
    let [below, own, ..] = &mut levels[index..] else { unreachable!("each layer has a level") };
    (below, own)
}

#[inline]
fn product<T: Float>(kernel: Kernel<T>, a: Panel<'_, T>, b: Panel<'_, T>, mut to: PanelMut<'_, T>) {
    let (start, finish) = (Start::Zero, Finish::Store);
    kernel.multiply(&Product { a, b, transpose_b: false, start, finish, claim: None }, &mut to);
}

/// Multiplies each copy in `left` by `right`, element by element.
#[inline]
fn scale<T: Float>(
    kernel: Kernel<T>,
    left: Panel<'_, T>,
    right: Panel<'_, T>,
    add: bool,
    to: PanelMut<'_, T>,
) {
    kernel.multiply_pairs(&Pairs { left, right, listed: None, add }, to);
}

fn push_softmax<T: Float>(
    kernel: Kernel<T>,
    log: bool,
    outputs: Panel<'_, T>,
    mut tangents: PanelMut<'_, T>,
) {
    if !log {
        // Its Jacobian is symmetric.
        return kernel.softmax_backward(false, outputs, tangents);
    }
    for column in 0..outputs.columns() {
        let tangents = tangents.column(column);
        let terms = outputs.column(column).iter().zip(&*tangents);
        let mean = terms.fold(T::ZERO, |sum, (&y, &tangent)| sum + ComplexField::exp(y) * tangent);
        tangents.iter_mut().for_each(|tangent| *tangent -= mean);
    }
}

/// Checks, as far as that can be known without samples, that each layer has a second derivative.
pub(super) fn check_second_order<T: Float>(network: &Network<T>) -> Result<()> {
    let (zero, mut unused) = ([T::ZERO; LINE_BYTES], [T::ZERO; LINE_BYTES]);
    let mut layers = network.layers().iter().enumerate();
    layers.try_for_each(|layer| {
        curve(T::kernel(), layer, Panel::packed(&zero, 1, 1), PanelMut::packed(&mut unused, 1, 1))
    })
}

/// Writes the second derivatives of a layer's activation.
fn curve<T: Float>(
    kernel: Kernel<T>,
    (index, layer): (usize, &Layer<T>),
    sums: Panel<'_, T>,
    mut to: PanelMut<'_, T>,
) -> Result<()> {
    let activation = layer.activation();
    let missing = |what: &str| Error::NoSecondDerivative { layer: index, what: what.into() };
    if layer.layout().has_norm {
        return Err(missing("layer normalisation"));
    }
    if let Some(function) = activation.function() {
        kernel.curvatures(&function, sums, to);
        return Ok(());
    }
    let custom = activation.custom().ok_or_else(|| missing(activation.name()))?;
    for column in 0..sums.columns() {
        for (to, z) in to.column(column).iter_mut().zip(sums.column(column)) {
            let second = custom.second_derivative(z.as_double(), custom.value(z.as_double()));
            *to = T::of(second.ok_or_else(|| missing(custom.name()))?);
        }
    }
    Ok(())
}
