//! A checkpoint as a description and tensors. The names here are part of the file format.

use alloc::{string::String, vec, vec::Vec};
use core::ops::Range;

use nalgebra::DVector;
use serde::{Deserialize, Serialize};

use super::container::{self, Tensors, Writer};
use super::network::{self, NetworkDescription};
use super::safetensors::invalid_header;
use super::source::Source;
use super::stored::{Resolver, Stored};
use crate::data::Samples;
use crate::error::{Result, check_finite};
use crate::float::{Float, compiled};
use crate::kernel::tensor::Tensor;
use crate::kernel::update::state_index;
use crate::kernel::view::View;
use crate::network::{Network, check_finite_matrix};
use crate::optim::{MAX_SLOTS, Plateau};
use crate::solver::Memory;
use crate::train::{
    Average, Batching, Best, Checkpoint, Epoch, MeanWeight, OpenEpoch, Run, TrainerSetup,
};

const KIND: &str = "checkpoint";

/// A row of the history: the number, the limit, the loss, the validation loss or NaN, and the rate.
const HISTORY_COLUMNS: usize = 5;

/// No run gets this far, and counters below it cannot overflow.
const MAX_COUNT: u64 = 1 << 53;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredRun {
    network: NetworkDescription,
    loss: String,
    optimizer: String,
    slots: usize,
    schedule: String,
    seed: u64,
    step: u64,
    epoch: usize,
    rate: f64,
    /// The training samples and the batch size, for a run of whole epochs.
    batching: Option<(usize, usize)>,
    open_batches: usize,
    open_loss: f64,
    plateau_best: Option<f64>,
    plateau_stalled: usize,
    plateau_factor: f64,
    history: usize,
    /// The number and the validation loss of the best epoch.
    best: Option<(usize, f64)>,
    /// Levenberg-Marquardt's damping.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    damping: Option<f64>,
    /// The number of L-BFGS's pairs, and of the free parameters in each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    curvature: Option<(usize, usize)>,
    /// For the values and for the conditions: a sample's mean weight, and the samples counted.
    #[serde(default)]
    mean_weights: [(f64, u64); 2],
    /// The steps in an average of the weights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    averaged: Option<u64>,
}

/// The cache lines of one slot in a tensor's state, in the order of the tensor's own values.
fn lines<T: Float>(slot: usize, slots: usize) -> impl Iterator<Item = Range<usize>> {
    let starts = (0..).map(move |line| state_index::<T>(line * T::LINE, slot, slots));
    starts.map(|start| start..start + T::LINE)
}

/// Each slot of the optimiser's state, in the order of the flat parameters.
fn flat_state<T: Float>(run: &Run<T>, slots: usize) -> Vec<T> {
    let mut flat = vec![T::ZERO; slots * run.layouts.count()];
    let mut rest = &mut flat[..];
    for slot in 0..slots {
        for (&layout, state) in run.layouts.iter().zip(&run.state) {
            let mut values = Tensor::zeros(layout);
            let lines = values.values_mut().chunks_exact_mut(T::LINE).zip(lines::<T>(slot, slots));
            lines.for_each(|(own, line)| own.copy_from_slice(&state[line]));
            rest = values.write_flat(rest);
        }
    }
    flat
}

/// The inverse of [`flat_state`].
fn set_state<T: Float>(run: &mut Run<T>, slots: usize, mut flat: &[T]) {
    for slot in 0..slots {
        for (&layout, state) in run.layouts.iter().zip(&mut run.state) {
            let mut values = Tensor::zeros(layout);
            flat = values.read_flat(flat);
            let lines = values.values().chunks_exact(T::LINE).zip(lines::<T>(slot, slots));
            lines.for_each(|(own, line)| state[line].copy_from_slice(own));
        }
    }
}

impl<T: Float> Stored for Checkpoint<T> {
    fn write(&self, writer: Writer) -> Result<Vec<u8>> {
        compiled!(|checkpoint: &Checkpoint<T>, writer: Writer| -> Result<Vec<u8>> {
            write(checkpoint, writer)
        })(self, writer)
    }

    fn read(source: &Source<'_>, resolver: Resolver<'_>) -> Result<Self> {
        compiled!(|source: &Source<'_>, resolver: Resolver<'_>| -> Result<Checkpoint<T>> {
            container::open(source, KIND, |description, tensors| {
                read(description, tensors, resolver)
            })
        })(source, resolver)
    }
}

fn write<T: Float>(checkpoint: &Checkpoint<T>, mut writer: Writer) -> Result<Vec<u8>> {
    let Checkpoint { network, recipe, run } = checkpoint;
    let TrainerSetup { loss, optimizer, slots, schedule } = recipe.clone();
    let row = |epoch: &Epoch| {
        [
            epoch.number as f64,
            epoch.limit as f64,
            epoch.loss,
            epoch.validation_loss.unwrap_or(f64::NAN),
            epoch.rate,
        ]
    };
    let history: Vec<_> = checkpoint.history().iter().flat_map(row).collect();
    writer.tensor(
        "history".into(),
        &[checkpoint.history().len(), HISTORY_COLUMNS],
        history.as_view(),
    );
    let Memory { damping, pairs } = &run.memory;
    let curvature = pairs.front().map(|[step, _]| (pairs.len(), step.len()));
    if let Some((count, len)) = curvature {
        let vectors: Vec<_> = pairs.iter().flatten().map(DVector::as_slice).collect();
        writer.tensor("curvature".into(), &[count, 2, len], vectors.concat().as_view());
    }
    let shape = [slots, network.parameter_count()];
    writer.tensor("optimizer".into(), &shape, flat_state(run, slots).as_view());
    if let Some(best) = &run.best {
        network::write(&best.network, "best.", &mut writer);
    }
    if let Some(average) = &run.average {
        network::write(&average.network, "average.", &mut writer);
    }
    let description = StoredRun {
        network: network::write(network, "", &mut writer),
        loss,
        optimizer,
        slots,
        schedule,
        seed: run.seed,
        step: run.step,
        epoch: run.epoch,
        rate: run.rate,
        batching: run.batching.map(|batching| (batching.samples, batching.batch_size)),
        open_batches: run.open_epoch.batches,
        open_loss: run.open_epoch.weighted_loss,
        plateau_best: run.plateau.best,
        plateau_stalled: run.plateau.stalled,
        plateau_factor: run.plateau.factor,
        history: checkpoint.history().len(),
        best: run.best.as_ref().map(|best| (best.number, best.loss)),
        damping: (*damping > 0.0).then_some(*damping),
        curvature,
        mean_weights: run.mean_weights.map(|weight| (weight.mean, weight.samples)),
        averaged: run.average.as_ref().map(|average| average.steps),
    };
    writer.require_version(2);
    writer.finish(KIND, &description)
}

fn read<T: Float>(
    stored: StoredRun,
    tensors: &mut Tensors<'_>,
    resolver: Resolver<'_>,
) -> Result<Checkpoint<T>> {
    let possible = stored.step < MAX_COUNT
        && (stored.epoch as u64) < MAX_COUNT.min(usize::MAX as u64 / 2)
        && stored.averaged.is_none_or(|steps| steps <= stored.step)
        && stored.slots <= MAX_SLOTS
        && stored.best.is_none_or(|(number, _)| number <= stored.epoch)
        && stored.damping.is_none_or(|damping| damping > 0.0)
        && stored.curvature.is_none_or(|(_, len)| len > 0)
        && stored.mean_weights.iter().all(|&(mean, samples)| mean >= 0.0 && samples < u64::MAX / 2)
        && (0.0..=1.0).contains(&stored.plateau_factor);
    if !possible {
        return Err(invalid_header("its counters are not those of any run"));
    }
    let network: Network<T> = network::read(&stored.network, "", tensors, resolver)?;
    let state = tensors.values::<T>("optimizer", &[stored.slots, network.parameter_count()])?;
    let by_slot = View::of_slice(&state, network.parameter_count(), stored.slots);
    check_finite_matrix("the optimiser's state", by_slot)?;

    let recipe = TrainerSetup {
        loss: stored.loss,
        optimizer: stored.optimizer,
        slots: stored.slots,
        schedule: stored.schedule,
    };
    let mut run = Run::new(&network, stored.slots, stored.seed);
    set_state(&mut run, stored.slots, &state);

    let history = tensors.values::<f64>("history", &[stored.history, HISTORY_COLUMNS])?;
    let epoch = |&[number, limit, loss, validation, rate]: &[f64; HISTORY_COLUMNS]| Epoch {
        number: number as usize,
        limit: limit as usize,
        loss,
        validation_loss: (!validation.is_nan()).then_some(validation),
        rate,
    };
    run.history = history.as_chunks().0.iter().map(epoch).collect();
    if let Some((number, loss)) = stored.best {
        let best = network::read(&stored.network, "best.", tensors, resolver)?;
        best.layouts().check_same(network.layouts())?;
        run.best = Some(Best { number, loss, network: best });
    }
    if let Some(steps) = stored.averaged {
        let average = network::read(&stored.network, "average.", tensors, resolver)?;
        average.layouts().check_same(network.layouts())?;
        run.average = Some(Average { network: average, steps });
    }
    run.mean_weights = stored.mean_weights.map(|(mean, samples)| MeanWeight { mean, samples });
    run.memory.damping = stored.damping.unwrap_or(0.0);
    if let Some((count, len)) = stored.curvature {
        let values = tensors.values::<f64>("curvature", &[count, 2, len])?;
        check_finite("the curvature pairs", len, values.iter().copied())?;
        let mut vectors = values.chunks(len).map(DVector::from_column_slice);
        run.memory.pairs =
            core::iter::from_fn(|| Some([vectors.next()?, vectors.next()?])).collect();
    }
    (run.step, run.epoch, run.rate) = (stored.step, stored.epoch, stored.rate);
    run.batching = stored.batching.map(|(samples, batch_size)| Batching { samples, batch_size });
    run.open_epoch = OpenEpoch { batches: stored.open_batches, weighted_loss: stored.open_loss };
    run.plateau = Plateau {
        best: stored.plateau_best,
        stalled: stored.plateau_stalled,
        factor: stored.plateau_factor,
    };
    Ok(Checkpoint { network, recipe, run })
}

impl<T: Float> Checkpoint<T> {
    super::stored::file_methods!();
}
