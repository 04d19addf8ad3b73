//! A model as one network, from raw values to the answer.
//!
//! It repeats in a network's parts what `encoding`, `quantity`, `unit` and `trend` do to a row.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::encoding::{Feature, Form};
use super::ensemble::Ensemble;
use super::inputs::spans;
use super::quantity::{Bin, CLIP, Quantity};
use super::raw::{self, RawFeature};
use super::trend::{Coefficient, REACH};
use super::unit::Unit;
use crate::activation::{Exp, Identity, Softmax};
use crate::kernel::{norm::Norm, view::View};
use crate::network::{Draft, Part, Wiring};
use crate::{Layer, Network, Result, Scaling};

/// Past its reach, a trend ends within this share of its column's range.
const EDGE: f64 = 1e-5;

pub(super) fn network(ensemble: &Ensemble) -> Result<Network<f64>> {
    let features = &ensemble.encoder.features;
    let raws = raw::layout(features);
    let mut draft = Draft::new(Wiring::new(raw::width(&raws)));

    let dense = features.iter().zip(&raws).filter(|pair| pair.0.form() == Form::Dense);
    let dense = dense.map(|(feature, raw)| encode(&mut draft, feature, raw));
    let dense = dense.collect::<Result<Vec<_>>>()?;
    let dense = if dense.is_empty() { 0 } else { join(&mut draft, &dense)? };
    // Indices and words reach the members as they come.
    let spans = spans(features);
    let moved = |rows: &Range<usize>| {
        let at = spans.iter().position(|span| span == rows)?;
        (features[at].form() != Form::Dense).then(|| raws[at].rows.clone())
    };
    let mut mean = None;
    for (before, member) in ensemble.networks.iter().enumerate() {
        let (own, share) =
            (draft.graft(&member.cast()?, dense, moved)?[0], 1.0 / (before + 1) as f64);
        let add = |mean| draft.wiring.push(Part::Add([1.0 - share, share]), &[mean, own]);
        mean = Some(mean.map_or(Ok(own), add)?);
    }
    let mean = mean.expect("a model has a network");

    let mut answers = Vec::new();
    for (at, unit) in ensemble.meaning.units().iter().enumerate() {
        let output = draft.wiring.push(Part::Slice(at..at + 1), &[mean])?;
        answers.push(decode(&mut draft, unit, output, (features, &raws))?);
    }
    match answers.is_empty() {
        true => draft.wiring.push(Part::Activation(Softmax.into()), &[mean])?,
        false => join(&mut draft, &answers)?,
    };
    draft.finish()
}

fn join(draft: &mut Draft<f64>, values: &[usize]) -> Result<usize> {
    if let &[only] = values { Ok(only) } else { draft.wiring.push(Part::Join, values) }
}

fn input(draft: &mut Draft<f64>, row: usize) -> Result<usize> {
    draft.wiring.push(Part::Slice(row..row + 1), &[0])
}

/// For each `[factor, shift, low, high]`, `factor * x + shift` within the limits.
fn ramps(draft: &mut Draft<f64>, x: usize, lines: &[[f64; 4]]) -> Result<usize> {
    let [factor, shift, low, high] =
        [0, 1, 2, 3].map(|at| Vec::from_iter(lines.iter().map(|line| line[at])));
    let copies = match lines.len() {
        1 => x,
        width => draft.wiring.push(Part::Sum { factor: 1.0, width }, &[x])?,
    };
    let scaling = Scaling::with_any_deviation(&shift, &factor)?.with_limits(&low, &high)?;
    draft.scaling(scaling, false, copies)
}

/// `width` zeros and ones for the index of a feature. `is_set` takes a place among them, and the index.
fn one_hot(
    draft: &mut Draft<f64>,
    (feature, row): (&Feature, usize),
    width: usize,
    is_set: impl Fn(usize, usize) -> bool,
) -> Result<usize> {
    let table =
        DMatrix::from_fn(width, feature.indices(), |at, index| f64::from(is_set(at, index)));
    let index = input(draft, row)?;
    draft.embedding(View::of_matrix(&table), index)
}

/// Sets `values` to zero where the feature's cell is no number.
fn if_known(
    draft: &mut Draft<f64>,
    (feature, raw): (&Feature, &RawFeature),
    values: usize,
) -> Result<usize> {
    let Some(row) = raw.index else { return Ok(values) };
    let (width, other) = (draft.wiring.width(values), feature.keys().len());
    let mask = one_hot(draft, (feature, row), width, |_, index| index == other)?;
    draft.wiring.push(Part::Multiply, &[values, mask])
}

/// The inputs of a dense feature.
fn encode(draft: &mut Draft<f64>, feature: &Feature, raw: &RawFeature) -> Result<usize> {
    let mut parts = Vec::new();
    for (quantity, row) in feature.quantities().iter().zip(raw.rows.clone()) {
        let x = input(draft, row)?;
        let values = encode_quantity(draft, quantity, raw::origin(feature, quantity), x)?;
        parts.push(if_known(draft, (feature, raw), values)?);
    }
    let keys = feature.keys().len();
    if let Some(row) = raw.index {
        let marks = keys + usize::from(feature.has_gaps());
        let is_set = |at, index| index == if at < keys { at } else { keys + 1 };
        parts.push(one_hot(draft, (feature, row), marks, is_set)?);
    }
    join(draft, &parts)
}

fn encode_quantity(
    draft: &mut Draft<f64>,
    quantity: &Quantity,
    origin: f64,
    x: usize,
) -> Result<usize> {
    let Quantity { standard, bins, limits, .. } = quantity;
    let (mean, deviation) = (standard.undo(0.0) - origin, standard.length(1.0));
    // The first format kept no limits. These are where a standard score ends.
    let [low, high] = limits.unwrap_or([-1e9, 1e9].map(|score| standard.undo(score)));
    let scaling =
        Scaling::new(&[mean], &[deviation])?.with_limits(&[low - origin], &[high - origin])?;
    let score = draft.scaling(scaling, true, x)?;
    // On one value, this normalisation is the soft clip.
    let norm = Norm { epsilon: CLIP * CLIP, is_centred: false };
    let clipped = draft.norm(norm, &[CLIP], None, score)?;
    // Bins read the raw value, since the score of a heavy tail rounds their edges together.
    let line = |bin: &Bin| {
        let factor = bin.slope / deviation;
        [factor, -factor * (mean + bin.start * deviation) - bin.mean, -bin.mean, 1.0 - bin.mean]
    };
    if bins.is_empty() {
        return Ok(clipped);
    }
    let bins = ramps(draft, x, &Vec::from_iter(bins.iter().map(line)))?;
    join(draft, &[clipped, bins])
}

/// A target in its own units, from the members' mean `output`.
fn decode(
    draft: &mut Draft<f64>,
    unit: &Unit,
    output: usize,
    (features, raws): (&[Feature], &[RawFeature]),
) -> Result<usize> {
    let Unit { standard, low, high, slopes, knee, outputs } = unit;
    let open = [f64::NEG_INFINITY, f64::INFINITY];
    let [least, most] = outputs.map_or(open, |ends| ends.map(|end| standard.undo(end)));
    let mut value =
        ramps(draft, output, &[[standard.length(1.0), standard.undo(0.0), least, most]])?;
    if let Some(knee) = knee {
        let negated = draft.wiring.push(Part::Sum { factor: -1.0, width: 1 }, &[value])?;
        let mut exp = |x| draft.wiring.push(Part::Activation(Exp.into()), &[x]);
        let halves = [exp(value)?, exp(negated)?];
        value = draft.wiring.push(Part::Add([knee / 2.0, -knee / 2.0]), &halves)?;
    }
    let mut beyond = Vec::new();
    for slope in slopes {
        let both = trend(draft, slope, (&features[slope.feature], &raws[slope.feature]))?;
        if slope.is_taken_out && knee.is_none() {
            let within = draft.wiring.push(Part::Slice(0..1), &[both])?;
            value = draft.wiring.push(Part::Add([1.0; 2]), &[value, within])?;
        }
        beyond.push(draft.wiring.push(Part::Slice(1..2), &[both])?);
    }
    let [low, high] = [(*low, open[0]), (*high, open[1])]
        .map(|(end, open)| if end.abs() == f64::MAX { open } else { end });
    value = ramps(draft, value, &[[1.0, 0.0, low, high]])?;
    beyond
        .into_iter()
        .try_fold(value, |sum, own| draft.wiring.push(Part::Add([1.0; 2]), &[sum, own]))
}

/// What a slope adds within its range, and beyond it.
fn trend(
    draft: &mut Draft<f64>,
    slope: &Coefficient,
    (feature, raw): (&Feature, &RawFeature),
) -> Result<usize> {
    let Coefficient { range: [low, high], middle, rise, .. } = *slope;
    let origin = feature.quantities().first().map_or(0.0, |whole| raw::origin(feature, whole));
    let x = input(draft, raw.rows.start)?;
    let position = draft.scaling(Scaling::new(&[low - origin], &[high - low])?, true, x)?;
    // The position within the range and within the reach, and whether it is above or below that.
    let lines = [
        [1.0, 0.0, 0.0, 1.0],
        [1.0, 0.0, -REACH, 1.0 + REACH],
        [1.0 / EDGE, -(1.0 + REACH) / EDGE, 0.0, 1.0],
        [-1.0 / EDGE, -REACH / EDGE, 0.0, 1.0],
    ];
    let parts = ramps(draft, position, &lines)?;
    let weights = DMatrix::from_row_slice(2, 4, &[1.0, 0.0, 0.0, 0.0, -1.0, 1.0, -REACH, REACH]);
    let bias = DVector::from_vec(vec![-middle * rise, 0.0]);
    let both = draft.layer(Layer::new(weights * rise, bias, Identity)?, parts)?;
    if_known(draft, (feature, raw), both)
}
