//! The sum of the squared residuals of conditions, and its gradient by the parameters.

use alloc::{sync::Arc, vec::Vec};

use super::conditions::{Conditions, Site};
use super::partial::Derivative;
use super::streams::{BACK, Streams};
use crate::data::Batch;
use crate::float::Float;
use crate::network::{Architecture, Gradients, Network};
use crate::pass::objective::Objective;
use crate::pass::tape::Wanted;

/// The most lists of derivatives whose scratch is kept beside those in use, as for validation.
const SPARE: usize = 16;

/// The scratch for one architecture.
#[derive(Debug)]
pub(crate) struct ConditionLoss<T: Float> {
    architecture: Arc<Architecture>,
    /// Each with its derivatives, and whether they are inner ones.
    streams: Vec<(Vec<Derivative>, bool, Streams<T>)>,
    samples: Vec<u32>,
}

impl<T: Float> ConditionLoss<T> {
    /// The scratch in `slot`, made anew unless it is for `network`.
    pub fn in_slot<'a>(slot: &'a mut Option<Self>, network: &Network<T>) -> &'a mut Self {
        let architecture = network.architecture();
        slot.take_if(|own| !Arc::ptr_eq(&own.architecture, architecture));
        slot.get_or_insert_with(|| {
            let (streams, samples) = Default::default();
            Self { architecture: architecture.clone(), streams, samples }
        })
    }

    /// The sum of the weighted squares over `batch`, whose `conditions` must have been checked
    /// against the network. Adds a multiple of its gradient to the tensors that are wanted, if given them.
    pub fn run(
        &mut self,
        network: &Network<T>,
        objective: &Objective<'_>,
        (batch, conditions): (Batch<'_, T>, &dyn Conditions<T>),
        mut gradient: Option<(f64, &mut Gradients<T>, Wanted<'_>)>,
    ) -> f64 {
        let Self { streams, samples, .. } = self;
        let (site, is_inner) =
            (Site { network, objective, data: batch.data }, conditions.is_inner());
        let (factor, mut total) = (gradient.as_ref().map_or(0.0, |gradient| 2.0 * gradient.0), 0.0);
        streams.truncate(conditions.derivatives().len() + SPARE);
        for (condition, wanted) in conditions.derivatives().iter().enumerate() {
            let kept = streams.iter().position(|own| own.0 == *wanted && own.1 == is_inner);
            let kept = kept.unwrap_or_else(|| {
                streams.insert(
                    0,
                    (wanted.clone(), is_inner, Streams::new(network, wanted, is_inner, BACK)),
                );
                0
            });
            let streams = &mut streams[kept].2;
            let is_own = |sample| conditions.condition_of(sample) == Some(condition);
            batch.for_each_part_of(is_own, (streams.part_len(), samples), |part| {
                streams.find(network, part.inputs());
                let tables =
                    streams.found.chunks(wanted.len()).zip(streams.deltas.chunks_mut(wanted.len()));
                for (sample, (found, deltas)) in part.samples().zip(tables) {
                    conditions.residuals(site, sample, found, &mut |residual| {
                        let weighted = residual.weight * residual.value;
                        total += weighted * residual.value;
                        for &(derivative, slope) in residual.slopes {
                            deltas[derivative] += T::of(factor * weighted * slope);
                        }
                    });
                }
                if let Some((_, gradients, wanted)) = &mut gradient {
                    streams.backpropagate(network, part.inputs(), (gradients, *wanted));
                }
            });
        }
        total
    }
}
