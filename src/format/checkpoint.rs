//! A checkpoint as a description and tensors. The names here are part of the file format.

use alloc::{string::String, vec::Vec};

use nalgebra::DVector;
use serde::{Deserialize, Serialize};

use super::container::{self, Tensors, Writer};
use super::network::{self, NetworkDescription};
use super::safetensors::invalid_header;
use super::source::Source;
use super::stored::{Resolver, Stored};
use crate::error::{Result, check_finite};
use crate::float::Float;
use crate::kernel::parameters::Layout;
use crate::kernel::update::state_index;
use crate::network::{Network, check_same_layouts};
use crate::optim::{MAX_SLOTS, Plateau};
use crate::solver::Memory;
use crate::train::{Batching, Best, Checkpoint, Epoch, OpenEpoch, Recipe, Run};

const KIND: &str = "checkpoint";

/// A row of the history: the number, the limit, the loss, the validation loss or NaN, and the rate.
const HISTORY_COLUMNS: usize = 5;

/// No run gets this far, and counters below it cannot overflow.
const MAX_COUNT: u64 = 1 << 53;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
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
}

/// Each layer's index with the place of one slot in its state, in the order of the flat parameters.
fn slot_places<T: Float>(
    layouts: &[Layout],
    slot: usize,
    slots: usize,
) -> impl Iterator<Item = (usize, usize)> {
    let layers = layouts.iter().enumerate();
    layers.flat_map(move |(layer, layout)| {
        layout.flat_order().map(move |index| (layer, state_index::<T>(index, slot, slots)))
    })
}

impl<T: Float> Stored for Checkpoint<T> {
    fn write(&self, mut writer: Writer) -> Result<Vec<u8>> {
        let Self { network, recipe, run } = self;
        let Recipe { loss, optimizer, slots, schedule } = recipe.clone();
        let row = |epoch: &Epoch| {
            [
                epoch.number as f64,
                epoch.limit as f64,
                epoch.loss,
                epoch.validation_loss.unwrap_or(f64::NAN),
                epoch.rate,
            ]
        };
        writer.tensor(
            "history".into(),
            &[run.history.len(), HISTORY_COLUMNS],
            run.history.iter().flat_map(row),
        );
        let Memory { damping, pairs } = &run.memory;
        let curvature = pairs.front().map(|[step, _]| (pairs.len(), step.len()));
        if let Some((count, len)) = curvature {
            writer.tensor(
                "curvature".into(),
                &[count, 2, len],
                pairs.iter().flatten().flatten().copied(),
            );
        }
        let state = (0..slots)
            .flat_map(|slot| slot_places::<T>(&run.layouts, slot, slots))
            .map(|(layer, place)| run.state[layer][place]);
        writer.tensor("optimizer".into(), &[slots, network.parameter_count()], state);
        if let Some(best) = &run.best {
            network::write(&best.network, "best.", &mut writer);
        }
        let description = Description {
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
            history: run.history.len(),
            best: run.best.as_ref().map(|best| (best.number, best.loss)),
            damping: (*damping > 0.0).then_some(*damping),
            curvature,
        };
        writer.finish(KIND, &description)
    }

    fn read(source: &Source<'_>, resolver: Resolver<'_>) -> Result<Self> {
        container::open(source, KIND, |description, tensors| read(description, tensors, resolver))
    }
}

fn read<T: Float>(
    stored: Description,
    tensors: &mut Tensors<'_>,
    resolver: Resolver<'_>,
) -> Result<Checkpoint<T>> {
    let possible = stored.step < MAX_COUNT
        && (stored.epoch as u64) < MAX_COUNT.min(usize::MAX as u64 / 2)
        && stored.slots <= MAX_SLOTS
        && stored.best.is_none_or(|(number, _)| number <= stored.epoch)
        && stored.damping.is_none_or(|damping| damping > 0.0)
        && stored.curvature.is_none_or(|(_, len)| len > 0)
        && (0.0..=1.0).contains(&stored.plateau_factor);
    if !possible {
        return Err(invalid_header("its counters are not those of any run"));
    }
    let network: Network<T> = network::read(&stored.network, "", tensors, resolver)?;
    let state = tensors.values::<T>("optimizer", &[stored.slots, network.parameter_count()])?;
    check_finite(
        "the optimiser's state",
        network.parameter_count(),
        state.iter().map(|value| value.as_double()),
    )?;

    let recipe = Recipe {
        loss: stored.loss,
        optimizer: stored.optimizer,
        slots: stored.slots,
        schedule: stored.schedule,
    };
    let mut run = Run::new(&network, stored.slots, stored.seed);
    let places =
        (0..stored.slots).flat_map(|slot| slot_places::<T>(&run.layouts, slot, stored.slots));
    places.zip(state).for_each(|((layer, place), value)| run.state[layer][place] = value);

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
        check_same_layouts(best.layouts(), network.layouts())?;
        run.best = Some(Best { number, loss, network: best });
    }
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
