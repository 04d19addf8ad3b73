//! Describing a network by its widths. `blueprint.rs` turns the description into one.

use alloc::vec::Vec;
use core::{marker::PhantomData, ops::Range};

use rand::{Rng, RngExt, SeedableRng, rngs::StdRng};

use super::blueprint::{Blueprint, BranchKind, Item, Merge, Options};
use super::wiring::Part;
use super::{Init, Network};
use crate::activation::{AnyActivation, Identity};
use crate::error::Result;
use crate::float::{Float, compiled};

/// Describes a network with random weights, from [`Network::builder`].
///
/// Each option applies to the layer added just before it. Given before the first layer,
/// [`init`](Self::init) and [`without_bias`](Self::without_bias) apply to all layers, and
/// [`layer_norm`](Self::layer_norm) and [`dropout`](Self::dropout) to all that another layer follows.
///
/// ```
/// use perceptra::prelude::*;
///
/// let network = Network::<f32>::builder(64)
///     .layer(128, Relu)
///     .dropout(0.1)
///     .layer(10, Softmax)
///     .build(&mut StdRng::seed_from_u64(7))?;
/// assert_eq!(network.parameter_count(), 65 * 128 + 129 * 10);
/// # Ok::<(), Error>(())
/// ```
///
/// Closures describe the parts of a network that is [more than a chain](crate::manual::graphs):
///
/// ```
/// use perceptra::prelude::*;
///
/// let network = Network::<f32>::builder(17)
///     .layer(32, Identity)
///     .residual(|block| block.rms_norm().layer(64, Relu).layer(32, Identity))
///     .head("action", |head| head.layer(6, Softmax))
///     .head("value", |head| head.layer(1, Identity))
///     .build(&mut StdRng::seed_from_u64(7))?;
/// assert_eq!((network.outputs(), network.head("value")?), (7, 6..7));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct NetworkBuilder<T> {
    /// `None` within a closure.
    inputs: Option<usize>,
    shared: Options,
    items: Vec<Item>,
    precision: PhantomData<T>,
}

impl<T: Float> NetworkBuilder<T> {
    pub(super) fn new(inputs: Option<usize>, shared: Options) -> Self {
        Self { inputs, shared, items: Vec::new(), precision: PhantomData }
    }

    /// Adds a layer of `outputs` neurons.
    pub fn layer(self, outputs: usize, activation: impl Into<AnyActivation>) -> Self {
        let options = Options { layer_norm: false, dropout: None, ..self.shared };
        self.with(Item::Layer(outputs, activation.into(), options))
    }

    /// Chooses how the weights of a layer or an embedding are drawn. Anywhere but straight after
    /// one of those, it chooses for the layers that follow.
    pub fn init(mut self, init: Init) -> Self {
        match self.items.last_mut() {
            Some(Item::Embedding { init: own, .. }) => *own = Some(init),
            Some(Item::Layer(.., options)) => options.init = Some(init),
            _ => self.shared.init = Some(init),
        }
        self
    }

    /// Leaves out a layer's bias. Anywhere but straight after a layer, it is for those that follow.
    pub fn without_bias(mut self) -> Self {
        match self.items.last_mut() {
            Some(Item::Layer(.., options)) => options.without_bias = true,
            _ => self.shared.without_bias = true,
        }
        self
    }

    /// Adds a [`LayerNorm`](super::LayerNorm) with gain 1, shift 0 and epsilon 1e-5.
    ///
    /// Straight after a layer, it acts between that layer's sums and its activation. After any
    /// other part, and first in a closure, it is a part of its own.
    pub fn layer_norm(mut self) -> Self {
        match self.options() {
            Some(options) => options.layer_norm = true,
            None => self.items.push(Item::Norm { is_centred: true }),
        }
        self
    }

    /// Adds [dropout](super::Layer::with_dropout), to the layer before it or as a part of its own.
    pub fn dropout(mut self, rate: f64) -> Self {
        match self.options() {
            Some(options) => options.dropout = Some(rate),
            None => self.items.push(Item::Plain(Part::Dropout(rate))),
        }
        self
    }

    /// Adds `gain * x / sqrt(mean(x²) + 1e-5)`, with a gain of 1 for each value to start from.
    pub fn rms_norm(self) -> Self {
        self.with(Item::Norm { is_centred: false })
    }

    /// Adds an activation or a softmax without a layer.
    pub fn activation(self, activation: impl Into<AnyActivation>) -> Self {
        self.with(Item::Plain(Part::Activation(activation.into())))
    }

    /// Keeps only these of each sample's values.
    pub fn slice(self, values: Range<usize>) -> Self {
        self.with(Item::Plain(Part::Slice(values)))
    }

    /// Adds up each sample's values, which leaves one.
    pub fn sum(self) -> Self {
        self.with(Item::Plain(Part::Sum { factor: 1.0, width: 1 }))
    }

    /// One value that is learned, but is the same for all samples, such as an unknown constant of an
    /// equation. It is the bias of a layer that reads a zero, and starts as `first`.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let network = Network::builder(2)
    ///     .head("u", |u| u.layer(8, Tanh).layer(1, Identity))
    ///     .head("k", |k| k.constant(0.5))
    ///     .build(&mut StdRng::seed_from_u64(0))?;
    /// assert_eq!(network.forward(&[3.0, 4.0])?[1], 0.5);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn constant(self, first: f64) -> Self {
        let options = Options { first_bias: first, ..Options::default() };
        self.with(Item::Plain(Part::Sum { factor: 0.0, width: 1 })).with(Item::Layer(
            1,
            Identity.into(),
            options,
        ))
    }

    /// Takes each value for an index below `count`, and replaces it by that index's own `width`
    /// learned values. It must come first in the network or in an [`input`](Self::input), or after
    /// a [`slice`](Self::slice) of those. No input scaling reaches it.
    ///
    /// The values start normally distributed, with the variance `1 / width`.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let rating = Network::<f32>::builder(2)
    ///     .input("user", 1, |user| user.embedding(50, 8))
    ///     .input("film", 1, |film| film.embedding(30, 8))
    ///     .multiply()
    ///     .sum()
    ///     .build(&mut StdRng::seed_from_u64(7))?;
    /// let [users, films] = [0, 1].map(|table| rating.embeddings().nth(table).unwrap());
    /// let expected = users.column(49).dot(&films.column(3));
    /// assert!((rating.forward(&[49.0, 3.0])?[0] - expected).abs() < 1e-6);
    /// assert!(rating.forward(&[50.0, 3.0]).is_err());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn embedding(self, count: usize, width: usize) -> Self {
        self.with(Item::Embedding { count, width, init: None })
    }

    /// Adds the parts of `block`. It sets a normalisation apart from the layer before it, as in
    /// `.layer(8, Relu).block(|block| block.layer_norm())`.
    pub fn block(self, block: impl FnOnce(Self) -> Self) -> Self {
        let items = self.inner(block);
        self.with(Item::Block(items))
    }

    /// Adds `x + block(x)`. The block must keep the width.
    pub fn residual(self, block: impl FnOnce(Self) -> Self) -> Self {
        let items = self.inner(block);
        self.with(Item::Residual(items))
    }

    /// Starts a branch. Branches in a row are all given the same values, and their results are
    /// [joined](Self::join), unless [`add`](Self::add) or [`multiply`](Self::multiply) follows.
    ///
    /// ```
    /// use perceptra::prelude::*;
    ///
    /// let gated = Network::<f32>::builder(4)
    ///     .branch(|value| value.layer(16, Identity))
    ///     .branch(|gate| gate.layer(16, Silu))
    ///     .multiply()
    ///     .layer(1, Identity)
    ///     .build(&mut StdRng::seed_from_u64(7))?;
    /// assert_eq!(gated.layers().len(), 3);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn branch(self, branch: impl FnOnce(Self) -> Self) -> Self {
        self.with_branch(BranchKind::Plain, branch)
    }

    /// Starts a [branch](Self::branch) that is given the next `width` inputs. Inputs come first in
    /// a network, and together they have its whole width.
    pub fn input(self, name: &str, width: usize, branch: impl FnOnce(Self) -> Self) -> Self {
        self.with_branch(BranchKind::Input(name.into(), width), branch)
    }

    /// Starts a [branch](Self::branch) that makes the next outputs. Heads come last in a network.
    /// [`HeadLosses`](crate::loss::HeadLosses) gives each its own loss.
    pub fn head(self, name: &str, branch: impl FnOnce(Self) -> Self) -> Self {
        self.with_branch(BranchKind::Head(name.into()), branch)
    }

    /// Puts the results of the branches before it side by side.
    pub fn join(self) -> Self {
        self.with(Item::Merge(Merge::Join))
    }

    /// Adds up the results of the branches before it, which must be equally wide.
    pub fn add(self) -> Self {
        self.with(Item::Merge(Merge::Add))
    }

    /// Multiplies the results of the branches before it, value by value.
    pub fn multiply(self) -> Self {
        self.with(Item::Merge(Merge::Multiply))
    }

    /// Draws the weights from `rng`.
    ///
    /// # Errors
    /// A width is zero, there are more than 2²⁸ weights, an option is out of range, the parts do
    /// not fit together, or [`Network::new`] refuses the layers.
    pub fn build(&self, rng: &mut (impl Rng + ?Sized)) -> Result<Network<T>> {
        let blueprint = Blueprint::new(self.inputs, self.shared, &self.items)?;
        // The caller's generator only gives a seed, since a debug build compiles it unoptimised.
        compiled!(|blueprint: Blueprint<'_>, seed: [u8; 32]| -> Result<Network<T>> {
            blueprint.draw(&mut StdRng::from_seed(seed))
        })(blueprint, rng.random())
    }

    fn with(mut self, item: Item) -> Self {
        self.items.push(item);
        self
    }

    fn with_branch(self, kind: BranchKind, branch: impl FnOnce(Self) -> Self) -> Self {
        let items = self.inner(branch);
        self.with(Item::Branch(kind, items))
    }

    fn inner(&self, describe: impl FnOnce(Self) -> Self) -> Vec<Item> {
        describe(Self::new(None, self.shared)).items
    }

    /// Those of the layer just added, or at the very start those of all layers.
    fn options(&mut self) -> Option<&mut Options> {
        match self.items.last_mut() {
            Some(Item::Layer(.., options)) => Some(options),
            None if self.inputs.is_some() => Some(&mut self.shared),
            _ => None,
        }
    }
}
