//! The settings of a fit that depend on the task and the size of the table. Nothing else about it counts.

use alloc::vec::Vec;

/// The networks in a model. Four divide evenly among two or four cores.
pub(super) const MEMBERS: usize = 4;

/// The most inputs that one column may become.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub bins: usize,
    pub levels: usize,
}

impl Allowance {
    pub fn new(rows: usize, columns: usize, classify: bool) -> Self {
        let columns = columns.max(1);
        // A label says less than a number does, so it supports fewer bins.
        let (rows_per_bin, most) = if classify { (12, 12) } else { (3, 32) };
        Self {
            bins: (rows / (rows_per_bin * columns)).min(most).min(512 / columns),
            levels: (16_384 / columns).clamp(8, 2048),
        }
    }
}

/// How each network is built and trained.
pub(super) struct Recipe {
    /// Each network holds out one of this many parts of the rows.
    pub folds: usize,
    pub widths: Vec<usize>,
    pub batch: usize,
    pub steps: usize,
    /// The peak learning rate.
    pub rate: f64,
    pub l1: f64,
    /// The deviation of the noise on each input.
    pub noise: f32,
}

impl Recipe {
    pub fn new(rows: usize, classify: bool) -> Self {
        let size = rows as f64;
        // Batches and widths come in whole SIMD vectors.
        let batch = ((2.0 * size.sqrt()) as usize).clamp(32, 512).next_multiple_of(16);
        let width = ((2.5 * size.sqrt()) as usize).next_multiple_of(64).clamp(128, 256);
        // Small tables need a number of steps, middling ones of epochs, and large ones of samples.
        let (least_steps, epochs) = if classify { (600.0, 40.0) } else { (1000.0, 60.0) };
        let samples = (epochs * size).min(1e6 + 2.0 * size);
        let (rate, l1, noise) = if classify { (1e-3, 0.08, 0.07) } else { (6e-4, 0.01, 0.015) };
        Self {
            folds: (5 + rows / 5000).min(rows),
            widths: if classify {
                [width, width].into()
            } else {
                [width, width / 2, width / 2].into()
            },
            batch,
            steps: (samples / batch as f64).max(least_steps) as usize,
            rate: rate * (batch.min(256) as f64).sqrt(),
            // Both act as a prior, which more rows outweigh.
            l1: l1 / size.max(2000.0),
            noise: (noise * (16_000.0 / size).min(1.0).sqrt()) as f32,
        }
    }
}
