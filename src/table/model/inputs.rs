//! The rows of a table as a network's samples.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use super::encoding::Feature;
use crate::table::columns::Values;

/// The rows of a table as a network sees them.
///
/// They are encoded when asked for, since all at once they can be 30 times as large as the table.
pub(super) struct Inputs<'a> {
    features: Vec<(&'a Feature, Values<'a>, Range<usize>)>,
    pub width: usize,
    /// All rows, if they have been [kept](Self::keep).
    kept: Vec<f32>,
}

impl<'a> Inputs<'a> {
    pub fn new(columns: impl Iterator<Item = (&'a Feature, Values<'a>)>) -> Self {
        let (mut features, mut width) = (Vec::new(), 0);
        for (feature, values) in columns {
            features.push((feature, values, width..width + feature.width()));
            width += feature.width();
        }
        Self { features, width, kept: Vec::new() }
    }

    /// Each feature with the values of its column.
    pub fn columns(&self) -> impl Iterator<Item = (&Feature, &Values<'a>)> + Clone {
        self.features.iter().map(|(feature, values, _)| (*feature, values))
    }

    pub fn values(&self, feature: usize) -> &Values<'a> {
        &self.features[feature].1
    }

    /// Encodes all `rows` once and for all, if that takes little memory. Rows without a target
    /// are not checked, but neither are they ever asked for.
    pub fn keep(&mut self, rows: usize) {
        const MAX_KEPT: usize = 1 << 24;
        if rows.saturating_mul(self.width) <= MAX_KEPT {
            self.kept = self.of(&(0..rows).collect::<Vec<_>>());
        }
    }

    /// For each input, whether it is a bin.
    pub fn bins(&self) -> Vec<bool> {
        self.features.iter().flat_map(|(feature, ..)| feature.bins()).collect()
    }

    /// Where each feature lies in a sample.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.features.iter().map(|(_, _, span)| span.clone())
    }

    /// The samples of `rows`, one after another.
    pub fn of(&self, rows: &[usize]) -> Vec<f32> {
        if !self.kept.is_empty() {
            let mut samples = Vec::with_capacity(rows.len() * self.width);
            rows.iter().for_each(|row| {
                samples.extend_from_slice(&self.kept[row * self.width..][..self.width])
            });
            return samples;
        }
        let mut samples = vec![0.0; rows.len() * self.width];
        for (feature, values, span) in &self.features {
            // Fetching first lets the cache misses of shuffled rows overlap.
            let values: Vec<_> =
                rows.iter().map(|&row| (values.get(row), values.offset(row))).collect();
            for (value, sample) in values.into_iter().zip(samples.chunks_mut(self.width)) {
                feature.encode(value, &mut sample[span.clone()]);
            }
        }
        samples
    }

    /// `rows` in parts whose samples take about a megabyte.
    pub fn parts<'r>(&self, rows: &'r [usize]) -> core::slice::Chunks<'r, usize> {
        rows.chunks(((1 << 18) / self.width).clamp(16, 1024))
    }
}

/// The outputs of `network` for samples that lie one after another.
pub(super) fn outputs(network: &crate::Network, samples: &[f32]) -> crate::Result<Vec<f32>> {
    let mut outputs = vec![0.0; samples.len() / network.inputs() * network.outputs()];
    network.forward_into(samples, &mut outputs).map(|()| outputs)
}
