//! The settings of a fit that depend on the task, the effort and the size of the table. Nothing else
//! about it counts.

use alloc::{vec, vec::Vec};

use crate::activation::{AnyActivation, Gelu, Relu, Silu};

/// The values that a large category or a free text becomes.
pub(super) const EMBEDDING_WIDTH: usize = 16;
/// The networks that learn the size of a regressor's errors.
pub(super) const SPREAD_FOLDS: usize = 4;

/// How much time a fit may spend on being accurate. See the [manual](crate::manual::tables#effort).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Effort {
    /// For a first look, or for a small model: two networks of one recipe.
    Quick,
    /// Four networks for each of several recipes.
    #[default]
    Normal,
    /// Five networks for each recipe, which train twice as long.
    Thorough,
}

impl Effort {
    /// The parts that the rows are cut into, and how many of them a network each holds out.
    pub(super) fn folds(self, rows: usize) -> [usize; 2] {
        let used = match self {
            Self::Quick => 2,
            Self::Normal => 4,
            Self::Thorough => 5,
        };
        [(5 + rows / 5000).min(rows), used]
    }
}

/// The most bins for one number.
pub(super) fn bins(rows: usize, columns: usize, classify: bool) -> usize {
    // A label says less than a number does, so it supports fewer bins.
    let (rows_per_bin, columns) = (if classify { 4 } else { 3 }, columns.max(1));
    (rows / (rows_per_bin * columns)).min(32).min(512 / columns)
}

/// How a network is built and trained.
pub(super) struct Recipe {
    pub widths: Vec<usize>,
    pub activation: AnyActivation,
    pub layer_norm: bool,
    pub dropout: f64,
    /// The deviation of the first hidden layer's sums at the start, for inputs of deviation 1.
    pub first_weights: f64,
    pub batch: usize,
    pub steps: usize,
    /// The peak learning rate.
    pub rate: f64,
    pub decay: f64,
    pub l1: f64,
    /// The deviation of the noise on each dense input.
    pub noise: f32,
    /// The share of each label that is spread over all classes.
    pub smoothing: f64,
    /// Whether Muon takes the place of AdamW between hidden layers.
    pub muon: bool,
    /// Whether the result is an average of the weights over about a twentieth of the steps.
    pub is_averaged: bool,
    /// How strong the bins are at first, beside the other inputs.
    pub bin_gain: f32,
    /// An input's gain follows this power of the size of its weights.
    pub selection: f32,
    /// Whether all inputs of a column share that size.
    pub selects_columns: bool,
    /// The rows that one of many categories needs for a vector of its own.
    pub least_rows: usize,
}

impl Recipe {
    /// Recipes that err in different ways, so that their blend beats each of them.
    pub fn all(rows: usize, classify: bool, effort: Effort) -> Vec<Self> {
        let length = if effort == Effort::Thorough { 2.0 } else { 1.0 };
        let base = |batches, epochs| Self::base(rows, classify, batches, length * epochs);
        let mut all = if classify { Self::classifiers(base) } else { Self::regressors(base) };
        // Many rows support more detail, and outweigh the noise as they do L1.
        for recipe in &mut all {
            recipe
                .widths
                .iter_mut()
                .for_each(|width| *width *= 1 + usize::from(rows > 50_000 && *width < 96));
            recipe.noise *= (16_000.0 / rows as f32).min(1.0).sqrt();
        }
        all.truncate(if effort == Effort::Quick { 1 } else { usize::MAX });
        all
    }

    /// A small and short one, since errors say little about their own size.
    pub fn for_spread(rows: usize) -> Self {
        Self {
            widths: vec![32],
            bin_gain: 0.5,
            least_rows: 30,
            ..Self::base(rows, false, 1.0, 0.3).times(2.0, 8.0)
        }
    }

    /// What the recipes have in common, with factors on the size of a batch and on the epochs.
    fn base(rows: usize, classify: bool, batches: f64, length: f64) -> Self {
        let size = rows as f64;
        // Batches come in whole SIMD vectors.
        let batch = (2.0 * size.sqrt()).clamp(32.0, 512.0);
        let batch = ((batches * batch) as usize).next_multiple_of(16);
        // Small tables need a number of steps, middling ones of epochs, and large ones of samples.
        let (least_steps, epochs) = if classify { (600.0, 40.0) } else { (1000.0, 60.0) };
        let samples = (epochs * size).min(1e6 + 2.0 * size);
        Self {
            widths: Vec::new(),
            activation: Gelu.into(),
            layer_norm: true,
            dropout: 0.0,
            first_weights: 0.6,
            batch,
            steps: (length * (samples / batch as f64).max(least_steps / batches)) as usize,
            rate: 1e-3 * (batch.min(256) as f64).sqrt(),
            decay: if classify { 0.5 } else { 0.02 },
            // It acts as a prior, which more rows outweigh.
            l1: if classify { 0.08 } else { 0.01 } / size.max(2000.0),
            noise: 0.0,
            smoothing: 0.005,
            muon: false,
            is_averaged: true,
            bin_gain: 1.0,
            selection: 1.5,
            selects_columns: false,
            least_rows: 1,
        }
    }

    /// With factors on the learning rate and on L1.
    fn times(self, rate: f64, l1: f64) -> Self {
        Self { rate: rate * self.rate, l1: l1 * self.l1, ..self }
    }

    fn regressors(base: impl Fn(f64, f64) -> Self) -> Vec<Self> {
        let deep = Self { widths: vec![48; 3], bin_gain: 0.5, ..base(1.0, 1.0).times(1.0, 0.3) };
        let shallow = Self {
            widths: vec![48],
            activation: Relu.into(),
            dropout: 0.1,
            decay: 0.2,
            least_rows: 30,
            ..base(1.0, 1.0).times(1.0, 6.0)
        };
        let sparse = Self {
            widths: vec![48; 3],
            layer_norm: false,
            decay: 0.05,
            muon: true,
            selects_columns: true,
            least_rows: 30,
            ..base(1.5, 1.0).times(1.0, 6.0)
        };
        let narrow = Self {
            widths: vec![32; 3],
            first_weights: 2.0,
            muon: true,
            is_averaged: false,
            ..base(1.0, 1.0).times(1.0, 6.0)
        };
        vec![deep, shallow, sparse, narrow]
    }

    fn classifiers(base: impl Fn(f64, f64) -> Self) -> Vec<Self> {
        let plain = || Self { activation: Relu.into(), layer_norm: false, ..base(1.0, 1.0) };
        let smooth = Self {
            widths: vec![192; 2],
            decay: 0.05,
            noise: 0.07,
            smoothing: 0.02,
            is_averaged: false,
            bin_gain: 0.0,
            selection: 1.0,
            ..plain().times(1.0, 0.5)
        };
        let deep = Self {
            widths: vec![96; 3],
            dropout: 0.25,
            decay: 0.2,
            bin_gain: 0.2,
            selection: 2.0,
            selects_columns: true,
            ..base(1.0, 1.0).times(3.0, 1.0)
        };
        let even = Self {
            widths: vec![64],
            dropout: 0.1,
            first_weights: 0.15,
            bin_gain: 0.5,
            selection: 0.0,
            least_rows: 30,
            ..base(1.0, 1.0).times(1.0, 2.0)
        };
        let long = Self {
            widths: vec![64; 3],
            layer_norm: false,
            dropout: 0.4,
            first_weights: 1.2,
            muon: true,
            bin_gain: 0.5,
            selection: 2.0,
            selects_columns: true,
            least_rows: 30,
            ..base(2.0, 2.0).times(2.0, 1.0)
        };
        let shallow = Self {
            widths: vec![96],
            activation: Silu.into(),
            dropout: 0.4,
            first_weights: 1.2,
            decay: 0.3,
            selection: 1.0,
            ..base(1.0, 1.0).times(3.0, 0.5)
        };
        let sparse = Self {
            widths: vec![96; 2],
            dropout: 0.25,
            decay: 0.2,
            noise: 0.14,
            bin_gain: 0.2,
            least_rows: 30,
            ..plain().times(0.8, 6.0)
        };
        vec![smooth, deep, even, long, shallow, sparse]
    }
}
