//! The rows of a table as a network's samples.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use super::encoding::{Feature, Form};
use crate::table::columns::Values;
use crate::{Network, Result, SparseSamples};

/// Where each of the `features` lies in a sample.
pub(super) fn spans(features: &[Feature]) -> Vec<Range<usize>> {
    let mut order: Vec<_> = (0..features.len()).collect();
    order.sort_by_key(|&at| features[at].form());
    let (mut spans, mut end) = (vec![0..0; features.len()], 0_usize);
    for at in order {
        spans[at] = end..end.saturating_add(features[at].width());
        end = spans[at].end;
    }
    spans
}

/// The rows of a table as a network sees them.
///
/// They are encoded when asked for, since all at once they can be 30 times as large as the table.
pub(super) struct Inputs<'a> {
    features: &'a [Feature],
    values: Vec<Values<'a>>,
    spans: Vec<Range<usize>>,
    /// The inputs up to the end of each [`Form`]: the dense ones, those that are *filled* in every
    /// sample, and all.
    pub dense: usize,
    pub filled: usize,
    pub width: usize,
    /// The filled inputs of all rows, if they have been [kept](Self::keep).
    kept: Vec<f32>,
}

/// Whole samples, in the form that suits them.
pub(super) enum Samples {
    Dense(Vec<f32>),
    Sparse(SparseSamples),
}

impl Samples {
    /// The outputs of `network`, one sample after another.
    pub fn through(&self, network: &Network) -> Result<Vec<f32>> {
        match self {
            Self::Dense(samples) => {
                let mut outputs = vec![0.0; samples.len() / network.inputs() * network.outputs()];
                network.forward_into(samples, &mut outputs).map(|()| outputs)
            }
            Self::Sparse(samples) => Ok(network.forward_sparse(samples)?.data.into()),
        }
    }
}

impl<'a> Inputs<'a> {
    pub fn new(features: &'a [Feature], values: Vec<Values<'a>>) -> Self {
        let [dense, filled, width] = [Form::Dense, Form::Index, Form::Words].map(|form| {
            features.iter().filter(|feature| feature.form() <= form).map(Feature::width).sum()
        });
        Self { features, values, spans: spans(features), dense, filled, width, kept: Vec::new() }
    }

    /// Each feature with the values of its column.
    pub fn columns(&self) -> impl Iterator<Item = (&Feature, &Values<'a>)> + Clone {
        self.features.iter().zip(&self.values)
    }

    pub fn values(&self, feature: usize) -> &Values<'a> {
        &self.values[feature]
    }

    /// The features of one `form`, each with its number and its place in a sample.
    pub fn in_form(&self, form: Form) -> impl Iterator<Item = (usize, &Feature, Range<usize>)> {
        let own = self.features.iter().enumerate().filter(move |pair| pair.1.form() == form);
        own.map(|(at, feature)| (at, feature, self.spans[at].clone()))
    }

    /// Encodes all `rows` once and for all, if that takes little memory. Rows without a target
    /// are not checked, but neither are they ever asked for.
    pub fn keep(&mut self, rows: usize) {
        const MAX_KEPT: usize = 1 << 24;
        if rows.saturating_mul(self.filled) <= MAX_KEPT {
            self.kept = self.filled_of(&(0..rows).collect::<Vec<_>>());
        }
    }

    /// The filled inputs of `rows`, one after another.
    pub fn filled_of(&self, rows: &[usize]) -> Vec<f32> {
        if !self.kept.is_empty() {
            let mut samples = Vec::with_capacity(rows.len() * self.filled);
            rows.iter().for_each(|row| {
                samples.extend_from_slice(&self.kept[row * self.filled..][..self.filled])
            });
            return samples;
        }
        let mut samples = vec![0.0; rows.len() * self.filled];
        for (at, feature, span) in self.in_form(Form::Dense).chain(self.in_form(Form::Index)) {
            // Fetching first lets the cache misses of shuffled rows overlap.
            let cell = |&row: &usize| (self.values[at].get(row), self.values[at].offset(row));
            let cells: Vec<_> = rows.iter().map(cell).collect();
            for (cell, sample) in cells.into_iter().zip(samples.chunks_mut(self.filled)) {
                feature.encode(cell, &mut sample[span.clone()]);
            }
        }
        samples
    }

    /// Adds the words of `rows` to their `filled` inputs.
    pub fn with_words(&self, rows: &[usize], filled: Vec<f32>) -> Result<Samples> {
        if self.filled == self.width {
            return Ok(Samples::Dense(filled));
        }
        let texts: Vec<_> = self.in_form(Form::Words).collect();
        let (mut samples, mut entries) = (SparseSamples::new(self.width), (vec![], vec![]));
        for (sample, &row) in rows.iter().enumerate() {
            entries.extend((0..self.filled).map(|at| (at, filled[sample * self.filled + at])));
            for (at, feature, span) in &texts {
                let words = feature.entries(self.values[*at].words(row));
                entries.extend(words.map(|(input, value)| (span.start + input, value)));
            }
            samples.push_with_values(&entries.0, &entries.1)?;
            entries.0.clear();
            entries.1.clear();
        }
        Ok(Samples::Sparse(samples))
    }

    /// The mean outputs of `networks` for `rows`, one after another.
    pub fn outputs(&self, networks: &[Network], rows: &[usize]) -> Result<Vec<f32>> {
        let mut all = Vec::new();
        for rows in self.parts(rows) {
            let (samples, start) = (self.with_words(rows, self.filled_of(rows))?, all.len());
            for network in networks {
                let outputs = samples.through(network)?;
                all.resize(start + outputs.len(), 0.0);
                let pairs = all[start..].iter_mut().zip(outputs);
                pairs.for_each(|(mean, output)| *mean += output / networks.len() as f32);
            }
        }
        Ok(all)
    }

    /// `rows` in parts whose samples take about a megabyte.
    pub fn parts<'r>(&self, rows: &'r [usize]) -> core::slice::Chunks<'r, usize> {
        rows.chunks(((1 << 18) / self.filled.max(1)).clamp(16, 1024))
    }
}
